"""The additive decomposition of coordinates that `Mapping.compute_contributions` defines."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from gpumap.mapping.explanations.graph import FormulaGraph
from gpumap.mapping.primitives import get_operator


@dataclass(frozen=True, eq=False)
class Contributions:
    """Coordinates as `intercepts + values.sum(axis=2)`.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_components, n_features)
        The contribution of each training column, in the map's units.
    intercepts : ndarray of shape (n_rows, n_components)
        The reference point, which is the same for every row up to rounding.
    feature_names : tuple of str
        The names of the training columns.
    """

    values: np.ndarray
    intercepts: np.ndarray
    feature_names: tuple[str, ...]


def compute_contributions(graph: FormulaGraph, values: Any) -> Contributions:
    """Decompose the coordinates of `values`, from `read_columns`."""
    mapping = graph.mapping
    intercepts = np.empty((values.shape[0], len(graph.axes)))
    result = np.zeros((*intercepts.shape, mapping.n_features))
    for rows, contributions, coordinates in iter_contributions(graph, values):
        result[rows, :, mapping.used_indices] = contributions
        intercepts[rows] = coordinates - contributions.sum(axis=2)
    result[np.isnan(intercepts)] = np.nan
    return Contributions(result, intercepts, mapping.feature_names)


def average_contributions(
    graph: FormulaGraph, values: Any, parameter: str
) -> tuple[np.ndarray, int]:
    """Return the mean (n_axes, n_used_columns) over the rows with coordinates, and their count."""
    total, row_count = np.zeros((len(graph.axes), values.shape[1])), 0
    for _, contributions, _ in iter_contributions(graph, values):
        is_finite = np.isfinite(contributions).all(axis=(1, 2))
        total += contributions[is_finite].sum(axis=0)
        row_count += int(is_finite.sum())
    if not row_count:
        raise ValueError(f"{parameter} has no row with coordinates")
    return total / row_count, row_count


def iter_contributions(
    graph: FormulaGraph, values: Any
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield each batch's rows, contributions (n_rows, n_axes, n_used_columns) and coordinates."""
    reference = _Reference(graph)
    all_columns = np.arange(len(graph.mapping.used_indices))
    for rows, features in graph.iter_features(values):
        batch = _Batch(graph, reference, features)
        with np.errstate(all="ignore"):
            contributions = np.stack([batch.decompose_node(a, all_columns) for a in graph.axes], 1)
        coordinates = np.column_stack([batch.values[axis] for axis in graph.axes])
        coordinates[np.isnan(features).any(axis=1) | ~np.isfinite(coordinates).all(axis=1)] = np.nan
        contributions[np.isnan(coordinates)] = np.nan
        yield rows, contributions, coordinates


class _Reference:
    """The features and node values from which contributions are measured."""

    def __init__(self, graph: FormulaGraph) -> None:
        mapping, scaling = graph.mapping, graph.mapping.scaling
        centers = mapping.medians or np.divide(scaling.minimum, 2) + np.divide(scaling.maximum, 2)
        # A categorical column has no center, and its most frequent category has the code 0.
        row = np.nan_to_num(np.array(centers)[mapping.used_indices])
        self.features = graph.evaluator.compute_features(row[None])[0]
        self.values: dict[int, Any] = {}
        with np.errstate(all="ignore"):
            for node in graph.combinations:
                self.values[node] = np.float64(self._compute_value(graph, node))

    def _compute_value(self, graph: FormulaGraph, node: int) -> Any:
        if node not in graph.operations:
            features, weights, operation_weights, constant = graph.combinations[node]
            summands = (weight * self.values[each] for each, weight in operation_weights.items())
            return self.features[features] @ weights + sum(summands) + constant
        name, inputs = graph.operations[node]
        if name == "if_negative" and len(graph.columns_by_node[inputs[0]]):
            return (self.values[inputs[1]] + self.values[inputs[2]]) / 2
        return get_operator(name).function(*(self.values[each] for each in inputs))


