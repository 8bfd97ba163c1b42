"""The interfaces between the tree search and a fitness function."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass
class Scores:
    """A population's fitness values, lower being better; lower bounds where not `is_exact`."""

    values: np.ndarray
    is_exact: np.ndarray


class Fitness(Protocol):
    """A fitness function of one embedding. `plugin.PluginObjective` makes it an `Objective`.

    `prepare` may also have the parameters `graph` and `embedding`. An optional method
    `evaluate_batch` takes an array (n_embeddings, n_rows, n_axes), and returns their costs.
    """

    def prepare(self, X: np.ndarray) -> None:
        """Take the scaled training rows, once before the search."""

    def evaluate(self, embedding: np.ndarray) -> float:
        """Compute the cost, lower being better, of finite coordinates (n_rows, n_axes)."""


class Objective(Protocol):
    """A fitness function of a population of trees."""

    def score_population(self, nodes: np.ndarray, population: np.ndarray) -> Scores:
        """Score `population`: roots in `nodes`, of shape (n_individuals, n_axes)."""

    def compute_exact_scores(self, individuals: np.ndarray) -> Scores:
        """Return the latest population's scores, with those of `individuals` made exact."""

    def compute_cost(self, embedding: np.ndarray) -> float:
        """Compute the fitness of one embedding of shape (n_rows, n_axes), in float64."""
