"""Joining stores, such as those of a sweep's shards."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from gpumap.harness.errors import HarnessError
from gpumap.harness.storage.artifacts import ARTIFACT_FILES, load_artifact
from gpumap.harness.storage.manifest import Manifest, add_sweep, join_sweeps
from gpumap.harness.storage.records import (
    Record,
    has_same_embedding,
    merge_duplicates,
    merge_records,
)
from gpumap.harness.storage.store import Store
from gpumap.utils.files import write_atomically

_MAX_LISTED_CONFLICTS = 10


def merge_stores(sources: Sequence[Store], destination: Store) -> int:
    """Add the runs of `sources` to `destination`, and return its number of distinct fits.

    `sources` are only read. Nothing is written if two stores disagree on a result.
    """
    destination.check_ownership()
    stores = {store.directory.resolve(): store for store in (*sources, destination)}
    records = {store: store.load_records() for store in stores.values()}
    manifests = {store: store.load_manifest() for store in stores.values()}
    sources = [store for store in stores.values() if store != destination]
    for store in sources:
        if not (records[store] or manifests[store].main):  # a shard may have had no runs
            raise HarnessError(f"there are no run records in {store.directory}")
    if conflicts := list(_iter_conflicts(records)):
        heading = f"conflicting records: {len(conflicts):,}; nothing was written"
        raise HarnessError("\n  ".join([heading, *conflicts[:_MAX_LISTED_CONFLICTS]]))
    with destination.acquire_lock("sweep"):
        with destination.lock_manifest():
            manifest = destination.load_manifest()
            for store in sources:
                manifest = _merge_manifests(manifest, manifests[store])
            if manifest != Manifest():
                destination.save_manifest(manifest)
        fits = {record.settings.digest for record in destination.load_records(warn=False)}
        for store in sources:
            _copy_class_labels(records[store], store, destination)
            for record in records[store]:
                _copy_run(record, store, destination, is_new=record.settings.digest not in fits)
            fits.update(record.settings.digest for record in records[store])
    return len(fits)


def _iter_conflicts(records: dict[Store, list[Record]]) -> Iterator[str]:
    """Describe the successful fits on which two stores disagree. Times are not results."""
    by_fit = defaultdict(list)
    for store, group in records.items():
        for record in (record for record in group if record.status == "ok"):
            by_fit[record.settings.digest].append((store, record))
    for copies in by_fit.values():
        for (first_store, first), (second_store, second) in combinations(copies, 2):
            if first_store != second_store and (difference := _find_difference(first, second)):
                paths = first_store.get_record_path(first), second_store.get_record_path(second)
                yield f"{first.settings.label}: {difference}, in {paths[0]} and {paths[1]}"
                break


def _find_difference(first: Record, second: Record) -> str | None:
    names = {each.settings.digest: each.settings.name for each in first.scores}
    left, right = (each.score_values | each.results for each in (first, second))
    for key in (key for key in left if key in right):
        if not math.isclose(left[key], right[key], rel_tol=1e-9):
            return f"{names.get(key, key)} is {left[key]:.10g} and {right[key]:.10g}"
    return None if has_same_embedding(first, second) else "the embeddings differ"


def _merge_manifests(first: Manifest, second: Manifest) -> Manifest:
    """The first main table stays the main one; one that cannot join it becomes a trial."""
    main, trials, multiruns = first.main or second.main, first.trials, first.multiruns
    for sweep in filter(None, [second.main, *second.trials]):
        if main and (joined := join_sweeps(main, sweep)):
            main = joined
        else:
            trials = add_sweep(trials, sweep)
    for sweep in second.multiruns:
        multiruns = add_sweep(multiruns, sweep)
    return Manifest(main=main, trials=trials, multiruns=multiruns)


def _copy_class_labels(records: Sequence[Record], source: Store, destination: Store) -> None:
    for dataset in {
        each.settings.dataset.digest: each.settings.dataset for each in records
    }.values():
        if labels := source.load_class_labels(dataset):
            destination.save_class_labels(dataset, labels)


def _copy_run(record: Record, source: Store, destination: Store, is_new: bool) -> None:
    """Copy the artifacts first, so that a finished fit has them even after an interruption."""
    duplicates = [] if is_new else destination.find_records(record.settings)
    stored = merge_duplicates(duplicates, record.legacy_id)
    merged = merge_records(stored, record) if stored else record
    for name in ARTIFACT_FILES if record.status == "ok" else ():
        paths = (
            source.get_artifact_paths(record, name),
            destination.get_artifact_paths(merged, name),
        )
        for path, target in zip(*paths, strict=True):
            if path.is_file() and (not target.exists() or load_artifact(target, merged) is None):
                _copy_file(path, target)
    if not stored:
        _copy_file(source.get_record_path(record), destination.get_record_path(record))
    elif merged != stored:
        destination.save_record(record)


def _copy_file(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(target, path.read_bytes())
