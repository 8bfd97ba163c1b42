"""Locating the header among titles, notes, and empty rows and columns."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumap.tables.arrow_types import is_text
from gpumap.tables.column_names import normalize_names
from gpumap.tables.number_syntax import MISSING_MARKERS, parse_with_either_mark
from gpumap.tables.table import Batch, Layout, RawTable, Row, Table

_YEAR_RANGE = range(1700, 2201)
# Column statistics are unreliable with fewer data rows.
_MIN_ROWS_FOR_STATISTICS = 5
# A monotonic sequence with this many steps is unlikely to be random.
_MIN_MONOTONIC_STEPS = 7


def apply_header(raw_table: RawTable, has_header: bool | None) -> Table:
    """Name the columns, and drop titles and empty rows and columns.

    Parameters
    ----------
    raw_table : RawTable
        The output of a reader.
    has_header : bool or None
        Whether the first row after the titles holds the column names. None detects it.

    Returns
    -------
    Table
        Its batches hold the named columns of the non-empty data rows.

    Raises
    ------
    ValueError
        If the file is empty or the header is ambiguous.
    """
    layout = _detect_layout(raw_table.head_rows, has_header)
    raw_batches = raw_table.read_batches(layout)
    column_names = list(layout.names_by_index.values())

    def select_cells(cells: pa.Table, row_mask: np.ndarray) -> pa.Table:
        cells = cells.select(list(layout.names_by_index)).rename_columns(column_names)
        return cells if row_mask.all() else cells.filter(row_mask)

    def iter_batches() -> Iterator[Batch]:
        for batch in raw_batches:
            row_mask = _find_nonempty_rows(batch, layout)
            table.empty_row_count += int((~row_mask).sum())
            stored_numbers = batch.stored_numbers
            yield Batch(
                select_cells(batch.cells, row_mask),
                batch.row_numbers[row_mask],
                None if stored_numbers is None else select_cells(stored_numbers, row_mask),
            )

    location = f"header in row {layout.first_data_index}" if layout.has_header else "no header"
    description = f"{raw_table.description}, {location}"
    table = Table(column_names, iter_batches(), description, raw_table.separator)
    return table


def _find_nonempty_rows(batch: Batch, layout: Layout) -> np.ndarray:
    """Return a (n_rows,) mask; raise if a column outside `layout` has a value."""
    row_mask = np.zeros(len(batch.row_numbers), bool)
    for index, column in enumerate(batch.cells.columns):
        if index in layout.names_by_index and row_mask.all():
            continue
        has_value = column.is_valid()
        if is_text(column):
            has_value = pc.not_equal(pc.utf8_trim_whitespace(column), "").fill_null(False)
        has_value = has_value.to_numpy()
        if index not in layout.names_by_index and has_value.any():
            row_number = batch.row_numbers[has_value.argmax()]
            raise ValueError(
                f"row {row_number} has a value in column {index + 1}, which has no name"
            )
        row_mask |= has_value
    return row_mask


def _detect_layout(rows: Sequence[Row], has_header: bool | None) -> Layout:
    # For each row, the column indices of its non-empty cells.
    occupied = [{index for index, cell in enumerate(row) if cell.strip()} for row in rows]
    nonempty_indices = [index for index, columns in enumerate(occupied) if columns]
    if not nonempty_indices:
        raise ValueError("the file is empty")
    width = Counter(len(occupied[i]) for i in reversed(nonempty_indices)).most_common(1)[0][0]
    # A title has fewer cells than the table; a header omits at most a few names.
    wide_indices = [
        index
        for index in nonempty_indices
        if len(occupied[index]) > width / 2 or occupied[index] == {width - 1} != {0}
    ]
    first_index = wide_indices[0]
    for next_index in wide_indices[1:]:
        first_row, next_row = rows[first_index], rows[next_index]
        width_increase = len(occupied[next_index]) - len(occupied[first_index])
        is_note = first_row[0].startswith("#") or not _has_only_text(first_row)
        if not _has_only_text(next_row) or width_increase < 0:
            break
        if width_increase == 0 and not is_note:
            if next_index == first_index + 1:
                break
            if width > 1 and _is_split_sentence(first_row) <= _is_split_sentence(next_row):
                raise ValueError(
                    f"rows {first_index + 1} and {next_index + 1} could each be the header; "
                    "delete the one that is not"
                )
        first_index = next_index
    first_row = rows[first_index]
    if has_header is None:
        has_header = _is_header(first_row, [rows[i] for i in wide_indices if i > first_index])
    if has_header is None:
        raise ValueError(
            f"row {first_index + 1} could be names or data; pass --header yes or --header no"
        )
    column_indices = sorted(set().union(*occupied[first_index:]))
    header = [first_row[i] if has_header and i < len(first_row) else "" for i in column_indices]
    names_by_index = dict(zip(column_indices, normalize_names(header), strict=True))
    return Layout(first_index + has_header, names_by_index, has_header)


def _is_text_cell(cell: str) -> bool:
    return cell.strip() not in MISSING_MARKERS and parse_with_either_mark(cell) is None


def _has_only_text(row: Row) -> bool:
    return all(_is_text_cell(cell) for cell in row if cell.strip())


def _is_split_sentence(row: Row) -> bool:
    return all(cell.startswith(" ") for cell in row[1:] if cell)


def _is_header(row: Row, data_rows: Sequence[Row]) -> bool | None:
    """Return whether `row` holds column names, or None if that is ambiguous."""
    numbers = {
        index: value
        for index, cell in enumerate(row)
        if (value := parse_with_either_mark(cell)) is not None
    }
    if not numbers or any(
        _is_text_cell(cell) and parse_with_either_mark(next_cell) is not None
        for cell, next_cell in zip(row, data_rows[0] if data_rows else (), strict=False)
    ):
        return True
    if len(numbers) == 1:
        return False
    parsed_rows = [
        [parse_with_either_mark(cells[index]) if index < len(cells) else None for index in numbers]
        for cells in data_rows
    ]
    data_values = np.ma.masked_invalid(np.array(parsed_rows, float).reshape(-1, len(numbers)))
    return _is_numeric_header(np.array(list(numbers.values())), data_values)


def _is_numeric_header(values: np.ndarray, data_values: np.ma.MaskedArray) -> bool | None:
    """Return whether `values` are names, such as years or doses, or None if that is ambiguous.

    `values` has shape (n_columns,) and `data_values` has shape (n_rows, n_columns).
    """
    steps = np.diff(values)
    is_monotonic, is_consecutive = abs(np.sign(steps).sum()) == len(steps), (steps == 1).all()
    if len(data_values) < _MIN_ROWS_FOR_STATISTICS:
        return bool(is_consecutive or (is_monotonic and len(steps) >= _MIN_MONOTONIC_STEPS))

    median = np.ma.median(data_values, axis=0)
    minimum, maximum = data_values.min(axis=0), data_values.max(axis=0)
    is_outlier = abs(values - median) > 10 * (maximum - minimum)
    if not is_monotonic:
        # In a constant column, which is common in sparse data, any other value is an outlier.
        return _is_majority(is_outlier & (maximum > minimum))
    if not (values % 1).any():
        is_year = np.isin(values, _YEAR_RANGE) & ~np.isin(median.round(), _YEAR_RANGE)
        is_outlier |= is_year | (data_values % 1 != 0).all(axis=0)
    if _is_majority(is_outlier):
        return True
    has_same_order = (np.sign(np.diff(data_values)) == np.sign(steps)).filled(False).all(axis=1)
    is_rare_order = has_same_order.mean() < 0.1
    if len(steps) >= _MIN_MONOTONIC_STEPS:
        return bool(is_rare_order or is_consecutive) or None
    is_out_of_range = bool(((values < minimum) | (values > maximum)).filled(False).any())
    if is_consecutive:
        return is_out_of_range or None
    return bool(is_out_of_range and is_rare_order and len(steps) >= 3)


def _is_majority(mask: np.ndarray) -> bool:
    return bool(np.ma.filled(mask, False).mean() > 0.5)
