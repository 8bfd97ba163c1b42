"""The size/loss front: trees on a grid of sizes, with rounded constants."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from gpumap.mapping.formula import Formula, renumber_features
from gpumap.mapping.simplify import simplify_formula
from gpumap.search.compact.linear import LinearFunction
from gpumap.search.compact.problem import Problem
from gpumap.search.compact.ties import find_ties
from gpumap.search.compact.tree import (
    Leaf,
    Tree,
    build_formulas,
    evaluate_tree,
    replace_leaves,
    route_rows,
)

# The increase in loss allowed for rounding.
_ROUNDING_TOLERANCE = 1e-3
# The fraction of the rows that rounding may merge with others.
_TIE_TOLERANCE = 0.01
_MAX_DIGITS = 12


class FrontEntry(NamedTuple):
    axes: tuple[Formula, ...]
    terms: tuple[Formula, ...]
    nodes: int
    loss: float
    points: np.ndarray  # the coordinates of the training rows


class Front(NamedTuple):
    entries: list[FrontEntry]  # by rising size and falling loss
    default_index: int


def build_entry(
    tree: Tree,
    problem: Problem,
    compute_loss: Callable[[np.ndarray], float],
) -> FrontEntry:
    """Round the leaves to the fewest digits that keep the loss of the coordinates."""
    X, rows = problem.X, np.arange(len(problem.X))
    points = evaluate_tree(tree, X, rows)[0]
    exact_loss = compute_loss(points)
    max_ties = len(find_ties(points)[0]) + _TIE_TOLERANCE * len(X)
    spread = float(np.median(np.abs(points - np.median(points, axis=0))) or np.ptp(points) or 1)
    magnitude = math.floor(math.log10(spread))
    regions = [(leaf, indices) for leaf, indices, _ in route_rows(tree, X, rows)]
    for digits in range(2, _MAX_DIGITS):
        leaves = []
        for leaf, indices in regions:
            functions = []
            for axis, function in enumerate(leaf.axes):
                rounded, points[indices, axis] = _round_function(
                    function, X, indices, digits, digits - 1 - magnitude
                )
                functions.append(rounded)
            leaves.append(Leaf(tuple(functions)))
        loss = compute_loss(points)
        tolerance = min(_ROUNDING_TOLERANCE, 0.01 * exact_loss + 1e-6)
        if loss <= exact_loss + tolerance and len(find_ties(points)[0]) <= max_ties:
            break
    axes, terms = (
        renumber_features(map(simplify_formula, formulas), problem.feature_indices)
        for formulas in build_formulas(replace_leaves(tree, iter(leaves)))
    )
    return FrontEntry(axes, terms, sum(map(len, axes + terms)), loss, points)


def _round_function(
    function: LinearFunction, X: np.ndarray, rows: np.ndarray, digits: int, decimals: int
) -> tuple[LinearFunction, np.ndarray]:
    """Return it with weights of `digits` significant digits, and its values on `rows`."""
    weights = np.array([float(f"{weight:.{digits}g}") for weight in function.weights.tolist()])
    values = X[rows[:, None], function.features]
    # The offset cancels the mean effect of rounding the weights.
    offset = function.offset + np.mean(values @ (function.weights - weights))
    offset = round(float(offset), decimals)
    is_used = weights != 0
    rounded = LinearFunction(function.features[is_used], weights[is_used], offset)
    # A sum of four terms has more nodes than one of five, so merging two terms can add a node.
    if rounded.size > function.size and digits < _MAX_DIGITS:
        return _round_function(function, X, rows, digits + 1, decimals + 1)
    return rounded, values @ weights + offset


def select_nondominated(entries: Iterable[FrontEntry]) -> list[FrontEntry]:
    front: list[FrontEntry] = []
    for entry in sorted(entries, key=lambda entry: (entry.nodes, entry.loss)):
        if not front or entry.loss < front[-1].loss:
            front.append(entry)
    return front
