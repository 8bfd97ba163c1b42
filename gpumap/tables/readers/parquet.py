"""The reader for Parquet."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from gpumap.tables.arrow_types import CATEGORY_TYPE
from gpumap.tables.column_names import normalize_names
from gpumap.tables.limits import check_column_count
from gpumap.tables.source import Source
from gpumap.tables.table import Batch, Table, get_batch_row_count


def read_file(source: Source) -> Table:
    """Read the schema of a Parquet file; the rows are read lazily."""
    # Converting a period makes pandas register its extension types with Arrow.
    pa.array(pd.array([], "period[D]"))
    file = ParquetFile(source.path, buffer_size=2**16, pre_buffer=False)
    check_column_count(len(file.schema_arrow))
    column_names = normalize_names(file.schema_arrow.names)
    schema = pa.schema(
        zip(column_names, map(_get_batch_type, file.schema_arrow.types), strict=True)
    )

    def iter_batches() -> Iterator[Batch]:
        yield Batch(schema.empty_table(), np.zeros(0, int))
        row_count = 0
        for cells in file.iter_batches(get_batch_row_count(len(column_names))):
            row_numbers = np.arange(row_count, row_count := row_count + len(cells)) + 1
            columns = [
                _format_with_pandas(column) if _needs_pandas(column.type) else column
                for column in cells.columns
            ]
            yield Batch(pa.table(columns, column_names).cast(schema), row_numbers)

    return Table(column_names, iter_batches(), "Parquet")


def _get_batch_type(stored_type: pa.DataType) -> pa.DataType:
    value_type = stored_type.value_type if pa.types.is_dictionary(stored_type) else stored_type
    return CATEGORY_TYPE if _needs_pandas(value_type) else value_type


def _needs_pandas(data_type: pa.DataType) -> bool:
    """True for periods, intervals and durations, which Arrow writes as their storage values."""
    return isinstance(data_type, pa.BaseExtensionType) or pa.types.is_duration(data_type)


def _format_with_pandas(column: pa.Array) -> pa.Array:
    strings = [str(cell) for cell in column.to_pandas()]
    null_mask = column.is_null().to_numpy(zero_copy_only=False)
    return pa.array(strings, pa.string(), mask=null_mask).dictionary_encode()
