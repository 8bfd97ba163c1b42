"""Checking the size of a sheet in a ZIP archive, before calamine allocates its cells."""

import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from gpumap.tables.limits import MAX_SHEET_CELLS, check_decompressed_size, check_sheet_size
from gpumap.tables.readers import ods_size, xlsb_size

_CHUNK_BYTES = 2**22
_DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
# Excludes a cell that has only a format, which calamine skips.
_CELL_WITH_VALUE = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
# No cell with a reference and a value is shorter.
_MIN_CELL_BYTES = len('<c r="A1"><v>1</v></c>')
# Another format, or damage that calamine reports.
_FORMAT_ERRORS = zipfile.BadZipFile, zlib.error, LookupError, ElementTree.ParseError, expat.error


def check_archive_size(path: Path) -> None:
    """Raise `ValueError` if a workbook that is a ZIP archive has too much content to open."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        byte_count = sum(member.file_size for member in archive.infolist())
        check_decompressed_size(byte_count, path.stat().st_size)
        # calamine loads every sheet of an .ods file when it opens the file.
        with suppress(*_FORMAT_ERRORS), archive.open("content.xml") as stream:
            ods_size.check_sheet_sizes(stream)


def check_archived_sheet_size(path: Path, sheet_name: str) -> None:
    """Apply `check_sheet_size` to a sheet of an .xlsx, .xlsm or .xlsb file; ignore other files."""
    with suppress(*_FORMAT_ERRORS), zipfile.ZipFile(path) as archive:
        if "xl/workbook.bin" in archive.namelist():
            relation_id = xlsb_size.read_relation_ids(archive.read("xl/workbook.bin"))[sheet_name]
            member = _find_sheet_member(archive, "workbook.bin", relation_id)
            extent = xlsb_size.measure_sheet(archive.read(member))
        else:
            relation_id = _read_relation_id(archive, sheet_name)
            extent = _measure_sheet(
                archive, _find_sheet_member(archive, "workbook.xml", relation_id)
            )
        check_sheet_size(sheet_name, *extent)


def _read_relation_id(archive: zipfile.ZipFile, sheet_name: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[sheet_name]
    return {key.rpartition("}")[2]: value for key, value in attributes.items()}["id"]


def _find_sheet_member(
    archive: zipfile.ZipFile, workbook_name: str, relation_id: str
) -> zipfile.ZipInfo:
    relations = ElementTree.fromstring(archive.read(f"xl/_rels/{workbook_name}.rels"))
    target = {relation.get("Id"): relation.attrib["Target"] for relation in relations}[relation_id]
    return archive.getinfo(target[1:] if target.startswith("/") else f"xl/{target}")


def _measure_sheet(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[int, int, int]:
    """Return the last row number, the last column number and the number of values."""
    row_count = column_count = value_count = 0
    with archive.open(member) as stream:
        chunk = stream.read(_CHUNK_BYTES)
        # A long sheet whose declared range is consistent with its size needs no scan.
        if member.file_size > _CHUNK_BYTES and (dimension := _DIMENSION.search(chunk, 0, 4096)):
            rows, columns = int(dimension[2]), _parse_column_letters(dimension[1])
            if rows * columns <= min(MAX_SHEET_CELLS, member.file_size / _MIN_CELL_BYTES):
                return rows, columns, rows * columns
        while chunk:
            next_chunk = stream.read(_CHUNK_BYTES)
            # The overlap completes a cell at the boundary.
            if cells := _CELL_WITH_VALUE.findall(chunk + next_chunk[:256]):
                letters, numbers = map(set, zip(*cells, strict=True))
                row_count = max(row_count, *map(int, numbers))
                column_count = max(column_count, *map(_parse_column_letters, letters))
                value_count += len(cells)
            chunk = next_chunk if row_count * column_count <= MAX_SHEET_CELLS else b""
    return row_count, column_count, value_count


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))
