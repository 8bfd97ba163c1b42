import os
import subprocess
import sys
from pathlib import Path

import baseline
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from gpumap import GPUMAP
from gpumap.compiled.threads import ThreadPool
from gpumap.mapping import Feature
from gpumap.mapping.nodes import build_node_graph
from gpumap.objectives.ucost import objective as ucost
from gpumap.objectives.ucost.groups import PairPartitioner
from gpumap.objectives.ucost.similarity import Edges, Similarity, compute_umap_cost

PAPER_SIMILARITY = Similarity()


def generate_graph(n_rows, rng):
    endpoints = np.arange(n_rows).repeat(5), rng.integers(n_rows, size=5 * n_rows)
    graph = sparse.csr_matrix((rng.random(5 * n_rows) * 1.3, endpoints), (n_rows, n_rows)).minimum(
        1
    )
    return sparse.triu(graph, 1) + sparse.triu(graph, 1).T


def compute_score_history(embeddings, graph, similarity=PAPER_SIMILARITY):
    """Return the embeddings' scores after each refinement, from lower bounds to exact values."""
    n_axes = embeddings[0].shape[1]
    X = np.hstack(embeddings)
    objective = ucost.UCost(X, graph, n_axes, similarity, ThreadPool())
    nodes, roots = build_node_graph([(Feature(column),) for column in range(X.shape[1])])
    history = [objective.score_population(nodes, roots.reshape(-1, n_axes))]
    while not history[-1].is_exact.all():
        history.append(objective.compute_exact_scores(np.arange(len(embeddings))))
    return np.array([scores.values for scores in history])


@given(
    seed=st.integers(0, 2**32),
    n_rows=st.integers(10, 330),
    n_axes=st.sampled_from([1, 2, 10]),
    scale=st.sampled_from([0, 1e-4, 1e-2, 1, 30, 250]),
    offset=st.sampled_from([0, -1e6]),
    distinct=st.sampled_from([2, 30, 1000]),
)
def test_ucost_agrees_with_the_oracle(seed, n_rows, n_axes, scale, offset, distinct):
    rng = np.random.default_rng(seed)
    points = offset + scale * rng.normal(size=(distinct, n_axes))
    embedding, graph = points[rng.integers(distinct, size=n_rows)], generate_graph(n_rows, rng)
    expected = baseline.build_ucost(graph)(embedding)
    assert compute_score_history([embedding], graph)[-1, 0] == pytest.approx(expected, rel=1e-5)
    assert compute_umap_cost(embedding, Edges(graph), PAPER_SIMILARITY) == pytest.approx(
        expected, rel=1e-9
    )


def test_the_oracle_is_equation_4():
    rng = np.random.default_rng(0)
    embedding, v = rng.normal(size=(6, 2)), rng.uniform(0.1, 0.9, (6, 6))
    embedding[1], v = embedding[0], (v + v.T) / 2 * (1 - np.eye(6))
    expected = 0
    for i, j in zip(*np.nonzero(v), strict=True):
        w = min(1 / (1 + 1.929 * np.linalg.norm(embedding[i] - embedding[j]) ** 1.583), 1 - 1e-4)
        expected += v[i, j] * np.log(v[i, j] / w) + (1 - v[i, j]) * np.log((1 - v[i, j]) / (1 - w))
    assert baseline.build_ucost(sparse.csr_matrix(v))(embedding) == pytest.approx(expected)


def test_other_similarity_curves():
    rng = np.random.default_rng(0)
    embedding, graph = rng.normal(size=(99, 2)).round(1), generate_graph(99, rng)
    for curve in [(1.577, 0.895, 0.999), (0.3, 0.6, 0.99), (1, 1, 0.999), (1, 2, 0.999)]:
        value = compute_score_history([embedding], graph, Similarity(*curve))[-1, 0]
        assert value == pytest.approx(baseline.build_ucost(graph, *curve)(embedding), rel=1e-5)
    with pytest.raises(ValueError, match="float32"):
        compute_score_history([embedding], graph, Similarity(maximum=1 - 1e-9))


