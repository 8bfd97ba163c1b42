"""Type tests and casts for Arrow columns."""

import pyarrow as pa
import pyarrow.compute as pc

# Text that is never parsed as numbers, such as a nominal attribute or the period 2024.
CATEGORY_TYPE = pa.dictionary(pa.int32(), pa.string())


def is_text(column: pa.ChunkedArray) -> bool:
    """Return whether `column` has a string type."""
    return column.type in (pa.string(), pa.large_string())


def is_numeric(column: pa.ChunkedArray) -> bool:
    """Return whether `column` has an integer, floating, decimal or null type."""
    predicates = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return any(predicate(column.type) for predicate in predicates)


def has_matching_majority(column: pa.ChunkedArray, pattern: str) -> bool:
    """Return whether `column` is text and over half of its cells match the RE2 `pattern`."""
    if not is_text(column):
        return False
    return (pc.mean(pc.match_substring_regex(column, pattern)).as_py() or 0) > 0.5


def cast_to_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast a column of any type to strings, preserving nulls."""
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([cells], pa.string())
    text = column.cast(pa.string())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
    return text
