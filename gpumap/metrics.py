"""Measures of embedding quality."""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics import pairwise_distances, r2_score
from sklearn.neighbors import NearestNeighbors

# A neighborhood is collapsed if its width is below either fraction: of its length, or of the
# map's diameter.
_MIN_ASPECT_RATIO, _MIN_RELATIVE_WIDTH = 0.1, 0.001
# The gap between islands, as a fraction of the map's diameter and in typical neighbor distances.
_MIN_RELATIVE_GAP, _MIN_GAP_IN_NEIGHBOR_DISTANCES = 0.03, 2.5
_MIN_ISLAND_ROWS = 5
# The eigenvalue problem is cubic in the row count.
_MAX_SPECTRAL_ROWS = 1000
# Above this result of `compute_relative_connectivity`, the rows have no cluster structure.
MIN_UNCLUSTERED_CONNECTIVITY = 0.72


def compute_neighbor_recall(
    reference: np.ndarray,
    embedding: np.ndarray,
    n_neighbors: int = 15,
    rows: np.ndarray | None = None,
) -> float:
    """Compute the mean fraction of a row's nearest neighbors that an embedding preserves.

    Parameters
    ----------
    reference : ndarray of shape (n_rows, n_features)
        The points that define the true neighbors.
    embedding : ndarray of shape (n_rows, n_components)
        The coordinates of the same rows.
    n_neighbors : int, default=15
        The number of neighbors per row, limited to `n_rows - 1`.
    rows : ndarray of shape (n_queries,), default=None
        The indices of the rows to average over; None for all. Neighbors are searched among all
        rows.

    Returns
    -------
    float
        The recall, from 0 to 1.
    """
    n_neighbors = min(n_neighbors, len(reference) - 1)
    rows = np.arange(len(reference)) if rows is None else rows

    def find_neighbors(points: np.ndarray) -> np.ndarray:
        search = NearestNeighbors(n_neighbors=n_neighbors + 1).fit(points)
        indices = search.kneighbors(points[rows], return_distance=False)
        # With duplicate points, the query row may be at any rank of its result, or absent.
        self_last_order = np.argsort(indices == rows[:, None], axis=1, kind="stable")
        return np.take_along_axis(indices, self_last_order[:, :-1], axis=1)

    return float(
        (find_neighbors(reference)[:, :, None] == find_neighbors(embedding)[:, None])
        .any(axis=2)
        .mean()
    )


def compute_distinct_fraction(X: np.ndarray, embedding: np.ndarray) -> float:
    """Compute the number of distinct points per distinct row.

    Points are compared in float32, so that rounding noise separates none. An axis far from 0 is
    shifted first, so that its offset merges none.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        The input rows.
    embedding : ndarray of shape (n_rows, n_components)
        The coordinates of the same rows.

    Returns
    -------
    float
        1 if no two different rows have the same coordinates.
    """
    points = embedding[find_distinct_rows(X)]
    with np.errstate(over="ignore", invalid="ignore"):
        is_far = np.abs(points).min(axis=0) > 100 * np.ptp(points, axis=0)
        points = (points - np.where(is_far, points.min(axis=0), 0)).astype(np.float32)
    return len(np.unique(points, axis=0)) / len(points)


def find_distinct_rows(X: Any) -> np.ndarray:
    """Return the index of the first occurrence of each row of an array or a sparse matrix."""
    if sparse.issparse(X):  # equal rows have equal projections, and others almost never
        X = X @ np.random.default_rng(0).normal(size=(X.shape[1], 2))
    return np.unique(X, axis=0, return_index=True)[1]


def compute_r2(target: np.ndarray, embedding: np.ndarray) -> float:
    """Compute the fraction of the total variance of `target` that `embedding` explains."""
    return float(r2_score(target, embedding, multioutput="variance_weighted"))


def sort_neighbors(X: Any, metric: str = "euclidean") -> np.ndarray:
    """Sort all other rows by their distance from each row, in quadratic time and memory.

    Parameters
    ----------
    X : ndarray or sparse matrix of shape (n_rows, n_features)
        The rows.
    metric : str, default="euclidean"
        A metric of `sklearn.metrics.pairwise_distances`.

    Returns
    -------
    ndarray of shape (n_rows, n_rows - 1)
        Row indices, nearest first.
    """
    # The correlation distance of a constant row is NaN.
    distances = np.nan_to_num(pairwise_distances(X, metric=metric), copy=False, nan=1.0)
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1)[:, :-1].astype(np.int32)


