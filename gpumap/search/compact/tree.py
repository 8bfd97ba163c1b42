"""The model: one binary tree of tests that all axes share, with a linear map in each leaf."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpumap.mapping.formula import Formula, Term
from gpumap.search.compact.linear import LinearFunction


@dataclass(frozen=True, eq=False)
class Leaf:
    axes: tuple[LinearFunction, ...]

    @property
    def n_axes(self) -> int:
        return len(self.axes)

    @cached_property
    def size(self) -> int:
        return sum(axis.size for axis in self.axes)


@dataclass(frozen=True, eq=False)
class Split:
    """A row goes to `low` if `test` is negative on it."""

    test: LinearFunction
    low: "Tree"
    high: "Tree"

    @cached_property
    def n_axes(self) -> int:
        return self.low.n_axes

    @cached_property
    def size(self) -> int:
        return count_split_nodes(self.test, self.n_axes) + self.low.size + self.high.size


Tree = Leaf | Split


def count_split_nodes(test: LinearFunction, n_axes: int) -> int:
    """The nodes of the test, and of each axis's `if` and reference to it."""
    return test.size + (1 if n_axes == 1 else 2 * n_axes)


def route_rows(
    tree: Tree, X: np.ndarray, rows: np.ndarray
) -> Iterator[tuple[Leaf, np.ndarray, int]]:
    """Yield each leaf from low to high, with its indices into `rows` and its active node count."""
    stack = [(tree, np.arange(len(rows)), 0)]
    while stack:
        node, indices, path_size = stack.pop()
        if isinstance(node, Leaf):
            yield node, indices, path_size + node.size
        else:
            is_low = node.test.evaluate(X, rows[indices]) < 0
            path_size += count_split_nodes(node.test, node.n_axes)
            stack += (
                (node.high, indices[~is_low], path_size),
                (node.low, indices[is_low], path_size),
            )


def evaluate_tree(tree: Tree, X: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coordinates (n_rows, n_axes) of `X[rows]`, and each row's active node count."""
    points, active_counts = np.empty((len(rows), tree.n_axes)), np.empty(len(rows))
    for leaf, indices, active_count in route_rows(tree, X, rows):
        if len(indices):
            active_counts[indices] = active_count
            leaf_rows = rows[indices]
            for axis, function in enumerate(leaf.axes):
                points[indices, axis] = function.evaluate(X, leaf_rows)
    return points, active_counts


def iter_functions(tree: Tree) -> Iterator[LinearFunction]:
    if isinstance(tree, Leaf):
        yield from tree.axes
    else:
        yield tree.test
        yield from iter_functions(tree.low)
        yield from iter_functions(tree.high)


def find_used_features(tree: Tree) -> np.ndarray:
    return np.unique(np.concatenate([function.features for function in iter_functions(tree)]))


def replace_leaves(tree: Tree, leaves: Iterator[Leaf]) -> Tree:
    """Return a copy with `leaves`, in the order of `route_rows`."""
    if isinstance(tree, Leaf):
        return next(leaves)
    return Split(tree.test, replace_leaves(tree.low, leaves), replace_leaves(tree.high, leaves))


def scale_tree(tree: Tree, scale: float, center: np.ndarray) -> Tree:
    """Return the tree that computes `scale` times the coordinates, plus `center`."""
    if isinstance(tree, Split):
        low, high = (scale_tree(side, scale, center) for side in (tree.low, tree.high))
        return Split(tree.test, low, high)
    return Leaf(
        tuple(
            LinearFunction(axis.features, axis.weights * scale, axis.offset * scale + shift)
            for axis, shift in zip(tree.axes, center.tolist(), strict=True)
        )
    )


def build_formulas(tree: Tree) -> tuple[tuple[Formula, ...], tuple[Formula, ...]]:
    """Return the axes and the terms. With more than one axis, each test is a term."""
    terms: list[Formula] = []

    def build_axes(node: Tree) -> list[Formula]:
        if isinstance(node, Leaf):
            return [axis.formula for axis in node.axes]
        condition = node.test.formula
        if node.n_axes > 1:
            terms.append(condition)
            condition = (Term(len(terms) - 1),)
        branches = zip(build_axes(node.low), build_axes(node.high), strict=True)
        return [("if_negative", *condition, *low, *high) for low, high in branches]

    axes = tuple(build_axes(tree))
    return axes, tuple(terms)
