"""`GPUMAP`: the method of Schofield and Lensen."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import clone
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions

from gpumap.compiled.threads import ThreadPool
from gpumap.estimators.base import PREPROCESSING_CONSTRAINTS, MappingTransformer
from gpumap.estimators.callbacks import GenerationState
from gpumap.estimators.search_data import SearchData
from gpumap.mapping import Mapping
from gpumap.mapping.operators import DEFAULT_PRIMITIVES
from gpumap.mapping.primitives import resolve_primitives
from gpumap.objectives.base import Fitness, Objective
from gpumap.objectives.fitness import (
    FITNESS_CLASSES,
    SECONDS_PER_CHILD,
    UCostFitness,
    accepts_input,
    create_objective,
    prepare_fitness,
)
from gpumap.objectives.reference import compute_umap_embedding, compute_umap_graph
from gpumap.objectives.ucost.similarity import Similarity
from gpumap.search.tree.evolution import Generation, TreeSettings
from gpumap.search.tree.margins import add_margins
from gpumap.search.tree.runner import run_tree_search
from gpumap.search.tree.selection import rank_fronts

# A full random tree of depth 8 can have half a million nodes.
_MAX_RANDOM_DEPTH = 8
_LONG_FIT_SECONDS = 3600


class GPUMAP(MappingTransformer):
    """Evolve one formula per axis by multi-tree genetic programming.

    The defaults are those of Schofield and Lensen's paper, except for `robust`.

    Parameters
    ----------
    n_components : int, default=2
        The number of axes, up to 100.
    fitness : {"ucost", "nrmse", "gpmal", "spearman", "tsne"} or object, default="ucost"
        `"ucost"` minimizes UMAP's cost over all pairs of rows. `"nrmse"` minimizes the error
        against UMAP's embedding. `"gpmal"` and `"spearman"` compare the ranks of neighbors, and
        `"tsne"` is t-SNE's divergence. An object has `prepare(X)` and `evaluate(embedding)`, which
        returns a cost; each fit uses a copy of it.
    population_size : int, default=1024
        The number of individuals per generation.
    generations : int, default=1000
        The number of generations after the initial one.
    random_state : int, RandomState instance or None, default=None
        Seeds the search and, for `"nrmse"`, UMAP.
    n_jobs : int or None, default=1
        The number of threads; -1 for all cores. It does not change the result.
    max_time : float, default=None
        Seconds from the start of `fit` after which no further generation starts.
    verbose : bool, default=True
        Whether to show a progress bar once the search has run for a second.
    primitives : list of str, callable or Primitive, default=None
        The operators of the trees: built-in names and scalar functions. The default is
        `gpumap.DEFAULT_PRIMITIVES`, without `"div"` if `robust`. A list is used as it is.
    parsimony : float, default=0.0
        The penalty per node, in the units of the cost. With `"nsga2"`, it only chooses the default
        row of `front_`.
    selection : {"tournament", "nsga2"}, default="tournament"
        `"nsga2"` minimizes both cost and size, and sets `front_`. It does not use `n_elites`.
    callback : callable, default=None
        Called with a `GenerationState` after each generation. If it returns True, the search stops.
    crossover_rate : float, default=0.8
        The probability that a pair of parents is crossed; otherwise both are mutated.
    tournament_size : int, default=7
        The number of individuals in a selection tournament.
    n_elites : int, default=10
        The number of best individuals that survive unchanged, limited to half the population.
    init_depth : tuple of (int, int), default=(2, 6)
        The minimum and maximum depth of the initial trees, up to 8 and clipped to `max_depth`.
    mutation_depth : tuple of (int, int), default=(0, 4)
        The same for the subtrees that mutation inserts.
    max_depth : int, default=8
        The maximum depth of any tree, up to 20. A leaf has depth 0.
    n_neighbors : int, default=15
        The number of neighbors in UMAP's graph and embedding.
    a : float, default=1.929
        The factor in the similarity of `"ucost"`, `1 / (1 + a * distance ** (2 * b))`.
    b : float, default=0.7915
        The exponent in that similarity.
    max_similarity : float, default=0.9999
        The upper limit of that similarity.
    nrmse_range : {"target", "output"}, default="target"
        Whether `"nrmse"` divides the error by the range of the target or, as in the paper's Eq. 6,
        of the individual's output.
    robust : bool, default=True
        Whether a tiny change of a training row must move it only slightly. If True, the search
        omits division by default, and a condition that is 0 on a training row gets a margin, which
        adds one level to its depth. False is the paper's method.
    scaling : {"auto", "minmax", "standard", "none"}, default="minmax"
        The transform of numeric columns. `"auto"` treats outliers as missing, applies log1p to
        skewed columns and then min-max scaling, and limits the weight of binary and categorical
        columns in distances.
    missing : {"auto", "median"}, default="auto"
        Whether a missing value is estimated from the rest of its row, or is the column's median
        or most frequent category.

    Attributes
    ----------
    mapping_ : Mapping
        The best formulas.
    embedding_ : ndarray of shape (n_rows, n_components)
        The coordinates of the training rows.
    feature_importances_ : ndarray of shape (n_features,)
        The permutation importance of each feature; see `Mapping.importances`.
    axis_importances_ : ndarray of shape (n_components, n_features)
        The same for each axis.
    outliers_ : pandas.DataFrame
        The `row` (a position), `column` and `value` of each cell that was treated as an outlier.
    scaling_ : Scaling
        The transforms of all columns; `mapping_.scaling` has only those that the formulas read.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the training columns. Defined only if they are all strings.
    graph_ : sparse matrix of shape (n_rows, n_rows) or None
        The given graph or, for `"ucost"`, `"nrmse"` and sparse X, UMAP's fuzzy graph of the scaled
        training rows.
    fitness_ : object or None
        The prepared copy of `fitness`; None if that is a name.
    cost_ : float
        The cost of `mapping_`, without the `parsimony` penalty.
    front_ : pandas.DataFrame
        The non-dominated mappings by increasing size, with the columns `nodes`, `features`, `loss`,
        `default` and `mapping`. Defined only with `selection="nsga2"`.
    history_ : deap.tools.Logbook
        For each `gen`, the best `cost`, its `nodes`, and the population's `mean_nodes`. They
        precede the margins that `robust` adds.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, 100, closed="both")],
        "fitness": [StrOptions(set(FITNESS_CLASSES)), HasMethods(["prepare", "evaluate"])],
        "population_size": [Interval(Integral, 2, None, closed="left")],
        "generations": [Interval(Integral, 0, None, closed="left")],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
        "max_time": [Interval(Real, 0, None, closed="left"), None],
        "verbose": ["verbose"],
        "primitives": ["array-like", None],
        "parsimony": [Interval(Real, 0, None, closed="left")],
        "selection": [StrOptions({"tournament", "nsga2"})],
        "callback": [callable, None],
        "crossover_rate": [Interval(Real, 0, 1, closed="both")],
        "tournament_size": [Interval(Integral, 1, None, closed="left")],
        "n_elites": [Interval(Integral, 0, None, closed="left")],
        "init_depth": ["array-like"],
        "mutation_depth": ["array-like"],
        "max_depth": [Interval(Integral, 0, 20, closed="both")],
        **UCostFitness._parameter_constraints,
        "nrmse_range": [StrOptions({"target", "output"})],
        "robust": ["boolean"],
        **PREPROCESSING_CONSTRAINTS,
    }

    def __init__(
        self,
        n_components: int = 2,
        fitness: str | Fitness = "ucost",
        population_size: int = 1024,
        generations: int = 1000,
        random_state: Any = None,
        n_jobs: int | None = 1,
        *,
        max_time: float | None = None,
        verbose: bool = True,
        primitives: Sequence[str | Callable[..., float]] | None = None,
        parsimony: float = 0.0,
        selection: str = "tournament",
        callback: Callable[[GenerationState], bool | None] | None = None,
        crossover_rate: float = 0.8,
        tournament_size: int = 7,
        n_elites: int = 10,
        init_depth: tuple[int, int] = (2, 6),
        mutation_depth: tuple[int, int] = (0, 4),
        max_depth: int = 8,
        n_neighbors: int = 15,
        a: float = Similarity.a,
        b: float = Similarity.b,
        max_similarity: float = Similarity.maximum,
        nrmse_range: str = "target",
        robust: bool = True,
        scaling: str = "minmax",
        missing: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.fitness = fitness
        self.population_size = population_size
        self.generations = generations
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.verbose = verbose
        self.primitives = primitives
        self.parsimony = parsimony
        self.selection = selection
        self.callback = callback
        self.crossover_rate = crossover_rate
        self.tournament_size = tournament_size
        self.n_elites = n_elites
        self.init_depth = init_depth
        self.mutation_depth = mutation_depth
        self.max_depth = max_depth
        self.n_neighbors = n_neighbors
        self.a = a
        self.b = b
        self.max_similarity = max_similarity
        self.nrmse_range = nrmse_range
        self.robust = robust
        self.scaling = scaling
        self.missing = missing

    def fit(self, X: Any, y: Any = None, *, graph: Any = None, embedding: Any = None) -> Self:
        """Evolve a mapping of X.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            At least 3 raw rows. Columns may be numeric, boolean or categorical, and may have
            missing values. Dates and free text are ignored.
        y : None
            Ignored.
        graph : array-like or sparse matrix of shape (n_rows, n_rows), default=None
            A symmetric graph with weights from 0 to 1, used instead of UMAP's. The default for
            an AnnData is its stored neighbor graph. `prepare` gets it if it has this parameter.
        embedding : array-like of shape (n_rows, n_components), default=None
            The target of `fitness="nrmse"`, used instead of UMAP's embedding. `prepare` gets it if
            it has this parameter.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        start_time = time.monotonic()
        self._validate_params()
        settings, seed = self._build_settings(), self._resolve_seed()
        data = self._prepare_training_data(X)
        fitness = self._create_fitness()
        if embedding is not None:
            if not accepts_input(fitness, "embedding"):
                raise ValueError(
                    "embedding requires fitness='nrmse', or a fitness whose prepare has that "
                    f"parameter; got fitness={self.fitness!r}"
                )
            embedding = self._check_embedding(embedding, data.row_count)
        n_threads = effective_n_jobs(self.n_jobs)
        self._warn_if_slow(data.row_count, n_threads)
        scaled = self._prepare_fitness(fitness, data, graph, embedding, seed)

        def build_mappings(generation: Generation, individuals: Any) -> list[Mapping]:
            axes = [generation.get_formulas(individual) for individual in individuals]
            if self.robust:
                axes = [tuple(add_margins(formula, scaled) for formula in each) for each in axes]
            return data.build_mappings([(each, ()) for each in axes])

        def run_callback(generation: Generation, record: dict[str, Any]) -> bool:
            if self.callback is None:
                return False
            state = GenerationState(
                record["gen"],
                record["cost"],
                record["nodes"],
                record["mean_nodes"],
                lambda: build_mappings(generation, [generation.best_index])[0],
            )
            # Not any true value, since a function such as file.write returns a count.
            result = self.callback(state)
            return result is True or result is np.True_

        with ThreadPool(n_threads) as threads:
            objective = self._build_objective(fitness, scaled, threads)
            final, self.history_ = run_tree_search(
                objective,
                scaled.shape[1],
                settings,
                np.random.default_rng(seed),
                n_generations=self.generations,
                deadline=math.inf if self.max_time is None else start_time + float(self.max_time),
                verbose=self.verbose,
                should_stop=run_callback,
            )
        if math.isinf(final.best_cost) and not isinstance(self.fitness, str):
            raise ValueError(
                f"no individual has a finite cost after {len(self.history_)} generations; check "
                f"{type(fitness).__name__}.evaluate"
            )
        self._set_result(build_mappings(final, final.candidates), objective, data.X)
        return self

    def _validate_params(self) -> None:
        super()._validate_params()
        self._build_settings()
        if isinstance(self.fitness, type):
            raise ValueError(f"fitness must be an instance, got the class {self.fitness.__name__}")
        if hasattr(self.fitness, "_parameter_constraints"):
            self.fitness._validate_params()  # type: ignore[union-attr]

    def _create_fitness(self) -> Fitness:
        """Return an unprepared copy of the user's object, or the built-in with these parameters."""
        if not isinstance(self.fitness, str):
            return clone(self.fitness, safe=False)
        fitness, parameters = FITNESS_CLASSES[self.fitness](), self.get_params(deep=False)
        return fitness.set_params(**{k: parameters[k] for k in parameters.keys() & vars(fitness)})

    def _prepare_fitness(
        self, fitness: Fitness, data: SearchData, graph: Any, embedding: Any, seed: int
    ) -> np.ndarray:
        """Prepare `fitness`, set `graph_` and `fitness_`, and return the search matrix."""
        name = self.fitness if isinstance(self.fitness, str) else None
        rows, graph = data.neighbor_matrix, data.stored_graph if graph is None else graph
        has_given_graph = graph is not None
        # The graph also selects the columns of sparse data.
        if not has_given_graph and (name in ("ucost", "nrmse") or sparse.issparse(rows)):
            graph = compute_umap_graph(rows, self.n_neighbors)
        self.graph_ = None if graph is None else self._check_graph(graph, data.row_count)
        scaled = data.build_search_matrix(self.graph_, embedding)
        if name == "nrmse" and embedding is None:
            embedding = compute_umap_embedding(rows, self.n_components, seed, self.n_neighbors)
        rows = scaled if sparse.issparse(rows) else rows
        # An object has its own `n_neighbors`, which a graph computed here would override.
        graph = self.graph_ if name or has_given_graph else None
        prepare_fitness(fitness, rows if name else rows.copy(), graph=graph, embedding=embedding)
        self.fitness_ = None if name else fitness
        return scaled

    def _set_result(self, mappings: list[Mapping], objective: Objective, X: Any) -> None:
        """Set `mapping_` and `cost_` and, with NSGA-II, `front_`."""
        if self.selection != "nsga2":
            self.__dict__.pop("front_", None)
            self._set_mapping(mappings[0], X)
            self.cost_ = objective.compute_cost(self.embedding_)
            return
        costs = [objective.compute_cost(m.assume_preprocessed().transform(X)) for m in mappings]
        front = pd.DataFrame(
            {"nodes": mapping.n_nodes, "features": len(mapping.used_indices), "loss": cost}
            | {"default": False, "mapping": mapping}
            for mapping, cost in zip(mappings, costs, strict=True)
        )
        # Margins and float64 can change which individuals are dominated.
        ranks = rank_fronts(front["loss"].to_numpy(), front["nodes"].to_numpy())
        self.front_ = front = front[ranks == ranks.min()].sort_values("nodes", ignore_index=True)
        default_index = (front["loss"] + self.parsimony * front["nodes"]).idxmin()
        front.loc[default_index, "default"] = True
        self._set_mapping(front.loc[default_index, "mapping"], X)
        self.cost_ = float(front.loc[default_index, "loss"])

    def _check_depth_range(self, name: str) -> tuple[int, int]:
        depths = list(getattr(self, name))
        is_integer_pair = len(depths) == 2 and all(isinstance(depth, Integral) for depth in depths)
        if not (is_integer_pair and 0 <= depths[0] <= depths[1] <= _MAX_RANDOM_DEPTH):
            raise ValueError(
                f"{name} must be integers (minimum, maximum) from 0 to {_MAX_RANDOM_DEPTH}, "
                f"got {depths}"
            )
        return min(int(depths[0]), self.max_depth), min(int(depths[1]), self.max_depth)

    def _build_settings(self) -> TreeSettings:
        return TreeSettings(
            n_components=int(self.n_components),
            population_size=int(self.population_size),
            crossover_rate=float(self.crossover_rate),
            tournament_size=int(self.tournament_size),
            # A population of only elites would never change.
            n_elites=int(min(self.n_elites, self.population_size // 2)),
            init_depth=self._check_depth_range("init_depth"),
            mutation_depth=self._check_depth_range("mutation_depth"),
            max_depth=int(self.max_depth),
            primitives=self._resolve_primitives(),
            parsimony=float(self.parsimony),
            uses_nsga2=self.selection == "nsga2",
        )

    def _resolve_primitives(self) -> tuple[str, ...]:
        if self.primitives is None:
            return tuple(name for name in DEFAULT_PRIMITIVES if name != "div" or not self.robust)
        if not (primitives := resolve_primitives(self.primitives)):
            raise ValueError("primitives is empty; expected at least one operator")
        return primitives

    def _warn_if_slow(self, n_rows: int, n_threads: int) -> None:
        if not isinstance(self.fitness, str):
            return
        seconds_per_child = SECONDS_PER_CHILD[self.fitness](n_rows, self.n_components)
        seconds = self.population_size * self.generations * seconds_per_child / n_threads
        if seconds > _LONG_FIT_SECONDS and self.max_time is None:
            warnings.warn(
                f"this fit on {n_rows:,} rows will take roughly {seconds / 3600:,.0f} h. Fit on a "
                "sample and transform the rest; in Python, n_jobs and max_time also help.",
                stacklevel=3,
            )

    def _build_objective(self, fitness: Fitness, X: np.ndarray, threads: ThreadPool) -> Objective:
        return create_objective(fitness, X, self.n_components, threads)
