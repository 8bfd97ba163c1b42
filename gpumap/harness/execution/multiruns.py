"""Recording a multirun's parameter grid in study.json, so that its runs share one table."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from gpumap.harness.config.registry import load_default_report
from gpumap.harness.config.study import Grid
from gpumap.harness.storage.identity import FitIdentity, StoredModel
from gpumap.harness.storage.manifest import (
    SweepSummary,
    TableProtocol,
    TableSettings,
    add_sweep,
    get_choice,
    group_variants,
    unite_grids,
)
from gpumap.harness.storage.store import Store


class JobSummary(StoredModel):
    out: str
    fit: FitIdentity
    protocol: TableProtocol
    title: str | None  # of the method


def register_multirun(jobs: Sequence[JobSummary]) -> None:
    """Record the `jobs` of one command as a grid, if they have several variants of a method."""
    groups = defaultdict(list)
    for job in jobs:
        groups[job.out, job.protocol.model_dump_json()].append(job)
    for (out, _), group in groups.items():
        if (summary := _summarize_jobs(group)).settings.variants:
            store = Store(Path(out).expanduser())
            with store.lock_manifest():
                manifest = store.load_manifest()
                multiruns = add_sweep(manifest.multiruns, summary)
                store.save_manifest(manifest.model_copy(update={"multiruns": multiruns}))


def _summarize_jobs(jobs: Sequence[JobSummary]) -> SweepSummary:
    fits = [job.fit for job in jobs]
    settings = TableSettings(
        choices=dict(get_choice(each) for fit in fits[::-1] for each in (fit.dataset, fit.method)),
        protocols={"": jobs[0].protocol},
        variants=group_variants([fit.method for fit in fits]),
    )
    grids = [
        Grid(datasets=[f.dataset.name], methods=[f.method.name], dims=[f.dim], seeds=[f.seed])
        for f in fits
    ]
    return SweepSummary(
        name="multirun",
        report=load_default_report(),
        settings=settings,
        grids={"": unite_grids(grids)},
        titles={job.fit.method.name: job.title for job in jobs if job.title},
    )
