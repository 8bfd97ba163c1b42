"""The reader for Excel and OpenDocument workbooks."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, is_zipfile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gpumap.tables.arrow_types import is_text
from gpumap.tables.limits import check_sheet_size
from gpumap.tables.number_syntax import has_number
from gpumap.tables.readers.sheet_size import check_archive_size, check_archived_sheet_size
from gpumap.tables.source import Source
from gpumap.tables.table import HEAD_ROW_COUNT, Batch, Layout, RawTable
from gpumap.utils.formatting import format_list

_MIN_XLS_CELL_BYTES = 6


def read_file(source: Source) -> RawTable:
    """Read all rows of `source.sheet`, or of the only visible sheet with rows of numbers."""
    try:
        check_archive_size(source.path)
        with source.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            sheet_name = source.sheet or _find_data_sheet(source.path, workbook)
            if sheet_name not in workbook.sheet_names:
                raise ValueError(
                    f"the workbook has no sheet {sheet_name!r}, "
                    f"only {format_list(workbook.sheet_names)}"
                )
            rows = _read_rows(source.path, workbook, sheet_name)
    except (CalamineError, BadZipFile) as error:
        raise ValueError(f"the file is not a readable workbook ({error})") from None

    def read_batches(layout: Layout) -> Iterator[Batch]:
        return iter([_build_batch(rows, layout.first_data_index)])

    head_rows = [list(map(_format_value, row)) for row in rows[:HEAD_ROW_COUNT]]
    return RawTable(head_rows, read_batches, f"sheet {sheet_name!r}")


def _read_rows(
    path: Path, workbook: CalamineWorkbook, sheet_name: str, max_rows: int | None = None
) -> list[list[Any]]:
    check_archived_sheet_size(path, sheet_name)
    sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
    # An .xls sheet, of at most 65,536 by 256 cells, has a known size only now.
    row_count, column_count = (index + 1 for index in sheet.end or (0, 0))
    value_count = row_count * column_count
    if not is_zipfile(path):
        value_count = min(value_count, path.stat().st_size // _MIN_XLS_CELL_BYTES)
    check_sheet_size(sheet_name, row_count, column_count, value_count)
    return sheet.to_python(False, max_rows, preserve_errors=True, empty_as_none=True)


def _find_data_sheet(path: Path, workbook: CalamineWorkbook) -> str:
    def count_numeric_rows(sheet_name: str) -> int:
        rows = _read_rows(path, workbook, sheet_name, HEAD_ROW_COUNT)
        return sum(has_number(map(_format_value, row)) for row in rows)

    sheet_names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(sheet_names) > 1:
        # Excludes cover sheets and notes.
        sheet_names = [name for name in sheet_names if count_numeric_rows(name) > 2] or sheet_names
    if len(sheet_names) != 1:
        choices = format_list(sheet_names or workbook.sheet_names)
        raise ValueError(f"the sheet is ambiguous; select one with --sheet: {choices}")
    return sheet_names[0]


def _build_batch(rows: list[list[Any]], first_data_index: int) -> Batch:
    data_rows = rows[first_data_index:]
    columns, stored_numbers = {}, {}
    for index in range(len(rows[0])):
        cells = [row[index] for row in data_rows]
        columns[str(index)] = column = _build_column(cells)
        stored_numbers[str(index)] = (
            _extract_numbers(cells) if is_text(column) else pa.nulls(len(cells))
        )
    row_numbers = np.arange(first_data_index, len(rows)) + 1
    return Batch(pa.table(columns), row_numbers, pa.table(stored_numbers))


def _build_column(cells: list[Any]) -> pa.Array:
    """Return an array of the cells' common type, or of strings if their types differ."""
    cell_types = set(map(type, cells)) - {type(None)}
    if cell_types <= {int, float}:
        numbers = pa.array(cells, pa.float64())
        try:
            return numbers.cast(pa.int64())
        except pa.ArrowInvalid:
            return numbers
    if cell_types in ({str}, {bool}, {datetime.date}, {datetime.datetime}):
        return pa.array(cells)
    return pa.array(map(_format_value, cells), pa.string())


def _extract_numbers(cells: list[Any]) -> pa.Array:
    return pa.array([cell if type(cell) in (int, float) else None for cell in cells], pa.float64())


def _format_value(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else str(getattr(cell, "value", cell))
