"""`gpumap.write_report`: the page for a model and rows that are in memory."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import check_is_fitted

from gpumap.analysis.groups import find_map_groups
from gpumap.analysis.page.columns import read_annotations
from gpumap.analysis.report import render_report
from gpumap.analysis.report_input import (
    FrontPoint,
    ReportInput,
    ScoringSetup,
    get_fidelity,
    list_front_points,
    read_identifiers,
    take_rows,
)
from gpumap.estimators.base import MappingTransformer
from gpumap.mapping import Mapping, columns
from gpumap.mapping.explanations.groups import read_row_values
from gpumap.preprocessing.preprocessor import Preprocessor
from gpumap.preprocessing.training_columns import read_training_columns
from gpumap.tables.labels import parse_labels
from gpumap.tables.table import Batch
from gpumap.utils.files import write_atomically
from gpumap.utils.formatting import format_count


def write_report(
    model: Any,
    X: Any,
    path: str | os.PathLike[str],
    labels: Any = None,
    *,
    identifiers: Any = None,
) -> None:
    """Write the interactive page of a map, as one HTML file that needs no network.

    The page holds the numeric and categorical columns of X. Rows are numbered by position, from 0.
    A row without coordinates is left out, and counted.

    Parameters
    ----------
    model : CompactGPUMAP, GPUMAP or Mapping
        A fitted estimator or a loaded mapping. Only one with `front_` has a choice of sizes.
    X : {array-like, sparse matrix, data frame, AnnData} of shape (n_rows, n_features)
        Raw rows, as for `Mapping.transform`. A data frame's other columns, and `obs`, can color
        the map.
    path : str or path-like
        The file to create or to replace atomically.
    labels : array-like of shape (n_rows,) or str, default=None
        Classes or numbers that color and score the map, or the name of a column of X or of `obs`.
    identifiers : array-like of shape (n_rows,) or str, default=None
        The names of the rows, in the format of `labels`. By default the page holds no index,
        identifier or free text, except in a column that the formulas read.

    Raises
    ------
    TypeError
        If `model` has another type.
    ValueError
        If X lacks a used column or has under 2 rows with coordinates, or if `labels` or
        `identifiers` does not match X.
    """
    mapping, front = _get_mappings(model)
    X = _convert_rows(X, mapping)
    embedding = mapping.transform(X)
    row_indices = np.flatnonzero(np.isfinite(embedding).all(axis=1))
    if len(row_indices) < 2:
        raise ValueError(
            f"X must have at least 2 rows with coordinates, got {len(row_indices)} of "
            f"{len(embedding):,}"
        )
    messages = ["Rows are numbered by their position in X, from 0."]
    if skipped_count := len(embedding) - len(row_indices):
        messages.append(f"Not shown: {format_count(skipped_count, 'row')} without coordinates.")

    label = _select_column(X, labels, "labels", "label", row_indices)
    identifier = _select_column(X, identifiers, "identifiers", "id", row_indices)
    X = take_rows(X, row_indices) if skipped_count else X
    used_names = {name for each in front if each.mapping for name in each.mapping.features_used}
    given_names = {each[0] for each in (label, identifier) if each}
    features, annotations = _split_columns(X, mapping, used_names, given_names, row_indices)
    report = ReportInput(
        format_count(len(row_indices), "row"),
        mapping,
        front,
        features,
        embedding[row_indices],
        annotations,
        label and (label[0], parse_labels(label[1])),
        identifier and (identifier[0], read_identifiers(identifier[1])),
        messages,
    )
    html, _ = render_report(report, _build_scoring_setup(model, X), find_map_groups(report))
    write_atomically(path, html)


def _get_mappings(model: Any) -> tuple[Mapping, list[FrontPoint]]:
    if isinstance(model, Mapping):
        return model, [FrontPoint(model.n_nodes, None, model)]
    if not isinstance(model, MappingTransformer):
        raise TypeError(
            f"model must be a CompactGPUMAP, a GPUMAP or a Mapping, got {type(model).__name__}"
        )
    check_is_fitted(model, "mapping_")
    return model.mapping_, list_front_points(model, lambda mapping: mapping)


def _convert_rows(X: Any, mapping: Mapping) -> Any:
    """Return a pandas frame with string labels, an array, a CSR matrix or an AnnData."""
    if columns.is_anndata(X):
        return X.to_memory() if X.isbacked else X
    if columns.is_sparse(X):
        return X.tocsr()
    if columns.is_frame(X):
        frame = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        if columns.is_matched_by_name(frame, mapping.column_names):
            return frame.rename(columns=str)
        X = frame.to_numpy()
    array = np.asarray(X)
    return np.asarray(X, object) if array.dtype.kind in "US" else array


def _select_column(
    X: Any, cells: Any, parameter: str, default_name: str, row_indices: np.ndarray
) -> tuple[str, pa.ChunkedArray] | None:
    if cells is None:
        return None
    column = read_row_values(X, cells, X.shape[0], parameter)
    return str(column.name or default_name), _convert_to_arrow(column).take(row_indices)


def _split_columns(
    X: Any, mapping: Mapping, used_names: set[str], given_names: set[str], row_numbers: np.ndarray
) -> tuple[Any, Batch]:
    """Separate the features, without unused identifiers and text, from the other columns."""

    def build_batch(frame: pd.DataFrame, names: Sequence[Any]) -> Batch:
        cells = {str(name): _convert_to_arrow(frame[name]) for name in names}
        return Batch(pa.table(cells), row_numbers)

    if not isinstance(X, pd.DataFrame):
        obs = X.obs if columns.is_anndata(X) else pd.DataFrame()
        return X, build_batch(obs, [name for name in obs if name not in given_names])
    X = X.loc[:, ~X.columns.duplicated()]
    names = [name for name in X if name not in used_names | given_names]
    training_names = set(mapping.feature_names)
    unused = build_batch(X, [name for name in names if name in training_names])
    shown_names = used_names | {column.name for column in read_annotations(unused)}
    annotations = build_batch(X, [name for name in names if name not in training_names])
    return X[[name for name in X if name in shown_names]], annotations


def _convert_to_arrow(column: pd.Series) -> pa.ChunkedArray:
    """Convert categories and objects, which may have mixed types, to text."""
    if column.dtype.kind in "Oc":
        column = column.astype("string")
    array = pa.array(column, from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _build_scoring_setup(model: Any, X: Any) -> ScoringSetup:
    """Use an estimator's preprocessing if X has all its columns, or else fit the default one."""
    is_estimator = not isinstance(model, Mapping)
    names = (model.mapping_ if is_estimator else model).feature_names
    if isinstance(X, pd.DataFrame) or (columns.is_anndata(X) and set(names) & set(X.var_names)):
        present_names = set(columns.get_labels(X))
        selected_names = [name for name in names if name in present_names]
        X = X[:, selected_names] if columns.is_anndata(X) else X[selected_names]

    def compute_matrix(row_indices: np.ndarray) -> Any:
        rows = take_rows(X, row_indices)
        if is_estimator and X.shape[1] == len(names):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
                return model.preprocess(rows)
        training = read_training_columns(columns.get_matrix(rows), None)
        return Preprocessor(training, "auto", "auto").compute_neighbor_matrix(training.values)

    if not is_estimator:
        return ScoringSetup(compute_matrix)
    metric = getattr(model, "metric", "euclidean")
    return ScoringSetup(compute_matrix, 0, metric, model.n_neighbors, fidelity=get_fidelity(model))
