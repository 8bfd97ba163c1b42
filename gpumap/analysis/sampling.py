"""The sample of a long table that the search is fitted to, and its neighbor graph."""

from typing import Any

import numpy as np

from gpumap.analysis.training_data import TrainingData
from gpumap.mapping.columns import is_sparse
from gpumap.preprocessing.outliers import MIN_DISTANCE_RATIO

# More rows do not improve formulas of a few hundred nodes, and the neighbor search dominates.
MAX_SEARCH_ROWS = 20_000
_MAX_EXTREME_ROW_FRACTION = 0.1


def sample_search_rows(training: TrainingData, seed: int) -> np.ndarray:
    """Sample row indices, with each feature's extrema and categories so that none is unseen."""
    if training.row_count <= MAX_SEARCH_ROWS:
        return np.arange(training.row_count)
    X, shuffled_indices = training.X, np.random.default_rng(seed).permutation(training.row_count)
    if is_sparse(X):
        required_indices = _find_extreme_rows(X, shuffled_indices[: MAX_SEARCH_ROWS // 2])
    else:
        required_indices = np.union1d(np.nanargmin(X, axis=0), np.nanargmax(X, axis=0))
    for name in training.categories:
        codes = X[:, training.feature_names.index(name)]
        required_indices = np.union1d(required_indices, np.unique(codes, return_index=True)[1])
    other_indices = shuffled_indices[~np.isin(shuffled_indices, required_indices)]
    sample_size = max(MAX_SEARCH_ROWS, len(required_indices))
    return np.sort(np.concatenate([required_indices, other_indices])[:sample_size])


def _find_extreme_rows(X: Any, sample_indices: np.ndarray) -> np.ndarray:
    """Return the rows of the CSR matrix X with the cells farthest beyond a sample's magnitudes.

    Sparse data can have more columns than the sample has rows, so not every extremum fits in it.
    """
    sample, magnitudes = X[sample_indices], np.zeros(X.shape[1], np.float32)
    np.fmax.at(magnitudes, sample.indices, np.abs(sample.data))
    # A column without a value in the sample has no scale that an outlier could exceed.
    magnitudes[magnitudes == 0] = np.inf
    ratios = np.abs(X.data) / magnitudes[X.indices]
    cells = np.flatnonzero(ratios > MIN_DISTANCE_RATIO)
    cells = cells[np.argsort(-ratios[cells])][: int(_MAX_EXTREME_ROW_FRACTION * MAX_SEARCH_ROWS)]
    return np.unique(np.searchsorted(X.indptr, cells, side="right") - 1)


def attach_stored_graph(search_rows: Any, training: TrainingData, row_indices: np.ndarray) -> None:
    """Give the AnnData `search_rows` the file's neighbor graph, if it has one."""
    if (stored := training.stored) is None or stored.graph is None:
        return
    if len(row_indices) == training.row_count:
        search_rows.obsp["connectivities"] = stored.graph
        training.messages.append("The stored neighbour graph is used.")
    elif stored.representation is not None:
        from gpumap.objectives.reference import compute_umap_graph

        # Most of a sampled row's stored neighbors are outside the sample.
        search_rows.obsp["connectivities"] = compute_umap_graph(stored.representation[row_indices])
        training.messages.append("Their neighbours are found in the stored graph's representation.")
    else:
        training.messages.append(
            "The stored neighbour graph is not used: it links them to other rows, and obsm lacks "
            "its representation. Their neighbours are found in X."
        )
