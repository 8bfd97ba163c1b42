"""Dry runs, timeouts, and adding scores to finished fits."""

import shutil

import numpy as np
import pandas as pd
import pytest

from gpumap.cli import main
from gpumap.harness.execution.planning import plan_runs
from gpumap.harness.execution.run import create_failure


def test_a_dry_run_counts_and_estimates(workspace, capsys):
    def execute_dry_run(*overrides):
        main([*workspace.sweep_command, "dry_run=true", *overrides])
        return capsys.readouterr().out

    assert "excludes 8 runs with no estimate" in execute_dry_run()
    model = "+method_settings.toy.rough_seconds=[[30,rows,dim]]"
    assert "about 4.00 core-hours" in execute_dry_run(model)
    null_factor = ["rough_seconds=[[dim,random_state]]", "estimator.random_state=null"]
    assert "excludes 8 runs" in execute_dry_run(
        *(f"+method_settings.toy.{key}" for key in null_factor)
    )
    assert not workspace.store.directory.exists()
    workspace.inject_faults(**{"raise": [1]})
    with pytest.raises(SystemExit):
        main([*workspace.sweep_command, "seeds=2"])
    workspace.edit_record(0, lambda record: record["seconds"].update(fit_cpu=3000))
    workspace.edit_record(0, lambda record: record["scores"][0].update(seconds=600))
    text = execute_dry_run(model, "dims=[2,4]")
    assert "1 of 16 runs are done" in text
    assert "Left: 15 (1 failed before), about 23.00 core-hours" in text
    assert len(workspace.list_fits()) == 2


def test_a_narrowed_sweep_restores_no_replaced_dataset(workspace, data_directory):
    table = pd.read_parquet(path := data_directory / "points.parquet")
    workspace.write_file("dataset/others.yaml", "title: Others")
    table.to_parquet(data_directory / "others.parquet")
    for version in (table, table[::-1], table):
        version.to_parquet(path)
        main([*workspace.sweep_command, "seeds=1"])
    run_id = pd.read_csv(workspace.store.directory / "runs.csv")["id"].item()
    main([*workspace.sweep_command, "seeds=1", "datasets=[others]"])
    assert run_id in pd.read_csv(workspace.store.directory / "runs.csv")["id"].tolist()


NEW_SCORE = "+scoring.mean._target_=toys.compute_mean"


def read_runs(workspace):
    return pd.read_csv(workspace.store.directory / "runs.csv")


def test_a_timeout_can_be_a_result_and_a_failure_never_replaces_a_success(workspace):
    def plan_first_run(limit, is_result):
        setting = f"+method_settings.toy.timeout_is_result={is_result}"
        return plan_runs(workspace.load_study(f"time_limit={limit}", setting))[0]

    timeout = create_failure(plan_first_run(5, True), "timeout", "late", time_limit=5).record
    assert plan_first_run(5, True).is_complete(timeout)
    assert not plan_first_run(9, True).is_complete(timeout)
    assert not plan_first_run(5, False).is_complete(timeout)
    main([*workspace.sweep_command, "seeds=1"])
    expected = workspace.load_results()
    workspace.store.save_record(timeout)
    assert workspace.load_results() == expected


def test_a_timeout_is_reported_under_each_scoring(workspace):
    setting = "+method_settings.toy.timeout_is_result=true"
    runs = [
        plan_runs(workspace.load_study("time_limit=5", setting, *change))[0]
        for change in ([], ["+scoring.accuracy.revision=2"])
    ]
    first, second = (create_failure(run, "timeout", "late", time_limit=5).record for run in runs)
    assert not runs[1].is_complete(workspace.store.save_record(first))
    record = workspace.store.save_record(second)
    assert all(run.is_complete(record) and run.select_scores(record).scores for run in runs)


