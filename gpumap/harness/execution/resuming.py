"""Comparing planned runs with a store, to find the fits and scores that are missing."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gpumap.harness.execution.run import Run
from gpumap.harness.storage.artifacts import ARTIFACT_FILES, EMBEDDING_FILE, load_artifact
from gpumap.harness.storage.records import Record, has_same_embedding, merge_duplicates
from gpumap.harness.storage.store import Store
from gpumap.utils.formatting import format_count


@dataclass(frozen=True)
class RunState:
    run: Run  # with the stored record and embedding, if its fit is done and a score is not
    record: Record | None
    is_complete: bool
    # True if it is complete, but no single record has both its part and all its scores.
    needs_merge: bool = False

    @property
    def needs_scores_only(self) -> bool:
        return self.run.stored_embedding is not None

    @property
    def needs_refit(self) -> bool:
        return self.run.stored_record is not None and self.run.stored_embedding is None


def inspect_runs(runs: Sequence[Run], records: Iterable[Record], store: Store) -> list[RunState]:
    """Return the state of each run, given the `records` of `store`. Nothing is written."""
    by_fit = defaultdict(list)
    for record in records:
        by_fit[record.settings.digest].append(record)
    return [_inspect_run(run, by_fit[run.settings.digest], store) for run in runs]


def format_reuse_notes(states: Sequence[RunState]) -> list[str]:
    """Describe the runs whose fit is recorded and that lack a score."""
    notes = []
    if count := sum(state.needs_scores_only for state in states):
        notes.append(f"Scoring {format_count(count, 'stored embedding')}, without refitting.")
    if count := sum(state.needs_refit for state in states):
        notes.append(
            f"Refitting {format_count(count, 'run')} whose embedding is missing or corrupt; "
            "the recorded results are kept."
        )
    return notes


def discard_corrupt_figure_data(states: Sequence[RunState], store: Store) -> list[RunState]:
    """Delete each corrupt file in figure_data/ that has no intact copy, and refit its run."""
    directories = {path.parent.name for path in store.figure_data_directory.glob("*/*/*")}
    record_ids, updated = {name.rpartition("-")[2] for name in directories}, []
    for state in states:
        record = state.record
        if record and record.status == "ok" and record.id in record_ids:
            for paths in (store.get_artifact_paths(record, name) for name in ARTIFACT_FILES):
                if paths[1].exists() and all(load_artifact(p, record) is None for p in paths):
                    print(f"Deleting the corrupt file {paths[1]}", file=sys.stderr)
                    paths[1].unlink()
                    run = replace(state.run, stored_record=record, stored_embedding=None)
                    state = RunState(run, record, is_complete=False)
        updated.append(state)
    return updated


def _find_extended_id(run: Run, records: Sequence[Record]) -> str | None:
    """Find the record that `run` only adds scores to, so that its table keeps the same fit."""
    digests = {score.digest for score in run.setup.score_identities}
    extended = (
        each
        for each in records
        if each.status == "ok" and run.setup.part in each.parts and digests >= {*each.score_values}
    )
    record = max(extended, key=lambda each: len(each.score_values), default=None)
    return record.id if record else None


def _inspect_run(run: Run, records: Sequence[Record], store: Store) -> RunState:
    for each in records:
        if run.setup.part in each.parts and run.is_complete(each):
            return RunState(run, each, is_complete=True)
    record = merge_duplicates(records, _find_extended_id(run, records))
    if record and run.is_complete(record):
        return RunState(run, record, is_complete=True, needs_merge=True)
    if record and record.status == "ok":
        same = (each for each in records if has_same_embedding(record, each))
        paths = (path for each in same for path in store.get_artifact_paths(each, EMBEDDING_FILE))
        embeddings = (load_artifact(path, record) for path in paths)
        embedding = next((each for each in embeddings if each is not None), None)
        run = replace(run, stored_record=record, stored_embedding=embedding)
    return RunState(run, record, is_complete=False)
