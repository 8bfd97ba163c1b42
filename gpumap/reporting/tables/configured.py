"""The tables that a study lists under `report.tables`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from gpumap.harness.config.models.report import TableConfig
from gpumap.reporting.entries import EntryCaller, FunctionError, NoDataError, list_tables
from gpumap.reporting.notes import describe_missing_runs
from gpumap.reporting.runs import CELL_COLUMNS, ReportRuns
from gpumap.reporting.tables.cells import describe_sample, format_std
from gpumap.reporting.tables.markup import Entry, Table

_KINDS = {
    "scores": f"{__name__}.build_score_table",
    "fit_time": f"{__name__}.build_fit_time_table",
    "ranks": "gpumap.reporting.tables.ranks.build_rank_tables",
}


def build_configured_tables(runs: ReportRuns, caller: EntryCaller, directory: Path) -> list[Table]:
    """Build the tables. One whose function cannot run is read from its CSV file in `directory`."""
    tables = []
    for name, config in list_tables(runs).items():
        try:
            result = caller.call_function(config, _KINDS, (pd.DataFrame, Table), runs)
        except FunctionError as reason:
            result = Table(config.title, [], [], [f"Not built: {reason}."])
            with suppress(OSError, ValueError):
                result = _convert_frame(pd.read_csv(directory / f"{name}.csv"), config.title)
                result.notes.append(f"From an earlier report, and not built again: {reason}.")
        except NoDataError as reason:
            if config.kind not in (None, "ranks") or name not in runs.report.tables:
                continue
            result = Table(config.title, [], [], [f"Not built: {reason}."])
        for table in result if isinstance(result, list) else [result]:
            if not isinstance(table, Table):
                table = _convert_frame(pd.DataFrame(table), config.title)
            table.notes.extend(describe_missing_runs(runs, config))
            tables.append(replace(table, name="_".join(filter(None, [name, table.name]))))
    return tables


def build_score_table(runs: pd.DataFrame, config: TableConfig, context: ReportRuns) -> Table:
    """One row for each cell and one column for each of `scores`, with any `printed` values."""
    selected = _add_planned_runs(runs, config, context)
    varies = {key: selected[key].nunique() > 1 for key in CELL_COLUMNS}
    blocks: dict[tuple[str, int], list[list[Entry]]] = {}
    for (dataset, method, label, dim), cell in selected.groupby(CELL_COLUMNS, sort=False):
        name = f"{context.get_dataset_title(dataset)}, " * varies["dataset"]
        name += context.get_method_title(label) + f", {dim}-D" * varies["dim"]
        row = [Entry(name, tags=(("dataset", dataset), ("method", label), ("dim", dim)))]
        for score in config.scores:
            printed = (config.printed or {}).get(method, {}).get(score)
            entry = _create_mean_entry(cell, score, "{:.3f}".format, context)
            remark = "" if printed is None else f" ({printed:.2f})"
            row.append(entry._replace(remark=entry.remark + remark))
        row.append(Entry(str((cell["status"] == "ok").sum())))
        blocks.setdefault((dataset, dim), []).append(row)
    notes = ["The printed value is in brackets."] * (config.printed is not None)
    header = ["Method", *config.scores.values(), "Seeds"]
    frame = _summarize_columns(runs, list(config.scores), context)
    return Table(config.title, header, list(blocks.values()), notes, frame=frame)


def build_fit_time_table(runs: pd.DataFrame, config: TableConfig, context: ReportRuns) -> Table:
    """One row for each method and one column for each data set, smallest first."""
    selected = _add_planned_runs(runs, config, context)
    selected = selected.reindex(columns=list(dict.fromkeys([*selected, "rows"])))
    datasets = selected.sort_values("rows", kind="stable")["dataset"].unique()
    rows = []
    for label, group in selected.groupby("label", sort=False):
        cells = (group[group["dataset"] == name] for name in datasets)
        times = (_create_mean_entry(c, "fit_cpu_seconds", "{:.2f}".format, context) for c in cells)
        rows.append([Entry(context.get_method_title(label), tags=(("method", label),)), *times])
    return Table(
        config.title,
        ["Method", *map(context.get_dataset_title, datasets)],
        [rows],
        ["Seconds of processor time on one core, without imports and compilation."],
        frame=_summarize_columns(runs, ["fit_cpu_seconds"], context),
        column_tags={index: ("dataset", name) for index, name in enumerate(datasets, 1)},
    )


def _add_planned_runs(runs: pd.DataFrame, config: TableConfig, context: ReportRuns) -> pd.DataFrame:
    """Add a row without a status for each planned run that is missing."""
    planned = context.select_rows(config, planned=True)
    if (combined := pd.concat([planned, runs], ignore_index=True)).empty:
        raise NoDataError("the store has none of its runs")
    # The planned rows come first, so the table has the study's order.
    return combined.groupby(list(planned), sort=False, as_index=False).last()


def _create_mean_entry(
    cell: pd.DataFrame, column: str, format_number: Callable[[float], str], context: ReportRuns
) -> Entry:
    if (cell["status"] == "timeout").any():
        return Entry(f"over {cell['time_limit'].max():g} s")
    if column not in cell or cell[column].isna().all():
        return Entry("" if (cell["status"] == "ok").any() else "missing")
    values = cell[column].dropna().astype(float)
    mean, std = values.mean(), values.std()
    return Entry(
        format_number(mean),
        remark=format_std(std, format_number) * context.report.std,
        details=describe_sample(len(values), mean, std, values.min(), values.max()),
    )


def _summarize_columns(runs: pd.DataFrame, columns: list[str], context: ReportRuns) -> pd.DataFrame:
    """Return each cell's number of successful runs, and the means and deviations of `columns`."""
    successful = runs[runs["status"] == "ok"].reindex(columns=[*CELL_COLUMNS, *columns])
    cells = successful.astype(dict.fromkeys(columns, float)).groupby(CELL_COLUMNS, sort=False)
    frames = [cells.size().rename("n"), cells.mean(), cells.std().add_suffix("_std")]
    return context.prepare_export(pd.concat(frames, axis=1).reset_index())


def _convert_frame(frame: pd.DataFrame, title: str) -> Table:
    """Tabulate a user's data frame. An index other than row numbers becomes the first columns."""

    def format_value(value: Any) -> str:
        if not pd.api.types.is_scalar(value):
            return str(value)
        if isinstance(value, float) and 0 < abs(value) < 0.001:
            return f"{value:.1e}"
        return "" if pd.isna(value) else f"{value:.3f}" if isinstance(value, float) else str(value)

    has_index = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    key_count = frame.index.nlevels if has_index else 1
    frame = frame.reset_index(drop=not has_index, allow_duplicates=True)
    names = [name if isinstance(name, tuple) else (name,) for name in frame.columns]
    header = [" ".join(map(str, name)).strip() for name in names]
    frame = frame.set_axis(header, axis=1)
    tag_keys = {"dataset": "dataset", "label": "method", "dim": "dim"}
    rows = []
    for values in frame.itertuples(index=False, name=None) if header else ():
        items = zip(header, map(str, values), strict=True)
        tags = tuple((tag_keys[name], value) for name, value in items if name in tag_keys)
        rows.append([Entry(format_value(value), tags=tags) for value in values])
    return Table(title, header, [rows] * bool(rows), [], frame=frame, key_column_count=key_count)
