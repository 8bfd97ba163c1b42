"""Execution backends. Each gives its runs to worker processes, which may crash or hang."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

from gpumap.harness.execution.run import Run, RunResult, create_failure, execute_run
from gpumap.harness.execution.worker import Worker, WorkerDiedError


class Backend(Protocol):
    def submit(self, runs: Sequence[Run]) -> Iterator[RunResult]:
        """Yield each run's result as it finishes. A generator is closed if the sweep stops."""


def execute_in_worker(
    worker: Worker,
    run: Run,
    cache_directory: Path,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> RunResult:
    """Execute `run` in `worker`, and convert a crash or a timeout to a failed result."""
    limit = run.setup.method.time_limit
    try:
        return worker.call_function(partial(execute_run, run, cache_directory), limit, is_cancelled)
    except TimeoutError:
        return create_failure(run, "timeout", f"it exceeded its time limit of {limit:g} s", limit)
    except WorkerDiedError as error:
        return create_failure(run, "crashed", f"its worker {error}")
