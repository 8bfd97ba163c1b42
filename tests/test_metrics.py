import numpy as np
import pytest
from sklearn.manifold import trustworthiness

from gpumap.metrics import (
    build_neighbor_graph,
    compute_crossing_fractions,
    compute_neighbor_ranks,
    compute_neighbor_recall,
    compute_trustworthiness,
    find_islands,
    sort_neighbors,
)


def test_neighbor_recall_counts_shared_neighbors():
    line = np.array([[0.0], [1.0], [3.0], [7.0]])
    assert compute_neighbor_recall(line, -2 * line, 1) == 1
    assert compute_neighbor_recall(line, np.array([[0.0], [1.0], [7.0], [9.0]]), 1) == 0.75


def test_ranks_give_the_trustworthiness_and_the_recall():
    X = np.random.default_rng(0).normal(size=(80, 5))
    ranks = compute_neighbor_ranks(sort_neighbors(X), X[:, :2], 7)
    assert compute_trustworthiness(ranks) == pytest.approx(
        trustworthiness(X, X[:, :2], n_neighbors=7)
    )
    assert np.mean(ranks <= 7) == pytest.approx(compute_neighbor_recall(X, X[:, :2], 7))


def test_islands_are_numbered_by_size():
    groups = np.repeat([1, 0, 2], [60, 100, 30])
    points = np.random.default_rng(0).random((190, 2)) + 5 * groups[:, None]
    labels = find_islands(np.vstack([points, [np.nan, 0], [2.5, 8]]))
    assert labels.tolist() == [*groups, -1, -1]
    assert find_islands(np.zeros((9, 2))).tolist() == [0] * 9


def test_crossing_fractions_ignore_rows_outside_the_islands():
    graph = build_neighbor_graph(np.array([[1], [2], [3], [4], [0]]))
    assert compute_crossing_fractions(graph, np.array([0, 0, 1, 1, -1])).tolist() == [0.5, 0]
