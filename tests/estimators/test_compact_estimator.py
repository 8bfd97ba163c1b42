import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, load_wine, make_blobs, make_swiss_roll
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpumap
from gpumap import CompactGPUMAP
from gpumap.metrics import find_islands
from gpumap.objectives import reference
from gpumap.preprocessing.scaling import fit_minmax_scaling


def build_estimator(**settings):
    defaults = {"max_nodes": 30, "generations": 60, "random_state": 0, "verbose": False}
    return CompactGPUMAP(**defaults | settings)


def compute_accuracy(points, labels):
    return cross_val_score(KNeighborsClassifier(), points, labels).mean()


@pytest.fixture(scope="module")
def model(wine):
    return build_estimator(generations=400).fit(wine)


@parametrize_with_checks([build_estimator(generations=5)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_embedding_separates_the_classes(model, wine):
    assert compute_accuracy(model.embedding_, load_wine().target) > 0.9
    np.testing.assert_array_equal(model.transform(wine), model.embedding_)
    np.testing.assert_array_equal(model.transform(wine[5:6]), model.embedding_[5:6])
    assert len(np.unique(model.embedding_, axis=0)) == len(wine)


def test_front_spans_sizes_up_to_the_budget(model):
    front = model.front_
    assert front["nodes"].iloc[0] <= 10
    assert 45 <= front["nodes"].iloc[-1] <= 60
    assert (np.diff(front["nodes"]) > 0).all()
    assert (np.diff(front["loss"]) < 0).all()
    assert front["nodes"].tolist() == [mapping.n_nodes for mapping in front["mapping"]]
    assert front.loc[front["default"], ["mapping", "loss"]].to_numpy().tolist() == [
        [model.mapping_, model.cost_]
    ]


def test_any_row_saves_and_loads(model, wine, tmp_path):
    for mapping in pickle.loads(pickle.dumps(model)).front_["mapping"]:
        mapping.save(tmp_path / "mapping.json")
        loaded = gpumap.load(tmp_path / "mapping.json")
        np.testing.assert_array_equal(loaded.transform(wine), mapping.transform(wine))


def test_printed_weights_have_few_digits(model):
    weights = list(map(float, re.findall(r"([\d.e-]+) \* ", str(model.mapping_))))
    assert weights
    assert weights == [float(f"{weight:.7g}") for weight in weights]


def test_mapping_depends_on_random_state_and_not_on_labels(wine):
    first = build_estimator().fit(wine).mapping_
    assert build_estimator().fit(wine, load_wine().target).mapping_ == first
    assert build_estimator(random_state=1).fit(wine).mapping_ != first


def test_splits_separate_clusters_on_one_axis():
    X, labels = make_blobs(400, 12, centers=8, cluster_std=2, random_state=0)
    model = build_estimator(n_components=1, max_nodes=60, generations=400).fit(X[:300])
    assert "if_negative" in model.mapping_.axes[0]
    assert compute_accuracy(model.transform(X[300:]), labels[300:]) > 0.9


@pytest.mark.parametrize(("n_components", "max_nodes"), [(1, 5), (3, 5), (2, 9), (12, 12)])
def test_node_count_is_within_the_budget(wine, n_components, max_nodes):
    model = build_estimator(n_components=n_components, max_nodes=max_nodes).fit(wine)
    assert model.front_["nodes"].max() <= n_components * max_nodes
    assert np.ptp(model.embedding_, axis=0).all()


_RNG = np.random.default_rng(0)
_NORMAL_ROWS = _RNG.normal(size=(60, 3))
EDGE_CASES = {
    "three rows": _NORMAL_ROWS[:3],
    "one feature": _NORMAL_ROWS[:, :1],
    "constant and repeated columns": np.c_[_NORMAL_ROWS, np.ones(60), _NORMAL_ROWS],
    "two distinct rows": np.repeat(_NORMAL_ROWS[:2], 30, axis=0),
    "one distinct row": np.eye(60)[:, :1],
    "heavy tails": _RNG.standard_cauchy((60, 3)) ** 3,
    "binary": _RNG.integers(2, size=(60, 5)),
    "wide": _RNG.normal(size=(20, 2500)),
}


@pytest.mark.parametrize("X", EDGE_CASES.values(), ids=EDGE_CASES)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_edge_case_inputs_give_finite_results(X):
    models = [build_estimator().fit(X)]
    if len(X) >= 10:
        models.append(build_estimator().fit(X, embedding=np.c_[X[:, 0], X[:, -1] ** 2]))
    for model in models:
        assert np.isfinite(model.embedding_).all()
        assert np.isfinite(model.front_["loss"]).all()
    assert np.ptp(models[0].embedding_, axis=0).any()


def test_integer_rows_get_distinct_coordinates():
    X = np.unique(np.random.default_rng(0).integers(3, size=(300, 8)), axis=0)
    points = build_estimator(max_nodes=50, generations=400).fit_transform(X)
    assert len(np.unique(points.round(6), axis=0)) >= 0.95 * len(X)


def test_an_outlier_does_not_collapse_the_embedding():
    X, labels = make_blobs(200, 3, centers=4, cluster_std=0.5, random_state=1)
    X[0] = 1e5
    assert compute_accuracy(build_estimator(generations=200).fit_transform(X), labels) > 0.95


def test_umap_settings_take_effect(wine):
    scaled = fit_minmax_scaling(wine).apply(wine.to_numpy())
    expected = (
        reference.build_umap_model(2, 0, n_neighbors=8, metric="manhattan").fit(scaled).graph_
    )
    assert (
        abs(build_estimator(n_neighbors=8, metric="manhattan").fit(wine).graph_ - expected).max()
        < 1e-4
    )

    def compute_neighbor_distance(min_dist):
        points = build_estimator(min_dist=min_dist).fit_transform(wine)
        return np.median(np.sort(np.linalg.norm(points[:, None] - points, axis=2))[:, 5])

    assert compute_neighbor_distance(1.0) > 1.5 * compute_neighbor_distance(0.0)


@pytest.mark.parametrize("metric", reference.METRICS)
def test_every_metric_accepts_a_zero_row(metric):
    X = np.r_[np.zeros((2, 4)), np.random.default_rng(0).random((30, 4))]
    assert np.isfinite(build_estimator(metric=metric, generations=5).fit_transform(X)).all()


class TestAutomaticSize:
    @pytest.mark.parametrize("load", [load_wine, load_iris])
    def test_a_small_table_gets_a_short_mapping(self, load):
        X, labels = load(return_X_y=True)
        model = CompactGPUMAP(random_state=0).fit(X)
        assert model.mapping_.n_nodes <= 50
        assert compute_accuracy(model.embedding_, labels) > 0.94

    def test_many_clusters_get_a_large_mapping_with_short_paths(self):
        X, labels = make_blobs(900, 30, centers=25, cluster_std=2.5, random_state=0)
        model = build_estimator(max_nodes="auto", generations=750).fit(X[:700])
        assert np.median(model.mapping_.count_active_nodes(X)) <= 120 < model.mapping_.n_nodes / 2
        classifier = KNeighborsClassifier().fit(model.embedding_, labels[:700])
        assert classifier.score(model.transform(X[700:]), labels[700:]) > 0.9
        deviations = np.linalg.svd(model.embedding_ - model.embedding_.mean(axis=0))[1]
        assert deviations[0] < 3 * deviations[1]

    @pytest.mark.parametrize("feature_count", [5, 40])
    def test_noise_gets_a_short_linear_mapping(self, feature_count):
        X = np.random.default_rng(0).normal(size=(600, feature_count))
        mapping = CompactGPUMAP(random_state=0).fit(X).mapping_
        assert mapping.n_nodes <= 50
        assert not mapping.uses_operator("if_negative")

    def test_weak_structure_is_not_taken_for_noise(self, monkeypatch):
        monkeypatch.setattr(
            "gpumap.search.compact.runner.compute_relative_connectivity", lambda *_: 0.75
        )
        X = np.random.default_rng(0).normal(size=(200, 8))
        front = build_estimator(max_nodes="auto", generations=250).fit(X).front_
        assert any(mapping.uses_operator("if_negative") for mapping in front["mapping"])

    def test_a_manifold_stays_connected(self):
        X, position = make_swiss_roll(1200, random_state=0)
        points = build_estimator(max_nodes="auto", generations=1000).fit_transform(X)
        assert np.mean(find_islands(points) == 0) > 0.98
        assert compute_accuracy(points, np.digitize(position, [7, 9, 11, 13])) > 0.9


@pytest.mark.parametrize("max_features", [1, 3])
def test_max_features_limits_every_mapping(wine, max_features):
    model = build_estimator(max_nodes="auto", max_features=max_features).fit(wine)
    assert model.front_["features"].max() == max_features
    assert compute_accuracy(model.embedding_, load_wine().target) > 0.6


@pytest.mark.parametrize("max_nodes", ["auto", 8])
def test_max_time_ends_the_search_within_the_limits(wine, max_nodes):
    model = build_estimator(max_nodes=max_nodes, generations=10**9, max_time=0).fit(wine)
    assert len(model.front_) == 1
    assert max_nodes == "auto" or model.mapping_.n_nodes <= 16
    assert compute_accuracy(model.embedding_, load_wine().target) > 0.7


def test_seeds_prefer_the_same_one_of_equivalent_features():
    rng = np.random.default_rng(0)
    latent = make_blobs(300, 2, centers=4, random_state=0)[0]
    X = np.repeat(latent, 6, axis=1) + rng.normal(scale=0.02, size=(300, 12))
    fits = [build_estimator(random_state=seed).fit(X) for seed in range(3)]
    used = [set(fit.mapping_.used_indices) for fit in fits]
    assert len(set.intersection(*used)) == 2
    assert len(set.union(*used)) <= 3


def test_a_given_graph_is_used():
    X = np.random.default_rng(0).random((400, 20))
    model = build_estimator().fit(X, graph=reference.compute_umap_graph(X[:, :2]))
    assert model.feature_importances_[:2].sum() > 0.9


class TestFitToEmbedding:
    X = pd.DataFrame(np.random.default_rng(0).random((400, 6)), columns=list("abcdef"))
    target = np.c_[1000 + 30 * (X.a - X.b), np.where(X.c < 0.4, -50, 20) + 10 * X.d]

    def test_recovers_the_formulas_in_the_units_of_the_embedding(self):
        model = build_estimator(generations=400).fit(self.X, embedding=self.target)
        assert set(model.mapping_.features_used) == set("abcd")
        rows = model.held_back_
        assert len(rows) == 80
        r2 = r2_score(self.target[rows], model.embedding_[rows], multioutput="variance_weighted")
        assert model.fidelity_["r2"] == r2 > 0.93
        assert model.fidelity_["neighbour_recall"] > 0.8
        assert model.front_["r2"].iloc[0] < r2

    @pytest.mark.parametrize("settings", [{"max_nodes": "auto"}, {"max_features": 4}])
    def test_features_that_only_fit_noise_are_omitted(self, settings):
        target = self.target + np.random.default_rng(1).normal(scale=5, size=self.target.shape)
        model = build_estimator(**settings).fit(self.X, embedding=target)
        assert set("abc") <= set(model.mapping_.features_used) <= set("abcd")

    def test_held_back_rows_do_not_reach_the_fit(self):
        model = build_estimator().fit(self.X, embedding=self.target)
        corrupted = self.target.copy()
        corrupted[model.held_back_] = self.target[model.held_back_[::-1]]
        refitted = build_estimator().fit(self.X, embedding=corrupted)
        assert refitted.mapping_ == model.mapping_
        assert refitted.fidelity_["r2"] < 0


@pytest.mark.parametrize(
    ("settings", "n_rows", "inputs", "message"),
    [
        ({"max_nodes": 4}, 20, {}, "max_nodes"),
        ({"max_nodes": "all"}, 20, {}, "max_nodes"),
        ({"max_features": 0}, 20, {}, "max_features"),
        ({"metric": "taxi"}, 20, {}, "metric"),
        ({}, 20, {"embedding": _NORMAL_ROWS[:20]}, "shape"),
        ({}, 9, {"embedding": _NORMAL_ROWS[:9, :2]}, "at least 10 rows.*got 9"),
        ({}, 20, {"graph": sparse.eye(20)}, "no edges"),
        ({}, 20, {"graph": sparse.eye(20), "embedding": _NORMAL_ROWS[:20, :2]}, "not both"),
    ],
)
def test_invalid_input_is_named_in_the_error(settings, n_rows, inputs, message):
    with pytest.raises(ValueError, match=message):
        build_estimator(**settings).fit(_NORMAL_ROWS[:n_rows], **inputs)
