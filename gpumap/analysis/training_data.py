"""The training data of `gpumap fit`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpumap.tables.roles import Role
from gpumap.tables.table import Batch


@dataclass(frozen=True)
class StoredAnalysis:
    """The earlier results in an .h5ad file, for the rows of `TrainingData.X`.

    Attributes
    ----------
    embeddings : dict of str to ndarray of shape (n_samples, n_axes)
        The entries of `obsm`.
    graph : sparse matrix of shape (n_samples, n_samples) or None
        The neighbor graph.
    representation : ndarray of shape (n_samples, n_components) or None
        The rows in the space where the graph was computed, usually principal components.
    """

    embeddings: dict[str, Any]
    graph: sparse.csr_matrix | None = None
    representation: np.ndarray | None = None


@dataclass(frozen=True)
class TrainingData:
    """The features and passthrough columns of a table file.

    Attributes
    ----------
    feature_names : list of str
        The names of the columns of `X`.
    X : ndarray or CSR matrix of shape (n_samples, n_features)
        The numbers and category codes of the rows selected by `row_mask`; NaN if missing.
    row_mask : ndarray of shape (n_rows,)
        For each row of the file, whether it is in `X`.
    missing : {"skip", "impute", "median"}
        The treatment of missing numbers.
    passthrough : Batch
        The passthrough columns of all n_rows rows.
    passthrough_roles : dict of str to Role
        The role of each passthrough column.
    messages : list of str
        A summary of the format, the columns and the missing values.
    identifier_name : str or None
        The passthrough column that the user chose to identify rows.
    categories : dict of str to list of str
        The categories of each categorical feature, by code.
    stored : StoredAnalysis or None
        None unless the file is .h5ad.
    """

    feature_names: list[str]
    X: Any
    row_mask: np.ndarray
    missing: str
    passthrough: Batch
    passthrough_roles: dict[str, Role]
    messages: list[str]
    identifier_name: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)
    stored: StoredAnalysis | None = None

    @property
    def row_count(self) -> int:
        """The number of rows of `X`."""
        return int(self.X.shape[0])

    def find_column(self, role: Role) -> str | None:
        """Return the name of the first passthrough column with `role`, or None."""
        return next((name for name, other in self.passthrough_roles.items() if other is role), None)

    def get_feature(self, index: int) -> np.ndarray:
        """Return the column `index` of `X` as a float64 array."""
        column = self.X[:, [index]].toarray()[:, 0] if sparse.issparse(self.X) else self.X[:, index]
        return np.asarray(column, np.float64)

    def select_rows(self, indices: Any = slice(None)) -> Any:
        """Return rows of `X` as an estimator's input: a data frame, or an AnnData for .h5ad."""
        if self.stored is not None:
            from anndata import AnnData

            return AnnData(self.X[indices], var=pd.DataFrame(index=self.feature_names))
        frame = pd.DataFrame(self.X[indices], columns=self.feature_names, copy=False)
        for name, categories in self.categories.items():
            codes = frame[name].fillna(-1).to_numpy(int)
            frame[name] = pd.Categorical.from_codes(codes, pd.Index(categories))
        return frame
