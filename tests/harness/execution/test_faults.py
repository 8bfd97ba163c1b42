"""Signals, crashes, timeouts and a full disk, with real processes."""

import errno
import os
import signal
from collections import Counter

import psutil
import pytest
from workspace import has_exited, wait_until

from gpumap.cli import main
from gpumap.harness.execution.sweep import run_sweep

pytestmark = pytest.mark.real_workers


def test_stopped_sweeps_resume_and_leave_no_worker(workspace):
    def start_hanging_sweep(*hanging):
        workspace.inject_faults(hang=hanging)
        before = len(workspace.list_fits())
        process = workspace.start_process(
            "gpumap", *workspace.sweep_command, f"n_jobs={len(hanging)}"
        )
        wait_until(lambda: set(hanging) <= {seed for seed, _ in workspace.list_fits()[before:]})
        wait_until(lambda: len(workspace.load_results()) == hanging[0])
        return process, psutil.Process(process.pid).children(recursive=True)

    def assert_exit_status(status, process, workers):
        assert process.wait(30) == status
        assert workers
        wait_until(lambda: all(has_exited(each.pid) for each in workers), timeout=10)
        assert "Traceback" not in process.log.read_text()

    process, workers = start_hanging_sweep(2, 3)
    os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
    assert_exit_status(130, process, workers)
    process, workers = start_hanging_sweep(4)
    process.terminate()
    assert_exit_status(-signal.SIGTERM, process, workers)
    process, workers = start_hanging_sweep(6)
    second = workspace.start_process("gpumap", *workspace.sweep_command)
    wait_until(lambda: "Waiting for another sweep" in second.log.read_text())
    workspace.inject_faults()
    process.kill()
    assert_exit_status(-signal.SIGKILL, process, workers)
    assert second.wait(120) == 0
    assert "2 of 8 runs to do" in second.log.read_text()
    starts = Counter(seed for seed, _ in workspace.list_fits())
    assert starts == Counter([*range(8), 2, 3, 4, 6])  # only the hung ones again
    assert workspace.load_results() == workspace.compute_expected_results()


def test_a_run_that_raises_hangs_or_dies_fails_alone(workspace, capsys, execute_in_process):
    workspace.inject_faults(**{"raise": [1], "hang": [3], "die": [5], "spin": [7]})
    with pytest.raises(SystemExit, match="failed runs: 4"):
        main([*workspace.sweep_command, "time_limit=1"])
    table = capsys.readouterr().out
    assert "Failed runs, left out of the means: 2" in table
    assert "stopped at their time limit, left out of the means: 2" in table
    causes = {
        each.settings.seed: (each.status, each.error)
        for each in workspace.store.load_records()
        if each.error
    }
    assert causes[1] == ("failed", "RuntimeError: injected fault")
    assert causes[3] == causes[7] == ("timeout", "it exceeded its time limit of 1 s")
    assert causes[5][0] == "crashed"
    assert "signal 9" in causes[5][1]
    assert all(has_exited(pid) for _, pid in workspace.list_fits())
    workspace.inject_faults()
    execute_in_process()
    main(workspace.sweep_command)
    assert [seed for seed, _ in workspace.list_fits()[8:]] == [1, 3, 5, 7]
    assert workspace.load_results() == workspace.compute_expected_results()


def test_a_full_disk_stops_the_sweep_and_loses_no_record(
    workspace, monkeypatch, execute_in_process
):
    def raise_disk_full(_):
        if len(workspace.load_results()) == 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    workspace.inject_faults(hang=[4])
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        with pytest.raises(SystemExit, match=r"No space left on device: .*embedding"):
            main(workspace.sweep_command)
    assert sorted(workspace.load_results()) == [0, 1, 2]
    assert not list(workspace.store.directory.rglob("*.tmp"))
    wait_until(lambda: all(has_exited(pid) for _, pid in workspace.list_fits()), timeout=10)
    workspace.inject_faults()
    execute_in_process()
    assert run_sweep(workspace.load_study(), workspace.store).failure_count == 0
    assert [seed for seed, _ in workspace.list_fits()].count(2) == 1
    assert workspace.load_results() == workspace.compute_expected_results()
