"""The fixed transforms from raw columns to the features that formulas read."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpumap.mapping import columns
from gpumap.mapping.transforms import (
    MIN_SCALED,
    CategoricalTransform,
    ColumnTransform,
    Indicator,
    NumericTransform,
    apply_log1p,
)

_IDENTITY, _CONSTANT = NumericTransform(0.0, 1.0), NumericTransform(0.0, 0.0)


@dataclass(frozen=True)
class Scaling:
    """The transform of each training column, and the indicators of categories.

    `Feature(i)` is the scaled column `i` for `i < n_columns`, and `indicators[i - n_columns]`
    otherwise.

    Parameters
    ----------
    minimum : tuple of float
        Each column's training minimum, without outliers. NaN unless its transform is numeric.
    maximum : tuple of float
        The same for the maximum.
    transforms : tuple of {NumericTransform, CategoricalTransform, None}, default=()
        One per column; None for a column that is not read. The default is min-max scaling.
    indicators : tuple of Indicator, default=()
        The features of the categorical columns.
    """

    minimum: tuple[float, ...]
    maximum: tuple[float, ...]
    transforms: tuple[ColumnTransform | None, ...] = ()
    indicators: tuple[Indicator, ...] = ()

    def __post_init__(self) -> None:
        ranges = list(zip(self.minimum, self.maximum, strict=True))
        if self.transforms and len(self.transforms) != len(ranges):
            raise ValueError(f"expected {len(ranges)} transforms, got {len(self.transforms)}")
        numeric_indices = self.numeric_indices if self.transforms else range(len(ranges))
        for index in numeric_indices:
            low, high = ranges[index]
            if not 0 <= high - low < np.inf:
                raise ValueError(
                    f"feature {index} cannot be scaled: expected a finite range with "
                    f"minimum <= maximum, got {low} to {high}"
                )
        if not self.transforms:
            transforms = (NumericTransform(float(low), float(high - low)) for low, high in ranges)
            object.__setattr__(self, "transforms", tuple(transforms))
        for name in ("minimum", "maximum"):
            object.__setattr__(self, name, mask_values(getattr(self, name), numeric_indices))
        for indicator in self.indicators:
            is_column = 0 <= indicator.column < self.n_columns
            transform = self.transforms[indicator.column] if is_column else None
            if not (
                isinstance(transform, CategoricalTransform)
                and 0 <= indicator.code < len(transform.categories)
            ):
                raise ValueError(f"{indicator} is not a category of a categorical column")

    def __reduce__(self) -> tuple[Any, ...]:
        return Scaling, (self.minimum, self.maximum, self.transforms, self.indicators)

    @property
    def n_columns(self) -> int:
        """The number of training columns."""
        return len(self.minimum)

    @property
    def n_outputs(self) -> int:
        """The number of features that formulas can refer to: the columns, then the indicators."""
        return self.n_columns + len(self.indicators)

    @property
    def numeric_indices(self) -> list[int]:
        """The indices of the columns that have a `NumericTransform`."""
        return [i for i, each in enumerate(self.transforms) if isinstance(each, NumericTransform)]

    def get_column(self, feature: int) -> int:
        """Return the index of the raw column that the feature with index `feature` reads."""
        is_column = feature < self.n_columns
        return feature if is_column else self.indicators[feature - self.n_columns].column

    def get_category(self, feature: int) -> str | None:
        """Return the category that `feature` indicates, or None if it is numeric."""
        if feature < self.n_columns:
            return None
        indicator = self.indicators[feature - self.n_columns]
        transform = self.transforms[indicator.column]
        assert isinstance(transform, CategoricalTransform)
        return transform.categories[indicator.code]

    def get_indicated_categories(self, column: int, features: Sequence[int]) -> dict[int, str]:
        """Return the categories of `column` that `features` indicate, by their code."""
        return {
            self.indicators[index - self.n_columns].code: category
            for index in features
            if (category := self.get_category(index)) and self.get_column(index) == column
        }

    def get_numeric_transform(self, feature: int) -> NumericTransform:
        """Return the transform of the numeric feature with index `feature`."""
        transform = self.transforms[feature] if feature < self.n_columns else None
        if not isinstance(transform, NumericTransform):
            raise ValueError(
                f"feature {feature} has no numeric transform: it is categorical, or its column "
                "was dropped as unread; the estimator's scaling_ has every column"
            )
        return transform

    def apply(self, X: Any) -> np.ndarray:
        """Compute the features of rows, without clipping or imputation.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_columns)
            Raw values of all training columns, in order.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
            The features, in float64. A column that is constant, categorical or not read is 0.
        """
        names = [f"x{index}" for index in range(self.n_columns)]
        values = columns.read_columns(X, None, range(self.n_columns), names, self.transforms)
        scaled = self.scale_values(self.replace_outliers(columns.convert_to_dense(values)))
        return self.append_indicators(scaled)

    def find_outliers(self, values: np.ndarray) -> np.ndarray:
        """Return the mask of the cells of `values` (n_rows, n_columns) beyond their limits."""
        return (values < self._arrays["lower_limit"]) | (values > self._arrays["upper_limit"])

    def find_overflows(self, values: np.ndarray) -> np.ndarray:
        """Return the mask of the cells of `values` that are too large to evaluate."""
        return np.abs(values) > self._arrays["max_magnitude"]

    def replace_outliers(self, values: np.ndarray) -> np.ndarray:
        """Return `values` (n_rows, n_columns) with each column's `replacement` for its outliers."""
        if np.isnan(replacements := self._arrays["replacement"]).all():
            return values
        return np.where(self.find_outliers(values), replacements, values)

    def scale_values(self, values: np.ndarray) -> np.ndarray:
        """Scale the numeric columns of `values` (n_rows, n_columns), and keep category codes."""
        offsets, spans = self._arrays["offset"], self._arrays["span"]
        scaled = np.subtract(values, offsets, dtype=np.float64)
        if len(logged := np.flatnonzero(self._arrays["log1p"])):
            scaled[:, logged] = apply_log1p(values[:, logged]) - offsets[logged]
        scaled /= np.where(spans > 0, spans, 1.0)
        scaled[:, spans == 0] = 0.0
        scaled *= np.abs(scaled) >= MIN_SCALED
        return scaled

    def append_indicators(self, scaled: np.ndarray) -> np.ndarray:
        """Convert the result of `scale_values` to features of shape (n_rows, n_outputs)."""
        if not len(categorical_indices := self._categorical_indices):
            return scaled
        features = np.empty((len(scaled), self.n_outputs), order="F")
        features[:, : self.n_columns] = scaled
        features[:, categorical_indices] = 0.0
        for index, indicator in enumerate(self.indicators, start=self.n_columns):
            codes = scaled[:, indicator.column]
            features[:, index] = np.where(np.isnan(codes), np.nan, codes == indicator.code)
        return features

    def select_features(self, features: Sequence[int]) -> "Scaling":
        """Return the scaling of only the columns that the sorted `features` read, renumbered."""
        indices = sorted(set(map(self.get_column, features)))
        return Scaling(
            tuple(self.minimum[index] for index in indices),
            tuple(self.maximum[index] for index in indices),
            tuple(self.transforms[index] for index in indices),
            tuple(
                Indicator(indices.index(each.column), each.code)
                for each in self._get_indicators(features)
            ),
        )

    def drop_other_features(self, features: Sequence[int]) -> "Scaling":
        """Return a scaling with the same columns, which describes only the sorted `features`."""
        indices = set(map(self.get_column, features))
        transforms = (each if i in indices else None for i, each in enumerate(self.transforms))
        return Scaling(
            self.minimum, self.maximum, tuple(transforms), self._get_indicators(features)
        )

    def _get_indicators(self, features: Sequence[int]) -> tuple[Indicator, ...]:
        return tuple(self.indicators[i - self.n_columns] for i in features if i >= self.n_columns)

    @cached_property
    def _categorical_indices(self) -> np.ndarray:
        return np.flatnonzero([isinstance(each, CategoricalTransform) for each in self.transforms])

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        """Each attribute of the numeric transforms, as an array of shape (n_columns,)."""
        transforms = [
            _IDENTITY if isinstance(each, CategoricalTransform) else each or _CONSTANT
            for each in self.transforms
        ]
        return {
            name: np.array([getattr(each, name) for each in transforms], np.float64)
            for name in (*vars(_IDENTITY), "max_magnitude")
        }


def mask_values(values: Sequence[float], indices: Iterable[int]) -> tuple[float, ...]:
    """Return `values` with NaN except at `indices`. Tuples with one NaN object compare equal."""
    masked = [math.nan] * len(values)
    for index in indices:
        masked[index] = float(values[index])
    return tuple(masked)
