"""The fitted transform of one column."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpumap.mapping.categories import format_cell, normalize_category

# Scaled values outside these magnitudes are an overflow and 0. Within them a linear formula
# neither overflows nor underflows, which some SQL engines treat as errors.
MAX_SCALED, MIN_SCALED = 1e300, 1e-200
UNSEEN_CODE = -1.0
_MAX_RAW = 8e307


def apply_log1p(values: Any) -> Any:
    """Compute `sign(x) * log(1 + abs(x))`. It avoids `np.log1p`, which SQL cannot reproduce."""
    return np.sign(values) * np.log(1.0 + np.abs(values))


@dataclass(frozen=True)
class NumericTransform:
    """The increasing function `(f(x) - offset) / span`, where `f` is log1p or the identity.

    Parameters
    ----------
    offset : float
        The value of `f(x)` that is scaled to 0.
    span : float
        The increase of `f(x)` that is scaled to 1. If it is 0, every value is scaled to 0.
    log1p : bool, default=False
        Whether `f(x)` is `sign(x) * log(1 + abs(x))`.
    lower_limit : float, default=-inf
        A raw value below it is an outlier.
    upper_limit : float, default=inf
        A raw value above it is an outlier.
    replacement : float, default=None
        The raw value used for an outlier, unless the mapping has an imputation formula for the
        column. It is required if a limit is finite.
    """

    offset: float
    span: float
    log1p: bool = False
    lower_limit: float = -math.inf
    upper_limit: float = math.inf
    replacement: float | None = None

    def __post_init__(self) -> None:
        if not (math.isfinite(self.offset) and 0 <= self.span < math.inf):
            raise ValueError(
                f"expected a finite offset and span >= 0, got {self.offset} and {self.span}"
            )
        if (self.lower_limit, self.upper_limit, self.replacement) != (-math.inf, math.inf, None):
            value = math.nan if self.replacement is None else self.replacement
            if not (math.isfinite(value) and self.lower_limit <= value <= self.upper_limit):
                raise ValueError(
                    f"replacement must be a number from lower_limit={self.lower_limit} to "
                    f"upper_limit={self.upper_limit}, got {self.replacement}"
                )

    @property
    def has_limits(self) -> bool:
        """Whether some raw values are outliers."""
        return self.lower_limit > -math.inf or self.upper_limit < math.inf

    @property
    def max_magnitude(self) -> float:
        """The largest absolute raw value that does not count as an overflow."""
        if self.log1p or not self.span:
            return _MAX_RAW
        return max(min(MAX_SCALED * self.span, _MAX_RAW), abs(self.offset + self.span))

    def apply(self, values: Any) -> Any:
        """Scale raw values, regardless of the limits.

        Parameters
        ----------
        values : float or ndarray
            Values in the column's units.

        Returns
        -------
        float or ndarray
            The values that formulas read.
        """
        values = np.asarray(values, np.float64)
        shifted = (apply_log1p(values) if self.log1p else values) - self.offset
        return shifted / self.span if self.span else shifted * 0.0

    def invert(self, scaled: Any) -> Any:
        """Convert scaled values, such as a threshold, to the column's units.

        Parameters
        ----------
        scaled : float or ndarray
            Values as formulas read them.

        Returns
        -------
        float or ndarray
            The raw values.
        """
        values = np.asarray(scaled, np.float64) * self.span + self.offset
        return np.sign(values) * np.expm1(np.abs(values)) if self.log1p else values


@dataclass(frozen=True)
class CategoricalTransform:
    """The encoding of a text column as indices into its training categories.

    Parameters
    ----------
    categories : tuple of str
        The training categories, most frequent first.
    """

    categories: tuple[str, ...]

    def __post_init__(self) -> None:
        are_trimmed = all(format_cell(category) == category for category in self.categories)
        if not (are_trimmed and 0 < len(self._code_by_key) == len(self.categories)):
            raise ValueError(
                "categories must be distinct, non-empty and without surrounding spaces, "
                f"got {self.categories!r:.80}"
            )

    @cached_property
    def _code_by_key(self) -> dict[str, float]:
        return {normalize_category(text): float(code) for code, text in enumerate(self.categories)}

    def get_code(self, value: Any) -> float:
        """Look up a cell.

        Parameters
        ----------
        value : object
            A cell of any type.

        Returns
        -------
        float
            Its index in `categories`, -1 if it is unseen, or NaN if it is missing.
        """
        if (text := format_cell(value)) is None:
            return math.nan
        return self._code_by_key.get(normalize_category(text), UNSEEN_CODE)


ColumnTransform = NumericTransform | CategoricalTransform


@dataclass(frozen=True)
class Indicator:
    """A feature that is 1 where a column has one category, and otherwise 0.

    Parameters
    ----------
    column : int
        The column's index among the training columns.
    code : int
        The category's index in the column's `CategoricalTransform.categories`.
    """

    column: int
    code: int
