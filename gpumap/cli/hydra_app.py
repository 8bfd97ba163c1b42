"""The Hydra application behind `gpumap run`."""

import argparse
import multiprocessing
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gpumap.harness.config.job import check_selected_files, load_job, prepare_overrides
from gpumap.harness.config.overrides import ESCAPE_KEY
from gpumap.harness.config.paths import CONF_DIRECTORY
from gpumap.harness.config.registry import Registry
from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.jobs import execute_job, execute_job_in_worker
from gpumap.harness.execution.multiruns import JobSummary, register_multirun
from gpumap.harness.execution.worker import Worker, exit_with_parent
from gpumap.harness.storage.store import Store
from gpumap.utils.files import write_atomically

_worker = Worker()


def run_hydra(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", type=Path)
    flags, rest = parser.parse_known_args(argv)
    overrides = [each for each in rest if "=" in each and not each.startswith("-")]
    prepared = prepare_overrides(overrides, Registry(flags.config_dir))
    sys.argv = ["gpumap run", *(prepared.get(each, each) for each in argv)]
    with closing(_worker):
        hydra.main(str(CONF_DIRECTORY), "run", version_base="1.3")(_run_job)()


class MultirunCallback(Callback):
    """Runs in the launching process. Hydra reduces any exception but SystemExit to a warning."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        """Check the files and the store, before Hydra writes into the store."""
        out = OmegaConf.select(config, f"{ESCAPE_KEY}.out", default=config.out)
        try:
            check_selected_files(config, config.hydra.overrides.task, _get_registry(config.hydra))
            Store(Path(str(out)).expanduser()).check_ownership()
        except (HarnessError, OSError) as error:
            raise SystemExit(f"gpumap: {error}") from None

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        """Record a parameter grid, and list every failure. Hydra would raise only the first."""
        jobs = map(JobSummary.model_validate_json, _consume_files(config, "gpumap-job-*.json"))
        try:
            register_multirun(list(jobs))
        except (HarnessError, OSError) as error:
            raise SystemExit(f"gpumap: {error}") from None
        if lines := _consume_files(config, "gpumap-failure-*.txt"):
            raise SystemExit("\n  ".join([f"gpumap: failed jobs: {len(lines)}", *lines]))


def _consume_files(config: DictConfig, pattern: str) -> list[str]:
    """Read and delete the files that the jobs wrote, in the order of the jobs."""
    texts = []
    for path in sorted(Path(config.hydra.sweep.dir).glob(pattern)):
        texts.append(path.read_text(encoding="utf-8"))
        path.unlink()
    return texts


def _get_registry(hydra_config: Any) -> Registry:
    sources = hydra_config.runtime.config_sources
    paths = (Path(source.path) for source in sources if source.provider == "command-line")
    return Registry(next(paths, None))


def _run_job(config: DictConfig) -> None:
    hydra_config = HydraConfig.get()
    if parent := multiprocessing.parent_process():  # joblib's workers would outlive it
        exit_with_parent(parent.pid or 0)
    try:
        print(_complete_job(config, hydra_config), flush=True)
    except (HarnessError, OSError, OmegaConfBaseException) as error:
        if hydra_config.mode != RunMode.MULTIRUN:
            raise SystemExit(f"gpumap: {error}") from None  # Hydra would print a traceback
        # A file, because a launcher's jobs may run on other machines.
        path = Path(hydra_config.sweep.dir, f"gpumap-failure-{hydra_config.job.num:06}.txt")
        write_atomically(path, f"{' '.join(hydra_config.overrides.task)}: {error}")


def _complete_job(config: DictConfig, hydra_config: Any) -> str:
    """Execute the job's run unless it is finished, and describe its record."""
    overrides = OmegaConf.to_container(hydra_config.overrides.task)
    assert isinstance(overrides, list)
    job = load_job(config, hydra_config.runtime.choices, overrides, _get_registry(hydra_config))
    if hydra_config.mode == RunMode.MULTIRUN:
        path = Path(hydra_config.sweep.dir, f"gpumap-job-{hydra_config.job.num:06}.json")
        return execute_job_in_worker(_worker, job, path.resolve())
    return execute_job(job)
