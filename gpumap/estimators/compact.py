"""`CompactGPUMAP`: UMAP's loss, minimized by formulas that are short enough to read."""

import math
import time
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.utils._param_validation import Interval, StrOptions

from gpumap.estimators.base import PREPROCESSING_CONSTRAINTS, MappingTransformer
from gpumap.estimators.search_data import SearchData
from gpumap.mapping import Mapping
from gpumap.mapping.rounding import round_constants
from gpumap.metrics import compute_neighbor_recall
from gpumap.objectives.reference import METRICS, compute_umap_graph, fit_umap_curve
from gpumap.search.compact.denoising import denoise_rows
from gpumap.search.compact.front import Front
from gpumap.search.compact.runner import run_graph_search, run_target_search
from gpumap.search.compact.schedule import CompactSettings

_HOLDOUT_FRACTION = 0.2
_MIN_ROWS_FOR_HOLDOUT = 10
# Above this many rows, neighbors are approximate, as in UMAP.
_MAX_EXACT_ROWS = 20_000


class CompactGPUMAP(MappingTransformer):
    """Find short, piecewise-linear formulas for a UMAP-like embedding.

    The axes share one tree of tests, with a sparse linear map in each leaf. A row evaluates only
    the tests on its path and its leaf; see `Mapping.count_active_nodes`.

    Parameters
    ----------
    n_components : int, default=2
        The number of axes, up to 100.
    max_nodes : int or "auto", default="auto"
        The mean node budget per axis, from 5 to 10,000: `mapping_.n_nodes <= max_nodes *
        n_components`. `"auto"` chooses the smallest mapping that the data needs.
    random_state : int, RandomState instance or None, default=None
        Seeds the search and the choice of `held_back_`.
    n_neighbors : int, default=15
        The number of neighbors in UMAP's graph.
    min_dist : float, default=0.1
        UMAP's minimum distance between embedded points, from 0 to 1.
    metric : str, default="euclidean"
        The distance between preprocessed rows: `"braycurtis"`, `"canberra"`, `"chebyshev"`,
        `"correlation"`, `"cosine"`, `"euclidean"`, `"hamming"` or `"manhattan"`. Euclidean
        distances of wide, noisy rows are measured in their leading principal components.
    generations : int, default=2000
        The search's effort: each 250 are one round, which refits every test and leaf.
    max_features : int, default=None
        The maximum number of columns that the formulas read. Each category that they read counts
        as one.
    max_time : float, default=None
        Seconds from the start of `fit` after which no further round starts, except to meet a size
        limit. Preprocessing, the graph, a shortened layout and one round are always completed.
    verbose : bool, default=True
        Whether to show a progress bar once the search has run for a second.
    scaling : {"auto", "minmax", "standard", "none"}, default="auto"
        The transform of numeric columns. `"auto"` treats outliers as missing, applies log1p to
        skewed columns and then min-max scaling, and limits the weight of binary and categorical
        columns in distances.
    missing : {"auto", "median"}, default="auto"
        Whether a missing value is estimated from the rest of its row, or is the column's median
        or most frequent category.

    Attributes
    ----------
    mapping_ : Mapping
        The formulas of the default row of `front_`.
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
    front_ : pandas.DataFrame
        The size/loss front by increasing size, with the columns `nodes`, `features`, `loss`,
        `default` and `mapping`. With an integer `max_nodes`, the default row is the smallest within
        0.002 of the best loss.
    cost_ : float
        The loss of `mapping_`: UMAP's sampled loss, or 1 - R² against a given embedding.
    graph_ : sparse matrix of shape (n_rows, n_rows) or None
        The given graph, or UMAP's fuzzy graph. None if an embedding was given.
    held_back_ : ndarray of shape (n_holdout_rows,)
        The indices of the rows excluded from a fit to a given embedding; otherwise empty.
    fidelity_ : dict or None
        `r2` and `neighbour_recall` on those rows, which are then also columns of `front_`. None
        unless an embedding was given.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, 100, closed="both")],
        "max_nodes": [Interval(Integral, 5, 10_000, closed="both"), StrOptions({"auto"})],
        "random_state": ["random_state"],
        "n_neighbors": [Interval(Integral, 2, None, closed="left")],
        "min_dist": [Interval(Real, 0, 1, closed="both")],
        "metric": [StrOptions(set(METRICS))],
        "generations": [Interval(Integral, 0, None, closed="left")],
        "max_features": [Interval(Integral, 1, None, closed="left"), None],
        "max_time": [Interval(Real, 0, None, closed="left"), None],
        "verbose": ["verbose"],
        **PREPROCESSING_CONSTRAINTS,
    }

    def __init__(
        self,
        n_components: int = 2,
        max_nodes: int | str = "auto",
        random_state: Any = None,
        *,
        n_neighbors: int = 15,
        min_dist: float = 0.1,
        metric: str = "euclidean",
        generations: int = 2000,
        max_features: int | None = None,
        max_time: float | None = None,
        verbose: bool = True,
        scaling: str = "auto",
        missing: str = "auto",
    ) -> None:
        self.n_components = n_components
        self.max_nodes = max_nodes
        self.random_state = random_state
        self.n_neighbors = n_neighbors
        self.min_dist = min_dist
        self.metric = metric
        self.generations = generations
        self.max_features = max_features
        self.max_time = max_time
        self.verbose = verbose
        self.scaling = scaling
        self.missing = missing

    def fit(self, X: Any, y: Any = None, *, graph: Any = None, embedding: Any = None) -> Self:
        """Find formulas for X.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or AnnData of shape (n_rows, n_features)
            At least 3 raw rows. Columns may be numeric, boolean or categorical, and may have
            missing values. Dates and free text are ignored.
        y : None
            Ignored.
        graph : array-like or sparse matrix of shape (n_rows, n_rows), default=None
            A symmetric graph with weights from 0 to 1, used instead of UMAP's. The default for
            an AnnData is its stored neighbor graph.
        embedding : array-like of shape (n_rows, n_components), default=None
            Coordinates to approximate, in their own units, instead of minimizing UMAP's loss. A
            random 20% of the rows, of at least 10, are held out. It excludes `graph`.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._validate_params()
        settings = self._build_settings()
        if graph is not None and embedding is not None:
            raise ValueError("pass graph or embedding, not both")
        rng = np.random.default_rng(self._resolve_seed())
        data = self._prepare_training_data(X)
        if embedding is None:
            front, default_index = self._fit_graph(data, graph, settings, rng)
        else:
            embedding = self._check_embedding(embedding, data.row_count)
            front, default_index = self._fit_embedding(data, embedding, settings, rng)

        mappings = data.build_mappings([(entry.axes, entry.terms) for entry in front])
        mappings = [round_constants(mapping, data.X) for mapping in mappings]
        self._set_mapping(mappings[default_index], data.X)
        self.cost_ = front[default_index].loss
        fidelities = [self._compute_fidelity(mapping, data.X, embedding) for mapping in mappings]
        self.fidelity_ = fidelities[default_index] or None
        self.front_ = pd.DataFrame(
            {"nodes": mapping.n_nodes, "features": len(mapping.used_indices), "loss": entry.loss}
            | fidelity
            | {"default": mapping is self.mapping_, "mapping": mapping}
            for entry, mapping, fidelity in zip(front, mappings, fidelities, strict=True)
        )
        return self

    def _fit_graph(
        self, data: SearchData, graph: Any, settings: CompactSettings, rng: np.random.Generator
    ) -> Front:
        graph = data.stored_graph if graph is None else graph
        if graph is None:
            rows, is_exact = data.neighbor_matrix, data.row_count <= _MAX_EXACT_ROWS
            if self.metric == "euclidean":
                rows = denoise_rows(rows)
            graph = compute_umap_graph(rows, self.n_neighbors, self.metric, is_exact)
        self.graph_ = self._check_graph(graph, data.row_count)
        self.held_back_ = np.zeros(0, np.int64)
        if self.graph_.sum() == self.graph_.trace():
            raise ValueError("graph has no edges; expected a positive weight off the diagonal")
        X = data.build_search_matrix(self.graph_)
        return run_graph_search(X, self.graph_, fit_umap_curve(self.min_dist), settings, rng)

    def _fit_embedding(
        self,
        data: SearchData,
        embedding: np.ndarray,
        settings: CompactSettings,
        rng: np.random.Generator,
    ) -> Front:
        if (row_count := data.row_count) < _MIN_ROWS_FOR_HOLDOUT:
            raise ValueError(
                f"a fit to an embedding needs at least {_MIN_ROWS_FOR_HOLDOUT} rows, so that some "
                f"can be held out; got {row_count}"
            )
        holdout, training = np.split(
            rng.permutation(row_count), [round(_HOLDOUT_FRACTION * row_count)]
        )
        self.graph_, self.held_back_ = None, np.sort(holdout)
        X = data.build_search_matrix(target=embedding, rows=training)
        return run_target_search(X[training], embedding[training], settings, rng)

    def _build_settings(self) -> CompactSettings:
        n_axes = int(self.n_components)
        return CompactSettings(
            n_axes=n_axes,
            max_nodes=None if self.max_nodes == "auto" else n_axes * int(self.max_nodes),
            max_features=self.max_features,
            generations=int(self.generations),
            deadline=math.inf if self.max_time is None else time.monotonic() + float(self.max_time),
            verbose=bool(self.verbose),
        )

    def _compute_fidelity(self, mapping: Mapping, X: Any, target: Any) -> dict[str, float]:
        if target is None:
            return {}
        points, rows = mapping.assume_preprocessed().transform(X), self.held_back_
        return {
            "r2": float(r2_score(target[rows], points[rows], multioutput="variance_weighted")),
            "neighbour_recall": compute_neighbor_recall(target, points, self.n_neighbors, rows),
        }
