"""A mapping as one SQL query, in stages: text, values, scaling, imputation, and the formulas."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gpumap.mapping.categories import MISSING_TEXTS, list_spellings
from gpumap.mapping.exports import sql_dialects
from gpumap.mapping.exports.sql_dialects import format_number, format_strings
from gpumap.mapping.notation import Expression, Notation, build_definitions, define_imputations
from gpumap.mapping.transforms import (
    MIN_SCALED,
    CategoricalTransform,
    NumericTransform,
)
from gpumap.mapping.view import MappingView
from gpumap.utils.sequences import find_duplicates

# SQLite's parser has a stack of 100 entries.
_MAX_NESTING = 10
# Engines inline a stage's expressions into the next, and so repeat them. Above this many nodes
# the stages of the formulas are materialized, like those of the preprocessing.
_MAX_INLINED_NODES = 5_000


class _Query:
    """A chain of common table expressions, each of which selects from the one before."""

    def __init__(self, source: str, dialect: str | None) -> None:
        self._source, self._clauses = source, list[str]()
        self._can_materialize = dialect in sql_dialects.MATERIALIZING_DIALECTS

    def add_stage(self, columns: Sequence[str], materialize: bool = False) -> None:
        name = f"gpumap_{len(self._clauses) + 1}"
        keyword = "MATERIALIZED " * (materialize and self._can_materialize)
        self._clauses.append(f"{name} AS {keyword}(\n{self._format_select(columns)}\n)")
        self._source = name

    def add_definitions(self, definitions: list[tuple[str, Expression]], materialize: bool) -> None:
        for stage in sorted({value.stage for _, value in definitions}):
            columns = [f"{value} AS {name}" for name, value in definitions if value.stage == stage]
            self.add_stage([f"{self._source}.*", *columns], materialize)

    def format(self, columns: Sequence[str]) -> str:
        return f"WITH {', '.join(self._clauses)}\n{self._format_select(columns)};\n"

    def _format_select(self, columns: Sequence[str]) -> str:
        return "SELECT\n  " + ",\n  ".join(columns or ["1 AS one"]) + f"\nFROM {self._source}"


def export_sql(mapping: MappingView, table: str, keep: Sequence[str], dialect: str | None) -> str:
    dialect = sql_dialects.check_dialect(dialect)
    lowercase_duplicates = find_duplicates([name.lower() for name in mapping.feature_names])
    if ambiguous_names := [
        name for name in (*mapping.features_used, *keep) if name.lower() in lowercase_duplicates
    ]:
        raise ValueError(
            f"another column differs from {ambiguous_names[0]!r} only in case, and engines such "
            "as DuckDB would read the wrong one; rename one in the table and in column_names"
        )
    needs_guards = sql_dialects.can_leave_float_range(mapping.axes, mapping.terms)
    notation = Notation(
        partial(sql_dialects.get_template, dialect=dialect, needs_guards=needs_guards),
        partial(_format_feature, mapping, "x", dialect),
        partial(format_number, dialect=dialect),
        max_nesting=_MAX_NESTING,
    )
    query = _Query(".".join(map(_quote_identifier, table.split("."))) + " AS source", dialect)
    _add_preprocessing(query, mapping, keep, notation, dialect)

    expressions = build_definitions(mapping, notation)
    intermediates, axes = expressions[: -len(mapping.axes)], expressions[-len(mapping.axes) :]
    is_large = sum(value.expanded_size for _, value in axes) > _MAX_INLINED_NODES
    query.add_definitions(intermediates, is_large)
    # CASE and COALESCE would turn the NULL of an undefined feature into a number.
    result = [f"CASE WHEN is_defined = 1 THEN {value} END AS {name}" for name, value in axes]
    result += [f"kept{number} AS {_quote_identifier(name)}" for number, name in enumerate(keep)]
    return sql_dialects.translate_query(query.format(result), dialect)


def _add_preprocessing(
    query: _Query,
    mapping: MappingView,
    keep: Sequence[str],
    notation: Notation,
    dialect: str | None,
) -> None:
    """Add the stages that end with `is_defined`, the passthrough columns, and each column's `x`."""
    cells = [f"{_format_column(name)} AS kept{number}" for number, name in enumerate(keep)]
    passthrough, values = [f"kept{number}" for number in range(len(keep))], []
    for index in mapping.used_indices:
        cell = _format_column(mapping.feature_names[index])
        is_numeric = not isinstance(mapping.scaling.transforms[index], CategoricalTransform)
        text = sql_dialects.format_text_reader(cell, is_numeric, dialect)
        if not is_numeric:
            cells.append(f"{text} AS text{index}")
            value = _format_category_code(mapping, index)
        else:
            cells.append(f"{cell} AS cell{index}, {text} AS text{index}")
            value = sql_dialects.format_number_reader(f"cell{index}", f"text{index}", dialect)
        values.append(f"{value} AS value{index}")
    query.add_stage(cells, materialize=True)
    query.add_stage([*passthrough, *values], materialize=True)

    imputed_values = [f"value{each.column}" for each in mapping.imputations]
    scaled = [f"{_format_scaling(mapping, i, dialect)} AS scaled{i}" for i in mapping.used_indices]
    query.add_stage([*passthrough, *imputed_values, *scaled], materialize=True)

    input_notation = replace(
        notation,
        get_template=partial(sql_dialects.get_template, dialect=dialect, needs_guards=False),
        format_feature=partial(_format_feature, mapping, "scaled", dialect),
    )
    parts, estimates = define_imputations(mapping, input_notation)
    query.add_definitions(parts, materialize=False)
    features = []
    for index in mapping.used_indices:
        feature = f"scaled{index}"
        if index in estimates:
            transform = mapping.scaling.transforms[index]
            tests = [f"value{index} IS NULL", *_format_outlier_tests(transform, index, dialect)]
            feature = f"CASE WHEN {' OR '.join(tests)} THEN {estimates[index]} ELSE {feature} END"
        features.append(f"{feature} AS x{index}")
    null_checks = " ".join(f"WHEN scaled{index} IS NULL THEN 0" for index in mapping.used_indices)
    is_defined = f"CASE {null_checks} ELSE 1 END" if null_checks else "1"
    query.add_stage([*passthrough, *features, f"{is_defined} AS is_defined"], bool(estimates))


