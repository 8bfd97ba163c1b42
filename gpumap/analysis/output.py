"""The output that `fit` and `transform` share: the coordinate table and the read summary."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpumap.tables.table import Table
from gpumap.utils.formatting import format_count


def get_output_names(axis_names: Sequence[str], passthrough_names: Sequence[str]) -> list[str]:
    """Concatenate the names, adding "_input" to a passthrough name that equals an axis name."""
    names = list(axis_names)
    for name in passthrough_names:
        if name in axis_names:
            while name in names or name in passthrough_names:
                name += "_input"
        names.append(name)
    return names


def append_passthrough_columns(
    coordinates: np.ndarray, axis_names: Sequence[str], passthrough: pa.Table
) -> pa.Table:
    """Build the output table.

    Parameters
    ----------
    coordinates : ndarray of shape (n_rows, n_axes)
        A row with any non-finite value gets null coordinates.
    axis_names : sequence of str of length n_axes
        The names of the coordinate columns.
    passthrough : pyarrow.Table of shape (n_rows, n_passthrough)
        The columns to copy.

    Returns
    -------
    pyarrow.Table of shape (n_rows, n_axes + n_passthrough)
        The coordinates, then the passthrough columns.
    """
    names = get_output_names(axis_names, passthrough.column_names)
    null_mask = ~np.isfinite(coordinates).all(axis=1)
    axes = [pa.array(axis, mask=null_mask) for axis in coordinates.T]
    return pa.table([*axes, *passthrough.columns], names)


def format_read_summary(path: Path, table: Table, row_count: int) -> str:
    """Describe how the file at `path` was read, after the batches of `table` are consumed."""
    summary = f"Read {format_count(row_count, 'row')} from {path.name} ({table.description})"
    if table.empty_row_count:
        summary += f"; skipped {format_count(table.empty_row_count, 'empty row')}"
    return f"{summary}."
