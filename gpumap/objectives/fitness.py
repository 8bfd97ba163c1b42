"""The built-in fitness functions of `GPUMAP`, as implementations of `base.Fitness`."""

import inspect
import math
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy.special import erf
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval, StrOptions

from gpumap.compiled.threads import ThreadPool
from gpumap.objectives.base import Fitness, Objective
from gpumap.objectives.kl_divergence import KLDivergence
from gpumap.objectives.neighbor_ranks import RankCost
from gpumap.objectives.nrmse import NRMSE, compute_nrmse
from gpumap.objectives.plugin import PluginObjective, annotate_errors
from gpumap.objectives.reference import compute_umap_embedding, compute_umap_graph
from gpumap.objectives.ucost.objective import UCost
from gpumap.objectives.ucost.similarity import Edges, Similarity, compute_umap_cost

# The standard deviation, in ranks, of GP-MaL's Gaussian weighting.
_GPMAL_DEVIATION = 20


class _BuiltinFitness(BaseEstimator):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {}
    _n_rows: int

    def evaluate(self, embedding: np.ndarray) -> float:
        """Compute the cost of an embedding of the prepared rows. Lower is better.

        Parameters
        ----------
        embedding : array-like of shape (n_rows, n_components)
            The coordinates.

        Returns
        -------
        float
            The cost; infinite if a coordinate is not finite.
        """
        if not hasattr(self, "_n_rows"):
            raise ValueError(f"call {type(self).__name__}.prepare(X) before evaluate")
        embedding = np.asarray(embedding, np.float64)
        # The kernels do not check bounds.
        if embedding.ndim != 2 or len(embedding) != self._n_rows or not embedding.size:
            raise ValueError(
                f"embedding must have shape ({self._n_rows}, n_components), got {embedding.shape}"
            )
        return self._compute_cost(embedding) if np.isfinite(embedding).all() else math.inf

    def _compute_cost(self, embedding: np.ndarray) -> float:
        raise NotImplementedError

    def _create_objective(self, X: np.ndarray, n_axes: int, threads: ThreadPool) -> Objective:
        return PluginObjective(X, self, threads, is_thread_safe=True)

    def _check_rows(self, X: Any) -> np.ndarray:
        self._validate_params()
        # SciPy's distances are several times slower on a column-major matrix.
        X = np.ascontiguousarray(X, np.float64)
        if X.ndim != 2 or len(X) < 3 or not np.isfinite(X).all():
            raise ValueError(f"X must be a finite matrix of at least 3 rows, got shape {X.shape}")
        self._n_rows = len(X)
        return X


class UCostFitness(_BuiltinFitness):
    """UMAP's cost over all pairs of rows: `fitness="ucost"`.

    Parameters
    ----------
    n_neighbors : int, default=15
        The number of neighbors in UMAP's graph, unless `prepare` gets a graph.
    a, b, max_similarity : float
        As in `GPUMAP`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_neighbors": [Interval(Integral, 2, None, closed="left")],
        "a": [Interval(Real, 0, None, closed="neither")],
        "b": [Interval(Real, 0.1, None, closed="left")],
        "max_similarity": [Interval(Real, 0, 1, closed="neither")],
    }

    def __init__(
        self,
        n_neighbors: int = 15,
        a: float = Similarity.a,
        b: float = Similarity.b,
        max_similarity: float = Similarity.maximum,
    ) -> None:
        self.n_neighbors, self.a, self.b, self.max_similarity = n_neighbors, a, b, max_similarity

    def prepare(self, X: np.ndarray, graph: Any = None) -> None:
        """Take `graph`, or else compute UMAP's graph of the scaled rows X."""
        X = self._check_rows(X)
        if graph is not None and graph.shape != (len(X), len(X)):
            raise ValueError(f"graph must have shape {(len(X), len(X))}, got {graph.shape}")
        self._graph = compute_umap_graph(X, self.n_neighbors) if graph is None else graph
        self._edges = Edges(self._graph)
        self._similarity = Similarity(float(self.a), float(self.b), float(self.max_similarity))

    def _compute_cost(self, embedding: np.ndarray) -> float:
        return compute_umap_cost(embedding, self._edges, self._similarity)

    def _create_objective(self, X: np.ndarray, n_axes: int, threads: ThreadPool) -> Objective:
        return UCost(X, self._graph, n_axes, self._similarity, threads)


