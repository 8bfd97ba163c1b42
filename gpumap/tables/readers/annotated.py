"""The reader for AnnData's .h5ad format: a matrix, with a table that annotates its rows."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from gpumap.tables.column_names import match_columns, normalize_names
from gpumap.tables.limits import check_cell_count, check_column_count
from gpumap.tables.source import Source
from gpumap.tables.table import Batch, Table, get_batch_row_count

DESCRIPTION = "AnnData"
_INDEX_NAME = "obs_names"


def read_file(source: Source) -> Table:
    """Return `obs` and the columns `source.matrix_columns` of X, whose rows are read lazily."""
    if source.matrix_columns is None:
        raise ValueError("an .h5ad file can only be the main input of gpumap fit or transform")
    adata = open_anndata(source)
    variable_names = list(adata.var_names)
    names = list(match_columns(variable_names, source.matrix_columns).values())
    indices = adata.var_names.get_indexer(names)
    annotations = read_annotations(adata)

    def iter_batches() -> Iterator[Batch]:
        with closing(adata.file):
            for start, values in _iter_row_blocks(adata.X, indices):
                cells = [*annotations.slice(start, len(values)).columns, *values.T.astype(float)]
                yield Batch(pa.table(cells, column_names), np.arange(len(values)) + start + 1)

    column_names = [*annotations.column_names, *names]
    return Table(column_names, iter_batches(), DESCRIPTION)


def _iter_row_blocks(matrix: Any, columns: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the first row index and the dense `columns` of each block of a backed matrix."""
    (row_count, column_count), storage = matrix.shape, getattr(matrix, "format", "dense")
    step = get_batch_row_count(column_count)
    if storage == "csc":  # a range of rows is spread over the whole file
        parts = [_read_compressed(matrix.group, i, i + 1, row_count) for i in columns]
        matrix = sparse.vstack([sparse.csr_matrix((0, row_count)), *parts]).T.tocsr()
    for start in range(0, max(row_count, 1), step):
        if storage == "csr":
            rows = _read_compressed(matrix.group, start, start + step, column_count)
            yield start, rows[:, columns].toarray()
        else:
            rows = matrix[start : start + step]
            yield start, rows.toarray() if storage == "csc" else rows[:, columns]


def _read_compressed(group: Any, start: int, stop: int, width: int) -> sparse.csr_matrix:
    """Read CSR rows or CSC columns. The slicing of anndata 0.12 fails with SciPy 1.17."""
    offsets = group["indptr"][start : stop + 1]
    data, indices = (group[name][offsets[0] : offsets[-1]] for name in ("data", "indices"))
    matrix = sparse.csr_matrix((data, indices, offsets - offsets[0]), (len(offsets) - 1, width))
    matrix.check_format()
    return matrix


def is_anndata_file(path: Path) -> bool:
    """Return whether `path` has the suffix of AnnData's format."""
    return path.suffix.lower() == ".h5ad"


def open_anndata(source: Source) -> Any:
    """Return the AnnData, with unique variable names and with X still in its open `file`."""
    if source.transpose:
        raise ValueError("--transpose does not apply to .h5ad, whose rows are observations")
    try:
        import anndata
    except ImportError:
        raise ValueError("reading .h5ad needs: pip install 'gp-umap[anndata]'") from None
    try:
        # The warnings concern older layouts and duplicate names.
        with warnings.catch_warnings(action="ignore"):
            adata = anndata.read_h5ad(source.path, backed="r")
            adata.var_names_make_unique()
        has_matrix = "X" in adata.file
    except Exception as error:  # h5py and anndata raise many types for a damaged file
        raise ValueError(f"the file is not a readable .h5ad file ({error})") from None
    if not has_matrix:
        raise ValueError("the file has no matrix X; assign one of its layers to X")
    check_column_count(adata.n_vars)
    return adata


def read_matrix(adata: Any) -> Any:
    """Load X as an array or as a CSR matrix, whichever keeps its storage."""
    if hasattr(adata.X, "to_memory"):
        check_cell_count(adata.X.group["data"].size)
        matrix = adata.X.to_memory()
        matrix.check_format()  # SciPy's kernels trust the indices
        return sparse.csr_matrix(matrix)
    check_cell_count(adata.n_obs * adata.n_vars)
    return adata.X[:]


def read_annotations(adata: Any) -> pa.Table:
    """Return the index and the columns of `obs`; a variable's name gets the suffix "_obs"."""
    columns = {adata.obs.index.name or _INDEX_NAME: adata.obs.index.to_series(), **adata.obs}
    names: Sequence[str] = [f"{n}_obs" if n in adata.var_names else str(n) for n in columns]
    return pa.table(list(map(_convert_to_arrow, columns.values())), normalize_names(names))


def _convert_to_arrow(column: pd.Series) -> pa.Array:
    array = pa.array(column, from_pandas=True)
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
