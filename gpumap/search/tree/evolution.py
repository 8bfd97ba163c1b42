"""The paper's multi-tree genetic programming."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpumap.mapping.formula import Formula
from gpumap.mapping.nodes import SIZE, encode_operator, extract_formula, merge_subtrees
from gpumap.mapping.operators import DEFAULT_PRIMITIVES
from gpumap.objectives.base import Objective
from gpumap.search.tree.selection import select_by_nsga2, select_by_tournament
from gpumap.search.tree.variation import generate_half_and_half, generate_offspring


@dataclass(frozen=True)
class TreeSettings:
    n_components: int
    population_size: int
    crossover_rate: float
    tournament_size: int
    n_elites: int
    init_depth: tuple[int, int]
    mutation_depth: tuple[int, int]
    max_depth: int
    primitives: tuple[str, ...] = DEFAULT_PRIMITIVES
    parsimony: float = 0.0
    uses_nsga2: bool = False


@dataclass(frozen=True)
class Generation:
    """A population (individuals, axes) of roots in `nodes`, and its best individual."""

    nodes: np.ndarray
    population: np.ndarray
    best_index: int
    best_cost: float
    # The cost plus the parsimony penalty.
    best_fitness: float
    # The non-dominated individuals with NSGA-II, and otherwise the best one.
    candidates: np.ndarray

    def get_formulas(self, individual: int) -> tuple[Formula, ...]:
        return tuple(extract_formula(self.nodes, root) for root in self.population[individual])

    def get_sizes(self) -> np.ndarray:
        return self.nodes[self.population, SIZE].sum(axis=1)


def evolve_population(
    objective: Objective, n_features: int, settings: TreeSettings, rng: np.random.Generator
) -> Iterator[Generation]:
    """Yield the random initial generation, and then its successors indefinitely."""
    size, n_axes = settings.population_size, settings.n_components
    n_children = size if settings.uses_nsga2 else size - settings.n_elites
    operators = np.array([encode_operator(token) for token in settings.primitives], np.int64)
    nodes, roots = generate_half_and_half(
        rng, size * n_axes, n_features, settings.init_depth, operators
    )
    while True:
        nodes, roots = merge_subtrees(nodes, roots)
        individuals = roots.reshape(-1, n_axes)
        scores = objective.score_population(nodes, individuals)
        sizes = nodes[individuals, SIZE].sum(axis=1)
        penalties = settings.parsimony * sizes
        tournaments = rng.integers(size, size=(n_children, settings.tournament_size))
        scores, members, candidates, parents, survivors = (
            select_by_nsga2(objective, scores, sizes, tournaments)
            if settings.uses_nsga2
            else select_by_tournament(objective, scores, penalties, tournaments, settings.n_elites)
        )
        costs, fitnesses = scores.values[members], (scores.values + penalties)[members]
        best = int(candidates[fitnesses[candidates].argmin()])
        yield Generation(
            nodes,
            individuals[members],
            best,
            float(costs[best]),
            float(fitnesses[best]),
            candidates,
        )
        nodes, children = generate_offspring(
            nodes,
            individuals[parents],
            rng,
            n_features,
            settings.crossover_rate,
            settings.mutation_depth,
            settings.max_depth,
            operators,
        )
        roots = np.concatenate([individuals[survivors], children]).ravel()
