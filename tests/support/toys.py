"""A method and a score that cost nothing. A file FAULT.SEED in TOY_FAULTS injects a fault."""

import ctypes
import os
import signal
from pathlib import Path

import numpy as np

ROW_COUNT = 30


class Toy:
    def __init__(self, n_components, random_state):
        self.dim, self.seed = n_components, random_state

    def fit_transform(self, X):
        if len(X) == ROW_COUNT:  # not the warm-up
            self._apply_faults(Path(os.environ["TOY_FAULTS"]))
        print("a method may print")
        return X @ np.random.default_rng(self.seed).random((X.shape[1], self.dim))

    def _apply_faults(self, directory):
        faults = {path.stem for path in directory.glob(f"*.{self.seed}")}
        with (directory / "log").open("a") as log:
            log.write(f"{self.seed} {os.getpid()}\n")
        if "raise" in faults:
            raise RuntimeError("injected fault")
        if "die" in faults:
            os.kill(os.getpid(), signal.SIGKILL)
        while "spin" in faults:
            pass
        if "hang" in faults:
            ctypes.PyDLL(None).sleep(100)  # holds the GIL, as compiled code can


def compute_correlation(embedding, labels, seed):
    return abs(np.corrcoef(embedding[:, 0], labels)[0, 1])


def compute_mean(embedding, labels, seed, offset=0):
    return embedding.mean() + offset


class Shifted(Toy):
    """A method with parameters for a grid to vary, which reports results of its own."""

    def __init__(self, n_components, random_state, size=1, shift=0.0, results=None):
        super().__init__(n_components, random_state)
        self.size, self.shift, self.results = size, shift, results or {}

    def fit_transform(self, X):
        self.results_ = {"nodes": np.int64(self.size), "gap": np.nan} | self.results
        return super().fit_transform(X) + X[:, :1] * self.size / 100 + self.shift


class ReversedBackend:
    def __init__(self, cache_directory, skip=0):
        self.cache_directory, self.skip = cache_directory, skip

    def submit(self, runs):
        return map(lambda run: run.execute(self.cache_directory), runs[self.skip :][::-1])


def tabulate_best(runs, column):
    return runs.groupby("label")[column].agg(["max", "size"])


def draw_histogram(runs, config):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(2, 2))
    axes.hist(runs[config.score])
    return figure, f"<i>{len(runs)} runs"


def return_nothing(runs):
    return None
