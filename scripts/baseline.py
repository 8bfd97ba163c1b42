"""The paper's method in plain DEAP and NumPy: the benchmark's baseline and the tests' oracle.

It shares no code with gpumap. Trees are vectorized over rows, the UMAP cost is dense, and an
individual that variation left unchanged is not scored again.
"""

import copy
import operator
import random
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from deap import base, creator, gp, tools
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.special import erfc, xlogy

Fitness = Callable[[np.ndarray], float]
MAX_DEPTH = 8

creator.create("Cost", base.Fitness, weights=(-1.0,))
creator.create("Individual", list, fitness=creator.Cost)

OPTIONAL_PRIMITIVES = [
    ("sin", 1, np.sin),
    ("cos", 1, np.cos),
    ("tanh", 1, np.tanh),
    ("abs", 1, np.abs),
    ("square", 1, np.square),
    ("log", 1, lambda a: np.log(np.clip(np.abs(a), 1e-6, None))),
    ("sqrt", 1, lambda a: np.abs(a) ** 0.5),
    ("exp", 1, lambda a: np.exp(np.clip(a, -100.0, 100.0))),
]


def build_primitive_set(n_features: int, extra: Sequence[tuple] = ()) -> gp.PrimitiveSet:
    primitives = gp.PrimitiveSet("baseline", n_features, prefix="x")
    for name, arity, function in [
        ("add", 2, np.add),
        ("sub", 2, np.subtract),
        ("mul", 2, np.multiply),
        ("div", 2, lambda a, b: np.where(b == 0, 1.0, np.divide(a, b))),
        ("sum5", 5, lambda a, b, c, d, e: a + b + c + d + e),
        ("maximum", 2, np.maximum),
        ("minimum", 2, np.minimum),
        ("if_negative", 3, lambda a, b, c: np.where(a < 0, b, c)),
        ("sigmoid", 1, lambda a: 1 / (1 + np.exp(-a))),
        ("relu", 1, lambda a: np.maximum(a, 0.0)),
        *extra,
    ]:
        primitives.addPrimitive(function, arity, name)
    primitives.addEphemeralConstant("constant", partial(random.uniform, -1, 1))
    return primitives


def evaluate_trees(
    trees: Sequence[gp.PrimitiveTree], primitives: gp.PrimitiveSet, columns: Sequence[np.ndarray]
) -> np.ndarray:
    """The (rows, trees) outputs on the scaled feature `columns`."""
    with np.errstate(all="ignore"):
        outputs = [gp.compile(tree, primitives)(*columns) for tree in trees]
    return np.column_stack([np.broadcast_to(output, len(columns[0])) for output in outputs])


def build_ucost(
    graph: sparse.spmatrix, a: float = 1.929, b: float = 0.7915, max_similarity: float = 1 - 1e-4
) -> Fitness:
    """Eq. 4. With q = 1/w - 1, a pair costs its entropy + log(1 + q) - (1 - v) log q."""
    v = np.minimum(graph.toarray().astype(np.float64), 1.0)
    entropy = np.sum(xlogy(v, v) + xlogy(1 - v, 1 - v))
    complement, buffer = 1 - v, np.empty_like(v)
    min_squared_distance = ((1 - max_similarity) / max_similarity / a) ** (1 / b)

    def compute_cost(embedding: np.ndarray) -> float:
        # In place, because fresh n x n arrays would double the time.
        log_q = cdist(embedding, embedding, "sqeuclidean", out=buffer)
        np.log(np.maximum(log_q, min_squared_distance, out=log_q), out=log_q)
        log_q *= b
        log_q += np.log(a)
        np.fill_diagonal(log_q, 0.0)
        repulsion = np.vdot(complement, log_q)
        q = np.exp(log_q, out=buffer)
        np.fill_diagonal(q, 0.0)
        q += 1.0
        return float(entropy + np.log(q, out=buffer).sum() - repulsion)

    return compute_cost


