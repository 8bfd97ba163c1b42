"""Evaluating a graph of trees: each node once, on one tile of rows at a time.

A program is an int64 array (steps, WIDTH) laid out like the graph's nodes. Its inputs, and its
TARGET, are slots: rows of a scratch array that hold one tile of values each. A slot is used
again as soon as its value is dead, which keeps the scratch array in the CPU's caches.
"""

import numpy as np

from gpumap.compiled import compile_inline, compile_kernel
from gpumap.compiled.simd import LANES, allocate_aligned, load_vector, pad_length, store_vector
from gpumap.mapping.nodes import CONSTANT, FEATURE, count_uses
from gpumap.mapping.tile_functions import (
    ARITY_MASK,
    CODE,
    INDEX_SHIFT,
    INPUTS,
    TARGET,
    TILE_SIZE,
    WIDTH,
    apply_operator,
)

# The opcode of a step that returns its input slot as the output with index TARGET.
OUTPUT = 2 << INDEX_SHIFT


def pack_columns(X: np.ndarray) -> np.ndarray:
    """Transpose X to aligned (n_features, n_padded_rows), padded with copies of its last row."""
    columns = allocate_aligned((X.shape[1], pad_length(len(X))))
    columns[:, : len(X)] = X.T
    columns[:, len(X) :] = X[-1:].T
    return columns


class Program:
    """The steps that compute the trees at `roots`, in that order of outputs."""

    def __init__(self, nodes: np.ndarray, roots: np.ndarray) -> None:
        self.steps, self._n_slots = _schedule_steps(nodes, roots)
        self.n_outputs = len(roots)

    def allocate_scratch(self) -> np.ndarray:
        return allocate_aligned((self._n_slots, TILE_SIZE))

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        """The (outputs, padded rows) values on the result of `pack_columns`."""
        outputs = np.empty((self.n_outputs, columns.shape[1]))
        self.write_outputs(columns, outputs, get_tile_starts(columns))
        return outputs

    def write_outputs(self, columns: np.ndarray, outputs: np.ndarray, starts: np.ndarray) -> None:
        _write_outputs(self.steps, columns, starts, self.allocate_scratch(), outputs)


def find_distinct_trees(nodes: np.ndarray, population: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the distinct roots of each axis, their axes, and `population` as indices into them.

    Roots are sorted by axis and then by first input, so that trees with common subtrees are
    evaluated consecutively, while those values are in cache.
    """
    sort_keys = np.arange(population.shape[1]) * len(nodes) + nodes[population, INPUTS] % len(nodes)
    keys, indices = np.unique(sort_keys * len(nodes) + population, return_inverse=True)
    return keys % len(nodes), keys // len(nodes) ** 2, indices.reshape(population.shape)


def get_tile_starts(columns: np.ndarray) -> np.ndarray:
    """The first row of each tile."""
    return np.arange(0, columns.shape[1], TILE_SIZE)


@compile_kernel
def _schedule_steps(nodes: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, int]:
    """Order the nodes depth first, root by root, so that few values are live at a time."""
    use_counts = count_uses(nodes, roots)
    steps = np.empty((len(nodes) + len(roots), WIDTH), np.int64)
    slot_by_node = np.full(len(nodes), -1, np.int32)
    free_slots, path = np.empty(len(nodes) + 1, np.int32), np.empty(len(nodes), np.int32)
    n_steps = n_free = n_slots = 0
    for output, root in enumerate(roots):
        path[0], depth = root, 0
        while slot_by_node[root] < 0:
            node = path[depth]
            arity, n_ready = nodes[node, CODE] & ARITY_MASK, 0
            while n_ready < arity and slot_by_node[nodes[node, INPUTS + n_ready]] >= 0:
                n_ready += 1
            if n_ready < arity:
                depth += 1
                path[depth] = nodes[node, INPUTS + n_ready]
                continue
            steps[n_steps, CODE], steps[n_steps, INPUTS] = nodes[node, CODE], nodes[node, INPUTS]
            for column in range(INPUTS, INPUTS + arity):
                child = nodes[node, column]
                steps[n_steps, column] = free_slots[n_free] = slot_by_node[child]
                use_counts[child] -= 1
                n_free += use_counts[child] == 0
            if not n_free:
                free_slots[0], n_free, n_slots = n_slots, 1, n_slots + 1
            n_free -= 1
            steps[n_steps, TARGET] = slot_by_node[node] = free_slots[n_free]
            n_steps += 1
            depth -= 1
        steps[n_steps, CODE], steps[n_steps, TARGET] = OUTPUT, output
        steps[n_steps, INPUTS] = free_slots[n_free] = slot_by_node[root]
        n_steps += 1
        use_counts[root] -= 1
        n_free += use_counts[root] == 0
    return steps[:n_steps], n_slots


@compile_inline
def run_step(
    steps: np.ndarray, step: int, columns: np.ndarray, start: int, length: int, slots: np.ndarray
) -> bool:
    """Run one step on rows `start` to `start + length`; true if it is an OUTPUT."""
    code, first, target = steps[step, CODE], steps[step, INPUTS], steps[step, TARGET] * TILE_SIZE
    if code & ARITY_MASK:
        apply_operator(steps, step, slots, length)
    elif code == FEATURE:
        for row in range(0, length, LANES):
            store_vector(
                slots, target + row, load_vector(columns, first * columns.shape[1] + start + row)
            )
    elif code == CONSTANT:
        for row in range(0, length, LANES):
            store_vector(slots, target + row, np.int64(first).view(np.float64))
    return code == OUTPUT


@compile_kernel
def _write_outputs(
    steps: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    slots: np.ndarray,
    outputs: np.ndarray,
) -> None:
    for start in starts:
        length = min(TILE_SIZE, columns.shape[1] - start)
        for step in range(len(steps)):
            if run_step(steps, step, columns, start, length, slots):
                source = steps[step, INPUTS] * TILE_SIZE
                target = steps[step, TARGET] * outputs.shape[1] + start
                for row in range(0, length, LANES):
                    store_vector(outputs, target + row, load_vector(slots, source + row))
