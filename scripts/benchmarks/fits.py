"""Whole fits against the DEAP + NumPy baseline, and the cost of Table III that they imply."""

import math
import random
from itertools import product
from typing import Any

import baseline
import numpy as np
from deap import creator
from scipy.optimize import nnls

from benchmarks.common import (
    POPULATION_SIZE,
    build_fit_inputs,
    build_mapping,
    get_dataset_shape,
    load_features,
    measure_seconds,
    print_header,
    print_row,
    time_fit,
)
from gpumap.harness.config.study import load_study
from gpumap.harness.scores.accuracy import compute_forest_accuracy
from gpumap.objectives.reference import compute_umap_embedding

# Data set, fitness, axes, generations. The shortened fits are at a disadvantage: early
# generations repeat fewer outputs, and their costs are harder to bound.
CASES = [
    ("mfeat", "ucost", 2, 1000),
    ("wine", "ucost", 1, 1000),
    ("wine", "ucost", 10, 300),
    ("movement_libras", "ucost", 5, 1000),
    ("breast_cancer", "ucost", 2, 300),
    ("segmentation", "ucost", 1, 100),
    ("coil20", "ucost", 5, 100),
    ("segmentation", "ucost", 10, 60),
    ("mfeat", "nrmse", 2, 1000),
    ("wine", "nrmse", 1, 1000),
    ("movement_libras", "nrmse", 10, 300),
    ("coil20", "nrmse", 5, 300),
    ("segmentation", "nrmse", 10, 1000),
]
_BASELINE_SAMPLE = 16


def report_fits(length: float) -> None:
    names = "data", "rows x features", "fitness", "axes", "generations", "gpumap (s)"
    print_header(*names, "baseline (s, extrapolated)", "its ms an evaluation", "ratio")
    per_generation = {}
    for name, fitness, n_axes, generations in CASES:
        X, inputs = load_features(name), build_fit_inputs(name, fitness, n_axes)
        generations = math.ceil(generations * length)
        model, gpumap_seconds = time_fit(
            X, inputs, n_components=n_axes, fitness=fitness, generations=generations
        )
        cost = (
            baseline.build_ucost(inputs["graph"])
            if fitness == "ucost"
            else baseline.build_nrmse(inputs["embedding"])
        )
        baseline_seconds = (
            _time_baseline_child(X, cost, model.populations_) * POPULATION_SIZE * generations
        )
        evaluation = 1e3 * measure_seconds(lambda: cost(model.embedding_), 3)  # noqa: B023
        size = "{} x {}".format(*X.shape)
        print_row(
            name,
            size,
            fitness,
            n_axes,
            generations,
            gpumap_seconds,
            baseline_seconds,
            evaluation,
            baseline_seconds / gpumap_seconds,
        )
        per_generation[fitness, len(X), n_axes] = gpumap_seconds / generations
    print()
    _project_table3(per_generation)


def _time_baseline_child(X: np.ndarray, cost: baseline.Fitness, populations: list[Any]) -> float:
    """Seconds, from one generation each on samples of gpumap's evolved populations."""
    random.seed(0)
    evolution, times = baseline.Evolution(X, cost), []
    for nodes, population in populations:
        sample = [
            creator.Individual(build_mapping(nodes, roots, X).to_deap())
            for roots in population[-_BASELINE_SAMPLE:]
        ]
        for individual in sample:
            # Scoring the parents would only decide which of these evolved trees breed.
            individual.fitness.values = (0.0,)
        times.append(
            measure_seconds(lambda: evolution.generate_next_generation(sample, n_elites=0))  # noqa: B023
        )
    return float(np.mean(times)) / _BASELINE_SAMPLE


def _project_table3(per_generation: dict[tuple[str, int, int], float]) -> None:
    """Fit each fitness's measured times to its operation counts, and sum over the study's grid."""

    def count_operations(fitness: str, n_rows: int, n_axes: int) -> list[float]:
        pairs = math.comb(n_rows, 2) * (fitness == "ucost")
        return [n_axes, n_rows, n_rows * n_axes, pairs, pairs * n_axes]

    study = load_study("table3")
    grid = study.parts[""].grid
    cells = list(product([get_dataset_shape(name)[0] for name in grid.datasets], grid.dims))
    generations = study.config.gp.generations
    to_hours = len(grid.seeds) / 3600
    print_header("part of table3", "core-hours", "largest relative error of a measured case")
    hours = 0.0
    for fitness in ("ucost", "nrmse"):
        relative = np.array(
            [
                np.divide(count_operations(*case), time)
                for case, time in per_generation.items()
                if fitness in case
            ]
        )
        scale = np.maximum(relative.max(axis=0), 1)
        rates = nnls(relative / scale, np.ones(len(relative)))[0] / scale
        part = sum(count_operations(fitness, *cell) @ rates for cell in cells) * generations
        print_row(fitness, part * to_hours, f"{np.abs(relative @ rates - 1).max():.0%}")
        hours += part * to_hours
    sizes = [len(load_features(name)) for name in ("wine", "mfeat")]
    times = [_time_umap_and_scoring(load_features(name)) for name in ("wine", "mfeat")]
    other_seconds = np.polyval(np.polyfit(sizes, times, 1), [n_rows for n_rows, _ in cells]).sum()
    print_row("umap and all scoring", other_seconds * to_hours, "")
    print_row("all", hours + other_seconds * to_hours, "")


def _time_umap_and_scoring(X: np.ndarray) -> float:
    """Seconds for one UMAP fit and three scores, with five synthetic, irregular classes."""
    embedding = compute_umap_embedding(X, 3, 0)
    labels = X[:, 0].argsort().argsort() * 5 // len(X)
    score = measure_seconds(
        lambda: compute_forest_accuracy(embedding, labels, 0, n_trees=100, n_folds=10)
    )
    return measure_seconds(lambda: compute_umap_embedding(X, 3, 0)) + 3 * score
