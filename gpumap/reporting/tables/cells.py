"""The text of a cell's statistics."""

import math
from collections.abc import Callable

from gpumap.reporting.tables.markup import Details


def describe_sample(count: int, mean: float, std: float, minimum: float, maximum: float) -> Details:
    details = [("Seeds", f"{count:.0f}"), ("Mean", f"{mean:.4g}")]
    if count > 1:
        details += [
            ("Standard deviation", f"{std:.3g}"),
            ("Range", f"{minimum:.4g} to {maximum:.4g}"),
        ]
    return tuple(details)


def format_std(std: float, format_number: Callable[[float], str] = "{:.3f}".format) -> str:
    """Return the remark that follows a mean; "" for a single seed."""
    return "" if math.isnan(std) else f" ±{format_number(std)}"


def format_p_value(p_value: float) -> str:
    return "untested" if math.isnan(p_value) else f"{p_value:.2g}"
