"""The training data of one fit, in the forms that graphs and searches take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gpumap.mapping import Formula, Mapping
from gpumap.preprocessing.preprocessor import Preprocessor

# A search takes a dense matrix, so it gets only some columns of sparse data: as many as fit in
# this number of cells, within the column limits.
_MAX_DENSE_CELLS = 10_000_000
_MIN_DENSE_COLUMNS, _MAX_DENSE_COLUMNS = 100, 2000
_COLUMN_BATCH_SIZE = 256


class SearchData:
    """Preprocessed training rows.

    Attributes
    ----------
    X : ndarray, sparse matrix or data frame
        The validated raw rows.
    row_count : int
        Their number.
    neighbor_matrix : ndarray or sparse matrix
        The rows in the space where neighbors are computed.
    stored_graph : sparse matrix or None
        The neighbor graph of an AnnData.
    """

    def __init__(
        self,
        X: Any,
        values: Any,
        preprocessor: Preprocessor,
        stored_graph: sparse.csr_matrix | None,
        input_steps: tuple[str, ...],
    ) -> None:
        self.X, self.row_count, self.stored_graph = X, values.shape[0], stored_graph
        self._values, self._preprocessor, self._input_steps = values, preprocessor, input_steps
        self._positions: np.ndarray | None = None
        if sparse.issparse(values):
            self.neighbor_matrix = preprocessor.compute_neighbor_matrix(values)
        else:
            self._matrix = preprocessor.compute_matrix(values)
            self.neighbor_matrix = preprocessor.apply_weights(self._matrix)

    def build_search_matrix(
        self, graph: Any = None, target: np.ndarray | None = None, rows: Any = slice(None)
    ) -> np.ndarray:
        """Return the dense, scaled and complete features of all rows.

        Of sparse data, it has the columns that best follow `target[rows]`, or else `graph`.
        """
        if sparse.issparse(self._values):
            count = np.clip(
                _MAX_DENSE_CELLS // self.row_count, _MIN_DENSE_COLUMNS, _MAX_DENSE_COLUMNS
            )
            if count < self.neighbor_matrix.shape[1]:
                scores = (
                    _compute_graph_covariances(self.neighbor_matrix.tocsc(), graph)
                    if target is None
                    else _compute_target_covariances(self.neighbor_matrix[rows], target[rows])
                )
                self._positions = np.sort(np.argsort(-scores, kind="stable")[:count])
            self._matrix = self._preprocessor.compute_matrix(self._values, self._positions)
        return self._matrix

    def build_mappings(
        self, formula_sets: Sequence[tuple[Sequence[Formula], Sequence[Formula]]]
    ) -> list[Mapping]:
        """Build a mapping from each (axes, terms) over the columns of the search matrix."""
        return self._preprocessor.build_mappings(
            formula_sets, self._positions, self._values, self._matrix, self._input_steps
        )


def _compute_graph_covariances(X: sparse.csc_matrix, graph: sparse.csr_matrix) -> np.ndarray:
    """Return each column's covariance between the two ends of an edge."""
    degrees = np.asarray(graph.sum(axis=1)).ravel()
    products = []
    for start in range(0, X.shape[1], _COLUMN_BATCH_SIZE):
        batch = X[:, start : start + _COLUMN_BATCH_SIZE]
        products.append(np.asarray((graph @ batch).multiply(batch).sum(axis=0)).ravel())
    return np.concatenate(products) / degrees.sum() - (X.T @ degrees / degrees.sum()) ** 2


def _compute_target_covariances(X: sparse.csr_matrix, target: np.ndarray) -> np.ndarray:
    """Return the variance of `target` that each column explains linearly, up to a factor."""
    means, mean_squares = (np.asarray(each.mean(axis=0)).ravel() for each in (X, X.power(2)))
    covariances = X.T @ (target - target.mean(axis=0))
    return (covariances**2).sum(axis=1) / np.maximum(mean_squares - means**2, 1e-12)