def test_an_added_score_uses_the_stored_embeddings(workspace, capsys):
    main([*workspace.sweep_command, "seeds=2"])
    before = read_runs(workspace)
    main([*workspace.sweep_command, "seeds=2", NEW_SCORE])
    assert "Scoring 2 stored embeddings, without refitting" in capsys.readouterr().err
    assert len(workspace.list_fits()) == 2
    after, columns = read_runs(workspace), ["id", "accuracy", "fit_seconds"]
    pd.testing.assert_frame_equal(after[columns], before[columns])
    paths = sorted(workspace.store.artifacts_directory.glob("*/*/embedding.npy"))
    assert after["mean"].tolist() == pytest.approx([np.load(path).mean() for path in paths])
    assert not (workspace.store.directory / "other_settings").exists()


@pytest.mark.parametrize("change", ["+scoring.mean.offset=1", "+scoring.mean.revision=2"])
def test_a_changed_score_is_another_score_of_the_same_fit(change, workspace):
    command = [*workspace.sweep_command, "seeds=1", NEW_SCORE]
    main(command)
    expected = read_runs(workspace)
    main([*command, change])
    pd.testing.assert_frame_equal(read_runs(workspace), expected)
    assert len(pd.read_csv(workspace.store.directory / "other_settings/1/runs.csv")) == 1
    [record] = workspace.store.load_records()
    assert (len(record.scores), len(workspace.list_fits())) == (3, 1)


def test_a_parameter_at_its_identity_default_repeats_nothing(workspace, capsys):
    main([*workspace.sweep_command, "seeds=1", NEW_SCORE])
    added = ["+scoring.mean.offset=0", "+scoring.mean.identity_defaults.offset=0"]
    main([*workspace.sweep_command, "seeds=1", NEW_SCORE, *added])
    assert "0 of 1 runs to do" in capsys.readouterr().err


@pytest.mark.parametrize("loss", ["deleted", "bit flip"])
def test_a_lost_embedding_is_announced_and_refitted(loss, workspace, capsys):
    main([*workspace.sweep_command, "seeds=1"])
    [path] = workspace.store.artifacts_directory.glob("*/*/embedding.npy")
    content = path.read_bytes()
    if loss == "deleted":
        shutil.rmtree(workspace.store.artifacts_directory)
    else:
        path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    main([*workspace.sweep_command, "seeds=1", NEW_SCORE, "dry_run=true"])
    assert "Refitting 1 run whose embedding is missing" in capsys.readouterr().out
    main([*workspace.sweep_command, "seeds=1", NEW_SCORE])
    assert "Refitting 1 run whose embedding is missing" in capsys.readouterr().err
    assert (len(workspace.list_fits()), path.read_bytes()) == (2, content)
    assert read_runs(workspace)["mean"].item() == pytest.approx(np.load(path).mean())


def test_a_refit_that_differs_replaces_no_result(workspace):
    main([*workspace.sweep_command, "seeds=1"])
    expected = read_runs(workspace)["accuracy"].item()
    workspace.edit_record(0, lambda record: record.update(embedding_digest="from another CPU"))
    shutil.rmtree(workspace.store.artifacts_directory)
    main([*workspace.sweep_command, "seeds=1", NEW_SCORE])
    [record] = workspace.store.load_records()
    assert [score.from_refit for score in record.scores] == [None, True]
    assert read_runs(workspace)["accuracy"].item() == expected
    assert not workspace.store.artifacts_directory.exists()


def test_a_failing_score_hides_no_result_and_repeats_no_fit(workspace, capsys):
    command = [*workspace.sweep_command, "seeds=2", NEW_SCORE]
    with pytest.raises(SystemExit, match="failed runs: 2"):
        main([*command, "+scoring.mean.offset=nan"])
    assert "Runs without the score mean, left out of its means: 2" in capsys.readouterr().out
    assert read_runs(workspace)["accuracy"].notna().all()
    main(command)
    assert read_runs(workspace)[["accuracy", "mean"]].notna().all(axis=None)
    assert len(workspace.list_fits()) == 2
