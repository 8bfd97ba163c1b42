"""The reader for NumPy's .npy format."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.lib.format import open_memmap

from gpumap.tables.column_names import normalize_names
from gpumap.tables.limits import check_column_count
from gpumap.tables.source import Source
from gpumap.tables.table import Batch, Table, get_batch_row_count


def read_file(source: Source) -> Table:
    """Read the header of a .npy file; the rows are read lazily."""
    try:
        # A memory map cannot hold Python objects, so nothing is unpickled.
        array = open_memmap(source.path, mode="r")
    except (ValueError, OverflowError) as error:
        raise ValueError(f"the file is not a complete .npy array of numbers ({error})") from None
    if array.ndim not in ((1,) if array.dtype.names else (1, 2)) or not array.dtype.itemsize:
        raise ValueError(f"the array has shape {array.shape}, expected (rows, columns)")
    check_column_count(len(array.dtype.names or ()) or array[:1].size)
    if not array.size:
        raise ValueError("the array is empty")
    if array.dtype.names:
        columns = [array[name] for name in array.dtype.names]
    else:
        columns = list(np.asarray(array).reshape(len(array), -1).T)
    if invalid := [c for c in columns if c.dtype.kind not in "biufUSM" or c.ndim != 1]:
        raise ValueError(f"the array has type {invalid[0].dtype}, expected real numbers or text")
    column_names = normalize_names(array.dtype.names or [""] * len(columns))

    def iter_batches() -> Iterator[Batch]:
        step = get_batch_row_count(len(columns))
        for start in range(0, len(array), step):
            cells = [_convert_to_arrow(column[start : start + step]) for column in columns]
            yield Batch(pa.table(cells, column_names), np.arange(len(cells[0])) + start + 1)

    return Table(column_names, iter_batches(), "NumPy array")


def _convert_to_arrow(values: np.ndarray) -> pa.Array:
    """Arrow accepts neither a foreign byte order nor every float width."""
    dtype = {"f": np.float64, "S": str}.get(values.dtype.kind, values.dtype.newbyteorder("="))
    return pa.array(values.astype(dtype), from_pandas=True)
