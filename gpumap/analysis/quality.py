"""The quality metrics of a map, compared with a reference embedding and with PCA."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from gpumap import metrics
from gpumap.analysis.training_data import TrainingData
from gpumap.objectives.reference import compute_umap_embedding

# Trustworthiness is quadratic in the row count, in time and memory.
MAX_SCORED_ROWS = 3000
FITTED_MAP_NAME = "This map"
_MAX_NEIGHBORS, _MAX_GRAPH_NEIGHBORS = 15, 10
_MAX_PRINCIPAL_COMPONENTS = 30
# The data does not support an island with a higher fraction of crossing edges.
_MAX_ISLAND_CROSSING = 0.15
# An outlier that enlarges a feature's range by this factor flattens it.
_MIN_FLATTENING_RATIO = 10
_MIN_FLATTENED_FRACTION = 0.05


@dataclass(frozen=True)
class MapShape:
    """The lines, points and islands of one map.

    Attributes
    ----------
    collapsed_fraction : float
        The fraction of distinct rows that lie on lines or points.
    island_count : int
        The number of islands.
    crossing_fraction : float
        The fraction of the data's neighbor edges that join two islands.
    unsupported_fraction : float
        The fraction of rows in islands with many such edges.
    """

    collapsed_fraction: float
    island_count: int
    crossing_fraction: float
    unsupported_fraction: float


@dataclass(frozen=True)
class QualityMetrics:
    """The scores of the fitted map, the reference embedding and PCA.

    Attributes
    ----------
    reference_name : str
        The reference embedding's key in `scores`.
    reference_embedding : ndarray of shape (n_samples, n_axes)
        The UMAP embedding, or the target embedding.
    neighbor_count : int
        The neighborhood size of the metrics.
    scores : dict of str to dict of str to float
        The scores by metric name, then by map name.
    shape, reference_shape : MapShape
        Those of the fitted map and of the reference embedding.
    outlier_ratio : float
        `metrics.compute_outlier_ratio` of the fitted map.
    relative_connectivity : float
        `metrics.compute_relative_connectivity` of the data.
    r2 : float or None
        The fitted map's R² against the target embedding, if there is one.
    flattened_features : sequence of str
        The features whose scale an outlier sets, if they are enough to distort the scores.
    """

    reference_name: str
    reference_embedding: np.ndarray
    neighbor_count: int
    scores: dict[str, dict[str, float]]
    shape: MapShape
    reference_shape: MapShape
    outlier_ratio: float
    relative_connectivity: float
    r2: float | None
    flattened_features: Sequence[str] = ()


def compute_quality_metrics(
    X: Any,
    embedding: np.ndarray,
    target: np.ndarray | None,
    class_codes: np.ndarray | None,
    seed: int,
    metric: str = "euclidean",
    n_neighbors: int = 15,
) -> QualityMetrics:
    """Score the fitted map, the reference embedding and PCA.

    Parameters
    ----------
    X : ndarray or sparse matrix of shape (n_samples, n_features)
        The preprocessed features.
    embedding : ndarray of shape (n_samples, n_axes)
        The coordinates of the fitted map.
    target : ndarray of shape (n_samples, n_axes) or None
        The reference embedding. None fits UMAP to `X`.
    class_codes : ndarray of shape (n_samples,) or None
        Integer labels, with -1 for missing values.
    seed : int
        The random seed of UMAP and PCA.
    metric : str, default="euclidean"
        The distance between rows of `X`.
    n_neighbors : int, default=15
        UMAP's number of neighbors.

    Returns
    -------
    QualityMetrics
        It includes the label accuracy only if there are at least two classes.
    """
    row_count, axis_count = embedding.shape
    neighbor_count = min(_MAX_NEIGHBORS, (row_count - 1) // 3)
    reference_name, reference = "Given map", target
    if reference is None:
        reference_name = "UMAP"
        reference = compute_umap_embedding(X, axis_count, seed, n_neighbors, metric)
    component_count = min(max(axis_count, _MAX_PRINCIPAL_COMPONENTS), *X.shape)
    # The sparse solver finds at most all components but one.
    component_count -= sparse.issparse(X) and component_count == min(X.shape)
    components = PCA(component_count, random_state=seed).fit_transform(X)
    embeddings = {
        FITTED_MAP_NAME: make_finite(embedding),
        reference_name: make_finite(reference),
        "PCA": components[:, :axis_count],
    }
    neighbors = metrics.sort_neighbors(X, metric)
    ranks = {
        name: metrics.compute_neighbor_ranks(neighbors, Y, neighbor_count)
        for name, Y in embeddings.items()
    }
    distinct_indices = metrics.find_distinct_rows(X)
    scorers: dict[str, Callable[[str], Any]] = {
        "Trustworthiness": lambda name: metrics.compute_trustworthiness(ranks[name]),
        "Neighbours kept": lambda name: np.mean(ranks[name] <= neighbor_count),
        "Distinct points": lambda name: metrics.compute_distinct_fraction(
            distinct_indices[:, None], embeddings[name][distinct_indices]
        ),
    }
    if class_codes is not None:
        has_label = class_codes >= 0
        labels = class_codes[has_label]
        if len(labels) > neighbor_count and np.ptp(labels):
            classifier = KNeighborsClassifier(min(5, neighbor_count))
            # With X=None, scikit-learn computes the leave-one-out score.
            scorers["Label accuracy"] = lambda name: classifier.fit(
                embeddings[name][has_label], labels
            ).score(None, labels)
    # In a short table, a true cluster may have fewer rows than the usual number of neighbors.
    graph_neighbor_count = int(np.clip(row_count // 10, 2, _MAX_GRAPH_NEIGHBORS))
    graph = metrics.build_neighbor_graph(neighbors[:, :graph_neighbor_count])
    return QualityMetrics(
        reference_name,
        reference,
        neighbor_count,
        {
            metric_name: {name: float(score(name)) for name in embeddings}
            for metric_name, score in scorers.items()
        },
        _measure_shape(embeddings[FITTED_MAP_NAME], graph, distinct_indices),
        _measure_shape(embeddings[reference_name], graph, distinct_indices),
        metrics.compute_outlier_ratio(embeddings[FITTED_MAP_NAME]),
        metrics.compute_relative_connectivity(components, seed),
        None if target is None else metrics.compute_r2(target, embeddings[FITTED_MAP_NAME]),
    )


def find_flattened_features(training: TrainingData, scaling: str) -> list[str]:
    """Return the features that an outlier flattens, or none if they are too few to matter."""
    if scaling not in ("minmax", "standard") or sparse.issparse(training.X):
        return []
    names = [
        name
        for name, values in zip(training.feature_names, training.X.T, strict=True)
        if name not in training.categories
        # The ratio is infinite for a rare flag, which has nothing to flatten.
        and _MIN_FLATTENING_RATIO
        < metrics.compute_outlier_ratio(make_finite(values[~np.isnan(values), None]))
        < np.inf
    ]
    return names if len(names) >= _MIN_FLATTENED_FRACTION * len(training.feature_names) else []


def make_finite(embedding: np.ndarray) -> np.ndarray:
    """UMAP gives NaN to a row with no neighbors, and squaring a formula's outliers can overflow."""
    return np.nan_to_num(embedding).clip(-1e150, 1e150)


def _measure_shape(
    embedding: np.ndarray, graph: sparse.csr_matrix, distinct_indices: np.ndarray
) -> MapShape:
    islands = metrics.find_islands(embedding)
    crossing_fractions = metrics.compute_crossing_fractions(graph, islands)
    row_fractions = np.bincount(islands[islands >= 0]) / len(islands)
    return MapShape(
        metrics.compute_collapsed_fraction(embedding[distinct_indices]),
        len(row_fractions),
        float(row_fractions @ crossing_fractions),
        float(row_fractions[crossing_fractions > _MAX_ISLAND_CROSSING].sum()),
    )
