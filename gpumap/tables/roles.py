"""Classifying typed columns as features or passthrough columns."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum

import numpy as np
import pyarrow as pa

from gpumap.preprocessing.text_columns import count_categories, has_categorical_counts
from gpumap.tables.arrow_types import CATEGORY_TYPE, cast_to_text, has_matching_majority, is_text
from gpumap.tables.column_names import separate_words
from gpumap.tables.earlier_results import find_earlier_results
from gpumap.tables.identifiers import is_numeric_identifier, is_text_identifier
from gpumap.tables.labels import parse_labels
from gpumap.tables.number_syntax import parse_with_either_mark
from gpumap.tables.table import TypedColumn
from gpumap.utils.formatting import quote_name

# Matched against the result of `separate_words`.
_DATE_NAME = re.compile(r"^date\b|(?<!to )\b(date|datum|timestamp)$")
# Matched against cells.
_NUMBER_WITH_UNIT_PATTERN = r"^\s*-?[\d.,]+ ?[\pL°][\pL/²³]{0,4}\s*$"
_DATE_PATTERN = (
    r"^\s*(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b|(19|20)\d\d-(0\d|1[0-2])\s*$|\d{1,2}:\d\d\b"
    r"|(\d{1,2}\.?[- ]\pL{3,9}\.?[- ]|\pL{3,9}\.? \d{1,2},? )(19|20)?\d\d\b)"
)
# With more distinct values, a column of mostly numbers, or of numbers with units, is a quantity.
_MAX_NUMERIC_CATEGORIES = 10
# A rarer text among numbers, unlike "3+" among 0, 1 and 2, is an error.
_MIN_TEXT_CATEGORY_COUNT = 5


class Role(StrEnum):
    """The role of a column. All but `FEATURE` are passthrough; messages print the value."""

    FEATURE = "feature"
    IDENTIFIER = "identifier"
    DATE = "date"
    TEXT = "text"
    NUMBER_WITH_UNIT = "text: remove the unit to use it"
    EMPTY = "empty"
    LABEL = "label"
    LABEL_COPY = "copy of the label"
    EARLIER_RESULT = "result of an earlier analysis"
    ANNOTATION = "obs"
    IGNORED = "ignored"
    UNSELECTED = "not chosen"


def select_features(
    columns: Iterable[TypedColumn],
    column_names: Sequence[str],
    force_features: bool = False,
    numeric_only: bool = False,
) -> tuple[dict[str, np.ndarray], dict[str, Role]]:
    """Split candidate columns into features and passthrough columns.

    Parameters
    ----------
    columns : iterable of TypedColumn
        The candidates.
    column_names : sequence of str
        The names of all columns of the table.
    force_features : bool, default=False
        Whether every candidate is a feature, whatever its inferred role.
    numeric_only : bool, default=False
        Whether categorical and boolean columns are text instead of features.

    Returns
    -------
    features : dict of str to ndarray of shape (n_rows,)
        Floats with NaN for missing values, or categories as objects with None.
    passthrough_roles : dict of str to Role
        The role of each other candidate.

    Raises
    ------
    ValueError
        If a numeric feature has a cell that is infinite or not a number, or a forced one is text
        without categories.
    """
    features: dict[str, np.ndarray] = {}
    roles: dict[str, Role] = {}
    for column in columns:
        role = Role.FEATURE if force_features else _infer_role(column, column_names)
        categories = None
        if not numeric_only and role in (Role.FEATURE, Role.TEXT, Role.NUMBER_WITH_UNIT):
            categories = _parse_categories(column, role)
        if categories is not None:
            features[column.name] = categories
        elif role is Role.FEATURE and not (numeric_only and column.is_boolean):
            if force_features and not numeric_only and _is_mostly_text(column):
                raise ValueError(
                    f"column {quote_name(column.name)} cannot be a feature: it has neither "
                    "numbers nor a few repeated categories"
                )
            column.check_numeric("" if force_features else "; correct it, or --ignore the column")
            features[column.name] = column.values
        else:
            roles[column.name] = Role.TEXT if role is Role.FEATURE else role
    return features, roles


def exclude_earlier_results(features: dict[str, np.ndarray], roles: dict[str, Role]) -> None:
    """Move the axes and cluster assignments of an earlier analysis from `features` to `roles`."""
    for name in find_earlier_results(features):
        del features[name]
        roles[name] = Role.EARLIER_RESULT


def _is_mostly_text(column: TypedColumn) -> bool:
    text_count = column.non_numeric_mask.sum()
    return bool(text_count and text_count >= (~np.isnan(column.values)).sum())


def _infer_role(column: TypedColumn, column_names: Sequence[str]) -> Role:
    if _is_mostly_text(column):
        cells = column.cells
        cells = cast_to_text(cells) if cells.type == CATEGORY_TYPE else cells
        if pa.types.is_temporal(cells.type) or has_matching_majority(cells, _DATE_PATTERN):
            return Role.DATE
        if is_text_identifier(column, column_names):
            return Role.IDENTIFIER
        has_unit = has_matching_majority(cells, _NUMBER_WITH_UNIT_PATTERN)
        return Role.NUMBER_WITH_UNIT if has_unit else Role.TEXT
    if np.isnan(column.values).all():
        return Role.EMPTY
    # A spreadsheet's serial date, 20240131, or Unix time.
    if _DATE_NAME.search(separate_words(column.name)) and np.nanmin(column.values) > 10_000:
        return Role.DATE
    return Role.IDENTIFIER if is_numeric_identifier(column, column_names) else Role.FEATURE


def _parse_categories(column: TypedColumn, role: Role) -> np.ndarray | None:
    """Return the cells as objects, with None for missing values; None if not categorical."""
    # As a category, a missing boolean does not make its row incomplete.
    if not (column.is_boolean and np.isnan(column.values).any()) and not (
        column.non_numeric_mask.any()
        and (is_text(column.cells) or column.cells.type == CATEGORY_TYPE)
    ):
        return None
    cells = [cell or None for cell in parse_labels(column.cells)]
    counts = count_categories(pa.array(cells, pa.string()))
    if len(counts) < 2 - column.is_boolean or not has_categorical_counts(counts):
        return None
    is_mostly_numeric = not _is_mostly_text(column)
    if (is_mostly_numeric or role is Role.NUMBER_WITH_UNIT) and len(
        counts
    ) > _MAX_NUMERIC_CATEGORIES:
        return None
    text_counts = [count for text, count in counts.items() if parse_with_either_mark(text) is None]
    if (
        is_mostly_numeric
        and not column.is_boolean
        and min(text_counts, default=0) < _MIN_TEXT_CATEGORY_COUNT
    ):
        return None
    return np.array(cells, object)
