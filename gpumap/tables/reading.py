"""Opening a table file of any registered format."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from gpumap.tables.header import apply_header
from gpumap.tables.readers import load_reader
from gpumap.tables.source import Source
from gpumap.tables.table import RawTable, Table
from gpumap.tables.transposition import transpose_table


@contextmanager
def open_table(source: Source) -> Iterator[Table]:
    """Open a table file.

    Parameters
    ----------
    source : Source
        The path and the read options.

    Yields
    ------
    Table
        The column names and an iterator of batches.

    Raises
    ------
    ValueError
        If the file is invalid. The path is prefixed to its message, and to that of any
        `ValueError` raised in the `with` block.
    """
    with prefix_errors(source.path):
        table = load_reader(source.path)(source)
        if isinstance(table, RawTable):
            table = apply_header(table, source.header)
        yield transpose_table(table) if source.transpose else table


@contextmanager
def prefix_errors(path: Path) -> Iterator[None]:
    """Check that `path` is a file with content, and prefix it to the errors of reading it."""
    try:
        if not path.stat().st_size or not path.is_file():
            raise ValueError("the file is empty" if path.is_file() else "not a regular file")
        yield
    except UnicodeError as error:
        raise ValueError(f"{path}: {error}; pass --encoding") from None
    except (ValueError, csv.Error, pa.ArrowException) as error:
        raise ValueError(f"{path}: {error}") from None