class NRMSEFitness(_BuiltinFitness):
    """The normalized error against UMAP's embedding: `fitness="nrmse"`.

    Parameters
    ----------
    n_components, n_neighbors, random_state : int
        Those of UMAP, unless `prepare` gets an embedding. The defaults are 2, 15 and 0.
    nrmse_range : {"target", "output"}, default="target"
        As in `GPUMAP`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "n_neighbors": [Interval(Integral, 2, None, closed="left")],
        "random_state": ["random_state"],
        "nrmse_range": [StrOptions({"target", "output"})],
    }

    def __init__(
        self,
        n_components: int = 2,
        n_neighbors: int = 15,
        random_state: int = 0,
        nrmse_range: str = "target",
    ) -> None:
        self.n_components, self.n_neighbors = n_components, n_neighbors
        self.random_state, self.nrmse_range = random_state, nrmse_range

    def prepare(self, X: np.ndarray, embedding: np.ndarray | None = None) -> None:
        """Take `embedding` as the target, or else compute UMAP's of the scaled rows X."""
        X = self._check_rows(X)
        if embedding is None:
            embedding = compute_umap_embedding(
                X, self.n_components, self.random_state, self.n_neighbors
            )
        self._target = np.asarray(embedding, np.float64)

    def _compute_cost(self, embedding: np.ndarray) -> float:
        self._check_shape(embedding.shape)
        return compute_nrmse(embedding, self._target, self.nrmse_range == "output")

    def _create_objective(self, X: np.ndarray, n_axes: int, threads: ThreadPool) -> Objective:
        self._check_shape((len(X), n_axes))
        return NRMSE(X, self._target, self.nrmse_range == "output", threads)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if shape != self._target.shape:
            raise ValueError(
                f"NRMSEFitness has a target of shape {self._target.shape}, got an embedding of "
                f"shape {shape}; set its n_components"
            )


class _RankFitness(_BuiltinFitness):
    def prepare(self, X: np.ndarray) -> None:
        """Find the reference neighbors of the scaled rows X."""
        self._cost = RankCost(self._check_rows(X), self._compute_penalty)

    def _compute_cost(self, embedding: np.ndarray) -> float:
        return self._cost.compute_cost(embedding)

    @staticmethod
    def _compute_penalty(differences: np.ndarray, n_neighbors: int) -> np.ndarray:
        raise NotImplementedError


class GPMaLFitness(_RankFitness):
    """One minus GP-MaL's mean agreement of neighbors' ranks: `fitness="gpmal"`."""

    @staticmethod
    def _compute_penalty(differences: np.ndarray, n_neighbors: int) -> np.ndarray:
        return erf(differences / (_GPMAL_DEVIATION * math.sqrt(2)))


class SpearmanFitness(_RankFitness):
    """(1 - mean Spearman's rho of neighbors' ranks) / 2: `fitness="spearman"`."""

    @staticmethod
    def _compute_penalty(differences: np.ndarray, n_neighbors: int) -> np.ndarray:
        return 3 * differences**2 / (n_neighbors**2 - 1)


class TSNEFitness(_BuiltinFitness):
    """t-SNE's exact Kullback-Leibler divergence, for up to 10,000 rows: `fitness="tsne"`.

    Parameters
    ----------
    perplexity : float, default=40
        The effective number of neighbors, limited to half of the other rows.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "perplexity": [Interval(Real, 1, None, closed="left")]
    }

    def __init__(self, perplexity: float = 40) -> None:
        self.perplexity = perplexity

    def prepare(self, X: np.ndarray) -> None:
        """Compute the joint probabilities of the scaled rows X."""
        self._cost = KLDivergence(self._check_rows(X), self.perplexity)

    def _compute_cost(self, embedding: np.ndarray) -> float:
        return self._cost.compute_cost(embedding)


FITNESS_CLASSES: dict[str, type[Any]] = {
    "ucost": UCostFitness,
    "nrmse": NRMSEFitness,
    "gpmal": GPMaLFitness,
    "spearman": SpearmanFitness,
    "tsne": TSNEFitness,
}
# Rough times to score one individual on one core, from the numbers of rows and axes.
SECONDS_PER_CHILD = {
    "ucost": UCost.estimate_seconds_per_child,
    "nrmse": NRMSE.estimate_seconds_per_child,
    "gpmal": RankCost.estimate_seconds_per_child,
    "spearman": RankCost.estimate_seconds_per_child,
    "tsne": lambda n_rows, n_axes: 2 * UCost.estimate_seconds_per_child(n_rows, n_axes),
}


def accepts_input(fitness: Fitness, name: str) -> bool:
    """Return whether `prepare` has the optional parameter `name`, after its first."""
    return name in list(inspect.signature(fitness.prepare).parameters)[1:]


def prepare_fitness(fitness: Fitness, X: np.ndarray, **inputs: Any) -> None:
    """Call `prepare` with X, and with those of `inputs` that it accepts and that are not None."""
    inputs = {
        name: value.copy()
        for name, value in inputs.items()
        if value is not None and accepts_input(fitness, name)
    }
    with annotate_errors(fitness, "prepare", X):
        fitness.prepare(X, **inputs)


def create_objective(fitness: Any, X: np.ndarray, n_axes: int, threads: ThreadPool) -> Objective:
    """Return the objective of a prepared `fitness`, for trees that read the columns of X."""
    # A subclass may override `evaluate`, which a built-in's own objective would not call.
    if type(fitness) in FITNESS_CLASSES.values():
        return fitness._create_objective(X, n_axes, threads)
    return PluginObjective(X, fitness, threads)
