"""Classification accuracy on an embedding."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def compute_forest_accuracy(
    embedding: np.ndarray, labels: np.ndarray, seed: int, n_trees: int, n_folds: int
) -> float:
    """Cross-validate a seeded random forest on stratified, unshuffled folds."""
    forest = RandomForestClassifier(n_trees, random_state=seed)
    # Checking the same parameters again for every tree is slow.
    with config_context(skip_parameter_validation=True, assume_finite=True):
        scores = cross_val_score(
            forest,
            standardize_axes(embedding),
            labels,
            cv=StratifiedKFold(n_folds),
            error_score="raise",
        )
    return float(scores.mean())


def compute_classifier_accuracy(
    embedding: np.ndarray, labels: np.ndarray, seed: int, classifier: Any, n_folds: int
) -> float:
    """Cross-validate `classifier` on the unstandardized embedding."""
    if "random_state" in classifier.get_params():
        classifier.set_params(random_state=seed)
    folds = StratifiedKFold(n_folds)
    return cross_val_score(classifier, embedding, labels, cv=folds, error_score="raise").mean()


def compute_held_out_accuracy(
    embedding: np.ndarray,
    labels: np.ndarray,
    seed: int,
    place: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    share: float,
    n_trees: int,
) -> float:
    """Score a forest on the fraction `share` of the rows, held out from it and from the method."""
    indices = np.arange(len(labels))
    split = train_test_split(indices, test_size=share, random_state=seed, stratify=labels)
    train_indices, test_indices = map(np.sort, split)
    coordinates = standardize_axes(np.concatenate(place(train_indices, test_indices)))
    train, test = np.split(coordinates, [len(train_indices)])
    forest = RandomForestClassifier(n_trees, random_state=seed).fit(train, labels[train_indices])
    return float(forest.score(test, labels[test_indices]))


def standardize_axes(embedding: np.ndarray) -> np.ndarray:
    """Center and rescale each axis, so that its values stay distinct in a forest's float32."""
    points = np.array(embedding, dtype=np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        for axis in points.T:
            axis -= np.median(axis)
            if axis.any():
                axis /= np.median(np.abs(axis[axis != 0]))
    if np.isnan(points).any():
        raise ValueError("the embedding has a NaN or is mostly infinite, and cannot be scored")
    return points.clip(-_FLOAT32_MAX, _FLOAT32_MAX)
