"""The bar chart of the columns' contributions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpumap.mapping.explanations.contributions import average_contributions
from gpumap.mapping.explanations.graph import FormulaGraph
from gpumap.mapping.explanations.row import convert_to_table
from gpumap.mapping.inputs import read_used_columns
from gpumap.plotting.common import create_axes, format_label, get_mapping
from gpumap.utils.formatting import format_count

# More axes than there are colors would be unreadable.
_MAX_AXES = 10


def plot_contributions(
    model: Any, X: Any, *, max_features: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw the largest contributions to the position of a row, or to the centroid of several.

    Parameters
    ----------
    model : CompactGPUMAP, GPUMAP or Mapping
        A fitted estimator, or a mapping. Up to 10 axes are drawn.
    X : row or table
        One row, as for `Mapping.explain_row`, or the rows of a group.
    max_features : int, default=10
        The number of columns to list. The others are drawn as their sum.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The plot, with a bar for each column and axis.
    """
    if max_features < 1:
        raise ValueError(f"max_features must be at least 1, got {max_features}")
    mapping = get_mapping(model)
    # As in its `transform`, an estimator gets the output of any earlier pipeline steps.
    mapping = mapping if model is mapping else mapping.assume_preprocessed()
    values = read_used_columns(mapping, convert_to_table(X))
    means, row_count = average_contributions(FormulaGraph(mapping), values, "X")
    sizes = np.hypot.reduce(means, initial=0)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    listed, others = order[:max_features], order[max_features:]
    labels, lengths = [format_label(mapping.features_used[i]) for i in listed], means[:, listed]
    if len(others):
        labels.append(format_count(len(others), "other column"))
        lengths = np.column_stack([lengths, means[:, others].sum(axis=1)])
    names = mapping.axis_names[:_MAX_AXES]
    ax = ax or create_axes(height=1.4 + len(labels) * (0.15 + 0.1 * len(names)))
    positions, height = np.arange(len(labels)), 0.8 / len(names)
    for index, name in enumerate(names):
        ax.barh(positions - 0.4 + (index + 0.5) * height, lengths[index], height, label=name)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(positions, labels)
    ax.yaxis.set_inverted(True)
    subject = "contribution" if row_count == 1 else f"mean contribution over {row_count:,} rows"
    ax.set_xlabel(f"{subject}, in the map's units")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
