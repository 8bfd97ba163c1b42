"""Elementary functions of SIMD vectors, written in arithmetic because libm is scalar."""

from typing import Any

import numpy as np
from numba.extending import overload

from gpumap.compiled import compile_inline
from gpumap.compiled.simd import (
    LANES,
    Vector,
    broadcast_scalar,
    convert_to_float,
    extract_lane,
    load_vector,
    multiply_add,
    reinterpret_bits,
)

# Adding this rounds to an integer and leaves it, with the exponent's bias, in the low bits.
_ROUNDING_OFFSET = 1.5 * 2.0**52 + 1023
# log(2) in two parts, the first short enough that an integer multiple of it is exact.
_LOG2_HIGH, _LOG2_LOW = 0.693145751953125, 1.4286068203094173e-06


@compile_inline
def sum_lanes(vector: Any) -> float:
    result = 0.0
    for index in range(LANES):
        result += extract_lane(vector, index)
    return result


@compile_inline
def clip_below(vector: Any, minimum: Any) -> Any:
    """Clip in one instruction. Unlike `np.maximum`, this does not propagate NaN."""
    return np.where(vector > minimum, vector, minimum)


@compile_inline
def split_float(x: Any) -> tuple[Any, Any]:
    """A positive float32 vector's mantissa, in [1, 2), and its exponent plus 127."""
    bits = reinterpret_bits(x, np.int32)
    return reinterpret_bits(bits & 0x007FFFFF | 0x3F800000, np.float32), bits >> 23


@compile_inline
def log2(x: Any) -> Any:
    """Compute `np.log2` of a positive float32 vector, to float32's precision."""
    mantissa, exponent = split_float(x)
    # log(m / sqrt 2) = 2 atanh(z), with |z| < 0.18.
    z = (mantissa - np.sqrt(2.0)) / (mantissa + np.sqrt(2.0))
    square = z * z
    series = multiply_add(
        multiply_add(multiply_add(square, 1 / 7, 1 / 5), square, 1 / 3), square, 1
    )
    return multiply_add(
        z * (2 / np.log(2.0)), series, convert_to_float(exponent, np.float32) - 126.5
    )


@compile_inline
def split_exp(x: Any) -> tuple[Any, Any]:
    """Return `fraction` and a `power` of 2, where exp(x) = (1 + fraction) * power."""
    # No fused multiply-add here, so that a mapping gives the same bits on every CPU.
    shifted = x * 1.4426950408889634 + _ROUNDING_OFFSET
    exponent = shifted - _ROUNDING_OFFSET
    remainder = x - exponent * _LOG2_HIGH - exponent * _LOG2_LOW
    square = remainder * remainder
    # The [6/6] Padé approximant, exact to the last bit or two for |remainder| <= log(2) / 2.
    even = ((square + 840.0) * square + 75600.0) * square + 665280.0
    odd = ((square * 42.0 + 10080.0) * square + 332640.0) * remainder
    power = reinterpret_bits(reinterpret_bits(shifted, np.int64) << 52, np.float64)
    return (odd + odd) / (even - odd), power


def _compute_exp(x):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    fraction, power = split_exp(np.where(x > 710.0, 710.0, np.where(x < -708.0, -708.0, x)))
    return (1.0 + fraction) * power


# For float64. It saturates below exp(-708), which does not affect a sigmoid's value.
overload(np.exp, jit_options={"forceinline": True})(
    lambda x: _compute_exp if isinstance(x, Vector) else None
)


# 2**x for |x| <= 1/2, highest power first.
_EXP2_COEFFICIENTS = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, domain=[-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
)


@compile_inline
def exp2(x: Any) -> Any:
    """Compute `np.exp2` of a float32 vector in [-126, 127], to about seven digits."""
    rounding_offset = 1.5 * 2.0**23 + 127
    shifted = x + rounding_offset
    remainder = x - (shifted - rounding_offset)
    result = multiply_add(remainder, _EXP2_COEFFICIENTS[0], _EXP2_COEFFICIENTS[1])
    for power in range(2, len(_EXP2_COEFFICIENTS)):
        result = multiply_add(result, remainder, _EXP2_COEFFICIENTS[power])
    return result * reinterpret_bits(reinterpret_bits(shifted, np.int32) << 23, np.float32)


@compile_inline
def compute_dot_product(first: np.ndarray, second: np.ndarray) -> float:
    """Compute the dot product of float32 arrays whose length is a multiple of LANES."""
    sums = broadcast_scalar(np.float32(0))
    for start in range(0, len(first), LANES):
        sums = multiply_add(load_vector(first, start), load_vector(second, start), sums)
    return sum_lanes(sums)


@compile_inline
def clip_above(vector: Any, maximum: Any) -> Any:
    return np.where(vector < maximum, vector, maximum)
