"""The reader for delimited text. Cells stay strings, so that passthrough columns are unchanged."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from gpumap.tables.limits import MAX_LINE_CHARACTERS, check_column_count
from gpumap.tables.number_syntax import has_number, parse_with_either_mark
from gpumap.tables.readers.compression import open_decompressed
from gpumap.tables.readers.decoding import detect_encoding, iter_lines, normalize_encoding
from gpumap.tables.readers.separator import (
    WHITESPACE,
    check_field_count,
    detect_separator,
    parse_separator_option,
)
from gpumap.tables.readers.whitespace import NormalizedStream, normalize_line
from gpumap.tables.source import Source
from gpumap.tables.table import HEAD_ROW_COUNT, Batch, Layout, RawTable
from gpumap.utils.formatting import format_count

# The size of a batch, which a row cannot exceed. It grows with the longest head line.
_BLOCK_BYTES, _MIN_ROWS_PER_BLOCK = 2**20, 4


@dataclass(frozen=True)
class _Dialect:
    encoding: str
    separator: str
    allows_comments: bool
    merges_whitespace: bool
    block_bytes: int


def read_file(source: Source) -> RawTable:
    """Read the head rows of a delimited text file; the data rows are read lazily."""
    separator = parse_separator_option(source.sep)
    encoding = normalize_encoding(source.encoding or detect_encoding(source.path))
    lines = _read_head_lines(source.path, encoding)
    # Excel's directive for the separator.
    if lines and (directive := re.fullmatch(r"sep=(.)\s*", lines[0])):
        separator, lines[0] = separator or directive[1], "\n"
    separator = separator or detect_separator(lines)
    description = (
        f"{encoding} text split at {'white space' if separator == WHITESPACE else repr(separator)}"
    )
    if merges_whitespace := separator == WHITESPACE:
        separator, lines = " ", _uncomment_header(list(map(normalize_line, lines)))
    rows, line_offsets = _split_head_rows(lines, separator)
    check_column_count(max(map(len, rows), default=0))

    field_counts = Counter(len(row) for row in reversed(rows) if row)
    modal_field_count = max(field_counts, key=field_counts.__getitem__, default=0)
    _pad_short_header(rows, modal_field_count)
    hash_rows = [row for row in rows if row and row[0].startswith("#")]
    # If data rows start with "#", it is not a comment prefix.
    allows_comments = not any(
        len(row) == modal_field_count and has_number(row) for row in hash_rows
    )
    head_rows = [
        [] if allows_comments and row in hash_rows and len(row) != modal_field_count else row
        for row in rows
    ]
    block_bytes = max(_BLOCK_BYTES, _MIN_ROWS_PER_BLOCK * max(map(len, lines), default=0))
    dialect = _Dialect(encoding, separator, allows_comments, merges_whitespace, block_bytes)

    def read_batches(layout: Layout) -> Iterator[Batch]:
        column_count = _count_columns(rows, layout, separator)
        row_offset = layout.first_data_index
        return _iter_batches(
            source.path, dialect, column_count, line_offsets[row_offset], row_offset
        )

    return RawTable(head_rows, read_batches, description, separator)


def _read_head_lines(path: Path, encoding: str) -> list[str]:
    lines = []
    with closing(iter_lines(path, encoding, errors="replace")) as all_lines:
        for line in islice(all_lines, 5 * HEAD_ROW_COUNT):
            if "\0" in line:
                raise ValueError(
                    f"the file is not {encoding} text, and its suffix is not that of Parquet, a "
                    "workbook, .npy, .h5ad or a compression format; if it is text, pass --encoding"
                )
            check_field_count(line)
            lines.append(line)
    return lines


def _uncomment_header(lines: list[str]) -> list[str]:
    """numpy.savetxt writes the header as a comment directly above rows of numbers."""
    index = next((i for i, line in enumerate(lines) if not line.startswith("#")), 0)
    if index:
        names, cells = lines[index - 1].lstrip("#").split(), lines[index].split()
        if len(names) == len(cells) and None not in map(parse_with_either_mark, cells):
            lines[index - 1] = " ".join(names) + "\n"
    return lines


def _pad_short_header(rows: list[list[str]], field_count: int) -> None:
    """Insert the empty name that R omits above its row names, which are distinct."""
    start = next((i for i, row in enumerate(rows) if len(row) == field_count), 0)
    if not start or field_count < 3 or len(header := rows[start - 1]) != field_count - 1:
        return
    data_rows = [row for row in rows[start:] if len(row) == field_count]
    row_names = {row[0] for row in data_rows}
    if (
        len(row_names) == len(data_rows)
        and all(name.isdigit() or parse_with_either_mark(name) is None for name in row_names)
        and has_number(data_rows[0][1:])
        and any(row[-1].strip() for row in data_rows)
        and not header[0].startswith("#")
    ):
        header.insert(0, "")


def _split_head_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the head rows, and the number of lines before each row and after the last."""
    reader = csv.reader(lines, delimiter=separator)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    rows, line_offsets = [], [0]
    for row in islice(reader, HEAD_ROW_COUNT):
        rows.append(row)
        line_offsets.append(reader.line_num)
    return rows, line_offsets


