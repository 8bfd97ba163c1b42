"""Measuring a sheet of an .xlsb file from its records, which [MS-XLSB] specifies."""

from collections.abc import Iterator

from gpumap.tables.limits import MAX_SHEET_CELLS, MAX_SPARSE_SHEET_CELLS

# The record types BrtRowHdr, BrtWsDim and BrtBundleSh, and the cells that have a value.
_ROW, _DIMENSION, _SHEET, _VALUE_CELLS = 0, 148, 156, range(2, 12)
_MIN_CELL_BYTES = 11


def read_relation_ids(workbook: bytes) -> dict[str, str]:
    """Return the relation ID of each sheet in `workbook.bin`, by the sheet's name."""
    relation_ids = {}
    for record_type, record in _iter_records(workbook):
        if record_type == _SHEET:
            # Two integers, then two strings, each preceded by its length.
            id_end = 12 + 2 * _read_integer(record, 8)
            name = record[id_end + 4 :].decode("utf-16-le", "replace")
            relation_ids[name] = record[12:id_end].decode("utf-16-le", "replace")
    return relation_ids


def measure_sheet(sheet: bytes) -> tuple[int, int, int]:
    """Return the last row number, the last column number and the number of values."""
    row_number = row_count = column_count = value_count = 0
    for record_type, record in _iter_records(sheet):
        if record_type == _ROW:
            row_number = _read_integer(record, 0) + 1
        elif record_type in _VALUE_CELLS:
            row_count, value_count = max(row_count, row_number), value_count + 1
            column_count = max(column_count, _read_integer(record, 0) + 1)
        elif record_type == _DIMENSION and len(sheet) > MAX_SPARSE_SHEET_CELLS:
            # A long sheet whose declared range is consistent with its size needs no scan.
            rows, columns = _read_integer(record, 4) + 1, _read_integer(record, 12) + 1
            if 1 < rows * columns <= min(MAX_SHEET_CELLS, len(sheet) / _MIN_CELL_BYTES):
                return rows, columns, rows * columns
    return row_count, column_count, value_count


def _iter_records(data: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset < len(data):
        record_type, offset = _read_varint(data, offset)
        size, offset = _read_varint(data, offset)
        yield record_type, data[offset : offset + size]
        offset += size


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return an integer of up to four 7-bit groups, and the offset after it."""
    value = 0
    for index in range(4):
        value |= (data[offset + index] & 0x7F) << 7 * index
        if data[offset + index] < 0x80:
            break
    return value, offset + index + 1


def _read_integer(record: bytes, offset: int) -> int:
    return int.from_bytes(record[offset : offset + 4], "little")
