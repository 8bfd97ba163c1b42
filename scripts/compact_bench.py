"""CompactGPUMAP's speed against UMAP's. docs/notes/compact-search.md has the results."""

import argparse
import gzip
import os
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from gpumap.harness.execution.worker import SINGLE_THREAD_VARIABLES

# One core, for UMAP too. The libraries read these on import.
os.environ.update(SINGLE_THREAD_VARIABLES)

import numpy as np
from benchmarks.common import describe_setup, load_features, print_header, print_row
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from gpumap import CompactGPUMAP
from gpumap.objectives.reference import build_umap_model, compute_umap_graph


def report_mfeat(_: argparse.Namespace) -> None:
    _compare_methods(load_features("mfeat"))


def report_fashion(arguments: argparse.Namespace) -> None:
    def read_idx(kind: str, header_size: int) -> np.ndarray:
        files = (arguments.fashion / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
        data = b"".join(gzip.decompress(file.read_bytes())[header_size:] for file in files)
        return np.frombuffer(data, np.uint8)

    _compare_methods(
        read_idx("images-idx3", 16).reshape(-1, 784) / np.float32(255), read_idx("labels-idx1", 8)
    )


def _compare_methods(X: np.ndarray, labels: np.ndarray | None = None) -> None:
    print_header("Method", "Fit (s)", "Peak (GB)", "Transform of 10,000 (ms)", "5-NN accuracy")
    for method in ("compact", "umap"):
        # A process each, for its peak memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            points, *measurements = process.submit(_measure_method, method, X).result()
        has_labels = labels is not None
        score = cross_val_score(KNeighborsClassifier(), points, labels).mean() if has_labels else ""
        print_row(method, *measurements, score)


def _measure_method(method: str, X: np.ndarray) -> tuple[np.ndarray, float, float, float]:
    """Return the embedding, times and peak memory, after small fits have compiled the kernels."""
    if method == "umap":
        model = build_umap_model(2, 0)
        build_umap_model(2, 0, n_epochs=20).fit(X[:4100])
    else:
        model = CompactGPUMAP(random_state=0, verbose=False)
        CompactGPUMAP(generations=100, random_state=0, verbose=False).fit(X[:200])
        if len(X) > 4100:
            compute_umap_graph(X[:4100], exact=False)
    fit_seconds = _measure_cpu_seconds(lambda: model.fit(X))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    rng = np.random.default_rng(0)
    new_rows = X[rng.integers(len(X), size=10_000)]
    new_rows += rng.normal(scale=0.01, size=new_rows.shape).astype(X.dtype)
    model.transform(new_rows[:100])
    return (
        model.embedding_,
        fit_seconds,
        peak,
        1e3 * _measure_cpu_seconds(lambda: model.transform(new_rows)),
    )


def _measure_cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


if __name__ == "__main__":
    sections = {"mfeat": report_mfeat, "fashion": report_fashion}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", choices=sections)
    parser.add_argument(
        "--fashion",
        type=Path,
        default=Path("/usr/share/datasets/fashion-mnist"),
        help="the directory of Fashion-MNIST's four files; by default that of Debian's package",
    )
    arguments = parser.parse_args()
    print(describe_setup(), end="\n\n")
    sections[arguments.section](arguments)
