"""Tables from files that a data set's `pinned` key fixes by repository, commit and SHA-256."""

import io
import os
from functools import partial
from pathlib import PurePosixPath

import pandas as pd

from gpumap.harness.config.models.dataset import ColumnPatterns, PinnedConfig, PinnedFile
from gpumap.harness.datasets.cache import CacheEntry
from gpumap.harness.errors import HarnessError

_DEFAULT_HOST = "https://raw.githubusercontent.com"


def list_cache_entries(pinned: PinnedConfig) -> list[CacheEntry]:
    return [CacheEntry(PurePosixPath(each.path).name, each.sha256) for each in pinned.files]


def read_table(pinned: PinnedConfig) -> pd.DataFrame:
    """The files' features side by side, then the label."""
    views = []
    for file, entry in zip(pinned.files, list_cache_entries(pinned), strict=True):
        parse = _PARSERS.get(PurePosixPath(entry.name).suffix, _parse_csv)
        content = entry.load(partial(_download_pinned_file, pinned, file))
        try:
            views.append(parse(content))
        except Exception as error:  # each parser has its own exception types
            raise HarnessError(f"cannot parse {entry.name}: {error!r}") from error
    table = pd.concat([*(view.iloc[:, :-1] for view in views), views[0].iloc[:, -1]], axis=1)
    return apply_reference_names(table, pinned)


def apply_reference_names(table: pd.DataFrame, pinned: PinnedConfig) -> pd.DataFrame:
    """`table`, whose last column is the label, with the names in `columns` and `classes`."""
    names = []
    for column in pinned.columns:
        if isinstance(column, ColumnPatterns):
            numbers = range(1, column.count + 1)
            names += [each.format(number) for number in numbers for each in column.patterns]
        else:
            names.append(column)
    if table.shape[1] - 1 != len(names):
        raise HarnessError(f"it has {table.shape[1] - 1} features, expected {len(names)}")
    table = table.set_axis([*names, "class"], axis=1)
    if classes := pinned.classes:
        table["class"] = table["class"].map(lambda value: classes.get(str(value), value))
    return table


def _download_pinned_file(pinned: PinnedConfig, file: PinnedFile) -> bytes:
    from gpumap.harness.datasets.download import download_file

    host = (os.environ.get("GPUMAP_DATA_MIRROR") or _DEFAULT_HOST).rstrip("/")
    url = f"{host}/{pinned.repository}/{pinned.commit}/{file.path}"
    return download_file(url, f"sha256:{file.sha256}")


def _parse_csv(content: bytes) -> pd.DataFrame:
    """Skips the header. Unlike that of pandas 2, Arrow's float parser rounds correctly."""
    from pyarrow import csv

    options = csv.ReadOptions(skip_rows=1, autogenerate_column_names=True)
    return csv.read_csv(io.BytesIO(content), options).to_pandas()


def _parse_data(content: bytes) -> pd.DataFrame:
    """CSV whose first line starts with classFirst or classLast."""
    table = _parse_csv(content)
    return table.iloc[:, [*range(1, table.shape[1]), 0]] if content[:10] == b"classFirst" else table


def _parse_mat(content: bytes) -> pd.DataFrame:
    from scipy.io import loadmat

    arrays = loadmat(io.BytesIO(content))
    return pd.DataFrame(arrays["X"]).assign(label=arrays["Y"].ravel())


_PARSERS = {".data": _parse_data, ".mat": _parse_mat}
