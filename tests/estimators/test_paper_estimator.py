import pickle
import tracemalloc
from itertools import count
from types import SimpleNamespace

import baseline
import numpy as np
import pyarrow as pa
import pytest
from deap.tools import Logbook
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from tqdm import tqdm

from gpumap import GPUMAP
from gpumap.estimators import paper
from gpumap.objectives.reference import build_umap_model, compute_umap_embedding
from gpumap.preprocessing.scaling import fit_minmax_scaling
from gpumap.search.tree import runner


def build_estimator(**settings):
    defaults = {"population_size": 24, "generations": 5, "random_state": 0, "verbose": False}
    return GPUMAP(**defaults | settings)


@parametrize_with_checks([build_estimator(), build_estimator(fitness="nrmse")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_fitted_attributes(wine):
    model = build_estimator(generations=30, robust=False).fit(wine)
    scaled = fit_minmax_scaling(wine).apply(wine.to_numpy())
    assert abs(model.graph_ - build_umap_model(2, 0).fit(scaled).graph_).max() < 1e-4
    np.testing.assert_array_equal(model.transform(wine), model.embedding_)
    assert model.cost_ == pytest.approx(
        baseline.build_ucost(model.graph_)(model.embedding_), rel=1e-9
    )
    assert isinstance(model.history_, Logbook)
    assert model.history_.select("gen") == list(range(31))
    assert model.history_[0]["cost"] > model.history_[-1]["cost"]
    assert model.history_[-1]["cost"] == pytest.approx(model.cost_, rel=1e-5)
    assert model.history_[-1]["nodes"] == model.mapping_.n_nodes
    assert set(model.mapping_.features_used) <= set(wine.columns)


def test_nrmse_target_is_the_umap_embedding_of_the_same_seed(wine):
    model = build_estimator(fitness="nrmse", random_state=3).fit(wine)
    target = compute_umap_embedding(fit_minmax_scaling(wine).apply(wine.to_numpy()), 2, seed=3)
    assert model.cost_ == pytest.approx(baseline.build_nrmse(target)(model.embedding_))


@pytest.mark.parametrize("fitness", ["ucost", "nrmse"])
def test_mapping_depends_on_random_state_and_not_on_n_jobs(blobs, fitness):
    X, graph = blobs
    fit_inputs = {"graph": graph, "embedding": 9 * X[:, :2] ** 2 if fitness == "nrmse" else None}
    serial, parallel, reseeded = (
        build_estimator(fitness=fitness, generations=15, **settings).fit(X, **fit_inputs)
        for settings in ({}, {"n_jobs": 3}, {"random_state": 1})
    )
    assert (serial.mapping_, serial.history_) == (parallel.mapping_, parallel.history_)
    assert serial.mapping_ != reseeded.mapping_


def test_pipelines_pandas_and_pickle(wine):
    labels = wine["proline"] > 700
    pipeline = make_pipeline(build_estimator(), RandomForestClassifier(5, random_state=0))
    pipeline.set_output(transform="pandas").fit(wine, labels)
    frame = pickle.loads(pickle.dumps(pipeline))[0].transform(wine[10:20])
    assert (list(frame.columns), list(frame.index)) == (["dim1", "dim2"], list(range(10, 20)))
    np.testing.assert_array_equal(frame, build_estimator().fit(wine).embedding_[10:20])


def test_max_time_stops_at_the_first_generation_after_the_limit(wine, wine_graph, monkeypatch):
    # The clock reads 0 when the fit starts, and advances by one second per generation.
    clock = SimpleNamespace(monotonic=count().__next__)
    monkeypatch.setattr(paper, "time", clock)
    monkeypatch.setattr(runner, "time", clock)
    model = build_estimator(generations=50, max_time=3.5).fit(wine, graph=wine_graph)
    assert model.history_.select("gen") == [0, 1, 2, 3]


@pytest.mark.parametrize("verbose", [False, True])
def test_verbose_controls_the_progress_bar(wine, wine_graph, capsys, monkeypatch, verbose):
    monkeypatch.setattr(runner, "tqdm", lambda **options: tqdm(**options | {"delay": 0}))
    build_estimator(verbose=verbose).fit(wine, graph=wine_graph)
    assert ("cost=" in capsys.readouterr().err) == verbose


@pytest.mark.filterwarnings("error")
def test_a_long_fit_warns_before_it_starts():
    with pytest.raises(UserWarning, match=r"50,000 rows will take roughly \d+ h"):
        GPUMAP().fit(np.random.default_rng(0).random((50_000, 3)))


def test_memory_is_linear_in_rows():
    def measure_peak_memory(n_rows):
        X = np.random.default_rng(0).random((n_rows, 3))
        tracemalloc.start()
        build_estimator(population_size=4, generations=1).fit(X)
        result = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    measure_peak_memory(2000)  # compiles
    assert measure_peak_memory(8000) < 5 * measure_peak_memory(2000)


@pytest.mark.parametrize(
    ("settings", "fit_inputs", "message"),
    [
        ({"fitness": "umap"}, {}, "fitness"),
        ({"init_depth": (3, 2)}, {}, "init_depth"),
        ({}, {"graph": np.eye(3)}, r"graph must have shape \(178, 178\).*got \(3, 3\)"),
        ({}, {"graph": np.tri(178)}, "symmetric"),
        ({}, {"embedding": np.ones((178, 2))}, "requires fitness='nrmse'.* got fitness='ucost'"),
        (
            {"fitness": "nrmse"},
            {"embedding": np.ones((178, 3))},
            r"embedding must have shape.*got \(178, 3\)",
        ),
        ({"fitness": "nrmse"}, {"embedding": np.ones((178, 2))}, "same point"),
    ],
)
def test_invalid_parameters_are_named_in_the_error(wine, settings, fit_inputs, message):
    with pytest.raises(ValueError, match=message):
        build_estimator(**settings).fit(wine, **fit_inputs)


def test_constant_data_is_rejected():
    with pytest.raises(ValueError, match="constant"):
        build_estimator().fit(np.ones((20, 3)))


def test_columns_are_matched_by_labels_of_any_type(wine, wine_graph):
    years = wine.set_axis(range(2000, 2013), axis=1)
    model = build_estimator().fit(years, graph=wine_graph)
    assert model.mapping_.feature_names[0] == "2000"
    np.testing.assert_array_equal(model.transform(years.iloc[:, ::-1]), model.embedding_)
    arrow = pa.table(years.iloc[:, ::-1].rename(columns=str))
    np.testing.assert_array_equal(model.mapping_.transform(arrow), model.embedding_)


@pytest.mark.parametrize("value", [np.inf, 1j, ["?", *map(str, range(177))]])
def test_an_invalid_column_is_named_in_the_error(wine, value):
    with pytest.raises(ValueError, match="column 'extra'"):
        build_estimator().fit(wine.assign(extra=value))
