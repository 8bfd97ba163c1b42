"""The data classes that the reading stages exchange."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gpumap.tables.limits import check_cell_count
from gpumap.utils.formatting import quote_name

# The number of leading rows in which the header is detected.
HEAD_ROW_COUNT = 200
_CELLS_PER_BATCH = 500_000

Row = Sequence[str]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table.

    Attributes
    ----------
    cells : pyarrow.Table of shape (n_rows, n_columns)
        The cells, with the types that the file stores.
    row_numbers : ndarray of shape (n_rows,)
        The 1-based row numbers that a spreadsheet shows.
    stored_numbers : pyarrow.Table of shape (n_rows, n_columns) or None
        The numeric cells of a workbook's mixed-type columns; null elsewhere.
    """

    cells: pa.Table
    row_numbers: np.ndarray
    stored_numbers: pa.Table | None = None


@dataclass(frozen=True)
class Layout:
    """The location of the data in a `RawTable`.

    Attributes
    ----------
    first_data_index : int
        The 0-based index of the first data row.
    names_by_index : dict of int to str
        The name of each non-empty column, by its 0-based index.
    has_header : bool
        Whether the row before the first data row is a header.
    """

    first_data_index: int
    names_by_index: dict[int, str]
    has_header: bool


@dataclass(frozen=True)
class RawTable:
    """Rows whose header is not yet located, such as those of a CSV file or a sheet.

    Attributes
    ----------
    head_rows : sequence of rows
        The first `HEAD_ROW_COUNT` rows, as text.
    read_batches : callable
        Takes a `Layout` and returns batches with every column of the data rows.
    description : str
        The detected format, for messages.
    separator : str or None
        The field separator of a text file.
    """

    head_rows: Sequence[Row]
    read_batches: Callable[[Layout], Iterator[Batch]]
    description: str
    separator: str | None = None


@dataclass
class Table:
    """Named columns, read one batch of rows at a time.

    Attributes
    ----------
    column_names : list of str
        Unique, normalized names.
    batches : iterator of Batch
        Yields at least one batch, which may have no rows.
    description : str
        The detected format and header row, for messages.
    separator : str or None
        The field separator of a text file.
    empty_row_count : int
        The number of empty rows skipped so far.
    """

    column_names: list[str]
    batches: Iterator[Batch]
    description: str
    separator: str | None = None
    empty_row_count: int = 0

    def read_all_rows(self) -> Batch:
        """Consume `batches` and return their concatenation."""
        batches, cell_count = [], 0
        for batch in self.batches:
            check_cell_count(cell_count := cell_count + len(batch.cells) * len(self.column_names))
            batches.append(batch)
        if len(batches) == 1:
            return batches[0]
        cells = pa.concat_tables(batch.cells for batch in batches).combine_chunks()
        return Batch(cells, np.concatenate([batch.row_numbers for batch in batches]))


@dataclass(frozen=True)
class TypedColumn:
    """One column of a batch, with its numeric values.

    Attributes
    ----------
    name : str
        The column name.
    cells : pyarrow.ChunkedArray of shape (n_rows,)
        The cells, with the type that the file stores.
    row_numbers : ndarray of shape (n_rows,)
        As in `Batch`.
    values : ndarray of shape (n_rows,)
        The float64 values; NaN where a cell is missing or not a number.
    non_numeric_mask : ndarray of shape (n_rows,)
        True where a cell is neither missing nor a number.
    is_boolean : bool
        Whether the cells are true and false, whose values are 1 and 0.
    """

    name: str
    cells: pa.ChunkedArray
    row_numbers: np.ndarray
    values: np.ndarray
    non_numeric_mask: np.ndarray
    is_boolean: bool = False

    def check_numeric(self, hint: str = "") -> None:
        """Raise a `ValueError` ending in `hint` unless every cell is finite or missing."""
        for mask, problem in (
            (self.non_numeric_mask, "is not a number"),
            (np.isinf(self.values), "is infinite"),
        ):
            if mask.any():
                index = int(mask.argmax())
                cell = format_cell(self.row_numbers[index], self.name, self.cells[index])
                raise ValueError(f"{cell} {problem}{hint}")


def get_batch_row_count(column_count: int) -> int:
    """Return the number of rows per batch for a binary format."""
    return max(1000, _CELLS_PER_BATCH // max(column_count, 1))


def format_cell(row_number: int, column_name: str, cell: pa.Scalar) -> str:
    """Format the location and the first 40 characters of `cell` for an error message."""
    return f"row {row_number}, column {quote_name(column_name)}: {str(cell)[:40]!r}"
