"""Listing and checking the runs of a study or a job."""

import sys
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from gpumap.harness.config.builtins import get_builtin_name
from gpumap.harness.config.job import Job
from gpumap.harness.config.models.method import MethodConfig
from gpumap.harness.config.models.protocol import Scoring
from gpumap.harness.config.study import Study
from gpumap.harness.datasets.loading import Dataset, load_datasets
from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.backends.building import check_backend
from gpumap.harness.execution.run import Run, Setup
from gpumap.harness.methods.building import check_argument_names, check_method
from gpumap.harness.storage.identity import identify_method, identify_score
from gpumap.harness.storage.manifest import (
    SweepSummary,
    TableProtocol,
    TableSettings,
    get_choice,
    group_variants,
)


def plan_runs(study: Study) -> list[Run]:
    """Return every run of the study, checked, in the order of execution."""
    parts = study.active_parts
    setups = {
        name: [
            Setup(method, part.scaling, part.scoring, name)
            for method_name in part.grid.methods
            for method in _list_distinct_variants(study, method_name)
        ]
        for name, part in parts.items()
    }
    _check_setups(setup for group in setups.values() for setup in group)
    check_backend(study.config)
    for spec in study.config.report.list_functions():
        check_argument_names(spec)
    unscaled = {n for part in parts.values() if part.scaling == "none" for n in part.grid.datasets}
    loaded = load_datasets(list(study.datasets.values()), unscaled)
    datasets = dict(zip(study.datasets, loaded, strict=True))
    for name in (name for name, data in datasets.items() if data.description.differs):
        print(
            f"This copy of {name} is not the reference one. It gets runs of its own, which are "
            "not compared with the paper.",
            file=sys.stderr,
        )
    runs = []
    for name, part in parts.items():
        for data in (datasets[dataset] for dataset in part.grid.datasets):
            _check_fold_counts(data, part.scoring)
            grid = product(setups[name], part.grid.dims, part.grid.seeds)
            runs += [Run(data, setup, dim, seed) for setup, dim, seed in grid]
    return sorted(runs, key=_get_priority)


def plan_job(job: Job) -> Run:
    """Return the run of one job of `gpumap run`, which has no time limit."""
    config, method = job.config, job.method.model_copy(update={"time_limit": None})
    _check_setups([setup := Setup(method, config.scaling, config.scoring)])
    [data] = load_datasets([job.dataset], [job.dataset.name] * (config.scaling == "none"))
    _check_fold_counts(data, config.scoring)
    return Run(data, setup, config.dim, config.seed)


def summarize_sweep(study: Study, runs: Sequence[Run]) -> SweepSummary:
    """Return what a report needs to select this sweep's records and to count missing ones."""
    methods = [
        identify_method(each) for name in study.methods for each in study.list_variants(name)
    ]
    choices = dict(map(get_choice, [*(run.data.identity for run in runs), *methods]))
    protocols = {
        name: summarize_protocol(part.scaling, part.scoring) for name, part in study.parts.items()
    }
    return SweepSummary(
        name=study.name,
        report=study.config.report,
        settings=TableSettings(
            choices=choices, protocols=protocols, variants=group_variants(methods)
        ),
        grids={name: part.grid for name, part in study.parts.items()},
        titles={name: method.title for name, method in study.methods.items() if method.title},
    )


def summarize_protocol(scaling: str, scoring: Scoring) -> TableProtocol:
    digests = {name: identify_score(name, score).digest for name, score in scoring.items()}
    return TableProtocol(scaling=scaling, scores=digests)


def _list_distinct_variants(study: Study, name: str) -> list[MethodConfig]:
    """Grid points that differ in nothing that determines a method's result share its runs."""
    return list({identify_method(each).digest: each for each in study.list_variants(name)}.values())


def _get_priority(run: Run) -> tuple[int, bool, int, int]:
    """Order by seed, so that an interrupted sweep is balanced.

    Within a seed, runs that need a shared embedding come last and find it cached, and long runs
    come first, so that the sweep does not end with one core busy.
    """
    return run.seed, "embedding" in run.setup.method.inputs, -len(run.data.X), -run.dim


def _check_setups(setups: Iterable[Setup]) -> None:
    for setup in setups:
        if setup.scaling != "minmax" and setup.method.raw_data:
            raise HarnessError(f"{setup.method.name} has raw_data=true, and needs scaling=minmax")
        for score in setup.scoring.values():
            check_argument_names(score.spec)
        check_method(setup.method)


def _check_fold_counts(data: Dataset, scoring: Scoring) -> None:
    counts = np.bincount(data.labels)
    for name, score in scoring.items():
        if not get_builtin_name(score.spec) or "n_folds" not in score.spec:
            continue
        key, fold_count = f"scoring.{name}.n_folds", score.spec["n_folds"]
        if type(fold_count) is not int or fold_count < 2:
            raise HarnessError(f"{key} must be an integer of at least 2, got {fold_count!r}")
        if not counts.sum() > counts.max() >= fold_count:
            raise HarnessError(
                f"{data.identity.name} cannot be scored: scoring requires two classes, one with "
                f"at least {key}={fold_count} rows. Its label has {np.count_nonzero(counts):,} "
                f"classes, and the largest has {counts.max():,} rows."
            )
