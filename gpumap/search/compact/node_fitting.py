"""Fitting one leaf by robust regression, and one test by logistic regression."""

import numpy as np
from scipy.special import expit

from gpumap.compiled import compile_kernel
from gpumap.search.compact.linear import LinearFunction
from gpumap.search.compact.problem import Problem
from gpumap.search.compact.ties import separate_ties
from gpumap.search.compact.tree import Leaf, evaluate_tree

# Factors of `Problem.ridge`.
LEAF_RIDGE, _TEST_RIDGE = 0.3, 2.0
# The logistic loss overstates the cost of a test's errors by about this factor.
_LOGISTIC_LOSS_RATIO = 3.0
_MAX_TIE_CHECK_ROWS = 500


def fit_leaf(problem: Problem, rows: np.ndarray, initial: Leaf | None = None) -> Leaf:
    """Improve `initial` by one step of reweighted least squares, or take two from the median."""
    if initial is None:
        medians = np.median(problem.target[rows], axis=0).tolist()
        initial = fit_leaf(problem, rows, Leaf(tuple(LinearFunction(offset=m) for m in medians)))
    target, weights = problem.target[rows], np.ones(len(rows))
    if problem.robust_scale is not None:
        errors = evaluate_tree(initial, problem.X, rows)[0] - target
        weights /= problem.robust_scale + (errors**2).sum(axis=1)
    penalty = problem.compute_node_penalty(len(rows))
    axes: list[LinearFunction] = []
    for values, previous in zip(target.T, initial.axes, strict=True):
        function = problem.fit_function(rows, weights, values, previous, penalty, LEAF_RIDGE)
        # Parallel axes would draw the leaf's rows as a line.
        if len(axes) == 1 and _are_parallel(function, axes[0]):
            alternative = problem.fit_function(
                rows, weights, values, LinearFunction(), penalty, LEAF_RIDGE, function.features[:1]
            )
            function = alternative if len(alternative.features) else function
        axes.append(function)
    leaf = Leaf(tuple(axes))
    # A given embedding, which has no robust scale, is only to be approximated.
    return leaf if problem.robust_scale is None else separate_ties(problem, rows, leaf)


def _are_parallel(first: LinearFunction, second: LinearFunction) -> bool:
    if set(first.features.tolist()) != set(second.features.tolist()):
        return False
    a, b = (function.weights[np.argsort(function.features)] for function in (first, second))
    return bool((a @ b) ** 2 > 0.999 * (a @ a) * (b @ b))


def fit_test(
    problem: Problem, rows: np.ndarray, gains: np.ndarray, initial: LinearFunction | None = None
) -> LinearFunction | None:
    """Fit a test with the sign of `gains`, each row's cost on the low side less that on the high.

    The result is `initial` unless a new test costs less.
    """
    X, is_high, weights = problem.X, gains > 0, np.abs(gains) + 1e-9
    penalty = problem.compute_node_penalty(len(rows))

    def compute_logits(function: LinearFunction) -> np.ndarray:
        ridge = _TEST_RIDGE * float(problem.ridge[function.features] @ function.weights**2)
        return _calibrate_logits(function.evaluate(X, rows), is_high, weights, ridge)

    function = initial or LinearFunction()
    for _ in range(2 if initial else 3):
        # A Newton step. The bound on the curvature limits the pull of a misclassified row.
        logits = compute_logits(function)
        probabilities = expit(logits)
        residuals = is_high - probabilities
        curvatures = np.maximum(probabilities * (1 - probabilities), np.abs(residuals) / 4) + 1e-9
        function = problem.fit_function(
            rows,
            weights * curvatures / 2,
            logits + residuals / curvatures,
            function,
            penalty * _LOGISTIC_LOSS_RATIO,
            _TEST_RIDGE,
        )
        if not function.weights.any():
            return initial

    def compute_cost(test: LinearFunction) -> float:
        return penalty * test.size + gains[test.evaluate(X, rows) < 0].sum()

    tests = [_fit_threshold(each, X, rows, gains) for each in _simplify_test(function, X, rows)]
    return min(filter(None, [initial, *tests]), key=compute_cost, default=None)


def _simplify_test(
    function: LinearFunction, X: np.ndarray, rows: np.ndarray
) -> list[LinearFunction]:
    """Return `function` with short weights, and the one feature that correlates best with it."""
    # The largest group gets the weight 1, which costs no nodes.
    signs, magnitudes = function.build_group_matrix()
    ratios = function.weights / (magnitudes[np.abs(signs).sum(axis=0).argmax()] or 1)
    rounded = np.array([float(f"{ratio:.2g}") for ratio in ratios.tolist()])
    candidates = [LinearFunction(function.features, rounded)]
    if len(rounded) > 1:
        values = X[rows[:, None], function.features].astype(np.float64)
        values -= values.mean(axis=0)
        correlations = (values @ rounded) @ values / (np.linalg.norm(values, axis=0) + 1e-30)
        best = [np.argmax(np.abs(correlations))]
        candidates.append(LinearFunction(function.features[best], np.sign(correlations[best])))
    return candidates


@compile_kernel
def _calibrate_logits(
    values: np.ndarray, is_high: np.ndarray, weights: np.ndarray, ridge: float
) -> np.ndarray:
    """Return `values`, scaled and shifted by Newton's method to minimize the logistic loss."""
    slope, intercept = 0.0, 0.0
    for _ in range(7):
        slope_descent, intercept_descent = -2 * ridge * slope, 0.0
        # The Hessian is [[a, b], [b, c]].
        a, b, c = 2 * ridge + 1e-12, 0.0, 1e-3
        for row in range(len(values)):
            value = values[row]
            probability = 1 / (1 + np.exp(-slope * value - intercept))
            residual = weights[row] * (is_high[row] - probability)
            curvature = weights[row] * probability * (1 - probability)
            slope_descent += residual * value
            intercept_descent += residual
            a += curvature * value * value
            b += curvature * value
            c += curvature
        determinant = a * c * (1 + 1e-12) - b * b
        slope += (c * slope_descent - b * intercept_descent) / determinant
        intercept += (a * intercept_descent - b * slope_descent) / determinant
    return slope * values + intercept


def _fit_threshold(
    function: LinearFunction, X: np.ndarray, rows: np.ndarray, gains: np.ndarray
) -> LinearFunction | None:
    """Add the offset of least cost: a short decimal near the middle of a gap between rows."""
    values = function.evaluate(X, rows)
    order = np.argsort(values, kind="stable")
    values, costs = values[order], np.cumsum(gains[order])[:-1]
    gaps = np.diff(values)
    # Smaller differences may be float32 rounding errors between equal sums.
    tolerance = 1e-6 * (np.abs(X[rows[:, None], function.features]) @ np.abs(function.weights))
    tolerance = tolerance[order][1:] + tolerance[order][:-1]
    if not (is_gap := gaps > 8 * tolerance).any():
        return None
    # Of gaps with equal costs, the widest generalizes best.
    index = np.argmin(np.where(is_gap, costs - gaps / (values[-1] - values[0]), np.inf))
    # Discrete features can have a value in the gap, often its middle, on rows of other nodes.
    others = function.evaluate(X, np.arange(0, len(X), -(-len(X) // _MAX_TIE_CHECK_ROWS)))
    center = float(values[index] + 0.47 * gaps[index])
    for decimals in range(60):
        threshold = round(center, decimals)
        is_near = abs(threshold - center) <= 0.3 * gaps[index]
        if is_near and np.abs(others - threshold).min() > tolerance[index]:
            break
    return LinearFunction(function.features, function.weights, -threshold)
