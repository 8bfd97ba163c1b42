"""The estimators on mixed tables, incomplete rows, sparse matrices, AnnData and in pipelines."""

import pickle
import struct
import tracemalloc

import anndata
import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from deap import gp
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import gpumap
from gpumap.estimators import OutlierWarning, search_data
from gpumap.harness.methods.building import build_estimator
from gpumap.harness.storage.identity import normalize_method_parameters
from gpumap.objectives.reference import compute_umap_graph

BLOBS, LABELS = make_blobs(240, 6, centers=3, cluster_std=1.5, random_state=1)
FRAME = pd.DataFrame(BLOBS, columns=list("abcdef"))


def build_compact(**parameters):
    return gpumap.CompactGPUMAP(
        max_nodes=30, generations=100, random_state=0, verbose=False, **parameters
    )


def build_paper(**parameters):
    return gpumap.GPUMAP(
        population_size=24, generations=5, random_state=0, verbose=False, **parameters
    )


each_estimator = pytest.mark.parametrize("build_model", [build_compact, build_paper])


def get_neighbor_labels(points, labels):
    return labels[NearestNeighbors(n_neighbors=10).fit(points).kneighbors()[1]]


def compute_agreement(points, labels=LABELS):
    return (get_neighbor_labels(points, labels) == labels[:, None]).mean(axis=1)


@each_estimator
def test_mixed_frames_are_fitted_saved_and_transformed(build_model, tmp_path):
    frame = pd.DataFrame(
        {
            "size": FRAME.a.mask(FRAME.index % 9 == 0),
            "contract": np.array(["Monthly", "One year", "Two year"])[LABELS],
            "plan": pd.Categorical(np.array([10, 20, 30])[LABELS]),
            "active": pd.array([True, None, False] * 80, "boolean"),
            "visits": pd.array([1, None, 3, 4] * 60, "Int64"),
            "note": [f"note {index}" for index in range(240)],
            "day": pd.date_range("2024-01-01", periods=240),
            "empty": np.nan,
        }
    )
    with pytest.warns(UserWarning, match="ignored: note, day, empty$"):
        model = build_model().fit(frame)
    assert np.isfinite(model.embedding_).all()
    assert model.preprocess(frame).shape == (240, 9)
    assert model.feature_importances_.shape == (8,)
    assert {"contract", "plan"} >= set(model.mapping_.categorical_columns) != set()
    model.mapping_.save(tmp_path / "mapping.json")
    mapping = gpumap.load(tmp_path / "mapping.json")
    assert mapping == model.mapping_
    for rows in (frame, pa.table(frame), frame.to_numpy(), frame[mapping.features_used]):
        np.testing.assert_array_equal(mapping.transform(rows), model.embedding_)
    np.testing.assert_array_equal(model.transform(frame[9:10]), model.embedding_[9:10])
    np.testing.assert_array_equal(model.preprocess(frame[9:10]), model.preprocess(frame)[9:10])
    with pytest.warns(UserWarning, match="ignored"):
        assert build_model().fit(pa.table(frame)).mapping_ == mapping

    complete, trees = frame.drop(columns="empty").dropna().assign(empty=0), mapping.to_deap()
    expected = mapping.transform(complete)
    with np.errstate(all="ignore"):
        first_axis = gp.compile(trees[0], mapping.primitive_set())(
            *mapping.scaling.apply(complete).T
        )
    np.testing.assert_allclose(first_axis, expected[:, 0])
    rebuilt = gpumap.Mapping.from_deap(trees, mapping.scaling, mapping.column_names)
    np.testing.assert_array_equal(rebuilt.transform(complete), expected)


def test_incomplete_rows_do_not_form_a_cluster():
    X, is_incomplete = BLOBS.copy(), np.arange(240) % 4 == 0
    X[is_incomplete, :3] = np.nan
    model, median_model = build_compact().fit(X), build_compact(missing="median").fit(X)
    for points in (model.preprocess(X), model.embedding_):
        assert get_neighbor_labels(points, is_incomplete)[is_incomplete].mean() < 0.45
    assert compute_agreement(median_model.preprocess(X), is_incomplete)[is_incomplete].mean() > 0.8
    assert median_model.mapping_.imputations == ()
    coordinates = model.mapping_.drop_imputation().transform(X)
    assert (np.isnan(coordinates).all(axis=1) == is_incomplete).all()


def test_outliers_are_named_and_their_rows_stay_in_their_clusters():
    frame = FRAME.set_axis(range(1000, 1240))
    frame.iloc[5, 0], frame.iloc[70, 2] = 99999, -999
    with pytest.warns(OutlierWarning, match="row 5 of a is 99999; row 70 of c is -999") as caught:
        model = build_compact().fit(frame)
    assert len(caught) == 1
    assert model.outliers_.to_numpy().tolist() == [[5, "a", 99999], [70, "c", -999]]
    assert model.find_outliers(frame[5:6]).to_numpy().tolist() == [[0, "a", 99999]]
    assert compute_agreement(model.embedding_)[[5, 70]].min() > 0.8
    np.testing.assert_array_equal(
        model.mapping_.drop_imputation().transform(frame), model.embedding_
    )


