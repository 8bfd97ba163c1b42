"""Cost and size by generation: the median over the seeds, and their interquartile range."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gpumap.harness.config.models.report import FigureConfig
from gpumap.reporting.entries import NoDataError
from gpumap.reporting.figures.panels import (
    add_shared_legend,
    assign_colors,
    create_panels,
    wrap_titles,
)
from gpumap.reporting.figures.representatives import FigureData, select_successful_runs
from gpumap.reporting.runs import ReportRuns


def draw_convergence(
    runs: pd.DataFrame, config: FigureConfig, context: ReportRuns, artifacts: FigureData
) -> tuple[Figure, str]:
    """A row for each method and dimension: the best cost, and the size of the best mapping."""
    selected = select_successful_runs(config.select_default_dim(runs), "cost")
    rows: dict[tuple[str, int], dict[str, list[pd.DataFrame]]] = {}
    counts, run_count = [], 0
    for (label, dim, dataset), cell in selected.groupby(["label", "dim", "dataset"], sort=False):
        if histories := artifacts.load_histories(cell):
            rows.setdefault((label, dim), {})[dataset] = histories
            counts.append(len(histories))
            run_count += len(cell)
    if not rows:
        raise NoDataError("the store has none of its runs' histories")
    colors = assign_colors(selected["dataset"])
    figure, axes = create_panels(2 * len(rows), 2, (4.8, 2.8))
    for ((label, dim), cells), left, right in zip(rows.items(), axes[::2], axes[1::2], strict=True):
        # A ratio to a cost that is not positive would have the wrong direction.
        is_ratio = all(each["cost"].iloc[0] > 0 for group in cells.values() for each in group)
        normalize = np.divide if is_ratio else np.subtract
        for dataset, group in cells.items():
            costs = [normalize(each["cost"], each["cost"].iloc[0]) for each in group]
            title = context.get_dataset_title(dataset)
            _draw_band(left, group, costs, colors[dataset], title)
            _draw_band(right, group, [each["nodes"] for each in group], colors[dataset], title)
        common = {"title": f"{context.get_method_title(label)}, {dim}-D", "xlabel": "generation"}
        left.set(ylabel=f"best cost {'/' if is_ratio else '-'} first generation's", **common)
        has_nodes = any(each["nodes"].notna().any() for group in cells.values() for each in group)
        right.set(ylabel="nodes in the best mapping", visible=has_nodes, **common)
    wrap_titles(figure)
    add_shared_legend(figure)
    seed_count = " to ".join(map(str, sorted({min(counts), max(counts)})))
    caption = (
        f"Medians over {seed_count} seeds, in bands "
        "from the first to the third quartile. A run that ends early keeps its last value."
        if max(counts) > 1
        else "Each line is one seed."
    )
    if sum(counts) < run_count:
        caption += f" The store has the histories of {sum(counts)} of these {run_count} runs."
    return figure, caption


def _draw_band(
    panel: Any,
    histories: Sequence[pd.DataFrame],
    curves: Sequence[pd.Series],
    color: Any,
    label: str,
) -> None:
    generations = np.unique(np.concatenate([history["gen"] for history in histories]))
    values = [
        np.interp(generations, history["gen"], curve)
        for history, curve in zip(histories, curves, strict=True)
    ]
    lower, median, upper = np.percentile(values, [25, 50, 75], axis=0)
    panel.plot(generations, median, color=color, lw=1.2, label=label)
    panel.fill_between(generations, lower, upper, color=color, alpha=0.18, lw=0)
