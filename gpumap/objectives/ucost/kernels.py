"""The sums of the UMAP cost, for LANES embeddings at a time.

`outputs` is float64 (trees, padded rows), `centers` has one value per tree, and a `batch`
(LANES, axes) indexes the trees of each embedding. No lane's result depends on another's.
Pairs of points are taken four at a time, and the remainder one at a time.
"""

import math
from typing import Any

import numpy as np

from gpumap.compiled import compile_inline, compile_kernel
from gpumap.compiled.simd import (
    LANES,
    broadcast_scalar,
    extend_float,
    load_vector,
    multiply_add,
    repeat_four_blocks,
    store_vector,
)
from gpumap.compiled.vector_math import clip_above, clip_below, log2
from gpumap.objectives.ucost.groups import PairPartition
from gpumap.objectives.ucost.pair_term import (
    MAX_FACTORS,
    PairTerm,
    compute_log_product,
    compute_squared_distance,
    load_coordinate,
    load_variance,
    multiply_by_factor,
    normalize_product,
)


@compile_kernel
def pack_batch(
    outputs: np.ndarray,
    centers: np.ndarray,
    batch: np.ndarray,
    scale: float,
    limit: float,
    points: np.ndarray,
) -> None:
    """Center, scale and clip a batch's embeddings into `points`."""
    n_rows, n_axes = len(points), batch.shape[1]
    for start in range(0, n_rows, 64):
        for axis in range(n_axes):
            for lane_index in range(LANES):
                tree = batch[lane_index, axis]
                center = centers[tree]
                for row in range(np.uint64(start), np.uint64(min(start + 64, n_rows))):
                    points[row, axis, lane_index] = (outputs[tree, row] - center) * scale
        for row in range(start, min(start + 64, n_rows)):
            first = row * (n_axes + 1) * LANES
            for index in range(first, first + n_axes * LANES, LANES):
                values = clip_below(load_vector(points, index), -limit)
                # Rounding away what is far too small to matter keeps squares from being
                # subnormal, which is very slow on some CPUs.
                store_vector(points, index, clip_above(values, limit) + 2.0**-36 - 2.0**-36)
            store_vector(points, first + n_axes * LANES, 0.0)


@compile_kernel
def sum_edges(
    points: np.ndarray, endpoints: np.ndarray, weights: np.ndarray, term: PairTerm, out: np.ndarray
) -> None:
    """The sum over edges of weight * log(squared distance)."""
    result, inverse_scale = broadcast_scalar(0.0), np.float32(1 / term.scale**2)
    for edge in range(len(endpoints)):
        square = compute_squared_distance(
            points, (endpoints[edge, 0],), (endpoints[edge, 1],), term
        )
        log_square = log2(clip_below(square, term.min_squared_distance) * inverse_scale)
        result = multiply_add(extend_float(log_square, np.float64), weights[edge], result)
    store_vector(out, 0, result * math.log(2.0))


@compile_kernel
def sum_pairs(
    points: np.ndarray, n_rows: int, part: int, n_parts: int, term: PairTerm, out: np.ndarray
) -> None:
    """One part of the sum over all pairs of log(1 + 1/q)."""
    result, one, zero = (
        broadcast_scalar(0.0),
        broadcast_scalar(np.float32(1)),
        broadcast_scalar(np.int32(0)),
    )
    # Blocks of four rows, each against all rows before it. The first block may be short.
    for stop in range(n_rows - 4 * part, 0, -4 * n_parts):
        start = max(stop - 4, 0)
        block = (start, start + 1, start + 2, start + 3)
        product, exponents = repeat_four_blocks(one), repeat_four_blocks(zero)
        for row in range(start):
            square = compute_squared_distance(points, (row, row, row, row), block, term)
            product = multiply_by_factor(product, square, term)
            if row % MAX_FACTORS == MAX_FACTORS - 1:
                product, exponents = normalize_product(product, exponents)
        block_product = one
        for row in range(start, stop):
            for other in range(start, row):
                block_product = multiply_by_factor(
                    block_product, compute_squared_distance(points, (row,), (other,), term), term
                )
        result = (
            result
            + compute_log_product(product, exponents)
            + compute_log_product(block_product, zero)
        )
    store_vector(out, 0, result)


@compile_kernel
def bound_pair_sum(
    points: np.ndarray, n_rows: int, partition: PairPartition, term: PairTerm, out: np.ndarray
) -> None:
    """A lower bound on the sum over all pairs, which writes the groups after the rows."""
    children, pairs, starts = partition
    n_axes = len(term.axes)
    for index in range(len(children)):
        left, right = (children[index, 0],), (children[index, 1],)
        first = (n_rows + index) * (n_axes + 1)
        for axis in range(n_axes):
            coordinate_sum = load_coordinate(points, left, axis, term) + load_coordinate(
                points, right, axis, term
            )
            store_vector(points, (first + axis) * LANES, coordinate_sum * 0.5)
        mean_variance = (
            load_variance(points, left, term) + load_variance(points, right, term)
        ) * 0.5
        # The maximum similarity breaks convexity. Adding `min_squared_distance` restores it.
        shift = term.min_squared_distance if left[0] < n_rows else np.float32(0)
        variance = multiply_add(
            compute_squared_distance(points, left, right, term), 0.25, mean_variance + shift
        )
        store_vector(points, (first + n_axes) * LANES, variance)

    result, one, zero = (
        broadcast_scalar(0.0),
        broadcast_scalar(np.float32(1)),
        broadcast_scalar(np.int32(0)),
    )
    for log2_pair_count in range(len(starts) - 1):
        start, stop = starts[log2_pair_count], starts[log2_pair_count + 1]
        n_blocks = (stop - start) // 4
        product, exponents = repeat_four_blocks(one), repeat_four_blocks(zero)
        for block_index in range(n_blocks):
            first = start + 4 * block_index
            square = _compute_mean_squared_distance(
                points, _get_four_indices(pairs, first, 0), _get_four_indices(pairs, first, 1), term
            )
            product = multiply_by_factor(product, square, term)
            if block_index % MAX_FACTORS == MAX_FACTORS - 1:
                product, exponents = normalize_product(product, exponents)
        remainder_product = one
        for pair in range(start + 4 * n_blocks, stop):
            square = _compute_mean_squared_distance(
                points, (pairs[pair, 0],), (pairs[pair, 1],), term
            )
            remainder_product = multiply_by_factor(remainder_product, square, term)
        # Rounding errors are multiplied by the pair count, so a margin is subtracted first.
        log_sum = (
            compute_log_product(product, exponents)
            + compute_log_product(remainder_product, zero)
            - 1e-6
        )
        result = result + clip_below(log_sum, 0.0) * 2.0**log2_pair_count
    store_vector(out, 0, result)


@compile_inline
def _get_four_indices(pairs: np.ndarray, first: int, side: int) -> tuple[int, int, int, int]:
    first = max(first, 0)  # lets LLVM drop numba's tests for a negative index
    return (
        pairs[first, side],
        pairs[first + 1, side],
        pairs[first + 2, side],
        pairs[first + 3, side],
    )


@compile_inline
def _compute_mean_squared_distance(
    points: np.ndarray, left: Any, right: Any, term: PairTerm
) -> Any:
    """The mean squared distance between the rows of two groups."""
    variances = load_variance(points, left, term) + load_variance(points, right, term)
    return compute_squared_distance(points, left, right, term) + variances
