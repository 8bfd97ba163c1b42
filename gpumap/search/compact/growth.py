"""Growing a subtree from the top, by tests that cut few edges of the neighbor graph."""

import numpy as np
from scipy import sparse
from scipy.special import entr

from gpumap.search.compact.linear import LinearFunction
from gpumap.search.compact.node_fitting import fit_leaf, fit_test
from gpumap.search.compact.problem import Problem
from gpumap.search.compact.tree import Leaf, Split, Tree, count_split_nodes

MIN_LEAF_ROWS = 5
_MAX_NEW_LEVELS = 20
# The assumed cost of a row on the wrong side of a new test.
_ERROR_COST = 4.0
# Partitions start from this many random directions in the target, and as many in the features.
_DIRECTION_COUNT = 12
# Added to a partition's cut fraction, so that the most balanced of the clean cuts wins. Each
# later offset favors balance more, and is tried if no short test separates the earlier partition.
_CUT_OFFSETS = 0.02, 0.1, 0.5


def grow_tree(
    problem: Problem,
    rows: np.ndarray,
    leaf: Leaf,
    max_path_size: float,
    max_depth: int = _MAX_NEW_LEVELS,
) -> tuple[Tree, float]:
    """Return `leaf` or a subtree for `rows`, whichever costs less, and that cost."""
    cost, n_axes = problem.compute_cost(leaf, rows), leaf.n_axes
    penalty = problem.compute_node_penalty(len(rows))
    # The penalties of a one-feature test with two one-feature leaves.
    min_split_cost = penalty * (3 + 7 * n_axes) + problem.size_penalty * 5 * n_axes
    has_room = max_depth > 0 and max_path_size >= 10 * n_axes
    has_room = has_room and (rows < problem.training_count).sum() >= 2 * MIN_LEAF_ROWS
    if not has_room or cost < 1.5 * min_split_cost or not (test := _propose_test(problem, rows)):
        return leaf, cost
    is_low = test.evaluate(problem.X, rows) < 0
    split_size = count_split_nodes(test, n_axes)
    (low, low_cost), (high, high_cost) = (
        grow_tree(problem, side, fit_leaf(problem, side), max_path_size - split_size, max_depth - 1)
        for side in (rows[is_low], rows[~is_low])
    )
    split_cost = low_cost + high_cost + penalty * split_size
    return (Split(test, low, high), split_cost) if split_cost < cost else (leaf, cost)


def _propose_test(problem: Problem, rows: np.ndarray) -> LinearFunction | None:
    """Return a test with at least MIN_LEAF_ROWS training rows on each side, if one is found."""
    graph = _Subgraph(problem.graph[rows][:, rows])
    for cut_offset in _CUT_OFFSETS:
        sides = _propose_partition(problem, rows, graph, cut_offset)
        if test := _fit_partition(problem, rows, graph, sides):
            is_low = test.evaluate(problem.X, rows) < 0
            if problem.count_smaller_side(rows, is_low) >= MIN_LEAF_ROWS:
                return test
    return None


def _fit_partition(
    problem: Problem, rows: np.ndarray, graph: "_Subgraph", sides: np.ndarray
) -> LinearFunction | None:
    """Fit a test to `sides`, and then to the nearest partition that follows the graph."""
    test = fit_test(problem, rows, _ERROR_COST * graph.smooth_sides(sides)[:, 0])
    if test is None:
        return None
    sides = _convert_to_signs(
        graph.smooth_sides(_convert_to_signs(test.evaluate(problem.X, rows))[:, None])
    )
    return fit_test(problem, rows, _ERROR_COST * graph.smooth_sides(sides)[:, 0], test)


class _Subgraph:
    """The edges between a node's rows. `sides` are 1 or -1, of shape (n_rows, n_partitions)."""

    def __init__(self, edges: sparse.csr_matrix) -> None:
        self.edges, self.degrees = edges, np.asarray(edges.sum(axis=1))

    def smooth_sides(self, sides: np.ndarray) -> np.ndarray:
        for _ in range(4):
            sides = (self.edges @ sides + 0.1 * sides) / (self.degrees + 0.1)
        return sides

    def compute_cut_per_bit(self, sides: np.ndarray, cut_offset: float) -> np.ndarray:
        total, fractions = self.degrees.sum(), (sides > 0).mean(axis=0)
        cuts = (total - (sides * (self.edges @ sides)).sum(axis=0)) / (2 * total + 1e-9)
        bits = (entr(fractions) + entr(1 - fractions)) / np.log(2)
        is_valid = np.minimum(fractions, 1 - fractions) * len(sides) > MIN_LEAF_ROWS - 0.5
        return np.where(is_valid, (cuts + cut_offset) / (bits + 1e-9), np.inf)


def _propose_partition(
    problem: Problem, rows: np.ndarray, graph: _Subgraph, cut_offset: float
) -> np.ndarray:
    """Return sides (n_rows, 1) that cut few edges and that a linear function can separate.

    Random partitions alternate between ridge regression and smoothing on the graph.
    """
    target, components = (
        values[rows] - values[rows].mean(axis=0, dtype=np.float64)
        for values in (problem.target, problem.components)
    )
    gram = components.T @ components
    ridge = gram.trace() / len(gram) * (0.01 + 10 / len(rows)) + 1e-30
    projection = np.linalg.solve(gram + ridge * np.eye(len(gram)), components.T)
    initial = _convert_to_signs(
        np.hstack(
            [
                target @ problem.rng.normal(size=(target.shape[1], _DIRECTION_COUNT)),
                components @ (gram @ problem.rng.normal(size=(len(gram), _DIRECTION_COUNT))),
            ]
        )
    )
    sides = _convert_to_signs(graph.smooth_sides(initial))
    for _ in range(3):
        predicted = _convert_to_signs(components @ (projection @ sides) + sides.mean(axis=0))
        sides = _convert_to_signs(graph.smooth_sides(predicted))
    scores = graph.compute_cut_per_bit(predicted, cut_offset)
    scores += graph.compute_cut_per_bit(sides, cut_offset)
    return sides[:, [np.argmin(scores)]] if np.isfinite(scores.min()) else initial[:, :1]


def _convert_to_signs(values: np.ndarray) -> np.ndarray:
    return np.where(values < 0, np.float32(-1), np.float32(1))
