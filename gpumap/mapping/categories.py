"""How a cell is compared with a category: by its text, in `transform` and in every export."""

import re
from typing import Any

# Engines print a floating-point NaN as one of the last three.
MISSING_TEXTS = ("", "nan", "-nan", "NaN")
# SQLite stores booleans as 1 and 0, so they must be equal to those numbers everywhere.
BOOLEAN_TEXTS = {"1": ("true", "True", "TRUE"), "0": ("false", "False", "FALSE")}

_NUMBER_BY_BOOLEAN = {text: number for number, texts in BOOLEAN_TEXTS.items() for text in texts}
_INTEGER = re.compile(r"(-?(?:0|[1-9][0-9]*))(?:\.0)?")


def format_cell(value: Any) -> str | None:
    """Return the text of `value` without surrounding spaces, or None if it is missing."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    text = (value.decode() if isinstance(value, bytes) else str(value)).strip(" ")
    return None if text in MISSING_TEXTS else text


def normalize_category(text: str) -> str:
    """Return the key that all spellings of the category `text` share."""
    match = _INTEGER.fullmatch(text)
    return match[1] if match else _NUMBER_BY_BOOLEAN.get(text, text)


def list_spellings(category: str) -> tuple[str, ...]:
    """Return every text that is equal to `category`."""
    key = normalize_category(category)
    return (key, f"{key}.0", *BOOLEAN_TEXTS.get(key, ())) if _INTEGER.fullmatch(key) else (key,)
