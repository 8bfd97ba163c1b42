"""Running the compact search, from scaled rows to the size/loss front."""

from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from gpumap.metrics import compute_relative_connectivity
from gpumap.objectives.sampled_loss.objective import SampledLoss, pack_points
from gpumap.search.compact.feature_selection import select_features
from gpumap.search.compact.front import Front, build_entry, select_nondominated
from gpumap.search.compact.layout import Layout, compute_principal_components, optimize_layout
from gpumap.search.compact.node_fitting import fit_leaf
from gpumap.search.compact.problem import build_problem, build_target_graph
from gpumap.search.compact.refinement import refine_leaves
from gpumap.search.compact.schedule import (
    CompactSettings,
    iter_projections,
    iter_short_trees,
    iter_trees,
)
from gpumap.search.compact.selection import (
    find_knee_index,
    find_near_best_index,
    select_sufficient_front,
)
from gpumap.search.compact.tree import scale_tree

# Four times UMAP's default. Clusters spread out, which leaves room for the errors of a formula.
NEGATIVE_SAMPLES = 20.0
_FINAL_PAIRS = 64_000
# The squared error, in the layout's units, beyond which a row's loss grows only logarithmically.
_ROBUST_SCALE = 1.0
# A given embedding is scaled to this deviation, at which the same penalties suit it.
_TARGET_DEVIATION = 3.0
_MIN_UNSTRUCTURED_CONNECTIVITY = 0.01
# Noise has about 1. Real tables with overlapping classes reach 0.75, and need tests all the same.
_MIN_GAUSSIAN_CONNECTIVITY_RATIO = 0.85


def run_graph_search(
    X: np.ndarray,
    graph: sparse.csr_matrix,
    curve: tuple[float, float],
    settings: CompactSettings,
    rng: np.random.Generator,
) -> Front:
    """Return the front for UMAP's loss on `graph`, for scaled X (n_rows, n_features)."""
    with _limit_blas_threads():
        components = compute_principal_components(X)
        layout = optimize_layout(
            graph, components, settings.n_axes, curve, NEGATIVE_SAMPLES, rng, settings.deadline
        )
        problem = build_problem(X, components, graph, layout.points, _ROBUST_SCALE, rng)
        problem = select_features(problem, settings)
        objective = SampledLoss(graph, curve, rng, _FINAL_PAIRS, NEGATIVE_SAMPLES, layout.stiffness)
        if settings.max_nodes is None and _is_unstructured(layout, components):
            trees = iter_short_trees(problem, fit_leaf(problem, np.arange(len(X))), settings)
        else:
            trees = chain(
                iter_trees(problem, settings), iter_projections(replace(problem), settings)
            )
        entries = [
            build_entry(
                refine_leaves(problem, tree, objective),
                problem,
                lambda points: objective(pack_points(points))[0],
            )
            for tree in trees
        ]
    if settings.max_nodes is None:
        return select_sufficient_front(entries, graph, settings.short_size)
    entries = select_nondominated(entries)
    return Front(entries, find_near_best_index(entries))


def run_target_search(
    X: np.ndarray, target: np.ndarray, settings: CompactSettings, rng: np.random.Generator
) -> Front:
    """Return the front for the regression of `target` (n_rows, n_axes) on scaled X."""
    center = target.mean(axis=0)
    extent = float(np.abs(target - center).max()) or 1.0
    deviation = extent * float(np.linalg.norm(((target - center) / extent).std(axis=0))) or 1.0
    scale = deviation / _TARGET_DEVIATION
    scaled = (target - center) / scale

    def compute_unexplained_variance(points: np.ndarray) -> float:
        return float((((points - target) / deviation) ** 2).sum(axis=1).mean())

    with _limit_blas_threads():
        graph = build_target_graph(scaled)
        problem = build_problem(X, compute_principal_components(X), graph, scaled, None, rng)
        problem = select_features(problem, settings)
        entries = select_nondominated(
            build_entry(scale_tree(tree, scale, center), problem, compute_unexplained_variance)
            for tree in iter_trees(problem, settings)
        )
    if settings.max_nodes is None:
        return Front(entries, find_knee_index(entries))
    return Front(entries, find_near_best_index(entries))


def _is_unstructured(layout: Layout, components: np.ndarray) -> bool:
    """Return whether the rows are connected like one Gaussian, in which any test is arbitrary."""
    return (
        layout.connectivity > _MIN_UNSTRUCTURED_CONNECTIVITY
        and compute_relative_connectivity(components, 0) > _MIN_GAUSSIAN_CONNECTIVITY_RATIO
    )


def _limit_blas_threads() -> threadpool_limits:
    """Use one thread: the matrices are small, and threads would change the summation order."""
    return threadpool_limits(1, user_api="blas")
