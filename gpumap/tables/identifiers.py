"""Recognizing identifiers and codes, by their names and by their values."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from gpumap.tables.arrow_types import cast_to_text, has_matching_majority
from gpumap.tables.column_names import get_default_name, separate_words
from gpumap.tables.table import TypedColumn

# The patterns are matched against the result of `separate_words`.
_ENTITY = (
    "row|record|user|customer|client|employee|account|order|invoice|transaction|product|item|store"
    "|sample|subject|subj|patient|case|participant|respondent|person|student|member|donor|specimen"
    "|individual|animal|mouse|household|ticket|policy|session|device"
)
_IDENTIFIER_NAME = re.compile(
    r"^(id|uuid|uid) |\b(id|uuid|uid|guid)$"
    r"|^(unnamed 0( \d+)*|index level \d+|level 0|row ?names?)$"
    # An explicit list, because "paid" and "acid" have the same suffix.
    rf"|\b({_ENTITY})id$"
)
# These name a flag, such as "has a phone", if the column has only two values.
_CODE_NAME = re.compile(
    r"\b(zip|zipcode|postcode|postal|plz|fips|geoid|barcode|ean|upc|gtin|isbn|ssn|mrn|imei|sku"
    r"|phone|telephone|fax|accession|serial|seqn|identifier)( ?(code|no|nr|num|number|\d+))?$"
    rf"|\b({_ENTITY}) ?(no|nr|number|code|key|#)$"
    r"|^(subject|subj|patient|participant|respondent|donor|specimen|sample|customer|user|[ps]id)$"
)
# A rate, a count or a flag, such as "units per sku", "n serial" or "has id".
_MEASUREMENT_NAME = re.compile(
    r"\b(per|by|via)\b|^(n|num|count|total|mean|avg|has|is|valid|with|(number|no) of) "
)
# Such numbers have many digits; small ones are a count, as in "calls phone".
_LONG_CODE_NAME = re.compile(r"\b(phone|telephone|fax|barcode)$")
_NUMERIC_CODE_NAME = re.compile(r"(?<!\bof )\bcode$")
_UNIQUE_KEY_NAME = re.compile(rf"\b(key|no|nr|code)$|^(#|index|idx|obs|{_ENTITY})$")
# These also name quantities, such as "copy number" and "steroid", so the values decide.
_AMBIGUOUS_KEY_NAME = re.compile(
    r"(?<!copy )(?<!reynolds )(?<!wave )\bnumber$"
    r"|(?<!pa)(?<!ac)(?<!lip)(?<!flu)(?<!liqu)(?<!sol)(?<!val)(?<!hum)(?<!\bb)(?<!\ba)id$"
)
# Identifiers are drawn uniformly or have one width, whereas large counts have a skewed range.
_MAX_KEY_RANGE_RATIO = 3
_SERIAL_NUMBER_NAME = re.compile(r"id$|^column\d+$")
# A quantity that a study steps through, so that each value occurs once.
_STEPPED_NAME = re.compile(
    r"\b(year|age|month|week|day|hour|minute|second|time|step|epoch|rank|dose|depth|temperature"
    r"|ranking|position|percentile|wavelength|frequency|angle|distance|size|length|score)s?\b"
)
_MIN_ROWS_FOR_STATISTICS = 30
_MAX_CHANCE = 1e-4
# Few measurements have this many digits in every row.
_MIN_CODE_DIGITS = 11


def is_numeric_identifier(column: TypedColumn, column_names: Sequence[str]) -> bool:
    """Return whether the numbers of `column` identify rows or entities, and measure nothing."""
    has_number = ~np.isnan(column.values)
    numbers = column.values[has_number]
    if (numbers != np.floor(numbers)).any() or np.isinf(numbers).any():
        return False
    words = separate_words(column.name)
    if _MEASUREMENT_NAME.search(words):
        return False
    is_consecutive = len(numbers) > 2 and (np.diff(numbers) == 1).all()
    if (
        _IDENTIFIER_NAME.search(words)
        or _is_row_name_column(column.name, column_names)
        or (is_consecutive and (numbers[0] in (0, 1) or _SERIAL_NUMBER_NAME.search(words)))
    ):
        return True
    # Distinct long integers can round to the same float.
    if np.abs(numbers).max() > 2**53:
        distinct_count = pc.count_distinct(column.cells.filter(has_number)).as_py()
    else:
        distinct_count = len(np.unique(numbers))
    if distinct_count > 2 and (_CODE_NAME.search(words) or _NUMERIC_CODE_NAME.search(words)):
        return not _LONG_CODE_NAME.search(words) or bool(np.median(numbers) >= 10_000)
    is_unique = distinct_count == len(numbers)
    if is_unique and (
        _UNIQUE_KEY_NAME.search(words)
        or (_AMBIGUOUS_KEY_NAME.search(words) and _has_key_distribution(numbers))
    ):
        return True
    if len(numbers) < _MIN_ROWS_FOR_STATISTICS or numbers.min() < 0:
        return False
    minimum, maximum = numbers.min(), numbers.max()
    if len(f"{minimum:.0f}") == len(f"{maximum:.0f}") >= _MIN_CODE_DIGITS and (numbers % 10).any():
        return distinct_count > 2
    if maximum >= 1000 and _has_leading_zeros(column):
        return True
    # The birthday problem: measurements in so narrow a range would have repeated a value.
    return bool(
        is_unique
        and np.log1p(-np.arange(len(numbers)) / (maximum - minimum + 1)).sum() < np.log(_MAX_CHANCE)
        and not _STEPPED_NAME.search(words)
    )


def is_text_identifier(column: TypedColumn, column_names: Sequence[str]) -> bool:
    """Return whether the name of the non-numeric `column` is that of an identifier."""
    words = separate_words(column.name)
    if _MEASUREMENT_NAME.search(words):
        return False
    if _IDENTIFIER_NAME.search(words):
        return True
    text = cast_to_text(column.cells)
    if _is_row_name_column(column.name, column_names):
        return pc.count_distinct(text).as_py() == len(text)
    # A subject may be "S01", or "Physics"; a customer may be "C17", or "B2B".
    return bool(_CODE_NAME.search(words)) and has_matching_majority(text, r"\d\d|^\d|\d$")


def _has_key_distribution(numbers: np.ndarray) -> bool:
    """Return whether distinct integers are in increasing order, of one width, or not skewed."""
    low, median, high = np.quantile(numbers, [0, 0.5, 1])
    return bool(
        (np.diff(numbers) > 0).all()
        or len(f"{low:.0f}") == len(f"{high:.0f}")
        or high - median <= _MAX_KEY_RANGE_RATIO * (median - low)
    )


def _is_row_name_column(name: str, column_names: Sequence[str]) -> bool:
    """pandas and R write row names first, and leave only that column unnamed."""
    return (
        name == get_default_name(0)
        and len(column_names) > 1
        and get_default_name(1) not in column_names
    )


def _has_leading_zeros(column: TypedColumn) -> bool:
    """Return whether the cells have one width, to which some but not most are padded."""
    text = pc.utf8_trim_whitespace(cast_to_text(column.cells[:1000]))
    padded_fraction = pc.mean(pc.match_substring_regex(text, r"^0\d{4,}$")).as_py() or 0
    return 0 < padded_fraction < 0.5 and pc.count_distinct(pc.utf8_length(text)).as_py() == 1
