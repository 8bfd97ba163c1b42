"""Detection of the few cells that would flatten a column, such as 99999 or a lost decimal point."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from gpumap.preprocessing.distribution import Distribution

# An outlier is this many times farther from the median than every other value.
MIN_DISTANCE_RATIO = 2.5
# A missing-value code is this many ranges away from the other values.
_MIN_CODE_DISTANCE = 3.0
# The ratio for a column that is mostly one value, and for more than a few cells.
_STRICT_DISTANCE_RATIO = 50.0
# The ratio if too few values differ from the median to estimate the tail.
_SHORT_TAIL_DISTANCE_RATIO = 10_000.0
# In a tail with index g, a ratio above exp(5 * g) has a probability of exp(-5).
_TAIL_FACTOR, _TAIL_SIZE = 5.0, 10
_MIN_TAIL_SIZE = 4
_MIN_CLUSTER_SIZE = 3
_MISSING_CODES = np.array(
    [sign * (10.0**digits - 1) for digits in range(2, 13) for sign in (1, -1)]
)


def get_max_outlier_count(row_count: int) -> int:
    """Return how many cells are "a few". A larger group is a cluster."""
    return min(max(row_count // 15, 1), max(5, min(row_count // 200, 10)))


def find_missing_codes(distribution: Distribution) -> np.ndarray:
    """Return the mask of the extreme values, such as -999, that stand for a missing value."""
    values = distribution.values
    is_code = np.zeros(len(values), bool)
    if values[0] > -99 and values[-1] < 99:
        return is_code
    is_candidate = np.isin(values, _MISSING_CODES)
    others = values[~is_candidate]
    if len(others) < 2 or not is_candidate.any():
        return is_code
    gaps = np.maximum(others[0] - values, values - others[-1])
    is_far = gaps / _MIN_CODE_DISTANCE > others[-1] - others[0]
    # In sparse counts, a single 99 is a plausible count.
    is_far &= (values != 99) | (distribution.counts.max() < 0.8 * distribution.size)
    # A frequent 99 or 999 can be a price, and a code in most rows is information itself.
    max_counts = np.where((values > 0) & (values < 1000), 0.05, 0.5) * distribution.size
    is_candidate &= distribution.counts <= np.maximum(
        max_counts, get_max_outlier_count(distribution.size)
    )
    return is_candidate & (is_far | ((values < 0) & (others[0] >= 0)))


def find_extreme_values(
    distribution: Distribution,
    min_ratio: float = MIN_DISTANCE_RATIO,
    tail_factor: float = _TAIL_FACTOR,
) -> np.ndarray:
    """Return the mask of the values beyond a gap that the column's own tail does not explain."""
    size, few_count = distribution.size, get_max_outlier_count(distribution.size)
    max_count = max(few_count, size // 100)
    distances = np.abs(distribution.values / 2 - distribution.median / 2)
    # The most distant cells, in decreasing order.
    tail_size = max_count + _TAIL_SIZE + 1
    order = np.argpartition(-distances, min(tail_size, len(distances)) - 1)[:tail_size]
    order = order[np.argsort(-distances[order])]
    ends = np.minimum(distribution.counts[order].cumsum(), tail_size)
    tail = np.repeat(distances[order], np.diff(ends, prepend=0))
    logs = np.log(tail := tail[tail > 0])
    log_ratios = (logs[:-1] - logs[1:])[:max_count]
    mode_fraction = distribution.counts.max() / size
    for count in np.flatnonzero(log_ratios > np.log(min_ratio))[::-1] + 1:
        if len(inner_logs := logs[count : count + _TAIL_SIZE + 1]) < _MIN_TAIL_SIZE:
            if log_ratios[count - 1] > np.log(_SHORT_TAIL_DISTANCE_RATIO):
                return distances >= tail[count - 1]
            continue
        # Hill's estimator, limited to the outer half of the rows.
        inner_logs = inner_logs[: max(_MIN_TAIL_SIZE, size // 6)]
        tail_index = (inner_logs[:-1] - inner_logs[-1]).mean()
        is_binary = (distances < tail[count - 1]).sum() == 2
        is_strict = count > few_count or mode_fraction > (0.8 if is_binary else 0.5)
        required = np.log(_STRICT_DISTANCE_RATIO if is_strict else min_ratio)
        if log_ratios[count - 1] > max(required, tail_factor * tail_index):
            return distances >= tail[count - 1]
    return np.zeros(len(distances), bool)


def find_cluster_rows(rows_by_column: Mapping[int, np.ndarray]) -> set[int]:
    """Return the rows that are extreme together in several columns, and so form a real cluster."""
    columns_by_row: dict[int, list[int]] = {}
    for column, rows in rows_by_column.items():
        for row in rows.tolist():
            columns_by_row.setdefault(row, []).append(column)
    group_sizes = Counter(map(tuple, columns_by_row.values()))
    return {
        row
        for row, columns in columns_by_row.items()
        if len(columns) > 1 and group_sizes[tuple(columns)] >= _MIN_CLUSTER_SIZE
    }
