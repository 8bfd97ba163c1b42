"""The committed results: their tables follow from their records, and a sweep can add to them."""

import shutil
from pathlib import Path

import pytest

import gpumap
from gpumap.harness.config.study import load_study
from gpumap.harness.execution.planning import plan_runs
from gpumap.harness.execution.resuming import inspect_runs
from gpumap.harness.storage.identity import identify_method
from gpumap.harness.storage.store import TABLE_FILES, Store
from gpumap.reporting import report

RESULTS = Path(__file__).parents[2] / "results"
# Methods whose committed runs are of an earlier revision than the shipped one.
SUPERSEDED_REVISIONS = {"compact": 1}
each_study = pytest.mark.parametrize(
    "name", sorted(path.parent.name for path in RESULTS.glob("*/records"))
)


def is_superseded(method):
    return SUPERSEDED_REVISIONS.get(method.name) == method.revision


@each_study
def test_the_records_give_the_committed_tables(name, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "draw_figures", lambda *_: [])
    (tmp_path / "records").symlink_to(RESULTS / name / "records")
    shutil.copy(RESULTS / name / "study.json", tmp_path)
    report.write_report(Store(tmp_path))
    committed, rebuilt = (
        {
            path.relative_to(directory).as_posix(): path.read_text()
            for pattern in (*TABLE_FILES, "tables/*")
            for path in directory.glob(pattern)
        }
        for directory in (RESULTS / name, tmp_path)
    )
    assert [file for file in rebuilt if rebuilt[file] != committed.get(file)] == []
    assert rebuilt.keys() == committed.keys() >= {"runs.csv", "table.md"}


@each_study
def test_the_runs_were_made_at_the_shipped_settings(name):
    shipped = [identify_method(each) for each in load_study(name).methods.values()]
    recorded = [each.settings.method for each in Store(RESULTS / name).load_records()]
    assert {each.digest for each in recorded if not is_superseded(each)} == {
        each.digest for each in shipped if each.name not in SUPERSEDED_REVISIONS
    }
    assert not any(map(is_superseded, shipped))


@each_study
def test_a_sweep_would_repeat_only_superseded_runs(name, real_data, monkeypatch):
    monkeypatch.setenv("GPUMAP_DATA", str(real_data))
    store = Store(RESULTS / name)
    records = store.load_records()
    states = inspect_runs(plan_runs(load_study(name)), records, store)
    file_count = len(list(store.directory.glob("records/*/*.json")))
    current_count = sum(not is_superseded(record.settings.method) for record in records)
    assert sum(state.is_complete for state in states) == current_count > 0
    assert len(records) == file_count


@each_study
def test_the_figures_mappings_have_their_recorded_sizes(name):
    store = Store(RESULTS / name)
    paths = set(store.figure_data_directory.glob("*/*/mapping.json"))
    for record in store.load_records():
        if (path := store.get_artifact_paths(record, "mapping.json")[1]) in paths:
            mapping, expected = gpumap.load(path), record.results
            assert (mapping.n_nodes, len(mapping.axes)) == (expected["nodes"], record.settings.dim)
            assert len(mapping.features_used) == expected["features_used"]
            paths.remove(path)
    assert not paths


def test_the_results_stay_small():
    ignored = {"artefacts", "cache", "report.html"}
    files = [path for path in RESULTS.rglob("*") if path.is_file() and not ignored & {*path.parts}]
    files = [path for path in files if path.suffix not in (".pdf", ".svg")]  # git ignores these too
    assert sum(path.stat().st_size for path in files) < 25e6
