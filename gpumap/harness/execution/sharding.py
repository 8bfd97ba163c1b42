"""Dividing a sweep's runs among the jobs of an array."""

from collections.abc import Sequence

from gpumap.harness.execution.run import Run


def select_shard(runs: Sequence[Run], shard: tuple[int, int] | None) -> list[Run]:
    """Return the runs of shard (number, count), numbered from 1, in the order of `runs`.

    The fits are sorted so that those of similar cost are adjacent, and assigned in round-robin
    order. The result depends only on the study, and not on what a store has.
    """
    if shard is None:
        return list(runs)
    number, count = shard
    # A fit that several parts share is in one shard.
    fits = list(dict.fromkeys(run.settings.digest for run in sorted(runs, key=_get_sort_key)))
    selected = set(fits[number - 1 :: count])
    return [run for run in runs if run.settings.digest in selected]


def _get_sort_key(run: Run) -> tuple[str | int, ...]:
    fit = run.settings
    method = (fit.method.name, fit.method.digest, fit.scaling)
    return *method, len(run.data.X), fit.dataset.name, fit.dim, fit.seed
