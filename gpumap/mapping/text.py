"""Formulas as plain text, in the columns' own units where their form allows it."""

import json
import math
import textwrap
from collections.abc import Sequence
from functools import partial
from operator import attrgetter

from gpumap.mapping.formula import Feature
from gpumap.mapping.notation import Notation, define_formulas
from gpumap.mapping.operators import list_definitions
from gpumap.mapping.original_units import (
    Comparison,
    DisplayFormula,
    RawColumn,
    build_scaling_formula,
    convert_mapping,
    iter_leaves,
)
from gpumap.mapping.transforms import NumericTransform
from gpumap.mapping.unit_weights import get_transform
from gpumap.mapping.view import MappingView
from gpumap.mapping.wrapping import LINE_WIDTH, wrap_formula
from gpumap.utils.decimals import format_number
from gpumap.utils.formatting import quote_name


def format_mapping(mapping: MappingView) -> str:
    axes, terms = convert_mapping(mapping)
    notation = build_notation(mapping)
    lines = [
        f"{name} = {wrap_formula(value.text, len(name) + 3)}"
        for name, value in define_formulas(axes, terms, notation)
    ]
    scaled_indices = find_scaled_features(mapping, axes + terms)
    for index in scaled_indices:
        formula = build_scaling_formula(mapping.scaling, index)
        ((_, value),) = define_formulas([formula], (), notation)
        lines.append(f"{notation.format_feature(index)} = {value.text}")
    legend = "Columns are in their own units" + "; a prime marks a scaled one" * bool(
        scaled_indices
    )
    notes = [legend + "; a / 0 is 1" * mapping.uses_operator("div")]
    notes += list_definitions(mapping.uses_operator)
    if any("log1p(" in line for line in lines):
        notes.append("log1p(a) is sign(a) * log(1 + abs(a))")
    comments = (
        textwrap.fill(f"{note}.", LINE_WIDTH, initial_indent="# ", subsequent_indent="# ")
        for note in (*notes, *_describe_inputs(mapping))
    )
    return "\n".join([*lines, *comments])


def build_notation(mapping: MappingView) -> Notation:
    def format_column(column: RawColumn) -> str:
        name = quote_name(mapping.feature_names[column.index])
        return f"log1p({name})" if column.log1p else name

    def format_comparison(comparison: Comparison) -> str:
        return f" {comparison.sign} {format_value(comparison.right)}"

    format_name = partial(format_feature, mapping)
    return Notation(
        attrgetter("text"),
        lambda index: format_name(index) + "'" * is_scaled(mapping, index),
        format_number,
        format_column=format_column,
        format_comparison=format_comparison,
    )


def is_scaled(mapping: MappingView, feature: int) -> bool:
    """Return whether the feature with index `feature` differs from its column."""
    transform = get_transform(mapping.scaling, feature)
    return (transform.offset, transform.span, transform.log1p) != (0, 1, False)


def find_scaled_features(mapping: MappingView, formulas: Sequence[DisplayFormula]) -> list[int]:
    """Return the sorted indices of the features in `formulas` that need a scaling formula."""
    indices = {leaf.index for leaf in iter_leaves(formulas) if isinstance(leaf, Feature)}
    return [index for index in sorted(indices) if is_scaled(mapping, index)]


def format_value(value: float | str) -> str:
    """Format a number, or quote a category."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=not value.isprintable())
    return format_number(value)


def format_feature(mapping: MappingView, index: int) -> str:
    """Format `Feature(index)` as a column's name, or as a comparison with a category."""
    name = quote_name(mapping.feature_names[mapping.scaling.get_column(index)])
    if (category := mapping.scaling.get_category(index)) is None:
        return name
    return f"({name} == {format_value(category)})"


def describe_preprocessing(mapping: MappingView) -> list[str]:
    """Return sentences, without full stops, on what the formulas' features are."""
    scaling = mapping.scaling
    indices = [index for index in mapping.used_feature_indices if index < mapping.n_features]
    transforms = {format_feature(mapping, i): scaling.get_numeric_transform(i) for i in indices}
    has_indicators = len(indices) < len(mapping.used_feature_indices)
    ends = [
        transform.apply([scaling.minimum[index], scaling.maximum[index]])
        for index, transform in zip(indices, transforms.values(), strict=True)
        if transform.span
    ]
    subject = "Each numeric feature" if has_indicators else "Each feature"
    if all(abs(low) + abs(high - 1) < 1e-9 for low, high in ends):
        sentences = [f"{subject} is min-max scaled to [0, 1] on the training rows"]
    elif all(each.offset == 0 and each.span in (0, 1) for each in transforms.values()):
        sentences = [f"{subject} is in its own units"]
    else:
        sentences = [f"{subject} is standardized on the training rows"]
    if names := [name for name, transform in transforms.items() if transform.log1p]:
        sentences.append(f"log1p is applied first to {', '.join(names)}")
    return sentences + _describe_inputs(mapping)


def _describe_inputs(mapping: MappingView) -> list[str]:
    indices = [index for index in mapping.used_feature_indices if index < mapping.n_features]
    transforms = {format_feature(mapping, i): get_transform(mapping.scaling, i) for i in indices}
    sentences = []
    if len(indices) < len(mapping.used_feature_indices):
        sentences.append("A comparison with a category is 1 if true, and otherwise 0")
    if limits := [text for name, each in transforms.items() for text in format_limits(name, each)]:
        sentences.append(f"Outliers are imputed: {', '.join(limits)}")
    if mapping.input_steps:
        steps = ", ".join(map(quote_name, mapping.input_steps))
        sentences.append(f"The columns are the output of {steps}, not raw values")
    return sentences


def format_limits(name: str, transform: NumericTransform) -> list[str]:
    """Return the conditions under which a value of the column `name` is an outlier."""
    limits = {"<": transform.lower_limit, ">": transform.upper_limit}
    return [f"{name} {sign} {limit!r}" for sign, limit in limits.items() if math.isfinite(limit)]
