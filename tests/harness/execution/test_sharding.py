from collections import Counter

import pytest

from gpumap.cli import main
from gpumap.harness.config.study import load_study
from gpumap.harness.execution.planning import plan_runs
from gpumap.harness.execution.sharding import select_shard


@pytest.mark.parametrize("count", [1, 3, 4, 100])
def test_shards_are_disjoint_complete_and_balanced(count):
    runs = plan_runs(load_study("smoke", ["seeds=6", "dims=1,2"]))
    shards = [select_shard(runs, (number, count)) for number in range(1, count + 1)]
    digests = [run.settings.digest for shard in shards for run in shard]
    assert sorted(digests) == sorted(run.settings.digest for run in runs)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
    cells = [
        Counter((r.settings.dataset.name, r.setup.method.name, r.dim) for r in s) for s in shards
    ]
    for cell in cells[0]:
        assert max(each[cell] for each in cells) - min(each[cell] for each in cells) <= 1
    assert select_shard(runs[::-1], (1, count)) == shards[0][::-1]


def test_a_shard_does_not_depend_on_finished_runs_and_the_last_one_reports(workspace, capsys):
    main([*workspace.sweep_command, "shard=2/3"])
    assert sorted(workspace.load_results()) == [1, 4, 7]
    assert "Runs left for other shards: 5" in capsys.readouterr().err
    main([*workspace.sweep_command, "shard=2/3"])
    main([*workspace.sweep_command, "shard=3/3"])
    assert sorted(workspace.load_results()) == [1, 2, 4, 5, 7]
    assert not (workspace.store.directory / "table.md").exists()
    main([*workspace.sweep_command, "shard=1/3"])
    assert "over 8 seeds" in capsys.readouterr().out
    assert len(workspace.list_fits()) == 8


def test_a_shard_does_not_wait_for_another_on_the_same_store(workspace):
    with workspace.store.acquire_lock("sweep-1-of-2"):
        main([*workspace.sweep_command, "shard=2/2"])
    assert sorted(workspace.load_results()) == [1, 3, 5, 7]


@pytest.mark.parametrize("shard", ["0/4", "5/4", "3", "1/0", "a/b"])
def test_an_invalid_shard_is_refused(shard, workspace):
    with pytest.raises(SystemExit, match="shard: expected I/N with I from 1 to N"):
        main([*workspace.sweep_command, f"shard={shard}"])
