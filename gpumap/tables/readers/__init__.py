"""The registry of file formats.

To add a format, write a module in this package with `read_file(source)`, and add its suffixes to
`_MODULES_BY_SUFFIX`. It returns a `Table` if the format stores column names, and otherwise a
`RawTable`, whose header is then detected.
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from gpumap.tables.readers.compression import is_compressed
from gpumap.tables.source import Source
from gpumap.tables.table import RawTable, Table

Reader = Callable[[Source], RawTable | Table]

# Module names, so that only the libraries of the file's format are imported.
_MODULES_BY_SUFFIX = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
    ".npy": "array",
    ".arff": "weka",
    ".h5ad": "annotated",
}
_DEFAULT_MODULE = "delimited"
# The other formats need random access, so they cannot be read from a compressed stream.
_TEXT_MODULES = ("delimited", "weka")


def load_reader(path: Path) -> Reader:
    """Import and return the reader for the suffix of `path`."""
    suffix = (Path(path.stem) if is_compressed(path) else path).suffix.lower()
    module_name = _MODULES_BY_SUFFIX.get(suffix, _DEFAULT_MODULE)
    if is_compressed(path) and module_name not in _TEXT_MODULES:
        raise ValueError(f"a {suffix} file cannot be read while compressed; decompress it")
    return import_module(f"{__name__}.{module_name}").read_file
