"""Preventing spreadsheets from evaluating text cells."""

import pyarrow as pa
import pyarrow.compute as pc

# A spreadsheet evaluates a cell with this prefix, unless it is only a signed number or a sign.
_FORMULA_PATTERN = r"^\s*[=+\-@]"
_SIGNED_NUMBER_PATTERN = r"^\s*[+-][\d.,]*([eE][+-]?\d+)?%?\s*$"


def escape_spreadsheet_formula(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Prefix an apostrophe to each string in `text` that a spreadsheet would evaluate."""
    is_formula = pc.match_substring_regex(text, _FORMULA_PATTERN)
    if not pc.any(is_formula).as_py():
        return text
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _SIGNED_NUMBER_PATTERN))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
