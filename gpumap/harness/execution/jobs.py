"""Executing one job of `gpumap run`. Only the process that fits pays for the slow imports."""

from functools import partial
from pathlib import Path

from gpumap.harness.config.job import Job
from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.multiruns import JobSummary
from gpumap.harness.execution.worker import Worker, WorkerDiedError
from gpumap.harness.storage.store import Store
from gpumap.utils.files import write_atomically


def execute_job(job: Job, summary_path: Path | None = None, crash_cause: str | None = None) -> str:
    """Execute the job's run unless it is finished, and describe its record.

    With `summary_path`, write the job's `JobSummary` there.
    With `crash_cause`, record a crash instead of executing the run.
    """
    from gpumap.harness.execution.planning import plan_job, summarize_protocol
    from gpumap.harness.execution.run import create_failure, execute_run
    from gpumap.harness.execution.sweep import complete_run

    run, store = plan_job(job), Store(Path(job.config.out).expanduser())
    if summary_path:
        protocol = summarize_protocol(run.setup.scaling, run.setup.scoring)
        summary = JobSummary(
            out=job.config.out, fit=run.settings, protocol=protocol, title=job.method.title
        )
        write_atomically(summary_path, summary.model_dump_json())
    if crash_cause:
        record = complete_run(
            run, store, lambda pending, _: create_failure(pending, "crashed", crash_cause)
        )
    else:
        record = complete_run(run, store, execute_run)
    if (view := run.select_scores(record)).failure:
        raise HarnessError(view.format_summary())
    return f"{view.format_summary()}\n  {store.get_record_path(record)}"


def execute_job_in_worker(worker: Worker, job: Job, summary_path: Path) -> str:
    """Call `execute_job` in `worker`, so that a crash does not end the launcher's other jobs."""
    try:
        result = worker.call_function(partial(_try_job, job, summary_path), None, lambda: False)
    except WorkerDiedError as error:
        return execute_job(job, summary_path, f"its worker {error}")
    if isinstance(result, Exception):
        raise result
    return result


def _try_job(job: Job, summary_path: Path) -> str | Exception:
    try:
        return execute_job(job, summary_path)
    except (HarnessError, OSError) as error:
        return HarnessError(str(error))
