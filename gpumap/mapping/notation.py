"""Formatting of formulas in a notation, as definitions that each use only earlier ones."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import inf
from string import Formatter

from gpumap.mapping.formula import Feature, Leaf, Term, fold_formula
from gpumap.mapping.operators import Operator
from gpumap.mapping.original_units import Comparison, DisplayFormula, RawColumn
from gpumap.mapping.primitives import get_operator
from gpumap.mapping.view import MappingView

_SUM_PRECEDENCE, _ATOM_PRECEDENCE = 1, 3
# The part of a template of `if_negative` that a comparison makes redundant.
_LESS_THAN_ZERO = re.compile(" < 0|<mo>&lt;</mo><mn>0</mn>")


@dataclass(frozen=True)
class Notation:
    get_template: Callable[[Operator], str]
    format_feature: Callable[[int], str]
    format_number: Callable[[float], str] = repr
    # From a kind ("term", "part" or "dim") and a number.
    format_name: Callable[[str, int], str] = "{}{}".format
    brackets: str = "({})"
    # A product that starts with this is put in brackets after any sign but +.
    minus_prefix: str | None = None
    # The width of a text, in lines. An input is extracted as a "part" if its expression would be
    # wider than one line, or if its nesting reaches `max_nesting`.
    measure_width: Callable[[str], float] | None = None
    max_nesting: float = inf
    # For formulas in original units. The second gives a comparison's sign and right side.
    format_column: Callable[[RawColumn], str] = repr
    format_comparison: Callable[[Comparison], str] = repr


@dataclass(frozen=True)
class Expression:
    """A formatted expression. As a template's input, it adds brackets where precedence requires."""

    text: str
    brackets: str
    precedence: int = _ATOM_PRECEDENCE
    is_leaf: bool = True
    nesting: int = 0
    # The text of a sum, split before each sign, where a line may break.
    summands: tuple[str, ...] = ()
    # The length of its longest chain of definitions, and its node count with them inlined.
    stage: int = 0
    expanded_size: int = 1
    is_comparison: bool = False

    def __format__(self, level: str) -> str:
        return self.brackets.format(self.text) if self.precedence < int(level or 0) else self.text


def build_definitions(mapping: MappingView, notation: Notation) -> list[tuple[str, Expression]]:
    """Return (name, expression) pairs in dependency order. The last ones are the axes."""
    return define_formulas(mapping.axes, mapping.terms, notation)


def define_imputations(
    mapping: MappingView, notation: Notation
) -> tuple[list[tuple[str, Expression]], dict[int, Expression]]:
    """Return the definitions that the imputations need, and the estimate for each column."""
    step_notation = replace(notation, format_name=lambda _, n: notation.format_name("step", n))
    result = define_formulas([each.formula for each in mapping.imputations], (), step_notation)
    part_count = len(result) - len(mapping.imputations)
    estimates = zip(mapping.imputations, result[part_count:], strict=True)
    return result[:part_count], {each.column: value for each, (_, value) in estimates}


