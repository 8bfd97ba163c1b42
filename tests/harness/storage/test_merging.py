import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from gpumap.cli import main
from gpumap.harness.storage.store import Store

GOLDEN_STORE = Path(__file__).parents[2] / "golden/fixtures/paper_store"


def sweep(workspace, out, *overrides):
    main([*workspace.sweep_command, f"out={out}", "seeds=4", *overrides])


def read_files(*patterns):
    paths = (path for pattern in patterns for path in Path().glob(pattern) if path.is_file())
    return {Path(*path.parts[1:]): path.read_bytes() for path in paths}


def test_merged_shards_are_one_finished_store(workspace, capsys):
    for number in (1, 2):
        sweep(workspace, f"shard{number}", f"shard={number}/2", "report.title=Mine")
    sources = read_files("shard?/**/*")
    for _ in range(2):
        main(["merge", "shard1", "shard2", "--out", "all"])
        output = capsys.readouterr().out
        assert "## Mine" in output
        assert "over 4 seeds" in output
    assert read_files("shard?/**/*") == sources
    for name in ("records", "artefacts", "class_labels"):
        assert read_files(f"all/{name}/**/*") == read_files(f"shard?/{name}/**/*") != {}
    sweep(workspace, "all")
    assert len(workspace.list_fits()) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record["scores"][0].update(value=0.125), r"accuracy is \S+ and 0.125"),
        (lambda record: record.update(embedding_digest="0"), "the embeddings differ"),
    ],
)
def test_a_conflict_is_refused_before_anything_is_written(change, message, workspace):
    sweep(workspace, "first", "seeds=[3]")
    sweep(workspace, "store")
    workspace.edit_record(3, change)
    with pytest.raises(SystemExit, match=f"conflicting records: 1.*\n.*seed=3: {message}"):
        main(["merge", "first", "store", "--out", "all"])
    assert not Path("all").exists()
    expected = read_files("first/**/*")
    with pytest.raises(SystemExit, match="conflicting records: 1"):
        main(["merge", "store", "--out", "first"])
    assert read_files("first/**/*") == expected


def test_a_success_replaces_a_failure_and_scores_are_joined(workspace):
    workspace.inject_faults(**{"raise": [1]})
    with pytest.raises(SystemExit, match="failed runs: 1"):
        sweep(workspace, "first", "seeds=2")
    workspace.inject_faults()
    sweep(workspace, "second", "seeds=2", "+scoring.mean._target_=toys.compute_mean")
    for out, sources in {"one": ["first", "second"], "two": ["second", "first"]}.items():
        main(["merge", *sources, "--out", out])
        assert [len(each.score_values) for each in Store(Path(out)).load_records()] == [2, 2]
        assert len(list(Path(out).glob("artefacts/*/*/embedding.npy"))) == 2


def test_grids_are_united_and_other_settings_stay_apart(workspace, capsys):
    sweep(workspace, "first", "seeds=[0]")
    sweep(workspace, "second", "seeds=[1]")
    sweep(workspace, "third", "+method_settings.toy.revision=2")
    main(["merge", "second", "third", "--out", "first"])
    assert json.loads(Path("first/study.json").read_text())["main"]["grids"][""]["seeds"] == [0, 1]
    assert len(pd.read_csv("first/runs.csv")) == 2
    assert len(pd.read_csv("first/other_settings/1/runs.csv")) == 4


def test_a_format_1_store_merges_whole():
    for name in ("first", "second"):
        shutil.copytree(GOLDEN_STORE, name)
    for path in Path("first").glob("records/*/*-s1-*"):
        path.unlink()
    main(["merge", "first", "second", "--out", "all"])
    for name in ("records/**/*", "artefacts/**/*"):
        assert read_files(f"all/{name}") == read_files(f"second/{name}")
    pd.testing.assert_frame_equal(pd.read_csv("all/table.csv"), pd.read_csv("second/table.csv"))


def test_a_source_without_records_is_refused(workspace):
    sweep(workspace, "first")
    with pytest.raises(SystemExit, match="no run records in frist"):
        main(["merge", "first", "frist", "--out", "all"])
    assert not Path("all").exists()
