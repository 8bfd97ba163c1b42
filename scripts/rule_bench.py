"""Compare the F1 of `Mapping.explain_groups` with that of a decision tree's best leaf.

    python scripts/rule_bench.py DIRECTORY   # Parquet files with a column `class`
    python scripts/rule_bench.py --scale     # the time on long and on wide synthetic tables

The groups are each table's classes, and the clusters of k-means on its first two components.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale
from sklearn.tree import DecisionTreeClassifier

from gpumap.mapping import Mapping, Scaling

_MAX_ROWS = 5000


def compute_best_leaf_scores(frame: pd.DataFrame, codes: np.ndarray) -> np.ndarray:
    """Return each group's best F1 over the leaves of a multiclass and a one-vs-rest tree."""
    X = pd.get_dummies(frame).to_numpy(float)

    def find_leaves(target: np.ndarray) -> np.ndarray:
        return DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, target).apply(X)

    def compute_best_score(leaves: np.ndarray, mask: np.ndarray) -> float:
        return float((2 * np.bincount(leaves, mask) / (np.bincount(leaves) + mask.sum())).max())

    shared_leaves = find_leaves(codes)
    masks = (codes == code for code in range(codes.max() + 1))
    return np.array(
        [
            max(compute_best_score(each, m) for each in (shared_leaves, find_leaves(m)))
            for m in masks
        ]
    )


def compute_rule_scores(frame: pd.DataFrame, codes: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each group's F1, and the seconds taken. Rules for labels do not read the formulas."""
    bounds = (0.0,) * frame.shape[1]
    mapping = Mapping(((0.0,),), Scaling(bounds, bounds), tuple(frame.columns))
    start = time.process_time()
    table = mapping.explain_groups(frame, codes)
    seconds = time.process_time() - start
    return (2 / (1 / table["precision"] + 1 / table["recall"])).to_numpy(), seconds


def compare_tables(directory: Path) -> None:
    print("table, groups, count, rule F1, leaf F1, better, worse, worst difference, seconds")
    for path in sorted(directory.glob("*.parquet")):
        frame = pd.read_parquet(path)
        frame = frame.sample(min(len(frame), _MAX_ROWS), random_state=0)
        classes = frame.pop("class").factorize()[0]
        scaled = np.nan_to_num(minmax_scale(pd.get_dummies(frame).to_numpy(float)))
        points = PCA(2, random_state=0).fit_transform(scaled)
        clusters = KMeans(6, random_state=0).fit_predict(points)
        for kind, codes in (("classes", classes), ("clusters", clusters)):
            scores, seconds = compute_rule_scores(frame, codes)
            gains = scores - (leaf_scores := compute_best_leaf_scores(frame, codes))
            print(
                f"{path.stem}, {kind}, {len(scores)}, {scores.mean():.3f}, "
                f"{leaf_scores.mean():.3f}, {(gains > 1e-9).sum()}, {(gains < -1e-9).sum()}, "
                f"{gains.min():+.4f}, {seconds:.1f}",
                flush=True,
            )


def measure_scale() -> None:
    rng = np.random.default_rng(0)
    for row_count, column_count in ((100, 2), (1_000_000, 20), (10_000, 1300)):
        codes = rng.integers(10, size=row_count)
        X = rng.normal(size=(10, column_count))[codes] + rng.normal(size=(row_count, column_count))
        seconds = compute_rule_scores(pd.DataFrame(X).add_prefix("x"), codes)[1]
        print(f"{row_count:,} rows, {column_count:,} columns, 10 groups: {seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("directory", type=Path, nargs="?")
    subject.add_argument("--scale", action="store_true")
    arguments = parser.parse_args()
    measure_scale() if arguments.scale else compare_tables(arguments.directory)
