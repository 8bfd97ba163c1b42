import baseline
import numpy as np
import pandas as pd
import pytest
from harness_fixtures import real_data  # noqa: F401
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale

from gpumap import GPMaLFitness, SpearmanFitness, TSNEFitness
from gpumap.objectives.neighbor_ranks import list_reference_ranks

ORACLES = {
    GPMaLFitness: baseline.build_gpmal,
    SpearmanFitness: baseline.build_spearman,
    TSNEFitness: baseline.build_tsne,
}


def prepare_fitness(fitness_class, X):
    (fitness := fitness_class()).prepare(X)
    return fitness


@pytest.mark.parametrize("fitness_class", ORACLES)
@pytest.mark.parametrize("n_rows", [3, 32, 203])
def test_costs_agree_with_the_oracle(fitness_class, n_rows):
    rng = np.random.default_rng(0)
    X, points = rng.random((n_rows, 5)), rng.normal(size=(n_rows, 2))
    X[-1] = X[0]
    fitness = prepare_fitness(fitness_class, X)
    compute_expected = ORACLES[fitness_class](X)
    is_far = np.arange(n_rows)[:, None] % 3 == 1
    embeddings = [X[:, :2] * scale for scale in (0, 1e-30, 1e-3, 1, 40, 1e12, 1e30)]
    embeddings += [points.round(), points.round(1), points + 1e7 * is_far, points + 1e11]
    tolerance = 2e-5 if fitness_class is TSNEFitness else 1e-10
    for embedding in embeddings:
        assert fitness.evaluate(embedding) == pytest.approx(
            compute_expected(embedding), rel=tolerance, abs=tolerance
        )
    assert fitness.evaluate(points * np.nan) == np.inf
    with pytest.raises(ValueError, match="must have shape"):
        fitness.evaluate(points[1:])


def test_ties_break_against_the_candidate():
    X = np.random.default_rng(0).random((100, 2))
    spearman, gpmal = (prepare_fitness(each, X) for each in (SpearmanFitness, GPMaLFitness))
    assert spearman.evaluate(X) == gpmal.evaluate(X) == 0
    assert spearman.evaluate(0 * X) == pytest.approx(1)
    assert gpmal.evaluate(0 * X) > 1.3 * gpmal.evaluate(X[::-1])


def test_reference_ranks_double_their_spacing():
    assert list_reference_ranks(39).tolist() == [*range(1, 10), *range(10, 30, 2), 30, 34, 38]


def test_tsne_refuses_too_many_rows():
    with pytest.raises(ValueError, match="up to 10,000 rows, got 10,001"):
        TSNEFitness().prepare(np.zeros((10_001, 1)))


def test_costs_match_the_published_implementations(real_data):  # noqa: F811
    X = minmax_scale(pd.read_parquet(real_data / "mfeat.parquet").iloc[:, :-1])
    embedding = PCA(2, svd_solver="covariance_eigh").fit_transform(X)
    gpmal, spearman, tsne = (prepare_fitness(each, X).evaluate(embedding) for each in ORACLES)
    assert [1 - gpmal, 1 - 2 * spearman, tsne] == pytest.approx([0.64, 0.77316, 2.2757], abs=1e-5)
