"""The conditions of a rule: their rows, their thresholds, and their text for `DataFrame.query`."""

import keyword
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gpumap.mapping.explanations.rule_search import F1_TOLERANCE
from gpumap.utils.decimals import format_number, iter_roundings


@dataclass(frozen=True, eq=False)
class ThresholdCondition:
    """`values < threshold` or `values >= threshold`. An infinite threshold tests only for NaN."""

    name: str
    values: np.ndarray = field(repr=False)
    threshold: float
    is_less: bool
    accepts_missing: bool

    def compute_mask(self) -> np.ndarray:
        mask = self.values < self.threshold if self.is_less else self.values >= self.threshold
        return mask | np.isnan(self.values) if self.accepts_missing else mask

    def fit_threshold(
        self, candidates: np.ndarray, is_member: np.ndarray, dtype: Any
    ) -> "ThresholdCondition":
        """Return a copy with the roundest threshold that maximizes F1 within `candidates`.

        `dtype` is the column's floating-point type, in which pandas may compare.
        """
        members = np.sort(self.values[candidates & is_member])
        values = np.sort(self.values[candidates])
        hit_offset, count_offset = (
            np.isnan(each).sum() * self.accepts_missing for each in (members, values)
        )
        members, values = members[~np.isnan(members)], values[~np.isnan(values)]
        if not len(members) or math.isinf(self.threshold):
            return self
        count_offset += is_member.sum()

        def compute_f1(thresholds: Any) -> Any:
            hits, count = (np.searchsorted(each, thresholds) for each in (members, values))
            if not self.is_less:
                hits, count = len(members) - hits, len(values) - count
            return 2 * (hits + hit_offset) / (count + count_offset)

        thresholds = np.nextafter(members, np.inf) if self.is_less else members
        scores = compute_f1(thresholds)
        index = np.searchsorted(values, best := thresholds[scores.argmax()])
        if not 0 < index < len(values) or not np.isfinite(values[index - 1 : index + 1]).all():
            return self
        low, high = values[index - 1 : index + 1].tolist()
        # Adjacent integers are separated by the larger one.
        is_step = high - low == 1 and high.is_integer()
        for threshold in iter_roundings(high if is_step else low / 2 + high / 2, high - low):
            if compute_f1([threshold, float(dtype(threshold))]).min() > scores.max() - F1_TOLERANCE:
                return replace(self, threshold=threshold)
        return replace(self, threshold=float(best))

    def format_query(self) -> str:
        name = quote_column(self.name)
        if math.isinf(self.threshold):
            return f"{name}.{'isna' if self.accepts_missing else 'notna'}()"
        text = f"{name} {'<' if self.is_less else '>='} {format_number(self.threshold)}"
        is_binary = ((self.values == 0) | (self.values == 1) | np.isnan(self.values)).all()
        if is_binary and 0 < self.threshold <= 1:
            text = f"{name} == {int(not self.is_less)}"
        return f"({text} or {name}.isna())" if self.accepts_missing else text


@dataclass(frozen=True, eq=False)
class CategoryCondition:
    """Membership in `categories`. Its negation is true for a missing value."""

    name: str
    mask: np.ndarray = field(repr=False)
    categories: list[Any]
    is_negated: bool

    def compute_mask(self) -> np.ndarray:
        return self.mask

    def format_query(self) -> str:
        name, literals = quote_column(self.name), list(map(format_literal, self.categories))
        # With other types, `!=` is neither true nor false for pd.NA.
        if len(literals) == 1 and (isinstance(self.categories[0], str) or not self.is_negated):
            return f"{name} {'!=' if self.is_negated else '=='} {literals[0]}"
        return f"{name} {'not in' if self.is_negated else 'in'} [{', '.join(literals)}]"


Condition = ThresholdCondition | CategoryCondition


def quote_column(name: str) -> str:
    is_plain = name.isidentifier() and not keyword.iskeyword(name)
    return name if is_plain else f"`{name.replace('`', '``')}`"


def is_queryable(name: str, all_names: list[str]) -> bool:
    """Return whether a query on a frame with `all_names` can refer to the column `name`.

    It cannot if the name has a line break, say, or if pandas encodes another name identically.
    """
    if not name.isprintable():
        return False
    names = [name] if name.isidentifier() else [n for n in all_names if not n.isidentifier()]
    frame = pd.DataFrame([[int(each == name) for each in names]], columns=names)
    try:
        return len(frame.query(f"{quote_column(name)} == 1 and {quote_column(name)}.notna()")) == 1
    except Exception:  # pandas passes on the errors of Python's tokenizer, parser and evaluator
        return False


def is_literal(cell: Any) -> bool:
    """Return whether a query can hold `cell` as a constant."""
    return isinstance(cell, str | int) or (isinstance(cell, float) and math.isfinite(cell))


def format_literal(cell: Any) -> str:
    """Format a cell for which `is_literal` is true as a constant in a query."""
    if not isinstance(cell, str):
        return repr(cell)
    # pandas takes a quote after any backslash for an escaped one.
    escapes = {"\\": r"\x5c", '"': r"\""}
    characters = (
        escapes.get(each, each if each.isprintable() else repr(each)[1:-1]) for each in cell
    )
    return f'"{"".join(characters)}"'
