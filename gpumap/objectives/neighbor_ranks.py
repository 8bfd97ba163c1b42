"""Costs of the order in which an embedding puts each row's reference neighbors.

A neighbor's `q` is its index among the row's reference neighbors in the data, and its `a` is that
index in the embedding. The kernel sorts the neighbors of several rows at once, one row in each SIMD
lane, with a sorting network. A key is a truncated float32 distance with `q` in its low bits; a row
with equal truncated distances is then sorted again in float64, so the order is exact.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from gpumap.compiled import compile_inline, compile_kernel
from gpumap.compiled.simd import (
    LANES,
    allocate_aligned,
    broadcast_scalar,
    extract_lane,
    load_vector,
    reinterpret_bits,
    store_vector,
    truncate_float,
)
from gpumap.compiled.vector_math import clip_above, clip_below

# The rows that are sorted together. Several vectors amortize the loads of a comparator.
_BLOCK_SIZE = 32
_DISTANCES_PER_CHUNK = 4_000_000
# Penalties are summed in fixed point: integers add faster, and in any order.
_PENALTY_SCALE = 2.0**40


def list_reference_ranks(n_rows: int) -> np.ndarray:
    """Return GP-MaL's ranks: ten at each of the spacings 1, 2, 4, ..., without the row itself."""
    spacings = 2 ** np.arange(n_rows.bit_length())[:, None]
    ranks = (10 * (spacings - 1) + np.arange(10) * spacings).ravel()
    return ranks[(ranks > 0) & (ranks < n_rows)]


