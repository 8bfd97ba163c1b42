import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gpumap
from gpumap.analysis import sampling
from gpumap.analysis.training_data import StoredAnalysis, TrainingData
from gpumap.cli import main
from gpumap.objectives.reference import compute_umap_graph


@pytest.mark.filterwarnings("ignore:The .future.infer_string. option")
def test_a_sample_of_a_long_file_is_fitted_in_the_stored_representation(monkeypatch, capsys):
    anndata = pytest.importorskip("anndata")
    monkeypatch.setattr(sampling, "MAX_SEARCH_ROWS", 45)
    groups, rng = np.arange(90) % 3, np.random.default_rng(0)
    X = rng.poisson(0.2 + 20 * np.eye(3, 6)[groups]).astype("f4")
    # anndata cannot write the Arrow strings of pandas 3.
    with pd.option_context("future.infer_string", False):
        adata = anndata.AnnData(sparse.csr_matrix(X))
        adata.obsm["X_pca"] = 20 * np.eye(3)[groups] + rng.normal(size=(90, 3))
        adata.obsp["connectivities"] = compute_umap_graph(adata.obsm["X_pca"], 5)
        adata.write_h5ad("t.h5ad")
    main(["fit", "t.h5ad", "--max-nodes", "10", "--out", "."])
    output = capsys.readouterr().out
    assert "fitted to 45 rows" in output
    assert "stored graph's representation" in output
    coordinates = pd.read_csv("embedding.csv")[["dim1", "dim2"]]
    np.testing.assert_allclose(coordinates, gpumap.load("mapping.json").transform(X))


def build_training_data(X, stored=None):
    names = [f"gene{index}" for index in range(X.shape[1])]
    return TrainingData(names, X, np.ones(X.shape[0], bool), "skip", None, {}, [], stored=stored)


@pytest.mark.parametrize("seed", range(3))
def test_the_sample_of_sparse_rows_has_their_outliers(monkeypatch, seed):
    monkeypatch.setattr(sampling, "MAX_SEARCH_ROWS", 100)
    X = np.random.default_rng(0).poisson(0.5, (3000, 200)).astype("f4")
    X[0, 0], X[1234, 199], X[2999, 7], X[5, 7] = 99999, -999, 500, np.nan
    indices = sampling.sample_search_rows(build_training_data(sparse.csr_matrix(X)), seed)
    assert len(set(indices)) == 100
    assert {0, 1234, 2999} <= set(indices)


def test_a_stored_graph_that_a_sample_cannot_use_is_reported():
    graph = sparse.eye(9, format="csr")
    training = build_training_data(graph, StoredAnalysis({}, graph))
    sampling.attach_stored_graph(None, training, np.arange(5))
    assert training.messages[0].startswith("The stored neighbour graph is not used")
