"""Limits on the size of an input, which the readers check before they allocate memory for it."""

MAX_COLUMNS = 200_000
MAX_LINE_CHARACTERS = 2**24
# For a table that is held in memory as a whole.
MAX_TABLE_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000
# A sheet is allocated from A1 to its last row and column, however few of the cells have a value.
MAX_SPARSE_SHEET_CELLS, MAX_SHEET_CELLS_PER_VALUE = 2_000_000, 50
# Tables compress by a factor of 3 to 100. Any factor is accepted up to the byte count.
MAX_COMPRESSION_RATIO, MAX_UNCHECKED_BYTES = 200, 2**28


def check_column_count(column_count: int) -> None:
    """Raise `ValueError` if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise ValueError(f"the table has {column_count:,} columns; the limit is {MAX_COLUMNS:,}")


def check_cell_count(cell_count: int) -> None:
    """Raise `ValueError` if `cell_count` exceeds `MAX_TABLE_CELLS`."""
    if cell_count > MAX_TABLE_CELLS:
        raise ValueError(
            f"the table exceeds the limit of {MAX_TABLE_CELLS:,} cells in memory; "
            "fit a sample of the rows, then transform all of them"
        )


def check_decompressed_size(byte_count: int, compressed_byte_count: int) -> None:
    """Raise `ValueError` if `byte_count` is implausible for a table of that compressed size."""
    if byte_count > max(MAX_UNCHECKED_BYTES, MAX_COMPRESSION_RATIO * compressed_byte_count):
        raise ValueError(
            f"the file decompresses to over {MAX_UNCHECKED_BYTES // 2**20} MiB and over "
            f"{MAX_COMPRESSION_RATIO} times its size, which is the limit"
        )


def check_sheet_size(sheet_name: str, row_count: int, column_count: int, value_count: int) -> None:
    """Raise `ValueError` if the range from A1 is too large, or large and almost empty."""
    cell_count = row_count * column_count
    extent = f"sheet {sheet_name!r} extends to row {row_count:,} and column {column_count:,}"
    if cell_count > max(MAX_SPARSE_SHEET_CELLS, MAX_SHEET_CELLS_PER_VALUE * value_count):
        raise ValueError(
            f"{extent}, but at most {value_count:,} cells have a value; the limit for an almost "
            f"empty sheet is {MAX_SPARSE_SHEET_CELLS:,} cells, so delete those outside the table"
        )
    if cell_count > MAX_SHEET_CELLS:
        raise ValueError(f"{extent}; the limit is {MAX_SHEET_CELLS:,} cells, so save it as CSV")
