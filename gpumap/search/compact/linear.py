"""Sparse linear functions, which are both the tests and the leaves of the tree."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np

from gpumap.compiled import compile_kernel
from gpumap.mapping.formula import Feature, Formula


@dataclass(frozen=True, eq=False)
class LinearFunction:
    """`weights @ row[features] + offset`, in which each feature occurs once.

    Features whose weights have one magnitude form a group, written `w * (a + b - c)`. Inside
    `sum5` such a feature costs 1.25 nodes, where one with a weight of its own costs 3.25.
    """

    features: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))
    offset: float = 0.0

    def evaluate(self, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return _evaluate_function(X, rows, self.features, self.weights, float(self.offset))

    def build_group_matrix(self) -> tuple[np.ndarray, np.ndarray]:
        """Return signs (n_features, n_groups) and magnitudes, whose product is `weights`."""
        magnitudes = np.unique(np.abs(self.weights))
        is_member = np.abs(self.weights)[:, None] == magnitudes
        return is_member * np.sign(self.weights)[:, None], magnitudes

    @property
    def formula(self) -> Formula:
        groups: dict[float, tuple[list[Formula], list[Formula]]] = {}
        for index, weight in sorted(
            zip(self.features.tolist(), self.weights.tolist(), strict=True)
        ):
            groups.setdefault(abs(weight), ([], []))[weight < 0].append((Feature(index),))
        added, subtracted = groups.pop(1.0, ([], []))
        products: list[Formula] = []
        for magnitude, (plus, minus) in sorted(groups.items(), reverse=True):
            if len(plus) >= len(minus):
                products.append(("mul", magnitude, *_build_difference(plus, minus)))
            else:
                products.append(("mul", -magnitude, *_build_difference(minus, plus)))
        added = added + products
        if not added:
            return _build_difference([(self.offset + 0.0,)], subtracted)
        if not self.offset:
            return _build_difference(added, subtracted)
        alternatives = (
            _build_difference(added, [*subtracted, (-self.offset,)]),
            _build_difference([*added, (self.offset,)], subtracted),
        )
        return min(alternatives[:: 1 if self.offset < 0 else -1], key=len)

    @cached_property
    def size(self) -> int:
        """`len(formula)`, which depends only on the number of features with each signed weight."""
        counts = Counter(self.weights.tolist())
        groups = {abs(weight): (counts[abs(weight)], counts[-abs(weight)]) for weight in counts}
        unit_group = groups.pop(1.0, (0, 0))
        return _count_nodes((unit_group, *sorted(groups.values())), self.offset != 0)


@lru_cache(maxsize=65536)
def _count_nodes(groups: tuple[tuple[int, int], ...], has_offset: bool) -> int:
    """`groups` has the counts of positive and negative weights, first those of magnitude 1."""
    weights = [
        float(weight)
        for magnitude, (n_positive, n_negative) in enumerate(groups, start=1)
        for weight in [magnitude] * n_positive + [-magnitude] * n_negative
    ]
    return len(LinearFunction(np.arange(len(weights)), np.array(weights), has_offset).formula)


@compile_kernel
def _evaluate_function(
    X: np.ndarray, rows: np.ndarray, features: np.ndarray, weights: np.ndarray, offset: float
) -> np.ndarray:
    values = np.empty(len(rows))
    for index in range(len(rows)):
        total = offset
        for slot in range(len(features)):
            total += weights[slot] * X[rows[index], features[slot]]
        values[index] = total
    return values


def _build_sum(parts: list[Formula]) -> Formula:
    """The sum in the fewest nodes, in the order given."""
    while len(parts) >= 5:
        groups = range(0, len(parts) - 4, 5)
        group_sums = [("sum5", *chain(*parts[start : start + 5])) for start in groups]
        parts = [*group_sums, *parts[5 * len(group_sums) :]]
    return ("add",) * (len(parts) - 1) + tuple(chain(*parts))


def _build_difference(plus: list[Formula], minus: list[Formula]) -> Formula:
    return ("sub", *_build_sum(plus), *_build_sum(minus)) if minus else _build_sum(plus)
