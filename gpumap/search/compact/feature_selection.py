"""Backward elimination of features, down to `max_features`."""

from dataclasses import replace

import numpy as np

from gpumap.search.compact.problem import Problem
from gpumap.search.compact.schedule import CompactSettings, iter_trees
from gpumap.search.compact.tree import Tree, evaluate_tree, find_used_features

_MAX_IMPORTANCE_ROWS = 1000


def select_features(problem: Problem, settings: CompactSettings) -> Problem:
    """Return `problem` with at most `settings.max_features` features.

    Each step fits a tree in one round, and keeps the more important half of its features.
    """
    limit = settings.max_features or problem.X.shape[1]
    trial_settings = replace(settings, generations=0, verbose=False)
    while problem.X.shape[1] > limit:
        tree = next(iter_trees(replace(problem), trial_settings))
        used = find_used_features(tree)
        ranking = used[np.argsort(-_compute_importances(problem, tree, used), kind="stable")]
        count = limit if settings.is_expired else max(limit, len(used) // 2)
        problem = problem.select_columns(np.sort(ranking[:count]) if len(used) else np.arange(1))
    return problem


def _compute_importances(problem: Problem, tree: Tree, features: np.ndarray) -> np.ndarray:
    """Return the loss after each feature is permuted."""
    rows = problem.rng.permutation(len(problem.X))[:_MAX_IMPORTANCE_ROWS]
    sample, losses = problem.X[rows], []
    for feature in features:
        sample[:, feature] = np.roll(sample[:, feature], 1)
        points = evaluate_tree(tree, sample, np.arange(len(rows)))[0]
        losses.append(problem.compute_losses(points, rows).sum())
        sample[:, feature] = problem.X[rows, feature]
    return np.array(losses)
