"""Fitting the imputation formulas of a mapping.

A conditional mean has less variance than the column, and so puts incomplete rows near each other.
Each formula is therefore a short regression, rescaled to the column's own distribution.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpumap.mapping.formula import Feature, Formula, Imputation
from gpumap.mapping.scaling import Scaling

_MAX_PREDICTORS = 3
# The share of a column's variance that a further predictor must explain.
_MIN_GAIN = 0.02
# For a column that is complete in training, a weaker regression is omitted for the median.
_MIN_R2_IF_COMPLETE = 0.25
# A column with at most this many values is discrete, and is imputed with one of them.
MAX_DISCRETE_LEVELS = 3
# Above this many features, complete columns get the median, which keeps the exports small.
_MAX_FEATURES_IF_COMPLETE = 100
# An imputation may read further columns if this share of its column is missing, and if they
# explain that much more of its variance or the formulas offer too few predictors.
_MIN_MISSING_FRACTION, _MIN_EXTRA_R2 = 0.02, 0.25
_DIGITS = 4


class _Regression(NamedTuple):
    predictors: np.ndarray
    weights: np.ndarray  # the largest magnitude is 1
    r2: float


class ImputationFitter:
    """Fits imputations for any subset of `features`.

    `matrix` (n_rows, n_features) holds their completed values, and `is_missing` marks the cells
    that were missing or outliers.
    """

    def __init__(
        self, scaling: Scaling, features: Sequence[int], matrix: np.ndarray, is_missing: np.ndarray
    ) -> None:
        self._scaling, self._features = scaling, np.array(features, np.intp)
        self._columns = np.array([scaling.get_column(index) for index in features], np.intp)
        self._matrix, self._is_missing = np.asfortranarray(matrix), np.asfortranarray(is_missing)
        # Standardized in two steps, so that no square overflows.
        scales = np.maximum(np.abs(matrix).max(axis=0), 1e-300)
        deviations = (matrix / scales).std(axis=0)
        self._deviations = np.where(deviations > 1e-12, deviations * scales, np.inf)
        standardized = (matrix - matrix.mean(axis=0)) / self._deviations
        self._correlations = standardized.T @ standardized / len(matrix)

    def fit(self, features: Sequence[int]) -> tuple[Imputation, ...]:
        """Return the imputations of a mapping that reads the sorted `features`."""
        positions = np.searchsorted(self._features, features)
        inputs, imputations = self._extend_inputs(positions), []
        for column in np.unique(self._columns[positions]).tolist():
            targets = positions[self._columns[positions] == column]
            if (
                len(positions) > _MAX_FEATURES_IF_COMPLETE
                and not self._is_missing[:, targets].any()
            ):
                continue
            is_numeric = self._features[targets[0]] == column
            fit_formula = self._fit_numeric if is_numeric else self._fit_categorical
            if formula := fit_formula(targets, inputs[self._columns[inputs] != column]):
                imputations.append(Imputation(column, formula))
        return tuple(imputations)

    def _extend_inputs(self, positions: np.ndarray) -> np.ndarray:
        """Add predictors, so that rows that lack the formulas' columns do not share one point."""
        inputs = positions
        for target in positions[
            self._is_missing[:, positions].mean(axis=0) >= _MIN_MISSING_FRACTION
        ]:
            # Indicators of a column that the formulas read would change its imputed categories.
            is_unread = ~np.isin(self._columns, self._columns[positions])
            candidates = inputs[self._columns[inputs] != self._columns[target]]
            current = self._fit_regression(target, candidates)
            best = self._fit_regression(target, np.union1d(candidates, np.flatnonzero(is_unread)))
            if best and (
                current is None
                or (len(current.predictors) == 1 and current.r2 < 0.5)
                or best.r2 > current.r2 + _MIN_EXTRA_R2
            ):
                inputs = np.union1d(inputs, best.predictors)
        return inputs

    def _fit_numeric(self, targets: np.ndarray, candidates: np.ndarray) -> Formula | None:
        (target,) = targets
        if (regression := self._fit_regression(target, candidates)) is None:
            return None
        predictors, weights, _ = regression
        is_observed = ~self._is_missing[:, target]
        observed = self._matrix[is_observed, target]
        scores = (self._matrix[:, predictors] @ weights)[is_observed]
        if len(levels := np.unique(observed)) <= MAX_DISCRETE_LEVELS:
            formula: Formula = (float(levels[-1]),)
            for level in levels[-2::-1].tolist():
                threshold = _find_threshold(scores, (observed <= level).mean())
                formula = (
                    "if_negative",
                    *self._build_sum(predictors, weights, -threshold),
                    level,
                    *formula,
                )
            return formula
        if not scores.std():
            return None
        slope = self._deviations[target] / scores.std()
        estimate = self._build_sum(
            predictors, slope * weights, observed.mean() - slope * scores.mean()
        )
        return (
            "minimum",
            "maximum",
            *estimate,
            _round_to_digits(levels[0], 12),
            _round_to_digits(levels[-1], 12),
        )

    def _fit_categorical(self, targets: np.ndarray, candidates: np.ndarray) -> Formula | None:
        """Test the indicated categories in turn, each on the rows that the earlier ones leave."""
        first_indicator = self._scaling.n_columns
        codes = [
            self._scaling.indicators[i - first_indicator].code for i in self._features[targets]
        ]
        is_remaining = ~self._is_missing[:, targets[0]]
        is_other = is_remaining & ~self._matrix[:, targets].any(axis=1)
        # -1 stands for any category that the formulas do not test.
        default_code = -1 if is_other.any() and 0 in codes else 0
        tests: list[tuple[Formula, int]] = []
        for target, code in list(zip(targets, codes, strict=True))[::-1]:
            if code == default_code or not is_remaining.any():
                continue
            if (regression := self._fit_regression(target, candidates)) is None:
                if code == 0:
                    default_code = 0
                continue
            predictors, weights, _ = regression
            scores = self._matrix[:, predictors] @ weights
            rate = self._matrix[~self._is_missing[:, target], target].sum() / is_remaining.sum()
            threshold = _find_threshold(scores[is_remaining], 1 - min(rate, 1.0))
            is_remaining = is_remaining & (scores < threshold)
            tests.append((self._build_sum(predictors, weights, -threshold), code))
        formula: Formula = (float(default_code),)
        for test, code in reversed(tests):
            formula = ("if_negative", *test, *formula, float(code))
        return formula if tests else None

    def _fit_regression(self, target: int, candidates: np.ndarray) -> _Regression | None:
        """Regress `target` on a forward selection of `candidates`."""
        missing_rows = np.flatnonzero(self._is_missing[:, target])
        # A predictor is useless in the rows where it is missing too.
        availability = np.ones(len(candidates))
        if len(missing_rows):
            availability -= self._is_missing[np.ix_(missing_rows, candidates)].mean(axis=0)
        correlations = self._correlations
        covariances, variances = (
            correlations[candidates, target],
            correlations[candidates, candidates],
        )
        selected: list[int] = []
        factors: list[np.ndarray] = []
        r2 = 0.0
        while len(selected) < min(_MAX_PREDICTORS, len(candidates)):
            gains = np.where(variances > 0.05, covariances**2 / np.maximum(variances, 0.05), 0.0)
            best = int(np.argmax(gains := gains * (availability >= 0.5) * availability))
            # With little signal, more predictors keep the estimates off a line in the map.
            if gains[best] <= (1e-9 if len(missing_rows) and r2 < 0.5 else _MIN_GAIN):
                break
            factor = correlations[candidates, candidates[best]] - sum(f * f[best] for f in factors)
            factors.append(factor := factor / variances[best] ** 0.5)
            covariances = covariances - factor * covariances[best] / variances[best] ** 0.5
            variances, r2 = variances - factor**2, r2 + gains[best]
            selected.append(candidates[best])
        if not selected or (not len(missing_rows) and r2 < _MIN_R2_IF_COMPLETE):
            return None
        predictors = np.sort(selected)
        system = correlations[np.ix_(predictors, predictors)], correlations[predictors, target]
        weights = np.linalg.solve(*system) / self._deviations[predictors]
        weights = np.array([_round_to_digits(each) for each in weights / np.abs(weights).max()])
        return _Regression(predictors, weights, r2)

    def _build_sum(self, predictors: np.ndarray, weights: np.ndarray, intercept: float) -> Formula:
        formula: Formula = (_round_to_digits(intercept, 2 * _DIGITS),)
        for feature, weight in zip(self._features[predictors].tolist(), weights, strict=True):
            factor = _round_to_digits(abs(weight))
            product = (Feature(feature),) if factor == 1 else ("mul", factor, Feature(feature))
            formula = ("add" if weight > 0 else "sub", *formula, *product)
        return formula


def _find_threshold(scores: np.ndarray, fraction: float) -> float:
    """Return a value between two distinct scores, with about `fraction` of the scores below it."""
    values, counts = np.unique(scores.round(9), return_counts=True)
    thresholds = np.r_[values[0] - 1, (values[:-1] + values[1:]) / 2, values[-1] + 1]
    return float(thresholds[np.argmin(np.abs(np.r_[0, counts.cumsum()] / len(scores) - fraction))])


def _round_to_digits(value: float, digits: int = _DIGITS) -> float:
    return float(f"{value:.{digits}g}")
