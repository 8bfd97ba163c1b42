"""Writing a table one batch at a time, as CSV, TSV, Excel or Parquet."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gpumap.tables.arrow_types import cast_to_text, is_numeric, is_text
from gpumap.tables.escaping import escape_spreadsheet_formula

_EXCEL_MAX_ROWS, _EXCEL_MAX_DIGITS = 2**20, 15

Writer = Callable[[Iterator[pa.Table], BinaryIO], None]


def get_writer(path: Path) -> Writer:
    """Return the writer for the suffix of `path`.

    Returns
    -------
    callable
        Takes an iterator of one or more Arrow tables with equal schemas, and a binary stream.

    Raises
    ------
    ValueError
        If the suffix has no writer.
    """
    writers: dict[str, Writer] = {
        ".csv": partial(_write_delimited, separator=","),
        ".tsv": partial(_write_delimited, separator="\t"),
        ".parquet": _write_parquet,
        ".xlsx": _write_workbook,
    }
    if path.suffix.lower() not in writers:
        raise ValueError(f"{path}: the name must end in one of {', '.join(writers)}")
    return writers[path.suffix.lower()]


def _write_delimited(batches: Iterator[pa.Table], stream: BinaryIO, separator: str) -> None:
    for batch_index, batch in enumerate(batches):
        columns = [
            column if is_numeric(column) else escape_spreadsheet_formula(cast_to_text(column))
            for column in batch.columns
        ]
        if len(columns) == 1:  # a null would be an empty line, which readers skip
            columns = [cast_to_text(columns[0]).fill_null("")]
        names = escape_spreadsheet_formula(pa.chunked_array([batch.column_names])).to_pylist()
        options = arrow_csv.WriteOptions(include_header=batch_index == 0, delimiter=separator)
        arrow_csv.write_csv(pa.table(columns, names), stream, options)


def _write_parquet(batches: Iterator[pa.Table], stream: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    first_batch = next(batches)
    with ParquetWriter(stream, first_batch.schema) as writer:
        for batch in chain([first_batch], batches):
            writer.write_table(batch)


def _write_workbook(batches: Iterator[pa.Table], stream: BinaryIO) -> None:
    from xlsxwriter import Workbook

    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
    }
    with Workbook(stream, options) as workbook:
        sheet, row_index = workbook.add_worksheet(), 1
        # `write` treats "{=...}" as a formula regardless of the options.
        sheet.add_write_handler(str, _write_string_cell)
        date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
        datetime_format = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

        def get_cell_format(data_type: pa.DataType) -> Any:
            if pa.types.is_date(data_type):
                return date_format
            return datetime_format if pa.types.is_temporal(data_type) else None

        for batch in batches:
            if row_index + len(batch) > _EXCEL_MAX_ROWS:
                raise ValueError(
                    f"a sheet is limited to {_EXCEL_MAX_ROWS:,} rows; write .csv or .parquet"
                )
            if row_index == 1:
                sheet.write_row(0, 0, batch.column_names)
                sheet.set_column(0, batch.num_columns - 1, 18)
            columns = [
                column if _fits_excel_limits(column) else cast_to_text(column)
                for column in batch.columns
            ]
            cell_formats = [get_cell_format(column.type) for column in columns]
            for cells in zip(*(column.to_pylist() for column in columns), strict=True):
                for column_index, cell in enumerate(cells):
                    if sheet.write(row_index, column_index, cell, cell_formats[column_index]):
                        raise ValueError("a cell exceeds Excel's limits; write .csv or .parquet")
                row_index += 1


def _write_string_cell(
    sheet: Any, row_index: int, column_index: int, text: str, cell_format: Any = None
) -> int:
    return sheet.write_string(row_index, column_index, text, cell_format) if text else 0


def _fits_excel_limits(column: pa.ChunkedArray) -> bool:
    data_type = column.type
    if pa.types.is_integer(data_type):
        return (pc.max(pc.abs(column)).as_py() or 0) < 10**_EXCEL_MAX_DIGITS
    if pa.types.is_timestamp(data_type):
        return data_type.tz is None
    predicates = (pa.types.is_floating, pa.types.is_boolean, pa.types.is_date)
    return is_text(column) or any(predicate(data_type) for predicate in predicates)
