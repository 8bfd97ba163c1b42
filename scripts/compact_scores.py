"""Score CompactGPUMAP beside UMAP, in 2-D with default settings and the same scaling.

docs/notes/compact-search.md has the results. GPUMAP_DATA must hold the data sets.
"""

import argparse
import os
import time
import warnings
from pathlib import Path
from typing import Any

from gpumap.harness.execution.worker import SINGLE_THREAD_VARIABLES

# One core, for UMAP too. The libraries read these on import.
os.environ.update(SINGLE_THREAD_VARIABLES)

import numpy as np
import pandas as pd
from joblib import Memory
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from gpumap import CompactGPUMAP
from gpumap.harness.config.study import select_datasets
from gpumap.harness.datasets.loading import load_datasets
from gpumap.harness.scores.accuracy import compute_forest_accuracy
from gpumap.metrics import compute_neighbor_recall
from gpumap.objectives.reference import build_umap_model
from gpumap.preprocessing.preprocessor import Preprocessor
from gpumap.preprocessing.training_columns import read_training_columns

PAPER_DATASETS = [
    *("wine", "segmentation", "ionosphere", "dermatology", "movement_libras"),
    *("breast_cancer", "coil20", "mfeat", "mnist"),
]
OTHER_DATASETS = ["iris", "penguins", "olivetti", "digits"]


def load_dataset(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Load a shipped data set, with the rows of the study `compact`, or an .h5ad file."""
    if name.endswith(".h5ad"):
        import anndata

        adata = anndata.read_h5ad(name)
        return np.asarray(adata.X, float), pd.factorize(adata.obs["bulk_labels"])[0]
    configs = select_datasets(["compact" if name in PAPER_DATASETS else name], None)
    data = load_datasets([config for config in configs if config.name == name])[0]
    return data.X, pd.factorize(data.labels)[0]


def preprocess_rows(X: np.ndarray, training_rows: Any = slice(None)) -> np.ndarray:
    preprocessor = Preprocessor(read_training_columns(X[training_rows], None), "auto", "auto")
    return preprocessor.compute_neighbor_matrix(preprocessor.read_values(X))


def build_model(method: str, seed: int) -> Any:
    if method == "umap":
        return build_umap_model(2, seed)
    return CompactGPUMAP(random_state=seed, verbose=False)


def score_fit(method: str, X: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, Any]:
    scaled, model, start = preprocess_rows(X), build_model(method, seed), time.process_time()
    points = model.fit_transform(scaled if method == "umap" else X)
    scores = {"seconds": time.process_time() - start, "points": points}
    deviations = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    scores["accuracy"] = compute_forest_accuracy(points, labels, seed, 100, 10)
    scores["recall"] = compute_neighbor_recall(scaled, points)
    scores["aspect"] = deviations[0] / deviations[1]
    if method == "compact":
        scores["nodes"] = model.mapping_.n_nodes
        scores["active"] = np.median(model.mapping_.count_active_nodes(X))
        scores["features"] = len(model.mapping_.used_indices)
    return scores


def score_held_out(method: str, X: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, Any]:
    """Return the 5-NN accuracy on 20% of the rows, which the fit does not see."""
    split = train_test_split(np.arange(len(X)), test_size=0.2, random_state=seed, stratify=labels)
    training, test = map(np.sort, split)
    X, model = preprocess_rows(X, training) if method == "umap" else X, build_model(method, seed)
    classifier = KNeighborsClassifier().fit(model.fit_transform(X[training]), labels[training])
    return {"held_out": classifier.score(model.transform(X[test]), labels[test])}


def report_scores(arguments: argparse.Namespace) -> None:
    score = score_held_out if arguments.held_out else score_fit
    scorers = {"compact": score, "umap": Memory(arguments.cache, verbose=0).cache(score)}
    runs = []
    for name in arguments.datasets:
        X, labels = load_dataset(name)
        for method in arguments.methods:
            for seed in range(arguments.seeds):
                run = {"dataset": Path(name).stem, "method": method, "seed": seed, "labels": labels}
                runs.append(run | scorers[method](method, X, labels, seed))
    table = pd.DataFrame(runs)
    means = table.drop(columns="seed").groupby(["dataset", "method"], sort=False)
    means = means.mean(numeric_only=True).unstack().dropna(axis=1)
    means.loc["paper's sets"] = means[means.index.isin(PAPER_DATASETS)].mean()
    print(means.round(3).to_string())
    if arguments.figure:
        draw_maps(table.query("seed == 0"), arguments.figure)


def draw_maps(runs: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(18, 3 * -(-len(runs) // 6)), layout="constrained")
    for index, run in enumerate(runs.itertuples(), start=1):
        axes = figure.add_subplot(-(-len(runs) // 6), 6, index, title=f"{run.dataset} {run.method}")
        axes.scatter(*run.points.T, c=run.labels % 20, s=4, cmap="tab20", vmin=0, vmax=19)
        axes.set_aspect("equal", "datalim")
    figure.savefig(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=PAPER_DATASETS + OTHER_DATASETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", default=["compact", "umap"])
    parser.add_argument("--held-out", action="store_true", help="score rows outside the fit")
    parser.add_argument("--cache", type=Path, help="a directory that keeps UMAP's results")
    parser.add_argument("--figure", type=Path, help="an image file for the maps of seed 0")
    warnings.simplefilter("ignore")
    report_scores(parser.parse_args())
