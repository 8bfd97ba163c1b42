"""The formulas rewritten in the columns' own units, for printing.

A rewritten formula rounds differently. That is harmless in a sum that ends as a coordinate, but
could flip a tie in a test or a zero denominator. So the inputs of non-linear operators keep their
scaled features, except for tests that `convert_test` can rewrite safely.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from gpumap.mapping.formula import Feature, Formula, Term, evaluate_formula, split_inputs
from gpumap.mapping.linear_forms import LinearForm, linearize_features, linearize_formula
from gpumap.mapping.scaling import Scaling
from gpumap.mapping.unit_weights import (
    Variable,
    WeightGroup,
    compute_origin_shift,
    count_weight_decimals,
    get_test_factor,
    get_transform,
    group_weights,
)
from gpumap.mapping.view import MappingView
from gpumap.utils.decimals import count_decimals, count_digits, shorten_number

# A formula that may also have `RawColumn` and `Comparison` leaves.
DisplayFormula = tuple[Any, ...]
_Summand = tuple[float, DisplayFormula]

_EPSILON = float(np.finfo(float).eps)
_RELATIVE_TOLERANCE = 1e-12
# A longer number is not a round one.
_MAX_ROUND_DIGITS = 9
_NEGATED_SIGNS = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


@dataclass(frozen=True)
class RawColumn:
    """An unscaled column, or log1p of it."""

    index: int
    log1p: bool = False


@dataclass(frozen=True)
class Comparison:
    """A condition, in place of the first input of `if_negative`. A string is a category."""

    left: DisplayFormula
    sign: str
    right: float | str

    def negate(self) -> "Comparison":
        return Comparison(self.left, _NEGATED_SIGNS[self.sign], self.right)


def convert_mapping(mapping: MappingView) -> tuple[list[DisplayFormula], list[DisplayFormula]]:
    """Return the axes and the terms. A term may be a comparison, or empty if it is inlined."""
    converter = _Converter(mapping)
    axes = [converter.convert_sum(axis) for axis in mapping.axes]
    terms = [converter.convert_term(index) for index in reversed(range(len(mapping.terms)))]
    return axes, terms[::-1]


def iter_leaves(formulas: Sequence[DisplayFormula]) -> Iterator[Any]:
    """Yield the leaves of `formulas`, and those inside their comparisons."""
    for formula in formulas:
        for token in formula:
            if isinstance(token, Comparison):
                yield from iter_leaves([token.left])
            elif not isinstance(token, str):
                yield token


def build_scaling_formula(scaling: Scaling, index: int) -> DisplayFormula:
    """Return the formula of a numeric feature in its column, exact to the last bit."""
    transform = scaling.get_numeric_transform(index)
    offset, span, maximum = transform.offset, transform.span, scaling.maximum[index]
    if not span:
        return (0.0,)

    def subtract_offset(operand: RawColumn | float) -> DisplayFormula:
        return ("sub" if offset > 0 else "add", operand, abs(offset)) if offset else (operand,)

    # The subtraction can give the span spurious digits.
    is_difference = span == maximum - offset and len(repr(span)) > len(f"{maximum} - {offset}")
    divisor = subtract_offset(maximum) if is_difference else (span,)
    shifted = subtract_offset(RawColumn(index, transform.log1p))
    return shifted if span == 1 else ("div", *shifted, *divisor)


def convert_test(scaling: Scaling, test: Formula) -> Comparison | None:
    """Return `test < 0` in original units, or None if that could change a row's outcome."""
    if (form := linearize_features(test)) is None or not (groups := group_weights(scaling, form)):
        return None
    if len(form.weights) > 1:
        return _convert_linear_test(scaling, form, groups) or _inline_scaling(scaling, test)
    ((feature, weight),) = form.weights.items()
    transform, category = get_transform(scaling, feature), scaling.get_category(feature)
    column = (RawColumn(scaling.get_column(feature)),)

    def find_negatives(*values: float) -> list[bool]:
        return (evaluate_formula(test, lambda _: transform.apply(values)) < 0).tolist()

    if category is not None:
        if_absent, if_present = find_negatives(0, 1)
        sign = "==" if if_present else "!="
        return None if if_absent == if_present else Comparison(column, sign, category)
    with np.errstate(all="ignore"):
        root = -form.constant / weight
        error = (
            4 * _EPSILON * (abs(root) + (abs(transform.offset) + transform.log1p) / transform.span)
        )
        low, boundary, high = transform.invert([root - error, root, root + error]).tolist()
        if not math.isfinite(tolerance := high - low + 1e-100 * transform.span):
            return None
        threshold = shorten_number(boundary, tolerance)
        below, at, above = find_negatives(*(threshold + 2 * tolerance * k for k in (-1, 0, 1)))
    return None if below == above else Comparison(column, "><"[below] + "=" * at, threshold)


