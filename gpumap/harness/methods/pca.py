"""PCA, the linear baseline."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer


def create_pca(n_components: int, random_state: int) -> Any:
    """Create a PCA that pads a table of fewer than `n_components` features with zero columns."""

    def pad_columns(X: np.ndarray) -> np.ndarray:
        return np.pad(X, ((0, 0), (0, max(0, n_components - X.shape[1]))))

    return make_pipeline(
        FunctionTransformer(pad_columns), PCA(n_components, random_state=random_state)
    )