def _count_columns(rows: list[list[str]], layout: Layout, separator: str) -> int:
    """Return the field count of a data row; raise if the header has too few fields."""
    start, minimum_count = layout.first_data_index, max(layout.names_by_index) + 1
    if layout.has_header and minimum_count > len(rows[start - 1]):
        index = next(i for i in range(start, len(rows)) if len(rows[i]) >= minimum_count)
        raise ValueError(
            f"row {index + 1} has {len(rows[index])} fields, but the header in row {start} has "
            f"{len(rows[start - 1])} (separator {separator!r}); "
            "correct the row, name every column, or pass --sep"
        )
    data_rows = [row for row in rows[start:] if any(row)] or [rows[start - 1]]
    return max(minimum_count, Counter(map(len, data_rows)).most_common(1)[0][0])


def _check_multiline_cells(cells: pa.RecordBatch, row_numbers: np.ndarray, separator: str) -> None:
    """Reject a cell that contains data rows, as two unescaped quotes (ditto marks) produce."""
    for column in cells.columns:
        content = bytes(column.buffers()[2] or b"")
        if b"\n" not in content and b"\r" not in content:
            continue
        for row_number, cell in zip(row_numbers, column.to_pylist(), strict=True):
            first_line, *other_lines = re.split("[\r\n]", cell)
            # The first and last lines are partial rows, whose field counts add up to one row's.
            for line in other_lines and [*other_lines[:-1], other_lines[-1] + first_line]:
                fields = line.split(separator)
                if len(fields) == cells.num_columns and has_number(fields):
                    raise ValueError(f"row {row_number} opens a quote that spans the next rows")


@contextmanager
def _open_bytes(path: Path, dialect: _Dialect) -> Iterator[tuple[Any, str]]:
    """Yield the stream for Arrow's parser, and its encoding."""
    if dialect.merges_whitespace:
        with closing(iter_lines(path, dialect.encoding)) as lines:
            yield NormalizedStream(lines), "utf-8"
    else:
        with open_decompressed(path) as stream:
            yield stream, dialect.encoding


def _iter_batches(
    path: Path, dialect: _Dialect, column_count: int, line_offset: int, row_offset: int
) -> Iterator[Batch]:
    """Yield the rows after the first `row_offset`, which occupy `line_offset` lines."""
    separator = dialect.separator
    # For each skipped row, the number of parsed rows before it.
    skipped_offsets: list[int] = []
    error_messages: list[str] = []

    def handle_invalid_row(row: arrow_csv.InvalidRow) -> str:
        fields = row.text.lstrip("#").split(separator)
        is_comment = dialect.allows_comments and row.text.startswith("#") and not has_number(fields)
        if is_comment or not row.text.replace(separator, "").strip():
            skipped_offsets.append(row.number - line_offset - 1 - len(skipped_offsets))
            return "skip"
        error_messages.append(
            f"row {row.number - line_offset + row_offset} has "
            f"{format_count(row.actual_columns, 'field')}, expected {column_count} "
            f"(separator {separator!r}); correct the row, or pass --sep"
        )
        return "error"

    column_names = [str(index) for index in range(column_count)]
    schema = pa.schema([(name, pa.string()) for name in column_names])
    yield Batch(schema.empty_table(), np.zeros(0, int))
    row_count, last_cell = 0, ""
    try:
        with _open_bytes(path, dialect) as (stream, encoding):
            for cells in arrow_csv.open_csv(
                stream,
                arrow_csv.ReadOptions(
                    use_threads=False,
                    block_size=dialect.block_bytes,
                    skip_rows=line_offset,
                    column_names=column_names,
                    encoding=encoding,
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=handle_invalid_row,
                ),
                arrow_csv.ConvertOptions(column_types=schema),
            ):
                indices = np.arange(row_count, row_count := row_count + len(cells))
                skipped_counts = np.searchsorted(skipped_offsets, indices, side="right")
                row_numbers = row_offset + 1 + indices + skipped_counts
                _check_multiline_cells(cells, row_numbers, separator)
                last_cell = cells[-1][-1].as_py() if len(cells) else last_cell
                yield Batch(pa.table(cells), row_numbers)
    except (pa.ArrowInvalid, UnicodeError) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            error_messages.append(f"the file is not valid {dialect.encoding}; pass --encoding")
        if error_messages:
            raise ValueError(error_messages[0]) from None
        if not re.search("Empty CSV|Could not skip", str(error)):
            raise ValueError(f"the file is not a table ({error})") from None
    if last_cell.endswith("\n") and separator in last_cell:
        row_number = row_offset + row_count + len(skipped_offsets)
        raise ValueError(f"row {row_number} opens a quote that is never closed")
