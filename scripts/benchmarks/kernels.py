"""The hot kernels on their own: the costs and tree evaluation."""

import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import baseline
import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA

from benchmarks.common import (
    build_fit_inputs,
    build_graph,
    generate_clusters,
    load_features,
    measure_seconds,
    print_header,
    print_row,
    time_fit,
)
from gpumap import GPMaLFitness, SpearmanFitness, TSNEFitness
from gpumap.compiled.threads import ThreadPool
from gpumap.mapping import DEFAULT_PRIMITIVES, Feature
from gpumap.mapping.nodes import SIZE, build_node_graph, encode_operator
from gpumap.objectives.nrmse import NRMSE
from gpumap.objectives.ucost.objective import UCost
from gpumap.objectives.ucost.similarity import Similarity
from gpumap.search.tree.variation import generate_half_and_half

_N_EMBEDDINGS = 32


def report_evaluation(_: float) -> None:
    """Exact costs of distinct embeddings: no bound and no cache helps here."""
    print_header("rows", "axes", "NumPy (ms)", "gpumap (ms)", "ratio")
    for name, n_axes in [("wine", 2), *(("mfeat", n_axes) for n_axes in (1, 2, 5, 10))]:
        embedding = 30 * load_features(name)[:, :n_axes]
        numpy_seconds, gpumap_seconds = (
            _time_numpy_cost(embedding, build_graph(name)),
            _time_exact_cost(n_axes, build_graph(name)),
        )
        print_row(
            len(embedding),
            n_axes,
            1e3 * numpy_seconds,
            1e3 * gpumap_seconds,
            numpy_seconds / gpumap_seconds,
        )


def _time_numpy_cost(embedding: np.ndarray, weights: sparse.spmatrix) -> float:
    curve, v = Similarity(), squareform(weights.toarray(), checks=False)
    edges = np.flatnonzero(v)

    def compute_cost() -> float:
        odds = pdist(embedding, "sqeuclidean")
        np.power(np.maximum(odds, curve.min_squared_distance, out=odds), -curve.b, out=odds)
        odds /= curve.a
        return -v[edges] @ np.log(odds[edges]) + np.log1p(odds, out=odds).sum()

    return measure_seconds(compute_cost, 5)


def _time_exact_cost(n_axes: int, weights: sparse.spmatrix) -> float:
    """Processor seconds per embedding, from its outputs to its exact cost."""
    X = 30 * generate_clusters(weights.shape[0], _N_EMBEDDINGS * n_axes)
    nodes, roots = build_node_graph([(Feature(column),) for column in range(X.shape[1])])
    times = []
    for _ in range(6):
        objective = UCost(X, weights, n_axes, Similarity(), ThreadPool(), use_bounds=False)
        score_population = partial(objective.score_population, nodes, roots.reshape(-1, n_axes))
        times.append(measure_seconds(score_population, clock=time.thread_time))
    return min(times) / _N_EMBEDDINGS


def report_related(_: float) -> None:
    """One evaluation of each related cost on 2000 rows, against NumPy and UCOST's exact cost."""
    X = load_features("mfeat")
    cases = {
        "gpmal": (GPMaLFitness(), baseline.build_gpmal(X)),
        "spearman": (SpearmanFitness(), baseline.build_spearman(X)),
        "tsne": (TSNEFitness(), baseline.build_tsne(X)),
    }
    components = np.ascontiguousarray(PCA(5, random_state=0).fit_transform(X))
    embeddings = {"1": components[:, :1], "2": components[:, :2], "5": components}
    embeddings["2, with ties"] = components[:, :2].round()
    print_header("fitness", "axes", "NumPy (ms)", "gpumap (ms)", "ratio", "time / UCOST's")
    for name, (fitness, compute_numpy_cost) in cases.items():
        fitness.prepare(X)
        for label, embedding in embeddings.items():
            numpy_seconds = measure_seconds(
                partial(compute_numpy_cost, embedding), 10, time.thread_time
            )
            seconds = measure_seconds(partial(fitness.evaluate, embedding), 200, time.thread_time)
            ucost_seconds = _time_exact_cost(embedding.shape[1], build_graph("mfeat"))
            ratios = numpy_seconds / seconds, seconds / ucost_seconds
            print_row(name, label, 1e3 * numpy_seconds, 1e3 * seconds, *ratios)


