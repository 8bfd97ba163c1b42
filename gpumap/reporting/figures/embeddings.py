"""Scatter plots of embeddings, and images of their inverse transforms."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gpumap.harness.config.models.report import FigureConfig
from gpumap.harness.storage.artifacts import EMBEDDING_FILE, INVERSE_FILE, MAPPING_FILE
from gpumap.harness.storage.store import ClassLabels
from gpumap.reporting.entries import NoDataError
from gpumap.reporting.figures.panels import assign_colors, create_panels, wrap_titles
from gpumap.reporting.figures.representatives import (
    FigureData,
    describe_fallbacks,
    select_successful_runs,
)
from gpumap.reporting.runs import ReportRuns

_MAX_LEGEND_ENTRIES = 12


def draw_embeddings(
    runs: pd.DataFrame, config: FigureConfig, context: ReportRuns, artifacts: FigureData
) -> tuple[Figure, str]:
    """The median run of each method: a row of panels for each data set."""
    runs, score = config.select_default_dim(runs), config.score
    dims = config.dim if "dim" in config.model_fields_set else [2]
    if dims not in ([2], [3]):
        raise NoDataError("`dim` must be 2 or 3")
    [dim] = dims
    selected = select_successful_runs(runs, score)
    datasets, methods = selected["dataset"].unique(), selected["label"].unique()
    column_count = len(methods) if len(datasets) > 1 or len(methods) < 4 else 3
    projection = "3d" if dim == 3 else None
    figure, axes = create_panels(
        len(datasets) * len(methods), column_count, (3.2, 3), projection=projection
    )
    representatives = []
    for index, panel in enumerate(axes):
        dataset, method = datasets[index // len(methods)], methods[index % len(methods)]
        cell = selected[(selected["dataset"] == dataset) & (selected["label"] == method)]
        title = f"{context.get_dataset_title(dataset)}: {context.get_method_title(method)}"
        if not (found := artifacts.load_median_artifact(cell, score, EMBEDDING_FILE)):
            panel.set_title(f"{title}\nmissing")
            panel.set_axis_off()
            continue
        run, points, _ = found
        if points.shape[1] != dim:  # as with `unreduced`
            panel.set_title(f"{title}\nnot drawn: it has {points.shape[1]} axes")
            panel.set_axis_off()
            continue
        representatives.append(found)
        artifacts.load_first_artifact(
            cell.loc[[run.Index]], MAPPING_FILE
        )  # copies the formulas to figure_data/
        classes = artifacts.load_class_labels(run)
        outlier_count = _draw_points(panel, points, classes)
        details = f"{score} {cell.loc[run.Index, score]:.3f}, seed {run.seed}{found.label_suffix}"
        panel.set_title(f"{title}\n{details}" + f", {outlier_count} outside" * bool(outlier_count))
        if classes and index % len(methods) == column_count - 1:
            _add_class_legend(panel, classes.names)
    if not representatives:
        raise NoDataError("the store has none of its runs' embeddings")
    wrap_titles(figure)
    caption = f"For each method, the run with the median {score}. Colours are classes."
    return figure, caption + describe_fallbacks(representatives)


def draw_inverse_grid(
    runs: pd.DataFrame, context: ReportRuns, artifacts: FigureData
) -> tuple[Figure, str]:
    """For each set of square images: a grid over the map, and the images that it inverts to."""
    cells = select_successful_runs(runs).sort_values("seed", kind="stable")
    groups = cells.groupby(["dataset", "label"], sort=False)
    found = [
        each for _, cell in groups if (each := artifacts.load_first_artifact(cell, INVERSE_FILE))
    ]
    if not found:
        raise NoDataError("no run has an inverse grid; its method needs `inverse_grid`")
    figure, axes = create_panels(2 * len(found), 2, (4.8, 4.8), xticks=[], yticks=[])
    for (run, (points, rows), _), left, right in zip(found, axes[::2], axes[1::2], strict=True):
        rows = rows.astype(float)
        side, pixels = math.isqrt(len(rows)), math.isqrt(rows.shape[1])
        if pixels**2 != rows.shape[1]:
            raise NoDataError(f"the rows of {run.dataset} are not square images")
        if embedding := artifacts.load_first_artifact(cells.loc[[run.Index]], EMBEDDING_FILE):
            _draw_points(left, embedding.artifact, artifacts.load_class_labels(run))
        left.scatter(*points.T, marker="+", color="black", linewidths=0.8)
        left.set_title(f"{context.get_dataset_title(run.dataset)}: the map, and a grid over it")
        low, high = np.percentile(rows, [1, 99])
        margins = [(0, 0), (0, 0), (1, 1), (1, 1)]
        images = np.pad(rows.reshape(side, side, pixels, pixels), margins, constant_values=low)
        mosaic = images.swapaxes(1, 2).reshape(side * (pixels + 2), -1)
        right.imshow(mosaic, cmap="gray", vmin=low, vmax=high)
        right.set_title("The inverse transform of each +")
    return figure, "The images are arranged as the grid's points are."


def _draw_points(panel: Any, points: np.ndarray, classes: ClassLabels | None) -> int:
    """Draw the points, and return the number of outliers omitted to keep the rest visible."""
    low, high = np.percentile(np.nan_to_num(points), [1, 99], axis=0, method="nearest")
    inside = ((points >= low - (high - low)) & (points <= high + (high - low))).all(axis=1)
    labels = np.array(classes.labels) if classes else np.zeros(len(points), int)
    palette = np.array(list(assign_colors(range(len(classes.names) if classes else 1)).values()))
    # Shuffled, so that no class is drawn over the rest.
    order = np.random.default_rng(0).permutation(np.flatnonzero(inside))
    size = np.clip(5000 / len(points), 2, 12)
    panel.scatter(
        *points[order].T,
        c=palette[labels[order]],
        s=size,
        linewidths=0,
        alpha=0.85,
        rasterized=True,  # vector points would be large, and list each row's class
    )
    if points.shape[1] == 3:
        panel.set(xticklabels=[], yticklabels=[], zticklabels=[])
    else:
        panel.set(xticks=[], yticks=[])
        panel.spines[:].set(visible=True, color="#b4bcc8")
    return int((~inside).sum())


def _add_class_legend(panel: Any, names: list[str]) -> None:
    if len(names) <= _MAX_LEGEND_ENTRIES:
        dots = [
            Line2D([], [], ls="", marker="o", color=each) for each in assign_colors(names).values()
        ]
        panel.legend(dots, names, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0)
