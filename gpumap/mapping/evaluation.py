"""Evaluating a mapping: outlier replacement, imputation, scaling, and then the formulas."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpumap.mapping.columns import convert_to_dense
from gpumap.mapping.formula import Formula, renumber_features
from gpumap.mapping.nodes import build_node_graph
from gpumap.mapping.program import Program, pack_columns
from gpumap.mapping.view import MappingView

# Rows transformed at once, so that the temporary arrays stay in cache.
BATCH_SIZE = 4096


class Evaluator:
    """The compiled form of a mapping.

    Its methods take `values` of shape (n_rows, n_used_columns), from `columns.read_columns`.
    """

    def __init__(self, mapping: MappingView) -> None:
        used_indices, features = mapping.used_indices, mapping.used_feature_indices
        self.scaling = mapping.scaling.select_features(features)
        indicators = [index for index in features if index >= mapping.n_features]
        self._new_indices = {old: new for new, old in enumerate(used_indices + indicators)}
        self._axes, self._terms = mapping.axes, mapping.terms
        self._imputation_formulas = [each.formula for each in mapping.imputations]
        self._imputed_indices = np.array(
            [self._new_indices[each.column] for each in mapping.imputations], np.intp
        )
        self._required_indices = self.scaling.numeric_indices if mapping.medians is None else []
        # A categorical column has no median, and its most frequent category has the code 0.
        medians = [mapping.medians[index] if mapping.medians else 0.0 for index in used_indices]
        self._fill_values = np.nan_to_num(medians)

    def compute_coordinates(self, values: Any) -> np.ndarray:
        """Return coordinates of shape (n_rows, n_axes), with NaN where they are undefined."""
        result = np.empty((values.shape[0], len(self._axes)))
        for start in range(0, len(result), BATCH_SIZE):
            scaled, is_undefined = self.scale_rows(values[start : start + BATCH_SIZE])
            batch = result[start : start + BATCH_SIZE]
            batch[:] = self._evaluate_program(self._program, scaled).T
            batch[is_undefined] = np.nan
        return result

    def scale_rows(self, values: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the scaled and imputed columns, and the mask of the rows without coordinates."""
        scaling, raw = self.scaling, np.asfortranarray(convert_to_dense(values))
        values, is_missing = scaling.replace_outliers(raw), np.isnan(raw)
        is_replaced = values != raw
        is_undefined = np.asarray(scaling.find_overflows(values).any(axis=1))
        if is_missing.any():
            values = np.where(is_missing, self._fill_values, values)
            is_undefined |= is_missing[:, self._required_indices].any(axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = scaling.scale_values(values)
        if self._imputation_formulas and is_replaced.any():
            rows = np.flatnonzero(is_replaced.any(axis=1))
            cells = np.ix_(rows, self._imputed_indices)
            estimates = self._evaluate_program(self._imputation_program, scaled[rows]).T
            scaled[cells] = np.where(is_replaced[cells], estimates, scaled[cells])
        return scaled, is_undefined

    def compute_features(self, values: Any) -> np.ndarray:
        """Return the used features of each row, or NaN for a row without coordinates."""
        scaled, is_undefined = self.scale_rows(values)
        scaling = self.scaling
        indices = [*scaling.numeric_indices, *range(scaling.n_columns, scaling.n_outputs)]
        features = scaling.append_indicators(scaled)[:, indices]
        features[is_undefined] = np.nan
        return features

    def compute_displacements(self, values: Any) -> np.ndarray:
        """Return the mean distance that a row moves when it gets one column of another row.

        The shape is (1 + n_axes, n_used_columns): the Euclidean distance, then each axis.
        """
        # A fixed seed, so that the result depends only on the mapping and the rows.
        samples = np.random.default_rng(0).integers(values.shape[0], size=(2, BATCH_SIZE))
        batches = [self.scale_rows(values[rows]) for rows in samples]
        is_defined = ~(batches[0][1] | batches[1][1])
        inputs, replacements = (
            pack_columns(self.scaling.append_indicators(scaled)) for scaled, _ in batches
        )
        sources = np.array([self.scaling.get_column(index) for index in range(len(inputs))])
        baseline = self._program(inputs)
        displacements = np.zeros((1 + len(self._axes), self.scaling.n_columns))
        for column in range(self.scaling.n_columns):
            features = np.flatnonzero(sources == column)
            original = inputs[features]
            inputs[features] = replacements[features]
            with np.errstate(invalid="ignore", over="ignore"):
                distances = np.abs(self._program(inputs) - baseline)
                distances = np.vstack([np.hypot.reduce(distances), distances])
            is_counted = np.isfinite(distances) & is_defined
            displacements[:, column] = np.where(is_counted, distances / BATCH_SIZE, 0).sum(axis=1)
            inputs[features] = original
        return displacements

    def _evaluate_program(self, program: Program, scaled: np.ndarray) -> np.ndarray:
        return program(pack_columns(self.scaling.append_indicators(scaled)))[:, : len(scaled)]

    @cached_property
    def _program(self) -> Program:
        return self._compile_formulas(self._axes, self._terms)

    @cached_property
    def _imputation_program(self) -> Program:
        return self._compile_formulas(self._imputation_formulas, ())

    def _compile_formulas(self, outputs: Sequence[Formula], terms: Sequence[Formula]) -> Program:
        renumbered = (renumber_features(each, self._new_indices) for each in (outputs, terms))
        return Program(*build_node_graph(*renumbered))
