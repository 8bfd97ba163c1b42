"""L-BFGS on UMAP's loss, in the weights and offsets of all leaves at once."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from gpumap.objectives.sampled_loss.objective import SampledLoss, pack_points
from gpumap.search.compact.linear import LinearFunction
from gpumap.search.compact.node_fitting import LEAF_RIDGE
from gpumap.search.compact.problem import Problem
from gpumap.search.compact.tree import Leaf, Tree, evaluate_tree, replace_leaves, route_rows

# Above _REFERENCE_ROWS rows the steps fall in proportion, down to _MIN_STEPS.
_MAX_STEPS, _MIN_STEPS, _REFERENCE_ROWS = 30, 6, 10_000


class _Basis(NamedTuple):
    """Nearly orthonormal directions of one function on its rows, the constant one last."""

    function: LinearFunction
    values: np.ndarray  # (n_directions, n_rows)
    weights: np.ndarray  # (n_features, n_directions)
    offsets: np.ndarray  # (n_directions,)

    def apply_step(self, step: np.ndarray) -> LinearFunction:
        # Not a matrix product, whose rounding could differ between the members of a group.
        weights = self.function.weights + (self.weights * step).sum(axis=1)
        offset = self.function.offset + float(self.offsets @ step)
        return LinearFunction(self.function.features, weights, offset)


def refine_leaves(problem: Problem, tree: Tree, objective: SampledLoss) -> Tree:
    """Return `tree` with the same tests, features and groups, and with a lower loss."""
    all_rows = np.arange(len(problem.X))
    points = pack_points(evaluate_tree(tree, problem.X, all_rows)[0])
    bases, indices = [], []
    for leaf, rows, _ in route_rows(tree, problem.X, all_rows):
        for axis, function in enumerate(leaf.axes):
            bases.append(_build_basis(problem, function, rows))
            indices += [axis * points.shape[1] + rows] * len(bases[-1].offsets)
    values = np.concatenate([basis.values.ravel() for basis in bases], dtype=np.float32)
    design = sparse.csr_matrix(
        (values, np.concatenate(indices), np.cumsum([0, *map(len, indices)])),
        (len(indices), points.size),
    )
    transposed = design.T

    def compute_loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        change = (transposed @ step.astype(np.float32)).reshape(points.shape)
        loss, gradient = objective(points + change)
        return loss * len(all_rows), (design @ gradient.ravel()).astype(float) * len(all_rows)

    n_steps = min(_MAX_STEPS, max(_MIN_STEPS, _MAX_STEPS * _REFERENCE_ROWS // len(all_rows)))
    options = {"maxfun": n_steps, "maxiter": n_steps}
    result = optimize.minimize(
        compute_loss, np.zeros(len(indices)), jac=True, method="L-BFGS-B", options=options
    )
    steps = np.split(result.x, np.cumsum([len(basis.offsets) for basis in bases])[:-1])
    functions = [basis.apply_step(step) for basis, step in zip(bases, steps, strict=True)]
    starts = range(0, len(functions), tree.n_axes)
    leaves = [Leaf(tuple(functions[start : start + tree.n_axes])) for start in starts]
    return replace_leaves(tree, iter(leaves))


def _build_basis(problem: Problem, function: LinearFunction, rows: np.ndarray) -> _Basis:
    signs = function.build_group_matrix()[0]
    sums = problem.X[rows[:, None], function.features] @ signs
    centered = sums - (means := sums.mean(axis=0))
    ridge = LEAF_RIDGE * (problem.ridge[function.features] @ signs**2) + 1e-30
    whitening = np.linalg.inv(np.linalg.cholesky(centered.T @ centered + np.diag(ridge))).T
    constant = len(rows) ** -0.5
    return _Basis(
        function,
        np.vstack([(centered @ whitening).T, np.full(len(rows), constant)]),
        np.column_stack([signs @ whitening, np.zeros(len(signs))]),
        np.append(-means @ whitening, constant),
    )
