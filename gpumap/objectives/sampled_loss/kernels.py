"""The kernels of `SampledLoss`. Each adds to `gradient` and returns a loss."""

from typing import Any

import numpy as np

from gpumap.compiled import compile_inline, compile_kernel
from gpumap.compiled.simd import LANES, broadcast_scalar, load_vector, multiply_add, store_vector
from gpumap.compiled.vector_math import clip_above, exp2, log2, sum_lanes

# Added to a negative pair's squared distance. It bounds the gradient at 4, as UMAP's clip does.
REPULSION_EPSILON = 0.05
# Limits the distance between disconnected clusters to about 30, as UMAP's finite epochs do.
DISTANCE_REGULARIZATION = 1.5e-3
_LOG_2 = float(np.log(2))


@compile_inline
def _compute_log_q(square: Any, a: float, b: float) -> Any:
    return clip_above(multiply_add(log2(square), b, np.log2(a)), 100.0)


@compile_kernel
def accumulate_attraction(
    points: np.ndarray,
    heads: np.ndarray,
    tails: np.ndarray,
    weights: np.ndarray,
    a: float,
    b: float,
    stiffness: float,
    gradient: np.ndarray,
) -> float:
    # Each edge's squared length, and then its gradient per unit of length.
    edge_weights = np.zeros_like(weights)
    for axis in range(len(points)):
        coordinates = points[axis]
        for edge in range(len(heads)):
            difference = coordinates[heads[edge]] - coordinates[tails[edge]]
            edge_weights[edge] += difference * difference
    loss = 0.0
    for edge in range(0, len(weights), LANES):
        square, weight = load_vector(edge_weights, edge) + 1e-3, load_vector(weights, edge)
        q = exp2(_compute_log_q(square, a, b))
        loss += sum_lanes(weight * (log2(1.0 + q) + square * (stiffness / _LOG_2)))
        store_vector(
            edge_weights, edge, weight * (q * (2 * b) / (square * (1.0 + q)) + 2 * stiffness)
        )
    for axis in range(len(points)):
        coordinates, axis_gradient = points[axis], gradient[axis]
        for edge in range(len(heads)):
            edge_gradient = edge_weights[edge] * (
                coordinates[heads[edge]] - coordinates[tails[edge]]
            )
            axis_gradient[heads[edge]] += edge_gradient
            axis_gradient[tails[edge]] -= edge_gradient
    return loss * _LOG_2


@compile_kernel
def accumulate_repulsion(
    points: np.ndarray,
    permutation: np.ndarray,
    weights: np.ndarray,
    n_shifts: int,
    a: float,
    b: float,
    gradient: np.ndarray,
) -> float:
    """Pair each row of `permutation` with the next `n_shifts`, so that no load is a gather."""
    n_rows, width = len(permutation), len(weights) + n_shifts
    coordinates = np.zeros((len(points), width), np.float32)
    for axis in range(len(points)):
        for index in range(n_rows + n_shifts):
            coordinates[axis, index] = points[
                axis, permutation[index if index < n_rows else index - n_rows]
            ]
    gradients, factors = np.zeros_like(coordinates), np.empty_like(weights)
    loss = 0.0
    for shift in range(1, n_shifts + 1):
        for row in range(0, len(weights), LANES):
            square = broadcast_scalar(np.float32(REPULSION_EPSILON))
            for offset in range(row, coordinates.size, width):
                difference = load_vector(coordinates, offset) - load_vector(
                    coordinates, offset + shift
                )
                square = multiply_add(difference, difference, square)
            store_vector(factors, row, square)
        sums = broadcast_scalar(np.float32(0))
        for row in range(0, len(weights), LANES):
            square, weight = load_vector(factors, row), load_vector(weights, row)
            log_q = _compute_log_q(square, a, b)
            q = exp2(log_q)
            sums = multiply_add(weight, log2(1.0 + q) * (1 + DISTANCE_REGULARIZATION) - log_q, sums)
            store_vector(
                factors,
                row,
                weight * (2 * b) * (1.0 - q * DISTANCE_REGULARIZATION) / (square * (1.0 + q)),
            )
        loss += sum_lanes(sums)
        for start in range(0, coordinates.size, width):
            # One side at a time: overlapping stores would stall the loads that follow them.
            for side, sign in ((0, -1.0), (shift, 1.0)):
                for row in range(0, len(weights), LANES):
                    offset = start + row
                    difference = (
                        load_vector(coordinates, offset) - load_vector(coordinates, offset + shift)
                    ) * sign
                    updated = multiply_add(
                        difference, load_vector(factors, row), load_vector(gradients, offset + side)
                    )
                    store_vector(gradients, offset + side, updated)
    for axis in range(len(points)):
        for index in range(n_rows + n_shifts):
            gradient[axis, permutation[index if index < n_rows else index - n_rows]] += gradients[
                axis, index
            ]
    return loss * _LOG_2
