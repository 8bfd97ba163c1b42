"""Scores against dimension and size, and time against rows."""

import pandas as pd
from matplotlib.figure import Figure

from gpumap.harness.config.models.report import FigureConfig
from gpumap.reporting.figures.panels import (
    add_shared_legend,
    assign_colors,
    create_panels,
    set_log_scale,
    wrap_text,
)
from gpumap.reporting.figures.representatives import (
    select_successful_runs,
)
from gpumap.reporting.runs import ReportRuns


def draw_score_by_dimension(
    runs: pd.DataFrame, config: FigureConfig, context: ReportRuns
) -> tuple[Figure, str]:
    score = config.score
    selected = select_successful_runs(runs, score)
    colors, dims = assign_colors(context.frame["label"]), sorted(set(selected["dim"]))
    figure, axes = create_panels(selected["dataset"].nunique())
    for panel, (dataset, subset) in zip(axes, selected.groupby("dataset", sort=False), strict=True):
        for method, group in subset.groupby("label", sort=False):
            cells = group.groupby("dim")[score]
            mean, spread = cells.mean(), cells.std().fillna(0)
            x = [dims.index(dim) for dim in mean.index]
            panel.plot(
                x, mean, "o-", ms=3.5, color=colors[method], label=context.get_method_title(method)
            )
            panel.fill_between(
                x, mean - spread, mean + spread, color=colors[method], alpha=0.15, lw=0
            )
        panel.set_xticks(range(len(dims)), dims)
        panel.set_title(context.get_dataset_title(dataset))
    figure.supxlabel("dimensions")
    figure.supylabel(score)
    add_shared_legend(figure)
    return figure, "Means over the seeds, in bands of one standard deviation."


def draw_score_by_size(
    runs: pd.DataFrame, config: FigureConfig, context: ReportRuns
) -> tuple[Figure, str]:
    runs, score = config.select_default_dim(runs), config.score
    sized, selected = (
        select_successful_runs(runs, score, "nodes"),
        select_successful_runs(runs, score),
    )
    colors = assign_colors(context.frame["label"])
    figure, axes = create_panels(selected["dataset"].nunique())
    for panel, (dataset, subset) in zip(axes, selected.groupby("dataset", sort=False), strict=True):
        for method, group in subset.groupby("label", sort=False):
            style = {"color": colors[method], "label": context.get_method_title(method)}
            if group["nodes"].isna().all():
                panel.axhline(group[score].mean(), ls="--", lw=1.2, **style)
            else:
                panel.scatter(group["nodes"], group[score], s=14, alpha=0.75, lw=0, **style)
        panel.set(title=context.get_dataset_title(dataset), xlim=(0, 1.08 * sized["nodes"].max()))
    figure.supxlabel("nodes in the mapping")
    figure.supylabel(score)
    add_shared_legend(figure)
    dims = ", ".join(map(str, sorted(set(selected["dim"]))))
    return figure, (
        f"A dot for each run at dim={dims}. A dashed line is the mean of a method that has no "
        "formulas."
    )


def draw_fit_time(runs: pd.DataFrame, context: ReportRuns) -> tuple[Figure, str]:
    select_successful_runs(runs, "fit_cpu_seconds")
    colors = assign_colors(runs["label"])
    figure, [panel] = create_panels(1, size=(7.5, 4.4))
    for index, (method, subset) in enumerate(runs.groupby("label", sort=False)):
        timeouts = subset[subset["status"] == "timeout"]
        times = (
            subset[~subset["rows"].isin(timeouts["rows"])].groupby("rows")["fit_cpu_seconds"].mean()
        )
        title = wrap_text(context.get_method_title(method), 3.2)
        panel.plot(times.dropna(), "o-", ms=4, color=colors[method], label=title)
        if not timeouts.empty:
            limits = timeouts.groupby("rows")["time_limit"].max()
            label = f"{title}: stopped at {limits.max():g} s"
            # Sizes differ, so that two methods that pass the same limit both show.
            style = {"ms": 6 + 3 * index, "mfc": "none", "color": colors[method]}
            panel.plot(limits, "^", label=label, **style)
    for axis_name in "xy":
        set_log_scale(panel, axis_name)
    panel.set(xlabel="rows", ylabel="seconds to fit")
    panel.grid(color="#e6e9ee")
    figure.legend(loc="outside right center")
    return figure, (
        "Processor time on one core, without imports and compilation. A triangle is a run that "
        "passed its time limit."
    )
