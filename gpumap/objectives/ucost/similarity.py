"""UMAP's similarity of two points of an embedding, and the cost built on it, in float64."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from gpumap.compiled import compile_inline, compile_kernel

# log a, b, and the minimum of log q.
_Curve = tuple[float, float, float]


@dataclass(frozen=True)
class Similarity:
    """w = min(1 / (1 + q), maximum), where q = a * distance ** (2 * b)."""

    a: float = 1.929
    b: float = 0.7915
    maximum: float = 1 - 1e-4

    @property
    def min_q(self) -> float:
        return (1 - self.maximum) / self.maximum

    @property
    def min_squared_distance(self) -> float:
        """The squared distance below which the similarity is at its maximum."""
        return (self.min_q / self.a) ** (1 / self.b)

    @property
    def log_curve(self) -> _Curve:
        return math.log(self.a), float(self.b), math.log(self.min_q)


class Edges:
    """A symmetric fuzzy graph's edges, each once."""

    def __init__(self, graph: sparse.spmatrix) -> None:
        upper = sparse.triu(graph, k=1, format="csr").tocoo()
        self.endpoints = np.column_stack([upper.row, upper.col]).astype(np.int32)
        self.weights = v = np.minimum(upper.data.astype(np.float64), 1.0)
        self.total_weight = float(v.sum())
        self.entropy = float(np.sum(xlogy(v, v) + xlogy(1 - v, 1 - v)))


def compute_umap_cost(embedding: np.ndarray, edges: Edges, similarity: Similarity) -> float:
    """The paper's Eq. 4 for an embedding (rows, axes), accurate at any scale."""
    if not np.isfinite(embedding).all():
        return math.inf
    points = np.ascontiguousarray(embedding, dtype=np.float64)
    return 2 * (
        compute_edge_term(points, edges, similarity) + _sum_pairs(points, similarity.log_curve)
    )


def compute_edge_term(embedding: np.ndarray, edges: Edges, similarity: Similarity) -> float:
    """The part of half the cost that depends on the graph."""
    points = np.ascontiguousarray(embedding, dtype=np.float64)
    return edges.entropy + _sum_edges(points, edges.endpoints, edges.weights, similarity.log_curve)


@compile_kernel
def _sum_edges(
    points: np.ndarray, endpoints: np.ndarray, weights: np.ndarray, curve: _Curve
) -> float:
    result = 0.0
    for edge in range(len(endpoints)):
        result += weights[edge] * _compute_log_q(
            points, endpoints[edge, 0], endpoints[edge, 1], curve
        )
    return result


@compile_kernel
def _sum_pairs(points: np.ndarray, curve: _Curve) -> float:
    result = 0.0
    for first in range(len(points)):
        for second in range(first):
            result += math.log1p(math.exp(-_compute_log_q(points, first, second, curve)))
    return result


@compile_inline
def _compute_log_q(points: np.ndarray, first: int, second: int, curve: _Curve) -> float:
    log_a, b, min_log_q = curve
    # The second scale is for distances whose square overflows.
    for scale, log_scale in ((1.0, 0.0), (2.0**-600, 600 * math.log(2.0))):  # noqa: B007
        square = 0.0
        for axis in range(points.shape[1]):
            square += (points[first, axis] * scale - points[second, axis] * scale) ** 2
        if square < math.inf:
            break
    return max(log_a + b * (math.log(square) + 2 * log_scale), min_log_q)
