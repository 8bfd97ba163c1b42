"""A mapping as mathematics, in LaTeX or MathML. A prime marks a scaled feature."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from gpumap.mapping.formula import Feature
from gpumap.mapping.notation import Notation, define_formulas, define_imputations
from gpumap.mapping.operators import list_definitions
from gpumap.mapping.original_units import (
    Comparison,
    RawColumn,
    build_scaling_formula,
    convert_mapping,
)
from gpumap.mapping.text import (
    find_scaled_features,
    format_limits,
    is_scaled,
)
from gpumap.mapping.view import MappingView
from gpumap.utils import decimals
from gpumap.utils.escaping import escape_latex, replace_control_characters

# Approximate characters per line.
_LATEX_LINE_LENGTH, _MATHML_LINE_LENGTH = 62, 115
# Nested conditionals are hard to read, so each counts as this fraction of a line.
_CONDITIONAL_WIDTH = 0.9
_OPERATOR_NOTES = {
    "div": "a fraction with denominator 0 is 1",
    "sigmoid": "sigmoid(a) = 1 / (1 + exp(-a))",
    "relu": "relu(a) = max(a, 0)",
}
_LATEX_TEMPLATES = {
    "log1p": r"\operatorname{{log1p}}\left({}\right)",
    "estimate": r"\operatorname{{estimate}}\left({}\right)",
}
_MATHML_TEMPLATES = {
    name: f"<mi>{name}</mi><mrow><mo>(</mo>{{}}<mo>)</mo></mrow>" for name in _LATEX_TEMPLATES
}
_LATEX_SIGNS = {"<": "<", ">": ">", "<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne"}
_MATHML_SIGNS = {"<": "&lt;", ">": "&gt;", "<=": "&le;", ">=": "&ge;", "==": "=", "!=": "&ne;"}

Equation = tuple[str, tuple[str, ...]]


def export_latex(mapping: MappingView) -> str:
    def format_raw_feature(index: int) -> str:
        return rf"\text{{{escape_latex(mapping.feature_names[index])}}}"

    def format_feature(index: int) -> str:
        name = format_raw_feature(mapping.scaling.get_column(index))
        if (category := mapping.scaling.get_category(index)) is None:
            return name + "'" * is_scaled(mapping, index)
        return rf"\left[{name} = \text{{{escape_latex(category)}}}\right]"

    def format_number(value: float) -> str:
        digits = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", decimals.format_number(value))
        # No escaped name holds this, so "+ {-}" can be replaced.
        return re.sub("^-", "{-}", digits)

    def format_column(column: RawColumn) -> str:
        name = format_raw_feature(column.index)
        return _LATEX_TEMPLATES["log1p"].format(name) if column.log1p else name

    def format_comparison(comparison: Comparison) -> str:
        value = comparison.right
        text = (
            rf"\text{{{escape_latex(value)}}}" if isinstance(value, str) else format_number(value)
        )
        return f" {_LATEX_SIGNS[comparison.sign]} {text}"

    notation = Notation(
        attrgetter("latex"),
        format_feature=format_feature,
        format_number=format_number,
        format_name=lambda kind, count: rf"\mathrm{{{kind}}}_{{{count}}}",
        brackets=r"\left({}\right)",
        minus_prefix="{-}",
        measure_width=_measure_latex_width,
        format_column=format_column,
        format_comparison=format_comparison,
    )
    formulas, scalings = _build_equations(mapping, notation, _LATEX_TEMPLATES["estimate"])
    lines = [
        f"{name} &= " + " \\\\\n  &\\quad ".join(_wrap_summands(summands)).replace("+ {-}", "- ")
        for name, summands in formulas + scalings
    ]
    lines += [rf"&\text{{{escape_latex(note)}}}" for note in _collect_notes(mapping)]
    return "\\begin{align*}\n" + " \\\\\n".join(lines) + "\n\\end{align*}\n"


def export_mathml(mapping: MappingView) -> str:
    """HTML that needs no script or style sheet."""

    def format_raw_feature(index: int) -> str:
        return _format_mathml_text(mapping.feature_names[index])

    def format_feature(index: int) -> str:
        name = format_raw_feature(mapping.scaling.get_column(index))
        if (category := mapping.scaling.get_category(index)) is None:
            return name + '<mo lspace="0" rspace="0">&prime;</mo>' * is_scaled(mapping, index)
        return f"<mrow><mo>[</mo>{name}<mo>=</mo>{_format_mathml_text(category)}<mo>]</mo></mrow>"

    def format_number(value: float) -> str:
        digits, _, power = decimals.format_number(value).replace("-", "&minus;").partition("e")
        times = f"<mo>&times;</mo><msup><mn>10</mn><mn>{power.lstrip('+')}</mn></msup>"
        return f"<mn>{digits}</mn>{times if power else ''}"

    def format_column(column: RawColumn) -> str:
        name = format_raw_feature(column.index)
        return _MATHML_TEMPLATES["log1p"].format(name) if column.log1p else name

    def format_comparison(comparison: Comparison) -> str:
        value = comparison.right
        # Between two mtext elements, which count as white space, an operator loses its spacing.
        text = (
            f"{_format_mathml_text(value)}<mi></mi>"
            if isinstance(value, str)
            else format_number(value)
        )
        return f"<mo>{_MATHML_SIGNS[comparison.sign]}</mo>{text}"

    def format_equation(equation: Equation) -> str:
        name, (first, *rest) = equation
        # Browsers do not break a formula, so each summand is one. The empty row keeps its sign
        # spaced as an infix.
        segments = [f"{name}<mo>=</mo>{first}", *(f"<mrow></mrow>{summand}" for summand in rest)]
        markup = "<wbr>".join(f'<math displaystyle="true">{segment}</math>' for segment in segments)
        markup = markup.replace("<mo>+</mo><mn>&minus;", "<mo>&minus;</mo><mn>")
        return f'<p style="padding-left:4em;text-indent:-4em;line-height:2">{markup}</p>\n'

    notation = Notation(
        attrgetter("mathml"),
        format_feature=format_feature,
        format_number=format_number,
        format_name=lambda kind, count: f"<msub><mi>{kind}</mi><mn>{count}</mn></msub>",
        brackets="<mrow><mo>(</mo>{}<mo>)</mo></mrow>",
        minus_prefix="<mn>&minus;",
        measure_width=_measure_mathml_width,
        format_column=format_column,
        format_comparison=format_comparison,
    )
    formulas, scalings = _build_equations(mapping, notation, _MATHML_TEMPLATES["estimate"])
    legend = "Columns are in their own units" + "; a prime marks a scaled one" * bool(scalings)
    summary = "; ".join([legend, *_collect_notes(mapping)])
    footer = f"<p>{html.escape(summary)}.</p>"
    if scalings:
        footer = (
            f"<details{' open' * (len(scalings) <= 6)}><summary>{html.escape(summary)}.</summary>\n"
            f"{''.join(map(format_equation, scalings))}</details>"
        )
    return (
        '<div class="formulas mathjax_ignore tex2jax_ignore" style="overflow-x:auto">\n'
        f"{''.join(map(format_equation, formulas))}{footer}</div>"
    )


def _build_equations(
    mapping: MappingView, notation: Notation, estimate_template: str
) -> tuple[list[Equation], list[Equation]]:
    """The formulas, and the scaling and imputation of each feature in them."""
    axes, terms = convert_mapping(mapping)
    formulas = [*axes, *terms, *(each.formula for each in mapping.imputations)]
    numeric_indices = set(mapping.scaling.numeric_indices)
    formulas += [(Feature(e.column),) for e in mapping.imputations if e.column in numeric_indices]
    unwrapped = replace(notation, measure_width=None)
    details = []
    for index in find_scaled_features(mapping, formulas):
        formula = build_scaling_formula(mapping.scaling, index)
        ((_, value),) = define_formulas([formula], (), unwrapped)
        details.append((notation.format_feature(index), value))
    definitions, estimates = define_imputations(mapping, notation)
    details += definitions
    for column, value in estimates.items():
        is_numeric = column in numeric_indices
        name = (
            notation.format_feature(column)
            if is_numeric
            else notation.format_column(RawColumn(column))
        )
        details.append((estimate_template.format(name), value))
    equations, detail_equations = (
        [(name, value.summands or (value.text,)) for name, value in each]
        for each in (define_formulas(axes, terms, notation), details)
    )
    return equations, detail_equations


def _collect_notes(mapping: MappingView) -> list[str]:
    notes = [note for name, note in _OPERATOR_NOTES.items() if mapping.uses_operator(name)]
    notes += list_definitions(mapping.uses_operator)
    scaling, features = mapping.scaling, mapping.used_feature_indices
    transforms = {i: scaling.get_numeric_transform(i) for i in features if i < mapping.n_features}
    if any(transform.log1p for transform in transforms.values()):
        notes.append("log1p(a) = sign(a) log(1 + abs(a))")
    if len(transforms) < len(features):
        notes.append("a comparison in square brackets is 1 if true, and otherwise 0")
    for index, transform in transforms.items():
        name = replace_control_characters(mapping.feature_names[index])
        notes += [
            f"{limit} is an outlier, and is imputed" for limit in format_limits(name, transform)
        ]
    if mapping.medians is not None:
        notes.append(
            "a missing value is the training median"
            + " or most frequent category" * (len(transforms) < len(features))
            + ", unless it has an estimate" * bool(mapping.imputations)
        )
    elif len(transforms) < len(features):
        notes.append("a missing category is the most frequent one, unless it has an estimate")
    for column in sorted({each.column for each in mapping.imputations} - transforms.keys()):
        codes = scaling.get_indicated_categories(column, features)
        legend = ", ".join(f"{code} is {category}" for code, category in codes.items())
        notes.append(
            replace_control_characters(f"in estimate({mapping.feature_names[column]}), {legend}")
        )
    if mapping.input_steps:
        notes.append(f"the columns are the output of {', '.join(mapping.input_steps)}")
    return notes


def _format_mathml_text(text: str) -> str:
    return f"<mtext>{html.escape(replace_control_characters(text))}</mtext>"


def _measure_latex_width(text: str) -> float:
    visible_text = re.sub(r"{cases}|\\[a-z]+|[\\{}&]", "", text)
    return max(
        len(visible_text) / _LATEX_LINE_LENGTH, _CONDITIONAL_WIDTH * text.count(r"\begin{cases}")
    )


def _measure_mathml_width(text: str) -> float:
    visible_text = html.unescape(re.sub("<[^>]*>", "", text))
    return max(len(visible_text) / _MATHML_LINE_LENGTH, _CONDITIONAL_WIDTH * text.count("<mtable>"))


def _wrap_summands(summands: tuple[str, ...]) -> Iterator[str]:
    line = ""
    for summand in summands:
        if line and _measure_latex_width(line + summand) > 1:
            yield line
            line = ""
        line += summand
    yield line
