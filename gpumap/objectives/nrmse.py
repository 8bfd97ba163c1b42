"""NRMSE: the error against a given embedding, as a population's fitness."""

import math

import numpy as np

from gpumap.compiled import compile_kernel
from gpumap.compiled.simd import LANES, broadcast_scalar, load_vector, multiply_add
from gpumap.compiled.threads import ThreadPool
from gpumap.compiled.vector_math import sum_lanes
from gpumap.mapping.program import (
    Program,
    find_distinct_trees,
    get_tile_starts,
    pack_columns,
    run_step,
)
from gpumap.mapping.tile_functions import INPUTS, TARGET, TILE_SIZE
from gpumap.objectives.base import Scores


class NRMSE:
    """The root mean square error over the target's range, or, as in Eq. 6, the output's own."""

    def __init__(
        self, X: np.ndarray, target: np.ndarray, by_output_range: bool, threads: ThreadPool
    ) -> None:
        self._columns, self._target = pack_columns(X), target
        self._target_columns = pack_columns(target)
        self._row_mask = (np.arange(self._columns.shape[1]) < len(X)).astype(np.float64)
        self._by_output_range = by_output_range
        self._threads = threads

    @staticmethod
    def estimate_seconds_per_child(n_rows: int, n_axes: int) -> float:
        """Estimate the time to score one individual on one core."""
        return n_rows * n_axes * 2.5e-9

    def compute_cost(self, embedding: np.ndarray) -> float:
        return compute_nrmse(embedding, self._target, self._by_output_range)

    def score_population(self, nodes: np.ndarray, population: np.ndarray) -> Scores:
        roots, axes, trees = find_distinct_trees(nodes, population)
        program, starts = Program(nodes, roots), get_tile_starts(self._columns)
        squared_errors = np.empty((len(starts), len(roots)))
        extremes = np.empty((2, len(starts) * self._by_output_range, len(roots)))
        self._threads.parallel_map(
            lambda chunk: _compute_tile_errors(
                program.steps,
                self._columns,
                chunk,
                program.allocate_scratch(),
                self._target_columns,
                axes,
                self._row_mask,
                squared_errors,
                extremes,
            ),
            starts,
        )
        with np.errstate(all="ignore"):
            minimum = extremes[0].min(axis=0, initial=np.inf)[trees].min(axis=1)
            maximum = extremes[1].max(axis=0, initial=-np.inf)[trees].max(axis=1)
            norms = np.sqrt(squared_errors.sum(axis=0)[trees].sum(axis=1))
            divisor = maximum - minimum if self._by_output_range else np.ptp(self._target)
        values = _normalize_error(norms, self._target.size, divisor)
        self._scores = Scores(values, np.ones(len(values), bool))
        return self._scores

    def compute_exact_scores(self, individuals: np.ndarray) -> Scores:
        return self._scores


def compute_nrmse(embedding: np.ndarray, target: np.ndarray, by_output_range: bool) -> float:
    norm = math.hypot(*(embedding - target).ravel().tolist())
    divisor = np.ptp(embedding if by_output_range else target)
    return float(_normalize_error(norm, target.size, divisor))


def _normalize_error(norm: np.ndarray | float, size: int, divisor: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = norm / math.sqrt(size) / divisor
    return np.where(np.isnan(values), np.inf, values)


@compile_kernel
def _compute_tile_errors(
    steps: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    slots: np.ndarray,
    target: np.ndarray,
    axes: np.ndarray,
    row_mask: np.ndarray,
    squared_errors: np.ndarray,
    extremes: np.ndarray,
) -> None:
    """Write each tile's squared error per output, and its extremes unless `extremes` is empty."""
    for start in starts:
        tile, length = start // TILE_SIZE, min(TILE_SIZE, columns.shape[1] - start)
        for step in range(len(steps)):
            if not run_step(steps, step, columns, start, length, slots):
                continue
            slot, output = steps[step, INPUTS], steps[step, TARGET]
            target_offset, squared_error = (
                axes[output] * target.shape[1] + start,
                broadcast_scalar(0.0),
            )
            for row in range(0, length, LANES):
                error = load_vector(slots, slot * TILE_SIZE + row) - load_vector(
                    target, target_offset + row
                )
                squared_error = multiply_add(
                    error * load_vector(row_mask, start + row), error, squared_error
                )
            squared_errors[tile, output] = sum_lanes(squared_error)
            if extremes.shape[1]:
                minimum = maximum = slots[slot, 0]
                for row in range(length):
                    minimum, maximum = (
                        min(minimum, slots[slot, row]),
                        max(maximum, slots[slot, row]),
                    )
                extremes[0, tile, output], extremes[1, tile, output] = minimum, maximum
