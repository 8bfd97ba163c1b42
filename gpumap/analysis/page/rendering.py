"""Assembling the page within its size budget."""

import base64
import gzip
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib import resources
from itertools import chain, islice
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa

from gpumap.analysis.groups import MapGroups
from gpumap.analysis.page.arrays import encode_array, encode_embedding, measure_size, serialize_data
from gpumap.analysis.page.columns import (
    Column,
    encode_column,
    encode_columns,
    read_annotations,
    read_features,
)
from gpumap.analysis.page.explanations import encode_groups
from gpumap.analysis.page.sizes import encode_sizes
from gpumap.analysis.quality import MAX_SCORED_ROWS, QualityMetrics
from gpumap.analysis.report_input import ReportInput, take_rows
from gpumap.analysis.verdict import classify_quality
from gpumap.mapping.columns import get_labels, get_matrix, is_matched_by_name
from gpumap.tables.escaping import escape_spreadsheet_formula
from gpumap.tables.table import Batch
from gpumap.utils.formatting import format_count

# Bytes. The columns get what the other parts leave.
MAX_PAGE_SIZE = 30_000_000
_TEMPLATE_SIZE, _MAX_IDENTIFIER_SIZE = 200_000, 4_000_000
_MAX_PLOTTED_ROWS, _MAX_PLOTTED_COORDINATES = 100_000, 300_000
# Above this many cells, numbers that need float64 are rounded to float32.
_MAX_EXACT_CELLS = 800_000
# Only this many features have priority over the annotations.
_LEADING_FEATURE_COUNT = 20


def sample_rows(report: ReportInput, seed: int) -> np.ndarray:
    """Return the indices of the plotted rows, shuffled so that each leading part is a sample."""
    row_count, axis_count = report.embedding.shape
    max_rows = min(_MAX_PLOTTED_ROWS, _MAX_PLOTTED_COORDINATES // axis_count)
    if report.identifier:
        size_per_row = measure_size(report.identifier[1]) / row_count
        max_rows = min(max_rows, int(_MAX_IDENTIFIER_SIZE / size_per_row))
    indices = np.random.default_rng(seed).permutation(row_count)[: max(max_rows, MAX_SCORED_ROWS)]
    # The scored rows are in the table's order, as they would be in the user's own UMAP fit.
    indices[:MAX_SCORED_ROWS].sort()
    return indices


def render_page(
    report: ReportInput,
    row_indices: np.ndarray,
    label: Column | None,
    groups: MapGroups,
    quality: QualityMetrics | None,
    summary_lines: list[str],
) -> str:
    """Return the page's HTML.

    Parameters
    ----------
    report : ReportInput
        The mapping and the rows.
    row_indices : ndarray of shape (n_plotted_rows,)
        The result of `sample_rows`.
    label : Column or None
        The label of those rows.
    groups : MapGroups
        The map's islands and their rules.
    quality : QualityMetrics or None
        The scores of the leading `MAX_SCORED_ROWS` plotted rows.
    summary_lines : list of str
        The verdict.
    """
    mapping, sizes = report.mapping, encode_sizes(report, row_indices)
    data: dict[str, Any] = {
        "rowCount": len(report.embedding),
        "featureCount": mapping.n_features,
        "axisNames": mapping.axis_names,
        "rowNumbers": encode_array(report.annotations.row_numbers[row_indices]),
        "identifiers": None,
        "sizes": sizes,
        "front": [{"nodes": point.node_count, "loss": point.loss} for point in report.front],
        "reference": quality and {"axes": encode_embedding(quality.reference_embedding)},
        "columns": [encode_column(label) | {"isLabel": True}] if label else [],
        **encode_groups(groups, row_indices),
    }
    if report.identifier:
        name, cells = report.identifier
        data["identifiers"] = {"name": name, "values": [cells[index] for index in row_indices]}

    (default_size,) = (size for size in sizes if size["isDefault"])
    ranked_names = [name for name, *_ in default_size["importances"]]
    columns, column_count = _list_columns(report, row_indices, ranked_names)
    plotly = _read_plotly()
    remaining_size = MAX_PAGE_SIZE - _TEMPLATE_SIZE - len(plotly) - measure_size(data)
    remaining_size -= measure_size(_list_escaped_texts(data))
    allow_rounding = column_count * len(row_indices) > _MAX_EXACT_CELLS
    encoded_columns, is_complete = encode_columns(columns, remaining_size, allow_rounding)
    data["columns"] += encoded_columns
    data["escapedTexts"] = _list_escaped_texts(data)
    data["pageId"] = hashlib.sha256(serialize_data(data).encode()).hexdigest()[:16]

    message = f"This page holds {format_count(len(data['columns']), 'column')} of "
    message += f"{format_count(len(row_indices), 'row')}, so share it as you would the table."
    if not is_complete:
        message += " The other columns exceed its size limit."
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpumap.analysis", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template("report.html").render(
        title=report.title,
        axis_names=mapping.axis_names,
        node_count=mapping.n_nodes,
        size_count=len(sizes),
        front_length=len(report.front),
        quality=quality,
        quality_class=quality and classify_quality(quality),
        summary_lines=summary_lines,
        scored_row_count=min(len(row_indices), MAX_SCORED_ROWS),
        messages=[*report.messages, message],
        data=serialize_data(data),
        plotly=plotly,
    )


def _list_columns(
    report: ReportInput, row_indices: np.ndarray, ranked_names: list[str]
) -> tuple[Iterator[Column], int]:
    """Return the columns by priority, each read on demand, and an upper bound on their number."""
    X = get_matrix(take_rows(report.X, row_indices))
    is_named = is_matched_by_name(report.X, report.mapping.column_names)
    names = list(map(str, get_labels(report.X) if is_named else report.mapping.feature_names))
    index_by_name = {name: index for index, name in enumerate(names)}
    used_names = dict.fromkeys([*ranked_names, *report.mapping.features_used])
    used_indices = [index_by_name.pop(name) for name in used_names]
    cells, row_numbers = report.annotations.cells, report.annotations.row_numbers
    annotations = Batch(
        cells.take(row_indices) if cells.num_columns else cells, row_numbers[row_indices]
    )
    features = read_features(X, names, [*used_indices, *index_by_name.values()])
    columns = chain(
        islice(features, min(len(used_indices), _LEADING_FEATURE_COUNT)),
        read_annotations(annotations, 1 + len(names)),
        features,
    )
    return columns, len(names) + cells.num_columns


def _list_escaped_texts(data: dict[str, Any]) -> list[tuple[str, str]]:
    """Pair each text that a spreadsheet would evaluate with its replacement in a CSV file."""
    texts = [text for each in data["columns"] for text in (each["name"], *each.get("levels", ()))]
    if identifiers := data["identifiers"]:
        texts += [identifiers["name"], *identifiers["values"]]
    escaped_texts = escape_spreadsheet_formula(pa.chunked_array([texts], pa.string())).to_pylist()
    return [pair for pair in zip(texts, escaped_texts, strict=True) if pair[0] != pair[1]]


@cache
def _read_plotly() -> str:
    """Return the installed plotly.js as base64 gzip, which is under half its size."""
    source = (resources.files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    return base64.b64encode(gzip.compress(source, compresslevel=4, mtime=0)).decode()
