"""The rounds of the search: improving one tree, and then shrinking it to a single leaf."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from gpumap.search.compact.alternation import optimize_tree
from gpumap.search.compact.growth import grow_tree
from gpumap.search.compact.node_fitting import fit_leaf
from gpumap.search.compact.problem import Problem
from gpumap.search.compact.tree import Leaf, Split, Tree, evaluate_tree

_GENERATIONS_PER_ROUND = 250
_MAX_SAMPLE_ROWS, _SAMPLED_SIZE_RATIO = 10_000, 4
_MAX_COPIES, _MAX_AUGMENTED_ROWS = 3, 2400
# A penalty adapts so that its count converges to this fraction of the limit.
_TARGET_RATIO = 0.97
_MIN_ACTIVE_PENALTY = 3e-4
# No path grows beyond this multiple of the limit on the median.
_MAX_PATH_RATIO = 1.25
# The factor between the size penalties of consecutive entries of the front.
_PENALTY_STEP = 2.5
# The initial size penalty per row of a short tree, and the number of its versions.
_SHORT_PENALTY, _SHORT_TREE_COUNT = 1e-3, 2
# Bisection ends once a tree has this fraction of a size limit.
_MIN_LIMIT_RATIO, _MAX_BISECTIONS = 0.88, 4


@dataclass(frozen=True)
class CompactSettings:
    n_axes: int
    # Over all axes. None is automatic.
    max_nodes: int | None = None
    max_features: int | None = None
    generations: int = 2000
    # A value of `time.monotonic`.
    deadline: float = math.inf
    verbose: bool = False

    @property
    def max_active_nodes(self) -> int:
        """The limit on the median over the training rows."""
        return 40 + 40 * self.n_axes

    @property
    def short_size(self) -> int:
        """The size up to which a mapping can be read whole."""
        return 25 * self.n_axes

    @property
    def n_rounds(self) -> int:
        return max(1, math.ceil(self.generations / _GENERATIONS_PER_ROUND))

    @property
    def is_expired(self) -> bool:
        return time.monotonic() >= self.deadline


def iter_trees(problem: Problem, settings: CompactSettings) -> Iterator[Tree]:
    """Yield trees within the limits on nodes and active nodes, roughly by falling size.

    It can change the penalties of `problem`. Above _MAX_SAMPLE_ROWS rows the trees are fitted to
    a sample, and only the largest is then refitted to all rows. With fewer rows than features, a
    layout's rows are augmented by perturbed copies.
    """
    n_rows, n_features = problem.X.shape
    copy_count = min(_MAX_COPIES, _MAX_AUGMENTED_ROWS // n_rows - 1)
    if n_rows < n_features and copy_count > 0 and problem.robust_scale is not None:
        problem = problem.add_perturbed_rows(copy_count)
    if len(problem.X) <= _MAX_SAMPLE_ROWS:
        yield from _iter_shrinking_trees(problem, settings)
        return
    sample = problem.sample_rows(_MAX_SAMPLE_ROWS)
    trees = _iter_shrinking_trees(sample, settings)
    largest = next(trees)
    problem = replace(problem, active_penalty=sample.active_penalty, is_new=sample.is_new)
    yield _refit_tree(problem, largest, settings)
    # Each large entry of the front takes several passes over all rows, so few are kept.
    previous_size = largest.size
    for tree in trees:
        if tree.size <= max(previous_size / _SAMPLED_SIZE_RATIO, settings.short_size):
            previous_size = tree.size
            yield tree


def _refit_tree(problem: Problem, tree: Tree, settings: CompactSettings) -> Tree:
    """Run up to three rounds at fixed penalties, and return the last tree within the limits."""
    result = tree
    for max_path_size in (0, settings.max_active_nodes, 0)[: settings.n_rounds]:
        if settings.is_expired:
            break
        tree = optimize_tree(problem, tree, np.arange(len(problem.X)), max_path_size)
        is_too_large = tree.size > (settings.max_nodes or math.inf)
        if not is_too_large and _compute_active_ratio(problem, tree, settings) <= 1:
            result = tree
    return result


def _iter_shrinking_trees(problem: Problem, settings: CompactSettings) -> Iterator[Tree]:
    initial_problem = replace(problem)
    tree = _improve_tree(problem, settings)
    rows, has_result = np.arange(len(problem.X)), False
    while not (has_result and settings.is_expired):
        active_ratio = _compute_active_ratio(problem, tree, settings)
        if active_ratio > 1:
            problem.active_penalty *= max(1.15, active_ratio**3)
            tree = optimize_tree(problem, tree, rows, 0)
            continue
        if tree.size <= (settings.max_nodes or math.inf):
            has_result = True
            yield tree
            if _is_minimal(tree):
                break
        tree = _shrink_tree(problem, tree, settings)
    if not settings.is_expired:
        # Pruning can skip the trees with no test or one, which suit small tables.
        leaf = fit_leaf(initial_problem, rows)
        yield from iter_short_trees(initial_problem, leaf, settings)
        stump = grow_tree(initial_problem, rows, leaf, math.inf, max_depth=1)[0]
        if isinstance(stump, Split):
            yield from iter_short_trees(initial_problem, stump, settings)


def iter_projections(problem: Problem, settings: CompactSettings) -> Iterator[Tree]:
    """Yield short linear maps of the principal components, for layouts that no such map fits."""
    components = problem.components[:, : settings.n_axes].astype(np.float64)
    if components.shape[1] == settings.n_axes and components.any() and not settings.is_expired:
        scale = np.linalg.norm(problem.target.std(axis=0)) / np.linalg.norm(components.std(axis=0))
        problem = replace(problem, target=scale * components)
        yield from iter_short_trees(problem, fit_leaf(problem, np.arange(len(problem.X))), settings)


def iter_short_trees(problem: Problem, tree: Tree, settings: CompactSettings) -> Iterator[Tree]:
    """Shrink a small `tree` without growth, and yield its largest versions that are short."""
    problem = replace(problem, size_penalty=_SHORT_PENALTY * len(problem.X), active_penalty=0.0)
    max_size, count = min(settings.short_size, settings.max_nodes or math.inf), 0
    while count < _SHORT_TREE_COUNT:
        tree = optimize_tree(problem, tree, np.arange(len(problem.X)), 0)
        if tree.size <= max_size:
            yield tree
            max_size, count = tree.size - 1, count + 1
        if _is_minimal(tree):
            return
        problem.size_penalty *= 1.4 if tree.size < 1.5 * max_size else 2.5


def _is_minimal(tree: Tree | None) -> bool:
    return isinstance(tree, Leaf) and all(len(axis.features) <= 1 for axis in tree.axes)


def _improve_tree(problem: Problem, settings: CompactSettings) -> Tree:
    """Run the rounds, while the penalties adapt to the limits. Return the best tree."""
    rows = np.arange(len(problem.X))
    tree: Tree = fit_leaf(problem, rows)
    candidates, initial_size_penalty = [], problem.size_penalty
    for index in tqdm(
        range(settings.n_rounds), unit="round", delay=1, disable=not settings.verbose
    ):
        # Every second round grows no leaves, so that new tests adapt to each other first.
        max_path_size = _MAX_PATH_RATIO * settings.max_active_nodes if index % 2 == 0 else 0
        tree = optimize_tree(problem, tree, rows, max_path_size)
        problem.mark_used_features(tree)
        active_ratio = _compute_active_ratio(problem, tree, settings)
        size_ratio = tree.size / (settings.max_nodes or math.inf)
        loss = problem.compute_losses(evaluate_tree(tree, problem.X, rows)[0], rows).sum()
        candidates.append((max(1, active_ratio, size_ratio), loss, tree))
        if settings.is_expired:
            break
        factor = np.clip((active_ratio / _TARGET_RATIO) ** 3, 0.5, 2)
        problem.active_penalty = max(_MIN_ACTIVE_PENALTY, problem.active_penalty * factor)
        if size_ratio > 1 or problem.size_penalty > initial_size_penalty:
            problem.size_penalty *= np.clip((size_ratio / _TARGET_RATIO) ** 1.5, 0.5, 8)
    return min(candidates, key=lambda candidate: candidate[:2])[2]


def _shrink_tree(problem: Problem, tree: Tree, settings: CompactSettings) -> Tree:
    """Run one round at a higher size penalty, and bisect that if the tree falls past a limit."""
    rows = np.arange(len(problem.X))
    limits = [size for size in (settings.max_nodes, settings.short_size) if size]
    limit = max((size for size in limits if size < tree.size), default=0)
    # A small tree can often replace a costly test by growing again.
    max_path_size = settings.max_active_nodes if tree.size < 4 * settings.short_size else 0
    lower, upper = (
        problem.size_penalty,
        _PENALTY_STEP * problem.size_penalty + problem.active_penalty,
    )
    problem.size_penalty = upper
    result = optimize_tree(problem, tree, rows, max_path_size)
    for _ in range(_MAX_BISECTIONS):
        if result.size >= _MIN_LIMIT_RATIO * limit:
            break
        problem.size_penalty = math.sqrt(lower * upper)
        trial = optimize_tree(problem, tree, rows, max_path_size)
        if trial.size > limit:
            lower, tree = problem.size_penalty, trial
        else:
            upper = problem.size_penalty
            result = max(result, trial, key=lambda candidate: candidate.size)
    problem.size_penalty = upper
    problem.mark_used_features(result)
    return result


def _compute_active_ratio(problem: Problem, tree: Tree, settings: CompactSettings) -> float:
    active_counts = evaluate_tree(tree, problem.X, np.arange(problem.training_count))[1]
    return float(np.median(active_counts)) / settings.max_active_nodes
