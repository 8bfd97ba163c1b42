"""Reading columns of data frames (pandas, Polars, Arrow), arrays, sparse matrices and AnnData.

Inputs are recognized by their attributes, so that none of those libraries is imported.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpumap.mapping.categories import format_cell, normalize_category
from gpumap.mapping.transforms import CategoricalTransform, ColumnTransform
from gpumap.utils.sequences import find_duplicates


def is_anndata(X: Any) -> bool:
    return hasattr(type(X), "var_names")


def is_sparse(X: Any) -> bool:
    return hasattr(type(X), "tocsr")


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def convert_to_dense(values: Any) -> np.ndarray:
    return values.toarray() if is_sparse(values) else values


def get_matrix(X: Any) -> Any:
    """Return the matrix of an AnnData, loaded if it is backed by a file; otherwise X."""
    if not is_anndata(X):
        return X
    if X.X is None:
        raise ValueError("the AnnData has no matrix X; assign one of its layers to X")
    return X.X.to_memory() if hasattr(X.X, "to_memory") else X.X


def get_labels(X: Any) -> list[Any]:
    if is_anndata(X):
        return list(X.var_names)
    # An Arrow table's `columns` are its arrays.
    return list(X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ()))


def get_column_names(X: Any) -> tuple[str, ...] | None:
    """Return the column labels as strings; None for an array or for the labels 0, 1, 2, ..."""
    labels = get_labels(X)
    return None if labels == list(range(len(labels))) else tuple(map(str, labels))


def is_matched_by_name(X: Any, names: Sequence[str] | None) -> bool:
    """Return whether X has named columns. Labels 0, 1, 2, ... count only if they are `names`."""
    if names is None:
        return False
    return get_column_names(X) is not None or set(names) <= set(map(str, get_labels(X)))


def get_column(X: Any, index: int) -> Any:
    """Return the column of a data frame or a matrix at `index`, in its own type."""
    if hasattr(type(X), "iloc"):
        return X.iloc[:, index]
    if is_frame(X):
        return X[get_labels(X)[index]] if hasattr(X, "to_series") else X.column(index)
    return X[:, [index]].toarray()[:, 0] if is_sparse(X) else X[:, index]


def read_columns(
    X: Any,
    column_names: Sequence[str] | None,
    indices: Sequence[int],
    feature_names: Sequence[str],
    transforms: Sequence[ColumnTransform | None],
) -> Any:
    """Read the training columns `indices` of X as numbers or category codes, NaN if missing.

    `column_names`, `feature_names` and `transforms` describe all training columns. The result is
    float64 of shape (n_rows, len(indices)), and is a CSR matrix if X is sparse.
    """
    is_named = is_matched_by_name(X, column_names)
    positions = _find_columns(X, [feature_names[i] for i in indices]) if is_named else list(indices)
    if not is_frame(X := get_matrix(X)):
        X = X if is_sparse(X) else convert_to_array(X)
    if not is_named and (len(X.shape) != 2 or X.shape[1] != len(feature_names)):
        raise ValueError(f"X must have shape (rows, {len(feature_names)}), got {X.shape}")
    X = X.tocsr() if is_sparse(X) else X
    has_categories = any(isinstance(transforms[i], CategoricalTransform) for i in indices)
    if not is_frame(X) and X.dtype.kind in "biuf" and not has_categories:
        selected = X if positions == list(range(X.shape[1])) else X[:, positions]
        return selected.astype(np.float64, copy=False)
    values = np.zeros((X.shape[0], len(indices)), order="F")
    for output, (position, index) in enumerate(zip(positions, indices, strict=True)):
        if isinstance(transform := transforms[index], CategoricalTransform):
            cell_indices, cells = factorize_column(get_column(X, position))
            values[:, output] = np.array([*map(transform.get_code, cells), math.nan])[cell_indices]
        elif transform is not None:
            values[:, output] = convert_to_numbers(get_column(X, position), feature_names[index])
    return values


def factorize_column(column: Any) -> tuple[np.ndarray, Sequence[Any]]:
    """Return each row's index into the distinct cells, or -1 for a null, and those cells."""
    if hasattr(column, "factorize"):
        indices, cells = column.factorize()
        return indices, list(np.asarray(cells))
    if hasattr(column, "to_arrow"):
        column = column.to_arrow()
    if hasattr(column, "dictionary_encode"):
        column = column.combine_chunks() if hasattr(column, "chunks") else column
        encoded = column.dictionary_encode()
        cells = encoded.dictionary
        # A float32 keeps its type, and so its shortest text.
        cells = cells.to_pylist() if cells.null_count else cells.to_numpy(zero_copy_only=False)
        return encoded.indices.cast("int64").fill_null(-1).to_numpy(), list(cells)
    index_by_text: dict[str | None, int] = {}
    texts = map(format_cell, column)
    indices = [index_by_text.setdefault(text, len(index_by_text)) for text in texts]
    return np.array(indices, np.intp), list(index_by_text)


def parse_number(cell: Any) -> float:
    """Convert a cell to a number: NaN if it is missing, and 1 or 0 if it is a boolean."""
    if isinstance(cell, float | np.floating):
        return float(cell)
    text = format_cell(cell)
    return math.nan if text is None else float(normalize_category(text))


def convert_to_numbers(column: Any, name: str) -> np.ndarray:
    """Convert a column to float64, with NaN for missing values."""
    array = np.asarray(column)
    # NumPy would convert a datetime to its tick count, or discard an imaginary part.
    if array.dtype.kind in "mMc":
        raise ValueError(f"column {name!r} is not all numbers: its dtype is {array.dtype}")
    try:
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        try:
            return np.fromiter(map(parse_number, array), np.float64, len(array))
        except ValueError as error:
            raise ValueError(f"column {name!r} is not all numbers: {error}") from None


def convert_to_array(X: Any) -> np.ndarray:
    array = np.asarray(X)
    # In a list of rows with some text, NumPy would convert None and the numbers to text too.
    return np.asarray(X, object) if array.dtype.kind in "US" else array


def _find_columns(X: Any, names: Sequence[str]) -> list[int]:
    labels = list(map(str, get_labels(X)))
    index_by_name = {name: index for index, name in enumerate(labels)}
    if missing := [name for name in names if name not in index_by_name]:
        raise ValueError(f"the formulas need these missing columns: {missing}")
    if duplicates := [name for name in find_duplicates(labels) if name in names]:
        raise ValueError(f"duplicate column names: {duplicates}")
    return [index_by_name[name] for name in names]
