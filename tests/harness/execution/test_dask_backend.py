"""A real Dask scheduler and two workers, all on loopback."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import dask
import psutil
import pytest
from workspace import has_exited, wait_until

from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.backends.dask import _execute_task, _TaskPayload
from gpumap.harness.execution.planning import plan_runs
from gpumap.harness.execution.sweep import run_sweep

pytestmark = pytest.mark.real_workers
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def test_a_sweep_continues_after_a_worker_exits(workspace, tmp_path):
    scheduler_file = tmp_path / "scheduler.json"
    scheduler = workspace.start_process(
        "dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", scheduler_file
    )
    wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
    address = json.loads(scheduler_file.read_text())["address"]
    workers = {}
    for name in "ab":  # each with its own directories, and without the data
        (home := tmp_path / name).mkdir()
        flags = ["--nthreads", 1, "--no-nanny", "--local-directory", home]
        variables = {"GPUMAP_DATA": str(home), "GPUMAP_CACHE": str(home / "cache")}
        worker = workspace.start_process(
            "dask", "worker", address, *LOOPBACK, *flags, cwd=home, **variables
        )
        workers[worker.pid] = worker
    wait_until(lambda: all("Registered to" in each.log.read_text() for each in workers.values()))
    workspace.inject_faults(hang=[3], **{"raise": [5]})
    with ThreadPoolExecutor() as background:
        future = background.submit(
            run_sweep, workspace.load_study(f"scheduler={address}"), workspace.store
        )
        try:
            hung = wait_until(lambda: dict(workspace.list_fits()).get(3))
            workspace.inject_faults(**{"raise": [5]})
            workers[psutil.Process(hung).ppid()].kill()
            assert future.result(120).failure_count == 1
        finally:
            scheduler.kill()
    assert has_exited(hung)
    assert len(list(workspace.store.directory.glob("artefacts/*/*/embedding.npy"))) == 7
    assert not list(workspace.store.cache_directory.glob("*.npz"))
    expected = workspace.compute_expected_results()
    del expected[5]
    assert workspace.load_results() == expected


def test_a_worker_with_other_code_refuses(workspace):
    run = plan_runs(workspace.load_study())[0]
    record, _ = _execute_task(_TaskPayload(run), run.data, "other code")
    assert "another version of gpumap" in record.error


def test_an_absent_scheduler_is_named(workspace):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": 0.2}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(HarnessError, match=f"cannot reach a Dask scheduler at {address}"):
            run_sweep(workspace.load_study(f"scheduler={address}"), workspace.store)
