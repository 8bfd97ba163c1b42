"""What a report is made from, whether by `gpumap fit` or by `gpumap.write_report`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gpumap.mapping import Mapping
from gpumap.tables.arrow_types import cast_to_text
from gpumap.tables.table import Batch


@dataclass(frozen=True)
class FrontPoint:
    """One size on the size/loss front.

    Attributes
    ----------
    node_count : int
        The size.
    loss : float or None
        None for a loaded mapping.
    mapping : Mapping or None
        None if the search kept no formulas of this size.
    """

    node_count: int
    loss: float | None
    mapping: Mapping | None


@dataclass(frozen=True)
class ScoringSetup:
    """The space in which a map is scored, and its reference.

    Attributes
    ----------
    compute_matrix : callable
        Takes row indices, and returns those rows in the space where neighbors were found.
    seed : int
        Seeds the sample of rows, UMAP and PCA.
    metric : str
        The distance between rows.
    neighbor_count : int
        UMAP's number of neighbors.
    target : ndarray of shape (n_rows, n_axes) or None
        The embedding that the formulas approximate. None compares the map with UMAP's.
    fidelity : dict or None
        The estimator's `fidelity_`, with the `row_count` of its held-out rows.
    flattened_features : sequence of str
        As in `QualityMetrics`.
    """

    compute_matrix: Callable[[np.ndarray], Any]
    seed: int = 0
    metric: str = "euclidean"
    neighbor_count: int = 15
    target: np.ndarray | None = None
    fidelity: dict[str, float] | None = None
    flattened_features: Sequence[str] = ()


@dataclass(frozen=True)
class ReportInput:
    """A mapping and the rows that it maps.

    Attributes
    ----------
    title : str
        The name of the table.
    mapping : Mapping
        The mapping that the page opens on.
    front : list of FrontPoint
        By increasing size. One of them has `mapping`.
    X : {pandas.DataFrame, ndarray, CSR matrix, AnnData} of shape (n_rows, n_features)
        The features. The page shows their values.
    embedding : ndarray of shape (n_rows, n_axes)
        The coordinates.
    annotations : Batch
        The row numbers, and other columns, of which the page shows numbers and categories.
    label : tuple of (str, list of str) or None
        The label's name and cells, with "" for missing values.
    identifier : tuple of (str, list of str) or None
        The name and the cells of the column that names the rows.
    messages : list of str
        Notes on the data and the fit.
    """

    title: str
    mapping: Mapping
    front: list[FrontPoint]
    X: Any
    embedding: np.ndarray
    annotations: Batch
    label: tuple[str, list[str]] | None
    identifier: tuple[str, list[str]] | None
    messages: list[str]


def take_rows(X: Any, indices: np.ndarray) -> Any:
    """Return the rows of `ReportInput.X` at `indices`."""
    return X.iloc[indices] if hasattr(type(X), "iloc") else X[indices]


def read_identifiers(cells: pa.ChunkedArray) -> list[str]:
    """Return the trimmed text of each cell, or "" for a null."""
    return [cell.strip() for cell in cast_to_text(cells).fill_null("").to_pylist()]


def list_front_points(estimator: Any, convert: Callable[[Mapping], Mapping]) -> list[FrontPoint]:
    """Return the front of a fitted estimator, with `convert` applied to each mapping."""
    default = estimator.mapping_
    if hasattr(estimator, "front_"):
        rows = estimator.front_[["loss", "mapping"]].itertuples(index=False)
        return [FrontPoint(each.n_nodes, float(loss), convert(each)) for loss, each in rows]
    points: list[FrontPoint] = []
    min_loss = np.inf
    for node_count, loss in sorted(zip(*estimator.history_.select("nodes", "cost"), strict=True)):
        if estimator.cost_ < loss < min_loss and node_count < default.n_nodes:
            points.append(FrontPoint(int(node_count), min_loss := float(loss), None))
    return [*points, FrontPoint(default.n_nodes, float(estimator.cost_), convert(default))]


def get_fidelity(estimator: Any) -> dict[str, float] | None:
    """Return `ScoringSetup.fidelity` for a fitted estimator."""
    fidelity = getattr(estimator, "fidelity_", None)
    return fidelity and fidelity | {"row_count": len(estimator.held_back_)}
