"""Weighted ridge regression with a penalty on the formula's nodes, solved by tabu search."""

import numpy as np

from gpumap.compiled import compile_inline, compile_kernel

# The mean node counts of one more feature in a group, and of a group's weight.
_FEATURE_NODES, _GROUP_NODES = 1.4, 2.5
_MAX_FEATURES, _MAX_GROUPS = 40, 5
_MAX_STEPS, _MAX_STEPS_WITHOUT_GAIN, _TABU_TENURE = 80, 4, 3


@compile_kernel
def fit_sparse_regression(
    X: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    target: np.ndarray,
    ridge: np.ndarray,
    node_penalty: float,
    feature_penalties: np.ndarray,
    initial_features: np.ndarray,
    initial_weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the features, weights and offset of a linear function of `X[rows]`.

    It minimizes the weighted squared error against `target`, plus `ridge @ weights**2`, plus
    `node_penalty` for each node and `feature_penalties` for each feature. A move gives one feature
    the weight 0, that of a group with either sign, or one of its own. The result has a
    feature unless all are constant.
    """
    n_columns = X.shape[1]
    target_mean = (row_weights * target).sum() / row_weights.sum()
    centered, variances, covariances, means = _center_rows(
        X, rows, row_weights, target - target_mean
    )
    diagonal = variances + ridge
    # A slot holds a selected feature, its weight and its column of the Gram matrix.
    features, weights = np.zeros(_MAX_FEATURES, np.int64), np.zeros(_MAX_FEATURES)
    gram = np.empty((_MAX_FEATURES, n_columns), np.float32)
    count = 0
    for index in range(min(len(initial_features), _MAX_FEATURES)):
        if variances[initial_features[index]] > 0:
            features[count], weights[count] = initial_features[index], initial_weights[index]
            _compute_gram_column(centered, features[count], ridge, gram[count])
            count += 1
    best_features, best_weights, best_score = features[:0].copy(), weights[:0].copy(), -np.inf
    magnitudes, group_sizes = np.zeros(_MAX_GROUPS), np.zeros(_MAX_GROUPS, np.int64)
    groups = np.zeros(_MAX_FEATURES, np.int64)
    products, scores = np.empty(n_columns, np.float32), np.empty(n_columns, np.float32)
    costs = np.empty(n_columns, np.float32)
    values, tabu_until = np.empty(n_columns, np.float32), np.zeros(n_columns, np.int64)
    feature_cost, group_cost = node_penalty * _FEATURE_NODES, node_penalty * _GROUP_NODES
    best_step = 0
    for step in range(_MAX_STEPS):
        n_groups = _assign_groups(weights[:count], groups, magnitudes, group_sizes)
        _solve_group_weights(
            gram, covariances, features[:count], weights, groups, magnitudes[:n_groups]
        )
        products[:] = 0
        for slot in range(count):
            _add_multiple(products, np.float32(weights[slot]), gram[slot])
        square, inner, cost = 0.0, 0.0, count * feature_cost + n_groups * group_cost
        for slot in range(count):
            square += weights[slot] * products[features[slot]]
            inner += weights[slot] * covariances[features[slot]]
            cost += feature_penalties[features[slot]]
        score = inner * inner / (square + 1e-30) - cost
        if count > 0 and score > best_score + 1e-3 * node_penalty:
            best_features, best_weights = features[:count].copy(), weights[:count].copy()
            best_score, best_step = score, step
        elif step - best_step >= _MAX_STEPS_WITHOUT_GAIN:
            break

        # Additions. Each move is scored at the best common factor of all the weights.
        for column in range(n_columns):
            is_open = (variances[column] > 0) & (tabu_until[column] <= step)
            costs[column] = feature_cost + feature_penalties[column] if is_open else np.inf
        for slot in range(count):
            costs[features[slot]] = np.inf
        scores[:] = -np.inf
        if count < _MAX_FEATURES:
            _score_additions(
                np.float32(square), np.float32(inner), products, diagonal, covariances,
                magnitudes[:n_groups], np.float32(group_cost), costs, scores, values,
            )  # fmt: skip
        move_column = np.argmax(scores)
        move_score, move_value, move_slot = (
            float(scores[move_column]),
            float(values[move_column]),
            count,
        )
        # Removals, and changes of group.
        for slot in range(count):
            column, weight = features[slot], weights[slot]
            if tabu_until[column] > step:
                continue
            product = products[column] - weight * diagonal[column]
            rest_square = square - weight * (products[column] + product)
            rest_inner = inner - weight * covariances[column]
            is_alone = group_sizes[groups[slot]] == 1
            for option in range(n_groups + 2):
                saving = group_cost if is_alone else 0.0
                if option == n_groups:
                    value = 0.0
                    saving += feature_cost + feature_penalties[column]
                    if count == 1:
                        continue
                elif option > n_groups:
                    if is_alone or n_groups == _MAX_GROUPS:
                        continue
                    value = _compute_free_weight(
                        rest_square, rest_inner, product, diagonal[column], covariances[column]
                    )
                    saving -= group_cost
                elif option == groups[slot]:
                    continue
                else:
                    value = np.sign(weight) * magnitudes[option]
                score = saving + _compute_gain(
                    rest_square, rest_inner, product, diagonal[column], covariances[column], value
                )
                if score > move_score:
                    move_score, move_value, move_slot, move_column = score, value, slot, column
        if not np.isfinite(move_score):
            break
        tabu_until[move_column] = step + _TABU_TENURE
        weights[move_slot] = move_value
        if move_slot == count:
            features[count] = move_column
            _compute_gram_column(centered, move_column, ridge, gram[count])
            count += 1
        elif move_value == 0:
            count -= 1
            features[move_slot], weights[move_slot] = features[count], weights[count]
            for column in range(n_columns):
                gram[move_slot, column] = gram[count, column]
    offset = target_mean
    for slot in range(len(best_features)):
        offset -= best_weights[slot] * means[best_features[slot]]
    return best_features, best_weights, offset


@compile_kernel
def _center_rows(
    X: np.ndarray, rows: np.ndarray, row_weights: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the centered rows times the root of their weight, and their sums of products."""
    n_columns, total = X.shape[1], row_weights.sum()
    # Relative to the first row, so that a constant column has a variance of exactly 0.
    origin, means = X[rows[0]], np.zeros(n_columns, np.float32)
    for index in range(len(rows)):
        source, fraction = X[rows[index]], np.float32(row_weights[index] / total)
        for column in range(n_columns):
            means[column] += fraction * (source[column] - origin[column])
    for column in range(n_columns):
        means[column] += origin[column]
    centered = np.empty((len(rows), n_columns), np.float32)
    variances, covariances = np.zeros(n_columns, np.float32), np.zeros(n_columns, np.float32)
    for index in range(len(rows)):
        root = np.float32(np.sqrt(row_weights[index]))
        source, row = X[rows[index]], centered[index]
        for column in range(n_columns):
            row[column] = root * (source[column] - means[column])
            variances[column] += row[column] * row[column]
        _add_multiple(covariances, np.float32(root * target[index]), row)
    return centered, variances, covariances, means


@compile_inline
def _add_multiple(result: np.ndarray, factor: float, values: np.ndarray) -> None:
    for index in range(len(result)):
        result[index] += factor * values[index]


@compile_kernel
def _compute_gram_column(
    centered: np.ndarray, feature: int, ridge: np.ndarray, result: np.ndarray
) -> None:
    result[:] = 0
    n_unrolled = len(centered) // 4 * 4
    for index in range(0, n_unrolled, 4):
        first, second = centered[index], centered[index + 1]
        third, fourth = centered[index + 2], centered[index + 3]
        a, b, c, d = first[feature], second[feature], third[feature], fourth[feature]
        for column in range(len(result)):
            result[column] += (a * first[column] + b * second[column]) + (
                c * third[column] + d * fourth[column]
            )
    for index in range(n_unrolled, len(centered)):
        _add_multiple(result, centered[index, feature], centered[index])
    result[feature] += ridge[feature]


@compile_inline
def _assign_groups(
    weights: np.ndarray, groups: np.ndarray, magnitudes: np.ndarray, group_sizes: np.ndarray
) -> int:
    """Fill in each slot's group, and each group's magnitude and size. Return the group count."""
    n_groups = 0
    for slot in range(len(weights)):
        magnitude, group = abs(weights[slot]), 0
        # The tolerance covers a magnitude's round trip through float32.
        while group < n_groups and abs(magnitudes[group] - magnitude) > 1e-6 * magnitude:
            group += 1
        if group == n_groups and n_groups < _MAX_GROUPS:
            magnitudes[group], group_sizes[group] = magnitude, 0
            n_groups += 1
        groups[slot] = min(group, n_groups - 1)
        group_sizes[groups[slot]] += 1
    return n_groups


@compile_kernel
def _solve_group_weights(
    gram: np.ndarray,
    covariances: np.ndarray,
    features: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    magnitudes: np.ndarray,
) -> None:
    """Set `weights` and `magnitudes` to their least-squares values, by Gauss-Jordan elimination."""
    n_groups = len(magnitudes)
    system = np.zeros((n_groups, n_groups + 1))
    for slot in range(len(features)):
        weights[slot] = 1.0 if weights[slot] >= 0 else -1.0
    for slot in range(len(features)):
        system[groups[slot], n_groups] += weights[slot] * covariances[features[slot]]
        for other in range(len(features)):
            system[groups[slot], groups[other]] += (
                weights[slot] * weights[other] * gram[slot, features[other]]
            )
    for pivot in range(n_groups):
        system[pivot, pivot] = system[pivot, pivot] * (1 + 1e-5) + 1e-30
    for pivot in range(n_groups):
        for row in range(n_groups):
            if row != pivot:
                _add_multiple(
                    system[row], -system[row, pivot] / system[pivot, pivot], system[pivot]
                )
    for slot in range(len(features)):
        weights[slot] *= system[groups[slot], n_groups] / system[groups[slot], groups[slot]]
        magnitudes[groups[slot]] = abs(weights[slot])


@compile_inline
def _compute_gain(
    square: float, inner: float, product: float, diagonal: float, covariance: float, value: float
) -> float:
    """The explained sum of squares once a feature is added with the weight `value`."""
    total = inner + value * covariance
    return total * total / (square + value * (product + product + value * diagonal))


@compile_inline
def _compute_free_weight(
    square: float, inner: float, product: float, diagonal: float, covariance: float
) -> float:
    """The `value` that maximizes `_compute_gain`."""
    return (covariance * square - inner * product) / (inner * diagonal - covariance * product)


@compile_kernel
def _score_additions(
    square: float,
    inner: float,
    products: np.ndarray,
    diagonal: np.ndarray,
    covariances: np.ndarray,
    magnitudes: np.ndarray,
    group_cost: float,
    costs: np.ndarray,
    scores: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill in each column's best weight in `values`, and its gain less its cost in `scores`."""
    for option in range(min(len(magnitudes) + 1, _MAX_GROUPS)):
        is_new_group = option == len(magnitudes)
        magnitude = np.float32(1.0 if is_new_group else magnitudes[option])
        is_free = is_new_group and option > 0
        extra_cost = group_cost if is_new_group else np.float32(0)
        for column in range(len(scores)):
            product, variance, covariance = products[column], diagonal[column], covariances[column]
            free = _compute_free_weight(square, inner, product, variance, covariance)
            value = free if is_free else (-magnitude if covariance < product else magnitude)
            gain = _compute_gain(square, inner, product, variance, covariance, value)
            score = gain - costs[column] - extra_cost
            is_better = score > scores[column]
            values[column] = value if is_better else values[column]
            scores[column] = score if is_better else scores[column]
