"""A score against each parameter that a grid varies."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from gpumap.harness.config.models.report import FigureConfig
from gpumap.harness.storage.variants import format_setting
from gpumap.reporting.entries import NoDataError
from gpumap.reporting.figures.panels import (
    add_shared_legend,
    add_text_lines,
    assign_colors,
    create_panels,
    wrap_text,
)
from gpumap.reporting.figures.representatives import select_successful_runs
from gpumap.reporting.runs import ReportRuns

_MAX_LINE_COUNT = 10  # with more, a line is the mean over the other parameters
_MAX_TICK_LENGTH = 20  # longer values are numbered, and listed under the panels


class _Point(NamedTuple):
    line: str
    value: str | None  # None if the method does not read the parameter


def draw_sensitivity(
    runs: pd.DataFrame, config: FigureConfig, context: ReportRuns
) -> tuple[Figure, str]:
    """A panel for each parameter, data set and dimension, and a line for each method."""
    score, selected = config.score, select_successful_runs(runs, config.score)
    if "dim" not in config.model_fields_set:
        selected = selected[selected["dim"] == min(set(selected["dim"]), key=lambda d: (d != 2, d))]
    labels = [label for label in context.variants if label in set(selected["label"])]
    parameters = dict.fromkeys(key for label in labels for key in context.variants[label].varied)
    if not parameters:
        raise NoDataError("no parameter of its runs has several values")
    points = {key: _locate_variants(labels, key, context, pool=False) for key in parameters}
    lines = dict.fromkeys(point.line for each in points.values() for point in each.values())
    if is_pooled := len(lines) > _MAX_LINE_COUNT and len(parameters) > 1:
        points = {key: _locate_variants(labels, key, context, pool=True) for key in parameters}
    colors = assign_colors(point.line for each in points.values() for point in each.values())
    groups = list(selected.groupby(["dataset", "dim"], sort=False))
    figure, axes = create_panels(len(parameters) * len(groups), 2 if len(groups) == 2 else 3)
    panels, keys = iter(axes), list[str]()
    for parameter, located in points.items():
        variants = (context.variants[label].varied for label in labels)
        ticks = _sort_values([each[parameter] for each in variants if parameter in each])
        tick_labels = ticks
        if max(map(len, ticks)) > _MAX_TICK_LENGTH:
            tick_labels = [f"#{number}" for number in range(1, len(ticks) + 1)]
            keys += [f"{parameter} {a}: {b}" for a, b in zip(tick_labels, ticks, strict=True)]
        for (dataset, dim), group in groups:
            panel = next(panels)
            _draw_lines(panel, group, score, located, ticks, colors)
            title = f"{context.get_dataset_title(dataset)}, {dim}-D"
            panel.set(title=title, xlabel=parameter, xlim=(-0.4, len(ticks) - 0.6))
            is_crowded = max(map(len, tick_labels)) * len(ticks) > 32
            style = {"rotation": 40, "ha": "right"} if is_crowded else {}
            step = math.ceil(len(ticks) / 12)
            panel.set_xticks(range(0, len(ticks), step), tick_labels[::step], **style)
    if keys:
        key_text = wrap_text("\n".join(keys), figure.get_figwidth() - 0.5)
        figure.supxlabel(key_text, fontsize="medium", multialignment="left")
        add_text_lines(figure, key_text.count("\n") + 1)
    figure.supylabel(score)
    add_shared_legend(figure)
    return figure, (
        f"Means over the seeds{' and the other parameters' * is_pooled}, with bars of one standard "
        "deviation. Values are evenly spaced. A dashed line is a method that the parameter does "
        "not vary."
    )


def _locate_variants(
    labels: Sequence[str], parameter: str, context: ReportRuns, pool: bool
) -> dict[str, _Point]:
    """Give each label its line, which is named by its other settings unless they are pooled."""
    points = {}
    for label in labels:
        variant = context.variants[label]
        others = {key: value for key, value in variant.varied.items() if key != parameter}
        suffix = "" if pool else replace(variant, varied=others).suffix
        value = format_setting(variant.varied[parameter]) if parameter in variant.varied else None
        points[label] = _Point(context.get_method_title(variant.name) + suffix, value)
    return points


def _sort_values(values: list[Any]) -> list[str]:
    """Numbers are sorted, and anything else keeps the grid's order."""
    if all(isinstance(value, int | float) for value in values):
        values = sorted(values)
    return list(dict.fromkeys(map(format_setting, values)))


def _draw_lines(
    panel: Any,
    runs: pd.DataFrame,
    score: str,
    points: dict[str, _Point],
    ticks: list[str],
    colors: dict[str, Any],
) -> None:
    lines = runs["label"].map({label: point.line for label, point in points.items()})
    positions = runs["label"].map(
        {label: ticks.index(each.value) for label, each in points.items() if each.value is not None}
    )
    for index, (line, values) in enumerate(runs[score].groupby(lines, sort=False)):
        style = {"color": colors[line], "label": line}
        if not (constant := values[positions.isna()]).empty:
            panel.axhline(constant.mean(), ls="--", lw=1.2, **style)
        if (cells := values.groupby(positions)).ngroups:
            mean = cells.mean()
            offset = 0.04 * (index - (lines.nunique() - 1) / 2)  # so that bars do not overlap
            panel.errorbar(
                mean.index + offset, mean, cells.std().fillna(0), fmt="o-", ms=3.5, lw=1.2, **style
            )