def compute_neighbor_ranks(
    neighbors: np.ndarray, embedding: np.ndarray, n_neighbors: int
) -> np.ndarray:
    """Compute the rank in the data of each row's nearest neighbors in an embedding.

    Parameters
    ----------
    neighbors : ndarray of shape (n_rows, n_rows - 1)
        The result of `sort_neighbors`, which several embeddings can share.
    embedding : ndarray of shape (n_rows, n_components)
        The coordinates of the same rows.
    n_neighbors : int
        The number of neighbors per row.

    Returns
    -------
    ndarray of shape (n_rows, n_neighbors)
        The ranks; 1 is the nearest. The fraction up to `n_neighbors` is the neighbor recall.
    """
    n_rows = len(neighbors)
    ranks = np.zeros((n_rows, n_rows), np.int32)
    np.put_along_axis(ranks, neighbors, np.arange(1, n_rows, dtype=np.int32), axis=1)
    search = NearestNeighbors(n_neighbors=n_neighbors).fit(embedding)
    return np.take_along_axis(ranks, search.kneighbors(return_distance=False), axis=1)


def compute_trustworthiness(ranks: np.ndarray) -> float:
    """Compute Venna and Kaski's trustworthiness from the result of `compute_neighbor_ranks`."""
    n_rows, n_neighbors = ranks.shape
    penalty = (ranks - n_neighbors).clip(0).sum(dtype=np.int64)
    return float(1 - 2 * penalty / (n_rows * n_neighbors * (2 * n_rows - 3 * n_neighbors - 1)))


