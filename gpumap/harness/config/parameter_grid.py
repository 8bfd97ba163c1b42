"""A study's `grid`: several values of the parameters that methods read."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import product
from typing import Any

from omegaconf import OmegaConf

from gpumap.harness.config.composition import ComposedStudy
from gpumap.harness.config.fields import MAX_GRID_POINT_COUNT, Arguments
from gpumap.harness.config.overrides import nest_values
from gpumap.harness.config.validation import ConfigSource
from gpumap.harness.errors import HarnessError

_SECTIONS = ("gp", "umap", "graph", "method_settings")


def collect_grid(content: Arguments, composed: ComposedStudy) -> dict[str, list[Any]]:
    """Return the values of each dotted key. The command line replaces those of the file."""
    grid = {
        key: values
        for key, values in _iter_axes(content)
        if not composed.command_line.has_value(key.split("."))
    } | composed.swept_values
    for key, values in grid.items():
        section, _, rest = key.partition(".")
        is_known = section in _SECTIONS and ("." in rest if section == "method_settings" else rest)
        if key != "n_neighbors" and not is_known:
            raise HarnessError(
                f"{key} cannot have several values; a grid varies n_neighbors, gp.KEY, umap.KEY, "
                "graph.KEY or method_settings.NAME.KEY. Quote a value that contains a comma."
            )
        if not (isinstance(values, list) and values):
            raise HarnessError(f"grid: {key} must be a list of at least one value, got {values!r}")
    if (point_count := math.prod(map(len, grid.values()))) > MAX_GRID_POINT_COUNT:
        raise HarnessError(
            f"the grid has {point_count:,} points; the limit is {MAX_GRID_POINT_COUNT:,}"
        )
    return grid


def iter_grid_points(
    grid: dict[str, list[Any]], composed: ComposedStudy
) -> Iterator[ComposedStudy]:
    """Yield the study as it is with each combination of values as its only overrides."""
    for values in product(*grid.values()) if grid else ():
        point, config = dict(zip(grid, values, strict=True)), deepcopy(composed.config)
        for key, value in point.items():
            OmegaConf.update(config, key, value, force_add=True)
        source = ConfigSource("grid", nest_values(point.items()))
        yield replace(composed, config=config, command_line=source)


def _iter_axes(content: Arguments, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Keys may be dotted or nested. A null removes an inherited key."""
    for key, value in content.items():
        if isinstance(value, dict):
            yield from _iter_axes(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}", value
