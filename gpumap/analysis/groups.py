"""The islands of a map and their rules, which `gpumap fit` prints and the page shows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpumap.analysis.report_input import ReportInput
from gpumap.mapping.explanations.islands import find_islands

# Each rule is a search of its own.
MAX_EXPLAINED_GROUPS = 50


class MapGroups(NamedTuple):
    """The largest islands.

    Attributes
    ----------
    codes : ndarray of shape (n_rows,)
        The index in `table` of each row's group, or -1.
    table : pandas.DataFrame
        The result of `Mapping.explain_groups`.
    """

    codes: np.ndarray
    table: pd.DataFrame


def find_map_groups(report: ReportInput) -> MapGroups:
    """Find the islands of `report.embedding`, and a rule on `report.X` for each."""
    codes = find_islands(report.embedding)
    codes[codes >= MAX_EXPLAINED_GROUPS] = -1
    labels = pd.arrays.IntegerArray(codes, mask=codes < 0)
    return MapGroups(codes, report.mapping.explain_groups(report.X, labels))
