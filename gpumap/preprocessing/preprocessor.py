"""`Preprocessor`: from raw training data to the matrices of a search, and back to mappings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gpumap.mapping import Formula, Indicator, Mapping, Scaling, columns
from gpumap.mapping.formula import find_features, renumber_features
from gpumap.mapping.transforms import CategoricalTransform, NumericTransform
from gpumap.preprocessing import outliers
from gpumap.preprocessing.distribution import Distribution
from gpumap.preprocessing.donors import impute_from_donors
from gpumap.preprocessing.imputation import MAX_DISCRETE_LEVELS, ImputationFitter
from gpumap.preprocessing.scaling import fit_numeric_transform
from gpumap.preprocessing.text_columns import MAX_INDICATORS
from gpumap.preprocessing.training_columns import TrainingColumns

MISSING_STRATEGIES = ("auto", "median")
_MAX_DONOR_ROWS = 2000
_BATCH_CELLS = 1_000_000
_MAX_IMPUTATION_ROWS, _MAX_EXTRA_PREDICTORS = 5000, 500
# The largest standard deviation of a categorical or discrete column, relative to the median one of
# the other columns. At full weight, each such column splits the neighbor graph.
_MAX_DISCRETE_DEVIATION = 0.7


class Preprocessor:
    """The fitted preprocessing of all training columns.

    Methods take `values` of shape (n_rows, n_columns), from `read_values`.

    Attributes
    ----------
    scaling : Scaling
        The transform of every column that is not ignored.
    medians : tuple of float
        The median of each numeric column, without outliers.
    features : ndarray of shape (n_matrix_columns,)
        For each column of the matrices, the index of its `Feature`.
    weights : ndarray of shape (n_matrix_columns,)
        The factor of each in the distance between rows.
    """

    def __init__(self, training: TrainingColumns, scaling: str, missing: str) -> None:
        self.column_names, self.feature_names = training.column_names, training.feature_names
        self._missing = missing
        self.scaling, distributions = _fit_scaling(training, scaling)
        numeric_indices = self.scaling.numeric_indices
        medians = {index: distributions[index].median for index in numeric_indices}
        self.medians = tuple(medians.get(i, math.nan) for i in range(self.scaling.n_columns))
        indicator_indices = range(self.scaling.n_columns, self.scaling.n_outputs)
        self.features = np.array([*numeric_indices, *indicator_indices], np.intp)
        if not self.scaling.indicators and all(
            len(distributions[index].values) == 1 for index in numeric_indices
        ):
            raise ValueError(
                "every feature of X is constant or ignored; expected at least one that varies"
            )
        self.weights = np.ones(len(self.features))
        if scaling == "auto":
            self.weights = _compute_weights(self.scaling, distributions)[self.features]
        self._donors = None
        if missing == "auto" and not sparse.issparse(training.values):
            self._donors = self._select_donors(training.values)

    def read_values(self, X: Any) -> Any:
        """Read all columns of X as numbers and category codes."""
        indices, transforms = range(self.scaling.n_columns), self.scaling.transforms
        return columns.read_columns(X, self.column_names, indices, self.feature_names, transforms)

    def find_outliers(self, values: Any) -> list[tuple[int, int, float]]:
        """Return the row index, column index and value of each outlier, sorted."""
        cells = []
        for index in self.scaling.numeric_indices:
            if (transform := self.scaling.get_numeric_transform(index)).has_limits:
                column = columns.get_column(values, index)
                is_outlier = (column < transform.lower_limit) | (column > transform.upper_limit)
                cells += [
                    (int(row), index, float(column[row])) for row in np.flatnonzero(is_outlier)
                ]
        return sorted(cells)

    def compute_matrix(self, values: Any, positions: np.ndarray | None = None) -> np.ndarray:
        """Return the dense, complete and unweighted features, or those at `positions`.

        A missing value is copied from the most similar training row that has one, which keeps the
        joint distribution of the columns. Sparse data, and `missing="median"`, use the median.
        """
        features = self.features if positions is None else self.features[positions]
        if sparse.issparse(values):
            # In batches, since scaling makes several dense temporary arrays.
            matrix, values = np.empty((values.shape[0], len(features)), order="F"), values.tocsr()
            step = max(1, _BATCH_CELLS // len(features))
            for start in range(0, len(matrix), step):
                batch = slice(start, start + step)
                matrix[batch] = self._compute_features(values[batch], features, use_medians=True)
            return matrix
        if self._donors is None:
            return self._compute_features(values, features, use_medians=True)
        matrix = self._compute_features(values, self.features)
        if len(rows := np.flatnonzero(np.isnan(matrix).any(axis=1))):
            matrix[rows] = impute_from_donors(matrix[rows], self._donors, self.weights)
        return matrix if positions is None else matrix[:, positions]

    def apply_weights(self, matrix: np.ndarray, positions: np.ndarray | None = None) -> np.ndarray:
        """Convert a result of `compute_matrix` to the space in which neighbors are computed."""
        weights = self.weights if positions is None else self.weights[positions]
        return matrix if (weights == 1).all() else matrix * weights

    def compute_neighbor_matrix(self, values: Any) -> Any:
        """Return the weighted features. Sparse columns are not shifted, so zeros stay zeros."""
        if not sparse.issparse(values):
            return self.apply_weights(self.compute_matrix(values))
        matrix = sparse.csc_matrix(values)[:, self.features]
        matrix.sum_duplicates()
        for position, index in enumerate(self.features.tolist()):
            transform = self.scaling.get_numeric_transform(index)
            cells = matrix.data[slice(*matrix.indptr[position : position + 2])]
            is_valid = (cells >= transform.lower_limit) & (cells <= transform.upper_limit)
            scaled = transform.apply(np.where(is_valid, cells, self.medians[index]))
            cells[:] = (scaled - transform.apply(0.0)) * self.weights[position]
        return matrix.tocsr()

    def build_mappings(
        self,
        formula_sets: Sequence[tuple[Sequence[Formula], Sequence[Formula]]],
        positions: np.ndarray | None,
        values: Any,
        matrix: np.ndarray,
        input_steps: tuple[str, ...] = (),
    ) -> list[Mapping]:
        """Build a mapping from each (axes, terms) over `compute_matrix(values, positions)`."""
        features = self.features if positions is None else self.features[positions]
        used_positions = find_features(f for axes, terms in formula_sets for f in (*axes, *terms))
        fitter = None
        if self._missing == "auto" and used_positions:
            fitter = self._build_imputation_fitter(values, matrix, features, used_positions)
        mappings = []
        for formula_set in formula_sets:
            axes, terms = (renumber_features(formulas, features) for formulas in formula_set)
            imputations = fitter.fit(find_features((*axes, *terms))) if fitter else ()
            mapping = Mapping(
                axes, self.scaling, self.column_names, terms, self.medians, imputations, input_steps
            )
            mappings.append(mapping.drop_unread_columns())
        return mappings

    def _build_imputation_fitter(
        self, values: Any, matrix: np.ndarray, features: np.ndarray, used_positions: list[int]
    ) -> ImputationFitter:
        is_missing = np.isnan(self._compute_features(values, features[used_positions]))
        # A rare outlier must be in the sample, since its column needs a formula.
        required_rows = np.r_[is_missing.argmax(axis=0), is_missing.argmin(axis=0)]
        rows = np.union1d(_sample_indices(len(matrix), _MAX_IMPUTATION_ROWS), required_rows)
        extra_count = _MAX_EXTRA_PREDICTORS if is_missing.any() else 0
        positions = np.union1d(used_positions, _sample_indices(len(features), extra_count))
        is_missing = np.isnan(self._compute_features(values[rows], features[positions]))
        sample = matrix[np.ix_(rows, positions)]
        return ImputationFitter(self.scaling, features[positions].tolist(), sample, is_missing)

    def _compute_features(
        self, values: Any, features: np.ndarray, use_medians: bool = False
    ) -> np.ndarray:
        """Return the sorted `features`, with NaN or medians for missing values and outliers."""
        scaling = self.scaling
        indices = sorted(set(map(scaling.get_column, features.tolist())))
        if len(features) < scaling.n_outputs:
            scaling, values = scaling.select_features(features.tolist()), values[:, indices]
        values = columns.convert_to_dense(values)
        if (is_missing := np.isnan(values) | scaling.find_outliers(values)).any():
            fill_values = np.nan_to_num(self.medians)[indices] if use_medians else np.nan
            values = np.where(is_missing, fill_values, values)
        matrix = scaling.append_indicators(scaling.scale_values(values))
        if not scaling.indicators:
            return matrix
        return matrix[:, [*scaling.numeric_indices, *range(scaling.n_columns, scaling.n_outputs)]]

    def _select_donors(self, values: np.ndarray) -> np.ndarray:
        """Return a sample of the features that includes an observed value of each column."""
        first_observed_rows = (np.isnan(values) | self.scaling.find_outliers(values)).argmin(axis=0)
        rows = np.union1d(_sample_indices(len(values), _MAX_DONOR_ROWS), first_observed_rows)
        return self._compute_features(values[rows], self.features)


def _sample_indices(count: int, max_count: int) -> np.ndarray:
    # A fixed seed, so that preprocessing depends on the data alone.
    return np.sort(np.random.default_rng(0).choice(count, min(count, max_count), False))


def _fit_scaling(training: TrainingColumns, name: str) -> tuple[Scaling, dict[int, Distribution]]:
    """Return the scaling, and the distribution of each column's inliers or category codes."""
    row_count, column_count = training.values.shape
    distributions = {}
    for index, transform in enumerate(training.transforms):
        if transform is not None:
            cells = training.get_cells(index)
            distributions[index] = Distribution.from_cells(cells, row_count - len(cells))
    outlier_masks = _find_outlier_values(training, distributions) if name == "auto" else {}
    minimum, maximum = [math.nan] * column_count, [math.nan] * column_count
    transforms, indicators = list(training.transforms), []
    for index, distribution in distributions.items():
        if isinstance(transforms[index], CategoricalTransform):
            counts = distribution.counts[:MAX_INDICATORS]
            # With two categories, either indicator determines the other.
            codes = range(1, len(counts)) if len(counts) <= 2 else np.flatnonzero(counts > 1)
            indicators += [Indicator(index, int(code)) for code in codes]
            continue
        is_outlier = outlier_masks.get(index, np.zeros(len(distribution.values), bool))
        try:
            transforms[index], inliers = fit_numeric_transform(distribution, is_outlier, name)
        except ValueError as error:
            raise ValueError(
                f"column {training.feature_names[index]!r} cannot be scaled: {error}"
            ) from None
        distributions[index] = inliers
        minimum[index], maximum[index] = inliers.values[[0, -1]].tolist()
    scaling = Scaling(tuple(minimum), tuple(maximum), tuple(transforms), tuple(indicators))
    return scaling, distributions


