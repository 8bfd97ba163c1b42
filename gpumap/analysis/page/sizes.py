"""The page's data on each size of the front: formulas, coordinates and explanations."""

from typing import Any

import numpy as np

from gpumap.analysis.front_files import get_front_file_name
from gpumap.analysis.page.arrays import encode_embedding, measure_size
from gpumap.analysis.page.explanations import encode_explanations
from gpumap.analysis.report_input import ReportInput, take_rows
from gpumap.mapping import Mapping, json_format
from gpumap.mapping.exports.typeset import export_mathml

# Formatting takes time for each node, so a long front is thinned out.
_MIN_OTHER_SIZES, _MAX_OTHER_SIZES, _MAX_OTHER_NODES = 4, 30, 4000
# A larger tree is typeset as dozens of named parts, and reads better as indented text.
_MAX_TYPESET_NODES = 150
# Bytes in the page.
_MAX_FORMULA_SIZE = 3_000_000
_MAX_DEFAULT_EXPLANATION_SIZE, _MAX_OTHER_EXPLANATION_SIZE = 6_000_000, 4_000_000
# The other sizes share this many coordinates.
_MAX_OTHER_COORDINATES = 240_000
_MAX_IMPORTANCE_FEATURES, _MAX_IMPORTANCE_AXES = 200, 3


def encode_sizes(report: ReportInput, row_indices: np.ndarray) -> list[dict[str, Any]]:
    """Return `data.sizes` of scripts/data.js, by increasing size.

    The default size covers all `row_indices`, and each other size their leading part.
    """
    formulas = [(report.mapping, _encode_formulas(report.mapping))]
    remaining_size = _MAX_FORMULA_SIZE - measure_size(formulas[0][1])
    other_mappings = [
        point.mapping
        for point in report.front
        if point.mapping is not None and point.node_count != report.mapping.n_nodes
    ]
    for mapping in _select_mappings(other_mappings):
        encoded = _encode_formulas(mapping)
        if (remaining_size := remaining_size - measure_size(encoded)) < 0:
            break
        formulas.append((mapping, encoded))

    other_count = max(1, len(formulas) - 1)
    other_row_count = max(1, _MAX_OTHER_COORDINATES // (other_count * len(report.mapping.axes)))
    plotted_rows = take_rows(report.X, row_indices)
    leading_rows = take_rows(report.X, row_indices[:other_row_count])
    sizes = []
    for mapping, encoded in formulas:
        is_default = mapping is report.mapping
        if is_default:
            X, embedding = plotted_rows, report.embedding[row_indices]
            max_size = _MAX_DEFAULT_EXPLANATION_SIZE
        else:
            X, embedding = leading_rows, mapping.transform(leading_rows)
            max_size = _MAX_OTHER_EXPLANATION_SIZE // other_count
        importances = _rank_importances(mapping, report.X if is_default else X)
        sizes.append(
            encoded
            | encode_explanations(mapping, X, max_size, is_default)
            | {"isDefault": is_default, "importances": importances}
            | {"axes": encode_embedding(embedding, allow_rounding=not is_default)}
        )
    return sorted(sizes, key=lambda size: size["nodes"])


def _select_mappings(mappings: list[Mapping]) -> list[Mapping]:
    """Return as many evenly spaced `mappings` as the limits allow."""
    for count in range(min(len(mappings), _MAX_OTHER_SIZES), 0, -1):
        selected = [mappings[index * len(mappings) // count] for index in range(count)]
        if count <= _MIN_OTHER_SIZES or sum(each.n_nodes for each in selected) <= _MAX_OTHER_NODES:
            return selected
    return []


def _encode_formulas(mapping: Mapping) -> dict[str, Any]:
    return {
        "nodes": mapping.n_nodes,
        "featureCount": len(mapping.used_indices),
        "text": str(mapping),
        "mathml": export_mathml(mapping) if mapping.n_nodes <= _MAX_TYPESET_NODES else None,
        "json": json_format.serialize_mapping(mapping).decode(),
        "fileName": get_front_file_name(mapping),
    }


def _rank_importances(mapping: Mapping, X: Any) -> list[list[Any]]:
    """Return each used feature's name, overall importance and, for a few axes, that on each."""
    overall, by_axis = mapping.importances(X)
    table = np.vstack([overall, by_axis] if 1 < len(by_axis) <= _MAX_IMPORTANCE_AXES else [overall])
    indices = sorted(mapping.used_indices, key=lambda index: -overall[index])
    return [
        [mapping.feature_names[index], *table[:, index].round(5).tolist()]
        for index in indices[:_MAX_IMPORTANCE_FEATURES]
    ]
