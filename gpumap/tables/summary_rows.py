"""Detecting rows that summarize the others, such as totals, means and standard deviations."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumap.tables.arrow_types import CATEGORY_TYPE, cast_to_text, is_text
from gpumap.tables.table import Batch

# The number of trailing numeric rows that are compared with the others even without a caption.
_FOOTER_ROW_COUNT = 8
# A sample of the columns and of the captioned rows bounds the time.
_MAX_COLUMNS, _MAX_CAPTIONED_ROWS = 50, 20
_MAX_CHANCE, _MAX_LEVELS = 1e-5, 8
# A row of data is often the sum of fewer rows.
_MIN_BODY_ROWS = 8
_CAPTION_PATTERN = (
    r"\b((sub)?totals?|sum|summe|gesamt|mean|average|avg|mittelwert|moyenne|media|median|overall|sd"
    r"|std|stdev|stddev|deviation|sem?|variance|var|min|minimum|max|maximum|count)\b"
)
_STATISTICS: dict[str, Callable[..., Any]] = {
    "total": np.nansum,
    "mean": np.nanmean,
    "standard deviation": partial(np.nanstd, ddof=1),
    "population standard deviation": np.nanstd,
    "median": np.nanmedian,
    "minimum": np.nanmin,
    "maximum": np.nanmax,
    "variance": partial(np.nanvar, ddof=1),
    "standard error": lambda X, axis: np.nanstd(X, axis, ddof=1) / np.sqrt(len(X)),
    "count": lambda X, axis: (~np.isnan(X)).sum(axis),
}
# A row of data can equal the other statistics, so those need a caption.
_UNCAPTIONED_STATISTICS = list(_STATISTICS)[:4]


def check_no_summary_rows(features: dict[str, np.ndarray], batch: Batch) -> None:
    """Reject rows that hold a statistic of the other rows, or of the rows directly above.

    Parameters
    ----------
    features : dict of str to ndarray of shape (n_rows,)
        The feature values. Only those of type float are compared.
    batch : Batch
        All columns of the same rows. Its text may hold captions, such as "Mean".

    Raises
    ------
    ValueError
        If there is such a row. The message names each row and its statistic.
    """
    names = [name for name, values in features.items() if values.dtype != object]
    if not names:
        return
    X = np.column_stack([features[name] for name in names[:: len(names) // _MAX_COLUMNS + 1]])
    # Not `drop_columns`, which is quadratic in the number of columns.
    other_cells = batch.cells.select(sorted(set(batch.cells.column_names).difference(names)))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        statistics = _find_footer_rows(X) | _find_captioned_rows(X, other_cells)
    if statistics:
        rows = ", ".join(
            f"row {batch.row_numbers[index]} is the {statistics[index]}"
            for index in sorted(statistics)
        )
        raise ValueError(f"{rows} of other rows; delete every summary row")


def _find_footer_rows(X: np.ndarray) -> dict[int, str]:
    # The footer may start at any of these rows, with a note before or after a statistic.
    for start in np.flatnonzero(~np.isnan(X).all(axis=1))[-_FOOTER_ROW_COUNT:]:
        if start >= _MIN_BODY_ROWS and (
            matches := _match_rows(X[start:], X[:start], has_caption=False)
        ):
            return {start + index: name for index, name in matches.items()}
    return {}


def _find_captioned_rows(X: np.ndarray, cells: pa.Table) -> dict[int, str]:
    has_caption = np.zeros(len(X), bool)
    for column in cells.columns:
        if is_text(column) or column.type == CATEGORY_TYPE:
            mask = pc.match_substring_regex(
                cast_to_text(column), _CAPTION_PATTERN, ignore_case=True
            )
            mask = mask.fill_null(False).to_numpy()
            # A frequent caption, such as the rating "Average", is a category.
            has_caption |= mask & (mask.mean() <= 1 / 3)
    indices, data_indices = np.flatnonzero(has_caption), np.flatnonzero(~has_caption)
    if not len(indices) or len(data_indices) < 2:
        return {}
    checked = indices[-_MAX_CAPTIONED_ROWS:]
    matches = _match_rows(X[checked], X[data_indices], has_caption=True)
    statistics = {checked[index]: name for index, name in matches.items()}
    # A subtotal summarizes the rows since the previous caption.
    for index in set(checked) - set(statistics):
        end = data_indices[data_indices < index].max(initial=-1) + 1
        start = indices[indices < end].max(initial=-1) + 1
        if end - start > 2 and (matches := _match_rows(X[[index]], X[start:end], True)):
            statistics[index] = matches[0]
    return statistics


def _match_rows(rows: np.ndarray, body: np.ndarray, has_caption: bool) -> dict[int, str]:
    """Return the statistic of `body` that each of `rows` equals, by index, if there is one."""
    value_counts, deviations = (~np.isnan(rows)).sum(axis=1), np.nanstd(body, axis=0)
    tolerances = _get_rounding_errors(rows)
    # In a column of a few levels, a row of data can be exactly at the mean.
    is_continuous = (
        has_caption or (np.diff(np.sort(body[:1000], axis=0), axis=0) > 0).sum(axis=0) > _MAX_LEVELS
    )
    matches: dict[int, str] = {}
    for name in _STATISTICS if has_caption else _UNCAPTIONED_STATISTICS:
        statistic = _STATISTICS[name](body, axis=0)
        is_equal = np.abs(rows - statistic) <= tolerances
        if name == "total":
            is_equal = np.isclose(rows, statistic, rtol=1e-3, atol=0)
            is_equal &= np.abs(rows) > np.nanmax(np.abs(body), axis=0, initial=0)
            if not has_caption:
                # In a doubling series, every value is nearly the sum of the earlier ones.
                is_equal &= ~np.isclose(2 * body[-1], statistic, rtol=5e-3, atol=0)
            is_match = is_equal.sum(axis=1) > value_counts / 2
        elif name in ("minimum", "maximum", "median", "count"):
            # On a rating scale, many rows of data have these values, and one may be named "Max".
            frequencies = np.maximum((body == statistic).mean(axis=0), 1 / len(body))
            chances = np.where(is_equal, frequencies, 1).prod(axis=1)
            is_match = (is_equal.sum(axis=1) >= 0.9 * value_counts) & (chances < 1e-3)
        else:
            # The chance that a value of a data row is so near. Zeros are common in sparse data.
            is_evidence = is_equal & is_continuous & (rows != 0) & (tolerances < 0.1 * deviations)
            chances = np.where(is_evidence, tolerances / deviations, 1).prod(axis=1)
            is_match = (is_equal.sum(axis=1) >= 0.75 * value_counts) & (
                chances < (0.01 if has_caption else _MAX_CHANCE)
            )
        matches = dict.fromkeys(np.flatnonzero(is_match).tolist(), name) | matches
    return matches


def _get_rounding_errors(values: np.ndarray) -> np.ndarray:
    """Return half a unit in the last decimal place of each value, up to the sixth."""
    errors = np.full(values.shape, 0.5e-6)
    for decimals in range(5, -1, -1):
        errors[values == values.round(decimals)] = 0.5 * 10.0**-decimals
    return errors + 1e-7 * np.abs(values)
