"""The scatter plot of a map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gpumap.mapping.explanations.groups import read_row_values
from gpumap.plotting.common import create_axes, format_label, get_mapping

# Numbers with at most this many distinct values are classes, if they are integers.
_MAX_INTEGER_CLASSES = 10
_COLORS = [colormaps["tab10"](index) for index in range(10)]
_MARKERS = "o^sD"
_GRAY = "0.75"
_LEGEND_ROWS = 21


def plot_embedding(
    model: Any,
    X: Any = None,
    *,
    color: Any = None,
    components: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a map as a scatter plot with equal scales.

    Parameters
    ----------
    model : CompactGPUMAP, GPUMAP or Mapping
        A fitted estimator, or a mapping.
    X : table of shape (n_rows, n_features), default=None
        Raw rows. The default is the estimator's training rows; a mapping needs X.
    color : array-like of shape (n_rows,) or str, default=None
        A value for each row, or the name of a column of X. Numbers get a color bar, unless they are
        at most 10 distinct integers. Other values get a legend of the 40 most frequent.
    components : sequence of int, default=None
        The indices, from 0, of one or two axes to draw; by default the first two. With one, rows
        are spread vertically at random.
    ax : matplotlib.axes.Axes, default=None
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.
    """
    mapping = get_mapping(model)
    if X is None and model is mapping:
        raise ValueError("a Mapping holds no rows; pass X")
    embedding = model.embedding_ if X is None else model.transform(X)
    names = mapping.axis_names
    indices = list(range(min(2, len(names))) if components is None else components)
    if len(indices) not in (1, 2) or not all(index in range(len(names)) for index in indices):
        raise ValueError(
            f"components must be 1 or 2 indices from 0 to {len(names) - 1}, got {components}"
        )
    points, rng = np.asarray(embedding)[:, indices], np.random.default_rng(0)
    values = None if color is None else read_row_values(X, color, len(points), "color")
    ax = ax or create_axes()
    ax.set_xlabel(names[indices[0]])
    if len(indices) == 1:
        points = np.column_stack([points, rng.random(len(points))])
        ax.set(yticks=[], ylabel="random offset")
    else:
        ax.set_ylabel(names[indices[1]])
        ax.set_aspect("equal", adjustable="datalim")
    if len(names) > len(indices):
        ax.set_title(f"{len(indices)} of {len(names)} axes", loc="right", fontsize="small")
    size = float(np.clip(12_000 / max(len(points), 1), 1, 22))
    style: dict[str, Any] = {
        "s": size,
        "linewidths": 0,
        "alpha": 0.8,
        "rasterized": len(points) > 10_000,
    }
    if values is None:
        ax.scatter(*points.T, **style)
        return ax
    title = color if isinstance(color, str) else values.name
    draw = _draw_numbers if _is_continuous(values) else _draw_classes
    # In random order, so that no class covers the others.
    order = rng.permutation(len(points))
    draw(ax, points[order], values.iloc[order], "" if title is None else format_label(title), style)
    return ax


def _is_continuous(values: pd.Series) -> bool:
    if values.dtype.kind not in "iuf":
        return False
    return values.nunique() > _MAX_INTEGER_CLASSES or bool((values.dropna() % 1 != 0).any())


def _draw_numbers(
    ax: Axes, points: np.ndarray, values: pd.Series, title: str, style: dict[str, Any]
) -> None:
    numbers = values.to_numpy(float, na_value=np.nan)
    if not (is_finite := np.isfinite(numbers)).all():
        label = f"missing ({(~is_finite).sum():,})"
        ax.legend([ax.scatter(*points[~is_finite].T, color=_GRAY, **style)], [label])
    collection = ax.scatter(
        points[is_finite, 0], points[is_finite, 1], c=numbers[is_finite], **style
    )
    ax.figure.colorbar(collection, ax=ax, label=title)


def _draw_classes(
    ax: Axes, points: np.ndarray, values: pd.Series, title: str, style: dict[str, Any]
) -> None:
    codes, classes = values.factorize(sort=True)
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    listed = np.sort(np.argsort(-counts, kind="stable")[: len(_COLORS) * len(_MARKERS)])
    ranks = np.full(len(classes) + 1, -1)
    ranks[listed] = np.arange(len(listed))
    ranks = ranks[codes]
    entries: list[tuple[str, Any, str]] = [
        (format_label(classes[code]), _COLORS[rank % len(_COLORS)], _MARKERS[rank // len(_COLORS)])
        for rank, code in enumerate(listed)
    ]
    for name, mask in (("other", (ranks < 0) & (codes >= 0)), ("missing", codes < 0)):
        if mask.any():
            marker = "X" if name == "missing" else "P"
            ax.scatter(*points[mask].T, color=_GRAY, marker=marker, **style)
            entries.append((f"{name} ({mask.sum():,})", _GRAY, marker))
    for index, marker in enumerate(_MARKERS):
        if (mask := ranks // len(_COLORS) == index).any():
            colors = np.array(_COLORS)[ranks[mask] % len(_COLORS)]
            ax.scatter(points[mask, 0], points[mask, 1], c=colors, marker=marker, **style)
    ax.legend(
        [Line2D([], [], color=color, marker=marker, linestyle="") for _, color, marker in entries],
        [label for label, *_ in entries],
        title=title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        ncols=-(-len(entries) // _LEGEND_ROWS),
    )
