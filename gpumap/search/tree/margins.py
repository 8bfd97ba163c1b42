"""Moving the thresholds of conditions away from the training rows.

Tied or integer values make a condition such as `a - b < 0` exactly 0 on many rows, and the
smallest change of those rows would then take the other branch.
"""

import math

import numpy as np

from gpumap.mapping.formula import Feature, Formula, Leaf, fold_formula
from gpumap.mapping.primitives import get_operator

# A condition is kept if it is at least this far from 0 on every row.
_MIN_MARGIN = 1e-4
# The threshold moves to the widest gap between the rows' values within this distance of 0.
_MAX_SHIFT = 4e-3

Evaluated = tuple[Formula, np.ndarray]


def add_margins(formula: Formula, X: np.ndarray) -> Formula:
    """Return `formula` with a constant added to each condition that is near 0 on a row of X."""

    def visit_leaf(token: Leaf) -> Evaluated:
        return (token,), X[:, token.index] if isinstance(token, Feature) else np.full(len(X), token)

    def visit_operator(name: str, inputs: list[Evaluated]) -> Evaluated:
        if name == "if_negative" and np.abs(inputs[0][1]).min() < _MIN_MARGIN:
            condition, values = inputs[0]
            shift = _find_shift(values)
            inputs[0] = ("add", *condition, shift), values + shift
        tokens = (name, *(token for argument, _ in inputs for token in argument))
        return tokens, get_operator(name).function(*(values for _, values in inputs))

    with np.errstate(all="ignore"):
        return fold_formula(formula, visit_leaf, visit_operator)[0]


def _find_shift(values: np.ndarray) -> float:
    """Return a positive shift, so that rows at exactly 0 keep their branch."""
    edges = np.sort(np.r_[0.0, -values[(values < 0) & (values > -_MAX_SHIFT)], _MAX_SHIFT])
    index = np.argmax(gaps := np.diff(edges))
    decimals = 1 - math.floor(math.log10(gaps[index]))
    return round(float(edges[index] + gaps[index] / 2), decimals)
