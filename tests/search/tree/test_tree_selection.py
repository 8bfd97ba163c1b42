from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpumap.objectives.base import Scores
from gpumap.search.tree.selection import rank_fronts, select_by_nsga2, select_by_tournament


def generate_individuals(seed):
    rng = np.random.default_rng(seed)
    costs, sizes = rng.integers(30, size=40).astype(float), rng.integers(2, 14, size=40)
    costs[rng.random(40) < rng.random() * 0.7] = np.inf
    return rng, costs, sizes


@given(st.integers(0, 1000))
def test_a_front_is_what_no_remaining_individual_dominates(seed):
    _, costs, sizes = generate_individuals(seed)
    ranks, remaining = rank_fronts(costs, sizes), set(np.flatnonzero(np.isfinite(costs)))
    assert (ranks[np.isinf(costs)] == len(costs)).all()

    def dominates(i, j):
        is_better = (costs[i], sizes[i], i) < (costs[j], sizes[j], j)
        return is_better and sizes[i] <= sizes[j]

    for rank in range(len(costs)):
        front = {j for j in remaining if not any(dominates(i, j) for i in remaining)}
        assert front == set(np.flatnonzero(ranks == rank))
        remaining -= front


@given(st.integers(0, 1000), st.booleans())
def test_lower_bounds_give_the_selection_of_exact_scores(seed, uses_nsga2):
    rng, costs, sizes = generate_individuals(seed)
    tournaments = rng.integers(20, size=(20, 3))

    def select_individuals(scores):
        def compute_exact_scores(individuals):
            scores.values[individuals], scores.is_exact[individuals] = costs[individuals], True
            return scores

        objective = SimpleNamespace(compute_exact_scores=compute_exact_scores)
        if uses_nsga2:
            return select_by_nsga2(objective, scores, sizes, tournaments)
        return select_by_tournament(objective, scores, 0.7 * sizes, tournaments, 3)

    expected = select_individuals(Scores(costs.copy(), np.ones(40, bool)))
    actual = select_individuals(Scores(costs - rng.integers(9, size=40), np.isinf(costs)))
    for actual_indices, expected_indices in zip(actual[1:], expected[1:], strict=True):
        np.testing.assert_array_equal(actual_indices, expected_indices)


def test_nsga2_keeps_the_ends_and_the_least_crowded_of_a_front():
    sizes, costs = np.array([2, 3, 4, 10, 20]), np.array([20.0, 19, 18, 10, 1])
    scores, tournaments = Scores(costs, np.ones(5, bool)), np.zeros((3, 2), int)
    assert sorted(select_by_nsga2(None, scores, sizes, tournaments).members) == [0, 3, 4]
