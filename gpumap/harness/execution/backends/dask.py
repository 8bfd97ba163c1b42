"""The Dask backend. Data and results travel over Dask's connections; no file system is shared."""

import sys
import threading
import uuid
import warnings
from collections import defaultdict
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from gpumap.harness.datasets.loading import Dataset
from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.backends import execute_in_worker
from gpumap.harness.execution.run import Run, RunResult, create_failure, format_exception
from gpumap.harness.execution.worker import Worker
from gpumap.harness.storage.provenance import compute_source_digest

try:
    import distributed
except ImportError:
    raise HarnessError("scheduler= needs Dask: install gpumap with its `cluster` extra") from None

# In a Dask worker, each thread executes its runs in a child process of its own.
_workers: defaultdict[int, Worker] = defaultdict(Worker)


@dataclass(frozen=True)
class DaskBackend:
    address: str

    def submit(self, runs: Sequence[Run]) -> Generator[RunResult, None, None]:
        """Dask repeats a run whose machine is lost."""
        with _connect_client(self.address) as client:
            completed = distributed.as_completed(loop=client.loop)
            pending = dict(zip(_submit_tasks(client, runs), runs, strict=True))
            completed.update(pending)
            for future in completed:
                yield _get_result(future, pending.pop(future))
                future.release()


class _TaskPayload:
    """Prevents Dask from searching a dataclass for tasks."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def get_content(self) -> Any:
        return self._content


def _connect_client(address: str) -> distributed.Client:
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HarnessError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    thread_count = sum(client.nthreads().values())
    state = f"{thread_count} worker threads" if thread_count else "no workers yet; waiting for some"
    tqdm.write(f"The cluster has {state}", file=sys.stderr)
    return client


def _submit_tasks(client: distributed.Client, runs: Sequence[Run]) -> list[Any]:
    warnings.filterwarnings("ignore", "Sending large graph")
    # As a task, a data set is sent once and, unlike scattered data, survives the loss of a worker.
    datasets = {
        name: client.submit(_TaskPayload(data).get_content, pure=False)
        for name, data in {run.data.identity.name: run.data for run in runs}.items()
    }
    sweep_id, futures = uuid.uuid4().hex, []
    for index, run in enumerate(runs):
        name = run.data.identity.name
        payload = _TaskPayload(replace(run, data=replace(run.data, X=run.data.X[:0].copy())))
        # Dask queues a large group of tasks with one key prefix, and so follows their priorities.
        key = (f"gpumap-{name}-{sweep_id}", index)
        arguments = (payload, datasets[name], compute_source_digest())
        futures.append(client.submit(_execute_task, *arguments, key=key, priority=-index))
    return futures


def _execute_task(payload: _TaskPayload, data: Dataset, source_digest: str) -> RunResult:
    run = replace(payload.get_content(), data=data)
    if source_digest != compute_source_digest():
        cause = "its worker has another version of gpumap than the sweep"
        return create_failure(run, "failed", cause)
    host = distributed.get_worker()
    task = host.state.tasks[host.get_current_task()]
    (cache_directory := Path(host.local_directory, "gpumap")).mkdir(exist_ok=True)
    worker = _workers[threading.get_ident()]
    return execute_in_worker(worker, run, cache_directory, lambda: task.state == "cancelled")


def _get_result(future: Any, run: Run) -> RunResult:
    try:
        return future.result()
    except distributed.KilledWorker:
        return create_failure(run, "crashed", "every Dask worker that tried it died")
    except (CancelledError, OSError) as error:
        raise HarnessError(f"lost the cluster; the same command resumes: {error}") from None
    except Exception as error:
        return create_failure(run, "failed", format_exception(error))