def _inline_scaling(scaling: Scaling, test: Formula) -> Comparison:
    """Replace each numeric feature by its scaling formula, which preserves every tie."""
    tokens: list[Any] = []
    for token in test:
        if isinstance(token, Feature) and token.index < scaling.n_columns:
            tokens += build_scaling_formula(scaling, token.index)
        else:
            tokens.append(token)
    return Comparison(tuple(tokens), "<", 0.0)


def _convert_linear_test(
    scaling: Scaling, form: LinearForm, groups: list[WeightGroup]
) -> Comparison | None:
    """Convert a test whose numbers are round, and whose threshold no row of integers can equal."""
    factor = get_test_factor(groups)
    coefficients = [_shorten_constant(group.magnitude * factor / group.unit) for group in groups]
    threshold = -_convert_constant(form, groups, factor, 16 * _EPSILON)
    numbers = [*coefficients, threshold]
    if not all(math.isfinite(n) and count_digits(n) <= _MAX_ROUND_DIGITS for n in numbers):
        return None
    if count_decimals(threshold) <= max(map(count_weight_decimals, groups, coefficients)):
        return None
    # Such a test ties where its columns are at the ends of their ranges, as in a' - b' < 0.
    if all(float(each).is_integer() for each in (form.constant, *form.weights.values())):
        return None
    summands = [
        summand
        for group, coefficient in zip(groups, coefficients, strict=True)
        for summand in _build_summands(scaling, group, coefficient, group.has_divisors)
    ]
    if summands[0][0] > 0:
        return Comparison(_build_sum(summands), "<", threshold)
    return Comparison(_build_sum([(-weight, each) for weight, each in summands]), ">", -threshold)


