import json
import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest

from gpumap.harness.config.study import load_study
from gpumap.harness.execution.planning import plan_runs
from gpumap.harness.execution.sweep import run_sweep
from gpumap.reporting.report import write_report


@cache
def compute_identities(*overrides):
    runs = plan_runs(load_study("smoke", ["datasets=[wine]", "seeds=1", *overrides]))
    return {run.setup.method.name: run.settings.digest for run in runs}


def read_record_files(store):
    return {path: path.read_bytes() for path in store.directory.glob("records/*/*.json")}


@pytest.mark.parametrize(
    ("override", "changed"),
    [
        ("time_limit=1", set()),
        ("+method_settings.ucost.runtime.verbose=true", set()),
        ("+method_settings.ucost.revision=99", {"ucost"}),
        ("gp.generations=3", {"ucost", "nrmse"}),
        ("gp.nrmse_range=output", {"nrmse"}),
        ("umap.min_dist=0.5", {"nrmse", "umap"}),
        ("scoring.accuracy.n_trees=5", set()),
        ("+method_settings.ucost.estimator.max_time=null", set()),
        ("+method_settings.ucost.estimator.max_time=5", {"ucost"}),
        ("+method_settings.ucost.estimator._target_=gpumap.moved.GPUMAP", set()),
        ("+dataset_settings.wine.last_rows=100", {"ucost", "nrmse", "umap"}),
    ],
)
def test_identity_follows_what_affects_the_result(override, changed):
    before, after = compute_identities(), compute_identities(override)
    assert {name for name in before if before[name] != after[name]} == changed


def test_shipped_settings_keep_their_identities():
    """Committed records are found by these."""
    runs = plan_runs(load_study("table3_light", ["datasets=[wine]", "dims=2", "seeds=1"]))
    assert {run.setup.method.name: run.settings.digest for run in runs} == {
        "ucost": "d729a1a22e55b3fb",
        "umap": "6be5bd10370eeda5",
        "nrmse": "059ec8a926777215",
    }


def test_the_two_table3_studies_differ_in_two_values():
    changes = ["gp.population_size=100", "+dataset_settings.segmentation.last_rows=210"]
    full, light = load_study("table3", changes), load_study("table3_light")
    assert np.prod([len(axis) for axis in full.parts[""].grid.axes]) == 4050
    assert (full.parts, full.datasets, full.methods) == (light.parts, light.datasets, light.methods)


def test_hydras_sweep_syntax_lists_the_grid():
    grid = load_study("smoke", ["seeds=range(5,10)", "dims=1,3", "methods=pca,umap"]).parts[""].grid
    assert (grid.seeds, grid.dims, grid.methods) == ([5, 6, 7, 8, 9], [1, 3], ["pca", "umap"])


def test_seeds_are_the_outermost_loop():
    seeds = [run.seed for run in plan_runs(load_study("demo"))]
    assert seeds == sorted(seeds)


def test_a_sweep_does_only_what_is_missing_and_needs_only_records(create_quick_study, store):
    assert run_sweep(create_quick_study("seeds=3"), store).failure_count == 0
    records = read_record_files(store)
    (truncated, original) = records.popitem()
    truncated.write_bytes(original[:50])
    shutil.rmtree(store.directory / "artefacts")
    shutil.rmtree(store.cache_directory)
    run_sweep(create_quick_study("seeds=4"), store)
    assert records.items() <= read_record_files(store).items()
    assert len(list(store.directory.glob("artefacts/*/*/embedding.npy"))) == 2
    assert (
        len({json.loads(text)["scores"][0]["value"] for text in (truncated.read_bytes(), original)})
        == 1
    )


def test_a_failed_run_is_recorded_without_paths_and_retried(create_quick_study, store, monkeypatch):
    def raise_error(self, X):
        raise OSError("cannot open /home/someone/weights.bin")

    monkeypatch.setattr("sklearn.random_projection.SparseRandomProjection.fit", raise_error)
    assert [run_sweep(create_quick_study(), store).failure_count for _ in range(2)] == [2, 2]
    outcomes = {(record.status, record.error) for record in store.load_records()}
    assert outcomes == {("failed", "OSError: cannot open weights.bin")}
    assert "Failed runs, left out of the means: 2" in write_report(store)


def test_other_settings_never_share_a_table(create_quick_study, store):
    run_sweep(create_quick_study("seeds=3", density=0.5), store)
    run_sweep(create_quick_study("seeds=2", density=0.9), store)
    assert "over 3 seeds" in write_report(store)
    assert len(pd.read_csv(store.directory / "other_settings/1/runs.csv")) == 2
    run_sweep(create_quick_study("seeds=1", density=0.5), store)
    assert "over 3 seeds" in write_report(store)


def test_a_shared_embedding_serves_only_its_own_data_and_settings(
    create_quick_study, store, wine, data_directory
):
    def count_cached_fits(*overrides, name="first", **settings):
        run_sweep(create_quick_study(*overrides, name=name, shared=True, **settings), store)
        return len(list(store.cache_directory.glob("*.npz")))

    assert count_cached_fits() == 2
    assert count_cached_fits(name="second") == 2
    assert count_cached_fits(density=0.9) == 4
    assert count_cached_fits("dims=[3]") == 6
    assert count_cached_fits("scaling=none") == 8
    wine.astype(np.float32).to_parquet(data_directory / "wine.parquet")  # the same fingerprint
    assert count_cached_fits(name="third") == 10


def test_a_differing_copy_is_marked_and_not_compared(
    create_quick_study, store, wine, data_directory
):
    wine[::-1].to_parquet(data_directory / "wine.parquet")
    run_sweep(create_quick_study(name="umap"), store)
    text = write_report(store)
    assert "Wine†" in text
    assert "† This copy of wine differs" in text
    assert "printed values" not in text
