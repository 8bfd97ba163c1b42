"""Recognizing the axes and the cluster numbers of an earlier analysis."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from gpumap.tables.column_names import separate_words

# The patterns are matched against the result of `separate_words`.
_AXIS_NAME = re.compile(
    r"(?P<prefix>(.* )?\w*(umap|t ?sne|phate|pacmap|trimap|isomap|densmap|diffmap|force ?atlas)"
    r"( [a-z]+)?|(x )?(dim|dimension|pc|pca|pcoa|n?mds|lle|map|emb|embedding|proj|projection"
    r"|component|comp)) ?(?P<axis>\d+|\b[xyz])( input)*"
)
_CLUSTER_NAME = re.compile(
    r"(?<!\bof )(?<!\bn )(?<!\bnum )(?<!\bper )"
    r"\bclust(er|ers|ering)?( ?(id|label|number|no|assignment|\d+)s?)*$"
    r"|\b(leiden|louvain|k ?means|h?dbscan|snn res|phenograph)(\b|\d)"
)
# More numbered columns, such as 50 principal components, are a representation of the data.
_MAX_MAP_AXES = 3
# Unlike the name of a method, these prefixes also name measurements.
_AMBIGUOUS_PREFIXES = ("dim", "comp", "pc", "map", "emb", "proj")
_MAX_COMPARED_ROWS, _MAX_COMPARED_COLUMNS = 1000, 500


def group_map_axes(column_names: Iterable[str]) -> list[list[str]]:
    """Return the names of each map's axes, such as `[["UMAP_1", "UMAP_2"]]`."""
    groups: dict[str, list[str]] = {}
    for name in column_names:
        if match := _AXIS_NAME.fullmatch(separate_words(name)):
            groups.setdefault(match["prefix"], []).append(name)
    return [names for names in groups.values() if 2 <= len(names) <= _MAX_MAP_AXES]


def is_cluster_assignment(name: str, values: np.ndarray) -> bool:
    """Return whether a feature is named after a clustering, and holds categories or integers."""
    if not _CLUSTER_NAME.search(separate_words(name)):
        return False
    return values.dtype == object or not (values[pd.notna(values)] % 1).any()


def find_earlier_results(features: dict[str, np.ndarray]) -> list[str]:
    """Return the names of map axes and cluster assignments, if other features remain."""
    clusters = [name for name, values in features.items() if is_cluster_assignment(name, values)]
    numeric = {n: v for n, v in features.items() if v.dtype != object and n not in clusters}
    groups = group_map_axes(numeric)
    measurements = [v for n, v in numeric.items() if not any(n in names for names in groups)]
    axes = [
        name
        for names in groups
        if not separate_words(names[0]).startswith(_AMBIGUOUS_PREFIXES)
        or _is_derived([numeric[name] for name in names], measurements)
        for name in names
    ]
    results = {*clusters, *axes}
    if sum(name not in results and features[name].dtype != object for name in features) >= 2:
        return [name for name in features if name in results]
    return clusters if len(clusters) < len(features) else []


def _is_derived(axes: list[np.ndarray], measurements: list[np.ndarray]) -> bool:
    """Return whether `axes` can be coordinates that were computed from `measurements`."""
    # Measured dimensions, unlike coordinates, are positive and rounded.
    values = np.concatenate(axes)
    if not ((values < 0) | ~np.isclose(values, values.round(3), 2e-7, 0, equal_nan=True)).any():
        return False
    step = len(axes[0]) // _MAX_COMPARED_ROWS + 1
    columns = [*axes, *measurements[:_MAX_COMPARED_COLUMNS]]
    ranks = pd.DataFrame(np.column_stack([column[::step] for column in columns])).rank()
    ranks = ((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0).to_numpy()
    correlations = ranks[:, : len(axes)].T @ ranks[:, len(axes) :] / len(ranks)
    # Three standard errors of the correlation between independent columns.
    return bool((np.abs(correlations) > np.clip(3 / len(ranks) ** 0.5, 0.3, 0.5)).any())
