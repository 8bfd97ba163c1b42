"""Tree alternating optimization (TAO), with pruning and growth."""

import numpy as np

from gpumap.search.compact.growth import MIN_LEAF_ROWS, grow_tree
from gpumap.search.compact.node_fitting import fit_leaf, fit_test
from gpumap.search.compact.problem import Problem
from gpumap.search.compact.tree import Leaf, Split, Tree, count_split_nodes


def optimize_tree(problem: Problem, tree: Tree, rows: np.ndarray, max_path_size: float) -> Tree:
    """Refit each node from the top, with the others fixed.

    A leaf may grow into a subtree while the tests on its path are within `max_path_size` nodes.
    """
    if isinstance(tree, Leaf):
        return grow_tree(problem, rows, fit_leaf(problem, rows, tree), max_path_size)[0]
    low_costs, high_costs = (
        problem.compute_row_costs(side, rows) for side in (tree.low, tree.high)
    )
    test = fit_test(problem, rows, low_costs - high_costs, tree.test) or tree.test
    is_low = test.evaluate(problem.X, rows) < 0
    split_size = count_split_nodes(test, tree.n_axes)
    split_cost = np.where(is_low, low_costs, high_costs).sum()
    split_cost += problem.compute_node_penalty(len(rows)) * split_size
    split_cost += problem.size_penalty * (tree.low.size + tree.high.size)
    child_cost, child = min(
        (low_costs.sum() + problem.size_penalty * tree.low.size, tree.low),
        (high_costs.sum() + problem.size_penalty * tree.high.size, tree.high),
        key=lambda option: option[0],
    )
    if child_cost <= split_cost or problem.count_smaller_side(rows, is_low) < MIN_LEAF_ROWS:
        return optimize_tree(problem, child, rows, max_path_size)
    low = optimize_tree(problem, tree.low, rows[is_low], max_path_size - split_size)
    high = optimize_tree(problem, tree.high, rows[~is_low], max_path_size - split_size)
    candidates: list[Tree] = [Split(test, low, high)]
    if isinstance(low, Split) or isinstance(high, Split):
        return candidates[0]
    candidates.append(fit_leaf(problem, rows))
    return min(candidates, key=lambda candidate: problem.compute_cost(candidate, rows))
