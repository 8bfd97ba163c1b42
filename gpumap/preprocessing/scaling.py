"""Fitting the transforms of numeric columns."""

import math
from dataclasses import replace

import numpy as np

from gpumap.mapping.scaling import Scaling
from gpumap.mapping.transforms import NumericTransform, apply_log1p
from gpumap.preprocessing.distribution import Distribution
from gpumap.preprocessing.outliers import find_extreme_values, get_max_outlier_count

SCALINGS = ("auto", "minmax", "standard", "none")
_MIN_LOG_SKEWNESS = 1.5
# A limit is at most this many training ranges away from the training range.
_MAX_LIMIT_DISTANCE = 10.0


def fit_minmax_scaling(X: np.ndarray) -> Scaling:
    """Fit the scaling that maps each column of `X`, of shape (n_rows, n_features), to [0, 1]."""
    X = np.asarray(X, dtype=np.float64)
    return Scaling(tuple(X.min(axis=0).tolist()), tuple(X.max(axis=0).tolist()))


def fit_numeric_transform(
    distribution: Distribution, is_outlier: np.ndarray, scaling: str
) -> tuple[NumericTransform, Distribution]:
    """Return a column's transform, and its distribution without the outliers."""
    inliers = distribution.select(~is_outlier)
    is_logged = scaling == "auto" and _is_skewed(inliers)
    if is_logged and inliers.values[0] < 0:
        # The few negative cells of a skewed column would take much of its logarithmic range.
        low, high = apply_log1p(inliers.values[inliers.values >= 0][[0, -1]])
        is_far = apply_log1p(inliers.values) < low - (high - low) / 2
        inliers = inliers.select(~(is_far & (inliers.values < 0)))
    low, high = inliers.values[[0, -1]].tolist()
    if math.isinf(high - low):
        raise ValueError(f"expected a finite range, got {low} to {high}")
    if scaling == "none":
        transform = NumericTransform(0.0, 1.0 if high > low else 0.0)
    elif scaling == "standard":
        transform = NumericTransform(*inliers.compute_moments()[:2])
    else:
        start, stop = apply_log1p(np.array([low, high])).tolist() if is_logged else (low, high)
        transform = NumericTransform(start, stop - start, is_logged)
    if inliers is distribution:
        return transform, inliers
    values, max_distance = distribution.values, _MAX_LIMIT_DISTANCE * (high - low)
    below, above = values[values < low].tolist(), values[values > high].tolist()
    return replace(
        transform,
        lower_limit=max(below[-1] / 2 + low / 2, low - max_distance) if below else -math.inf,
        upper_limit=min(above[0] / 2 + high / 2, high + max_distance) if above else math.inf,
        replacement=inliers.median,
    ), inliers


def _is_skewed(distribution: Distribution) -> bool:
    """Return whether a column is non-negative and skewed, regardless of a few cells."""
    is_negative = distribution.values < 0
    max_negative_count = min(get_max_outlier_count(distribution.size), distribution.size // 30)
    if distribution.counts[is_negative].sum() > max_negative_count:
        return False
    distribution = distribution.select(~is_negative)
    # Below 1e-6 log1p is linear, and loses precision.
    if len(distribution.values) <= 2 or distribution.values[-1] < 1e-6:
        return False
    if distribution.compute_moments()[2] <= _MIN_LOG_SKEWNESS:
        return False
    # A cell too near to be an outlier can still cause the skewness by itself.
    bulk = distribution.select(~find_extreme_values(distribution, min_ratio=1.5, tail_factor=2.0))
    return bulk.compute_moments()[2] > _MIN_LOG_SKEWNESS
