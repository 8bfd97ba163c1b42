"""A store keeps its main table, leaves users' files alone, and recovers from corrupt files."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from gpumap.cli import main
from gpumap.harness.config.paths import create_cache_directory
from gpumap.harness.storage.store import MARKER

FIGURE = "+report.figures.maps={kind:embeddings}"
TRIAL = "+method_settings.toy.revision=2"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def count_runs(directory):
    return len(pd.read_csv(directory / "runs.csv"))


@pytest.mark.parametrize("seed_count", [1, 4])
def test_a_trial_has_its_own_tables(seed_count, workspace, capsys):
    directory, methods = workspace.store.directory, "methods=[toy,pca]"
    main([*workspace.sweep_command, methods, "seeds=4", FIGURE])
    paths = [directory / name for name in ("table.csv", "runs.csv", "figures/maps.png")]
    expected = [path.read_bytes() for path in paths]
    capsys.readouterr()
    main([*workspace.sweep_command, methods, f"seeds={seed_count}", TRIAL])
    assert [path.read_bytes() for path in paths] == expected
    assert count_runs(directory / "other_settings/1") == 2 * seed_count
    assert "This trial's tables are in" in capsys.readouterr().out
    main([*workspace.sweep_command, methods, f"seeds={seed_count}", TRIAL, "replace_main=true"])
    assert count_runs(directory) == 4 + seed_count
    assert count_runs(directory / "other_settings/1") == 4


def test_a_larger_sweep_or_a_complete_rerun_replaces_the_main_table(workspace):
    main([*workspace.sweep_command, "seeds=1", TRIAL])
    main([*workspace.sweep_command, "seeds=3"])
    assert count_runs(workspace.store.directory) == 3
    original = set(pd.read_csv(workspace.store.directory / "runs.csv")["id"])
    workspace.write_file("method/toy.yaml", "revision: 3\nestimator: {_target_: toys.Toy}")
    for seed_count, is_replaced in ((2, False), (3, True)):
        main([*workspace.sweep_command, f"seeds={seed_count}"])
        current = set(pd.read_csv(workspace.store.directory / "runs.csv")["id"])
        assert (len(current), current != original) == (3, is_replaced)


def test_without_a_sweep_the_most_frequent_settings_are_the_main_table(workspace):
    run = [
        "run",
        "--config-dir",
        str(workspace.config_directory),
        "dataset=points",
        "method=toy",
        "scoring=toy",
    ]
    for override in ("seed=0", "seed=1", "+method.revision=2"):
        main([*run, override, "out=store"])
    main(["report", "store"])
    assert count_runs(workspace.store.directory) == 2
    main([*workspace.sweep_command, "seeds=1", TRIAL])
    assert count_runs(workspace.store.directory) == 2


@pytest.mark.parametrize("command", ["sweep", "dry_run", "run", "multirun", "report"])
def test_a_directory_with_a_users_files_is_refused(command, workspace):
    (workspace.store.directory / "records/2024").mkdir(parents=True)
    (workspace.store.directory / "records/2024/patient.json").write_text('{"format": 7}')
    (workspace.store.directory / "table.csv").write_text("mine")
    expected = read_files(workspace.store.directory)
    arguments = {
        "sweep": workspace.sweep_command,
        "dry_run": [*workspace.sweep_command, "dry_run=true"],
        "run": ["run", "method=pca", "out=store"],
        "multirun": ["run", "-m", "method=pca", "seed=0,1", "out=store"],
        "report": ["report", "store"],
    }
    with pytest.raises(SystemExit, match="not a gpumap store"):
        main(arguments[command])
    assert read_files(workspace.store.directory) == expected


def test_a_store_without_a_marker_is_recognized_by_its_records(workspace):
    main([*workspace.sweep_command, "seeds=1"])
    for name in (MARKER, "study.json"):
        (workspace.store.directory / name).unlink()
    main([*workspace.sweep_command, "seeds=2"])
    assert len(workspace.list_fits()) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"results": None},
        {"scores": None},
        {"results": {"nodes": "many"}},
        {"seconds": None},
        {"settings": None},
        {"data": []},
        {"finished": 3},
        {"status": None},
    ],
)
def test_a_corrupt_record_counts_as_missing(change, workspace):
    main([*workspace.sweep_command, "seeds=2"])
    expected = workspace.load_results()
    path = next(workspace.store.directory.glob("records/*/*"))
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    main(["report", "store"])
    assert count_runs(workspace.store.directory) == 1
    main([*workspace.sweep_command, "seeds=2"])
    assert workspace.load_results() == expected


@pytest.mark.parametrize("size", [0, 150])
def test_a_corrupt_shared_file_is_rebuilt(size, workspace):
    command = [*workspace.sweep_command, "seeds=1", "+method_settings.toy.shared=true"]
    main(command)
    expected = workspace.load_results()
    [path] = workspace.store.cache_directory.glob("*.npz")
    path.write_bytes(path.read_bytes()[:size])
    shutil.rmtree(workspace.store.directory / "records")
    main(command)
    assert workspace.load_results() == expected
    assert np.load(path)["embedding"].shape == (30, 2)


@pytest.mark.parametrize("corrupt", [["figure_data"], ["artefacts"], ["figure_data", "artefacts"]])
def test_corrupt_figure_data_is_rebuilt(corrupt, workspace):
    command = [*workspace.sweep_command, "seeds=1", FIGURE]
    main(command)
    expected = read_files(workspace.store.figure_data_directory) | read_files(
        workspace.store.directory / "figures"
    )
    for name in corrupt:
        for path in read_files(workspace.store.directory / name):
            path.write_bytes(path.read_bytes()[:-20])
    main(["report", "store"])
    main(command)
    assert {path: path.read_bytes() for path in expected} == expected
    assert len(workspace.list_fits()) == len(corrupt)


def test_an_unwritable_cache_is_replaced_by_a_temporary_one(monkeypatch, tmp_path, workspace):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPUMAP_CACHE", str(tmp_path / "file/cache"))
    assert create_cache_directory("compiled").is_dir()
    main([*workspace.sweep_command, "seeds=1", "dims=3"])
    assert list(workspace.load_results()) == [0]


def test_another_study_with_another_report_has_its_own_tables(workspace):
    main([*workspace.sweep_command, "seeds=1", FIGURE])
    directory = workspace.store.directory
    paths = [directory / name for name in ("table.md", "table.csv", "report.html")]
    expected = [path.read_bytes() for path in paths]
    other = shutil.copy(workspace.sweep_command[1], workspace.config_directory / "other.yaml")
    report = ["report.paper_layout=false", "+report.tables.times.kind=fit_time"]
    command = ["sweep", str(other), "out=store", "seeds=1", *report]
    main(command)
    assert [path.read_bytes() for path in paths] == expected
    assert "times" in (directory / "other_settings/1/table.md").read_text()
    main([*command, "replace_main=true"])
    assert "times" in (directory / "table.md").read_text()
    assert not (directory / "table.csv").exists()


@pytest.mark.parametrize("origin", ["new store", "user's .gitignore", "format 1"])
def test_git_tracks_no_class_label(origin, workspace, data_directory):
    table = pd.read_parquet(path := data_directory / "points.parquet")
    table.assign(**{"class": np.where(table["class"], "malignant", "benign")}).to_parquet(path)
    store = workspace.store
    if origin == "user's .gitignore":
        store.directory.mkdir()
        (store.directory / ".gitignore").write_text("!*.json\n")
    main([*workspace.sweep_command, "seeds=1", FIGURE])
    expected = (figure := store.directory / "figures/maps.png").read_bytes()
    if origin == "format 1":
        [labels] = store.labels_directory.glob("*.json")
        labels.rename(store.figure_data_directory / "points" / labels.name)
        shutil.rmtree(store.labels_directory)
    path.unlink()
    figure.unlink()
    main(["report", "store"])
    assert figure.read_bytes() == expected
    for command in ("init -q", "add store", "checkout-index --all --prefix=clone/"):
        subprocess.run(["git", *command.split()], check=True)
    clone = store.directory.parent / "clone/store"
    assert not any(b"malignant" in content for content in read_files(clone).values())
    main(["report", str(clone)])
    assert (clone / "figures/maps.png").read_bytes() == expected
