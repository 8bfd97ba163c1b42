"""The default groups of a map: its islands, with the scattered rows around each."""

import numpy as np
from scipy.spatial import KDTree

from gpumap import metrics

# As a fraction of the diagonal of the islands' bounding box.
_MAX_FRINGE_DISTANCE = 0.15


def find_islands(embedding: np.ndarray) -> np.ndarray:
    """Return `metrics.find_islands`, with each nearby noise point in the nearest island.

    A rule would otherwise spend its conditions on excluding an island's own fringe.
    """
    labels = metrics.find_islands(embedding)
    members = np.flatnonzero(labels >= 0)
    # The squared distances of larger coordinates overflow.
    others = np.flatnonzero((labels < 0) & (np.abs(embedding) < 1e150).all(axis=1))
    if not len(members) or not len(others):
        return labels
    # Duplicate points degenerate the tree.
    points, first_indices = np.unique(embedding[members], axis=0, return_index=True)
    distances, nearest = KDTree(points).query(embedding[others])
    is_near = distances <= _MAX_FRINGE_DISTANCE * np.hypot.reduce(np.ptp(points, axis=0))
    labels[others[is_near]] = labels[members[first_indices[nearest[is_near]]]]
    size_ranks = np.argsort(np.argsort(-np.bincount(labels[labels >= 0]), kind="stable"))
    return np.asarray(np.append(size_ranks, -1)[labels])
