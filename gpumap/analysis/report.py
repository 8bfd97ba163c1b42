"""The report on one map: its quality, its groups and its page."""

from dataclasses import replace

import numpy as np

from gpumap.analysis.groups import MapGroups
from gpumap.analysis.missing_values import MIN_ROWS
from gpumap.analysis.page.columns import Column, read_label
from gpumap.analysis.page.rendering import render_page, sample_rows
from gpumap.analysis.quality import (
    MAX_SCORED_ROWS,
    QualityMetrics,
    compute_quality_metrics,
    make_finite,
)
from gpumap.analysis.report_input import ReportInput, ScoringSetup
from gpumap.analysis.verdict import format_verdict
from gpumap.metrics import compute_outlier_ratio
from gpumap.utils.formatting import quote_name


def render_report(
    report: ReportInput, scoring: ScoringSetup, groups: MapGroups
) -> tuple[str, list[str]]:
    """Compute the quality metrics and render the page.

    Parameters
    ----------
    report : ReportInput
        The mapping and the rows.
    scoring : ScoringSetup
        How to score the map. Fewer than `MIN_ROWS` rows are not scored.
    groups : MapGroups
        The map's islands and their rules.

    Returns
    -------
    html : str
        The page.
    summary_lines : list of str
        The verdict, then the fidelity to a given embedding if it was measured.
    """
    row_indices, label = sample_rows(report, scoring.seed), None
    if report.label:
        name, cells = report.label
        if (label := read_label(name, [cells[index] for index in row_indices])) is None:
            message = (
                f"The label {quote_name(name)} is not shown: it is an identifier or free text."
            )
            report = replace(report, messages=[*report.messages, message])
    quality, summary_lines = None, []
    if len(row_indices) >= MIN_ROWS:
        quality = _score_map(report, scoring, row_indices[:MAX_SCORED_ROWS], label)
        summary_lines.append(format_verdict(quality))
    if fidelity := scoring.fidelity:
        summary_lines.append(
            f"On {fidelity['row_count']:,} held-out rows, it reproduces the given map "
            f"with R² {fidelity['r2']:.2f} and keeps {fidelity['neighbour_recall']:.0%} of its "
            "neighbours."
        )
    return render_page(report, row_indices, label, groups, quality, summary_lines), summary_lines


def _score_map(
    report: ReportInput, scoring: ScoringSetup, row_indices: np.ndarray, label: Column | None
) -> QualityMetrics:
    class_codes = None
    if label and label.levels is not None:
        class_codes = np.nan_to_num(label.values[: len(row_indices)], nan=-1).astype(int)
    quality = compute_quality_metrics(
        scoring.compute_matrix(row_indices),
        report.embedding[row_indices],
        None if scoring.target is None else scoring.target[row_indices],
        class_codes,
        scoring.seed,
        scoring.metric,
        scoring.neighbor_count,
    )
    return replace(
        quality,
        # An outlier is unlikely to be among the scored rows of a long table.
        outlier_ratio=compute_outlier_ratio(make_finite(report.embedding)),
        r2=scoring.fidelity["r2"] if scoring.fidelity else quality.r2,
        flattened_features=scoring.flattened_features,
    )
