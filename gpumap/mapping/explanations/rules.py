"""Short rules on a table's own columns that describe groups of its rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpumap.mapping import columns
from gpumap.mapping.explanations.rule_conditions import (
    CategoryCondition,
    Condition,
    ThresholdCondition,
    is_literal,
    is_queryable,
    quote_column,
)
from gpumap.mapping.explanations.rule_search import (
    F1_TOLERANCE,
    MISSING_BIN,
    OTHER_BIN,
    BinCondition,
    RuleSearch,
)

# The search selects columns on a sample of about this many cells. Thresholds use all rows.
_SAMPLE_CELLS, _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS = 5_000_000, 4000, 50_000
_MIN_SAMPLE_ROWS_PER_GROUP = 100
# On a longer table, only the sample's best rule is fitted to all rows.
_MAX_ROWS_FOR_ALTERNATIVES = 200_000


class Rule(NamedTuple):
    """A query, and the mask of the rows that it selects."""

    query: str
    mask: np.ndarray


class RuleFinder:
    """Finds rules on the columns of X at `positions`, which are keyed by their names.

    `codes` has the group index of each row, or -1.
    """

    def __init__(self, X: Any, positions: dict[str, int], codes: np.ndarray) -> None:
        self._X, self._positions, self._codes = X, positions, codes
        self._rows, self._weights = _sample_rows(codes, len(positions))
        self._names: list[str] = []
        # For a numeric column, the lowest value of each bin; otherwise the category of each.
        self._labels: list[Any] = []
        bins = []
        sample = X[self._rows].tocsc() if columns.is_sparse(X) else None
        for name, position in positions.items():
            if sample is None:
                cells = self._get_cells(name)
                cells = cells if len(cells) == len(self._rows) else cells.iloc[self._rows]
            else:
                cells = pd.Series(columns.get_column(sample, position))
            if cells.dtype.kind not in "mMc":
                column_bins, labels = (_bin_numbers if _is_numeric(cells) else _bin_text)(cells)
                self._names.append(name)
                self._labels.append(labels)
                bins.append(column_bins)
        self._bins = np.array(bins, np.uint8).reshape(len(bins), len(self._rows))
        self._is_categorical = np.array([isinstance(each, list) for each in self._labels], bool)
        self._all_names = list(columns.get_column_names(X) or self._names)
        self._is_queryable: dict[int, bool] = {}

    def find_rule(self, group: int) -> Rule:
        """Return the rule with the highest F1 for the rows whose code is `group`."""
        is_member = self._codes == group
        while True:
            mask = is_member[self._rows]
            rules = RuleSearch(self._bins, self._is_categorical, self._weights, mask).find_rules()
            if all(self._check_column(each.column) for rule in rules for each in rule):
                break
        rule_count = 1 if len(is_member) > _MAX_ROWS_FOR_ALTERNATIVES else len(rules)
        conditions = max(
            (self._fit_conditions(rule, is_member) for rule in rules[:rule_count]),
            key=lambda each: _compute_score(each, is_member),
        )
        texts = (each.format_query() for each in _sort_conditions(conditions))
        query = " and ".join(texts) or self._format_tautology()
        return Rule(query, _compute_mask(conditions, len(is_member)))

    def _get_cells(self, name: str) -> pd.Series:
        column = columns.get_column(self._X, self._positions[name])
        if isinstance(column, np.ndarray):
            return pd.Series(column, copy=False).infer_objects()
        return column if isinstance(column, pd.Series) else column.to_pandas()

    def _check_column(self, column: int) -> bool:
        """Return whether a query can name the column. If not, exclude it from the search."""
        if column not in self._is_queryable:
            self._is_queryable[column] = is_queryable(self._names[column], self._all_names)
        if not self._is_queryable[column]:
            self._bins[column] = 0
        return self._is_queryable[column]

    def _format_tautology(self) -> str:
        names = (name for index, name in enumerate(self._names) if self._check_column(index))
        name = quote_column(next(names, "index"))
        return f"{name}.notna() or {name}.isna()"

    def _fit_conditions(
        self, rule: Sequence[BinCondition], is_member: np.ndarray
    ) -> list[Condition]:
        """Convert `rule` to conditions on raw values, with each threshold fitted to all rows."""
        conditions = [self._convert_condition(*each) for each in rule]
        for index, condition in enumerate(conditions):
            if isinstance(condition, ThresholdCondition):
                others = _compute_mask(conditions[:index] + conditions[index + 1 :], len(is_member))
                dtype = self._get_cells(condition.name).dtype
                dtype = getattr(dtype, "numpy_dtype", dtype).type if dtype.kind == "f" else float
                conditions[index] = condition.fit_threshold(others, is_member, dtype)
        for condition in list(conditions):
            remaining = [each for each in conditions if each is not condition]
            if _compute_score(remaining, is_member) >= _compute_score(conditions, is_member):
                conditions = remaining
        return conditions

    def _convert_condition(self, column: int, accepted: np.ndarray) -> Condition:
        name, labels = self._names[column], self._labels[column]
        cells, accepts_missing = self._get_cells(name), bool(accepted[MISSING_BIN])
        accepted = accepted[: len(labels)]
        if self._is_categorical[column]:
            listed = [labels[code] for code in np.flatnonzero(accepted != accepts_missing)]
            mask = cells.isin(listed).to_numpy(bool) != accepts_missing
            return CategoryCondition(name, mask, sorted(listed, key=str), accepts_missing)
        values = cells.to_numpy(np.float64, na_value=np.nan)
        if accepted.all() or not accepted.any():
            is_less = not accepted.any()
            return ThresholdCondition(name, values, -np.inf, is_less, accepts_missing)
        threshold = min(labels[np.argmax(accepted != accepted[0])], np.finfo(float).max)
        return ThresholdCondition(name, values, threshold, bool(accepted[0]), accepts_missing)


def _sort_conditions(conditions: Sequence[Condition]) -> list[Condition]:
    """Put the most selective column first, and a column's lower bound next to its upper bound."""
    counts = {
        name: np.logical_and.reduce([c.compute_mask() for c in conditions if c.name == name]).sum()
        for name in {each.name for each in conditions}
    }
    return sorted(
        conditions, key=lambda each: (counts[each.name], each.name, getattr(each, "is_less", False))
    )


