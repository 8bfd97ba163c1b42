"""The reader for Weka's ARFF format."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import arff
import numpy as np
import pyarrow as pa

from gpumap.tables.arrow_types import CATEGORY_TYPE
from gpumap.tables.column_names import normalize_names
from gpumap.tables.limits import check_column_count
from gpumap.tables.readers.decoding import detect_encoding, iter_lines, normalize_encoding
from gpumap.tables.source import Source
from gpumap.tables.table import Batch, Table, get_batch_row_count

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*?)\s*$""", re.I)


def read_file(source: Source) -> Table:
    """Read the attributes of an ARFF file; the rows are read lazily."""
    encoding = normalize_encoding(source.encoding or detect_encoding(source.path))
    lines = map(_normalize_declaration, iter_lines(source.path, encoding))
    try:
        content = arff.load(lines, return_type=arff.DENSE_GEN)
    except arff.ArffException as error:
        raise ValueError(f"the file is not valid ARFF ({error})") from None
    check_column_count(len(content["attributes"]))
    column_names = normalize_names([name for name, _ in content["attributes"]])
    types = [_get_arrow_type(declared_type) for _, declared_type in content["attributes"]]

    def iter_batches() -> Iterator[Batch]:
        yield Batch(
            pa.schema(zip(column_names, types, strict=True)).empty_table(), np.zeros(0, int)
        )
        row_count = 0
        while True:
            rows: list[list[Any]] = []
            try:
                rows.extend(islice(content["data"], get_batch_row_count(len(types))))
            except (arff.ArffException, ValueError) as error:
                # The library does not know the line number of a lazily read row.
                cause = re.sub(r",? (at|in) line -1", "", str(error))[:200]
                raise ValueError(f"data row {row_count + len(rows) + 1}: {cause}") from None
            if not rows:
                return
            columns = list(map(pa.array, zip(*rows, strict=True), types))
            row_numbers = np.arange(row_count, row_count := row_count + len(rows)) + 1
            yield Batch(pa.table(columns, column_names), row_numbers)

    return Table(column_names, iter_batches(), "ARFF")


def _normalize_declaration(line: str) -> str:
    """liac-arff rejects dates and tabs, and truncates integers, which Weka reads as reals."""
    if not (match := _ATTRIBUTE.match(line)):
        return re.sub(r"(?i)^\s*@relation\s.*", "@relation table", line)
    declared_type = re.sub(r"(?i)^date\b.*", "string", match[2])
    declared_type = re.sub(r"(?i)^(integer|real|numeric)\b.*", "numeric", declared_type)
    return f"@attribute {match[1]} {declared_type}"


def _get_arrow_type(declared_type: str | list[str]) -> pa.DataType:
    if isinstance(declared_type, list):
        return CATEGORY_TYPE
    return pa.string() if declared_type == "STRING" else pa.float64()
