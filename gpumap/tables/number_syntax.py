"""The text formats of numbers and missing values."""

import re
from collections.abc import Iterable

MISSING_MARKERS = frozenset(
    convert_case(marker)
    for marker in ("", "?", "-", ".", "NA", "N/A", "#N/A", "<NA>", "NaN", "Null", "None")
    for convert_case in (str, str.lower, str.upper)
)


def _compile_number_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    integer = rf"[1-9]\d{{0,2}}(?:[{group_mark} '\u2019\u00a0\u202f]\d{{3}})+|\d+"
    digits = rf"(?:{integer})(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+"
    return re.compile(
        rf"(?P<parenthesis>\()?(?P<sign>[-+\u2212])?(?:[$€£¥]\s?)?(?P<digits>{digits})"
        r"(?P<exponent>[eE][-+]?\d+)?\s?(?P<unit>[%$€£¥])?"
        r"(?(parenthesis)\)|(?P<trailing_minus>-)?)"
    )


# By decimal mark.
NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_FLOAT_LITERAL = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")


def parse_number(cell: str, decimal_mark: str) -> float | None:
    """Parse a formatted number.

    Parameters
    ----------
    cell : str
        Text such as "1,234.5", "($3)" or "12%".
    decimal_mark : {".", ","}
        The other mark groups thousands.

    Returns
    -------
    float or None
        None if `cell` is not a number.
    """
    # Fast path: the head rows of a wide table have a million cells.
    if decimal_mark == "." and _FLOAT_LITERAL.fullmatch(cell):
        return float(cell)
    if not (match := NUMBER_PATTERNS[decimal_mark].fullmatch(cell.strip())):
        return float(cell) if re.fullmatch(r"\s*[-+]?inf(inity)?\s*", cell, re.I) else None
    digits = re.sub(rf"[^\d{decimal_mark}]", "", match["digits"]).replace(",", ".")
    value = float(digits + (match["exponent"] or "")) / (100 if match["unit"] == "%" else 1)
    has_minus = match["trailing_minus"] or match["sign"] in ("-", "\u2212")
    return -value if match["parenthesis"] or has_minus else value


def parse_with_either_mark(cell: str) -> float | None:
    """Parse `cell` with a decimal point, else a decimal comma; None if it is not a number."""
    value = parse_number(cell, ".")
    return parse_number(cell, ",") if value is None else value


def has_number(cells: Iterable[str]) -> bool:
    """Return whether any of `cells` is a number with either decimal mark."""
    return any(parse_with_either_mark(cell) is not None for cell in cells)
