"""Algebraic simplification that preserves a formula's value where its subformulas are finite."""

import numpy as np

from gpumap.mapping.formula import Formula, fold_formula
from gpumap.mapping.primitives import get_operator

_ZERO = (0.0,)
_OPPOSITE = {"add": "sub", "sub": "add"}


def simplify_formula(formula: Formula) -> Formula:
    """Fold constants, remove identity operations, and write `a + -2 * b` as `a - 2 * b`."""
    return fold_formula(formula, lambda leaf: (leaf,), _simplify_operation)


def _simplify_operation(name: str, inputs: list[Formula]) -> Formula:
    if all(isinstance(argument[0], float) for argument in inputs):
        with np.errstate(all="ignore"):
            value = float(get_operator(name).function(*(argument[0] for argument in inputs)))
        if np.isfinite(value):
            return (value,)
    match name, inputs:
        case ("add" | "sub", [operand, (0.0,)]) | ("add", [(0.0,), operand]):
            return operand
        case ("mul" | "div", [operand, (1.0,)]) | ("mul", [(1.0,), operand]):
            return operand
        case "mul", _ if _ZERO in inputs:
            return _ZERO
        case "if_negative", [(float(condition),), negative, otherwise]:
            return negative if condition < 0 else otherwise
        case "if_negative" | "maximum" | "minimum", [*_, first, second] if first == second:
            return first
        case "add" | "sub", [left, (float(constant),)] if constant < 0:
            return (_OPPOSITE[name], *left, -constant)
        case "add" | "sub", [left, ("mul", float(constant), *factor)] if constant < 0:
            return _simplify_operation(
                _OPPOSITE[name], [left, _simplify_operation("mul", [(-constant,), tuple(factor)])]
            )
    return (name, *(token for argument in inputs for token in argument))
