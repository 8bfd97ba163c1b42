"""The comparison of a table's cells with the paper's printed values."""

from typing import Any

import pandas as pd

from gpumap.harness.config.paths import EXPERIMENTS_DIRECTORY
from gpumap.reporting.runs import CELL_COLUMNS, ReportRuns
from gpumap.reporting.statistics import MIN_SEED_COUNT, summarize_cells
from gpumap.reporting.tables.markup import Details, Entry, Table
from gpumap.reporting.tables.pivot import MARKS, describe_cell, pivot_cells

# The printed marks are tests against UMAP, whatever the study's own baseline and level.
_PUBLISHED_TEST = {"baseline": "umap", "alpha": 0.05}
_ROUNDING_ERROR = 0.0005  # of a printed value
_KEYS = ["dataset", "method", "dim"]


def compare_with_published(cells: pd.DataFrame, runs: ReportRuns) -> pd.DataFrame:
    """Select the cells that have a printed value, and add that value and where they disagree."""
    if _has_other_test(runs):
        cells = summarize_cells(runs, runs.report.model_copy(update=_PUBLISHED_TEST))
    comparable = [name for name, data in runs.datasets.items() if not data.differs]
    published = pd.read_csv(EXPERIMENTS_DIRECTORY / str(runs.report.published))
    printed = published[[*_KEYS, "accuracy", "versus_umap"]].rename(
        columns={"accuracy": "printed", "versus_umap": "printed_versus_umap"}
    )
    cells = cells[cells["dataset"].isin(comparable)].merge(printed, on=_KEYS)
    is_tested = (cells["versus_umap"] != "untested") & cells["printed_versus_umap"].notna()
    is_inside = cells["printed"].between(
        cells["min"] - _ROUNDING_ERROR, cells["max"] + _ROUNDING_ERROR
    )
    return cells.assign(
        difference=cells["accuracy"] - cells["printed"],
        mark_tested=is_tested,
        mark_differs=is_tested & (cells["versus_umap"] != cells["printed_versus_umap"]),
        outside_range=~is_inside & cells["printed"].notna() & (cells["n"] >= MIN_SEED_COUNT),
    )


def export_comparison(comparison: pd.DataFrame, runs: ReportRuns) -> pd.DataFrame:
    columns = ["n", "accuracy", "versus_umap", "printed", "printed_versus_umap", "difference"]
    return runs.prepare_export(comparison[[*CELL_COLUMNS, *columns]])


def describe_disagreement(cell: Any) -> tuple[Details, tuple[str, ...]]:
    """Return the details and flags of a row of `compare_with_published`."""
    printed = f"{cell.printed:.3f}{MARKS.get(cell.printed_versus_umap, '')}"
    details = [("Printed", printed), ("Ours minus printed", f"{cell.difference:+z.3f}")]
    if cell.mark_differs:
        marks = (MARKS.get(each, "none") for each in (cell.versus_umap, cell.printed_versus_umap))
        details.append(("The mark differs", "ours {}, printed {}".format(*marks)))
    if cell.outside_range:
        details.append(("The value differs", "printed is outside our range"))
    return tuple(details), ("mark",) * cell.mark_differs + ("value",) * cell.outside_range


def build_comparison_table(comparison: pd.DataFrame, runs: ReportRuns) -> Table:
    def format_entry(cell: Any) -> Entry:
        details, flags = describe_disagreement(cell)
        return Entry(
            f"{cell.accuracy:.3f}",
            MARKS.get(cell.versus_umap, ""),
            remark=f" ({dict(details)['Printed']})",
            details=describe_cell(cell, runs) + details,
            flags=flags,
        )

    notes = [
        "The printed value is in brackets. Cells without a legible printed value are left out.",
        *["These marks are against UMAP at 0.05, as in the paper."] * _has_other_test(runs),
        *(_describe_agreement(cells, runs) for _, cells in comparison.groupby("label", sort=False)),
    ]
    if tested_count := comparison["mark_tested"].sum():
        notes.append(
            "Cells whose mark, or lack of one, differs from the printed one: "
            f"{comparison['mark_differs'].sum()} of {tested_count}."
        )
    frame = export_comparison(comparison, runs)
    table = Table("Ours beside the printed values", [], [], notes, "comparison", frame)
    return pivot_cells(comparison, format_entry, table, runs)


def _has_other_test(runs: ReportRuns) -> bool:
    return not _PUBLISHED_TEST.items() <= dict(runs.report).items()


def _describe_agreement(cells: pd.DataFrame, runs: ReportRuns) -> str:
    """Describe how one method's cells differ from the printed ones."""
    differences, label = cells["difference"], cells["label"].iloc[0]
    lowest, highest = (
        f"{cell.difference:+z.3f} ({runs.get_dataset_title(cell.dataset)}, {cell.dim}-D)"
        for cell in cells.loc[[differences.idxmin(), differences.idxmax()]].itertuples()
    )
    text = (
        f"{label if runs.has_grid else label.upper()}, ours minus printed: "
        f"mean {differences.mean():+z.3f}, mean absolute {differences.abs().mean():.3f}"
    )
    text += f", from {lowest} to {highest}." if len(cells) > 1 else "."
    marked = cells[cells["printed_versus_umap"].isin(MARKS) & cells["mark_tested"]]
    if not marked.empty:
        text += f" Printed marks reproduced: {(~marked['mark_differs']).sum()} of {len(marked)}."
    return text
