"""The NumPy implementations of the SymPy functions that preprocess a raw column.

They convert to float64 first: in float32, a row on a threshold can take the other branch.
"""

from typing import Any

import numpy as np

from gpumap.mapping import columns
from gpumap.mapping.transforms import MIN_SCALED, NumericTransform, apply_log1p


def scaled(raw: Any, minimum: float, span: float) -> Any:
    transform, values = NumericTransform(float(minimum), float(span)), _convert_to_float(raw)
    result = transform.apply(np.where(np.abs(values) > transform.max_magnitude, np.nan, values))
    return result * (np.abs(result) >= MIN_SCALED)


def signed_log1p(raw: Any) -> Any:
    values, limit = _convert_to_float(raw), NumericTransform(0.0, 1.0, log1p=True).max_magnitude
    return apply_log1p(np.where(np.abs(values) > limit, np.nan, values))


def if_missing(raw: Any, estimate: Any, value: Any) -> Any:
    return np.where(np.isnan(_convert_to_float(raw)), estimate, value)


def if_outside(raw: Any, lower: float, upper: float, estimate: Any, value: Any) -> Any:
    values = _convert_to_float(raw)
    return np.where((values < lower) | (values > upper), estimate, value)


def equals(code: Any, other: Any) -> Any:
    return np.where(np.isnan(code), np.nan, np.equal(code, other))


def if_defined(coordinate: Any, *features: Any) -> Any:
    is_undefined = np.False_
    for feature in features:
        is_undefined = is_undefined | np.isnan(feature)
    return np.where(is_undefined, np.nan, coordinate)


def _convert_to_float(raw: Any) -> np.ndarray:
    return columns.convert_to_numbers(np.ravel(raw), "an argument").reshape(np.shape(raw))
