"""The estimators' base class: input validation, seeding, and applying the fitted mapping."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from gpumap.estimators.pipelines import find_input_steps
from gpumap.estimators.search_data import SearchData
from gpumap.mapping import Mapping, columns
from gpumap.preprocessing.preprocessor import MISSING_STRATEGIES, Preprocessor
from gpumap.preprocessing.scaling import SCALINGS
from gpumap.preprocessing.training_columns import read_training_columns
from gpumap.utils.formatting import format_count, format_list, quote_name

MIN_ROWS = 3
PREPROCESSING_CONSTRAINTS: dict[str, list[Any]] = {
    "scaling": [StrOptions(set(SCALINGS))],
    "missing": [StrOptions(set(MISSING_STRATEGIES))],
}
_MAX_LISTED_OUTLIERS = 10


class OutlierWarning(UserWarning):
    """A fit has treated the cells in `outliers_` as missing values."""


class MappingTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer whose `fit` sets `mapping_`, `embedding_` and the importances."""

    n_components: int
    random_state: Any
    scaling: str
    missing: str
    mapping_: Mapping
    embedding_: np.ndarray
    feature_importances_: np.ndarray
    axis_importances_: np.ndarray

    def transform(self, X: Any) -> np.ndarray:
        """Compute the coordinates of rows.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            Raw rows with the training columns.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            The coordinates. Each row's result is independent of the other rows.
        """
        check_is_fitted(self, "mapping_")
        # The caller of a pipeline step is its pipeline, which has applied the earlier steps.
        return self.mapping_.assume_preprocessed().transform(self._check_new_rows(X))

    def preprocess(self, X: Any) -> Any:
        """Compute the matrix in which `fit` finds neighbors.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            Raw rows with the training columns.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_rows, n_outputs)
            The numeric columns and then the indicators of categories: scaled, weighted, and with
            missing values and outliers imputed. It is sparse, and not shifted, if X is sparse.
        """
        check_is_fitted(self, "mapping_")
        values = self._preprocessor.read_values(self._check_new_rows(X))
        return self._preprocessor.compute_neighbor_matrix(values)

    def find_outliers(self, X: Any) -> pd.DataFrame:
        """Find the cells beyond the limits that `fit` set for columns with outliers.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            Raw rows with the training columns.

        Returns
        -------
        pandas.DataFrame
            The `row` (a position), `column` and `value` of each. For the training rows it is
            `outliers_`.
        """
        check_is_fitted(self, "mapping_")
        return self._build_outlier_table(self._preprocessor.read_values(self._check_new_rows(X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the axes.

        Parameters
        ----------
        input_features : array-like of str, default=None
            If given, it is validated against the training columns.

        Returns
        -------
        ndarray of shape (n_components,)
            `dim1`, `dim2`, ...
        """
        super().get_feature_names_out(input_features)  # for its checks
        return np.array(self.mapping_.axis_names, dtype=object)

    @property
    def _n_features_out(self) -> int:
        return len(self.mapping_.axes)

    def _set_mapping(self, mapping: Mapping, X: Any) -> None:
        """Make `mapping` the result of the fit on X."""
        self.mapping_, unchecked = mapping, mapping.assume_preprocessed()
        self.embedding_ = unchecked.transform(X)
        self.feature_importances_, self.axis_importances_ = unchecked.importances(X)

    def _check_input(self, X: Any, reset: bool) -> Any:
        """Validate X, and return it as a data frame, an array or a CSR matrix."""
        min_rows = MIN_ROWS if reset else 1
        labeled = pd.DataFrame(columns=X.var_names) if columns.is_anndata(X) else None
        if not columns.is_frame(X := columns.get_matrix(X)):
            has_text = not sparse.issparse(X) and _has_text(np.asarray(X))
            X = check_array(
                X,
                accept_sparse="csr",
                dtype=object if has_text else "numeric",
                ensure_all_finite=False,
                ensure_min_samples=min_rows,
                estimator=self,
            )
        elif X.shape[0] < min_rows or not X.shape[1]:
            raise ValueError(
                f"X must have at least {min_rows} rows and 1 column, got shape {X.shape}"
            )
        validate_data(self, X if labeled is None else labeled, reset=reset, skip_check_array=True)
        return X

    def _check_new_rows(self, X: Any) -> Any:
        validated = self._check_input(X, reset=False)
        return X if columns.is_anndata(X) else validated

    def _prepare_training_data(self, X: Any) -> SearchData:
        """Fit the preprocessing, and set `scaling_` and `outliers_`."""
        column_names = columns.get_column_names(X)
        stored_graph = _get_stored_graph(X) if columns.is_anndata(X) else None
        X = self._check_input(X, reset=True)
        training = read_training_columns(X, column_names)
        names = zip(training.feature_names, training.transforms, strict=True)
        if ignored_names := [name for name, transform in names if transform is None]:
            warnings.warn(
                "columns that are empty or hold dates, free text or near-unique text are ignored: "
                f"{format_list(ignored_names)}",
                stacklevel=3,
            )
        self._preprocessor = preprocessor = Preprocessor(training, self.scaling, self.missing)
        self.scaling_ = preprocessor.scaling
        self.outliers_ = self._build_outlier_table(training.values)
        if len(self.outliers_):
            warnings.warn(_format_outliers(self.outliers_), OutlierWarning, stacklevel=3)
        return SearchData(X, training.values, preprocessor, stored_graph, find_input_steps())

    def _build_outlier_table(self, values: Any) -> pd.DataFrame:
        names = self._preprocessor.feature_names
        cells = [
            (row, names[i], value) for row, i, value in self._preprocessor.find_outliers(values)
        ]
        dtypes = {"row": np.int64, "column": str, "value": np.float64}
        return pd.DataFrame(cells, columns=list(dtypes)).astype(dtypes)

    def _resolve_seed(self) -> int:
        """An integer `random_state` is itself the seed, so that UMAP's run can be repeated."""
        generator = check_random_state(self.random_state)
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(generator.randint(2**31 - 1))

    def _check_embedding(self, embedding: Any, n_rows: int) -> np.ndarray:
        target = check_array(embedding, dtype=np.float64, input_name="embedding")
        if target.shape != (n_rows, self.n_components):
            raise ValueError(
                f"embedding must have shape (n_rows, n_components) = "
                f"{(n_rows, self.n_components)}, got {target.shape}"
            )
        if not np.ptp(target, axis=0).any():
            raise ValueError("embedding has every row at the same point; expected distinct points")
        return target

    @staticmethod
    def _check_graph(graph: Any, n_rows: int) -> sparse.csr_matrix:
        graph = sparse.csr_matrix(check_array(graph, accept_sparse=True, input_name="graph"))
        if graph.shape != (n_rows, n_rows):
            raise ValueError(f"graph must have shape {(n_rows, n_rows)}, got {graph.shape}")
        tolerance = 1e-6
        if graph.min() < 0 or graph.max() > 1 + tolerance:
            raise ValueError(
                f"graph must have weights from 0 to 1, got {graph.min():g} to {graph.max():g}"
            )
        if (asymmetry := abs(graph - graph.T).max()) > tolerance:
            raise ValueError(
                f"graph must be symmetric, but differs from its transpose by {asymmetry:g}"
            )
        return graph


def _has_text(array: np.ndarray) -> bool:
    is_object = array.dtype.kind == "O"
    return array.dtype.kind == "U" or (is_object and any(isinstance(c, str) for c in array.flat))


def _get_stored_graph(adata: Any) -> sparse.csr_matrix | None:
    """Return scanpy's neighbor graph, made symmetric and with weights up to 1, if it has edges."""
    key = adata.uns.get("neighbors", {}).get("connectivities_key", "connectivities")
    if key not in adata.obsp:
        return None
    graph = sparse.csr_matrix(adata.obsp[key], dtype=np.float64)
    if graph.sum() == graph.trace():
        return None
    return graph.maximum(graph.T) / max(graph.max(), 1.0)


def _format_outliers(outliers: pd.DataFrame) -> str:
    cells = [
        f"row {row} of {quote_name(column)} is {value:.12g}"
        for row, column, value in outliers.head(_MAX_LISTED_OUTLIERS).itertuples(index=False)
    ]
    return (
        f"{format_count(len(outliers), 'cell')} far outside the rest of the column, treated as "
        f"missing: {'; '.join(cells)}{'; ...' * (len(outliers) > len(cells))}. "
        "outliers_ lists them by row position; scaling='minmax' keeps them."
    )