def _format_category_code(mapping: MappingView, index: int) -> str:
    categories = mapping.scaling.get_indicated_categories(index, mapping.used_feature_indices)
    cases = " ".join(
        f"WHEN text{index} IN ({format_strings(list_spellings(category))}) THEN {code}"
        for code, category in categories.items()
    )
    return f"CASE {cases} WHEN text{index} NOT IN ({format_strings(MISSING_TEXTS)}) THEN -1 END"


def _format_outlier_tests(transform: object, index: int, dialect: str | None) -> list[str]:
    if not isinstance(transform, NumericTransform):
        return []
    limits = {"<": transform.lower_limit, ">": transform.upper_limit}
    return [
        f"value{index} {sign} {format_number(limit, dialect)}"
        for sign, limit in limits.items()
        if np.isfinite(limit)
    ]


def _format_scaling(mapping: MappingView, index: int, dialect: str | None) -> str:
    """Return the scaled value with medians for missing values, or NULL if it is undefined."""
    value, transform = f"value{index}", mapping.scaling.transforms[index]
    if not isinstance(transform, NumericTransform):
        return f"COALESCE({value}, 0)"
    number = partial(format_number, dialect=dialect)
    fill = "NULL" if mapping.medians is None else number(transform.apply(mapping.medians[index]))
    cases = [(f"{value} IS NULL", fill)]
    if tests := _format_outlier_tests(transform, index, dialect):
        cases.append((" OR ".join(tests), number(transform.apply(transform.replacement))))
    cases.append((f"ABS({value}) > {number(transform.max_magnitude)}", "NULL"))
    unshifted = f"SIGN({value}) * LN(1 + ABS({value}))" if transform.log1p else value
    shifted = f"{unshifted} - {number(transform.offset)}" if transform.offset else unshifted
    # Only a difference from an offset near 0 can be small enough to underflow.
    if not transform.log1p and abs(transform.offset) < transform.span * MIN_SCALED * 2**53:
        cases.append((f"ABS({shifted}) < {number(transform.span * MIN_SCALED)}", number(0.0)))
    scaled = f"({shifted}) / {number(transform.span)}" if transform.span else number(0.0)
    return (
        f"CASE {' '.join(f'WHEN {test} THEN {result}' for test, result in cases)} ELSE {scaled} END"
    )


def _format_feature(mapping: MappingView, prefix: str, dialect: str | None, index: int) -> str:
    if index < mapping.n_features:
        return f"{prefix}{index}"
    indicator = mapping.scaling.indicators[index - mapping.n_features]
    one, zero = format_number(1.0, dialect), format_number(0.0, dialect)
    return f"CASE WHEN {prefix}{indicator.column} = {indicator.code} THEN {one} ELSE {zero} END"


def _format_column(name: str) -> str:
    # SQLite reads a bare quoted name that matches no column as a string.
    return f"source.{_quote_identifier(name)}"


def _quote_identifier(name: str) -> str:
    if "\0" in name:
        raise ValueError(f"a SQL identifier cannot contain a NUL character, got {name!r}")
    return '"' + name.replace('"', '""') + '"'
