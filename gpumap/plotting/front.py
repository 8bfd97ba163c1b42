"""The plot of the trade-off between size and loss."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from gpumap.plotting.common import create_axes


def plot_front(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the loss of each size in `front_`, and mark the default.

    Parameters
    ----------
    model : CompactGPUMAP or GPUMAP
        A fitted estimator; `GPUMAP` needs `selection="nsga2"`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.
    """
    if (front := getattr(model, "front_", None)) is None:
        raise ValueError(
            "model must be a fitted CompactGPUMAP, or GPUMAP with selection='nsga2', which have "
            f"front_; got {type(model).__name__}"
        )
    ax, default = ax or create_axes(height=4), front[front["default"]]
    ax.plot(front["nodes"], front["loss"], marker="o", markersize=4, drawstyle="steps-post")
    label = f"default: {default['nodes'].iloc[0]:,} nodes"
    ax.plot(default["nodes"], default["loss"], "*", markersize=15, color="C1", label=label)
    ax.set(xscale="log", xlabel="nodes", ylabel="loss (lower is better)")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.legend(frameon=False, loc="upper right")
    return ax
