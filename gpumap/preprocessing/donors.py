"""Copying each missing value from the nearest row that has one.

This is scikit-learn's `KNNImputer(n_neighbors=1)`, which takes several times as long.
"""

import numpy as np

# A batch of distances stays in cache.
_BATCH_SIZE = 128


def impute_from_donors(rows: np.ndarray, donors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `rows` without NaN. Each column of `donors` must have a value.

    The distance is the mean squared difference, times `weights`, in the columns that both have.
    """
    result, has_value = rows.copy(), ~np.isnan(donors)
    center = np.nanmean(donors, axis=0)
    values = np.where(has_value, (donors - center) * weights, 0)
    factors, masks = np.hstack([has_value, -2 * values, values**2]).T, has_value.T.astype(float)
    for start in range(0, len(rows), _BATCH_SIZE):
        batch = result[start : start + _BATCH_SIZE]
        is_observed = ~np.isnan(batch)
        cells = np.where(is_observed, (batch - center) * weights, 0)
        distances = np.hstack([cells**2, cells, is_observed]) @ factors
        # The constants make a donor with no column in common the farthest.
        distances += 1e-12
        distances /= np.maximum(is_observed @ masks, 1e-100)
        batch[:] = np.where(is_observed, batch, donors[distances.argmin(axis=1)])
        for column in np.flatnonzero(np.isnan(batch).any(axis=0)):
            indices = np.flatnonzero(np.isnan(batch[:, column]))
            candidates = np.flatnonzero(has_value[:, column])
            nearest = candidates[distances[indices][:, candidates].argmin(axis=1)]
            batch[indices, column] = donors[nearest, column]
    return result
