"""t-SNE's exact Kullback-Leibler divergence.

With s = 1 + squared distance, and sums over ordered pairs of rows, it is

    sum(p log p) + sum(p log s) + log(sum(1 / s))

The kernel works in float32. In a wide embedding, each coordinate is the sum of two float32 values,
so that near points keep their distance far from the center.
"""

import math
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import logsumexp, xlogy

from gpumap.compiled import compile_inline, compile_kernel
from gpumap.compiled.simd import (
    LANES,
    allocate_aligned,
    broadcast_scalar,
    convert_to_float,
    extend_float,
    load_rows,
    multiply_add,
    sum_blocks,
)
from gpumap.compiled.vector_math import split_float, sum_lanes

# Computing the probabilities takes about 24 bytes for each ordered pair.
MAX_ROWS = 10_000
# Within this distance of the center, one float32 holds a coordinate to 4e-6.
_MAX_SINGLE_FLOAT_RADIUS = 128
# Beyond this distance, a square could overflow float32.
_MAX_RADIUS = 5e17
# Smaller probabilities contribute nothing, and subnormal products are slow.
_MIN_PROBABILITY = 1e-25
_STEP = 2 * LANES
_LANE_INDICES = np.arange(_STEP, dtype=np.float32)
# log2(1 + x) / x for x in [0, 1], highest power first; the logarithm is within 2e-6.
_LOG2_COEFFICIENTS = tuple(
    np.polynomial.Chebyshev.interpolate(lambda x: np.log2(1 + x) / x, 6, domain=[0, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
)


class KLDivergence:
    def __init__(self, X: np.ndarray, perplexity: float) -> None:
        from sklearn.manifold._t_sne import _joint_probabilities

        if len(X) > MAX_ROWS:
            raise ValueError(
                f"the t-SNE fitness takes up to {MAX_ROWS:,} rows, got {len(X):,}; fit on a sample "
                "and transform the rest"
            )
        # At a perplexity of n_rows - 1, all pairs are equal and a constant embedding is optimal.
        perplexity = min(perplexity, max(1, (len(X) - 1) / 2))
        condensed = _joint_probabilities(squareform(pdist(X, "sqeuclidean")), perplexity, 0)
        condensed[condensed < _MIN_PROBABILITY] = 0.0
        self._negative_entropy = 2 * float(xlogy(condensed, condensed).sum())
        self._condensed = condensed = condensed.astype(np.float32)
        # Row i has its pairs with the earlier rows, padded with zeros to whole vectors.
        starts = np.cumsum([0, *map(_pad_length, range(len(X)))])
        self._probabilities = allocate_aligned((starts[-1],), np.float32)
        self._probabilities[:] = 0
        for row, values in enumerate(squareform(condensed)):
            self._probabilities[starts[row] : starts[row] + row] = values[:row]

    def compute_cost(self, embedding: np.ndarray) -> float:
        n_rows, n_axes = embedding.shape
        # A median, because one division by almost zero would dominate a mean.
        sample = np.sort(embedding[:: max(1, n_rows // 9)], axis=0)
        centered = np.ascontiguousarray(embedding.T) - sample[len(sample) // 2, :, None]
        if not (radius := np.abs(centered).max()) < _MAX_RADIUS:
            return self._compute_cost_in_float64(embedding)
        points = allocate_aligned((2, n_axes, _pad_length(n_rows)), np.float32)
        points[:, :, n_rows:] = 0
        points[0, :, :n_rows] = centered
        points[1, :, :n_rows] = centered - points[0, :, :n_rows]
        log2_sum, kernel_sum = _sum_pairs(
            points,
            tuple(range(n_axes)),
            n_rows,
            self._probabilities,
            _LANE_INDICES,
            bool(radius > _MAX_SINGLE_FLOAT_RADIUS),
        )
        return self._negative_entropy + 2 * math.log(2) * log2_sum + math.log(2 * kernel_sum)

    def _compute_cost_in_float64(self, embedding: np.ndarray) -> float:
        logs = np.log1p(pdist(embedding, "sqeuclidean"))
        if not np.isfinite(logs).all():
            return math.inf
        cross_entropy = 2 * (self._condensed * logs).sum() + math.log(2) + logsumexp(-logs)
        return self._negative_entropy + float(cross_entropy)


def _pad_length(length: int) -> int:
    return -(-length // _STEP) * _STEP


@compile_inline
def _load_blocks(array: np.ndarray, start: int) -> Any:
    """Load two vectors, whose operations are interleaved to hide the polynomial's latency."""
    return load_rows(array, (0, 1), LANES, start)


@compile_kernel
def _sum_pairs(
    points: np.ndarray,
    axes: tuple[int, ...],
    n_rows: int,
    probabilities: np.ndarray,
    lane_indices: np.ndarray,
    uses_low_parts: bool,
) -> tuple[float, float]:
    """Return the sums of p log2(s) and of 1 / s over unordered pairs."""
    stride, lanes = points.shape[2], _load_blocks(lane_indices, 0)
    zero = lanes * 0.0
    log2_sum = kernel_sum = broadcast_scalar(0.0)
    offset = 0
    for row in range(1, n_rows):
        row_log2_sum = row_kernel_sum = inverse = zero
        last_start = 0
        for start in range(0, row, _STEP):
            # The last vector is added after the loop, without its lanes from `row` on.
            row_kernel_sum, last_start, s = row_kernel_sum + inverse, start, zero + 1.0
            for axis in range(len(axes)):
                difference = _load_blocks(points, axis * stride + start) - points[0, axis, row]
                if uses_low_parts:
                    low = _load_blocks(points, (len(axes) + axis) * stride + start)
                    difference = difference + (low - points[1, axis, row])
                s = multiply_add(difference, difference, s)
            inverse = 1.0 / s
            mantissa, exponent = split_float(s)
            x = mantissa - 1.0
            series = multiply_add(x, _LOG2_COEFFICIENTS[0], _LOG2_COEFFICIENTS[1])
            for power in range(2, len(_LOG2_COEFFICIENTS)):
                series = multiply_add(series, x, _LOG2_COEFFICIENTS[power])
            log2 = multiply_add(series, x, convert_to_float(exponent - 127, np.float32))
            row_log2_sum = multiply_add(_load_blocks(probabilities, offset), log2, row_log2_sum)
            offset += _STEP
        row_kernel_sum = row_kernel_sum + np.where(lanes < row - last_start, inverse, 0.0)
        log2_sum = log2_sum + extend_float(sum_blocks(row_log2_sum), np.float64)
        kernel_sum = kernel_sum + extend_float(sum_blocks(row_kernel_sum), np.float64)
    return sum_lanes(log2_sum), sum_lanes(kernel_sum)