class _Batch:
    """Propagates a multiplier from a node to the features, along only the branches of each row."""

    def __init__(self, graph: FormulaGraph, reference: _Reference, features: np.ndarray) -> None:
        self._graph, self._reference = graph, reference
        self._deviations = features - reference.features
        self.values = graph.evaluate_nodes(features)
        self._test_contributions: dict[int, np.ndarray] = {}

    def decompose_node(self, root: int, columns: np.ndarray) -> np.ndarray:
        """Return the contributions (n_rows, len(columns)) to the node `root`."""
        graph, row_count = self._graph, len(self._deviations)
        result = np.zeros((row_count, len(columns)))
        multipliers = {root: np.ones(row_count)}

        def propagate(node: int, rows: np.ndarray, multiplier: np.ndarray) -> None:
            if node not in multipliers:
                multipliers[node] = np.zeros(row_count)
            multipliers[node][rows] += multiplier

        for node in reversed(graph.combinations):
            if node not in multipliers:
                continue
            rows = np.flatnonzero(multipliers[node])
            multiplier = multipliers.pop(node)[rows]
            if not len(rows):
                continue
            if node not in graph.operations:
                features, weights, operation_weights, _ = graph.combinations[node]
                targets = np.searchsorted(columns, graph.feature_columns[features])
                for feature, weight, target in zip(features, weights, targets, strict=True):
                    result[rows, target] += multiplier * weight * self._deviations[rows, feature]
                for each, weight in operation_weights.items():
                    propagate(each, rows, multiplier * weight)
                continue
            name, inputs = graph.operations[node]
            if name != "if_negative":
                for each, slope in zip(inputs, self._compute_slopes(node, rows), strict=True):
                    propagate(each, rows, multiplier * slope)
                continue
            test, low, high = inputs
            is_low, references = self.values[test][rows] < 0, self._reference.values
            propagate(low, rows[is_low], multiplier[is_low])
            propagate(high, rows[~is_low], multiplier[~is_low])
            jump = np.where(is_low, references[low], references[high]) - references[node]
            targets = np.searchsorted(columns, graph.columns_by_node[test])
            shares = self._compute_shares(test, rows)
            result[np.ix_(rows, targets)] += (multiplier * jump)[:, None] * shares
        return result

    def _compute_slopes(self, node: int, rows: np.ndarray) -> list[np.ndarray]:
        """Return each input's Shapley value in the operation, per unit of the input's change."""
        name, inputs = self._graph.operations[node]
        function = get_operator(name).function
        old = [self._reference.values[each] for each in inputs]
        new = [self.values[each][rows] for each in inputs]
        # Bit i of an index is set if input i has its new value.
        arity = len(inputs)
        outputs = [
            function(*(new[i] if subset >> i & 1 else old[i] for i in range(arity)))
            for subset in range(1 << arity)
        ]
        effects = [
            sum(
                (outputs[subset | 1 << i] - output) / (arity * comb(arity - 1, subset.bit_count()))
                for subset, output in enumerate(outputs)
                if not subset >> i & 1
            )
            for i in range(arity)
        ]
        return [
            np.where(after == before, 0.0, effect / (after - before))
            for effect, before, after in zip(effects, old, new, strict=True)
        ]

    def _compute_shares(self, test: int, rows: np.ndarray) -> np.ndarray:
        """Return the fractions (len(rows), n_test_columns) of a jump for the test's columns."""
        graph = self._graph
        if len(columns := graph.columns_by_node[test]) <= 1:
            return np.ones((len(rows), len(columns)))
        features, weights, operation_weights, _ = graph.combinations[test]
        if operation_weights:
            # Nested tests would otherwise be decomposed exponentially often.
            if test not in self._test_contributions:
                self._test_contributions[test] = self.decompose_node(test, columns)
            contributions = self._test_contributions[test][rows]
        else:
            contributions = np.zeros((len(rows), len(columns)))
            targets = np.searchsorted(columns, graph.feature_columns[features])
            for feature, weight, target in zip(features, weights, targets, strict=True):
                contributions[:, target] += weight * self._deviations[rows, feature]
        signs = np.where(self.values[test][rows] < 0, -1.0, 1.0)
        shares = np.maximum(signs[:, None] * contributions, 0.0)
        totals = shares.sum(axis=1, keepdims=True)
        return np.where((totals > 0) & np.isfinite(totals), shares / totals, 1 / len(columns))
