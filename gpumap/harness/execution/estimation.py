"""A dry run: the runs that a sweep would execute, and an estimate of their time."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import mean

from gpumap.harness.config.study import Study
from gpumap.harness.execution.planning import plan_runs
from gpumap.harness.execution.resuming import RunState, format_reuse_notes, inspect_runs
from gpumap.harness.execution.run import Run
from gpumap.harness.execution.sharding import select_shard
from gpumap.harness.storage.records import RunView
from gpumap.harness.storage.store import Store
from gpumap.harness.storage.variants import describe_variants


def format_dry_run(study: Study, store: Store) -> str:
    """Tabulate the complete and remaining runs by method. Nothing is written."""
    store.check_ownership()
    all_runs = plan_runs(study)
    runs = select_shard(all_runs, study.config.shard)
    states = inspect_runs(runs, store.load_records(warn=False), store)
    variants = describe_variants(run.setup.method_identity for run in all_runs)
    by_method = defaultdict(list)
    for state in states:
        by_method[variants[state.run.setup.method_identity.digest].label].append(state)
    width = max([20, *map(len, by_method)])
    lines = [f"{'Method':<{width}}{'Done':>7}{'Left':>7}{'Core-hours':>12}  Estimated from"]
    total_seconds, unestimated_count = 0.0, 0
    for name, group in by_method.items():
        remaining_count = sum(not state.is_complete for state in group)
        basis = "its runs here" if any(map(_get_measured_seconds, group)) else "typical times"
        if (seconds := _estimate_remaining_time(group)) is None:
            hours, basis, unestimated_count = "?", "nothing", unestimated_count + remaining_count
        else:
            hours, total_seconds = f"{seconds / 3600:.2f}", total_seconds + seconds
        row = f"{name:<{width}}{len(group) - remaining_count:>7}{remaining_count:>7}{hours:>12}"
        lines.append(row + f"  {basis}" * bool(remaining_count))
    remaining = [state for state in states if not state.is_complete]
    failure_count = sum(bool(view and view.failure) for view in map(_get_view, remaining))
    lines.append(
        f"{study.name}: {len(states) - len(remaining)} of {len(states)} runs are done in "
        f"{store.directory}. Left: {len(remaining)} ({failure_count} failed before), "
        f"about {total_seconds / 3600:.2f} core-hours."
    )
    if unestimated_count:
        lines.append(
            f"That excludes {unestimated_count} runs with no estimate; one finished seed gives one."
        )
    return "\n".join([*lines, *format_reuse_notes(states)])


def _estimate_remaining_time(states: Sequence[RunState]) -> float | None:
    """Use a cell's mean where it has runs, and else the method's model, scaled to its runs."""
    measured = [(s.run, seconds) for s in states if (seconds := _get_measured_seconds(s))]
    remaining = [state for state in states if not state.is_complete]
    if remaining and not measured and not _get_time_model(states[0].run):
        return None
    cells = defaultdict(list)
    for run, seconds in measured:
        cells[_get_cell(run)].append(seconds)
    modeled_seconds = sum(_evaluate_time_model(run) for run, _ in measured)
    scale = sum(seconds for _, seconds in measured) / modeled_seconds if modeled_seconds else 1

    def estimate_seconds(state: RunState) -> float:
        run = state.run
        if state.needs_scores_only and (view := _get_view(state)):
            # A new score is assumed to take as long as the recorded ones.
            return view.seconds.get("score", 0.0)
        if _get_cell(run) in cells:
            return mean(cells[_get_cell(run)])
        return min(scale * _evaluate_time_model(run), run.setup.method.time_limit or math.inf)

    return sum(map(estimate_seconds, remaining))


def _get_view(state: RunState) -> RunView | None:
    return state.run.select_scores(state.record) if state.record else None


def _get_measured_seconds(state: RunState) -> float | None:
    if not (view := _get_view(state)):
        return None
    if view.status == "ok":
        return view.seconds["fit_cpu"] + view.seconds["score"]
    return view.failure.time_limit if state.is_complete and view.failure else None


def _get_cell(run: Run) -> tuple[str, str, int]:
    return run.setup.part, run.data.identity.name, run.dim


def _get_time_model(run: Run) -> list[list[float]]:
    """Return `rough_seconds` with each name's value; [] if one is not a number, such as null."""
    (row_count, feature_count), method = run.data.X.shape, run.setup.method
    values = method.spec | {"rows": row_count, "features": feature_count, "dim": run.dim}
    terms = [
        [values[factor] if isinstance(factor, str) else factor for factor in term]
        for term in method.rough_seconds or ()
    ]
    return terms if all(isinstance(each, int | float) for term in terms for each in term) else []


def _evaluate_time_model(run: Run) -> float:
    terms = _get_time_model(run)
    return sum(math.prod(term) for term in terms) if terms else len(run.data.X)
