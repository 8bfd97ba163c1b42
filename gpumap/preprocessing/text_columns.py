"""The rule that separates categorical columns from free text, identifiers and dates.

This module imports neither scikit-learn nor pandas.
"""

import re
from collections import Counter
from typing import Any

import numpy as np

from gpumap.mapping.categories import format_cell, normalize_category
from gpumap.mapping.columns import factorize_column

MAX_CATEGORIES = 1000
# Only this many of a column's most frequent categories become features.
MAX_INDICATORS = 50
_MIN_MEAN_COUNT = 4
_MAX_SINGLETON_FRACTION = 0.1
# This many categories are accepted in a table too short for `_MIN_MEAN_COUNT`.
_SMALL_CATEGORY_COUNT = 5
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?:$|[ T])")


def count_categories(column: Any) -> dict[str, int]:
    """Count the cells of each category, most frequent first, without the missing ones.

    Equal spellings, such as "TRUE" and "true", are counted under the first in sort order.
    """
    indices, cells = factorize_column(column)
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    cell_counts = np.bincount(indices[indices >= 0], minlength=len(cells)).tolist()
    for text, count in zip(map(format_cell, cells), cell_counts, strict=True):
        if text is not None and count:
            counts[key := normalize_category(text)] += count
            spellings[key] = min(text, spellings.get(key, text))
    return {spellings[key]: counts[key] for key in sorted(counts, key=lambda k: (-counts[k], k))}


def is_categorical(column: Any) -> bool:
    """Return whether a text column holds categories.

    Parameters
    ----------
    column : Arrow array, pandas or Polars series, or sequence
        The cells. Nulls and empty strings are missing values.

    Returns
    -------
    bool
        False if the column is empty, or holds dates, free text or near-unique text.
    """
    return has_categorical_counts(count_categories(column))


def has_categorical_counts(count_by_category: dict[str, int]) -> bool:
    """Apply `is_categorical` to the result of `count_categories`."""
    counts = list(count_by_category.values())
    cell_count = sum(counts)
    limit = max(cell_count / _MIN_MEAN_COUNT, min(_SMALL_CATEGORY_COUNT, cell_count - 1))
    return (
        0 < len(counts) <= min(limit, MAX_CATEGORIES)
        # The share of singletons estimates how often a new row has an unseen category.
        and counts.count(1) <= max(2, _MAX_SINGLETON_FRACTION * cell_count)
        and 2 * sum(counts[:MAX_INDICATORS]) >= cell_count
        and 2 * sum(n for text, n in count_by_category.items() if _DATE.match(text)) < cell_count
    )
