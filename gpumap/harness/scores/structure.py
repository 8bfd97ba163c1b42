"""Scores that compare an embedding with the scaled rows `X`, and ignore the labels."""

import numpy as np
from sklearn.manifold import trustworthiness

from gpumap.metrics import compute_distinct_fraction, compute_neighbor_recall


def score_trustworthiness(
    embedding: np.ndarray, labels: np.ndarray, seed: int, X: np.ndarray, n_neighbors: int
) -> float:
    return float(trustworthiness(X, embedding, n_neighbors=n_neighbors))


def score_neighbor_recall(
    embedding: np.ndarray, labels: np.ndarray, seed: int, X: np.ndarray, n_neighbors: int
) -> float:
    return compute_neighbor_recall(X, embedding, n_neighbors)


def score_distinct_points(
    embedding: np.ndarray, labels: np.ndarray, seed: int, X: np.ndarray
) -> float:
    return compute_distinct_fraction(X, embedding)
