"""The loss that UMAP's edge and negative sampling really minimizes (Damrich and Hamprecht, 2021).

With q = a * distance**(2b), m negative samples, and graph weights v scaled to sum to 1, it is

    sum over ordered pairs of v * (log(1 + q) + stiffness * distance**2)
    + m/2 * sum over rows of the row's degree * the mean over other rows of log(1 + 1/q)

UMAP's stiffness is 0. The mean is over a fixed sample, so the loss is linear in rows and two
embeddings compare exactly. An embedding is a float32 array (n_axes, n_padded_rows) here.
"""

import numpy as np
from scipy import sparse

from gpumap.compiled.simd import pad_length
from gpumap.objectives.sampled_loss import kernels

# The default of umap-learn.
UMAP_NEGATIVE_SAMPLES = 5.0


class SampledLoss:
    """The loss on `graph`, for the similarity `curve` (a, b), with about `n_pairs` negatives."""

    def __init__(
        self,
        graph: sparse.csr_matrix,
        curve: tuple[float, float],
        rng: np.random.Generator,
        n_pairs: int,
        negative_samples: float = UMAP_NEGATIVE_SAMPLES,
        stiffness: float = 0.0,
    ) -> None:
        self.n_rows = n_rows = graph.shape[0]
        self.curve, self.negative_samples, self.stiffness = curve, negative_samples, stiffness
        edges = sparse.triu(graph, 1).tocoo()
        self.heads, self.tails = edges.row.astype(np.uint32), edges.col.astype(np.uint32)
        self.attraction = np.zeros(pad_length(edges.nnz), np.float32)
        self.attraction[: edges.nnz] = edges.data / edges.data.sum(dtype=np.float64)
        endpoints = np.concatenate([edges.row, edges.col])
        self._degrees = np.bincount(endpoints, np.tile(self.attraction[: edges.nnz], 2), n_rows) / 2
        self._n_shifts = min(n_rows // 2, max(8, n_pairs // n_rows))
        self.resample_negatives(rng)

    def resample_negatives(self, rng: np.random.Generator) -> None:
        """Draw new negative pairs: each row with its successors in a random cyclic permutation."""
        self._permutation = rng.permutation(self.n_rows)
        self._repulsion = np.zeros(pad_length(self.n_rows), np.float32)
        sample_weight = self.negative_samples / (2 * self._n_shifts)
        self._repulsion[: self.n_rows] = self._degrees[self._permutation] * sample_weight

    def __call__(self, points: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient."""
        gradient = np.zeros_like(points)
        edges = self.heads, self.tails, self.attraction
        loss = kernels.accumulate_attraction(points, *edges, *self.curve, self.stiffness, gradient)
        negatives = self._permutation, self._repulsion, self._n_shifts
        loss += kernels.accumulate_repulsion(points, *negatives, *self.curve, gradient)
        return loss, gradient


def pack_points(points: np.ndarray) -> np.ndarray:
    """Convert coordinates (n_rows, n_axes) to the argument of `SampledLoss`."""
    packed = np.zeros((points.shape[1], pad_length(len(points))), np.float32)
    packed[:, : len(points)] = points.T
    return packed
