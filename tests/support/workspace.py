"""A user's directory with a study of the toy method, and helpers to observe its runs."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from toys import ROW_COUNT

from gpumap.harness.config.study import load_study
from gpumap.harness.execution.planning import plan_runs
from gpumap.harness.execution.run import execute_run
from gpumap.harness.storage.store import Store

FILES = {
    "method/toy.yaml": "estimator: {_target_: toys.Toy}",
    "dataset/points.yaml": "title: Points",
    "scoring/toy.yaml": "accuracy: {_target_: toys.compute_correlation}",
    "toys.yaml": "defaults: [/study, {override /scoring: toy}, _self_]\n"
    "datasets: [points]\nmethods: [toy]\ndims: [2]\nseeds: 8\nn_jobs: 1",
}


class Workspace:
    def __init__(self, directory, data_directory):
        self.config_directory, self.fault_directory = directory / "mine", directory / "faults"
        self.store, self.processes = Store(directory / "store"), []
        self.fault_directory.mkdir()
        (self.fault_directory / "log").touch()
        for name, text in FILES.items():
            self.write_file(name, text)
        table = pd.DataFrame(np.random.default_rng(0).random((ROW_COUNT, 4)), columns=list("abcd"))
        table.assign(**{"class": table["a"] > 0.5}).to_parquet(data_directory / "points.parquet")
        self.sweep_command = [
            "sweep",
            str(self.config_directory / "toys.yaml"),
            f"out={self.store.directory}",
        ]

    def write_file(self, name, text):
        (self.config_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (self.config_directory / name).write_text(text)

    def load_study(self, *overrides):
        return load_study(self.sweep_command[1], overrides)

    def inject_faults(self, **seeds):
        """Replace the faults, as in `inject_faults(hang=[2])`."""
        for path in self.fault_directory.glob("*.*"):
            path.unlink()
        for kind in seeds:
            for seed in seeds[kind]:
                (self.fault_directory / f"{kind}.{seed}").touch()

    def list_fits(self):
        """The seed and process id of every fit so far."""
        lines = (self.fault_directory / "log").read_text().splitlines()
        return [tuple(map(int, line.split())) for line in lines]

    def edit_record(self, seed, change):
        [path] = self.store.directory.glob(f"records/*/*-s{seed}-*")
        change(content := json.loads(path.read_text()))
        path.write_text(json.dumps(content))

    def load_results(self):
        """Return the scores of each successful run, by seed."""
        records = (each for each in self.store.load_records() if each.status == "ok")
        return {each.settings.seed: get_scores(each) for each in records}

    def compute_expected_results(self):
        self.inject_faults()
        runs = plan_runs(self.load_study())
        return {run.seed: get_scores(execute_run(run, None).record) for run in runs}

    def start_process(self, module, *arguments, cwd=None, **variables):
        """A process in a group of its own, as in a terminal; `.log` is the file of its output."""
        log = self.fault_directory / f"output-{len(self.processes)}"
        path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
        with log.open("w") as stream:
            process = subprocess.Popen(
                [sys.executable, "-m", module, *map(str, arguments)],
                stdout=stream,
                stderr=stream,
                cwd=cwd,
                env=os.environ | {"PYTHONPATH": path} | variables,
                process_group=0,
            )
        process.log = log
        self.processes.append(process)
        return process

    def kill_processes(self):
        for process in self.processes:
            process.kill()
            process.wait()


def get_scores(record):
    return {score.settings.name: score.value for score in record.scores}


def wait_until(condition, timeout=120):
    for _ in range(timeout * 20):
        if result := condition():
            return result
        time.sleep(0.05)
    raise AssertionError(f"the condition is still false after {timeout} s")


def has_exited(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True
