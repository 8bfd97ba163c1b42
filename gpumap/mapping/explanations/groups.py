"""Explanations of groups of rows: a rule for each, and the columns that move two apart."""

from typing import Any

import numpy as np
import pandas as pd

from gpumap.mapping import columns
from gpumap.mapping.explanations.contributions import average_contributions
from gpumap.mapping.explanations.graph import FormulaGraph
from gpumap.mapping.explanations.rules import RuleFinder
from gpumap.mapping.view import MappingView
from gpumap.utils.escaping import replace_control_characters
from gpumap.utils.formatting import format_count

MAX_GROUPS = 1000
POOR_FIT_NOTE, ALL_ROWS_NOTE = "no short rule fits", "all rows"
# A rule fits if it has this F1, and closes half of the gap from the F1 of selecting all rows to 1.
_MIN_F1 = 0.7
# By that limit, only a group with over two thirds of the rows has a poor rule with this F1.
_MIN_MAJORITY_F1 = 0.9


def read_groups(X: Any, groups: Any, row_count: int) -> tuple[np.ndarray, list[Any]]:
    """Return each row's index into the sorted labels, or -1, and those labels."""
    labels = read_row_values(X, groups, row_count, "groups")
    if labels.dtype.kind == "b" and not isinstance(groups, str):
        if not (mask := labels.to_numpy(bool, na_value=False)).any():
            raise ValueError("groups selects no row; expected at least one True")
        return mask.astype(np.intp) - 1, [True]
    codes, distinct = labels.factorize(sort=True)
    if len(distinct) > MAX_GROUPS:
        raise ValueError(
            f"groups has {len(distinct):,} distinct labels, expected at most {MAX_GROUPS:,}; "
            "bin a continuous column first"
        )
    return codes, list(distinct)


def read_row_values(X: Any, values: Any, row_count: int, parameter: str) -> pd.Series:
    """Return one value per row of X, from a column name or an array-like.

    A Series is aligned with a pandas X whose index has the same labels; otherwise by position.
    """
    if isinstance(values, str):
        table = X.obs if columns.is_anndata(X) else X
        if values not in (names := columns.get_column_names(table) or ()):
            raise ValueError(f"{parameter}={values!r} is not a column of X")
        values = columns.get_column(table, names.index(values))
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if np.shape(values) != (row_count,):
        raise ValueError(
            f"{parameter} must have one value per row, shape ({row_count},), got {np.shape(values)}"
        )
    if isinstance(values, pd.Series) and isinstance(X, pd.DataFrame):
        is_permuted = not values.index.equals(X.index) and values.index.is_unique
        if is_permuted and X.index.isin(values.index).all():
            return values.reindex(X.index)
    return pd.Series(values)


def explain_groups(
    mapping: MappingView, X: Any, codes: np.ndarray, labels: list[Any], excluded: str | None
) -> pd.DataFrame:
    """Return the table of `Mapping.explain_groups`. No rule reads the column `excluded`."""
    positions = {name: index for index, name in enumerate(mapping.feature_names)}
    if columns.is_matched_by_name(X, mapping.column_names):
        names = map(str, columns.get_labels(X))
        positions = {name: index for index, name in enumerate(names) if name in positions}
    positions = {name: index for name, index in positions.items() if name != excluded}
    if not columns.is_frame(X := columns.get_matrix(X)):
        X = X.tocsr() if columns.is_sparse(X) else columns.convert_to_array(X)
    records = []
    finder = RuleFinder(X, positions, codes) if labels else None
    for code, label in enumerate(labels):
        assert finder is not None
        rule, is_member = finder.find_rule(code), codes == code
        row_count, selected_count = int(is_member.sum()), int(rule.mask.sum())
        hit_count = int((rule.mask & is_member).sum())
        precision, recall = hit_count / max(selected_count, 1), hit_count / row_count
        trivial_f1 = 2 * row_count / (row_count + len(codes))
        note = POOR_FIT_NOTE * (_compute_f1(precision, recall) < max(_MIN_F1, (1 + trivial_f1) / 2))
        note = ALL_ROWS_NOTE if row_count == len(codes) else note
        records.append((label, row_count, rule.query, precision, recall, note))
    return pd.DataFrame(
        records, columns=["group", "row_count", "rule", "precision", "recall", "note"]
    )


def format_groups(groups: pd.DataFrame, limit: int | None = 20) -> str:
    """Format groups and their rules for a terminal.

    Parameters
    ----------
    groups : pandas.DataFrame
        The result of `Mapping.explain_groups`.
    limit : int or None, default=20
        The maximum number of groups to list.

    Returns
    -------
    str
        One or two lines for each group.
    """
    lines = []
    for group in groups.iloc[:limit].itertuples():
        title = f"Group {group.group} ({format_count(group.row_count, 'row')})"
        # Only an exact rule is printed as 100%.
        precision, recall = (
            min(round(100 * each), 99 + (each == 1)) for each in (group.precision, group.recall)
        )
        scores = f"precision {precision}%, recall {recall}%"
        if group.note == ALL_ROWS_NOTE:
            lines.append(f"{title}: every row, so there is nothing to separate it from")
        elif group.note and _compute_f1(group.precision, group.recall) >= _MIN_MAJORITY_F1:
            # These scores come from the group's size, and would read as those of a good rule.
            lines.append(f"{title}: most of the rows; {group.note}")
        elif group.note:
            lines += [f"{title}: {group.note}; the best has {scores}", f"  {group.rule}"]
        else:
            lines += [f"{title}: {scores}", f"  {group.rule}"]
    if limit is not None and len(groups) > limit:
        lines.append(f"and {format_count(len(groups) - limit, 'more group')}")
    return "\n".join(map(replace_control_characters, lines)) or "No groups."


def _compute_f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall or 1)


def read_selection(X: Any, selection: Any, row_count: int, parameter: str) -> np.ndarray:
    """Return the indices of the rows that the boolean mask `selection` selects."""
    mask = read_row_values(X, selection, row_count, parameter)
    if mask.dtype.kind != "b":
        raise ValueError(f"{parameter} must be a boolean mask, got dtype {mask.dtype}")
    return np.flatnonzero(mask.to_numpy(bool, na_value=False))


def compare_groups(graph: FormulaGraph, first: Any, second: Any) -> pd.DataFrame:
    """Return the table of `Mapping.compare_groups`, for two results of `read_columns`."""
    mapping = graph.mapping
    shifts = average_contributions(graph, first, "first")[0]
    shifts -= average_contributions(graph, second, "second")[0]
    direction = shifts.sum(axis=1)
    table = pd.DataFrame(shifts.T, columns=mapping.axis_names)
    table.insert(0, "feature", mapping.features_used)
    table.insert(1, "share", direction @ shifts / (direction @ direction or 1.0))
    table["first"], table["second"] = (
        _summarize_columns(mapping, each) for each in (first, second)
    )
    table = table[shifts.any(axis=0)]
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _summarize_columns(mapping: MappingView, values: Any) -> pd.Series:
    """Return the median or the most frequent category of each used column."""
    summaries: list[Any] = []
    values = values.tocsc() if columns.is_sparse(values) else values
    for position, index in enumerate(mapping.used_indices):
        cells = columns.get_column(values, position)
        cells = cells[~np.isnan(cells)]
        if (categories := getattr(mapping.scaling.transforms[index], "categories", None)) is None:
            summaries.append(float(np.median(cells)) if len(cells) else np.nan)
        else:
            counts = np.bincount(cells.astype(np.intp) + 1, minlength=1)
            summaries.append((None, *categories)[counts.argmax()])
    return pd.Series(summaries)
