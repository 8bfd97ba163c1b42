"""`np.abs`, `np.sqrt`, `np.log`, `np.sin`, `np.cos` and `np.tanh` for float64 SIMD vectors.

They are within a few units in the last place. None uses a fused multiply-add, so that a mapping
gives the same bits on every CPU.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from gpumap.compiled import compile_inline
from gpumap.compiled.simd import Vector, create_unary_intrinsic, reinterpret_bits
from gpumap.compiled.vector_math import split_exp, sum_lanes

# Adding this rounds to an integer, and leaves it in the low bits.
_ROUNDING_OFFSET = 1.5 * 2.0**52
# pi / 2 in three parts. The first two have 33 bits, so their multiples up to 2**20 are exact.
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
_MAX_REDUCIBLE_ANGLE = 1e6
# Taylor series in x**2, highest power first and without the constant 1.
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, 0, -1))
_ATANH_SERIES = tuple(1 / (2 * k + 1) for k in range(10, 0, -1))

_compute_abs, _compute_sqrt = create_unary_intrinsic("fabs"), create_unary_intrinsic("sqrt")
# LLVM calls libm for each lane.
_call_sin, _call_cos = create_unary_intrinsic("sin"), create_unary_intrinsic("cos")


def _overload_unary(function: Any, implementation: Callable[[Any], Any]) -> None:
    overload(function, jit_options={"forceinline": True}, strict=False)(
        lambda x: implementation if isinstance(x, Vector) else None
    )


@compile_inline
def _evaluate_odd_series(x: Any, coefficients: tuple[float, ...]) -> Any:
    square = x * x
    result = square * coefficients[0]
    for index in range(1, len(coefficients)):
        result = (result + coefficients[index]) * square
    return x + x * result


@compile_inline
def _compute_shifted_sine(x: Any, quarter_turns: float) -> Any:
    """Compute sin(x + quarter_turns * pi / 2), for |x| up to `_MAX_REDUCIBLE_ANGLE`."""
    shifted = x * (1 / math.pi) + quarter_turns / 2 + _ROUNDING_OFFSET
    multiple = (shifted - _ROUNDING_OFFSET) * 2.0 - quarter_turns
    remainder = x - multiple * _HALF_PI[0] - multiple * _HALF_PI[1] - multiple * _HALF_PI[2]
    sine = _evaluate_odd_series(remainder, _SINE_SERIES)
    sign_bit = reinterpret_bits(shifted, np.int64) << 63
    return reinterpret_bits(reinterpret_bits(sine, np.int64) ^ sign_bit, np.float64)


@compile_inline
def _has_large_angle(x: Any) -> bool:
    return not sum_lanes(_compute_abs(x)) < _MAX_REDUCIBLE_ANGLE


def _compute_sin(x: Any) -> Any:
    result = _compute_shifted_sine(x, 0.0)
    if _has_large_angle(x):
        return np.where(_compute_abs(x) > _MAX_REDUCIBLE_ANGLE, _call_sin(x), result)
    return result


def _compute_cos(x: Any) -> Any:
    result = _compute_shifted_sine(x, 1.0)
    if _has_large_angle(x):
        return np.where(_compute_abs(x) > _MAX_REDUCIBLE_ANGLE, _call_cos(x), result)
    return result


def _compute_tanh(x: Any) -> Any:
    # tanh is 1 in float64 beyond 20.
    fraction, power = split_exp(np.minimum(np.maximum(x + x, -40.0), 40.0))
    expm1 = fraction * power + (power - 1.0)
    return expm1 / (expm1 + 2.0)


def _compute_log(x: Any) -> Any:
    """For x that is positive and normal, infinite or NaN."""
    bits = reinterpret_bits(x, np.int64)
    # The offset puts the mantissa in [sqrt(1/2), sqrt(2)).
    biased_exponent = (bits + 0x00095F619980C433) >> 52
    mantissa = reinterpret_bits(bits - ((biased_exponent - 1023) << 52), np.float64)
    exponent = reinterpret_bits(biased_exponent | 0x4330000000000000, np.float64) - (2.0**52 + 1023)
    atanh = _evaluate_odd_series((mantissa - 1.0) / (mantissa + 1.0), _ATANH_SERIES)
    return np.where(x < np.inf, exponent * math.log(2.0) + (atanh + atanh), x)


_overload_unary(np.abs, lambda x: _compute_abs(x))
_overload_unary(np.sqrt, lambda x: _compute_sqrt(x))
_overload_unary(np.log, _compute_log)
_overload_unary(np.sin, _compute_sin)
_overload_unary(np.cos, _compute_cos)
_overload_unary(np.tanh, _compute_tanh)
