"""Principal components in which to find the neighbors of wide, noisy rows."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

_COMPONENT_COUNT = 50
# Rows are noisy if the components explain less than this fraction of their variance.
_MAX_EXPLAINED_VARIANCE = 0.5
# Rows have a signal if the first component's variance exceeds that of noise by this factor.
_MIN_SIGNAL_RATIO = 1.1


def denoise_rows(X: Any) -> Any:
    """Return shrunken principal components if noise dominates the distances in X, or else X.

    The last component's variance estimates the noise in each, which a Wiener filter suppresses.
    """
    if min(X.shape) * _MAX_EXPLAINED_VARIANCE <= _COMPONENT_COUNT:
        return X
    solver = "arpack" if sparse.issparse(X) else "randomized"
    pca = PCA(_COMPONENT_COUNT, svd_solver=solver, iterated_power=3, random_state=0)
    # One thread, since threads would change the summation order. Constant X has no variance ratio.
    with threadpool_limits(1), np.errstate(invalid="ignore", divide="ignore"):
        scores = pca.fit_transform(X.astype(np.float32))
    variances = pca.explained_variance_
    is_noisy = pca.explained_variance_ratio_.sum() < _MAX_EXPLAINED_VARIANCE
    if not is_noisy or variances[0] < _MIN_SIGNAL_RATIO * _compute_noise_bound(X):
        return X
    return scores.astype(np.float64) * (1 - variances[-1] / variances)


def _compute_noise_bound(X: Any) -> float:
    """Return Chevet's bound on the first component's variance if the columns were independent."""
    variances = StandardScaler(with_mean=False).fit(X).var_
    return float(np.sqrt(variances.max()) + np.sqrt(variances.sum() / X.shape[0])) ** 2
