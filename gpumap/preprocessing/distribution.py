"""A column's distribution as distinct values and counts, which is small for a sparse column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Distribution:
    values: np.ndarray  # increasing and finite
    counts: np.ndarray

    @classmethod
    def from_cells(cls, cells: np.ndarray, zero_count: int = 0) -> "Distribution":
        """Count `cells` without NaN, and `zero_count` implicit zeros."""
        cells = cells[~np.isnan(cells)]
        values, counts = np.unique(np.append(cells, [0.0] * (zero_count > 0)), return_counts=True)
        if zero_count:
            counts[np.searchsorted(values, 0.0)] += zero_count - 1
        return cls(values, counts)

    @cached_property
    def size(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def median(self) -> float:
        ranks = [(self.size - 1) // 2, self.size // 2]
        low, high = self.values[np.searchsorted(self.counts.cumsum(), ranks, side="right")]
        return float(low / 2 + high / 2)

    def select(self, mask: np.ndarray) -> "Distribution":
        return self if mask.all() else Distribution(self.values[mask], self.counts[mask])

    def compute_moments(self) -> tuple[float, float, float]:
        """Return the mean, the standard deviation and the skewness."""
        low, span = float(self.values[0]), float(self.values[-1] - self.values[0])
        if not span:
            return low, 0.0, 0.0
        # In units of the range, so that no power overflows.
        weights, scaled = self.counts / self.size, (self.values - low) / span
        mean = (weights * scaled).sum()
        weighted_squares = weights * (deviations := scaled - mean) ** 2
        variance = weighted_squares.sum()
        skewness = (weighted_squares * deviations).sum() / variance**1.5
        return float(low + mean * span), float(variance**0.5 * span), float(skewness)
