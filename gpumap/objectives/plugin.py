"""Any `Fitness` as a population's objective."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpumap.compiled.threads import ThreadPool
from gpumap.objectives.base import Fitness, Scores
from gpumap.objectives.outputs import TreeOutputs

# The cache is emptied at this size, which takes about 60 MB in 2-D.
_MAX_CACHE_LENGTH = 500_000
# The number of coordinates in one call of `evaluate_batch`, unless one embedding has more.
_MAX_BATCH_SIZE = 4_000_000


class PluginObjective:
    """Calls a prepared fitness function once for each distinct, finite embedding."""

    def __init__(
        self, X: np.ndarray, fitness: Fitness, threads: ThreadPool, is_thread_safe: bool = False
    ) -> None:
        self._fitness, self._outputs, self._n_rows = fitness, TreeOutputs(X, threads), len(X)
        self._threads = threads if is_thread_safe else ThreadPool(1)
        self._has_batch_method = _has_batch_method(fitness)
        self._costs_by_key: dict[bytes, float] = {}

    def compute_cost(self, embedding: np.ndarray) -> float:
        return self._call_method("evaluate", embedding.copy(), ()).item()

    def score_population(self, nodes: np.ndarray, population: np.ndarray) -> Scores:
        trees, costs = self._outputs.evaluate_population(nodes, population), self._costs_by_key
        if len(costs) > _MAX_CACHE_LENGTH:
            costs.clear()
        keys = [digests.tobytes() for digests in self._outputs.digests[trees]]
        finite = np.flatnonzero(~np.isnan(self._outputs.centers[trees]).any(axis=1))
        pending = {keys[index]: index for index in finite.tolist() if keys[index] not in costs}
        new_costs = self._evaluate_trees(trees[list(pending.values())])
        costs.update(zip(pending, new_costs.tolist(), strict=True))
        values = np.array([costs.get(key, np.inf) for key in keys])
        self._scores = Scores(values, np.ones(len(values), bool))
        return self._scores

    def compute_exact_scores(self, individuals: np.ndarray) -> Scores:
        return self._scores

    def _evaluate_trees(self, trees: np.ndarray) -> np.ndarray:
        """Return the cost of each row of `trees`, which has one tree per axis."""
        costs = np.empty(len(trees))

        def evaluate_each(indices: np.ndarray) -> None:
            for index in indices:
                embedding = self._outputs.get_embeddings(trees[index])
                costs[index] = self._call_method("evaluate", embedding, ())

        if not self._has_batch_method:
            self._threads.parallel_map(evaluate_each, np.arange(len(trees)))
            return costs
        length = max(1, _MAX_BATCH_SIZE // (self._n_rows * trees.shape[1]))
        for start in range(0, len(trees), length):
            batch = self._outputs.get_embeddings(trees[start : start + length])
            costs[start : start + length] = self._call_method(
                "evaluate_batch", batch, (len(batch),)
            )
        return costs

    def _call_method(self, name: str, argument: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        # Random trees overflow and divide by zero all the time, which needs no warning.
        with annotate_errors(self._fitness, name, argument), np.errstate(all="ignore"):
            result = getattr(self._fitness, name)(argument)
        costs = np.asarray(result)
        if costs.shape != shape or costs.dtype.kind not in "iuf":
            expected = f"an array of {shape[0]} numbers" if shape else "one number"
            raise TypeError(
                f"{type(self._fitness).__name__}.{name} must return {expected}, got {result!r:.80}"
            )
        return np.where(np.isfinite(costs), costs, np.inf)


@contextmanager
def annotate_errors(fitness: Any, method_name: str, argument: np.ndarray) -> Iterator[None]:
    """Let the user's exception propagate, with a note on the call that raised it."""
    try:
        yield
    except Exception as error:
        error.add_note(
            f"raised by the fitness function's {type(fitness).__name__}.{method_name}, for an "
            f"array of shape {argument.shape}"
        )
        raise


def _has_batch_method(fitness: Fitness) -> bool:
    """An inherited `evaluate_batch` does not count if a subclass overrides `evaluate`."""
    for owner in (fitness, *type(fitness).__mro__):
        if (names := getattr(owner, "__dict__", {})).keys() & {"evaluate", "evaluate_batch"}:
            return names.get("evaluate_batch") is not None
    return False
