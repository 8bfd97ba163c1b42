"""The region of a row, which is its outcomes in the tests that it reaches, and the way out."""

from typing import NamedTuple

import numpy as np

from gpumap.mapping.explanations.graph import FormulaGraph
from gpumap.mapping.transforms import CategoricalTransform
from gpumap.utils.decimals import shorten_number

# Each pass divides the interval that holds a boundary into this many, down to float64's precision.
_GRID_SIZE, _PASS_COUNT = 64, 9
# The fraction of a change that it may exceed the boundary by, to end at a short number.
_MAX_OVERSHOOT = 0.02


class Exit(NamedTuple):
    """A value of one used column that changes the region. A category is given by its code."""

    size: float
    column: int
    value: float
    boundary: float


def find_outcomes(graph: FormulaGraph, row: np.ndarray) -> dict[int, bool]:
    """Return whether each test that `row` reaches is negative, by node and outermost first."""
    values = graph.evaluate_nodes(graph.evaluator.compute_features(row[None]))
    outcomes: dict[int, bool] = {}
    stack, visited = graph.axes[::-1], set()
    while stack:
        if (node := stack.pop()) in visited:
            continue
        visited.add(node)
        if node not in graph.operations:
            stack += reversed(graph.combinations[node].operation_weights)
            continue
        name, inputs = graph.operations[node]
        if name == "if_negative":
            is_low = bool(values[inputs[0]][0] < 0)
            if len(graph.columns_by_node[inputs[0]]):
                outcomes[inputs[0]] = is_low
            inputs = [inputs[0], inputs[1 if is_low else 2]]
        stack += reversed(inputs)
    return outcomes


def read_effective_values(graph: FormulaGraph, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `row` with the values that imputation gives it, and the mask of those."""
    scaling, (scaled, _) = graph.evaluator.scaling, graph.evaluator.scale_rows(row[None])
    is_imputed = np.isnan(row) | scaling.find_outliers(row[None])[0]
    values = np.where(is_imputed, scaled[0], row)
    for column in np.intersect1d(np.flatnonzero(is_imputed), scaling.numeric_indices):
        values[column] = scaling.get_numeric_transform(column).invert(values[column])
    return values, is_imputed


class ExitSearch:
    """Evaluates variants of one row, so it also holds for imputation and non-linear tests."""

    def __init__(self, graph: FormulaGraph, row: np.ndarray, outcomes: dict[int, bool]) -> None:
        self._graph, self._row, self._outcomes = graph, row, outcomes
        self._scaling = graph.evaluator.scaling
        self._values, self._is_imputed = read_effective_values(graph, row)
        self._program = graph.compile_nodes(list(outcomes))

    def find_smallest_exit(self) -> Exit | None:
        """Return the smallest change within the training range, as a fraction of that range."""
        tested = np.concatenate([self._graph.columns_by_node[test] for test in self._outcomes])
        # Any column may be an input of an imputation.
        columns = range(len(self._row)) if self._is_imputed.any() else np.unique(tested).tolist()
        exits = []
        for column in columns:
            if isinstance(transform := self._scaling.transforms[column], CategoricalTransform):
                codes = np.arange(len(transform.categories), dtype=float)
                exits += [
                    Exit(1, column, c, np.nan)
                    for c in codes[self._find_region_changes(column, codes)][:1]
                ]
            else:
                ends = self._scaling.minimum[column], self._scaling.maximum[column]
                exits += filter(None, (self._search_toward(column, end) for end in ends))
        return min(exits, default=None)

    def _find_region_changes(self, column: int, values: np.ndarray) -> np.ndarray:
        """Return the mask of the `values` of `column` that put the row in another region."""
        rows = np.tile(self._row, (len(values), 1))
        rows[:, column] = values
        is_low = self._program(self._graph.evaluator.compute_features(rows)) < 0
        return np.asarray(np.not_equal(is_low.T, list(self._outcomes.values())).any(axis=1))

    def _search_toward(self, column: int, end: float) -> Exit | None:
        start, transform = float(self._values[column]), self._scaling.get_numeric_transform(column)
        inside, outside = start, end
        for _ in range(_PASS_COUNT):
            grid = np.linspace(inside, outside, _GRID_SIZE + 1)
            if not (is_outside := self._find_region_changes(column, grid[1:])).any():
                return None
            inside, outside = grid[is_outside.argmax() :][:2].tolist()
        ends = self._scaling.minimum[column], self._scaling.maximum[column]
        direction, width = np.sign(end - start), ends[1] - ends[0]
        margin = _MAX_OVERSHOOT * max(abs(outside - start), 1e-3 * width) / 2
        boundary = shorten_number(outside, 1e-13 * max(abs(outside), width))
        candidates = [shorten_number(outside + direction * margin, margin * 0.99), outside]
        # A column that looks like counts or flags keeps to integers.
        if all(float(each).is_integer() for each in (*ends, start)):
            nearest = direction * np.ceil(direction * boundary)
            candidates = [nearest, nearest + direction, *candidates]
        options = np.clip(candidates, min(start, end), max(start, end))
        value = float(options[self._find_region_changes(column, options).argmax()]) + 0.0
        change, extent = np.ptp(transform.apply([[start, value], ends]), axis=1)
        return Exit(float(change / (extent or 1)), column, value, boundary)
