"""The regression problem that the tree is fitted to: target coordinates, a loss and penalties."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from gpumap.search.compact.layout import compute_principal_components
from gpumap.search.compact.linear import LinearFunction
from gpumap.search.compact.sparse_regression import fit_sparse_regression
from gpumap.search.compact.tree import Tree, evaluate_tree, find_used_features

# One regression reads about this many rows at most.
_MAX_FIT_ROWS = 2000
# A row with less than this fraction of the largest weight is sampled.
_MIN_RELATIVE_WEIGHT = 1 / 30
# The initial penalties. That on size rises with the root of the row count, from _REFERENCE_ROWS.
_SIZE_PENALTY, _ACTIVE_PENALTY, _REFERENCE_ROWS = 0.03, 2e-3, 2000
# The absolute correlations above which a feature is redundant, and nearly a duplicate.
_MIN_CORRELATIONS = 0.9, 0.99
# The extra cost of a near duplicate, in nodes.
_DUPLICATE_NODES = 4
_MAX_CORRELATION_ROWS, _MAX_CORRELATION_FEATURES = 500, 2000
_TARGET_NEIGHBORS = 10
_PERTURBATION_SCALE = 0.4


@dataclass
class Problem:
    """Minimize `size_penalty` * nodes, plus each row's loss and `active_penalty` * active nodes."""

    X: np.ndarray  # (n_rows, n_features), float32
    feature_indices: np.ndarray  # of the columns of X in the search's input
    components: np.ndarray  # the leading principal components of X
    graph: sparse.csr_matrix  # a split should cut few of its edges
    target: np.ndarray  # (n_rows, n_axes)
    # The loss is log(1 + squared error / this), or the squared error if it is None.
    robust_scale: float | None
    # For each feature, the penalty on its squared weight, which keeps new rows near their leaf's.
    ridge: np.ndarray
    # A feature costs one more node where it is redundant, and one where it is new to the tree.
    is_redundant: np.ndarray
    is_new: np.ndarray
    is_duplicate: np.ndarray
    is_first_occurrence: np.ndarray  # (n_rows,), False for a repeated row
    size_penalty: float
    active_penalty: float
    rng: np.random.Generator
    # The last rows of X, which are perturbed copies of the training rows.
    synthetic_count: int = 0

    @property
    def training_count(self) -> int:
        return len(self.X) - self.synthetic_count

    def select_columns(self, columns: np.ndarray) -> "Problem":
        X = np.ascontiguousarray(self.X[:, columns])
        return replace(
            self,
            X=X,
            feature_indices=self.feature_indices[columns],
            components=compute_principal_components(X),
            ridge=self.ridge[columns],
            is_redundant=self.is_redundant[columns],
            is_new=self.is_new[columns],
            is_duplicate=self.is_duplicate[columns],
            is_first_occurrence=_find_first_occurrences(X),
        )

    def sample_rows(self, count: int) -> "Problem":
        rows = np.sort(self.rng.choice(len(self.X), count, replace=False))
        return replace(
            self,
            X=self.X[rows],
            components=self.components[rows],
            # Few edges of `graph` have both ends in the sample.
            graph=build_target_graph(self.target[rows]),
            target=self.target[rows],
            is_first_occurrence=self.is_first_occurrence[rows],
            size_penalty=_compute_size_penalty(count),
        )

    def add_perturbed_rows(self, copy_count: int) -> "Problem":
        """Append copies of each row, moved by the difference between the ends of a random edge.

        A copy keeps its row's target, so functions avoid what varies between neighbors.
        """
        edges, factor = sparse.triu(self.graph, 1).tocoo(), copy_count + 1
        weights = edges.data.astype(float) ** 2
        count = copy_count * len(self.X)
        chosen = self.rng.choice(edges.nnz, count, p=weights / weights.sum())
        scales = self.rng.choice(np.array([-1, 1], np.float32) * _PERTURBATION_SCALE, (count, 1))
        X = np.tile(self.X, (factor, 1))
        X[-count:] += scales * (self.X[edges.row[chosen]] - self.X[edges.col[chosen]])
        return replace(
            self,
            X=X,
            components=np.tile(self.components, (factor, 1)),
            graph=sparse.kron(np.full((factor, factor), 1 / factor, np.float32), self.graph, "csr"),
            target=np.tile(self.target, (factor, 1)),
            # Half of the factor, since the copies also regularize.
            ridge=self.ridge * np.float32(factor / 2),
            is_first_occurrence=np.pad(self.is_first_occurrence, (0, count)),
            size_penalty=self.size_penalty * factor,
            synthetic_count=count,
        )

    def count_smaller_side(self, rows: np.ndarray, is_low: np.ndarray) -> int:
        """Return the number of training rows on the smaller side of a partition of `rows`."""
        return int(np.bincount(is_low[rows < self.training_count], minlength=2).min())

    def mark_used_features(self, tree: Tree) -> None:
        self.is_new = ~np.isin(np.arange(self.X.shape[1]), find_used_features(tree))

    def compute_node_penalty(self, row_count: int) -> float:
        """The cost of one node that `row_count` rows evaluate."""
        return self.size_penalty + self.active_penalty * row_count

    def compute_losses(self, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        squares = ((points - self.target[rows]) ** 2).sum(axis=1)
        return squares if self.robust_scale is None else np.log1p(squares / self.robust_scale)

    def compute_row_costs(self, tree: Tree, rows: np.ndarray) -> np.ndarray:
        points, active_counts = evaluate_tree(tree, self.X, rows)
        return self.compute_losses(points, rows) + self.active_penalty * active_counts

    def compute_cost(self, tree: Tree, rows: np.ndarray) -> float:
        return float(self.compute_row_costs(tree, rows).sum()) + self.size_penalty * tree.size

    def fit_function(
        self,
        rows: np.ndarray,
        weights: np.ndarray,
        target: np.ndarray,
        initial: LinearFunction,
        node_penalty: float,
        ridge_factor: float,
        excluded: np.ndarray | None = None,
    ) -> LinearFunction:
        """Fit a sparse linear function of `X[rows]` to `target`, by weighted least squares."""
        # Sampled rows are reweighted, so that the sums are unbiased.
        rate = min(_MAX_FIT_ROWS / weights.sum(), 1 / (_MIN_RELATIVE_WEIGHT * weights.max()))
        probabilities = np.minimum(weights * rate, 1)
        is_sampled = self.rng.random(len(rows)) < probabilities
        feature_penalties = self.size_penalty * (self.is_redundant + self.is_new.astype(float))
        feature_penalties += _DUPLICATE_NODES * node_penalty * self.is_duplicate
        if excluded is not None:
            feature_penalties[excluded] = np.inf
        features, coefficients, offset = fit_sparse_regression(
            self.X,
            rows[is_sampled],
            weights[is_sampled] / probabilities[is_sampled],
            target[is_sampled],
            self.ridge * np.float32(ridge_factor),
            float(node_penalty),
            feature_penalties,
            initial.features,
            initial.weights,
        )
        return LinearFunction(features, coefficients, offset)


def build_problem(
    X: np.ndarray,
    components: np.ndarray,
    graph: sparse.csr_matrix,
    target: np.ndarray,
    robust_scale: float | None,
    rng: np.random.Generator,
) -> Problem:
    X, graph = np.ascontiguousarray(X, np.float32), graph.astype(np.float32)
    variances = X.var(axis=0)
    is_redundant, is_duplicate = _find_redundant_features(X, graph)
    return Problem(
        X=X,
        feature_indices=np.arange(X.shape[1]),
        components=components,
        graph=graph,
        target=target,
        robust_scale=robust_scale,
        # The second term restrains features that are nearly constant, such as a border pixel.
        ridge=(variances + np.median(variances)) / 2,
        is_redundant=is_redundant,
        is_duplicate=is_duplicate,
        is_first_occurrence=_find_first_occurrences(X),
        is_new=np.ones(X.shape[1], bool),
        size_penalty=_compute_size_penalty(len(X)),
        active_penalty=_ACTIVE_PENALTY,
        rng=rng,
    )


def build_target_graph(target: np.ndarray) -> sparse.csr_matrix:
    """Return the symmetric nearest-neighbor graph of the coordinates `target`."""
    neighbors = kneighbors_graph(target, min(_TARGET_NEIGHBORS, len(target) - 1))
    return ((neighbors + neighbors.T) / 2).astype(np.float32)


def _compute_size_penalty(row_count: int) -> float:
    return _SIZE_PENALTY * max(1, row_count / _REFERENCE_ROWS) ** 0.5


def _find_first_occurrences(X: np.ndarray) -> np.ndarray:
    # Hashing is much faster than sorting wide rows.
    hashes = [hash(row.tobytes()) for row in X]
    return np.isin(np.arange(len(X)), np.unique(hashes, return_index=True)[1])


def _find_redundant_features(X: np.ndarray, graph: sparse.csr_matrix) -> np.ndarray:
    """For each of _MIN_CORRELATIONS, mask the features correlated with one smoother on `graph`.

    It does not depend on the seed, so all seeds prefer the same one of equivalent features.
    """
    rows = slice(None, None, -(-len(X) // _MAX_CORRELATION_ROWS))
    sample, edges = X[rows], graph[rows]
    residuals = sample - edges @ X / (np.asarray(edges.sum(axis=1)) + 1e-9)
    deviations = sample.std(axis=0) + 1e-12
    roughness = np.where(deviations > 1e-9, residuals.std(axis=0) / deviations, np.inf)
    order = np.argsort(roughness, kind="stable")[:_MAX_CORRELATION_FEATURES]
    standardized = ((sample - sample.mean(axis=0)) / deviations)[:, order]
    correlations = np.abs(standardized.T @ standardized) / len(sample)
    masks = np.ones((len(_MIN_CORRELATIONS), X.shape[1]), bool)
    # A feature beyond _MAX_CORRELATION_FEATURES is redundant, but no duplicate.
    masks[1] = np.isin(np.arange(X.shape[1]), order)
    for mask, min_correlation in zip(masks, _MIN_CORRELATIONS, strict=True):
        is_covered = np.zeros(len(order), bool)
        for rank, index in enumerate(order):
            if not is_covered[rank]:
                mask[index] = False
                is_covered |= correlations[rank] > min_correlation
    return masks
