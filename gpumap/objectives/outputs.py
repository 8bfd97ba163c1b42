"""The outputs of a population's trees on all rows, with a hash of each."""

from typing import Any

import numpy as np

from gpumap.compiled import compile_inline, compile_kernel
from gpumap.compiled.simd import (
    LANES,
    allocate_aligned,
    broadcast_scalar,
    extract_lane,
    load_vector,
    multiply_add,
    reinterpret_bits,
)
from gpumap.compiled.threads import ThreadPool
from gpumap.compiled.vector_math import clip_above, clip_below, sum_lanes
from gpumap.mapping.program import Program, find_distinct_trees, get_tile_starts, pack_columns

_CENTER_SAMPLE_SIZE = 9


class TreeOutputs:
    """The distinct trees of the latest population.

    Attributes
    ----------
    values : ndarray of shape (at least n_trees, n_padded_rows)
    digests, centers, radii : ndarray of shape (n_trees,)
        Each tree's hash, its center (NaN if any output is not finite) and its radius around that.
    """

    def __init__(self, X: np.ndarray, threads: ThreadPool) -> None:
        self._columns, self._n_rows, self._threads = pack_columns(X), len(X), threads
        self.values = np.empty((0, 0))

    def evaluate_population(self, nodes: np.ndarray, population: np.ndarray) -> np.ndarray:
        """Evaluate each distinct subtree once, and return `population` as indices of trees."""
        roots, _, trees = find_distinct_trees(nodes, population)
        if len(self.values) < len(roots):
            self.values = allocate_aligned((population.size, self._columns.shape[1]))
        program = Program(nodes, roots)
        self._threads.parallel_map(
            lambda starts: program.write_outputs(self._columns, self.values, starts),
            get_tile_starts(self._columns),
        )
        self.digests = np.empty(len(roots), np.uint64)
        self.centers, self.radii = np.empty((2, len(roots)))
        self._threads.parallel_map(
            lambda chunk: _summarize_outputs(
                self.values, self._n_rows, chunk, self.digests, self.centers, self.radii
            ),
            np.arange(len(roots)),
        )
        return trees

    def get_embeddings(self, trees: np.ndarray) -> np.ndarray:
        """Return a copy of shape (..., n_rows, n_axes), for `trees` of shape (..., n_axes)."""
        return self.values[trees, : self._n_rows].swapaxes(-1, -2)


@compile_kernel
def _summarize_outputs(
    outputs: np.ndarray,
    n_rows: int,
    trees: np.ndarray,
    digests: np.ndarray,
    centers: np.ndarray,
    radii: np.ndarray,
) -> None:
    sample = np.empty(_CENTER_SAMPLE_SIZE)
    for tree in trees:
        hashes, zeros = broadcast_scalar(np.int64(1)), broadcast_scalar(0.0)
        minimum = maximum = broadcast_scalar(outputs[tree, 0])
        for row in range(0, outputs.shape[1], LANES):
            values = load_vector(outputs, tree * outputs.shape[1] + row)
            zeros = multiply_add(values, 0.0, zeros)
            minimum, maximum = clip_above(minimum, values), clip_below(maximum, values)
            hashes = _mix_bits(hashes ^ reinterpret_bits(values, np.int64))
        digest = broadcast_scalar(np.int64(0))
        for index in range(LANES):
            digest = _mix_bits(digest ^ extract_lane(hashes, index))
        digests[tree] = extract_lane(digest, 0)
        # A median, because one division by almost zero would dominate a mean.
        for count in range(_CENTER_SAMPLE_SIZE):
            value, insert_index = outputs[tree, count * n_rows // _CENTER_SAMPLE_SIZE], count
            while insert_index and sample[insert_index - 1] > value:
                sample[insert_index] = sample[insert_index - 1]
                insert_index -= 1
            sample[insert_index] = value
        centers[tree] = sample[_CENTER_SAMPLE_SIZE // 2] + sum_lanes(zeros)
        radius, radii[tree] = clip_below(maximum - centers[tree], centers[tree] - minimum), 0.0
        for index in range(LANES):
            radii[tree] = max(radii[tree], extract_lane(radius, index))


@compile_inline
def _mix_bits(bits: Any) -> Any:
    bits = (bits ^ bits >> 32) * 0x2545F491
    return bits ^ bits >> 27
