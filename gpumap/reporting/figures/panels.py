"""What figures have in common: a grid of panels, colors, and text wrapping."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

from matplotlib import colormaps, ticker
from matplotlib.figure import Figure

CHARACTER_INCHES, _LINE_INCHES = 0.075, 0.155  # of 9-point text


def create_panels(
    panel_count: int, column_count: int = 3, size: tuple[float, float] = (3.2, 2.6), **options: Any
) -> tuple[Figure, list[Any]]:
    column_count = min(panel_count, column_count)
    row_count = math.ceil(panel_count / column_count)
    width, height = max(size[0] * column_count, 5), max(size[1] * row_count + 0.4, 3.4)
    figure = Figure((width, height), layout="constrained")
    axes = [
        figure.add_subplot(row_count, column_count, index + 1, **options)
        for index in range(panel_count)
    ]
    return figure, axes


def assign_colors(names: Iterable[Any]) -> dict[Any, Any]:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > 20:
        palette = colormaps["turbo"].resampled(len(distinct))
    else:
        palette = colormaps["tab10" if len(distinct) <= 10 else "tab20"]
    return {name: palette(index) for index, name in enumerate(distinct)}


def add_shared_legend(figure: Figure) -> None:
    handles: dict[str, Any] = {}
    for axes in figure.axes:
        artists, labels = axes.get_legend_handles_labels()
        handles |= dict(zip(labels, artists, strict=True))
    labels = [wrap_text(label, figure.get_figwidth() - 0.65) for label in handles]
    column_inches = 0.65 + 0.07 * max(map(len, handles))
    column_count = max(1, min(len(handles), 6, int(figure.get_figwidth() / column_inches)))
    figure.legend(handles.values(), labels, loc="outside upper center", ncols=column_count)
    extra_row_count = math.ceil(len(handles) / column_count) - 1
    extra_row_count += sum(label.count("\n") for label in labels)
    figure.set_figheight(figure.get_figheight() + 0.19 * extra_row_count)


def wrap_text(text: str, inches: float) -> str:
    """Wrap each line of `text`, such as the label of a grid's variant, to a width."""
    width = int(inches / CHARACTER_INCHES)
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())


def wrap_titles(figure: Figure) -> None:
    """Wrap each panel's title to its width, and make the figure taller by the added lines."""
    row_count, column_count = figure.axes[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    added_line_count = 0
    for panel in figure.axes:
        title = panel.get_title()
        panel.set_title(wrapped := wrap_text(title, figure.get_figwidth() / column_count))
        added_line_count = max(added_line_count, wrapped.count("\n") - title.count("\n"))
    add_text_lines(figure, row_count * added_line_count)


def add_text_lines(figure: Figure, line_count: int) -> None:
    figure.set_figheight(figure.get_figheight() + line_count * _LINE_INCHES)


def set_log_scale(axes: Any, axis_name: str) -> None:
    """Use a log scale, labeled with plain numbers at 1, 2 and 5."""
    axes.set(**{f"{axis_name}scale": "log"})
    axis = getattr(axes, f"{axis_name}axis")
    low, high = axis.get_data_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1,) if high > 500 * low else (1, 2, 5)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
    axis.set_minor_formatter(ticker.NullFormatter())