def test_a_mapping_holds_nothing_about_unread_columns(tmp_path):
    frame = FRAME.assign(
        salary=np.tile([31337.25, 86420.75], 120), ward=["oncology", "psychiatry"] * 120
    )
    model = build_compact().fit(frame, embedding=BLOBS[:, :2])
    mappings = [m for m in model.front_["mapping"] if not {"salary", "ward"} & set(m.features_used)]
    assert mappings
    for mapping in mappings:
        mapping.save(path := tmp_path / "mapping.json")
        exports = mapping.to_python(), mapping.to_sql(), mapping.to_latex(), mapping.to_dot()
        content = pickle.dumps(mapping) + path.read_bytes() + "".join(exports).encode()
        for number in (31337.25, 86420.75, 58879.0):
            assert struct.pack(">d", number) not in content
            assert str(number).encode() not in content
        assert b"oncology" not in content
        assert mapping.scaling.transforms[6:] == (None, None)


@each_estimator
def test_sparse_data_is_not_densified(build_model, monkeypatch):
    monkeypatch.setattr(search_data, "_MAX_DENSE_CELLS", 0)
    rng, labels = np.random.default_rng(0), np.arange(3000) % 3
    noise = sparse.random(3000, 4000, density=0.001, random_state=rng)
    X = sparse.hstack(
        [noise, np.repeat(np.eye(3)[labels], 4, 1) * (2 + rng.random((3000, 12)))]
    ).tocsr()
    monkeypatch.setattr("gpumap.objectives.reference._SPARSE_WORKING_MEMORY_MIB", 2)
    model = build_model().fit(X)
    assert compute_agreement(model.embedding_, labels).mean() > 0.6
    tracemalloc.start()
    neighbor_matrix, coordinates = model.preprocess(X), model.transform(X)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sparse.issparse(neighbor_matrix)
    assert peak_bytes < 8 * np.prod(X.shape) / 5
    np.testing.assert_array_equal(model.transform(X[:50].toarray()), coordinates[:50])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_sparse_and_dense_graphs_are_equal(metric):
    X = np.maximum(BLOBS + 5, 0)
    graphs = [compute_umap_graph(each, metric=metric) for each in (X, sparse.csr_matrix(X))]
    assert abs(graphs[0] - graphs[1]).max() < 1e-4


@each_estimator
@pytest.mark.parametrize("convert_matrix", [np.asarray, sparse.csr_matrix])
def test_anndata_provides_names_and_the_graph(build_model, convert_matrix):
    adata = anndata.AnnData(convert_matrix(BLOBS.astype(np.float32)))
    adata.var_names = list("abcdef")
    adata.obsp["connectivities"] = graph = compute_umap_graph(BLOBS[:, :2])
    model = build_model().fit(adata)
    assert abs(model.graph_ - graph).max() < 1e-6
    assert list(model.feature_names_in_) == list(model.mapping_.column_names) == list("abcdef")
    np.testing.assert_array_equal(model.transform(adata), model.embedding_)
    np.testing.assert_array_equal(model.mapping_.transform(adata[:, ::-1]), model.embedding_)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_mapping_from_a_pipeline_does_not_silently_take_raw_rows(output, tmp_path):
    raw = 100 + FRAME
    pipeline = make_pipeline(StandardScaler(), build_compact()).set_output(transform=output)
    pipeline.fit(raw)[-1].mapping_.save(tmp_path / "mapping.json")
    mapping, expected = gpumap.load(tmp_path / "mapping.json"), pipeline[-1].embedding_
    with pytest.raises(ValueError, match="output of StandardScaler, not raw rows"):
        mapping.transform(raw)
    with pytest.warns(UserWarning, match="output of StandardScaler"):
        mapping.transform(raw[:1])
    for export in (mapping.to_sql, mapping.to_python, mapping.to_sympy):
        with pytest.raises(ValueError, match="assume_preprocessed"):
            export()
    scaled = pipeline[0].transform(raw)
    np.testing.assert_array_equal(mapping.assume_preprocessed().transform(scaled), expected)
    assert np.isfinite(np.asarray(pipeline.transform(10 * raw))).all()


def test_only_earlier_pipeline_steps_are_recorded(tmp_path):
    first = make_pipeline("passthrough", build_paper(), StandardScaler()).fit(FRAME)
    assert first[1].mapping_.input_steps == ()
    cached = make_pipeline(StandardScaler(), build_paper(), StandardScaler(), memory=str(tmp_path))
    assert cached.fit(FRAME)[1].mapping_.input_steps == ("StandardScaler",)
    nested = make_pipeline(StandardScaler(), make_column_transformer((build_paper(), [0, 1])))
    assert nested.fit(FRAME)[1].transformers_[0][1].mapping_.input_steps == ("StandardScaler",)


def test_a_cached_step_is_distinguished_from_a_later_one_of_its_type(tmp_path):
    steps = build_paper(), StandardScaler(), build_paper(), "passthrough"
    pipeline = make_pipeline(*steps, memory=str(tmp_path)).fit(FRAME)
    assert pipeline[0].mapping_.input_steps == ()
    assert pipeline[2].mapping_.input_steps == ("GPUMAP", "StandardScaler")


def test_a_mapping_from_a_parallel_worker_does_not_silently_take_raw_rows():
    union = make_union(build_paper(), StandardScaler(), n_jobs=2)
    with joblib.parallel_config("threading"):
        make_pipeline(StandardScaler(), union).fit(100 + FRAME)
    with pytest.raises(ValueError, match="not raw rows"):
        union.transformer_list[0][1].mapping_.transform(100 + FRAME)


def test_a_method_file_without_scaling_keeps_its_results_and_identity():
    spec = {"_target_": "gpumap.CompactGPUMAP"}
    specs = [spec, spec | {"scaling": "minmax"}, spec | {"scaling": "auto"}]
    assert [build_estimator(each, 2, 0).scaling for each in specs] == ["minmax", "minmax", "auto"]
    absent, minmax, auto = (normalize_method_parameters({"estimator": each}) for each in specs)
    assert absent == minmax != auto
