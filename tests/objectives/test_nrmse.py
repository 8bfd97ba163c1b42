import baseline
import numpy as np
import pytest

from gpumap.compiled.threads import ThreadPool
from gpumap.mapping import Feature
from gpumap.mapping.nodes import build_node_graph
from gpumap.objectives.nrmse import NRMSE


@pytest.mark.parametrize("by_output_range", [False, True])
def test_nrmse_agrees_with_the_oracle(by_output_range):
    rng = np.random.default_rng(0)
    X, target = rng.normal(size=(301, 3)), rng.normal(size=(301, 2))
    X[5, 2] = np.inf
    objective = NRMSE(X, target, by_output_range, ThreadPool())
    nodes, roots = build_node_graph([(Feature(column),) for column in range(3)])
    pairs = [[0, 1], [1, 0], [1, 1]]
    expected = [baseline.build_nrmse(target, by_output_range)(X[:, pair]) for pair in pairs]
    values = objective.score_population(nodes, roots[np.array([*pairs, [0, 2]])]).values
    np.testing.assert_allclose(values, [*expected, np.inf], rtol=1e-12)
    assert objective.compute_cost(X[:, :2]) == pytest.approx(expected[0], rel=1e-12)
