"""Counting the nodes that a row evaluates, when an `if` evaluates only the branch that it takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpumap.mapping.evaluation import BATCH_SIZE
from gpumap.mapping.formula import Formula, Leaf, Term, fold_formula
from gpumap.mapping.nodes import build_node_graph
from gpumap.mapping.program import Program, pack_columns


class _Block(NamedTuple):
    """The part of a formula outside the branches of its `if`s, which is evaluated as a whole."""

    formula: Formula
    size: int
    term_indices: tuple[int, ...] = ()
    # For each `if`, the index of its condition and its two branches.
    branches: tuple[tuple[int, "_Block", "_Block"], ...] = ()


def count_active_nodes(
    axes: Sequence[Formula], terms: Sequence[Formula], features: np.ndarray
) -> np.ndarray:
    """Return the count for each row of `features`, the values that the formulas read."""
    conditions: dict[Formula, int] = {}

    def visit_leaf(token: Leaf) -> _Block:
        return _Block((token,), 1, (token.index,) if isinstance(token, Term) else ())

    def visit_operator(name: str, inputs: list[_Block]) -> _Block:
        formula = (name, *(token for block in inputs for token in block.formula))
        branches = []
        if name == "if_negative":
            condition_index = conditions.setdefault(inputs[0].formula, len(conditions))
            inputs, branches = inputs[:1], [(condition_index, inputs[1], inputs[2])]
        return _Block(
            formula,
            1 + sum(block.size for block in inputs),
            tuple(index for block in inputs for index in block.term_indices),
            (*branches, *(branch for block in inputs for branch in block.branches)),
        )

    blocks = [fold_formula(formula, visit_leaf, visit_operator) for formula in (*terms, *axes)]
    program = Program(*build_node_graph(list(conditions) or [(0.0,)], terms))
    counts = np.zeros(len(features), np.int64)
    for start in range(0, len(features), BATCH_SIZE):
        batch = features[start : start + BATCH_SIZE]
        is_negative = program(pack_columns(batch))[:, : len(batch)] < 0
        counts[start : start + BATCH_SIZE] = _count_batch(blocks, len(terms), is_negative)
    return counts


def _count_batch(blocks: list[_Block], n_terms: int, is_negative: np.ndarray) -> np.ndarray:
    counts = np.zeros(is_negative.shape[1], np.int64)
    is_reached = np.zeros((len(blocks), len(counts)), bool)
    is_reached[n_terms:] = True
    # A formula uses only earlier terms, so in reverse order all its uses are known.
    for index in reversed(range(len(blocks))):
        stack = [(blocks[index], is_reached[index])]
        while stack:
            block, mask = stack.pop()
            counts += block.size * mask
            is_reached[list(block.term_indices)] |= mask
            for condition_index, negative, otherwise in block.branches:
                is_taken = is_negative[condition_index]
                stack += (negative, mask & is_taken), (otherwise, mask & ~is_taken)
    return counts