def report_trees(length: float) -> None:
    """One evolved population's squared errors, on 2000 rows."""
    X, inputs = load_features("mfeat"), build_fit_inputs("mfeat", "nrmse", 2)
    generations = math.ceil(360 * length)
    model = time_fit(X, inputs, fitness="nrmse", generations=generations)[0]
    nodes, population = model.populations_[-1]
    sizes = nodes[population, SIZE].ravel()
    objective = NRMSE(X, inputs["embedding"], False, ThreadPool())
    shared = (
        sizes.sum()
        * len(X)
        / measure_seconds(lambda: objective.score_population(nodes, population), 5)
    )
    unshared, operon = _measure_unshared_rate(X), _measure_operon_rate(X, sizes)
    print(f"{len(sizes)} trees, {sizes.sum():,} nodes, {len(nodes):,} distinct subtrees\n")
    print_header("evaluator", "billion node-rows a second", "against pyoperon")
    for name, rate in ("pyoperon", operon), ("gpumap", shared), ("gpumap, unshared", unshared):
        print_row(name, rate / 1e9, rate / operon)


def _measure_unshared_rate(X: np.ndarray) -> float:
    """Node-rows a second on random trees in which nothing is merged, not even leaves."""
    rng, opcodes = np.random.default_rng(0), np.array([*map(encode_operator, DEFAULT_PRIMITIVES)])
    nodes, roots = generate_half_and_half(rng, 512, X.shape[1], (6, 6), opcodes)
    objective = NRMSE(X, X[:, :1], False, ThreadPool())
    return (
        len(nodes)
        * len(X)
        / measure_seconds(lambda: objective.score_population(nodes, roots[:, None]), 3)
    )


def _measure_operon_rate(X: np.ndarray, sizes: np.ndarray) -> float:
    """The same for pyoperon's float32 evaluator, on random trees of the same sizes."""
    import pyoperon as operon

    data = operon.Dataset(np.asfortranarray(X, dtype=np.float32))
    problem = operon.Problem(data)
    problem.TrainingRange = problem.TestRange = operon.Range(0, len(X))
    problem.Target = data.Variables[0]
    problem.InputHashes = hashes = [variable.Hash for variable in data.Variables]
    kinds = operon.NodeType
    functions = kinds.Add, kinds.Sub, kinds.Mul, kinds.Div, kinds.Fmax, kinds.Fmin, kinds.Exp
    problem.ConfigurePrimitiveSet(sum(map(int, (*functions, kinds.Variable, kinds.Constant))))
    primitives = problem.PrimitiveSet  # the creator does not keep it alive
    creator = operon.BalancedTreeCreator(primitives, hashes, bias=0.0)
    rng, individuals = operon.RandomGenerator(0), []
    for size in sizes.tolist():
        individuals.append(individual := operon.Individual())
        individual.Genotype = creator(rng, size, 1, 100)
    dispatch, metric = operon.DispatchTable(), operon.MSE()
    # An evaluator alone does no local search.
    evaluate = operon.Evaluator(problem, dispatch, metric, False)
    seconds = measure_seconds(lambda: [evaluate(rng, individual) for individual in individuals], 3)
    return sum(individual.Genotype.Length for individual in individuals) * len(X) / seconds


def report_cpus(_: float) -> None:
    """Both kernels compiled for older CPUs, each in a process of its own."""
    print_header("compiled for", "UCOST, 2000 x 2 (ms)", "billion unshared node-rows a second")
    targets = {"this CPU": {}, "generic": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}}
    if np._core._multiarray_umath.__cpu_features__.get("AVX2"):
        targets["AVX2"] = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    with tempfile.TemporaryDirectory() as directory:
        sparse.save_npz(weights := Path(directory, "graph.npz"), build_graph("mfeat"))
        for name, target in targets.items():
            command = [sys.executable, "-m", "benchmarks.kernels", weights, name]
            subprocess.run(
                command, env=os.environ | target, cwd=Path(__file__).parents[1], check=True
            )


if __name__ == "__main__":
    cost = _time_exact_cost(2, sparse.load_npz(sys.argv[1]))
    print_row(sys.argv[2], 1e3 * cost, _measure_unshared_rate(load_features("mfeat")) / 1e9)
