"""A summary of a data set that changes with its values or their order, but not with rounding."""

import json
from typing import TypedDict

import numpy as np

from gpumap.harness.config.paths import CONF_DIRECTORY
from gpumap.harness.errors import HarnessError
from gpumap.preprocessing.scaling import fit_minmax_scaling
from gpumap.utils.digests import compute_digest

_TOLERANCE = 2e-4  # of a column's range; the stored means have four decimals


class Fingerprint(TypedDict):
    shape: list[int]
    class_counts: list[int]
    labels: str
    column_means: list[float]
    row_means: list[float]
    mean_log_range: float


def take(X: np.ndarray, labels: np.ndarray) -> Fingerprint:
    """Compute the fingerprint of a data set.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        The unscaled features.
    labels : ndarray of shape (n_rows,)
        The index of each row's class, with the classes in sorted order.

    Returns
    -------
    dict
        The content of a file in `conf/fingerprints/`.
    """
    scaled = fit_minmax_scaling(X).apply(X)
    ranges = np.ptp(X, axis=0)
    return {
        "shape": list(X.shape),
        "class_counts": sorted(np.bincount(labels).tolist()),
        "labels": compute_digest(labels.tolist()),
        "column_means": scaled.mean(axis=0).round(4).tolist(),
        "row_means": scaled.mean(axis=1).round(4).tolist(),
        "mean_log_range": round(float(np.log(ranges[ranges > 0]).sum() / len(ranges)), 4),
    }


def load_reference(name: str) -> Fingerprint | None:
    """Load the committed fingerprint of a shipped data set; return None for any other."""
    path = CONF_DIRECTORY / "fingerprints" / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else None


def match_reference(
    expected: Fingerprint, actual: Fingerprint, compare_units: bool, require_shape: bool
) -> str | None:
    """Return the digest shared by all copies that agree with `expected`, or None.

    With `require_shape`, other numbers of rows, features or members of a class are an error.
    """
    for description, actual_sizes, expected_sizes in (
        ("rows and features", actual["shape"], expected["shape"]),
        ("class counts", actual["class_counts"], expected["class_counts"]),
    ):
        if actual_sizes != expected_sizes:
            if require_shape:
                raise HarnessError(
                    f"its {description} are {actual_sizes}, expected {expected_sizes}"
                )
            return None
    pairs = [
        (actual["column_means"], expected["column_means"]),
        (actual["row_means"], expected["row_means"]),
        *[([actual["mean_log_range"]], [expected["mean_log_range"]])] * compare_units,
    ]
    if actual["labels"] != expected["labels"] or not all(
        np.allclose(*pair, rtol=0, atol=_TOLERANCE) for pair in pairs
    ):
        return None
    # The units are not hashed, so that a copy in other units is the same data once scaled.
    return compute_digest(
        {key: value for key, value in expected.items() if key != "mean_log_range"}
    )
