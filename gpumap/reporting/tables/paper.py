"""The paper's layout: a column for each data set, a row for each method and dimension."""

from typing import Any

import pandas as pd

from gpumap.harness.config.models.report import MeasureConfig
from gpumap.reporting import notes
from gpumap.reporting.runs import CELL_COLUMNS, ReportRuns
from gpumap.reporting.statistics import compute_measure_means, summarize_cells
from gpumap.reporting.tables.cells import format_std
from gpumap.reporting.tables.markup import Entry, Table
from gpumap.reporting.tables.pivot import (
    MARKS,
    create_key_entries,
    describe_cell,
    list_key_headings,
    pivot_cells,
)
from gpumap.reporting.tables.published import (
    build_comparison_table,
    compare_with_published,
    describe_disagreement,
    export_comparison,
)

_MISSING = "missing"


def build_paper_tables(runs: ReportRuns) -> tuple[list[Table], dict[str, pd.DataFrame]]:
    """Build Table III and its companions, and the frames of their CSV files, by file name."""
    report, missing_notes = runs.report, list(notes.describe_missing_runs(runs))
    cells = summarize_cells(runs, report)
    frames = {
        "table.csv": runs.prepare_export(cells if runs.has_grid else cells.drop(columns="baseline"))
    }
    comparison = compare_with_published(cells, runs) if report.published else None
    remarks = [*notes.describe_marks(cells, runs), *missing_notes, *notes.describe_departures(runs)]
    tables = [_build_accuracy_table(cells, comparison, runs, remarks, frames["table.csv"])]
    if report.measures:
        means = compute_measure_means(runs.frame, list(report.measures))
        frames["measures.csv"] = frame = runs.prepare_export(means.reset_index())
        if not means.empty:
            tables.append(_build_measures_table(means, report.measures, runs, frame))
    if comparison is not None:
        frames["comparison.csv"] = export_comparison(comparison, runs)
        if not comparison.empty:
            tables.append(build_comparison_table(comparison, runs))
    for table in tables[1:]:
        table.notes.extend(missing_notes)
    return tables, frames


def _build_accuracy_table(
    cells: pd.DataFrame,
    comparison: pd.DataFrame | None,
    runs: ReportRuns,
    remarks: list[str],
    frame: pd.DataFrame,
) -> Table:
    expected = pd.concat([runs.planned[CELL_COLUMNS], runs.frame[CELL_COLUMNS]]).drop_duplicates()
    order = {label: index for index, label in enumerate(runs.variants)}
    all_cells = expected.merge(cells, how="left")
    all_cells = all_cells.assign(
        rank=all_cells["method"].map(runs.rank_method), order=all_cells["label"].map(order)
    ).sort_values(["rank", "method", "order"])
    printed_cells = {
        (cell.dataset, cell.label, cell.dim): cell
        for cell in (() if comparison is None else comparison.itertuples())
    }
    seed_count = all_cells["n"].max()

    def format_entry(cell: Any) -> Entry:
        if pd.isna(cell.n):
            return Entry(_MISSING)
        remark = format_std(cell.std) * runs.report.std
        remark += f" (n={cell.n:.0f})" if cell.n < seed_count else ""
        printed = printed_cells.get((cell.dataset, cell.label, cell.dim))
        details, flags = describe_disagreement(printed) if printed else ((), ())
        return Entry(
            f"{cell.accuracy:.3f}",
            MARKS.get(cell.versus_umap, ""),
            cell.versus_rival == "better",
            remark,
            details=describe_cell(cell, runs) + details,
            flags=flags,
        )

    table = Table(runs.report.title, [], [], remarks, "accuracy", frame)
    return pivot_cells(all_cells, format_entry, table, runs, absent=_MISSING)


def _build_measures_table(
    means: pd.DataFrame, measures: dict[str, MeasureConfig], runs: ReportRuns, frame: pd.DataFrame
) -> Table:
    """A row for each method and dimension, averaged over the data sets that all methods have."""

    def format_entry(value: float, decimals: int) -> Entry:
        return Entry("" if pd.isna(value) else f"{value:.{decimals}f}")

    blocks = []
    for dim, block in means.groupby("dim"):
        method_count = len(block.index.unique("label"))
        complete = block[block.groupby("dataset").transform("size") == method_count]
        blocks.append(
            [
                [*create_key_entries(label, dim, runs), Entry(str(len(cells)))]
                + [
                    format_entry(cells[name].mean(), measure.decimals)
                    for name, measure in measures.items()
                ]
                for label, cells in complete.groupby("label", sort=False)
            ]
        )
    keys = list_key_headings(runs)
    header = [*keys, "Data sets", *(measure.title for measure in measures.values())]
    remarks = ["measures.csv has these for each data set."]
    title = "Means over the data sets"
    return Table(title, header, blocks, remarks, "measures", frame, key_column_count=len(keys))
