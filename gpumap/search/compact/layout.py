"""An unconstrained layout of the graph, as UMAP computes it, which the tree is fitted to."""

import time
import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lobpcg
from scipy.spatial import KDTree
from sklearn.utils.extmath import randomized_svd

from gpumap.objectives.sampled_loss.objective import SampledLoss, pack_points

# The layout starts with this many axes, in which clusters can pass each other.
_INITIAL_AXES = 6
_STEPS_PER_STAGE, _NEGATIVE_PAIRS = 150, 16_000
_EXPIRED_STRIDE = 5
# Weak repulsion lets the global arrangement form, like t-SNE's early exaggeration.
_INITIAL_NEGATIVE_SAMPLES = 1.5
_MAX_RECALL_ROWS = 2000
# The edge recall under weak repulsion, and its gain under full repulsion.
_MIN_MANIFOLD_RECALL, _MAX_MANIFOLD_GAIN = 0.75, 0.05
_MANIFOLD_STIFFNESS = 0.7


class Layout(NamedTuple):
    points: np.ndarray  # (n_rows, n_axes)
    stiffness: float  # of the `SampledLoss` that it minimizes
    connectivity: float  # the second smallest eigenvalue of the graph's normalized Laplacian


def compute_principal_components(X: np.ndarray, count: int = 40) -> np.ndarray:
    """Return the scores (n_rows, at most `count`), which do not depend on the search's seed."""
    centered = np.subtract(X, X.mean(axis=0), out=np.empty(X.shape, np.float32))
    vectors, values, _ = randomized_svd(centered, min(count, *X.shape), n_iter=2, random_state=0)
    return vectors * values


def _compute_eigenmap(
    graph: sparse.csr_matrix, components: np.ndarray, n_axes: int
) -> tuple[np.ndarray, float]:
    """Return a spectral layout of at least _INITIAL_AXES axes, and the algebraic connectivity.

    The eigensolver starts from `components`, which thus arrange disconnected clusters.
    """
    n_rows, count = len(components), max(n_axes, _INITIAL_AXES)
    initial = np.random.default_rng(0).normal(scale=0.01, size=(n_rows, count))
    initial[:, : components.shape[1]] += components[:, :count] / (components[:, 0].std() + 1e-20)
    if n_rows <= 6 * count:
        return 3 * initial, 0.0
    roots = np.sqrt(np.asarray(graph.sum(axis=1)).ravel() + 1e-6)
    adjacency = sparse.diags(1 / roots) @ graph @ sparse.diags(1 / roots)
    with warnings.catch_warnings(action="ignore"):  # it need not converge
        values, vectors = lobpcg(
            adjacency, initial * roots[:, None], Y=roots[:, None], maxiter=60, tol=1e-4
        )
    eigenvalues = np.maximum(1 - values, 0)
    # As in a diffusion map, smoother eigenvectors get more weight.
    points = vectors / roots[:, None] / np.sqrt(eigenvalues + 1e-3)
    points *= 6 / np.linalg.norm(points.std(axis=0))
    return points + initial, float(eigenvalues.min())


def optimize_layout(
    graph: sparse.csr_matrix,
    components: np.ndarray,
    n_axes: int,
    curve: tuple[float, float],
    negative_samples: float,
    rng: np.random.Generator,
    deadline: float,
) -> Layout:
    """Lay out `graph` in three stages, of which the last uses `negative_samples`.

    Past `deadline`, a value of `time.monotonic`, most steps are skipped.
    """
    initial, connectivity = _compute_eigenmap(graph, components, n_axes)
    objective = SampledLoss(graph, curve, rng, _NEGATIVE_PAIRS, _INITIAL_NEGATIVE_SAMPLES)
    layout = _minimize_loss(objective, initial, 1.0, rng, deadline)
    projected = np.zeros((len(layout), n_axes))
    components = compute_principal_components(layout, n_axes)
    projected[:, : components.shape[1]] = components
    layout = _minimize_loss(objective, projected, 1.0, rng, deadline)
    objective.negative_samples = negative_samples
    expanded = _minimize_loss(objective, 1.5 * layout, 0.7, rng, deadline)
    recall = compute_edge_recall(layout, graph)
    is_manifold = (
        recall > _MIN_MANIFOLD_RECALL
        and compute_edge_recall(expanded, graph) < recall + _MAX_MANIFOLD_GAIN
        and sparse.csgraph.connected_components(graph, return_labels=False) == 1
    )
    if not is_manifold:
        return Layout(expanded, 0.0, connectivity)
    # UMAP's attraction weakens with distance, so without stiffness the manifold would tear.
    objective.stiffness = _MANIFOLD_STIFFNESS
    layout = _minimize_loss(objective, layout, 1.0, rng, deadline)
    return Layout(layout, objective.stiffness, connectivity)


def compute_edge_recall(points: np.ndarray, graph: sparse.csr_matrix) -> float:
    """Return the fraction of the nearest neighbors in `points` that are neighbors in `graph`."""
    n_rows = len(points)
    rows = np.arange(0, n_rows, -(-n_rows // _MAX_RECALL_ROWS))
    n_neighbors = int(np.clip(0.75 * graph.nnz / n_rows, 2, 30))
    neighbors = KDTree(points).query(points[rows], n_neighbors + 1)[1]
    return float((graph[np.repeat(rows, n_neighbors + 1), neighbors.ravel()] > 0).mean())


def _minimize_loss(
    objective: SampledLoss,
    initial: np.ndarray,
    learning_rate: float,
    rng: np.random.Generator,
    deadline: float,
) -> np.ndarray:
    """Run Adam, with one second moment for each row."""
    points = pack_points(initial)
    first_moment, second_moment = np.zeros_like(points), np.zeros_like(points[0])
    for step in range(_STEPS_PER_STAGE):
        if step % _EXPIRED_STRIDE and time.monotonic() >= deadline:
            continue
        objective.resample_negatives(rng)
        gradient = objective(points)[1]
        first_moment += 0.3 * (gradient - first_moment)
        second_moment += max(0.1, 1 / (step + 1)) * (
            (gradient * gradient).sum(axis=0) - second_moment
        )
        step_size = learning_rate * (1 - step / _STEPS_PER_STAGE)
        points -= step_size * first_moment / (np.sqrt(second_moment) + 1e-12)
    layout = points[:, : len(initial)].T.astype(np.float64)
    return np.ascontiguousarray(layout - layout.mean(axis=0))
