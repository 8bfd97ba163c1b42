"""Short decimal numbers."""

import math
from collections.abc import Iterator
from decimal import Decimal


def iter_roundings(value: float, scale: float = 0.0) -> Iterator[float]:
    """Yield ever finer roundings of `value`, from the magnitude of it or `scale`, to `value`."""
    if 0 < (magnitude := max(abs(value), scale)) < 1e308:
        first = -math.floor(math.log10(magnitude))
        yield from (round(float(value), decimals) + 0.0 for decimals in range(first, first + 17))
    yield float(value)


def shorten_number(value: float, tolerance: float) -> float:
    """Return the number with the fewest digits within `tolerance` of `value`."""
    roundings = iter_roundings(value, 10 * tolerance)
    return next((each for each in roundings if abs(each - value) <= tolerance), float(value))


def count_digits(value: float) -> int:
    """Return the number of significant digits in the shortest text of `value`."""
    return len(Decimal(repr(float(value))).normalize().as_tuple().digits)


def count_decimals(value: float) -> int:
    """Return the number of digits after the decimal point in the shortest text of `value`."""
    return max(0, -int(Decimal(repr(float(value))).normalize().as_tuple().exponent))


def format_number(value: float) -> str:
    """Return the shortest text that is parsed as `value`."""
    return repr(float(value) + 0.0).removesuffix(".0")
