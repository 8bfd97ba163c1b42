"""Separating distinct rows that a leaf maps to one point, as sums of discrete features do."""

import numpy as np

from gpumap.search.compact.linear import LinearFunction
from gpumap.search.compact.problem import Problem
from gpumap.search.compact.tree import Leaf, evaluate_tree

# The loss of a row that shares its point with a different row.
_TIE_COST = 0.4
# The first added weight, for a feature of range 1. Later ones are incommensurate with it.
_BASE_WEIGHT = 0.13
_MAX_CHANGES, _MAX_COMPARED_PAIRS = 8, 200


def find_ties(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of rows with equal coordinates: k - 1 pairs for k rows at one point."""
    keys = (points - points[0]) @ np.sqrt(np.arange(points.shape[1]) + np.pi)
    order = np.argsort(keys, kind="stable")
    is_tied = np.diff(keys[order]) <= 1e-7 * np.ptp(keys)
    return order[:-1][is_tied], order[1:][is_tied]


def separate_ties(problem: Problem, rows: np.ndarray, leaf: Leaf) -> Leaf:
    """Add small weights to `leaf` while the ties that they resolve are worth their nodes."""
    penalty = problem.compute_node_penalty(len(rows))
    rows = rows[problem.is_first_occurrence[rows]]
    if len(rows) < 2:
        return leaf
    first, second = find_ties(evaluate_tree(leaf, problem.X, rows)[0])
    for index in range(_MAX_CHANGES):
        if _TIE_COST * len(first) <= 2 * penalty:
            break
        pairs = slice(None, None, -(-len(first) // _MAX_COMPARED_PAIRS))
        differs = problem.X[rows[first[pairs]]] != problem.X[rows[second[pairs]]]
        feature = int(np.argmax(differs.sum(axis=0)))
        weight = _BASE_WEIGHT * 1.17**index / float(np.ptp(problem.X[rows, feature]) or 1)
        axes = list(leaf.axes)
        axis = int(np.argmin([function.size for function in axes]))
        axes[axis] = _add_weight(axes[axis], feature, weight, problem.X[rows, feature].mean())
        candidate = Leaf(tuple(axes))
        remaining = find_ties(evaluate_tree(candidate, problem.X, rows)[0])
        gain = _TIE_COST * (len(first) - len(remaining[0]))
        if gain <= penalty * max(candidate.size - leaf.size, 0):
            break
        leaf, (first, second) = candidate, remaining
    return leaf


def _add_weight(
    function: LinearFunction, feature: int, weight: float, mean: float
) -> LinearFunction:
    weights = dict(zip(function.features.tolist(), function.weights.tolist(), strict=True))
    weights[feature] = weights.get(feature, 0.0) + weight
    offset = function.offset - weight * float(mean)
    return LinearFunction(np.array([*weights]), np.array([*weights.values()]), offset)
