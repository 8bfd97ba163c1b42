"""log(1 + 1/q) for a pair of points, in 17 float32 instructions in 2-D and no logarithm.

With the squared distance s = m * 2**e, 1/q is a rational function of m times two table entries
picked by the bits of e. The factors 1 + 1/q are multiplied up, and the product's exponent is
moved into an integer periodically; the logarithm is taken once, at the end.

Each SIMD lane holds a different embedding. `points` is float32 (points, axes + 1, LANES); the
extra row is a point's variance, which is 0 unless the point represents a group. Point indices are
passed as tuples, and each index fills one block of a vector.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpumap.compiled import compile_inline
from gpumap.compiled.simd import (
    LANES,
    convert_to_float,
    extend_float,
    load_rows,
    load_vector,
    lookup_table,
    multiply_add,
    reinterpret_bits,
    sum_blocks,
)
from gpumap.compiled.vector_math import clip_below, log2, split_float
from gpumap.objectives.ucost.similarity import Similarity

# The number of factors that fit in a float32 product between calls of `normalize_product`.
MAX_FACTORS = 8
_MAX_POWER_ERROR = 9e-6
_MIN_COORDINATE_RANGE = 2000


class PairTerm(NamedTuple):
    """The kernels' constants. numba specializes the kernels on the lengths of the tuples."""

    axes: tuple[int, ...]
    # Of m**-b, highest power first. The denominator's leading 1 is left out.
    numerator: tuple[np.float32, ...]
    denominator: tuple[np.float32, ...]
    tables: np.ndarray
    # Coordinates are multiplied by `scale` and clipped to `limit`, which puts every square in
    # [2**-63, 2): there the exponent has six bits that vary, and setting them gives the mantissa.
    scale: float
    limit: float
    min_squared_distance: np.float32


def build_pair_term(similarity: Similarity, n_axes: int) -> PairTerm:
    scale_exponent = math.floor((math.log2(similarity.min_squared_distance) + 63) / 2)
    scale, limit = 2.0**-scale_exponent, 0.7 / math.sqrt(n_axes)
    if (
        limit / scale < _MIN_COORDINATE_RANGE
        or -MAX_FACTORS * math.log2(1 - similarity.maximum) > 126
    ):
        raise ValueError(
            f"a={similarity.a}, b={similarity.b} and max_similarity={similarity.maximum} "
            "exceed the range of float32; increase b or decrease max_similarity"
        )
    numerator, denominator = _fit_rational_power(-similarity.b)
    exponents = np.arange(LANES) % 8
    fine = 2.0 ** (-similarity.b * exponents)
    coarse = 2.0 ** (-similarity.b * (8 * exponents - 63 + 2 * scale_exponent)) / similarity.a
    return PairTerm(
        axes=tuple(range(n_axes)),
        numerator=tuple(map(np.float32, numerator)),
        denominator=tuple(map(np.float32, denominator[1:])),
        tables=np.array([fine, coarse], np.float32),
        scale=scale,
        limit=limit,
        min_squared_distance=np.float32(similarity.min_squared_distance * scale**2),
    )


def _fit_rational_power(power: float) -> tuple[np.ndarray, np.ndarray]:
    """The shortest numerator and monic denominator close enough to m**power on [1, 2]."""
    m = 1.5 + 0.5 * np.cos(np.linspace(0, np.pi, 100))
    for numerator_degree, denominator_degree in ((1, 2), (2, 2), (2, 3), (3, 3)):
        numerator_basis, denominator_basis = (
            np.vander(m, numerator_degree + 1) * m[:, None] ** -power,
            np.vander(m, denominator_degree + 1),
        )
        terms, weights, divisor = (
            np.hstack([numerator_basis, -denominator_basis[:, 1:]]),
            np.ones(len(m)),
            m**denominator_degree,
        )
        # Lawson's method: least squares, iteratively reweighted toward the largest errors.
        for _ in range(12):
            scale = np.sqrt(weights) / divisor
            coefficients = np.linalg.lstsq(
                terms * scale[:, None], denominator_basis[:, 0] * scale, rcond=1e-12
            )[0]
            numerator, denominator = (
                coefficients[: numerator_degree + 1],
                np.append(1, coefficients[numerator_degree + 1 :]),
            )
            divisor = denominator_basis @ denominator
            errors = np.abs(numerator_basis @ numerator / divisor - 1)
            if errors.max() < _MAX_POWER_ERROR:
                return numerator, denominator
            weights *= errors / errors.max()
    raise ValueError(f"b={-power} is too large for the UMAP cost's kernel")


@compile_inline
def load_coordinate(points: np.ndarray, indices: Any, axis: int, term: PairTerm) -> Any:
    return load_rows(points, indices, (len(term.axes) + 1) * LANES, axis * LANES)


@compile_inline
def load_variance(points: np.ndarray, indices: Any, term: PairTerm) -> Any:
    return load_coordinate(points, indices, len(term.axes), term)


@compile_inline
def compute_squared_distance(points: np.ndarray, first: Any, second: Any, term: PairTerm) -> Any:
    difference = load_coordinate(points, first, 0, term) - load_coordinate(points, second, 0, term)
    square = difference * difference
    for axis in range(1, len(term.axes)):
        difference = load_coordinate(points, first, axis, term) - load_coordinate(
            points, second, axis, term
        )
        square = multiply_add(difference, difference, square)
    return square


@compile_inline
def multiply_by_factor(product: Any, square: Any, term: PairTerm) -> Any:
    """product * (1 + 1/q)."""
    bits = reinterpret_bits(clip_below(square, term.min_squared_distance), np.int32)
    mantissa = reinterpret_bits(bits | 0x3F800000, np.float32)
    numerator = _evaluate_polynomial(
        multiply_add(mantissa, term.numerator[0], term.numerator[1]), mantissa, term.numerator, 2
    )
    denominator = _evaluate_polynomial(
        mantissa + term.denominator[0], mantissa, term.denominator, 1
    )
    fine = lookup_table(load_vector(term.tables, 0), bits >> 23)
    coarse = lookup_table(load_vector(term.tables, LANES), bits >> 26)
    return multiply_add(product, numerator / denominator * (fine * coarse), product)


@compile_inline
def _evaluate_polynomial(
    result: Any, x: Any, coefficients: tuple[np.float32, ...], n_used: int
) -> Any:
    for index in range(n_used, len(coefficients)):
        result = multiply_add(result, x, coefficients[index])
    return result


@compile_inline
def normalize_product(product: Any, exponents: Any) -> tuple[Any, Any]:
    """The same product * 2**exponents, with the product back in [1, 2)."""
    mantissa, exponent = split_float(product)
    return mantissa, exponents + exponent - 127


@compile_inline
def compute_log_product(product: Any, exponents: Any) -> Any:
    """log(product * 2**exponents), in float64, summed over its blocks."""
    log2_product = extend_float(log2(product), np.float64) + convert_to_float(exponents, np.float64)
    return sum_blocks(log2_product) * math.log(2.0)
