"""Selecting the field separator of a text file."""

import csv
import re
from collections import Counter

import numpy as np
from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from gpumap.tables.limits import MAX_COLUMNS, check_column_count
from gpumap.tables.number_syntax import has_number, parse_with_either_mark
from gpumap.tables.readers.whitespace import split_fields

# The separator that stands for any run of spaces and tabs.
WHITESPACE = "whitespace"
_CANDIDATE_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 20_000


def parse_separator_option(option: str | None) -> str | None:
    """Return the character that the value of --sep denotes, or None if `option` is None."""
    separator = "\t" if option in ("tab", r"\t") else option
    if separator not in (None, WHITESPACE) and not re.fullmatch(
        r'(?!["\r\n])[\0-\x7f]', str(separator)
    ):
        raise ValueError(
            f"the option --sep must be one ASCII character, tab or whitespace, got {option!r}"
        )
    return separator


def check_field_count(line: str) -> None:
    """Raise `ValueError` if any separator splits `line` into too many columns."""
    if len(line) > MAX_COLUMNS:
        separator_count = max(map(line.count, _CANDIDATE_SEPARATORS))
        check_column_count(separator_count + 1 if separator_count else len(line.split()))


def detect_separator(lines: list[str]) -> str:
    """Return the separator that splits `lines` most consistently; raise `ValueError` on a tie."""
    line_count = np.searchsorted(np.cumsum([len(line) for line in lines]), _SAMPLE_CHARACTERS) + 3
    sample = "".join(line for line in lines[:line_count] if line.strip())
    # The quote character is fixed: CleverCSV's detection fails on an apostrophe or a backslash.
    dialects = [
        SimpleDialect(separator, '"', "")
        for separator in _CANDIDATE_SEPARATORS
        if separator in sample
    ]
    if len(dialects) > 1:
        scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
        dialects = ConsistencyDetector.get_best_dialects(scores)
    separator = str(dialects[0].delimiter) if dialects else ","
    if _is_split_by_whitespace(lines[:line_count], separator):
        return WHITESPACE
    if len(dialects) > 1:
        raise ValueError("the separator is ambiguous; pass --sep")
    return separator


def _is_split_by_whitespace(lines: list[str], separator: str) -> bool:
    """Return whether white space gives more regular rows than `separator`, and more numbers."""
    lines = [line.strip("\r\n") for line in lines if line.strip() and not line.startswith("#")]
    try:
        delimited_rows = list(csv.reader(lines, delimiter=separator))
    except csv.Error:
        return False
    delimited_regularity = _measure_regularity(delimited_rows)
    if delimited_regularity == 1 and any(map(has_number, delimited_rows)):
        return False
    rows = list(map(split_fields, lines))
    if (regularity := _measure_regularity(rows)) < 0.5:
        return False
    # "10 200 300" is also one number, so a single column cannot be compared by its numbers.
    is_only_split = regularity == 1 and not delimited_regularity
    baseline = 0 if is_only_split else _measure_numeric_fraction(delimited_rows)
    # Quoted text can hold the separator in every row, but then the split yields no number.
    is_regular = regularity > delimited_regularity or not baseline
    return is_regular and _measure_numeric_fraction(rows) > baseline


def _measure_regularity(rows: list[list[str]]) -> float:
    """Return the fraction of rows with the modal field count, or 0 if that count is 1."""
    [(field_count, row_count)] = Counter(map(len, reversed(rows))).most_common(1) or [(1, 0)]
    return row_count / len(rows) if field_count > 1 else 0.0


def _measure_numeric_fraction(rows: list[list[str]]) -> float:
    fields = [field for row in rows[:: len(rows) // 20 + 1] for field in row[:100]]
    return float(np.mean([parse_with_either_mark(field) is not None for field in fields]))
