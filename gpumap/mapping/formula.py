"""Formulas, stored as flat tuples of tokens in prefix order so that no traversal recurses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from gpumap.mapping.primitives import Primitive, get_operator


@dataclass(frozen=True)
class Feature:
    """A reference to a scaled numeric column, or to the indicator of a category.

    Parameters
    ----------
    index : int
        The column's index among the training columns. Higher indices are `Scaling.indicators`.
    """

    index: int


@dataclass(frozen=True)
class Term:
    """A reference to a named subformula that several formulas share.

    Parameters
    ----------
    index : int
        The index in `Mapping.terms`.
    """

    index: int


Leaf = Feature | Term | float
# A string is a built-in operator's name, or a `Primitive`.
Token = Leaf | str
Formula = tuple[Token, ...]

Result = TypeVar("Result")


@dataclass(frozen=True)
class Imputation:
    """The estimate of a column's missing values and outliers from the rest of the row.

    Parameters
    ----------
    column : int
        The column's index among the training columns.
    formula : Formula
        It gives the scaled value, or the index of the category. In its inputs, a missing value or
        an outlier is the median, or the most frequent category.
    """

    column: int
    formula: Formula


def find_features(formulas: Iterable[Formula]) -> list[int]:
    """Return the sorted indices of the features in `formulas`."""
    tokens = (token for formula in formulas for token in formula)
    return sorted({token.index for token in tokens if isinstance(token, Feature)})


def find_primitives(formulas: Iterable[Formula]) -> list[Primitive]:
    """Return the user's primitives in `formulas`, sorted by name."""
    return sorted({token for each in formulas for token in each if isinstance(token, Primitive)})


def renumber_features(formulas: Iterable[Formula], new_indices: Any) -> tuple[Formula, ...]:
    """Replace each `Feature(index)` by `Feature(new_indices[index])`."""
    return tuple(
        tuple(
            Feature(int(new_indices[token.index])) if isinstance(token, Feature) else token
            for token in formula
        )
        for formula in formulas
    )


def fold_formula(
    formula: Formula,
    visit_leaf: Callable[[Leaf], Result],
    visit_operator: Callable[[str, list[Result]], Result],
) -> Result:
    """Reduce a formula bottom-up. `visit_operator` gets a name and the results of its inputs."""
    stack: list[Result] = []
    for token in reversed(formula):
        if not isinstance(token, str):
            stack.append(visit_leaf(token))
        elif len(stack) < (arity := get_operator(token).arity):
            raise ValueError(
                f"operator {token!r} lacks an input: expected {arity}, got {len(stack)}"
            )
        else:
            stack.append(visit_operator(token, [stack.pop() for _ in range(arity)]))
    if len(stack) != 1:
        raise ValueError(f"a formula must be one expression, got {len(stack)}")
    return stack[0]


def compute_depth(formula: Formula) -> int:
    """The longest path from the root to a leaf; a leaf has depth 0."""
    return fold_formula(formula, lambda _: 0, lambda _, inputs: 1 + max(inputs))


def split_inputs(formula: Formula) -> list[Formula]:
    """Return the subformulas that are the inputs of the root operator; none for a leaf."""
    inputs, start, pending_count = [], 1, 1
    for index, token in enumerate(formula[1:], start=2):
        pending_count += (get_operator(token).arity if isinstance(token, str) else 0) - 1
        if not pending_count:
            inputs.append(formula[start:index])
            start, pending_count = index, 1
    return inputs


def evaluate_formula(formula: Formula, get_feature: Callable[[int], Any]) -> Any:
    """Evaluate a formula without terms in NumPy, on the values that `get_feature` returns."""
    return fold_formula(
        formula,
        lambda leaf: get_feature(leaf.index) if isinstance(leaf, Feature) else leaf,
        lambda name, inputs: get_operator(name).function(*inputs),
    )
