"""Format-1 stores, written by commit 37778ec, open whole. Never regenerate the fixtures.

paper_store has the grid in SWEEP_ARGUMENTS, two UCOST runs with gp.generations=5, and a timeout
of PCA at seed 4. user_store is the study mine/survey.yaml, whose slow_mds runs are timeouts; its
scoring file is a copy of that commit's conf/scoring/full.yaml. Only seed 0 keeps its artifacts.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import gpumap
from gpumap.cli import main

FIXTURES = Path(__file__).parent / "fixtures"
SWEEP_ARGUMENTS = {
    "paper_store": ["smoke", "methods=[ucost,nrmse,umap,pca]", "out=paper_store"],
    "user_store": ["mine/survey.yaml", "out=user_store"],
}
KEY_COLUMNS = ["dataset", "method", "dim", "seed"]
IGNORED_COLUMNS = ["id", "error"]

each_store = pytest.mark.parametrize("store_name", SWEEP_ARGUMENTS)


@pytest.fixture(autouse=True)
def copy_fixtures(tmp_path, monkeypatch):
    for name in (*SWEEP_ARGUMENTS, "mine"):
        shutil.copytree(FIXTURES / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPUMAP_DATA", raising=False)
    monkeypatch.setenv("GPUMAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:  # bound but not listening, so it refuses connections
        closed.bind(("127.0.0.1", 0))
        for name in ("GPUMAP_DATA_MIRROR", "GPUMAP_OPENML_SERVER"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


def list_tables(store):
    paths = [*store.glob("*.csv"), *store.glob("other_settings/*/*.csv")]
    return sorted(path.relative_to(store) for path in paths)


def read_table(path):
    table = pd.read_csv(path)
    return table.sort_values([key for key in KEY_COLUMNS if key in table], ignore_index=True)


def read_markdown_numbers(path):
    """Return the numbers, with their significance marks, of each table row that has any."""
    rows = (line for line in path.read_text("utf-8").splitlines() if line.startswith("|"))
    return [numbers for row in rows if (numbers := re.findall(r"\**\d+\.\d+[-+*]*", row))]


def delete_tables(store_name):
    for path in [*list_tables(FIXTURES / store_name), "table.md"]:
        Path(store_name, path).unlink()


def assert_tables_match_fixture(store_name):
    fixture, store = FIXTURES / store_name, Path(store_name)
    assert list_tables(store) == list_tables(fixture)
    for path in list_tables(fixture):
        expected = read_table(fixture / path).drop(columns=IGNORED_COLUMNS, errors="ignore")
        actual = read_table(store / path)[expected.columns]
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-9, atol=0, obj=str(path))
    assert read_markdown_numbers(store / "table.md") == read_markdown_numbers(fixture / "table.md")


def read_records(store_name):
    return {path: path.read_bytes() for path in Path(store_name).glob("records/**/*.json")}


def run_sweep(store_name, *overrides):
    """Return the class names of the estimators that the sweep, or a worker of it, fitted."""
    log_path = Path("fits.log").resolve()
    log_path.write_text("")
    import_paths = [Path(__file__).parent / "fit_logger", Path(gpumap.__file__).parents[1]]
    subprocess.run(
        [sys.executable, "-m", "gpumap", "sweep", *SWEEP_ARGUMENTS[store_name], *overrides],
        env=os.environ
        | {"FIT_LOG": str(log_path), "PYTHONPATH": os.pathsep.join(map(str, import_paths))},
        check=True,
    )
    return set(log_path.read_text().split())


@each_store
def test_report_has_the_same_numbers(store_name):
    records = read_records(store_name)
    delete_tables(store_name)
    main(["report", store_name])
    assert_tables_match_fixture(store_name)
    assert read_records(store_name) == records


@each_store
def test_dry_run_has_no_runs_left(store_name, capsys):
    records = read_records(store_name)
    main(["sweep", *SWEEP_ARGUMENTS[store_name], "dry_run=true"])
    assert re.findall(r"(?i)\b(?:left|remaining): (\d+)", capsys.readouterr().out) == ["0"]
    assert read_records(store_name) == records


@each_store
def test_resumed_sweep_fits_nothing(store_name):
    records = read_records(store_name)
    delete_tables(store_name)
    assert run_sweep(store_name) == set()
    assert read_records(store_name) == records
    assert_tables_match_fixture(store_name)


def test_sweep_with_a_new_seed_fits_only_that_run():
    records = read_records("user_store")
    assert "Isomap" in run_sweep("user_store", "methods=[isomap]", "seeds=3", "n_jobs=1")
    assert read_records("user_store").items() > records.items()
    runs = read_table("user_store/runs.csv")
    expected = read_table(FIXTURES / "user_store" / "runs.csv")
    assert len(runs) == len(expected) + 1
    assert set(runs["fit_seconds"].dropna()) >= set(expected["fit_seconds"].dropna())


@pytest.mark.parametrize("method", ["ucost", "nrmse"])
def test_stored_mapping_gives_the_stored_embedding(method):
    directory = next(Path("paper_store/artefacts/wine").glob(f"{method}-*"))
    coordinates = gpumap.load(directory / "mapping.json").transform(load_wine(as_frame=True).data)
    np.testing.assert_allclose(coordinates, np.load(directory / "embedding.npy"), rtol=1e-6)
