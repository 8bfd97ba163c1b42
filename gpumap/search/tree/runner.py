"""Running the tree search, with its history, progress bar and time limit."""

import time
from collections.abc import Callable
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import numpy as np
from deap.tools import Logbook
from tqdm import tqdm

from gpumap.objectives.base import Objective
from gpumap.search.tree.evolution import Generation, TreeSettings, evolve_population


def run_tree_search(
    objective: Objective,
    n_features: int,
    settings: TreeSettings,
    rng: np.random.Generator,
    *,
    n_generations: int,
    deadline: float,
    verbose: bool,
    should_stop: Callable[[Generation, dict[str, Any]], bool],
) -> tuple[Generation, Logbook]:
    """Return the generation that has the result, and the statistics of each.

    No generation starts after `deadline`, a value of `time.monotonic`, or after `should_stop`
    returns True for a generation and its statistics.
    """
    history = Logbook()
    history.header = ("gen", "cost", "nodes", "mean_nodes")
    generations = evolve_population(objective, n_features, settings, rng)
    best = initial = next(generations)
    with tqdm(total=n_generations, unit="gen", delay=1, disable=not verbose) as progress_bar:
        for index, generation in enumerate(chain([initial], islice(generations, n_generations))):
            # With n_elites=0 the best individual may not survive.
            best = min(generation, best, key=attrgetter("best_fitness"))
            # NSGA-II can replace the best trade-off with others, but its last front is the result.
            best = generation if settings.uses_nsga2 else best
            sizes = generation.get_sizes()
            history.record(
                gen=index,
                cost=generation.best_cost,
                nodes=int(sizes[generation.best_index]),
                mean_nodes=float(sizes.mean()),
            )
            progress_bar.set_postfix(cost=best.best_cost, refresh=False)
            progress_bar.update(min(index, 1))
            if should_stop(generation, history[-1]) or time.monotonic() >= deadline:
                break
    return best, history
