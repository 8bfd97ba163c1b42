"""Transforming a file's rows with a saved mapping, one batch at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpumap.analysis.mapping_input import adapt_source, parse_categories
from gpumap.analysis.output import append_passthrough_columns, format_read_summary, get_output_names
from gpumap.analysis.overwrite import check_inputs_preserved, check_replaceable
from gpumap.mapping import Mapping, load
from gpumap.mapping.transforms import CategoricalTransform
from gpumap.tables.column_names import match_columns, require_columns
from gpumap.tables.reading import open_table
from gpumap.tables.recognition import is_output_table
from gpumap.tables.source import Source
from gpumap.tables.table import Table
from gpumap.tables.typed_columns import ColumnParser
from gpumap.tables.writers import get_writer
from gpumap.utils.files import open_atomically
from gpumap.utils.formatting import format_count, format_list


@dataclass
class _RowCounts:
    total: int = 0
    incomplete: int = 0
    out_of_range: int = 0
    overflowed: int = 0
    unseen_categories: Counter[str] = field(default_factory=Counter)


def transform_file(
    mapping_path: Path, source: Source, output_path: Path, overwrite: bool = False
) -> None:
    """Write the coordinates and passthrough columns of a file's rows, and print a summary.

    Parameters
    ----------
    mapping_path : Path
        A saved mapping.
    source : Source
        The path and the read options of a table with the features that the formulas use.
    output_path : Path
        The output file. Its suffix selects the format.
    overwrite : bool, default=False
        Whether to replace a file that gpumap did not write.
    """
    write_batches, mapping = get_writer(output_path), load(mapping_path)
    check_inputs_preserved([mapping_path, source.path], [output_path])
    source = adapt_source(source, mapping)
    counts = _RowCounts()
    with open_table(source) as table:
        column_names = table.column_names
        used_names = require_columns(column_names, mapping.features_used, "the formulas")
        feature_names = set(match_columns(column_names, mapping.feature_names).values())
        passthrough_names = [name for name in column_names if name not in feature_names]
        if not overwrite:
            header = get_output_names(mapping.axis_names, passthrough_names)
            check_replaceable(
                output_path, lambda path: is_output_table(path, lambda names: names == header)
            )
        batches = _transform_batches(
            mapping, table, used_names, passthrough_names, source.decimal, counts
        )
        with open_atomically(output_path) as stream:
            write_batches(batches, stream)
    print(format_read_summary(source.path, table, counts.total))
    print(f"Used: {format_list(used_names)}.")
    unused_features = feature_names.difference(used_names)
    if unused_names := [name for name in column_names if name in unused_features]:
        print(f"Features that the formulas do not use: {format_list(unused_names)}.")
    if passthrough_names:
        print(f"Passthrough columns: {format_list(passthrough_names)}.")
    action = (
        "left with empty coordinates"
        if mapping.medians is None
        else "imputed" + " with medians" * (not mapping.imputations)
    )
    print(f"{format_count(counts.incomplete, 'row')} with a missing value, {action}.")
    if unseen := counts.unseen_categories:
        details = ", ".join(f"{format_list([name])}: {count:,}" for name, count in unseen.items())
        print(
            f"{format_count(unseen.total(), 'cell')} with a category that the fit did not see "
            f"({details}), equal to no category in the formulas."
        )
    if counts.overflowed:
        print(f"{format_count(counts.overflowed, 'row')} overflowed, left with empty coordinates.")
    print(f"{format_count(counts.out_of_range, 'row')} outside the training range.")
    print(f"Wrote {output_path}.")


def _transform_batches(
    mapping: Mapping,
    table: Table,
    used_names: list[str],
    passthrough_names: list[str],
    decimal_mark: str | None,
    counts: _RowCounts,
) -> Iterator[pa.Table]:
    """Yield the output table of each batch, and update `counts` in place."""
    inferred_marks: dict[str, str] = {}
    categories_by_name = {
        name: transform.categories
        for name, index in zip(used_names, mapping.used_indices, strict=True)
        if isinstance(transform := mapping.scaling.transforms[index], CategoricalTransform)
    }
    for batch in table.batches:
        parser = ColumnParser(batch, table.separator, decimal_mark, inferred_marks)
        columns, is_incomplete = [], np.zeros(len(batch.row_numbers), bool)
        for name in used_names:
            if name in categories_by_name:
                columns.append(parse_categories(batch.cells[name], categories_by_name[name]))
            else:
                columns.append(parser.parse_numbers(name))
                is_incomplete |= np.isnan(columns[-1])
        rows = _build_mapping_input(mapping, columns, len(is_incomplete))
        counts.total += len(is_incomplete)
        counts.incomplete += int(is_incomplete.sum())
        counts.out_of_range += int(mapping.find_out_of_range_rows(rows).sum())
        if categories_by_name:
            counts.unseen_categories.update(mapping.count_unseen_categories(rows))
        coordinates = mapping.transform(rows)
        is_incomplete &= mapping.medians is None
        counts.overflowed += int((~np.isfinite(coordinates).all(axis=1) & ~is_incomplete).sum())
        passthrough = batch.cells.select(passthrough_names)
        yield append_passthrough_columns(coordinates, mapping.axis_names, passthrough)
    if not counts.total:
        raise ValueError("the file has no rows below the header")


def _build_mapping_input(mapping: Mapping, columns: list[Any], row_count: int) -> Any:
    """Return the used `columns` as a table, or as an array if the mapping has no column names."""
    if mapping.column_names is not None and columns:
        return pa.table(columns, names=mapping.features_used)
    rows = np.zeros(
        (row_count, mapping.n_features), object if mapping.categorical_columns else float
    )
    for index, column in zip(mapping.used_indices, columns, strict=True):
        rows[:, index] = np.asarray(column)
    return rows