def compute_collapsed_fraction(embedding: np.ndarray) -> float:
    """Compute the fraction of rows whose neighborhood in `embedding` is a line or a point.

    Parameters
    ----------
    embedding : ndarray of shape (n_rows, n_components)
        Finite coordinates. With one component, only a point counts.

    Returns
    -------
    float
        From 0 to 1.
    """
    n_rows, n_components = embedding.shape
    n_neighbors = min(n_rows, int(np.clip(n_rows // 30, 8, 50)))
    search = NearestNeighbors(n_neighbors=n_neighbors).fit(embedding)
    neighborhoods = embedding[search.kneighbors(embedding, return_distance=False)]
    neighborhoods = neighborhoods - neighborhoods.mean(axis=1, keepdims=True)
    deviations = np.linalg.svd(neighborhoods, compute_uv=False) / np.sqrt(n_neighbors)
    length, width = deviations[:, 0], deviations[:, min(1, n_components - 1)]
    min_width = _MIN_RELATIVE_WIDTH * _measure_diameter(embedding)
    # On a single axis, neighbors are closer by a factor of about sqrt(n_rows).
    min_width /= np.sqrt(n_rows) if n_components == 1 else 1
    return float(np.mean(width <= np.maximum(_MIN_ASPECT_RATIO * length, min_width)))


def compute_outlier_ratio(points: np.ndarray) -> float:
    """Compute the factor by which the few farthest rows enlarge the radius around the median.

    Parameters
    ----------
    points : ndarray of shape (n_rows, n_components)
        Finite coordinates. Up to 5 rows, or 0.1% if that is more, but at most 5%, are few.

    Returns
    -------
    float
        At least 1; infinite if all other rows coincide.
    """
    radii = np.sort(np.linalg.norm(points - np.median(points, axis=0), axis=1))
    outlier_count = max(1, min(len(radii) // 20, max(5, len(radii) // 1000)))
    inner_radius = radii[max(0, len(radii) - 1 - outlier_count)]
    return float(radii[-1] / inner_radius) if inner_radius else np.inf if radii[-1] else 1.0


def find_islands(embedding: np.ndarray) -> np.ndarray:
    """Label the groups of points that a visible gap separates, with DBSCAN.

    A gap is visible if it exceeds 3% of the map's diameter, and 2.5 times the median distance to
    the fourth neighbor. So the labels do not depend on the map's units.

    Parameters
    ----------
    embedding : ndarray of shape (n_rows, n_components)
        Coordinates. A row with a non-finite one is in no island.

    Returns
    -------
    ndarray of shape (n_rows,)
        The island of each row, from 0 by decreasing size, or -1 for a row outside every island.
    """
    from sklearn.cluster import DBSCAN  # a slow import that the estimators do not need

    labels = np.full(len(embedding), -1)
    is_finite = np.isfinite(embedding).all(axis=1)
    if len(points := embedding[is_finite]) < _MIN_ISLAND_ROWS:
        return labels
    points = points - np.median(points, axis=0)
    search = NearestNeighbors(n_neighbors=_MIN_ISLAND_ROWS).fit(points)
    distances = search.kneighbors(points[:: len(points) // 2000 + 1])[0][:, -1]
    gap = max(
        _MIN_RELATIVE_GAP * _measure_diameter(points),
        _MIN_GAP_IN_NEIGHBOR_DISTANCES * float(np.median(distances)),
    )
    # DBSCAN stores every pair within the gap, so the points are merged on a finer grid.
    cells_per_gap = 8
    cells, cell_indices, counts = np.unique(
        np.round(points * cells_per_gap / (gap or 1)),
        axis=0,
        return_inverse=True,
        return_counts=True,
    )
    clustering = DBSCAN(cells_per_gap, min_samples=_MIN_ISLAND_ROWS)
    islands = clustering.fit_predict(cells, sample_weight=counts)[cell_indices.ravel()]
    size_ranks = np.argsort(np.argsort(-np.bincount(islands[islands >= 0]), kind="stable"))
    labels[is_finite] = np.append(size_ranks, -1)[islands]
    return labels


def build_neighbor_graph(neighbors: np.ndarray) -> sparse.csr_matrix:
    """Return the directed (n_rows, n_rows) graph of the (n_rows, n_neighbors) row indices."""
    n_rows, n_neighbors = neighbors.shape
    offsets = np.arange(n_rows + 1) * n_neighbors
    return sparse.csr_matrix((np.ones(neighbors.size), neighbors.ravel(), offsets), (n_rows,) * 2)


def compute_crossing_fractions(graph: sparse.spmatrix, islands: np.ndarray) -> np.ndarray:
    """Compute the fraction of each island's edge weight that leads to another island.

    Parameters
    ----------
    graph : sparse matrix of shape (n_rows, n_rows)
        The neighbor graph of the data.
    islands : ndarray of shape (n_rows,)
        The result of `find_islands`. Edges of rows outside every island are ignored.

    Returns
    -------
    ndarray of shape (n_islands,)
        Near 0 for an island that is also separate in the data.
    """
    edges, n_islands = graph.tocoo(), islands.max() + 1
    sources, targets = islands[edges.row], islands[edges.col]
    is_counted = (sources >= 0) & (targets >= 0)
    total, crossing = (
        np.bincount(sources[mask], edges.data[mask], n_islands)
        for mask in (is_counted, is_counted & (sources != targets))
    )
    return crossing / np.where(total > 0, total, 1)


def compute_relative_connectivity(components: np.ndarray, seed: int) -> float:
    """Compare the connectivity of the rows' neighbor graph with that of a single Gaussian.

    The connectivity is the second smallest eigenvalue of the normalized Laplacian, which is near 0
    if some group of rows has few edges to the rest.

    Parameters
    ----------
    components : ndarray of shape (n_rows, n_components)
        Principal component scores. The Gaussian has the same variances.
    seed : int
        Seeds the Gaussian, and the sample of a long table.

    Returns
    -------
    float
        The ratio: about 1 without cluster structure, and near 0 with separate clusters.
    """
    rng = np.random.default_rng(seed)
    points = rng.permutation(components)[:_MAX_SPECTRAL_ROWS]
    gaussian = rng.normal(size=points.shape) * points.std(axis=0)

    def measure_connectivity(rows: np.ndarray) -> float:
        search = NearestNeighbors(n_neighbors=int(np.clip(len(rows) // 6, 3, 10))).fit(rows)
        adjacency = search.kneighbors_graph().toarray()
        laplacian = sparse.csgraph.laplacian(adjacency + adjacency.T, normed=True)
        return max(float(linalg.eigvalsh(laplacian, subset_by_index=(1, 1))[0]), 0.0)

    return measure_connectivity(points) / max(measure_connectivity(gaussian), 1e-9)


def _measure_diameter(points: np.ndarray) -> float:
    """Return the diagonal of the bounding box, without the outer 1% on each side."""
    return float(np.linalg.norm(np.ptp(np.quantile(points, [0.01, 0.99], axis=0), axis=0)))
