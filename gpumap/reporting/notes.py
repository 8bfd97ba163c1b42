"""The notes under a table or figure."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from gpumap.harness.config.builtins import IDENTITY_DEFAULTS
from gpumap.harness.config.models.report import EntryConfig
from gpumap.harness.storage.identity import BUILTIN_KEY
from gpumap.harness.storage.variants import format_setting
from gpumap.reporting.runs import RUN_COLUMNS, ReportRuns


def describe_marks(cells: pd.DataFrame, runs: ReportRuns) -> Iterator[str]:
    if cells.empty:
        return
    report = runs.report
    minimum, maximum = cells["n"].min(), cells["n"].max()
    seeds = f"Mean accuracy over {maximum} seed{'s' * int(maximum > 1)}"
    yield seeds + ("." if minimum == maximum else ", or over n where a cell says so.")
    if report.std and maximum > 1:
        yield "After ± is the standard deviation over the seeds."
    baseline, rivals = (report.baseline or "").upper(), map(str.upper, report.rivals)
    marks = {
        "p_value": f"a + or - means significantly better or worse than {baseline}",
        "p_rival": f"bold is the significantly better of {' and '.join(rivals)}",
    }
    if text := "; ".join(meaning for test, meaning in marks.items() if cells[test].notna().any()):
        yield (
            f"{text[0].upper()}{text[1:]} (two-sided Mann-Whitney U test at {report.alpha}; "
            "cells with under 4 seeds are untested)."
        )
        if len(labels := runs.list_labels(report.baseline or "")) > 1:
            yield (
                f"Each row is tested against the first variant of {baseline} that agrees with its "
                f"settings, and the other variants of {baseline} against {labels[0]}."
            )
    elif report.baseline in set(cells["method"]):
        yield "Nothing is tested: that takes at least 4 seeds of both methods."
    elif baseline:
        yield f"Nothing is tested: there are no runs of the baseline, {baseline} (report.baseline)."


def describe_missing_runs(runs: ReportRuns, entry: EntryConfig | None = None) -> Iterator[str]:
    """Count the failed and the missing runs and scores, among those that `entry` selects."""
    recorded, planned = runs.select_rows(entry), runs.select_rows(entry, planned=True)
    if failure_count := recorded["status"].isin(["failed", "crashed"]).sum():
        yield f"Failed runs, left out of the means: {failure_count}. See runs.csv."
    if timeout_count := (recorded["status"] == "timeout").sum():
        yield f"Runs stopped at their time limit, left out of the means: {timeout_count}."
    is_recorded = planned.set_index(RUN_COLUMNS).index.isin(recorded.set_index(RUN_COLUMNS).index)
    if missing_count := (~is_recorded).sum():
        yield f"Incomplete: {missing_count} of {len(planned)} planned runs are missing."
    for part, protocol in (runs.sweep.settings.protocols if runs.sweep else {}).items():
        successful = recorded[(recorded["status"] == "ok") & (recorded["part"] == part)]
        for score, count in successful.reindex(columns=list(protocol.scores)).isna().sum().items():
            if count:
                yield f"Runs without the score {score}, left out of its means: {count}."


def describe_departures(runs: ReportRuns) -> Iterator[str]:
    """List where the runs' data and settings differ from the paper's."""
    report = runs.report
    methods = {each.digest: each for each in (view.record.settings.method for view in runs.views)}
    methods_by_change = defaultdict[str, dict[str, None]](dict)
    for method in sorted(methods.values(), key=lambda method: method.name):
        if method.parameters.get("like", method.name) not in report.printed_methods:
            continue
        estimator, printed_settings = method.parameters["estimator"], report.printed_settings
        if estimator.get(BUILTIN_KEY) == "GPUMAP":
            # The paper's method has each later parameter at the value that equals its absence.
            printed_settings = IDENTITY_DEFAULTS["GPUMAP"] | printed_settings
            if method.name in ("ucost", "nrmse"):
                printed_settings["fitness"] = method.name
        for key, printed in printed_settings.items():
            actual = estimator.get(key, printed)
            labels = runs.list_labels(method.name)
            # A label already states the settings that the grid varies.
            if actual != printed and key not in runs.variants[labels[0]].varied:
                change = f"{key} is {format_setting(actual)}"
                change += "" if printed is None else f", not {format_setting(printed)}"
                methods_by_change[change][method.name.upper()] = None
    changes = [f"{change} ({', '.join(names)})" for change, names in methods_by_change.items()]
    protocol = {}
    for view in runs.views[:1]:
        accuracy = (each.settings for each in view.scores if each.settings.name == "accuracy")
        protocol = {key: value for score in accuracy for key, value in score.parameters.items()}
        protocol["scaling"] = view.record.settings.scaling
    for key, printed in report.printed_protocol.items():
        if protocol.get(key, printed) != printed:
            changes.append(f"{key} is {protocol[key]}, not {printed}")
    for name, data in sorted(runs.datasets.items()):
        if (printed := report.printed_rows.get(name, data.rows)) != data.rows:
            changes.append(f"{name} has {data.rows} rows, not {printed}")
        if data.differs:
            yield (
                f"† This copy of {name} differs from the reference copy in its values or their "
                "order. It counts as a data set of its own and is not compared with the paper."
            )
    if changes:
        yield f"Departures from the paper's text: {'; '.join(changes)}."
    yield from report.notes
