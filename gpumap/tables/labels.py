"""Reading the label column, and detecting the columns that recode it."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from gpumap.tables.arrow_types import cast_to_text
from gpumap.tables.column_names import separate_words
from gpumap.tables.number_syntax import MISSING_MARKERS, parse_number, parse_with_either_mark

# With fewer labeled rows, a feature can match the label by chance.
_MIN_LABELED_ROWS = 10
# The same, if most rows have no label.
_MIN_PARTLY_LABELED_ROWS = 30
_MAX_CHANCE = 1e-6
_NON_CODES = {"YES", "NO", "TRUE", "FALSE", "MALE", "HIGH", "LOW", "GOOD", "BAD", "POS", "NEG"}


def parse_labels(column: pa.ChunkedArray) -> list[str]:
    """Return the trimmed label of each row of `column`, or "" where it is missing."""
    cells = [cell.strip() for cell in cast_to_text(column).fill_null("").to_pylist()]
    counts = Counter(cells)
    classes = {cell for cell in counts if cell not in MISSING_MARKERS or cell.lower() == "none"}
    if any(parse_with_either_mark(name) is None for name in classes):
        # Among non-numeric classes, such as "+", a dash is a class.
        classes |= {"-", *(name for name in ("NA", "na") if _is_class(name, classes, counts))}
    return [cell if cell in classes else "" for cell in cells]


def _is_class(marker: str, classes: set[str], counts: Counter[str]) -> bool:
    """Return whether `marker` is a code like the `classes`, as NA is beside EU and APAC."""
    # R writes NA for a missing value, and never an empty cell instead.
    if counts[""] and marker.isupper():
        return True
    # A short lowercase word is a code only if it is as short as the marker.
    pattern = r"[A-Z][A-Z&]{1,4}" if marker.isupper() else r"[a-z]{2}"
    code_count = sum(bool(re.fullmatch(pattern, name)) for name in classes)
    return (
        code_count >= len(classes) / 2
        and not _NON_CODES.intersection(map(str.upper, classes))
        and 4 * counts[marker] >= min(counts[name] for name in classes)
    )


def find_label_copies(
    features: dict[str, np.ndarray], cells: Sequence[str], label_name: str = ""
) -> Iterator[str]:
    """Find the features that recode the label.

    These are its own numbers, any one-to-one code, the indicators of its classes, and a categorical
    column that merges or subdivides its classes. A number that is shared by several classes, or
    that varies within one, may be a measurement, so it is a copy only if its name says so.

    Parameters
    ----------
    features : dict of str to ndarray of shape (n_rows,)
        Floats with NaN for missing values, or objects with None.
    cells : sequence of str of length n_rows
        The labels, with "" for missing values.
    label_name : str, default=""
        The name of the label column.

    Yields
    ------
    str
        The name of each such feature, in the order of `features`.
    """
    codes, classes = pd.factorize(np.array([cell or None for cell in cells], object))
    if len(classes) < 2:
        return
    copies, indicated_classes = set(), {}
    for name, values in features.items():
        has_value = pd.notna(values)
        has_both = has_value & (codes >= 0)
        row_count = has_both.sum()
        is_categorical = values.dtype == object
        if not is_categorical and not _is_function(codes[has_both], values[has_both]):
            continue
        levels, distinct_values = pd.factorize(values[has_both])
        if len(distinct_values) == 1:  # a mark in some rows, and empty cells in the others
            has_both, row_count = codes >= 0, (codes >= 0).sum()
            levels, distinct_values = pd.factorize(has_value[has_both])
        min_row_count = np.clip(has_value.sum() / 2, _MIN_LABELED_ROWS, _MIN_PARTLY_LABELED_ROWS)
        if row_count < min_row_count or len(distinct_values) < 2:
            continue
        labels = codes[has_both]
        is_coarser, is_finer = _is_function(labels, levels), _is_function(levels, labels)
        if is_coarser and is_finer:
            # If most labels are unique, any measurement is a one-to-one code.
            is_copy = 2 * len(distinct_values) <= row_count or (
                not is_categorical and all(map(_is_same_number, classes[labels], values[has_both]))
            )
        elif is_coarser:
            # Yes or no may be a trait, such as having feathers, that some classes share.
            is_grouping = is_categorical and not _is_yes_or_no(distinct_values)
            is_copy = is_grouping and _is_significant(labels, levels)
            class_groups = [np.unique(labels[levels == level]) for level in (0, 1)]
            indicated = [group[0] for group in class_groups if len(group) == 1]
            if len(distinct_values) == 2 and indicated:
                indicated_classes[name] = indicated[0]
                is_copy |= _contains_phrase(name, ["is", classes[indicated[0]]])
            is_copy |= _contains_phrase(name, [label_name]) and _is_significant(labels, levels)
        else:
            is_copy = is_finer and _is_significant(levels, labels)
        if is_copy:
            copies.add(name)
    # One-hot encoders may omit one class.
    if len(set(indicated_classes.values())) >= max(2, len(classes) - 1):
        copies.update(indicated_classes)
    yield from (name for name in features if name in copies)


def _is_function(codes: np.ndarray, values: np.ndarray) -> bool:
    """Return whether `values` is constant among the rows with each of the integer `codes`."""
    values_by_code = np.empty(codes.max(initial=0) + 1, values.dtype)
    values_by_code[codes] = values
    return bool((values_by_code[codes] == values).all())


def _is_significant(codes: np.ndarray, other_codes: np.ndarray) -> bool:
    """Return whether `other_codes` is unlikely to be a function of `codes` by chance."""
    match_probability = np.square(np.bincount(other_codes) / len(other_codes)).sum()
    return bool(match_probability ** (len(codes) - len(np.unique(codes))) < _MAX_CHANCE)


def _is_yes_or_no(values: np.ndarray) -> bool:
    pairs = ({"yes", "no"}, {"y", "n"}, {"true", "false"}, {"t", "f"}, {"0", "1"})
    return {str(value).lower() for value in values} in pairs


def _contains_phrase(column_name: str, phrases: Sequence[str]) -> bool:
    words = f" {separate_words(str(column_name))} "
    return any(f" {separate_words(phrase)} " in words for phrase in phrases if phrase)


def _is_same_number(text: str, value: float) -> bool:
    """Compare at float32 precision, which either column may have."""
    numbers = (parse_number(text, mark) for mark in ".,")
    return any(
        number is not None and math.isclose(number, value, rel_tol=2e-7) for number in numbers
    )
