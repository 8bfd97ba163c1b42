"""Many trees as one directed acyclic graph, in which equal subtrees are one node.

The graph is an int64 array of shape (n_nodes, WIDTH), and a tree is the row index of its root.
Invariant: a node's inputs come before it. Rows are immutable, so a new tree adds only the nodes on
the path from its root to the changed subtree.
"""

from collections.abc import Sequence

import numpy as np

from gpumap.compiled import compile_inline, compile_kernel
from gpumap.mapping.formula import Feature, Formula, Leaf, Term, Token, fold_formula
from gpumap.mapping.operators import DEFAULT_PRIMITIVES
from gpumap.mapping.primitives import Primitive
from gpumap.mapping.tile_functions import (
    ADDRESS_SHIFT,
    ARITY_MASK,
    BUILTIN_OPCODES,
    CODE,
    INDEX_SHIFT,
    INPUTS,
    WIDTH,
    compile_optional_operators,
    compile_scalar_function,
)

# The columns after CODE and the inputs.
SIZE, HEIGHT = 6, 7
# The opcodes of leaves. The first input is the feature's index, or the constant's bits.
FEATURE, CONSTANT = 0, 1 << INDEX_SHIFT

_TOKENS_BY_OPCODE: dict[int, str] = {}


def encode_operator(token: str) -> int:
    """Return an operator's opcode, which may hold an address and so is valid in this process."""
    if isinstance(token, Primitive):
        tile_function = compile_scalar_function(str(token), token.function, token.arity)
        code = tile_function.address << ADDRESS_SHIFT | token.arity
    elif token in DEFAULT_PRIMITIVES:
        code = BUILTIN_OPCODES[token]
    else:
        code = compile_optional_operators().address << ADDRESS_SHIFT | BUILTIN_OPCODES[token]
    _TOKENS_BY_OPCODE[code] = token
    return code


def decode_operator(code: int) -> str:
    return _TOKENS_BY_OPCODE[code]


def build_node_graph(
    formulas: Sequence[Formula], terms: Sequence[Formula] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """The graph of `formulas`, and their roots."""
    rows: list[list[int]] = []
    roots: list[int] = []

    def append_node(code: int, inputs: list[int]) -> int:
        rows.append([code, *inputs] + [0] * (WIDTH - 1 - len(inputs)))
        return len(rows) - 1

    def visit_leaf(token: Leaf) -> int:
        if isinstance(token, Term):
            return roots[token.index]
        if isinstance(token, Feature):
            return append_node(FEATURE, [token.index])
        return append_node(CONSTANT, [int(np.float64(token).view(np.int64))])

    for formula in (*terms, *formulas):
        roots.append(
            fold_formula(
                formula,
                visit_leaf,
                lambda name, inputs: append_node(encode_operator(name), inputs),
            )
        )
    return merge_subtrees(np.array(rows, np.int64), np.array(roots[len(terms) :], np.int64))


def extract_formula(nodes: np.ndarray, root: int) -> Formula:
    tokens: list[Token] = []
    stack = [root]
    while stack:
        code, *inputs = nodes[stack.pop()].tolist()
        if code == FEATURE:
            tokens.append(Feature(inputs[0]))
        elif code == CONSTANT:
            tokens.append(float(np.int64(inputs[0]).view(np.float64)))
        else:
            tokens.append(decode_operator(code))
            stack.extend(reversed(inputs[: code & ARITY_MASK]))
    return tuple(tokens)


@compile_inline
def update_size_and_height(nodes: np.ndarray, node: int) -> None:
    """Fill in a node's size and height from those of its inputs."""
    size, height = 1, 0
    for input_index in range(nodes[node, CODE] & ARITY_MASK):
        child = nodes[node, INPUTS + input_index]
        size += nodes[child, SIZE]
        height = max(height, nodes[child, HEIGHT] + 1)
    nodes[node, SIZE], nodes[node, HEIGHT] = size, height


@compile_kernel
def count_uses(nodes: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Count the references to each node, from `roots` and from the nodes reachable from them."""
    use_counts = np.zeros(len(nodes), np.int32)
    for root in roots:
        use_counts[root] += 1
    for node in range(len(nodes) - 1, -1, -1):
        if use_counts[node]:
            for input_index in range(nodes[node, CODE] & ARITY_MASK):
                use_counts[nodes[node, INPUTS + input_index]] += 1
    return use_counts


@compile_kernel
def merge_subtrees(nodes: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the graph reachable from `roots` with equal subtrees merged, and the new roots."""
    use_counts = count_uses(nodes, roots)
    n_reachable = np.count_nonzero(use_counts)
    merged = np.empty((n_reachable, WIDTH), np.int64)
    new_indices = np.empty(len(nodes), np.int32)
    bits = int(np.log2(n_reachable)) + 3
    buckets = np.full(1 << bits, -1, np.int32)
    count = 0
    for node in range(len(nodes)):
        if not use_counts[node]:
            continue
        arity = nodes[node, CODE] & ARITY_MASK
        digest = np.uint64(0)
        for column in range(SIZE):
            value = nodes[node, column]
            merged[count, column] = new_indices[value] if INPUTS <= column <= arity else value
            digest = (digest + np.uint64(merged[count, column])) * np.uint64(0x9E3779B97F4A7C15)
        bucket = np.int64(digest >> np.uint64(64 - bits))
        while buckets[bucket] >= 0 and not _are_nodes_equal(merged, buckets[bucket], count):
            bucket = (bucket + 1) & (len(buckets) - 1)
        if buckets[bucket] < 0:
            buckets[bucket] = count
            update_size_and_height(merged, count)
            count += 1
        new_indices[node] = buckets[bucket]
    new_roots = np.empty_like(roots)
    for index in range(len(roots)):
        new_roots[index] = new_indices[roots[index]]
    return merged[:count], new_roots


@compile_inline
def _are_nodes_equal(nodes: np.ndarray, first: int, second: int) -> bool:
    difference = 0
    for column in range(SIZE):
        difference |= nodes[first, column] ^ nodes[second, column]
    return difference == 0