def find_reference_neighbors(X: np.ndarray) -> np.ndarray:
    """Return the indices (n_rows, n_neighbors), nearest first. Ties are in the order of rows."""
    ranks, chunks = list_reference_ranks(len(X)), []
    chunk_length = max(1, _DISTANCES_PER_CHUNK // len(X))
    for start in range(0, len(X), chunk_length):
        # Unlike a matrix product, cdist gives duplicate rows exactly equal distances.
        distances = cdist(X[start : start + chunk_length], X, "sqeuclidean")
        np.fill_diagonal(distances[:, start:], -1.0)
        chunks.append(np.argsort(distances, axis=1, kind="stable")[:, ranks])
    return np.vstack(chunks)


class RankCost:
    """The mean over rows and neighbors of `compute_penalty(abs(q - a), n_neighbors)`."""

    def __init__(
        self, X: np.ndarray, compute_penalty: Callable[[np.ndarray, int], np.ndarray]
    ) -> None:
        neighbors = find_reference_neighbors(X)
        self._n_rows, count = neighbors.shape
        padded = np.pad(neighbors, ((0, -len(X) % _BLOCK_SIZE), (0, 0)), "edge")
        # Farthest first, so that a tie is sorted against the candidate.
        blocks = padded[:, ::-1].reshape(-1, _BLOCK_SIZE, count).swapaxes(1, 2)
        self._neighbors = np.ascontiguousarray(blocks, np.uint32)
        self._comparators = _build_sorting_network(count) * np.uint32(_BLOCK_SIZE)
        penalties = compute_penalty(np.abs(np.arange(1 - count, count)), count)
        self._penalties = np.rint(penalties * _PENALTY_SCALE).astype(np.int64)

    @staticmethod
    def estimate_seconds_per_child(n_rows: int, n_axes: int) -> float:
        """Estimate the time to score one individual on one core."""
        return n_rows * (150 + 25 * n_axes) * 1e-9

    def compute_cost(self, embedding: np.ndarray) -> float:
        count = self._neighbors.shape[1]
        total = _sum_penalties(
            np.ascontiguousarray(embedding, np.float64).ravel(),
            tuple(range(embedding.shape[1])),
            self._neighbors,
            self._comparators,
            self._penalties,
            (1 << count.bit_length()) - 1,
            allocate_aligned((count * _BLOCK_SIZE,)),
            allocate_aligned((count * _BLOCK_SIZE,), np.int32),
        )
        return total / (_PENALTY_SCALE * self._n_rows * count)


def _build_sorting_network(length: int) -> np.ndarray:
    """Return the comparators of Batcher's merge exchange (Knuth's Algorithm 5.2.2M)."""
    comparators, top = [], 1 << (length - 1).bit_length() >> 1
    for p in (top >> shift for shift in range(top.bit_length())):
        q, r, distance = top, 0, p
        while distance:
            comparators += [(i, i + distance) for i in range(length - distance) if i & p == r]
            q, r, distance = q >> 1, p, q - p
    return np.array(comparators, np.uint32).reshape(-1, 2)


@compile_kernel
def _sum_penalties(
    points: np.ndarray,
    axes: tuple[int, ...],
    neighbors: np.ndarray,
    comparators: np.ndarray,
    penalties: np.ndarray,
    index_mask: int,
    squares: np.ndarray,
    keys: np.ndarray,
) -> float:
    """`points` is a flat (n_rows, n_axes) array; `squares` and `keys` are scratch arrays."""
    n_rows, count, result = len(points) // len(axes), neighbors.shape[1], 0.0
    for block in range(len(neighbors)):
        first_row = block * _BLOCK_SIZE
        n_lanes = min(_BLOCK_SIZE, n_rows - first_row)
        _write_squares(points, axes, neighbors[block], first_row, n_lanes, squares)
        for index in range(count):
            for offset in range(index * _BLOCK_SIZE, (index + 1) * _BLOCK_SIZE, LANES):
                # Non-negative floats are ordered like their bits.
                square = truncate_float(load_vector(squares, offset), np.float32)
                store_vector(keys, offset, reinterpret_bits(square, np.int32) & ~index_mask | index)
        _sort_keys(keys, comparators)
        for start in range(0, n_lanes, LANES):
            gaps = _find_smallest_gaps(keys, start, count)
            for lane in range(start, min(start + LANES, n_lanes)):
                if extract_lane(gaps, lane - start) <= index_mask:
                    _sort_lane_exactly(keys, squares, lane, count, index_mask)
        total = 0
        for rank in range(count):
            for lane in range(n_lanes):
                index = keys[np.uint64(rank * _BLOCK_SIZE + lane)] & index_mask
                total += penalties[np.uint64(index + rank)]
        result += total
    return result


@compile_inline
def _write_squares(
    points: np.ndarray,
    axes: tuple[int, ...],
    neighbors: np.ndarray,
    first_row: int,
    n_lanes: int,
    squares: np.ndarray,
) -> None:
    # Unsigned indices avoid numba's tests for negative ones.
    n_axes = np.uint64(len(axes))
    for lane in range(np.uint64(n_lanes)):
        row = (np.uint64(first_row) + lane) * n_axes
        for index in range(np.uint64(len(neighbors))):
            other, square = neighbors[index, lane] * n_axes, 0.0
            for axis in range(n_axes):
                difference = points[other + axis] - points[row + axis]
                square = square + difference * difference if axis else difference * difference
            squares[index * np.uint64(_BLOCK_SIZE) + lane] = square


@compile_inline
def _sort_keys(keys: np.ndarray, comparators: np.ndarray) -> None:
    for index in range(len(comparators)):
        first, second = comparators[index, 0], comparators[index, 1]
        for offset in range(0, _BLOCK_SIZE, LANES):
            a, b = load_vector(keys, first + offset), load_vector(keys, second + offset)
            store_vector(keys, first + offset, clip_above(a, b))
            store_vector(keys, second + offset, clip_below(a, b))


@compile_inline
def _find_smallest_gaps(keys: np.ndarray, start: int, count: int) -> Any:
    """Return each lane's smallest XOR of adjacent keys."""
    gaps = broadcast_scalar(np.int32(2**31 - 1))
    for offset in range(start, (count - 1) * _BLOCK_SIZE, _BLOCK_SIZE):
        difference = load_vector(keys, offset) ^ load_vector(keys, offset + _BLOCK_SIZE)
        gaps = clip_above(difference, gaps)
    return gaps


@compile_inline
def _sort_lane_exactly(
    keys: np.ndarray, squares: np.ndarray, lane: int, count: int, index_mask: int
) -> None:
    """A stable insertion sort by `squares`, which takes linear time on nearly sorted keys."""
    largest = 0.0
    for offset in range(lane, count * _BLOCK_SIZE, _BLOCK_SIZE):
        key = keys[np.uint64(offset)]
        square = squares[np.uint64((key & index_mask) * _BLOCK_SIZE + lane)]
        if square >= largest:
            largest = square
            continue
        target = offset
        while (
            target > lane
            and squares[(keys[target - _BLOCK_SIZE] & index_mask) * _BLOCK_SIZE + lane] > square
        ):
            keys[target] = keys[target - _BLOCK_SIZE]
            target -= _BLOCK_SIZE
        keys[target] = key
