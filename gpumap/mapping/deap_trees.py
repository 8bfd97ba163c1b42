"""Formulas to and from DEAP's `PrimitiveTree`, which is in prefix order too."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

from gpumap.mapping.formula import Feature, Formula, Term, Token
from gpumap.mapping.operators import DEFAULT_PRIMITIVES
from gpumap.mapping.primitives import get_operator

# "ARG" is DEAP's own prefix, which a terminal keeps as its name when it is renamed.
_ARGUMENT = re.compile(r"(?:x|ARG)([0-9]+)")


def build_primitive_set(n_features: int, formulas: Sequence[Formula]) -> Any:
    """Build the set of the default operators and those in `formulas`."""
    from deap import gp

    primitives = gp.PrimitiveSet("mapping", n_features, prefix="x")
    used_names = (token for formula in formulas for token in formula if isinstance(token, str))
    for name in dict.fromkeys([*DEFAULT_PRIMITIVES, *used_names]):
        operator = get_operator(name)
        primitives.addPrimitive(operator.function, operator.arity, name)
    return primitives


def convert_to_trees(
    axes: Sequence[Formula], terms: Sequence[Formula], primitives: Any
) -> list[Any]:
    from deap import gp

    trees: list[Any] = []

    def convert_token(token: Token) -> list[Any]:
        if isinstance(token, Term):
            return trees[token.index]
        if isinstance(token, Feature):
            return [primitives.mapping[f"x{token.index}"]]
        if isinstance(token, str):
            return [primitives.mapping[token]]
        return [gp.Terminal(float(token), False, object)]

    for formula in (*terms, *axes):
        trees.append(gp.PrimitiveTree(item for token in formula for item in convert_token(token)))
    return trees[len(terms) :]


def convert_from_tree(tree: Any) -> Formula:
    def convert_item(item: Any) -> Token:
        if item.arity:
            return item.name
        if isinstance(item.value, Real):
            return float(item.value)
        if match := _ARGUMENT.fullmatch(item.name):
            return Feature(int(match[1]))
        raise ValueError(f"expected an argument or a number as terminal, got {item.name!r}")

    return tuple(map(convert_item, tree))
