"""Linear combinations, and the operators under which they are closed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gpumap.mapping.formula import Feature, Formula, Leaf, Term, find_features, fold_formula

# Division by a smaller constant amplifies rounding errors, so it is not expanded.
_MIN_DIVISOR = 0.1
_SIGNS = {"add": (1.0, 1.0), "sub": (1.0, -1.0), "sum5": (1.0,) * 5}


@dataclass(frozen=True)
class LinearForm:
    """`constant` plus the sum of `weight * variable`. A variable is any hashable key."""

    weights: dict[Any, float] = field(default_factory=dict)
    constant: float = 0.0


def combine_forms(operator: str, inputs: Sequence[LinearForm]) -> LinearForm | None:
    """Apply `operator` to `inputs`, or return None if the result is not linear."""
    first, last = inputs[0], inputs[-1]
    if operator in _SIGNS:
        summands = list(zip(_SIGNS[operator], inputs, strict=True))
    elif operator == "mul" and not first.weights:
        summands = [(first.constant, last)]
    elif operator == "mul" and not last.weights:
        summands = [(last.constant, first)]
    elif operator == "div" and not last.weights and abs(last.constant) >= _MIN_DIVISOR:
        summands = [(1 / last.constant, first)]
    else:
        return None
    weights: dict[Any, float] = {}
    for factor, form in summands:
        for variable, weight in form.weights.items():
            weights[variable] = weights.get(variable, 0.0) + factor * weight
    constant = sum(factor * form.constant for factor, form in summands)
    return LinearForm({key: weight for key, weight in weights.items() if weight}, constant)


def linearize_formula(formula: Formula) -> LinearForm:
    """Return `formula` as a combination of its leaves and its largest non-linear subformulas.

    Each variable is a `Formula`, such as `(Feature(3),)`.
    """

    def visit_leaf(token: Leaf) -> tuple[Formula, LinearForm]:
        if isinstance(token, int | float):
            return (token,), LinearForm(constant=float(token))
        return (token,), LinearForm({(token,): 1.0})

    def visit_operator(
        name: str, inputs: list[tuple[Formula, LinearForm]]
    ) -> tuple[Formula, LinearForm]:
        tokens: Formula = (name, *(token for tokens, _ in inputs for token in tokens))
        return tokens, combine_forms(name, [form for _, form in inputs]) or LinearForm({tokens: 1})

    return fold_formula(formula, visit_leaf, visit_operator)[1]


def linearize_features(formula: Formula) -> LinearForm | None:
    """Return `formula` as a form in feature indices, or None unless it is linear in them."""
    if any(isinstance(token, Term) or token == "if_negative" for token in formula):
        return None
    form = linearize_formula(formula)
    weights = {key[0].index: w for key, w in form.weights.items() if isinstance(key[0], Feature)}
    is_linear = len(weights) == len(form.weights) == len(find_features([formula]))
    is_finite = all(map(math.isfinite, (form.constant, *weights.values())))
    return LinearForm(weights, form.constant) if is_linear and is_finite else None
