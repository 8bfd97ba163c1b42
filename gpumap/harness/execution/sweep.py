"""Executing the missing runs of a study, or of one job, into a store."""

import math
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from gpumap.harness.config.study import Study
from gpumap.harness.datasets.loading import Dataset
from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.backends import Backend
from gpumap.harness.execution.backends.building import build_backend
from gpumap.harness.execution.planning import plan_runs, summarize_sweep
from gpumap.harness.execution.resuming import (
    RunState,
    discard_corrupt_figure_data,
    format_reuse_notes,
    inspect_runs,
)
from gpumap.harness.execution.run import Run, RunResult
from gpumap.harness.execution.sharding import select_shard
from gpumap.harness.storage.manifest import Manifest, SweepSummary
from gpumap.harness.storage.records import Record
from gpumap.harness.storage.selection import register_sweep
from gpumap.harness.storage.store import ClassLabels, CorruptManifestError, Store
from gpumap.harness.storage.variants import Variant, describe_variants


@dataclass(frozen=True)
class SweepResult:
    failure_count: int
    is_trial: bool
    remaining_count: int  # the runs of other shards that have no record


def run_sweep(study: Study, store: Store) -> SweepResult:
    """Execute the fits and scores of `study` that `store` lacks."""
    store.check_ownership()
    all_runs, shard = plan_runs(study), study.config.shard
    summary, runs = summarize_sweep(study, all_runs), select_shard(all_runs, shard)
    # Shards have no run in common, so they can write to one store at the same time.
    with store.acquire_lock("sweep-{}-of-{}".format(*shard) if shard else "sweep"):
        records = store.load_records(warn=False)
        is_trial = _update_manifest(study, summary, records, store)
        _save_class_labels({run.data.identity.name: run.data for run in runs}.values(), store)
        states = discard_corrupt_figure_data(inspect_runs(runs, records, store), store)
        pending = _collect_pending_runs(states, store)
        name = study.name + (", shard {}/{}".format(*shard) if shard else "")
        print(f"{name}: {len(pending)} of {len(runs)} runs to do", file=sys.stderr)
        failure_count = 0
        if pending:
            backend = build_backend(study.config, store.cache_directory)
            variants = describe_variants(run.setup.method_identity for run in all_runs)
            failure_count = _execute_runs(pending, backend, store, variants)
        if is_trial or shard:
            records = store.load_records(warn=False)
        if is_trial:
            is_trial = _update_manifest(study, summary, records, store)
    remaining_count = _count_unfinished_runs(all_runs, records) if shard else 0
    return SweepResult(failure_count, is_trial, remaining_count)


def complete_run(run: Run, store: Store, execute: Callable[[Run, Path], RunResult]) -> Record:
    """Call `execute` unless `store` has the fit and scores of `run`, and return its record."""
    _save_class_labels([run.data], store)
    [state] = inspect_runs([run], store.find_records(run.settings), store)
    if not _collect_pending_runs([state], store) and state.record:
        return state.record
    return store.save_record(*execute(state.run, store.cache_directory))


def _count_unfinished_runs(runs: Sequence[Run], records: Sequence[Record]) -> int:
    """Count the runs that lack an outcome, successful or not, of their fit or of a score."""
    outcomes = {
        (record.settings.digest, digest)
        for record in records
        for digest in ("", *(score.settings.digest for score in record.scores))
    }
    return sum(
        any(
            (run.settings.digest, digest) not in outcomes
            for digest in ("", *(score.digest for score in run.setup.score_identities))
        )
        for run in runs
    )


def _save_class_labels(datasets: Iterable[Dataset], store: Store) -> None:
    for data in datasets:
        labels = ClassLabels(names=data.classes, labels=data.labels.tolist())
        store.save_class_labels(data.identity, labels)


def _collect_pending_runs(states: Sequence[RunState], store: Store) -> list[Run]:
    """Record the runs that need no computation, and announce any reuse or refit in the others."""
    for state in states:
        if state.needs_merge and state.record:
            store.save_record(state.record.model_copy(update={"parts": [state.run.setup.part]}))
    for note in format_reuse_notes(states):
        print(note, file=sys.stderr)
    return [state.run for state in states if not state.is_complete]


def _update_manifest(
    study: Study, summary: SweepSummary, records: Sequence[Record], store: Store
) -> bool:
    """Register the sweep in study.json, and return whether it is a trial."""
    with store.lock_manifest():
        try:
            manifest = store.load_manifest()
        except CorruptManifestError:
            manifest = Manifest()
        margin = float(study.has_setting_overrides)
        if study.config.replace_main:
            margin = -math.inf
        elif manifest.main and manifest.main.name != study.name:
            margin = math.inf
        manifest, is_trial = register_sweep(manifest, summary, records, margin)
        store.save_manifest(manifest)
    return is_trial


def _execute_runs(
    runs: Sequence[Run], backend: Backend, store: Store, variants: dict[str, Variant]
) -> int:
    """Save each result as it arrives, and return the number of failed runs."""
    by_key = {(run.setup.part, run.settings.digest): run for run in runs}
    failure_count, unfinished = 0, set(by_key)
    # No smoothing: every seed has the same mix of long and short runs, so the mean rate is best.
    interval = 0.1 if sys.stderr.isatty() else 10
    bar = tqdm(total=len(runs), unit="run", smoothing=0, mininterval=interval)
    with closing(_iter_results(backend, runs)) as results, bar:
        for record, artifacts in results:
            run = by_key[key := (record.parts[0], record.settings.digest)]
            unfinished.discard(key)
            failure_count += not run.is_complete(store.save_record(record, artifacts))
            bar.update()
            if (view := run.select_scores(record)).failure:
                label = variants[run.settings.method.digest].label
                bar.write(view.format_summary(label), file=sys.stderr)
    if unfinished:
        raise HarnessError(
            f"the backend yielded no result for {len(unfinished)} of {len(runs)} runs; "
            "the same command resumes"
        )
    return failure_count


def _iter_results(backend: Backend, runs: Sequence[Run]) -> Generator[RunResult, None, None]:
    """A generator, so that it can be closed whatever iterator the backend returns."""
    yield from backend.submit(runs)
