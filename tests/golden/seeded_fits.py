"""Seeded fits on fixed inputs, in a subprocess whose instruction set is pinned.

After an intended change of results, regenerate the expected values with

    python tests/golden/seeded_fits.py
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_info

EXPECTED_PATH = Path(__file__).parent / "fixtures" / "seeded_fits.json"
NEIGHBOR_COUNT = 8
PINNED_ROW_COUNT = 12

TREE_PARAMETERS = {"population_size": 48, "generations": 12, "robust": False}
COMPACT_PARAMETERS = {"max_nodes": 25, "generations": 150, "scaling": "minmax"}
# name: (estimator, parameters, row count, keyword arguments of fit)
CASES = {
    "ucost": ("GPUMAP", TREE_PARAMETERS, 90, ["graph"]),
    # From 600 rows the search uses bounds on the cost.
    "ucost_bounds": ("GPUMAP", TREE_PARAMETERS, 660, ["graph"]),
    "nrmse": ("GPUMAP", TREE_PARAMETERS | {"fitness": "nrmse"}, 90, ["graph", "embedding"]),
    "compact_graph": ("CompactGPUMAP", COMPACT_PARAMETERS, 150, ["graph"]),
    "compact_embedding": ("CompactGPUMAP", COMPACT_PARAMETERS, 150, ["embedding"]),
}


def build_features(row_count):
    """Return integers of shape (row_count, 6) in three clusters, with no random generator."""
    row, column = np.ogrid[:row_count, :6]
    noise = (row * row * (37 + 14 * column) + row * (101 + 59 * column) + 17 * column) % 1009
    centers = np.array([[0, 0, 9, 3, 0, 0], [9, 2, 0, 3, 5, 0], [3, 9, 4, 9, 0, 0]])
    return noise + 150 * centers[np.arange(row_count) % 3]


def build_graph(X):
    """Return the fuzzy union of the nearest neighbors of X, with weight 1 / rank."""
    squared_distances = ((X[:, None] - X[None]) ** 2).sum(axis=2)
    neighbors = np.argsort(squared_distances, axis=1, kind="stable")[:, 1 : NEIGHBOR_COUNT + 1]
    weights = np.zeros(squared_distances.shape)
    np.put_along_axis(weights, neighbors, 1 / np.arange(1, NEIGHBOR_COUNT + 1), axis=1)
    return sparse.csr_matrix(weights + weights.T - weights * weights.T)


def build_embedding(X):
    """Return a nonlinear target of shape (len(X), 2)."""
    first = X[:, 0] - X[:, 2] + 3000 * (X[:, 1] > 1300)
    second = X[:, 3] + X[:, 1] * X[:, 4] // 1024
    return np.column_stack([first, second]) / 256


def import_umap_uncompiled():
    """Avoid compiling umap-learn for the generic CPU: the fits use none of its kernels."""
    import numba

    with mock.patch.object(numba.config, "DISABLE_JIT", True):
        import umap  # noqa: F401


def fit_case(name):
    import gpumap

    estimator_name, parameters, row_count, input_names = CASES[name]
    X = build_features(row_count)
    inputs = {"graph": build_graph(X), "embedding": build_embedding(X)}
    model = getattr(gpumap, estimator_name)(random_state=7, verbose=False, **parameters)
    model.fit(X.astype(float), **{key: inputs[key] for key in input_names})
    if estimator_name == "GPUMAP":
        costs, node_counts = model.history_.select("cost", "nodes")
    else:
        costs, node_counts = model.front_["loss"], model.front_["nodes"]
    return {
        "formulas": str(model.mapping_).splitlines(),
        "cost": float(model.cost_),
        "costs": [float(cost) for cost in costs],
        "node_counts": [int(count) for count in node_counts],
        "coordinates": model.embedding_[:PINNED_ROW_COUNT].tolist(),
        "coordinate_means": model.embedding_.mean(axis=0).tolist(),
    }


def get_blas_kernels():
    libraries = [library for library in threadpool_info() if library["user_api"] == "blas"]
    return sorted({f"{each['internal_api']} {each.get('architecture')}" for each in libraries})


def build_pinned_environment():
    """Return os.environ with numba and NumPy at the x86-64 baseline, on one thread.

    OPENBLAS_CORETYPE is inherited: some hosts set it to avoid a faulty kernel.
    """
    environment = {
        name: value
        for name, value in os.environ.items()
        if name == "NUMBA_CACHE_DIR" or not name.startswith(("NUMBA_", "NPY_"))
    }
    baseline = np.show_config(mode="dicts")["SIMD Extensions"]["baseline"]
    return environment | {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NPY_ENABLE_CPU_FEATURES": " ".join(baseline),
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
    }


def write_results(output_path):
    """Fit every case in one pinned subprocess, and write the results to output_path as JSON."""
    command = [sys.executable, __file__, str(output_path)]
    subprocess.run(command, env=build_pinned_environment(), check=True)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        write_results(EXPECTED_PATH)
    else:
        import_umap_uncompiled()
        fits = {name: fit_case(name) for name in CASES}
        results = {"blas_kernels": get_blas_kernels(), "fits": fits}
        Path(sys.argv[1]).write_text(json.dumps(results, indent=1) + "\n")
