"""The benchmark's data, timing and output."""

import json
import os
import time
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse

from gpumap import GPUMAP
from gpumap.harness.config.paths import CONF_DIRECTORY
from gpumap.harness.config.study import select_datasets
from gpumap.harness.datasets.loading import load_datasets
from gpumap.harness.storage.provenance import get_platform
from gpumap.mapping import Mapping
from gpumap.mapping.nodes import extract_formula
from gpumap.objectives.reference import compute_umap_embedding, compute_umap_graph
from gpumap.preprocessing.scaling import fit_minmax_scaling

POPULATION_SIZE = 1024


def describe_setup() -> str:
    data = "real" if os.environ.get("GPUMAP_DATA") else "synthetic (set GPUMAP_DATA)"
    return f"{get_platform()}\ndata: {data}"


def get_dataset_shape(name: str) -> tuple[int, int]:
    return tuple(
        json.loads((CONF_DIRECTORY / "fingerprints" / f"{name}.json").read_text())["shape"]
    )


def generate_clusters(n_rows: int, n_features: int) -> np.ndarray:
    """Ten noisy clusters on a curved five-dimensional surface."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(n_rows, 5)) + 3 * rng.normal(size=(10, 5))[np.arange(n_rows) % 10]
    X = np.tanh(latent @ rng.normal(size=(5, n_features)) / 6)
    return X + rng.normal(scale=0.1, size=X.shape)


@cache
def load_features(name: str) -> np.ndarray:
    """A scaled Table II data set or, without GPUMAP_DATA, synthetic data of its shape."""
    if os.environ.get("GPUMAP_DATA"):
        X = load_datasets(select_datasets([name], None))[0].X
    else:
        X = generate_clusters(*get_dataset_shape(name))
    return fit_minmax_scaling(X).apply(X)


@cache
def build_graph(name: str) -> sparse.csr_matrix:
    return compute_umap_graph(load_features(name))


def build_fit_inputs(name: str, fitness: str, n_axes: int) -> dict[str, Any]:
    """What UMAP supplies, to gpumap and the baseline alike, outside the timed part."""
    target = compute_umap_embedding(load_features(name), n_axes, 0) if fitness == "nrmse" else None
    return {"graph": build_graph(name), "embedding": target}


class RecordingGPUMAP(GPUMAP):
    """Keeps the populations a sixth, a half and five sixths of the way through its fit."""

    def _build_objective(self, *arguments: Any) -> Any:
        objective = super()._build_objective(*arguments)
        score_population, self.populations_ = objective.score_population, []
        generation_counter = count()
        recorded_generations = {self.generations * sixths // 6 for sixths in (1, 3, 5)}

        def record_population(nodes: np.ndarray, population: np.ndarray) -> Any:
            if next(generation_counter) in recorded_generations:
                self.populations_.append((nodes, population))
            return score_population(nodes, population)

        objective.score_population = record_population
        return objective


def time_fit(X: np.ndarray, inputs: dict[str, Any], **settings: Any) -> tuple[Any, float]:
    """A fitted model and its seconds, after a tiny fit has loaded the kernels."""
    model = RecordingGPUMAP(
        population_size=POPULATION_SIZE, random_state=0, verbose=False, **settings
    )
    model.set_params(population_size=8, generations=1).fit(X, **inputs)
    model.set_params(population_size=POPULATION_SIZE, generations=settings["generations"])
    return model, measure_seconds(lambda: model.fit(X, **inputs))


def build_mapping(nodes: np.ndarray, roots: np.ndarray, X: np.ndarray) -> Mapping:
    return Mapping(tuple(extract_formula(nodes, root) for root in roots), fit_minmax_scaling(X[:1]))


def measure_seconds(
    function: Callable[[], object], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The minimum time of `repeats` calls; by default wall-clock time."""
    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    def format_cell(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
        return str(cell)

    print("| " + " | ".join(map(format_cell, cells)) + " |", flush=True)
