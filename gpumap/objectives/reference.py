"""The reference fuzzy graph and embedding, computed by umap-learn.

umap is imported inside the functions because that takes seconds.
"""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from gpumap.compiled.cache import install_cache

# Before either is imported: both compile and load cached code at import time.
install_cache("umap", "pynndescent")

# The metrics that both scikit-learn's exact search and UMAP's approximate search support.
METRICS = (
    "braycurtis",
    "canberra",
    "chebyshev",
    "correlation",
    "cosine",
    "euclidean",
    "hamming",
    "manhattan",
)
_SPARSE_METRICS = ("cosine", "euclidean", "manhattan")
_SPARSE_WORKING_MEMORY_MIB = 32


def compute_umap_graph(
    X: Any, n_neighbors: int = 15, metric: str = "euclidean", exact: bool = True
) -> sparse.csr_matrix:
    """UMAP's symmetric (rows, rows) fuzzy graph of dense or CSR X (rows, features)."""
    from umap.umap_ import fuzzy_simplicial_set

    n_neighbors = _clip_neighbor_count(n_neighbors, X.shape[0])
    find_neighbors = _find_exact_neighbors if exact else _find_approximate_neighbors
    if sparse.issparse(X):
        if metric not in _SPARSE_METRICS:
            raise ValueError(
                f"metric must be one of {_SPARSE_METRICS} for sparse X, got {metric!r}"
            )
        find_neighbors = _find_sparse_neighbors if exact else find_neighbors
    indices, distances = find_neighbors(X, n_neighbors, metric)
    graph = fuzzy_simplicial_set(
        X, n_neighbors, None, metric, knn_indices=indices, knn_dists=distances
    )[0]
    return graph.tocsr()


def _find_exact_neighbors(X: Any, n_neighbors: int, metric: str) -> tuple[np.ndarray, np.ndarray]:
    # With more threads, which of several equally near rows is found depends on their number.
    with threadpool_limits(1):
        search = NearestNeighbors(n_neighbors=n_neighbors, metric=metric).fit(X)
        distances, indices = search.kneighbors(X)
    # scikit-learn leaves rounding noise where a distance is 0, and UMAP would take that noise
    # for the distance to the nearest neighbor.
    for rank in range(n_neighbors):
        lengths = np.linalg.norm(X - X[indices[:, rank]], axis=1)
        if metric == "euclidean":
            distances[:, rank] = lengths
        distances[lengths == 0, rank] = 0.0
    # The correlation distance of a constant row is NaN.
    return indices, np.nan_to_num(distances, nan=1.0)


def _find_sparse_neighbors(
    X: sparse.csr_matrix, n_neighbors: int, metric: str
) -> tuple[np.ndarray, np.ndarray]:
    """Search by sparse matrix products; `NearestNeighbors` merges every pair of rows instead."""

    def select_nearest(distances: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.arange(len(distances))[:, None]
        # UMAP expects each row to be its own first neighbor.
        distances[rows, start + rows] = -1.0
        indices = np.argpartition(distances, n_neighbors - 1)[:, :n_neighbors]
        indices = np.take_along_axis(indices, np.argsort(distances[rows, indices]), axis=1)
        return indices, distances[rows, indices]

    chunks = pairwise_distances_chunked(
        X, reduce_func=select_nearest, metric=metric, working_memory=_SPARSE_WORKING_MEMORY_MIB
    )
    indices, distances = map(np.vstack, zip(*chunks, strict=True))
    # Equal rows are at distance 0, not at its rounding noise.
    for rank in range(n_neighbors):
        distances[(X[indices[:, rank]] != X).getnnz(axis=1) == 0, rank] = 0.0
    return indices, distances


def _find_approximate_neighbors(
    X: Any, n_neighbors: int, metric: str
) -> tuple[np.ndarray, np.ndarray]:
    from pynndescent import NNDescent

    # A fixed seed and one thread, so that the graph depends on X alone.
    index = NNDescent(
        X.astype(np.float32), metric, n_neighbors=n_neighbors, random_state=0, n_jobs=1
    )
    return index.neighbor_graph


def fit_umap_curve(min_dist: float) -> tuple[float, float]:
    """The a and b of UMAP's similarity on the map, 1 / (1 + a * distance**(2b))."""
    from umap.umap_ import find_ab_params

    a, b = find_ab_params(1.0, min_dist)
    return float(a), float(b)


def build_umap_model(
    n_components: int = 2, random_state: int | None = None, **settings: Any
) -> Any:
    """An unfitted `umap.UMAP` with its defaults and the classic layout pinned."""
    from umap import UMAP

    # A seeded UMAP uses one thread anyway, and warns unless it is asked to.
    settings = {"compatibility_layout": True, "n_jobs": 1, **settings}
    return UMAP(n_components=n_components, random_state=random_state, **settings)


def compute_umap_embedding(
    X: Any, n_components: int, seed: int, n_neighbors: int = 15, metric: str = "euclidean"
) -> np.ndarray:
    """UMAP's (rows, n_components) embedding of X (rows, features)."""
    model = build_umap_model(
        n_components,
        seed,
        n_neighbors=_clip_neighbor_count(n_neighbors, X.shape[0]),
        metric=metric,
        # Spectral initialization needs more rows than eigenvectors.
        init="spectral" if X.shape[0] > n_components + 1 else "random",
    )
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        return np.asarray(model.fit_transform(X), dtype=np.float64)


def _clip_neighbor_count(n_neighbors: int, n_rows: int) -> int:
    return max(2, min(n_neighbors, n_rows - 1))
