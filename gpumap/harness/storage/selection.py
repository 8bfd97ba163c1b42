"""Which runs share a table: the main one, a trial's, or one of other settings."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from gpumap.harness.storage.manifest import (
    Manifest,
    SweepSummary,
    TableProtocol,
    TableSettings,
    get_choice,
    inherit_variants,
    join_sweeps,
)
from gpumap.harness.storage.records import Record, RunView


def select_main_table(
    records: Sequence[Record], manifest: Manifest
) -> tuple[SweepSummary | None, list[RunView]]:
    """Select the main table's sweep and runs.

    Where no sweep has chosen, the most frequent settings win, unless the grid of a multirun has
    at least as many runs as they have outside that grid.
    """
    if manifest.main:
        return manifest.main, _select_runs(records, manifest.main.settings)
    frequent = next(iter_remaining_runs(records, []), [])
    grids = ((each, select_trial_runs(records, each)) for each in manifest.multiruns)
    multirun, runs = max(grids, key=lambda pair: len(pair[1]), default=(None, []))
    fits = {run.record.settings.digest for run in runs}
    if multirun and len(fits) >= sum(run.record.settings.digest not in fits for run in frequent):
        return multirun, _select_runs(records, multirun.settings)
    return None, frequent


def select_trial_runs(records: Sequence[Record], trial: SweepSummary) -> list[RunView]:
    """Select the runs in a trial's grids. Some may be in the main table too."""
    axes = {part: list(map(set, grid.axes)) for part, grid in trial.grids.items()}

    def is_planned(run: RunView) -> bool:
        fit = run.record.settings
        values = (fit.dataset.name, fit.method.name, fit.dim, fit.seed)
        return all(value in axis for value, axis in zip(values, axes[run.part], strict=True))

    return list(filter(is_planned, _select_runs(records, trial.settings)))


def iter_remaining_runs(
    records: Sequence[Record], reported: Iterable[RunView]
) -> Iterator[list[RunView]]:
    """Group the records that have a fit or a score which is not among the `reported` runs."""
    covered = {key for run in reported for key in list_result_keys(run)}
    while records := [each for each in records if not covered >= _list_record_keys(each)]:
        first = _sort_by_frequency(records)[0]
        # Of two variants of a score, the uncovered one is last, and so defines the table.
        scores = sorted(
            (score.settings for score in first.scores),
            key=lambda score: (
                (first.settings.digest, score.digest) not in covered
                and score.digest in first.score_values
            ),
        )
        digests = {score.name: score.digest for score in scores}
        protocol = TableProtocol(scaling=first.settings.scaling, scores=digests)
        settings = TableSettings(choices=_get_choices(first), protocols={first.parts[0]: protocol})
        # `first` is always reported, so that the loop ends.
        fit = first.settings.digest
        candidates = [each for each in records if each is first or each.settings.digest != fit]
        runs = _select_runs(candidates, settings)
        covered.update(key for run in runs for key in list_result_keys(run))
        yield runs


def register_sweep(
    manifest: Manifest, sweep: SweepSummary, records: Sequence[Record], margin: float
) -> tuple[Manifest, bool]:
    """Return the manifest with `sweep` in it, and whether `sweep` is a trial.

    A sweep that would displace finished runs from the main table is a trial, unless it adds at
    least `margin` more runs than it displaces. A negative `margin` also drops earlier scores.
    With an infinite `margin`, another report displaces them too.

    A parameter grid multiplies the runs, so their number says nothing. With a positive `margin`,
    it is a trial unless the main table has no finished run, or has a grid that it extends.
    """
    trials = []
    for trial in manifest.trials:
        if trial.settings.variants and (joined := join_sweeps(trial, sweep)):
            sweep = joined.model_copy(update={"report": sweep.report}) if margin >= 0 else sweep
        elif (trial.name, trial.settings) != (sweep.name, sweep.settings):
            trials.append(trial)
    settings = sweep.settings
    if manifest.main:
        settings = _inherit_settings(manifest.main.settings, settings, records, margin >= 0)
    main = sweep.model_copy(update={"settings": settings})
    promoted = manifest.model_copy(update={"main": main, "trials": trials})
    before, after = (
        [run for run in select_main_table(records, each)[1] if run.status == "ok"]
        for each in (manifest, promoted)
    )
    retained = {key for run in after for key in list_result_keys(run)}
    displaces = any(not retained >= list_result_keys(run) for run in before)
    if before and manifest.main and margin == math.inf:
        displaces |= manifest.main.report != sweep.report
    if before and manifest.main and sweep.settings.variants and margin > 0:
        displaces |= not manifest.main.settings.variants or manifest.main.name != sweep.name
        margin = math.inf
    if displaces and len(after) < len(before) + margin:
        return manifest.model_copy(update={"trials": [*trials, sweep]}), True
    return promoted, False


