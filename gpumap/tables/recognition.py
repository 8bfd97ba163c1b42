"""Recognizing a table that `writers` wrote, from a bounded sample of the file.

CSV cannot store a marker, and earlier releases wrote none in any format. So the evidence is the
writer's exact serialization, which changes when another program saves the file.
"""

import mmap
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

_SAMPLE_BYTES, _SAMPLE_ROWS = 2**17, 1000
# Spreadsheets and R write at most this many significant digits; a computed float64 has up to 17.
_ROUNDED_DIGITS = 15
_QUOTED_PATTERN = rb'"[^"]*(?:""[^"]*)*"'
_COORDINATE_PATTERN = rb"(?:-?\d+(?:\.\d*[1-9])?(?:e[+-]\d+)?)?"
_NUMBER_PATTERN = rb"-?(?:\d[\d.eE+-]*|inf|nan)"
_WORKBOOK_MEMBERS = {
    "[Content_Types].xml",
    "_rels/.rels",
    "docProps/app.xml",
    "docProps/core.xml",
    "xl/_rels/workbook.xml.rels",
    "xl/styles.xml",
    "xl/theme/theme1.xml",
    "xl/workbook.xml",
    "xl/worksheets/sheet1.xml",
}
_WORKSHEET_START = re.compile(
    rb'<cols><col min="1" max="\d+" width="18\.7109375" customWidth="1"/></cols><sheetData>'
    rb'<row r="1"[^>]*><c r="A1" t="inlineStr"><is><t>dim1</t>'
)

# The column names, and the coordinates of the first rows.
_Sample = tuple[list[str], list[float]]


def is_output_table(path: Path, is_expected_header: Callable[[list[str]], bool]) -> bool:
    """Return whether `path` is serialized as gpumap's output.

    Other programs can serialize text and Parquet identically, so those formats also need either
    column names that satisfy `is_expected_header`, or several axes with unrounded coordinates.
    """
    suffix = path.suffix.lower()
    try:
        if suffix == ".xlsx":
            return _is_output_workbook(path)
        if suffix == ".parquet":
            sample = _sample_parquet(path)
        else:
            sample = _sample_delimited(path, b"\t" if suffix == ".tsv" else b",")
    except (OSError, ValueError, pa.ArrowException, zipfile.BadZipFile, zlib.error):
        return False
    if sample is None:
        return False
    names, coordinates = sample
    is_unrounded = any(float(f"{value:.{_ROUNDED_DIGITS}g}") != value for value in coordinates)
    return is_expected_header(names) or (_count_axes(names) > 1 and is_unrounded)


def _count_axes(names: list[str]) -> int:
    return next((i for i, name in enumerate(names) if name != f"dim{i + 1}"), len(names))


def _is_output_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        if set(archive.namelist()) != _WORKBOOK_MEMBERS:
            return False
        with archive.open("xl/worksheets/sheet1.xml") as worksheet:
            return bool(_WORKSHEET_START.search(worksheet.read(4096)))


def _sample_parquet(path: Path) -> _Sample | None:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, buffer_size=_SAMPLE_BYTES, pre_buffer=False) as file:
        schema = file.schema_arrow
        axis_count = _count_axes(schema.names)
        if (
            set(schema.types[:axis_count]) != {pa.float64()}
            or set(file.metadata.metadata or ()) != {b"ARROW:schema"}  # pandas adds its own key
            or not file.metadata.created_by.startswith("parquet-cpp-arrow")
        ):
            return None
        batch = next(file.iter_batches(_SAMPLE_ROWS, columns=schema.names[:axis_count]), None)
    if batch is None:
        return None
    return schema.names, [value for axis in batch.columns for value in axis.drop_null().to_pylist()]


def _sample_delimited(path: Path, separator: bytes) -> _Sample | None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        header = re.match(rb'"dim1"(?:%b%b)*\n' % (separator, _QUOTED_PATTERN), content)
        if header is None:
            return None
        names = [
            name[1:-1].decode().replace('""', '"')
            for name in re.findall(_QUOTED_PATTERN, header[0])
        ]
        axis_count = _count_axes(names)
        axis_pattern = rb'"(%b)"' if len(names) == 1 else rb"(%b)"
        row_pattern = re.compile(
            separator.join([axis_pattern % _COORDINATE_PATTERN] * axis_count)
            + rb"(?:%b(?:%b|%b)?){%d}\n"
            % (separator, _QUOTED_PATTERN, _NUMBER_PATTERN, len(names) - axis_count)
        )
        coordinates: list[float] = []
        offset = header.end()
        while offset < min(len(content), header.end() + _SAMPLE_BYTES):
            if (row := row_pattern.match(content, offset)) is None:
                return None
            coordinates += [float(cell) for cell in row.groups() if cell]
            offset = row.end()
    return names, coordinates
