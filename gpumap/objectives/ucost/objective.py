"""UCOST: UMAP's cost over every pair of rows, as a population's fitness.

Most children lose all their tournaments by a clear margin, and a lower bound is enough to show
it. So a new embedding gets a bound first, and the exact sum only if selection cannot rule it out.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from gpumap.compiled.simd import LANES, allocate_aligned, pad_length
from gpumap.compiled.threads import ThreadPool
from gpumap.objectives.base import Scores
from gpumap.objectives.outputs import TreeOutputs
from gpumap.objectives.ucost import kernels
from gpumap.objectives.ucost.groups import PairPartition, PairPartitioner
from gpumap.objectives.ucost.pair_term import build_pair_term
from gpumap.objectives.ucost.similarity import (
    Edges,
    Similarity,
    compute_edge_term,
    compute_umap_cost,
)

# With fewer rows, a bound tight enough to be of use costs nearly as much as the sum.
MIN_ROWS_TO_BOUND = 600
_BOUND_PAIRS_PER_ROW = 160
_MAX_BOUND_PAIR_FRACTION = 1 / 6
# Covers the kernel's own error, so that no bound exceeds the sum as computed.
_BOUND_MARGIN = 1 - 3e-5
# The partition is rebuilt after this many exact sums, which amortizes its cost.
_REPARTITION_INTERVAL = 1500
_PARTITION_SAMPLE_SIZE = 4
# An exact sum is split into parallel tasks of about this many pairs.
_PAIRS_PER_TASK = 500_000

_CACHE_DTYPE = np.dtype([("key", "u8"), ("edge_term", "f8"), ("value", "f8"), ("exact", "?")])
# A kernel bound to its constants: it reads packed points and writes one sum per lane.
_SumKernel = Callable[[np.ndarray, np.ndarray], None]


class UCost:
    def __init__(
        self,
        X: np.ndarray,
        graph: sparse.spmatrix,
        n_axes: int,
        similarity: Similarity,
        threads: ThreadPool,
        use_bounds: bool = True,
    ) -> None:
        self._outputs, self._n_rows = TreeOutputs(X, threads), len(X)
        self._edges, self._similarity = Edges(graph), similarity
        self._term = build_pair_term(similarity, n_axes)
        self._threads = threads
        n_pairs = math.comb(len(X), 2)
        n_parts = min(math.ceil(n_pairs / _PAIRS_PER_TASK), 64)
        self._exact_parts = [partial(self._sum_pairs, part, n_parts) for part in range(n_parts)]
        self._partitioner = PairPartitioner(
            min(_BOUND_PAIRS_PER_ROW * len(X), int(_MAX_BOUND_PAIR_FRACTION * n_pairs))
        )
        self._use_bounds = use_bounds and len(X) >= MIN_ROWS_TO_BOUND
        self._partition: PairPartition | None = None
        self._sums_since_partition = 0
        # One entry per distinct embedding of the latest population, sorted by key.
        self._cache = np.zeros(1, _CACHE_DTYPE)

    @staticmethod
    def estimate_seconds_per_child(n_rows: int, n_axes: int) -> float:
        """Estimate the time to score one individual on one core."""
        return math.comb(n_rows, 2) * (0.12 + 0.035 * n_axes) * 1e-9

    def compute_cost(self, embedding: np.ndarray) -> float:
        return compute_umap_cost(embedding, self._edges, self._similarity)

    def score_population(self, nodes: np.ndarray, population: np.ndarray) -> Scores:
        if self._sums_since_partition >= _REPARTITION_INTERVAL:
            self._rebuild_partition(np.flatnonzero(self._cache["exact"]))
        trees = self._outputs.evaluate_population(nodes, population)
        self._initialize_entries(self._update_cache(self._outputs.digests, trees))
        return self._get_scores()

    def compute_exact_scores(self, individuals: np.ndarray) -> Scores:
        cache = self._cache
        is_requested = np.zeros(len(cache), bool)
        is_requested[self._entry_indices[individuals]] = True
        pending = np.flatnonzero(~cache["exact"])
        # A batch's unused lanes take the entries that are most likely to be requested next.
        pending = pending[np.lexsort((cache["value"][pending], ~is_requested[pending]))]
        entries = pending[: pad_length(int(is_requested[pending].sum()))]
        pair_sums = self._run_kernels(entries, self._exact_parts).sum(axis=1)
        cache["value"][entries] = 2 * (cache["edge_term"][entries] + pair_sums)
        cache["exact"][entries] = True
        self._sums_since_partition += len(entries)
        return self._get_scores()

    def _get_scores(self) -> Scores:
        return Scores(
            self._cache["value"][self._entry_indices], self._cache["exact"][self._entry_indices]
        )

    def _update_cache(self, digests: np.ndarray, trees: np.ndarray) -> np.ndarray:
        """Keep the cache entries that the new population reuses; return the entries to score."""
        # A sum, because the cost does not depend on the order of the axes.
        keys, first, self._entry_indices = np.unique(
            digests[trees].sum(axis=1), return_index=True, return_inverse=True
        )
        self._trees = trees[first]
        cache = self._cache = self._cache[np.searchsorted(self._cache["key"][:-1], keys)]
        is_new, is_non_finite = (
            cache["key"] != keys,
            np.isnan(self._outputs.centers[self._trees]).any(axis=1),
        )
        cache["key"], cache["value"][is_non_finite], cache["exact"][is_non_finite] = (
            keys,
            np.inf,
            True,
        )
        return np.flatnonzero(is_new & ~is_non_finite)

    def _initialize_entries(self, entries: np.ndarray) -> None:
        """Give new entries their edge term, and a bound or else the exact sum."""
        use_bounds = self._use_bounds
        if use_bounds and self._partition is None:
            self._rebuild_partition(np.arange(len(self._cache)))
        parts = [self._bound_pair_sum] if use_bounds else self._exact_parts
        sums = self._run_kernels(entries, [self._sum_edges, *parts])
        edges, curve = self._edges, self._similarity
        edge_terms = edges.entropy + math.log(curve.a) * edges.total_weight + curve.b * sums[:, 0]
        # Clipping shortens edges, which would favor extreme outputs. It only raises the pair term.
        radii = self._outputs.radii[self._trees[entries]].max(axis=1)
        for index in np.flatnonzero(radii * self._term.scale > self._term.limit):
            edge_terms[index] = compute_edge_term(self._get_embedding(entries[index]), edges, curve)
        pair_sums = sums[:, 1:].sum(axis=1) * (_BOUND_MARGIN if use_bounds else 1)
        self._cache["edge_term"][entries] = edge_terms
        self._cache["value"][entries] = 2 * (edge_terms + pair_sums)
        self._cache["exact"][entries] = not use_bounds

    def _rebuild_partition(self, entries: np.ndarray) -> None:
        ranked = entries[np.argsort(self._cache["value"][entries], kind="stable")]
        selected = ranked[
            np.arange(_PARTITION_SAMPLE_SIZE) * len(ranked) // (_PARTITION_SAMPLE_SIZE + 1)
        ]
        embeddings = [self._get_embedding(entry) for entry in selected]
        self._partition, self._sums_since_partition = (
            self._partitioner.build_partition(embeddings),
            0,
        )

    def _get_embedding(self, entry: int) -> np.ndarray:
        return self._outputs.get_embeddings(self._trees[entry])

    def _sum_edges(self, points: np.ndarray, out: np.ndarray) -> None:
        kernels.sum_edges(points, self._edges.endpoints, self._edges.weights, self._term, out)

    def _sum_pairs(self, part: int, n_parts: int, points: np.ndarray, out: np.ndarray) -> None:
        kernels.sum_pairs(points, self._n_rows, part, n_parts, self._term, out)

    def _bound_pair_sum(self, points: np.ndarray, out: np.ndarray) -> None:
        kernels.bound_pair_sum(points, self._n_rows, self._partition, self._term, out)

    def _run_kernels(self, entries: np.ndarray, parts: Sequence[_SumKernel]) -> np.ndarray:
        """The (entries, parts) results of running each part on each batch of entries."""
        n_axes, term, outputs = self._trees.shape[1], self._term, self._outputs
        batches = np.resize(
            self._trees[entries], (pad_length(len(entries)) // LANES, LANES, n_axes)
        )
        sums = np.empty((len(batches), len(parts), LANES))

        def run_tasks(tasks: Iterable[int]) -> None:
            # The second half is reserved for the groups.
            points = allocate_aligned((2 * self._n_rows, n_axes + 1, LANES), np.float32)
            rows, packed = points[: self._n_rows], -1
            for batch, part in (divmod(task, len(parts)) for task in tasks):
                if batch != packed:
                    trees, packed = batches[batch], batch
                    kernels.pack_batch(
                        outputs.values, outputs.centers, trees, term.scale, term.limit, rows
                    )
                parts[part](points, sums[batch, part])

        self._threads.parallel_map(run_tasks, np.arange(len(batches) * len(parts)))
        return sums.transpose(0, 2, 1).reshape(-1, len(parts))[: len(entries)]
