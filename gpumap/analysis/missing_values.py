"""The treatment of missing values by `gpumap fit` and `gpumap transform`."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from gpumap.mapping.columns import is_sparse
from gpumap.utils.formatting import format_count, format_list

MIN_ROWS = 10
_MAX_SKIPPED_FRACTION = 0.1
_ACTIONS = {
    "skip": "left with empty coordinates",
    "impute": "imputed from the other features",
    "median": "imputed with medians",
}


def select_training_rows(
    X: Any, feature_names: Sequence[str], categorical_names: Container[str], missing: str | None
) -> tuple[np.ndarray, str, list[str]]:
    """Decide whether the rows with a missing number are skipped or imputed.

    Parameters
    ----------
    X : ndarray or CSR matrix of shape (n_rows, n_features)
        The features, with NaN for missing values.
    feature_names : sequence of str of length n_features
        Their names.
    categorical_names : container of str
        The features whose missing values do not make a row incomplete.
    missing : {"skip", "impute", "median"} or None
        None skips up to a tenth of the rows, and otherwise imputes.

    Returns
    -------
    row_mask : ndarray of shape (n_rows,)
        The rows to fit.
    missing : {"skip", "impute", "median"}
        The treatment.
    messages : list of str
        The counts of missing values, if there are any.
    """
    row_count = X.shape[0]
    if is_sparse(X):
        offsets = np.flatnonzero(np.isnan(X.data))
        rows, columns = np.searchsorted(X.indptr, offsets, "right") - 1, X.indices[offsets]
    else:
        rows, columns = np.nonzero(np.isnan(X))
    counts = np.bincount(columns, minlength=len(feature_names))
    if empty_names := [feature_names[i] for i in np.flatnonzero(counts == row_count).tolist()]:
        raise ValueError(f"there are no values in {format_list(empty_names)}")
    is_categorical = np.array([name in categorical_names for name in feature_names])
    is_complete = np.ones(row_count, bool)
    is_complete[rows[~is_categorical[columns]]] = False
    incomplete_count = row_count - int(is_complete.sum())
    details = _format_counts(feature_names, counts * ~is_categorical)
    summary = f"{format_count(incomplete_count, 'row')} with a missing value ({details})"
    has_enough_rows, hint = is_complete.sum() >= MIN_ROWS, ""
    if missing is None:
        is_few = has_enough_rows and incomplete_count <= _MAX_SKIPPED_FRACTION * row_count
        missing = "skip" if is_few else "impute"
        hint = "" if is_few else ", since they are too many to skip; --missing skip excludes them"
    elif missing == "skip" and not has_enough_rows:
        raise ValueError(f"--missing skip leaves fewer than {MIN_ROWS} rows: {summary}")
    messages = [f"{summary}, {_ACTIONS[missing]}{hint}."] if incomplete_count else []
    if details := _format_counts(feature_names, counts * is_categorical):
        messages.append(f"Missing categories ({details}) are imputed.")
    return is_complete | (missing != "skip"), missing, messages


def _format_counts(names: Sequence[str], counts: np.ndarray) -> str:
    indices = [index for index in np.argsort(-counts, kind="stable")[:11] if counts[index]]
    details = ", ".join(f"{format_list([names[i]])}: {counts[i]:,}" for i in indices[:10])
    return details + ", ..." * (len(indices) > 10)
