"""Choosing the front's default entry. `entries` are by rising size and falling loss."""

import numpy as np
from scipy import sparse

from gpumap.mapping.formula import find_features
from gpumap.search.compact.front import Front, FrontEntry, select_nondominated
from gpumap.search.compact.layout import compute_edge_recall

_LOSS_TOLERANCE, _SHORT_LOSS_TOLERANCE, _RECALL_TOLERANCE = 2e-3, 0.02, 5e-3
# A short mapping may exceed the best loss by a fraction of this number of rows over the row
# count, within the limits: the fewer the rows, the less of a large mapping's gain generalizes.
_SHORT_TOLERANCE_ROWS, _SHORT_TOLERANCE_LIMITS = 80, (0.05, 0.19)
# Likewise for a linear mapping, against the best short one.
_LINEAR_TOLERANCE_ROWS, _MAX_LINEAR_TOLERANCE = 5, 0.025
# The gain in R² that justifies doubling both the nodes and the features.
_GAIN_PER_DOUBLING = 0.02


def find_near_best_index(entries: list[FrontEntry], tolerance: float = _LOSS_TOLERANCE) -> int:
    """Return the index of the smallest entry within `tolerance` of the minimum loss."""
    limit = entries[-1].loss + tolerance
    return next(index for index, entry in enumerate(entries) if entry.loss <= limit)


def select_sufficient_front(
    candidates: list[FrontEntry], graph: sparse.csr_matrix, short_size: int
) -> Front:
    """Return the front, with the smallest entry that preserves about the most edges as default.

    An entry of up to `short_size` nodes takes precedence if its loss is near enough to the best.
    """
    entries, n_rows = select_nondominated(candidates), graph.shape[0]
    tolerance = np.clip(_SHORT_TOLERANCE_ROWS / n_rows, *_SHORT_TOLERANCE_LIMITS)
    short_entries = [entry for entry in entries if entry.nodes <= short_size]
    if not short_entries or short_entries[-1].loss > (1 + tolerance) * entries[-1].loss:
        recalls = np.array([compute_edge_recall(entry.points, graph) for entry in entries])
        return Front(entries, int(np.argmax(recalls >= recalls.max() - _RECALL_TOLERANCE)))
    # A test splits neighbors apart, so short entries have none unless that lowers the loss enough.
    linear_entries = select_nondominated(
        entry
        for entry in candidates
        if entry.nodes <= short_size and "if_negative" not in entry.axes[0]
    )
    tolerance = min(_LINEAR_TOLERANCE_ROWS / n_rows, _MAX_LINEAR_TOLERANCE)
    if linear_entries and linear_entries[-1].loss <= (1 + tolerance) * short_entries[-1].loss:
        entries, short_entries = linear_entries + entries[len(short_entries) :], linear_entries
    return Front(entries, find_near_best_index(short_entries, _SHORT_LOSS_TOLERANCE))


def find_knee_index(entries: list[FrontEntry]) -> int:
    """Return the index past which a larger entry explains too little more of the variance."""
    sizes = [
        entry.nodes * max(1, len(find_features(entry.axes + entry.terms))) for entry in entries
    ]
    losses = np.array([entry.loss for entry in entries])
    return int(np.argmin(losses + _GAIN_PER_DOUBLING / 2 * np.log2(sizes)))
