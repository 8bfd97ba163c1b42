"""Arranging cells with a column for each data set, and a row for each method and dimension."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from gpumap.reporting.runs import ReportRuns
from gpumap.reporting.tables.cells import describe_sample, format_p_value
from gpumap.reporting.tables.markup import Details, Entry, Table

MARKS = {"better": "+", "worse": "-"}


def pivot_cells(
    cells: pd.DataFrame,
    format_entry: Callable[[Any], Entry],
    table: Table,
    runs: ReportRuns,
    absent: str = "",
) -> Table:
    """Return `table` with the header and rows of `cells`."""
    datasets, keys = sorted(set(cells["dataset"])), list_key_headings(runs)
    blocks = []
    for dim, block in cells.groupby("dim"):
        rows = []
        for label, row in block.groupby("label", sort=False):
            entries = {cell.dataset: format_entry(cell) for cell in row.itertuples()}
            values = (entries.get(name, Entry(absent)) for name in datasets)
            rows.append([*create_key_entries(label, dim, runs), *values])
        blocks.append(rows)
    return replace(
        table,
        header=[*keys, *map(runs.get_dataset_title, datasets)],
        blocks=blocks,
        key_column_count=len(keys),
        column_tags={index: ("dataset", name) for index, name in enumerate(datasets, len(keys))},
    )


def list_key_headings(runs: ReportRuns) -> list[str]:
    return ["Method", "Dim"] if runs.has_grid else ["Method"]


def create_key_entries(label: str, dim: int, runs: ReportRuns) -> list[Entry]:
    """The paper appends the dimension to the name, which a variant's settings leave no room for."""
    tags = (("method", label), ("dim", dim))
    if runs.has_grid:
        return [Entry(runs.get_method_title(label), tags=tags), Entry(str(dim))]
    return [Entry(f"{label.upper()}{dim}", tags=tags)]


def describe_cell(cell: Any, runs: ReportRuns) -> Details:
    """List the statistics of a row of `summarize_cells`."""
    details = describe_sample(cell.n, cell.accuracy, cell.std, cell.min, cell.max)
    if not pd.isna(cell.p_value):
        verdict = "no significant difference" if cell.versus_umap == "same" else cell.versus_umap
        details += (
            (f"Against {runs.get_method_title(cell.baseline)}", verdict),
            ("p-value", f"{format_p_value(cell.p_value)} (Holm: {format_p_value(cell.p_holm)})"),
            ("Effect size (Cliff's δ)", f"{cell.effect_size:+z.2f}"),
        )
    if not pd.isna(cell.p_rival):
        [rival] = set(runs.report.rivals) - {cell.method} or {cell.method}
        details += (
            (f"p-value against {runs.get_method_title(rival)}", format_p_value(cell.p_rival)),
        )
    return details