def test_large_outputs_are_not_underestimated_and_non_finite_ones_score_infinity():
    rng = np.random.default_rng(0)
    regular, graph = rng.normal(size=(50, 2)), generate_graph(50, rng)
    outlier, infinite = regular.copy(), regular.copy()
    outlier[7], infinite[7, 1] = 1e300, np.inf
    values = compute_score_history([regular, outlier, regular * 1e307, infinite], graph)[-1]
    assert np.isfinite(values[:3]).all()
    for value, embedding in zip(values, [regular, outlier, regular * 1e307], strict=False):
        assert value >= compute_umap_cost(embedding, Edges(graph), PAPER_SIMILARITY) * (1 - 1e-5)
    assert values[3] == np.inf


def test_the_reported_cost_is_accurate_at_any_scale():
    rng = np.random.default_rng(0)
    embedding, graph = rng.uniform(-1, 1, (50, 2)), generate_graph(50, rng)
    # So far apart, only the edges' terms are left, and they grow with the log of the scale.
    expected = baseline.build_ucost(graph)(embedding * 1e20) + graph.sum() * 1.583 * np.log(1.7e288)
    assert compute_umap_cost(embedding * 1.7e308, Edges(graph), PAPER_SIMILARITY) == pytest.approx(
        expected, 1e-9
    )


@given(st.integers(2, 70), st.integers(1, 3000))
def test_a_partition_contains_every_pair_once(n_rows, size):
    embedding = np.random.default_rng(size).normal(size=(n_rows, 2)).round(1)
    partition = PairPartitioner(size).build_partition([embedding])
    group_rows = [[row] for row in range(n_rows)]
    for left, right in partition.children:
        group_rows.append(group_rows[left] + group_rows[right])
    counts = np.eye(n_rows)
    for log2_pair_count, pairs in enumerate(np.split(partition.pairs, partition.starts[1:-1])):
        for left, right in pairs:
            assert len(group_rows[left]) * len(group_rows[right]) == 2**log2_pair_count
            counts[np.ix_(group_rows[left], group_rows[right])] += 1
            counts[np.ix_(group_rows[right], group_rows[left])] += 1
    assert (counts == 1).all()


@pytest.mark.parametrize("n_axes", [1, 2])
def test_bounds_never_exceed_the_exact_cost(blobs, n_axes):
    X, graph = blobs
    base = X[:, :n_axes]
    scales = [0, 1e-3, 1e-2, 0.1, 1, 30, 1e3, 1e5, 1e9]
    embeddings = [base * scale for scale in scales] + [base.round(1) * 50, X[:, -n_axes:] * 50]
    values = compute_score_history(embeddings, graph)
    assert len(values) > 1
    assert (values[:-1] <= values[-1]).all()


def test_bounds_reduce_exact_sums_and_preserve_results(blobs, monkeypatch):
    X, graph = blobs
    exact_sums = []
    sum_pairs = ucost.kernels.sum_pairs
    monkeypatch.setattr(
        ucost.kernels, "sum_pairs", lambda *args: exact_sums.append(sum_pairs(*args))
    )
    model = GPUMAP(population_size=100, generations=60, random_state=0, verbose=False)
    with_bounds = model.fit(X, graph=graph).history_, model.mapping_
    sum_count_with_bounds = len(exact_sums)
    monkeypatch.setattr(ucost, "MIN_ROWS_TO_BOUND", 10**9)
    assert (model.fit(X, graph=graph).history_, model.mapping_) == with_bounds
    assert sum_count_with_bounds < len(exact_sums) - sum_count_with_bounds


def test_kernels_are_correct_on_a_generic_cpu(tmp_path):
    tests = [f"{__file__}::test_other_similarity_curves", "-k", "similarity or sigmoid"]
    tests.append(str(Path(__file__).parents[1] / "mapping" / "test_mapping_model.py"))
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": tmp_path}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *tests],
        env=os.environ | generic,
        capture_output=True,
    )
    assert b"2 passed" in run.stdout, run.stdout
