import random
from itertools import islice

import baseline
import numpy as np
import pytest
from deap import gp
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from gpumap.compiled.threads import ThreadPool
from gpumap.mapping import DEFAULT_PRIMITIVES, Mapping
from gpumap.mapping.formula import compute_depth
from gpumap.mapping.nodes import HEIGHT, SIZE, encode_operator, extract_formula, merge_subtrees
from gpumap.mapping.program import Program, pack_columns
from gpumap.objectives.nrmse import NRMSE
from gpumap.preprocessing.scaling import fit_minmax_scaling
from gpumap.search.tree.evolution import TreeSettings, evolve_population
from gpumap.search.tree.variation import generate_half_and_half, generate_offspring

X = np.random.default_rng(0).random((150, 5))
OPCODES = np.array(list(map(encode_operator, DEFAULT_PRIMITIVES)))
SEEDS = st.integers(0, 2**32)


def iter_generations(seed, size, n_axes, max_depth=8, n_elites=2):
    target = np.sin(5 * X[:, :n_axes])
    settings = TreeSettings(
        n_axes, size, 0.8, 7, n_elites, (2, min(6, max_depth)), (0, 4), max_depth
    )
    return evolve_population(
        NRMSE(X, target, False, ThreadPool()), 5, settings, np.random.default_rng(seed)
    )


@given(SEEDS, st.integers(3, 20), st.integers(1, 3), st.integers(2, 8))
def test_no_tree_exceeds_max_depth_and_the_best_is_retained(seed, size, n_axes, max_depth):
    history = list(islice(iter_generations(seed, size, n_axes, max_depth), 30))
    for generation in history:
        assert generation.nodes[generation.population, HEIGHT].max() <= max_depth
    last = history[-1]
    for root in last.population.ravel():
        formula = extract_formula(last.nodes, root)
        assert [len(formula), compute_depth(formula)] == last.nodes[root, [SIZE, HEIGHT]].tolist()
    assert np.all(np.diff([generation.best_fitness for generation in history]) <= 0)


@given(SEEDS)
def test_an_evolved_population_evaluates_as_deap_does(seed):
    generation = next(islice(iter_generations(seed, 8, 2, max_depth=5), 10, None))
    roots = generation.population.ravel()
    formulas = tuple(extract_formula(generation.nodes, root) for root in roots)
    trees = Mapping(formulas, fit_minmax_scaling(X)).to_deap()
    np.testing.assert_allclose(
        Program(generation.nodes, roots)(pack_columns(X))[:, : len(X)].T,
        baseline.evaluate_trees(trees, baseline.build_primitive_set(5), list(X.T)),
        rtol=1e-6,
        atol=1e-9,
    )


def test_initial_tree_distribution_matches_deap():
    nodes, roots = generate_half_and_half(np.random.default_rng(0), 2000, 5, (2, 6), OPCODES)
    random.seed(0)
    primitives = baseline.build_primitive_set(5)
    expected = [gp.PrimitiveTree(gp.genHalfAndHalf(primitives, 2, 6)) for _ in range(2000)]
    # The statistic is the maximum difference between the two empirical distribution functions.
    assert ks_2samp(nodes[roots, SIZE], [len(tree) for tree in expected]).statistic < 0.05
    assert ks_2samp(nodes[roots, HEIGHT], [tree.height for tree in expected]).statistic < 0.05
    leaves = [
        token
        for root in roots
        for token in extract_formula(nodes, root)
        if not isinstance(token, str)
    ]
    constants = [leaf for leaf in leaves if isinstance(leaf, float)]
    assert len(constants) / len(leaves) == pytest.approx(1 / 6, abs=0.01)
    assert -1 <= min(constants) < -0.99 < 0.99 < max(constants) <= 1


@given(SEEDS)
def test_crossover_swaps_subtrees_at_every_index_and_mutation_changes_one_tree(seed):
    rng = np.random.default_rng(seed)
    nodes, roots = merge_subtrees(*generate_half_and_half(rng, 6, 5, (2, 3), OPCODES))
    parents = roots.reshape(2, 3)

    def collect_tokens(graph, pair):
        return sorted(repr(token) for root in pair for token in extract_formula(graph, root))

    graph, children = generate_offspring(nodes, parents, rng, 5, 1.0, (0, 4), 8, OPCODES)
    assert np.all(children != parents)
    for axis in range(3):
        assert collect_tokens(graph, children[:, axis]) == collect_tokens(nodes, parents[:, axis])
    _, mutants = generate_offspring(nodes, parents, rng, 5, 0.0, (0, 4), 8, OPCODES)
    assert (mutants != parents).sum(axis=1).tolist() == [1, 1]


def test_median_fitness_matches_the_baseline():
    evolution = baseline.Evolution(X, baseline.build_nrmse(np.sin(5 * X[:, :1])))
    random.seed(0)
    expected = []
    for _ in range(48):
        population = evolution.generate_population(32, 1)
        evolution.score_population(population)
        for _ in range(10):
            population = evolution.generate_next_generation(population, n_elites=2)
        expected.append(min(individual.fitness.values[0] for individual in population))
    actual = [
        next(islice(iter_generations(seed, 32, 1), 10, None)).best_fitness for seed in range(300)
    ]
    assert np.median(actual) == pytest.approx(np.median(expected), rel=0.04)
