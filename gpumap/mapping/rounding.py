"""Rounding a piecewise-linear mapping's constants in the columns' own units."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from gpumap.mapping.formula import Formula, Term, evaluate_formula, split_inputs
from gpumap.mapping.linear_forms import LinearForm, linearize_features
from gpumap.mapping.model import Mapping
from gpumap.mapping.unit_weights import (
    compute_origin_shift,
    count_weight_decimals,
    get_test_factor,
    get_transform,
    group_weights,
)
from gpumap.utils.decimals import shorten_number

_SUMS = ("add", "sub", "sum5")
_DIGIT_COUNTS = range(2, 8)
# A row may move by the first fraction of its region's standard deviation, or else the second of
# its axis's.
_REGION_TOLERANCE, _AXIS_TOLERANCE = 5e-3, 1e-4
# The decimals of the data that a threshold avoids ties with.
_MAX_DATA_DECIMALS = 2


def round_constants(mapping: Mapping, X: Any) -> Mapping:
    """Make thresholds and weights round in original units, so that they print short and exact.

    No row of X changes its outcome in a test that it reaches, and only constants change.
    """
    rounder = _Rounder(mapping, X)
    coordinates = mapping.assume_preprocessed().transform(X)[rounder.rows]
    for axis in mapping.axes:
        rounder.collect_tests(axis, rounder.rows)
    axes = tuple(
        rounder.round_formula(axis, rounder.rows, _AXIS_TOLERANCE * float(values.std()))
        for axis, values in zip(mapping.axes, coordinates.T, strict=True)
    )
    terms = tuple(rounder.round_test((Term(index),)) for index in range(len(mapping.terms)))
    return replace(mapping, axes=axes, terms=terms)


class _Rounder:
    def __init__(self, mapping: Mapping, X: Any) -> None:
        self._scaling, self._terms = mapping.scaling, mapping.terms
        features = np.asfortranarray(mapping.assume_preprocessed().compute_features(X))
        self._features = dict(zip(mapping.used_feature_indices, features.T, strict=True))
        self.rows = np.flatnonzero(~np.isnan(features).any(axis=1))
        # For each linear test, the rows that reach it. A term is rounded only if every use is here.
        self._test_rows: dict[Formula, list[np.ndarray]] = {}
        self._rounded_tests: dict[Formula, Formula] = {}
        tokens = (token for formula in (*mapping.terms, *mapping.axes) for token in formula)
        self._use_counts = Counter(token for token in tokens if isinstance(token, Term))

    def collect_tests(self, formula: Formula, rows: np.ndarray) -> None:
        """Record the rows that reach each test in `formula`."""
        inputs = split_inputs(formula)
        if formula[0] == "if_negative" and (is_low := self._find_lows(inputs[0], rows)) is not None:
            self._test_rows.setdefault(inputs[0], []).append(rows)
            self.collect_tests(inputs[1], rows[is_low])
            self.collect_tests(inputs[2], rows[~is_low])
        elif formula[0] in _SUMS:
            for each in inputs:
                self.collect_tests(each, rows)

    def round_formula(self, formula: Formula, rows: np.ndarray, min_tolerance: float) -> Formula:
        if (form := linearize_features(formula)) is not None:
            return self._round_leaf(formula, form, rows, min_tolerance) if len(rows) else formula
        inputs = split_inputs(formula)
        if formula[0] == "if_negative" and (is_low := self._find_lows(inputs[0], rows)) is not None:
            test, low, high = inputs
            inputs = [
                test if isinstance(test[0], Term) else self.round_test(test),
                self.round_formula(low, rows[is_low], min_tolerance),
                self.round_formula(high, rows[~is_low], min_tolerance),
            ]
        elif formula[0] in _SUMS:
            inputs = [self.round_formula(each, rows, min_tolerance) for each in inputs]
        return (formula[0], *(token for each in inputs for token in each))

    def round_test(self, test: Formula) -> Formula:
        """Return the rounded formula of `test`, or of the term that it refers to."""
        formula, uses = self._resolve_term(test), self._test_rows.get(test, [])
        if not uses or (isinstance(test[0], Term) and len(uses) < self._use_counts[test[0]]):
            return formula
        if test not in self._rounded_tests:
            rows = np.flatnonzero(np.bincount(np.concatenate(uses)))
            self._rounded_tests[test] = self._round_linear_test(formula, rows)
        return self._rounded_tests[test]

    def _resolve_term(self, test: Formula) -> Formula:
        return self._terms[test[0].index] if isinstance(test[0], Term) else test

    def _find_lows(self, test: Formula, rows: np.ndarray) -> np.ndarray | None:
        """Return the mask of `rows` on which `test` is negative, or None if it is not linear."""
        if linearize_features(formula := self._resolve_term(test)) is None:
            return None
        return self._evaluate_on_rows(formula, rows) < 0

    def _evaluate_on_rows(self, formula: Formula, rows: np.ndarray) -> np.ndarray:
        values = evaluate_formula(formula, lambda index: self._features[index][rows])
        return np.broadcast_to(values, len(rows))

    def _round_leaf(
        self, formula: Formula, form: LinearForm, rows: np.ndarray, min_tolerance: float
    ) -> Formula:
        values = self._evaluate_on_rows(formula, rows)
        tolerance = max(_REGION_TOLERANCE * float(values.std()), min_tolerance)
        for digit_count in _DIGIT_COUNTS:
            rounded, _ = self._round_weights(formula, form, 1.0, digit_count)
            shift, constant = self._get_constants(rounded)
            constant += float(np.mean(values - self._evaluate_on_rows(rounded, rows)))
            rounded = _set_constant(
                rounded, shorten_number(constant - shift, tolerance / 2) + shift
            )
            if np.abs(self._evaluate_on_rows(rounded, rows) - values).max() <= tolerance:
                return rounded
        return formula

    def _round_linear_test(self, formula: Formula, rows: np.ndarray) -> Formula:
        form, is_low = linearize_features(formula), self._evaluate_on_rows(formula, rows) < 0
        if form is None or is_low.all() or not is_low.any():
            return formula
        factor = get_test_factor(group_weights(self._scaling, form))
        for digit_count in _DIGIT_COUNTS:
            rounded, decimals = self._round_weights(formula, form, factor, digit_count)
            if len(form.weights) == 1:
                rounded = self._round_threshold(formula, form, rows, is_low)
            else:
                shift, constant = self._get_constants(rounded)
                sums = factor * (self._evaluate_on_rows(rounded, rows) - constant + shift)
                if (threshold := _find_untied_threshold(sums, is_low, decimals)) is None:
                    continue
                rounded = _set_constant(rounded, shift - threshold / factor)
            if np.array_equal(self._evaluate_on_rows(rounded, rows) < 0, is_low):
                return rounded
        return formula

    def _round_threshold(
        self, formula: Formula, form: LinearForm, rows: np.ndarray, is_low: np.ndarray
    ) -> Formula:
        """Move the threshold of a test on one feature to a round value in the middle of its gap."""
        ((feature, weight),) = form.weights.items()
        transform, values = get_transform(self._scaling, feature), self._features[feature][rows]
        is_below = is_low == (weight > 0)
        low, high = transform.invert([values[is_below].max(), values[~is_below].min()]).tolist()
        threshold = shorten_number(low / 2 + high / 2, (high - low) / 4)
        return _set_constant(formula, -weight * float(transform.apply(threshold)))

    def _round_weights(
        self, formula: Formula, form: LinearForm, factor: float, digit_count: int
    ) -> tuple[Formula, int]:
        """Return `formula` with round coefficients, and their largest count of decimals."""
        magnitudes, decimals = {}, 0
        for group in group_weights(self._scaling, form):
            coefficient = 1.0
            if group.magnitude != 1:
                coefficient = float(f"{group.magnitude * factor / group.unit:.{digit_count}g}")
                magnitudes[group.magnitude] = coefficient * group.unit / factor
            decimals = max(decimals, count_weight_decimals(group, coefficient))
        tokens = list(formula)
        for index, token in enumerate(formula):
            if isinstance(token, float) and formula[index - 1] == "mul":
                tokens[index] = math.copysign(magnitudes.get(abs(token), token), token)
        return tuple(tokens), decimals

    def _get_constants(self, formula: Formula) -> tuple[float, float]:
        """Return the origin shift and the constant of a linear formula."""
        form = linearize_features(formula) or LinearForm()
        return compute_origin_shift(group_weights(self._scaling, form)), form.constant


def _set_constant(formula: Formula, constant: float) -> Formula:
    """Return a linear formula with its value at 0 set to `constant`, if it has an offset to set."""
    for index, token in enumerate(formula):
        if isinstance(token, float) and formula[index - 1] != "mul":
            before, after = formula[:index], formula[index + 1 :]
            base, unit = (evaluate_formula((*before, x, *after), lambda _: 0.0) for x in (0.0, 1.0))
            if unit != base:
                return (*before, float((constant - base) / (unit - base)) + 0.0, *after)
    return formula


def _find_untied_threshold(sums: np.ndarray, is_low: np.ndarray, decimals: int) -> float | None:
    """Return a short number between the low `sums` and the others, or None if there is none.

    It ends in a 5 beyond the decimals of the sums, so that similar new rows do not tie with it.
    """
    low, high = float(sums[is_low].max()), float(sums[~is_low].min())
    if not low < high:
        return None
    for count in range(decimals, decimals + _MAX_DATA_DECIMALS + 1):
        if np.abs(sums[:100] - sums[:100].round(count)).max() < 10.0 ** -(count + 3):
            decimals = count
            break
    for count in range(decimals, decimals + 12):
        threshold = round((math.floor((low + high) / 2 * 10**count) + 0.5) / 10**count, count + 1)
        if abs(threshold - (low + high) / 2) < 0.4 * (high - low):
            return threshold
    return None
