import numpy as np
import pandas as pd
import pytest

from gpumap.harness.config.models.method import MethodConfig
from gpumap.harness.config.study import load_study
from gpumap.harness.execution.sweep import run_sweep
from gpumap.harness.methods.fitting import Fitter
from gpumap.harness.methods.pca import create_pca
from gpumap.harness.scores.structure import score_distinct_points
from gpumap.reporting.report import write_report


def test_study_reports_every_measure(store):
    short = "+method_settings.compact.estimator.generations=100"
    small = ["datasets=[wine]", "dims=2", "seeds=1", "n_jobs=1", "scoring.accuracy.n_trees=10"]
    study = load_study("compact", [*small, short, "~report.figures"])
    assert run_sweep(study, store).failure_count == 0
    assert "Held-out accuracy" in write_report(store)
    means = pd.read_csv(store.directory / "measures.csv", index_col="method")
    assert list(means.index) == ["compact", "pca", "umap"]
    assert (means[["accuracy", "held_out_accuracy", "trustworthiness"]] > 0.85).all(axis=None)
    assert means["neighbour_recall"].between(0.4, 0.9).all()
    assert (means["distinct"] == 1).all()
    assert 6 <= means.loc["compact", "nodes"] <= 200


def test_held_out_rows_reach_neither_the_scaling_nor_the_fit(wine, tmp_path):
    method = MethodConfig(name="pca", estimator={"_target_": "gpumap.pca"}, shared=True)
    table, train, test = wine.drop(columns="class"), np.arange(150), np.arange(150, 178)
    perturbed = table.copy()
    perturbed.iloc[-1] *= 1000
    first, second = (
        Fitter(method, each, "minmax", 2, 0, tmp_path).embed_split(train, test)
        for each in (table, perturbed)
    )
    np.testing.assert_array_equal(first[0], second[0])
    np.testing.assert_array_equal(first[1][:-1], second[1][:-1])
    assert np.abs(second[1][-1]).max() > 100


def test_distinct_ignores_duplicate_rows():
    X = np.array([[0.0], [0.0], [1.0], [2.0]])
    assert score_distinct_points(X, None, 0, X) == 1
    assert score_distinct_points(X.clip(max=1), None, 0, X) == pytest.approx(2 / 3)


def test_pca_pads_a_narrow_table():
    points = create_pca(4, 0).fit_transform(np.random.default_rng(0).random((20, 3)))
    assert points.shape == (20, 4)
    np.testing.assert_allclose(points[:, 3], 0, atol=1e-12)