def _compute_mask(conditions: Sequence[Condition], row_count: int) -> np.ndarray:
    mask = np.ones(row_count, bool)
    for condition in conditions:
        mask &= condition.compute_mask()
    return mask


def _compute_score(conditions: Sequence[Condition], is_member: np.ndarray) -> float:
    mask = _compute_mask(conditions, len(is_member))
    counts = [np.count_nonzero(each) for each in (mask & is_member, mask, is_member)]
    return float(2 * counts[0] / (counts[1] + counts[2]) - F1_TOLERANCE * len(conditions))


def _sample_rows(codes: np.ndarray, column_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return sorted row indices, stratified by group, and the row count that each represents."""
    size = np.clip(_SAMPLE_CELLS // max(column_count, 1), _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS)
    counts = np.bincount(codes + 1)
    min_quota = max(_MIN_SAMPLE_ROWS_PER_GROUP, size // (2 * len(counts)))
    rates = np.maximum(size / len(codes), min_quota / np.maximum(counts, 1))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(codes)) < rates[codes + 1])
    strata = codes[rows] + 1
    return rows, counts[strata] / np.bincount(strata)[strata]


def _is_numeric(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"


def _bin_numbers(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    values = cells.to_numpy(np.float64, na_value=np.nan)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    present = values[order]
    if len(edges := np.unique(present)) > MISSING_BIN:
        edges = np.unique(present[np.arange(MISSING_BIN) * len(present) // MISSING_BIN])
    # A search for each edge is several times faster than one for each value.
    counts = np.diff(np.searchsorted(present, edges), append=len(present))
    bins = np.full(len(values), MISSING_BIN, np.uint8)
    bins[order] = np.repeat(np.arange(len(edges)), counts)
    return bins, edges


def _bin_text(cells: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Give a bin to each frequent category. A unique cell identifies a row, and describes none."""
    try:
        codes, distinct = cells.factorize()
    except TypeError:  # cells such as lists are not hashable
        return np.full(len(cells), OTHER_BIN), []
    counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
    labels: list[Any] = []
    bins = np.full(len(distinct) + 1, OTHER_BIN)
    for code in np.argsort(-counts, kind="stable")[:OTHER_BIN]:
        cell = cell.item() if isinstance(cell := distinct[code], np.generic) else cell
        if counts[code] > 1 and is_literal(cell):
            bins[code] = len(labels)
            labels.append(cell)
    return bins[codes], labels
