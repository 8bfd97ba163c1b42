"""Explaining a file's groups, or one of its rows, with a saved mapping."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpumap.analysis.mapping_input import adapt_source, parse_categories
from gpumap.analysis.output import format_read_summary
from gpumap.analysis.overwrite import check_inputs_preserved, check_replaceable
from gpumap.mapping import CategoricalTransform, Mapping, load
from gpumap.mapping.explanations.groups import MAX_GROUPS, format_groups
from gpumap.tables.column_names import match_columns, require_columns
from gpumap.tables.labels import parse_labels
from gpumap.tables.reading import open_table
from gpumap.tables.source import Source
from gpumap.tables.table import Batch
from gpumap.tables.typed_columns import ColumnParser
from gpumap.utils.files import write_atomically
from gpumap.utils.formatting import format_count, quote_name

_HEADER = {"format": "gpumap-explanation", "version": 1}

# The text for a terminal, and the fields of the JSON document.
_Result = tuple[str, dict[str, Any]]


def explain_file(
    mapping_path: Path,
    source: Source,
    *,
    row_number: int | None = None,
    group_column: str | None = None,
    prints_json: bool = False,
    output_path: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Print the explanation of one row, of the groups in a column, or else of the map's islands.

    Parameters
    ----------
    mapping_path : Path
        A saved mapping.
    source : Source
        The path and the read options of a table with the features that the formulas use.
    row_number : int or None
        The row to explain, as a spreadsheet numbers it.
    group_column : str or None
        The column with each row's group.
    prints_json : bool, default=False
        Whether to print JSON instead of text.
    output_path : Path or None
        A file to write the JSON to.
    overwrite : bool, default=False
        Whether to replace a file that gpumap did not write.
    """
    mapping = load(mapping_path)
    if output_path is not None:
        check_inputs_preserved([mapping_path, source.path], [output_path])
        if not overwrite:
            check_replaceable(output_path, _is_explanation_file)
    with open_table(adapt_source(source, mapping)) as table:
        require_columns(table.column_names, mapping.features_used, "the formulas")
        if group_column is not None:
            (group_column,) = require_columns(table.column_names, [group_column], "--by")
        batch = table.read_all_rows()
    if not len(batch.row_numbers):
        raise ValueError("the file has no rows below the header")
    # Rules name the columns as the file spells them.
    names = match_columns(table.column_names, mapping.feature_names)
    mapping = replace(mapping, column_names=tuple(names.get(n, n) for n in mapping.feature_names))
    X = _parse_features(mapping, batch, ColumnParser(batch, table.separator, source.decimal))
    if row_number is not None:
        text, fields = _explain_row(mapping, X, row_number)
    elif group_column is not None:
        text, fields = _explain_labels(mapping, X, batch, group_column)
    else:
        text, fields = _explain_islands(mapping, X)
    document = json.dumps(_HEADER | fields, indent=2, allow_nan=False)
    if output_path is not None:
        write_atomically(output_path, document + "\n")
    if prints_json:
        print(document)
    else:
        print(f"{format_read_summary(source.path, table, len(X))}\n\n{text}")
        if output_path is not None:
            print(f"\nWrote {output_path}.")


def _is_explanation_file(path: Path) -> bool:
    expected = json.dumps(_HEADER, indent=2).partition(",")[0].encode()
    with path.open("rb") as stream:
        return stream.read(len(expected)) == expected


def _parse_features(mapping: Mapping, batch: Batch, parser: ColumnParser) -> pd.DataFrame:
    """Return the training columns that the file has, indexed by row number."""
    columns, file_names = {}, set(batch.cells.column_names)
    used_names = set(mapping.features_used)
    for name, transform in zip(mapping.feature_names, mapping.scaling.transforms, strict=True):
        if name not in file_names:
            continue
        if isinstance(transform, CategoricalTransform):
            columns[name] = parse_categories(batch.cells[name], transform.categories).to_numpy()
        elif name in used_names:
            columns[name] = parser.parse_numbers(name)
        elif (column := parser.parse_column(name)).non_numeric_mask.any():
            columns[name] = _parse_labels(batch, name)
        else:
            columns[name] = column.values
    return pd.DataFrame(columns, index=batch.row_numbers)


def _parse_labels(batch: Batch, name: str) -> np.ndarray:
    return np.array([label or None for label in parse_labels(batch.cells[name])], object)


def _explain_row(mapping: Mapping, X: pd.DataFrame, row_number: int) -> _Result:
    if row_number not in X.index:
        raise ValueError(
            f"--row {row_number} is not a data row; rows are numbered as in a spreadsheet, and "
            f"this file's data are in rows {X.index[0]} to {X.index[-1]}"
        )
    explanation = mapping.explain_row(X.loc[[row_number]])
    title = f"Row {row_number}, as a spreadsheet numbers it"
    return f"{title}\n{explanation}", {"row": row_number} | explanation.to_dict()


def _explain_labels(mapping: Mapping, X: pd.DataFrame, batch: Batch, name: str) -> _Result:
    labels = pd.Series(_parse_labels(batch, name), X.index)
    if not 0 < (count := labels.nunique()) <= MAX_GROUPS:
        raise ValueError(
            f"--by {quote_name(name)} has {count:,} distinct values, expected 1 to {MAX_GROUPS:,}"
        )
    # Numbers are listed by value, so that 2 precedes 10.
    distinct = pd.Series(sorted(labels.dropna().unique()))
    order = pd.to_numeric(distinct, errors="coerce").sort_values(kind="stable").index
    X = X.assign(**{name: pd.Categorical(labels, distinct[order])})
    text, fields = _describe_groups(mapping.explain_groups(X, name), len(X), "without a label")
    return f"Groups in {quote_name(name)}:\n{text}", {"by": name} | fields


def _explain_islands(mapping: Mapping, X: pd.DataFrame) -> _Result:
    is_skipped = np.isnan(mapping.transform(X)).any(axis=1)
    groups = mapping.explain_groups(X[~is_skipped])
    text, fields = _describe_groups(groups, int((~is_skipped).sum()), "outside every island")
    if skipped_count := int(is_skipped.sum()):
        text += f"\n{format_count(skipped_count, 'row')} without coordinates, not counted."
    return f"Islands of the map:\n{text}", fields | {"skipped_row_count": skipped_count}


def _describe_groups(groups: pd.DataFrame, row_count: int, remainder: str) -> _Result:
    text = format_groups(groups, limit=None)
    if ungrouped_count := row_count - int(groups["row_count"].sum()):
        text += f"\n{format_count(ungrouped_count, 'row')} {remainder}."
    return text, {"groups": groups.to_dict("records"), "ungrouped_row_count": ungrouped_count}
