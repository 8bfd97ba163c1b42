from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

from gpumap.mapping import Mapping, Scaling
from gpumap.objectives.reference import compute_umap_graph
from gpumap.search.compact import growth, schedule
from gpumap.search.compact.denoising import denoise_rows
from gpumap.search.compact.front import build_entry
from gpumap.search.compact.layout import compute_principal_components
from gpumap.search.compact.linear import LinearFunction
from gpumap.search.compact.node_fitting import fit_leaf, fit_test
from gpumap.search.compact.problem import build_problem
from gpumap.search.compact.schedule import CompactSettings, iter_trees
from gpumap.search.compact.tree import Split, build_formulas, evaluate_tree, route_rows


def create_problem(X, target):
    graph, rng = compute_umap_graph(X), np.random.default_rng(0)
    return build_problem(X, compute_principal_components(X), graph, target, 0.5, rng)


def create_mapping(axes, terms, feature_count):
    return Mapping(axes, Scaling((0.0,) * feature_count, (1.0,) * feature_count), terms=terms)


@pytest.mark.parametrize("n_axes", [1, 3])
def test_formulas_compute_what_the_search_scored(blobs, n_axes):
    X, rows = blobs[0][:300], np.arange(300)
    target = 3 * np.sin(6 * X[:, :n_axes]) + 5 * (X[:, 3:4] > 0.5)
    problem = create_problem(X, target)
    trees = list(iter_trees(problem, CompactSettings(n_axes, generations=500)))
    assert isinstance(trees[0], Split)

    def compute_error(points):
        return float(((points - target) ** 2).mean())

    for tree in trees:
        mapping = create_mapping(*build_formulas(tree), 6)
        points, active_counts = evaluate_tree(tree, problem.X, rows)
        assert mapping.n_nodes == tree.size
        np.testing.assert_allclose(mapping.transform(X), points, atol=1e-4)
        np.testing.assert_array_equal(mapping.count_active_nodes(X), active_counts)
        assert np.median(active_counts) <= 40 + 40 * n_axes
        assert min(len(indices) for _, indices, _ in route_rows(tree, problem.X, rows)) >= 5

        entry = build_entry(tree, problem, compute_error)
        rounded_points = create_mapping(entry.axes, entry.terms, 6).transform(X)
        assert compute_error(rounded_points) == pytest.approx(entry.loss, rel=1e-4)
        assert entry.loss <= compute_error(points) + 1e-3
        assert entry.nodes <= tree.size


@pytest.mark.parametrize("offset", [0.0, 0.5, -0.5])
def test_linear_function_has_each_feature_once(offset):
    X = np.random.default_rng(0).random((5, 4))
    for weights in product((-1.0, 1.0, -2.5, 2.5), repeat=3):
        function = LinearFunction(np.array([3, 0, 2]), np.array(weights), offset)
        mapping = create_mapping((function.formula,), (), 4)
        assert sum(not isinstance(token, str | float) for token in function.formula) == 3
        np.testing.assert_allclose(mapping.transform(X)[:, 0], X[:, [3, 0, 2]] @ weights + offset)


def test_sparse_regression_recovers_features_and_shared_weights():
    X = np.random.default_rng(0).random((200, 60))
    target = 2 + 3 * (X[:, 5] - X[:, 9] + X[:, 40]) - 0.7 * X[:, 22]
    function = create_problem(X, target[:, None]).fit_function(
        np.arange(200), np.ones(200), target, LinearFunction(), 0.01, 1e-6
    )
    weights = dict(zip(function.features.tolist(), function.weights, strict=True))
    assert weights == pytest.approx({5: 3, 9: -3, 40: 3, 22: -0.7}, abs=1e-3)
    assert weights[5] == -weights[9] == weights[40]
    assert function.offset == pytest.approx(2, abs=1e-2)


def test_a_test_has_one_feature_where_that_suffices():
    rng = np.random.default_rng(0)
    is_high = rng.random(200) < 0.5
    X = 0.45 * rng.random((200, 8)) + np.outer(is_high, [0.3] * 7 + [0.55])
    test = fit_test(create_problem(X, X[:, :1]), np.arange(200), np.where(is_high, 4.0, -4.0))
    assert (test.features.tolist(), test.weights.tolist(), test.offset) == ([7], [1.0], -0.5)


def test_a_threshold_avoids_the_values_of_other_rows():
    X = np.tile([[0.0], [0.5], [1.0]], (20, 1))
    rows = np.flatnonzero(X != 0.5)
    test = fit_test(create_problem(X, X), rows, 8 * (X[rows, 0] - 0.5))
    assert np.abs(test.evaluate(X, np.arange(60))).min() > 0.01


def test_growth_retries_after_an_unusable_partition(monkeypatch):
    X = np.linspace(0, 1, 100)[:, None]
    problem, rows = create_problem(X, 10 * np.abs(X - 0.5)), np.arange(100)
    partitions = iter(np.where(threshold > X, -1.0, 1.0) for threshold in (-1, 0.5))
    monkeypatch.setattr(growth, "_propose_partition", lambda *_: next(partitions))
    tree = growth.grow_tree(problem, rows, fit_leaf(problem, rows), 100, max_depth=1)[0]
    assert isinstance(tree, Split)


@pytest.mark.parametrize("feature_count", [8, 400], ids=["sampled", "augmented"])
def test_limits_hold_for_the_training_rows(feature_count, monkeypatch):
    monkeypatch.setattr(schedule, "_MAX_SAMPLE_ROWS", 100 if feature_count == 8 else 10_000)
    X, labels = make_blobs(200, feature_count, centers=6, random_state=0)
    target, rows = 5.0 * np.c_[labels % 2, labels % 3], np.arange(200)
    problem = create_problem(X, target)
    trees = list(iter_trees(problem, CompactSettings(2, max_nodes=150, generations=500)))
    errors = np.linalg.norm(evaluate_tree(trees[0], problem.X, rows)[0] - target, axis=1)
    assert np.mean(errors < 1) > 0.95
    for tree in trees:
        assert tree.size <= 150
        assert min(len(indices) for _, indices, _ in route_rows(tree, problem.X, rows)) >= 5


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_denoising_finds_neighbors_in_the_same_cluster(convert):
    X, labels = make_blobs(300, 400, centers=4, cluster_std=25, random_state=0)

    def compute_purity(rows):
        edges = compute_umap_graph(rows).tocoo()
        return np.mean(labels[edges.row] == labels[edges.col])

    assert compute_purity(denoise_rows(convert(X))) > compute_purity(X) + 0.1


@pytest.mark.parametrize("cluster_std", [1, 1e6], ids=["little noise", "only noise"])
def test_denoising_leaves_other_rows_unchanged(cluster_std):
    X = make_blobs(300, 400, centers=4, cluster_std=cluster_std, random_state=0)[0]
    assert denoise_rows(X) is X
