"""The joblib backend: one thread for each core, each supervising one worker process."""

import threading
import warnings
from collections import defaultdict
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path

from joblib import Parallel, delayed, effective_n_jobs

from gpumap.harness.execution.backends import execute_in_worker
from gpumap.harness.execution.run import Run, RunResult
from gpumap.harness.execution.worker import Worker


@dataclass(frozen=True)
class LocalBackend:
    cache_directory: Path
    n_jobs: int

    def submit(self, runs: Sequence[Run]) -> Generator[RunResult, None, None]:
        workers: defaultdict[int, Worker] = defaultdict(Worker)
        cancelled = threading.Event()

        def execute_task(run: Run) -> RunResult:
            if cancelled.is_set():
                raise CancelledError
            worker = workers[threading.get_ident()]
            return execute_in_worker(worker, run, self.cache_directory, cancelled.is_set)

        n_jobs = min(effective_n_jobs(self.n_jobs), len(runs))
        # Runs differ a thousandfold in length, so batches would unbalance the workers.
        parallel = Parallel(n_jobs, "threading", batch_size=1, return_as="generator_unordered")
        warnings.filterwarnings("ignore", r"\d+ tasks", module="joblib")  # about cancelled tasks
        try:
            yield from parallel(map(delayed(execute_task), runs))
        finally:
            cancelled.set()
            for worker in list(workers.values()):
                worker.close()