class _Converter:
    """Converts formulas, and records how they use terms. Convert a term after all its users."""

    def __init__(self, mapping: MappingView) -> None:
        self._scaling, self._terms = mapping.scaling, mapping.terms
        self._numeric_terms = {
            token.index
            for formula in (*mapping.terms, *mapping.axes)
            for previous, token in pairwise((None, *formula))
            if isinstance(token, Term) and previous != "if_negative"
        }
        self._used_terms: set[int] = set()
        self._exact_terms: set[int] = set()
        self._tests: dict[Formula, Comparison | None] = {}

    def convert_term(self, index: int) -> DisplayFormula:
        if index in self._exact_terms:
            return self._convert_tests(self._terms[index])
        if index in self._used_terms:
            return self.convert_sum(self._terms[index])
        if (comparison := self._tests.get((Term(index),))) is None:
            return self._convert_tests(self._terms[index])
        is_inlined = isinstance(comparison.left[0], RawColumn) or index in self._numeric_terms
        return () if is_inlined else (comparison,)

    def convert_sum(self, formula: Formula) -> DisplayFormula:
        """Convert a formula whose rounding errors reach a coordinate without amplification."""
        if formula[0] == "if_negative":
            test, low, high = split_inputs(formula)
            branches = (*self.convert_sum(low), *self.convert_sum(high))
            return ("if_negative", *self._convert_condition(test), *branches)
        form = linearize_formula(formula)
        weights = {
            key[0].index: w for key, w in form.weights.items() if isinstance(key[0], Feature)
        }
        groups = group_weights(self._scaling, LinearForm(weights))
        constant = _convert_constant(form, groups, 1.0, _RELATIVE_TOLERANCE)
        coefficients = [group.magnitude / group.unit for group in groups]
        if not all(map(math.isfinite, (constant, *form.weights.values(), *coefficients))):
            return self._convert_tests(formula)
        summands = [summand for group in groups for summand in self._convert_group(group)]
        for key, weight in form.weights.items():
            if isinstance(key[0], Term):
                self._used_terms.add(key[0].index)
                summands.append((_shorten_constant(weight), key))
            elif not isinstance(key[0], Feature):
                convert = self.convert_sum if key[0] == "if_negative" else self._convert_tests
                summands.append((_shorten_constant(weight), convert(key)))
        return _build_sum(summands + [(constant, ())] * bool(constant or not summands))

    def _convert_group(self, group: WeightGroup) -> list[_Summand]:
        """Write `0.4 * (x / 27.5)` where that is shorter than the weight per unit."""
        magnitude, unit = _shorten_constant(group.magnitude), _shorten_constant(group.unit)
        coefficient = _shorten_constant(group.magnitude / group.unit)
        if count_digits(coefficient) > max(6, count_digits(magnitude) + count_digits(unit)):
            return _build_summands(self._scaling, group, magnitude, has_divisors=True)
        return _build_summands(self._scaling, group, coefficient, group.has_divisors)

    def _convert_tests(self, formula: Formula) -> DisplayFormula:
        """Convert only the tests in `formula`, so that its value is the same to the last bit."""
        if isinstance(root := formula[0], Term):
            self._exact_terms.add(root.index)
        inputs = split_inputs(formula)
        tokens = [root, *(self._convert_condition(inputs.pop(0)) if root == "if_negative" else ())]
        return (*tokens, *(token for each in inputs for token in self._convert_tests(each)))

    def _convert_condition(self, test: Formula) -> DisplayFormula:
        root = test[0]
        if test not in self._tests:
            formula = self._terms[root.index] if isinstance(root, Term) else test
            self._tests[test] = convert_test(self._scaling, formula)
        if (comparison := self._tests[test]) is None:
            return self._convert_tests(test)
        # A test on several columns is printed once, as the term, unless that is also a number.
        is_named = isinstance(root, Term) and root.index not in self._numeric_terms
        return test if is_named and not isinstance(comparison.left[0], RawColumn) else (comparison,)


def _shorten_constant(value: float) -> float:
    return shorten_number(value, _RELATIVE_TOLERANCE * abs(value))


def _convert_constant(
    form: LinearForm, groups: list[WeightGroup], factor: float, relative_tolerance: float
) -> float:
    magnitude = abs(form.constant) + sum(
        group.magnitude * (variable.max_magnitude + abs(variable.origin)) / variable.span
        for group in groups
        for variable in group.variables
    )
    constant = factor * (form.constant - compute_origin_shift(groups))
    return shorten_number(constant, relative_tolerance * factor * magnitude)


def _build_summands(
    scaling: Scaling, group: WeightGroup, coefficient: float, has_divisors: bool
) -> list[_Summand]:
    members = [
        (sign, _build_variable(scaling, variable, has_divisors))
        for sign, variable in zip(group.signs, group.variables, strict=True)
    ]
    if coefficient == 1:
        return sorted(members, key=lambda member: -member[0])
    sign = math.copysign(1.0, sum(group.signs))
    members = sorted(((sign * each, formula) for each, formula in members), key=lambda m: -m[0])
    return [(sign * coefficient, _build_sum(members))]


def _build_variable(scaling: Scaling, variable: Variable, has_divisor: bool) -> DisplayFormula:
    if variable.feature >= scaling.n_columns:
        return (Feature(variable.feature),)
    column = RawColumn(variable.feature, get_transform(scaling, variable.feature).log1p)
    formula = _build_sum([(1.0, (column,))] + [(-variable.center, ())] * bool(variable.center))
    is_divided = has_divisor and variable.span != 1
    return ("div", *formula, _shorten_constant(variable.span)) if is_divided else formula


def _build_sum(summands: Sequence[_Summand]) -> DisplayFormula:
    """Add up `weight * formula`, in which an empty formula is 1."""
    operators: list[str] = []
    operands: list[Any] = []
    for index, (weight, formula) in enumerate(summands):
        if index:
            operators.append("add" if weight > 0 else "sub")
            weight = abs(weight)
        operands += (
            [weight] if not formula else formula if weight == 1 else ["mul", weight, *formula]
        )
    return (*reversed(operators), *operands)