def list_result_keys(run: RunView) -> set[tuple[str, str]]:
    """Return (fit digest, score digest) for each score, and (fit digest, "") for the fit."""
    digests = (score.settings.digest for score in run.scores if score.status == "ok")
    return {(run.record.settings.digest, digest) for digest in ("", *digests)}


def _list_record_keys(record: Record) -> set[tuple[str, str]]:
    return list_result_keys(RunView(record, "", record.scores))


def _inherit_settings(
    earlier: TableSettings, new: TableSettings, records: Sequence[Record], inherit: bool
) -> TableSettings:
    """The earlier data sets and methods stay; with `inherit`, so do scores and variants."""
    computed = {digest for record in records for digest in record.score_values}
    protocols = dict(new.protocols)
    for part in protocols.keys() & earlier.protocols.keys() if inherit else ():
        scores = {n: d for n, d in earlier.protocols[part].scores.items() if d in computed}
        update = {"scores": scores | protocols[part].scores}
        protocols[part] = protocols[part].model_copy(update=update)
    variants = inherit_variants(earlier, new) if inherit else new.variants
    return TableSettings(
        choices=earlier.choices | new.choices, protocols=protocols, variants=variants
    )


def _select_runs(records: Sequence[Record], settings: TableSettings) -> list[RunView]:
    choices, best = settings.collect_digests(), dict[tuple[str, str], RunView]()
    for record in _sort_by_frequency(records):
        record_choices = _get_choices(record)
        if any(digest not in choices.get(key, [digest]) for key, digest in record_choices.items()):
            continue
        for part in (part for part in record.parts if part in settings.protocols):
            run = record.select_scores(settings.protocols[part].scores.values(), part)
            if _matches_protocol(run, settings.protocols[part]):
                for key_name in record_choices.keys() - choices.keys():
                    choices[key_name] = {record_choices[key_name]}
                key = (part, record.settings.digest)
                best[key] = max(best[key], run, key=_rank_duplicate) if key in best else run
    return list(best.values())


def _rank_duplicate(run: RunView) -> tuple[bool, int, bool, int]:
    """Of the format-1 records of one fit, prefer the one made for this part and scoring."""
    is_own_part = run.record.parts[0] == run.part
    return run.status == "ok", len(list_result_keys(run)), is_own_part, -len(run.record.scores)


def _matches_protocol(run: RunView, protocol: TableProtocol) -> bool:
    """A run may lack some of the table's scores, but not have another variant instead."""
    if run.record.settings.scaling != protocol.scaling:
        return False
    missing = protocol.scores.keys() - {score.settings.name for score in run.scores}
    if any(each.status == "ok" and each.settings.name in missing for each in run.record.scores):
        return False
    return bool(run.scores or not protocol.scores or not run.record.scores)


def _get_choices(record: Record) -> dict[str, str]:
    return dict(map(get_choice, (record.settings.dataset, record.settings.method)))


def _sort_by_frequency(records: Sequence[Record]) -> list[Record]:
    """Sort the records with the most frequent settings first, and then the oldest."""
    keys = [
        _get_choices(record)
        | {"protocol": str([record.parts[0], record.settings.scaling])}
        | {f"score/{score.settings.name}": score.settings.digest for score in record.scores[::-1]}
        for record in records
    ]
    counts = Counter(item for each in keys for item in each.items())
    maximum = {key: count for (key, _), count in reversed(counts.most_common())}

    def get_priority(index: int) -> tuple[float, str]:
        frequency = min(counts[key, value] / maximum[key] for key, value in keys[index].items())
        return -frequency, records[index].finished

    return [records[index] for index in sorted(range(len(records)), key=get_priority)]
