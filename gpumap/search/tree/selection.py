"""Selection, with the result that exact scores would give although some are lower bounds."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from gpumap.objectives.base import Objective, Scores


class Selection(NamedTuple):
    """Indices into the scored individuals. Only `members` may have inexact scores."""

    scores: Scores
    # The generation's population, without the individuals that were rejected at once.
    members: np.ndarray
    # The best individual, or the non-dominated ones, as indices into `members`.
    candidates: np.ndarray
    parents: np.ndarray
    # The individuals that are scored again, unchanged, with the next children.
    survivors: np.ndarray


def select_by_tournament(
    objective: Objective,
    scores: Scores,
    penalties: np.ndarray,
    tournaments: np.ndarray,
    n_elites: int,
) -> Selection:
    """Select by score plus penalty. The lowest sum wins once it is exact."""
    while True:
        values = scores.values + penalties
        best = np.argsort(values, kind="stable")[: max(n_elites, 1)]
        winners = tournaments[np.arange(len(tournaments)), values[tournaments].argmin(axis=1)]
        selected = np.concatenate([best, winners])
        inexact = selected[~scores.is_exact[selected]]
        if not len(inexact):
            return Selection(scores, np.arange(len(values)), best[:1], winners, best[:n_elites])
        scores = objective.compute_exact_scores(inexact)


def select_by_nsga2(
    objective: Objective, scores: Scores, sizes: np.ndarray, tournaments: np.ndarray
) -> Selection:
    """Keep `len(tournaments)` individuals by front and crowding distance, and draw their parents.

    An individual that is dominated at its lower bound is also dominated at its exact score. So the
    kept fronts are final once their members are exact.
    """
    count = len(tournaments)
    while True:
        ranks = rank_fronts(scores.values, sizes)
        retained = np.flatnonzero(ranks <= np.partition(ranks, count - 1)[count - 1])
        if not len(inexact := retained[~scores.is_exact[retained]]):
            break
        scores = objective.compute_exact_scores(inexact)
    distances = _compute_crowding_distances(
        ranks[retained], scores.values[retained], sizes[retained]
    )
    members = retained[np.lexsort((scores.values[retained], -distances, ranks[retained]))[:count]]
    parents = members[tournaments.min(axis=1)]
    front = np.flatnonzero(ranks[members] == ranks.min())
    return Selection(scores, members, front, parents, members)


def rank_fronts(costs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return each individual's non-dominated front, from 0. Infinite costs are in a last front.

    An individual dominates its later copies, which would otherwise fill the population.
    """
    ranks, order = np.full(len(costs), len(costs)), np.lexsort((costs, sizes))
    order = order[np.isfinite(costs[order])]
    lowest_costs: list[float] = []  # of each front so far, and so increasing
    for index, cost in zip(order.tolist(), costs[order].tolist(), strict=True):
        ranks[index] = rank = bisect_right(lowest_costs, cost)
        lowest_costs[rank : rank + 1] = [cost]
    return ranks


def _compute_crowding_distances(
    ranks: np.ndarray, costs: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    order = np.lexsort((sizes, ranks))
    sorted_ranks, distances = ranks[order], np.zeros(len(ranks))
    first = np.searchsorted(sorted_ranks, sorted_ranks)
    last = np.searchsorted(sorted_ranks, sorted_ranks, side="right") - 1
    with np.errstate(all="ignore"):
        for values in (costs[order], sizes[order]):
            spans = np.roll(values, -1) - np.roll(values, 1)
            distances[order] += np.nan_to_num(spans / (values[last] - values[first]))
    distances[order[first]] = distances[order[last]] = np.inf
    return distances