def _find_outlier_values(
    training: TrainingColumns, distributions: dict[int, Distribution]
) -> dict[int, np.ndarray]:
    """Return, for each numeric column, the mask of the outliers among its distinct values."""
    masks, extreme_rows, extreme_cells = {}, {}, {}
    for index, distribution in distributions.items():
        if isinstance(training.transforms[index], NumericTransform):
            masks[index] = outliers.find_missing_codes(distribution)
            others = distribution.select(~masks[index])
            if len(extreme_values := others.values[outliers.find_extreme_values(others)]):
                is_extreme = np.isin(cells := training.get_cells(index), extreme_values)
                extreme_rows[index] = training.get_rows(index, is_extreme)
                extreme_cells[index] = cells[is_extreme]
    cluster_rows = list(outliers.find_cluster_rows(extreme_rows))
    for index, cells in extreme_cells.items():
        distribution, is_cluster = distributions[index], np.isin(extreme_rows[index], cluster_rows)
        # A limit separates outliers from all other values, so they must lie beyond the cluster.
        bounds = np.r_[cells[is_cluster], distribution.median]
        cells = cells[(cells < bounds.min()) | (cells > bounds.max())]
        masks[index] |= np.isin(distribution.values, cells)
    return masks


def _compute_weights(scaling: Scaling, distributions: dict[int, Distribution]) -> np.ndarray:
    """Return the weight of each feature, which is below 1 for categorical and discrete columns."""
    deviations, discrete_deviations = [], {}
    column_weights = np.ones(scaling.n_columns)
    for index, distribution in distributions.items():
        transform = scaling.transforms[index]
        if isinstance(transform, CategoricalTransform):
            # Two different categories are at distance 1, like the values of a binary column.
            column_weights[index] = 1.0 if len(distribution.values) <= 2 else 0.5**0.5
            fractions = distribution.counts / distribution.size
            discrete_deviations[index] = ((1 - (fractions**2).sum()) / 2) ** 0.5
        elif transform is not None:
            scaled = Distribution(transform.apply(distribution.values), distribution.counts)
            if len(scaled.values) <= MAX_DISCRETE_LEVELS:
                discrete_deviations[index] = scaled.compute_moments()[1]
            else:
                deviations.append(scaled.compute_moments()[1])
    if deviations:
        limit = _MAX_DISCRETE_DEVIATION * np.median(deviations)
        for index, deviation in discrete_deviations.items():
            column_weights[index] *= limit / max(deviation, limit)
    return column_weights[[scaling.get_column(index) for index in range(scaling.n_outputs)]]