def _build_rank_differences(X: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function that gives q - a for each row and reference neighbor."""
    ranks = [10 * (2**b - 1) + j * 2**b for b in range(30) for j in range(10)]
    distances = cdist(X, X, "sqeuclidean") - np.eye(len(X))
    neighbors = np.argsort(distances, kind="stable")[:, [r for r in ranks if 0 < r < len(X)]]
    # In reverse, so that the stable sort breaks ties against the candidate.
    neighbors, indices = neighbors[:, ::-1].copy(), np.arange(neighbors.shape[1])

    def compute_differences(embedding: np.ndarray) -> np.ndarray:
        squares = sum((axis[neighbors] - axis[:, None]) ** 2 for axis in embedding.T)
        return indices[-1] - np.argsort(squares, kind="stable") - indices

    return compute_differences


def build_gpmal(X: np.ndarray) -> Fitness:
    compute_differences = _build_rank_differences(X)
    agreements = erfc(np.arange(len(X)) / (20 * np.sqrt(2)))
    return lambda embedding: 1 - agreements[np.abs(compute_differences(embedding))].mean()


def build_spearman(X: np.ndarray) -> Fitness:
    compute_differences = _build_rank_differences(X)

    def compute_cost(embedding: np.ndarray) -> float:
        count = (differences := compute_differences(embedding)).shape[1]
        correlations = 1 - 6 * (differences**2).sum(axis=1) / (count * (count**2 - 1))
        return (1 - correlations.mean()) / 2

    return compute_cost


def build_tsne(X: np.ndarray, perplexity: float = 40) -> Fitness:
    """The exact divergence, with each row's precision found by bisection."""
    distances = cdist(X, X, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
    distances -= distances.min(axis=1, keepdims=True)
    entropy = np.log(min(perplexity, max(1, (len(X) - 1) / 2)))
    log_precisions = np.zeros((len(X), 1))
    for step in 16 / 2.0 ** np.arange(32):
        p = np.exp(-distances * np.exp(log_precisions))
        p /= p.sum(axis=1, keepdims=True)
        log_precisions += np.where(-xlogy(p, p).sum(axis=1, keepdims=True) > entropy, step, -step)
    p = squareform((p + p.T) / (2 * len(X)), checks=False)
    negative_entropy = 2 * xlogy(p, p).sum()

    def compute_cost(embedding: np.ndarray) -> float:
        s = 1 + pdist(embedding, "sqeuclidean")
        return negative_entropy + 2 * p @ np.log(s) + np.log(2 * (1 / s).sum())

    return compute_cost


def build_nrmse(target: np.ndarray, by_output_range: bool = False) -> Fitness:
    def compute_error(embedding: np.ndarray) -> float:
        value_range = np.ptp(embedding if by_output_range else target)
        return float(np.sqrt(np.mean((embedding - target) ** 2)) / value_range)

    return compute_error


class Evolution:
    """Table I's search on scaled data X (rows, features)."""

    def __init__(self, X: np.ndarray, fitness: Fitness) -> None:
        self.columns = list(np.ascontiguousarray(X.T))
        self.primitives = build_primitive_set(X.shape[1])
        self.fitness = fitness
        limit = gp.staticLimit(operator.attrgetter("height"), MAX_DEPTH)
        self.cross_trees = limit(gp.cxOnePoint)
        subtree = partial(gp.genFull, min_=0, max_=4)
        self.mutate_tree = limit(partial(gp.mutUniform, expr=subtree, pset=self.primitives))

    def generate_population(self, size: int, n_axes: int) -> list[list]:
        return [
            creator.Individual(
                gp.PrimitiveTree(gp.genHalfAndHalf(self.primitives, 2, 6)) for _ in range(n_axes)
            )
            for _ in range(size)
        ]

    def score_population(self, population: list[list]) -> None:
        for individual in population:
            if not individual.fitness.valid:
                with np.errstate(all="ignore"):
                    value = self.fitness(evaluate_trees(individual, self.primitives, self.columns))
                individual.fitness.values = (value if np.isfinite(value) else np.inf,)

    def generate_next_generation(self, population: list[list], n_elites: int = 10) -> list[list]:
        parents = tools.selTournament(population, len(population) - n_elites, tournsize=7)
        children = [copy.deepcopy(parent) for parent in parents]
        for first, second in zip(children[::2], children[1::2], strict=True):
            if random.random() < 0.8:
                for axis in range(len(first)):
                    first[axis], second[axis] = self.cross_trees(first[axis], second[axis])
            else:
                for child in (first, second):
                    axis = random.randrange(len(child))
                    (child[axis],) = self.mutate_tree(child[axis])
        for child, parent in zip(children, parents, strict=True):
            if child != parent:
                del child.fitness.values
        self.score_population(children)
        return tools.selBest(population, n_elites) + children
