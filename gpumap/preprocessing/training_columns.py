"""Reading training data: each column is numeric, categorical or ignored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from gpumap.mapping import columns
from gpumap.mapping.transforms import CategoricalTransform, ColumnTransform, NumericTransform
from gpumap.preprocessing.text_columns import count_categories, has_categorical_counts
from gpumap.utils.sequences import find_duplicates

_UNSCALED = NumericTransform(0.0, 1.0)
# Prefixes of the type names of pandas, Polars and Arrow.
_TEMPORAL_TYPES = ("date", "time", "duration", "period", "interval")
_IGNORED_TYPES = (*_TEMPORAL_TYPES, "list", "large_list", "fixed_size", "array", "struct", "map")
# A text column with more distinct numbers than this is a numeric column with invalid cells.
_MAX_NUMERIC_CATEGORIES = 10


@dataclass(frozen=True)
class TrainingColumns:
    """The training data as numbers and category codes, with NaN for missing values."""

    column_names: tuple[str, ...] | None
    feature_names: Sequence[str]
    values: Any  # (n_rows, n_columns), an array or a CSC matrix
    # None for an ignored column. A numeric column's transform is not fitted yet.
    transforms: Sequence[ColumnTransform | None]

    def get_cells(self, index: int) -> np.ndarray:
        """Return a column, without its implicit zeros."""
        if not sparse.issparse(self.values):
            return self.values[:, index]
        return self.values.data[slice(*self.values.indptr[index : index + 2])]

    def get_rows(self, index: int, mask: np.ndarray) -> np.ndarray:
        """Return the row indices of `get_cells(index)[mask]`."""
        if not sparse.issparse(self.values):
            return np.flatnonzero(mask)
        return self.values.indices[slice(*self.values.indptr[index : index + 2])][mask]


def read_training_columns(X: Any, column_names: tuple[str, ...] | None) -> TrainingColumns:
    """Read a data frame, or a two-dimensional array or sparse matrix."""
    indices = range(X.shape[1])
    names = column_names or [f"x{index}" for index in indices]
    if duplicates := find_duplicates(names):
        raise ValueError(f"duplicate column names: {duplicates}")
    transforms: list[ColumnTransform | None] = [_UNSCALED] * len(names)
    if columns.is_frame(X) or X.dtype.kind not in "biuf":
        transforms = [_infer_transform(columns.get_column(X, i), names[i]) for i in indices]
    if sparse.issparse(X):
        values = sparse.csc_matrix(X, dtype=np.float64, copy=True)
        values.sum_duplicates()
    else:
        values = columns.read_columns(X, None, indices, names, transforms)
    training = TrainingColumns(column_names, names, values, transforms)
    for index in indices:
        cells = training.get_cells(index)
        if np.isfinite(cells).all():
            continue
        if (is_infinite := np.isinf(cells)).any():
            raise ValueError(
                f"column {names[index]!r} holds infinity at row index "
                f"{training.get_rows(index, is_infinite)[0]}; expected finite numbers or NaN"
            )
        if np.isnan(cells).sum() == X.shape[0]:
            transforms[index] = None
    return training


def _infer_transform(column: Any, name: str) -> ColumnTransform | None:
    type_name = str(column.type if hasattr(column, "chunks") else column.dtype).lower()
    if type_name.startswith(_IGNORED_TYPES):
        return None
    is_declared = type_name.startswith(("categor", "dictionary", "enum"))
    if not is_declared:
        try:
            columns.convert_to_numbers(column, name)
        except ValueError:
            if type_name.startswith("complex"):
                raise
        else:
            return _UNSCALED
    try:
        counts = count_categories(column)
    except TypeError:  # unhashable cells, such as lists
        return None
    number_counts = [count for text, count in counts.items() if _is_number(text)]
    is_mostly_numeric = 2 * sum(number_counts) > sum(counts.values())
    if not is_declared and is_mostly_numeric and len(number_counts) > _MAX_NUMERIC_CATEGORIES:
        invalid_text = next(text for text in counts if not _is_number(text))
        raise ValueError(
            f"column {name!r} is mostly numbers, but holds {invalid_text!r:.40}; replace such "
            "cells with NaN, or convert the column to a categorical dtype"
        )
    return CategoricalTransform(tuple(counts)) if has_categorical_counts(counts) else None


def _is_number(text: str) -> bool:
    try:
        columns.parse_number(text)
    except ValueError:
        return False
    return True
