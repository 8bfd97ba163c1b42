"""Random trees, crossover and mutation, as DEAP defines them, on a shared graph of nodes.

New nodes are appended to the graph unmerged; `merge_subtrees` then removes duplicate and
unreachable ones.
A population is an array of roots, (individuals, axes). `operators` has the opcodes to draw from.
"""

import numpy as np

from gpumap.compiled import compile_inline, compile_kernel
from gpumap.mapping.nodes import CONSTANT, FEATURE, HEIGHT, SIZE, update_size_and_height
from gpumap.mapping.operators import MAX_ARITY
from gpumap.mapping.tile_functions import ARITY_MASK, CODE, INPUTS, WIDTH

Generator = np.random.Generator


@compile_kernel
def generate_half_and_half(
    rng: Generator, n_trees: int, n_features: int, depths: tuple[int, int], operators: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A graph of random trees, half of them full and half grown; and their roots."""
    nodes, n_used = np.empty((0, WIDTH), np.int64), np.int64(0)
    roots = np.empty(n_trees, np.int64)
    for tree in range(n_trees):
        nodes = _ensure_capacity(nodes, n_used, _compute_max_tree_size(depths[1]))
        n_used = _append_random_tree(
            nodes, n_used, rng, n_features, depths, operators, rng.random() < 0.5
        )
        roots[tree] = n_used - 1
    return nodes[:n_used], roots


@compile_kernel
def generate_offspring(
    nodes: np.ndarray,
    parents: np.ndarray,
    rng: Generator,
    n_features: int,
    crossover_rate: float,
    mutation_depths: tuple[int, int],
    max_depth: int,
    operators: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """One child per parent: each pair of parents is crossed, or else both are mutated."""
    n_used, n_axes = len(nodes), parents.shape[1]
    children = parents.copy()
    path = np.empty((max_depth + 1, 2), np.int64)
    n_required = 2 * (_compute_max_tree_size(mutation_depths[1]) + n_axes * max_depth)
    nodes = _ensure_capacity(nodes, n_used, n_required + parents.size * max_depth)
    for first in range(0, len(parents), 2):
        nodes = _ensure_capacity(nodes, n_used, n_required)
        # An unpaired last parent is crossed with the first, and only one child is kept.
        second = (first + 1) % len(parents)
        if rng.random() < crossover_rate:
            for axis in range(n_axes):
                first_root, second_root = parents[first, axis], parents[second, axis]
                if min(nodes[first_root, SIZE], nodes[second_root, SIZE]) < 2:
                    continue
                # Neither point is a root.
                first_point = 1 + _draw_index(rng, nodes[first_root, SIZE] - 1)
                second_point = 1 + _draw_index(rng, nodes[second_root, SIZE] - 1)
                subtree = path[_find_path(nodes, second_root, second_point, path), 0]
                children[first, axis], n_used = _replace_subtree(
                    nodes, n_used, first_root, first_point, subtree, path
                )
                if second > first:
                    subtree = path[_find_path(nodes, first_root, first_point, path), 0]
                    children[second, axis], n_used = _replace_subtree(
                        nodes, n_used, second_root, second_point, subtree, path
                    )
        else:
            for child in range(first, min(first + 2, len(parents))):
                axis = _draw_index(rng, n_axes)
                root = parents[child, axis]
                point = _draw_index(rng, nodes[root, SIZE])
                n_used = _append_random_tree(
                    nodes, n_used, rng, n_features, mutation_depths, operators, False
                )
                children[child, axis], n_used = _replace_subtree(
                    nodes, n_used, root, point, n_used - 1, path
                )
    return nodes[:n_used], children


@compile_inline
def _draw_index(rng: Generator, limit: int) -> int:
    return int(rng.random() * limit)


@compile_inline
def _compute_max_tree_size(depth: int) -> int:
    return (MAX_ARITY ** (depth + 1) - 1) // (MAX_ARITY - 1)


@compile_kernel
def _ensure_capacity(nodes: np.ndarray, n_used: int, n_required: int) -> np.ndarray:
    if n_used + n_required <= len(nodes):
        return nodes
    resized = np.empty((2 * n_used + n_required, WIDTH), np.int64)
    for node in range(n_used):
        for column in range(WIDTH):
            resized[node, column] = nodes[node, column]
    return resized


@compile_inline
def _find_path(nodes: np.ndarray, root: int, point: int, path: np.ndarray) -> int:
    """Return the depth of the node with prefix-order index `point` in the tree at `root`.

    `path[level]` receives each ancestor, and the column of its input that is on the path.
    """
    level = 0
    path[0, 0] = root
    while point:
        point -= 1
        column = INPUTS
        while point >= nodes[nodes[path[level, 0], column], SIZE]:
            point -= nodes[nodes[path[level, 0], column], SIZE]
            column += 1
        path[level, 1], path[level + 1, 0] = column, nodes[path[level, 0], column]
        level += 1
    return level


@compile_inline
def _replace_subtree(
    nodes: np.ndarray, n_used: int, root: int, point: int, subtree: int, path: np.ndarray
) -> tuple[int, int]:
    """Return the root of the tree with `subtree` at `point`, and the new `n_used`.

    If the result would be too deep for `path`, return the original tree.
    """
    depth = _find_path(nodes, root, point, path)
    if depth + nodes[subtree, HEIGHT] >= len(path):
        return root, n_used
    for level in range(depth - 1, -1, -1):
        for column in range(SIZE):
            nodes[n_used, column] = nodes[path[level, 0], column]
        nodes[n_used, path[level, 1]] = subtree
        update_size_and_height(nodes, n_used)
        subtree, n_used = n_used, n_used + 1
    return subtree, n_used


@compile_kernel
def _append_random_tree(
    nodes: np.ndarray,
    n_used: int,
    rng: Generator,
    n_features: int,
    depths: tuple[int, int],
    operators: np.ndarray,
    grow: bool,
) -> int:
    """Append a random tree to `nodes`, root last, and return the new `n_used`."""
    height = depths[0] + _draw_index(rng, depths[1] - depths[0] + 1)
    n_terminals = n_features + 1
    # pending[level] is a node that awaits inputs, with their count so far in SIZE.
    pending = np.zeros((height + 1, WIDTH), np.int64)
    level = 0
    while True:
        for column in range(WIDTH):
            pending[level, column] = 0
        may_stop = grow and level >= depths[0]
        if level < height and not (
            may_stop and _draw_index(rng, n_terminals + len(operators)) < n_terminals
        ):
            pending[level, CODE] = operators[_draw_index(rng, len(operators))]
            level += 1
            continue
        terminal = _draw_index(rng, n_terminals)
        if terminal < n_features:
            pending[level, CODE], pending[level, INPUTS] = FEATURE, terminal
        else:
            bits = np.float64(2.0 * rng.random() - 1.0).view(np.int64)
            pending[level, CODE], pending[level, INPUTS] = CONSTANT, bits
        while pending[level, SIZE] == pending[level, CODE] & ARITY_MASK:
            for column in range(SIZE):
                nodes[n_used, column] = pending[level, column]
            update_size_and_height(nodes, n_used)
            n_used += 1
            if level == 0:
                return n_used
            level -= 1
            pending[level, INPUTS + pending[level, SIZE]] = n_used - 1
            pending[level, SIZE] += 1
        level += 1
