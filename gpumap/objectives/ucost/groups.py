"""Groups of rows, for cheap lower bounds on the UMAP cost's sum over all pairs.

A pair's term f is convex in the squared distance. So, by Jensen's inequality, the pairs between
two groups sum to at least |A| |B| f(|mean A - mean B|**2 + variance A + variance B). That holds
for any groups. It is tight when they are small relative to their distance, so they are built
from a few of the best embeddings, which most of a population resembles.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpumap.compiled import compile_kernel

# Added to every variance, because other embeddings differ from those that define the groups.
_VARIANCE_MARGIN = 0.01


class PairPartition(NamedTuple):
    """Pairs of groups that hold every pair of rows exactly once.

    Group g is row g if g < rows, and else the union of the equal-sized `children[g - rows]`.
    `pairs[starts[k]:starts[k + 1]]` represent 2**k pairs of rows each.
    """

    children: np.ndarray
    pairs: np.ndarray
    starts: np.ndarray


class PairPartitioner:
    """Builds partitions with about `size` pairs of groups."""

    def __init__(self, size: int) -> None:
        self._size = size
        # Reused by the next call as its initial value.
        self._tolerance = 1.0

    def build_partition(self, embeddings: Sequence[np.ndarray]) -> PairPartition:
        """Build one partition for all of `embeddings`, each of shape (n_rows, n_axes)."""
        points = np.nan_to_num(np.hstack(embeddings)).clip(-1e100, 1e100)
        # An outlier in one embedding should not decide the groups.
        points = np.clip(points - np.median(points, axis=0), -1e3, 1e3) / len(embeddings) ** 0.5
        children, roots, means, variances, levels = _build_hierarchy(
            points, _sort_spatially(points)
        )
        root_pairs = [(root, other) for index, root in enumerate(roots) for other in roots[:index]]
        initial_pairs = np.concatenate([children, np.array(root_pairs, np.int32).reshape(-1, 2)])
        pairs = np.empty((2 * self._size + len(initial_pairs), 2), np.int32)
        for attempt in itertools.count():
            count = _refine_pairs(
                initial_pairs, self._tolerance, children, means, variances, levels, pairs
            )
            self._tolerance *= max(count / self._size, 0.1) ** 2
            if count < len(pairs) and (0.8 < count / self._size < 1.2 or attempt > 8):
                break
        log2_pair_counts = levels[pairs[:count, 0]] + levels[pairs[:count, 1]]
        starts = np.concatenate([[0], np.cumsum(np.bincount(log2_pair_counts))])
        return PairPartition(
            children, pairs.take(np.argsort(log2_pair_counts, kind="stable"), axis=0), starts
        )


@compile_kernel
def _sort_spatially(points: np.ndarray) -> np.ndarray:
    """Rows in the order of a k-d tree whose left branches hold a power of two."""
    order = np.arange(len(points))
    width = 1 << math.ceil(math.log2(len(points)))
    while width > 2:
        for start in range(0, len(points), width):
            rows = order[start : start + width].copy()
            split_values, max_variance = np.empty(0), -1.0
            for axis in range(points.shape[1]):
                values = np.empty(len(rows))
                for index, row in enumerate(rows):
                    values[index] = points[row, axis]
                if values.var() > max_variance:
                    split_values, max_variance = values, values.var()
            for index, rank in enumerate(np.argsort(split_values)):
                order[start + index] = rows[rank]
        width //= 2
    return order


def _build_hierarchy(points: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, ...]:
    """Merge adjacent groups in `order` pairwise. `roots` are the groups that remain unpaired."""
    means, variances = points, np.zeros(len(points))
    levels, children = np.zeros(len(points), np.uint8), []
    roots: list[int] = []
    while len(order):
        roots.extend(order[len(order) // 2 * 2 :])
        left, right = order[:-1:2], order[1::2]
        children.append(np.column_stack([left, right]))
        order = len(means) + np.arange(len(left))
        between_variance = np.sum((means[left] - means[right]) ** 2, axis=1) / 4
        variances = np.append(
            variances, (variances[left] + variances[right]) / 2 + between_variance
        )
        means = np.concatenate([means, (means[left] + means[right]) / 2])
        levels = np.append(levels, levels[left] + 1)
    return np.concatenate(children).astype(np.int32), np.array(roots), means, variances, levels


@compile_kernel
def _refine_pairs(
    initial_pairs: np.ndarray,
    tolerance: float,
    children: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    levels: np.ndarray,
    pairs: np.ndarray,
) -> int:
    """Split groups until each pair's error is within `tolerance`; fill `pairs` and count them.

    Depth first, so that consecutive pairs read adjacent groups.
    """
    n_rows, count = len(means) - len(children), 0
    stack = np.empty((128, 2), np.int32)
    for index in range(len(initial_pairs)):
        stack[0, 0], stack[0, 1], stack_size = initial_pairs[index, 0], initial_pairs[index, 1], 1
        while stack_size and count < len(pairs):
            stack_size -= 1
            larger, other = stack[stack_size, 0], stack[stack_size, 1]
            if (variances[other], other) > (variances[larger], larger):
                larger, other = other, larger
            squared_distance = variance = variances[larger] + variances[other] + _VARIANCE_MARGIN
            for axis in range(means.shape[1] * (larger >= n_rows)):
                squared_distance += (means[larger, axis] - means[other, axis]) ** 2
            # The bound's error is about weight * f(d) * variance / d, for the squared distance d.
            weight, distance = 1 << (levels[larger] + levels[other]), math.sqrt(squared_distance)
            if larger >= n_rows and weight * variance > tolerance * squared_distance * (
                1 + distance * math.sqrt(distance)
            ):
                for child in range(2):
                    stack[stack_size, 0], stack[stack_size, 1] = (
                        children[larger - n_rows, child],
                        other,
                    )
                    stack_size += 1
            else:
                pairs[count, 0], pairs[count, 1] = larger, other
                count += 1
    return count
