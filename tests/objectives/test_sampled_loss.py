import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpumap.objectives.reference import compute_umap_graph
from gpumap.objectives.sampled_loss import kernels
from gpumap.objectives.sampled_loss.objective import SampledLoss, pack_points

CURVE = A, B = 1.577, 0.895


@pytest.fixture(scope="module")
def loss_inputs(blobs):
    """An odd number of rows, so that the cyclic shifts generate every pair once."""
    X = blobs[0][:101]
    graph, rng = compute_umap_graph(X), np.random.default_rng(0)
    return (
        graph,
        SampledLoss(graph, CURVE, rng, 10**6, stiffness=0.1),
        rng.normal(scale=3, size=(101, 2)),
    )


def compute_dense_loss(graph, points, negative_samples, stiffness):
    weights, squares = graph.toarray() / graph.sum(), cdist(points, points, "sqeuclidean")
    attraction = (weights * (np.log1p(A * (squares + 1e-3) ** B) + stiffness * squares)).sum()
    q = A * (squares + kernels.REPULSION_EPSILON) ** B
    pairs = np.log1p(1 / q) + kernels.DISTANCE_REGULARIZATION * np.log1p(q)
    np.fill_diagonal(pairs, 0)
    return attraction + negative_samples / 2 * weights.sum(axis=1) @ pairs.sum(axis=1) / (
        len(points) - 1
    )


@pytest.mark.parametrize("parameters", [(5, 0.0), (20, 0.7)])
def test_sampled_loss_estimates_the_dense_formula(loss_inputs, parameters):
    graph, _, points = loss_inputs
    rng = np.random.default_rng(0)
    losses = [
        SampledLoss(graph, CURVE, rng, 0, *parameters)(pack_points(points))[0] for _ in range(300)
    ]
    assert np.mean(losses) == pytest.approx(
        compute_dense_loss(graph, points, *parameters), rel=1e-3
    )


def test_gradient_matches_finite_differences(loss_inputs):
    _, loss, points = loss_inputs
    columns = pack_points(points)
    gradient = loss(columns)[1]
    step = gradient * 0.01 / np.abs(gradient).max()
    difference = (loss(columns + step)[0] - loss(columns - step)[0]) / 2
    assert difference == pytest.approx(np.vdot(gradient, step), rel=5e-3)
    assert not gradient[:, len(points) :].any()
