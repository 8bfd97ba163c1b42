"""The library's explanations of groups and rows, encoded for the page."""

import re
from typing import Any

import numpy as np

from gpumap.analysis.groups import MapGroups
from gpumap.analysis.page.arrays import encode_array, encode_float16, measure_size
from gpumap.analysis.page.columns import Column, encode_column
from gpumap.mapping import Mapping
from gpumap.mapping.columns import convert_to_dense
from gpumap.mapping.explanations.conditions import format_condition
from gpumap.mapping.explanations.contributions import iter_contributions
from gpumap.mapping.explanations.graph import FormulaGraph
from gpumap.mapping.explanations.groups import ALL_ROWS_NOTE
from gpumap.mapping.explanations.regions import find_outcomes
from gpumap.mapping.inputs import read_columns

# A quoted name, a quoted category, or any other character that does not start " and ".
_CONDITION = re.compile(r'(?:^| and )((?:`[^`]*`|"(?:[^"\\]|\\.)*"|(?! and ).)+)')
_BASE64_FLOAT16_SIZE = 8 / 3
_ARRAY_OVERHEAD = 100
# The paper's trees can have a region for nearly every row, and each takes an evaluation.
_MAX_REGIONS, _MAX_OTHER_REGIONS = 1000, 100


def encode_groups(groups: MapGroups, row_indices: np.ndarray) -> dict[str, Any]:
    """Return `data.groups` and `data.groupColumn` of scripts/data.js."""
    # A single island of all rows is not a group to name or to select.
    if groups.table["note"].tolist() == [ALL_ROWS_NOTE]:
        groups = MapGroups(np.full_like(groups.codes, -1), groups.table[:0])
    codes, names = groups.codes[row_indices], list(map(str, groups.table["group"]))
    entries = [
        {
            "name": name,
            "rowCount": int(group.row_count),
            "conditions": [] if group.note else _CONDITION.findall(group.rule),
            "precision": float(group.precision),
            "recall": float(group.recall),
        }
        for name, group in zip(names, groups.table.itertuples(), strict=True)
    ]
    column = Column("Group", np.where(codes < 0, np.nan, codes), names)
    return {"groups": entries, "groupColumn": encode_column(column)}


def encode_explanations(
    mapping: Mapping, X: Any, max_size: int, is_default: bool
) -> dict[str, Any]:
    """Encode the regions and the contributions of the rows of X in about `max_size` bytes."""
    graph, values = FormulaGraph(mapping), read_columns(mapping, X, mapping.used_indices)
    max_regions = _MAX_REGIONS if is_default else _MAX_OTHER_REGIONS
    regions = _encode_regions(graph, values, max_regions, max_size // 3)
    contributions = _encode_contributions(graph, values, max_size - measure_size(regions))
    return {"regions": regions, "contributions": contributions}


def _encode_regions(
    graph: FormulaGraph, values: Any, max_regions: int, max_size: int
) -> dict[str, Any]:
    """Encode each row's region, which is a list of indices into the distinct conditions."""
    operations = graph.operations.values()
    tests = sorted({inputs[0] for name, inputs in operations if name == "if_negative"})
    is_low = np.empty((len(tests), values.shape[0]), bool)
    if tests:
        evaluate_tests = graph.compile_nodes(tests)
        for batch, features in graph.iter_features(values):
            is_low[:, batch] = evaluate_tests(features) < 0
    is_low_by_test, names = dict(zip(tests, is_low, strict=True)), graph.mapping.features_used
    codes, pending_rows = np.full(values.shape[0], np.nan), np.arange(values.shape[0])
    regions: list[list[int]] = []
    indices: dict[tuple[int, bool], int] = {}
    indices_by_text: dict[str, int] = {}
    conditions: list[dict[str, Any]] = []
    while len(pending_rows) and len(regions) < max_regions and max_size > 0:
        outcomes = find_outcomes(graph, convert_to_dense(values[pending_rows[:1]])[0])
        rows = pending_rows
        for test, outcome in outcomes.items():
            rows = rows[is_low_by_test[test][rows] == outcome]
            if (test, outcome) not in indices:
                text = format_condition(graph, test, outcome)
                indices[test, outcome] = indices_by_text.setdefault(text, len(conditions))
                if indices[test, outcome] == len(conditions):
                    columns = [names[column] for column in graph.columns_by_node[test]]
                    conditions.append({"text": text, "columns": columns})
                    max_size -= measure_size(conditions[-1])
        codes[rows] = len(regions)
        regions.append(list(dict.fromkeys(map(indices.__getitem__, outcomes.items()))))
        max_size -= measure_size(regions[-1])
        pending_rows = pending_rows[np.isnan(codes[pending_rows])]
    return {"codes": encode_array(codes), "regions": regions, "conditions": conditions}


def _encode_contributions(graph: FormulaGraph, values: Any, max_size: int) -> dict[str, Any]:
    """Keep the features with the largest contributions, and the sum of the others as `None`."""
    mapping = graph.mapping
    feature_size = len(mapping.axes) * (_BASE64_FLOAT16_SIZE * values.shape[0] + _ARRAY_OVERHEAD)
    max_features = max(1, int(max_size / feature_size))
    has_others = len(mapping.used_indices) > max_features
    batches: list[np.ndarray] = []
    for _, contributions, _ in iter_contributions(graph, values):
        if not batches:  # the rows are shuffled, so one batch is a sample
            order = np.argsort(-np.nansum(np.abs(contributions), axis=(0, 1)), kind="stable")
        kept, others = np.split(contributions[..., order], [max_features - has_others], axis=2)
        batches.append(np.dstack([kept, *[others.sum(axis=2)] * has_others]))
    names = [mapping.features_used[index] for index in order[: max_features - has_others]]
    return {
        "features": [
            {"name": name, "axes": list(map(encode_float16, axes))}
            for name, axes in zip(names + [None] * has_others, np.vstack(batches).T, strict=True)
        ]
    }