def define_formulas(
    outputs: Sequence[DisplayFormula], term_formulas: Sequence[DisplayFormula], notation: Notation
) -> list[tuple[str, Expression]]:
    """Return the definitions of terms and parts, and then of `outputs`.

    An input that a template repeats is extracted as a part, so the text is linear in tree size.
    """
    result: list[tuple[str, Expression]] = []
    terms: dict[int, Expression] = {}
    parts: dict[str, Expression] = {}

    def add_definition(name: str, value: Expression) -> Expression:
        result.append((name, value))
        return Expression(
            name,
            notation.brackets,
            stage=value.stage + 1,
            expanded_size=value.expanded_size,
            is_comparison=value.is_comparison,
        )

    def extract_part(value: Expression) -> Expression:
        if value.text not in parts:
            parts[value.text] = add_definition(notation.format_name("part", len(parts) + 1), value)
        return parts[value.text]

    def visit_leaf(token: Leaf | RawColumn | Comparison) -> Expression:
        if isinstance(token, Comparison):
            left = fold_formula(token.left, visit_leaf, visit_operator)
            right = notation.format_comparison(token)
            summands = (*left.summands, right) if left.summands else ()
            return replace(left, text=left.text + right, summands=summands, is_comparison=True)
        if isinstance(token, RawColumn):
            return Expression(notation.format_column(token), notation.brackets)
        if isinstance(token, Term):
            return terms[token.index]
        if isinstance(token, Feature):
            return Expression(notation.format_feature(token.index), notation.brackets)
        return Expression(notation.format_number(float(token)), notation.brackets)

    def visit_operator(name: str, inputs: list[Expression]) -> Expression:
        template = notation.get_template(get_operator(name))
        if inputs[0].is_comparison:
            template = _LESS_THAN_ZERO.sub("", template)
        precedence, use_counts = _parse_template(template)
        # A sum whose first input is a sum adds no nesting, and may span several lines.
        is_sum, is_addition = precedence == _SUM_PRECEDENCE, "+" in template
        for index, value in enumerate(inputs):
            is_too_deep = value.nesting >= notation.max_nesting and not (is_sum and index == 0)
            if is_too_deep or (use_counts[index] > 1 and not value.is_leaf):
                inputs[index] = extract_part(value)
        while (longest := find_overlong_input(template, inputs, is_sum)) is not None:
            inputs[longest] = extract_part(inputs[longest])
        for index, value in enumerate(inputs[1:], start=1):
            if (
                notation.minus_prefix
                and value.text.startswith(notation.minus_prefix)
                and not is_addition
            ):
                inputs[index] = replace(value, precedence=0)
        return Expression(
            template.format(*inputs),
            notation.brackets,
            precedence,
            is_leaf=False,
            nesting=max(
                value.nesting + (index > 0 or not is_sum) for index, value in enumerate(inputs)
            ),
            summands=_split_summands(template, inputs) if is_sum else (),
            stage=max(value.stage for value in inputs),
            expanded_size=1
            + sum(n * value.expanded_size for n, value in zip(use_counts, inputs, strict=True)),
        )

    def find_overlong_input(template: str, inputs: list[Expression], is_sum: bool) -> int | None:
        """Return the index of the longest input, if it must be extracted for the line to fit."""
        if notation.measure_width is None:
            return None
        lengths = {
            index: notation.measure_width(value.text)
            for index, value in enumerate(inputs)
            if not value.is_leaf and not (is_sum and index == 0)
        }
        longest = max(lengths, key=lengths.__getitem__, default=None)
        if longest is None:
            return None
        line = lengths[longest] if is_sum else notation.measure_width(template.format(*inputs))
        return longest if line > 1 else None

    for index, formula in enumerate(term_formulas):
        if formula:
            value = fold_formula(formula, visit_leaf, visit_operator)
            terms[index] = add_definition(notation.format_name("term", index + 1), value)
    axes = [fold_formula(formula, visit_leaf, visit_operator) for formula in outputs]
    return result + [(notation.format_name("dim", n), axis) for n, axis in enumerate(axes, start=1)]


def _split_summands(template: str, inputs: list[Expression]) -> tuple[str, ...]:
    first, *rest = (
        sign + format(value, level or "")
        for (sign, _, level, _), value in zip(Formatter().parse(template), inputs, strict=True)
    )
    return (*(inputs[0].summands or [first]), *rest)


@cache
def _parse_template(template: str) -> tuple[int, list[int]]:
    """Return a template's precedence, and the number of occurrences of each input."""
    segments = list(Formatter().parse(template))
    indices = [int(field) for _, field, _, _ in segments if field]
    prefix, _, level, _ = segments[0]
    precedence = int(level) if level and not prefix else _ATOM_PRECEDENCE
    return precedence, [indices.count(index) for index in range(max(indices) + 1)]
