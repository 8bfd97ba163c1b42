"""The verdict on a map: a quality class, and the findings that limit it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gpumap.analysis.quality import FITTED_MAP_NAME, QualityMetrics
from gpumap.metrics import MIN_UNCLUSTERED_CONNECTIVITY
from gpumap.utils.formatting import format_list

QualityClass = Literal["good", "fair", "poor"]
_CLASSES: tuple[QualityClass, ...] = ("good", "fair", "poor")

# Trustworthiness is about 0.5 for a random map.
_MIN_FAIR_TRUSTWORTHINESS = 0.8
# Limits on the reference's trustworthiness minus the fitted map's.
_MAX_FAIR_DEFICIT, _MAX_GOOD_DEFICIT = 0.08, 0.03
_MIN_DISTINCT_FRACTION = 0.9
# The limits below leave a margin around UMAP's maps of real tables; the manual has the values.
_MAX_GOOD_COLLAPSE, _MAX_FAIR_COLLAPSE, _MAX_EXCESS_COLLAPSE = 0.4, 0.75, 0.25
_MAX_GOOD_OUTLIER_RATIO, _MAX_FAIR_OUTLIER_RATIO = 3, 6
_MAX_GOOD_CROSSING, _MAX_FAIR_CROSSING = 0.15, 0.25
# A lower crossing fraction counts if it also exceeds the reference's by this factor.
_MAX_USUAL_CROSSING, _MAX_CROSSING_RATIO = 0.08, 1.5
_MAX_UNCLUSTERED_CROSSING = 0.05
_MAX_EXCESS_UNSUPPORTED_FRACTION = 0.25
_MIN_GOOD_R2, _MIN_FAIR_R2 = 0.8, 0.5


@dataclass(frozen=True)
class Finding:
    """One result of the verdict's checks.

    Attributes
    ----------
    quality_class : {"good", "fair", "poor"}
        The best class that a map with this finding can have.
    message : str
        A sentence for the user.
    """

    quality_class: QualityClass
    message: str


def list_findings(quality: QualityMetrics) -> list[Finding]:
    """Run every check but that of trustworthiness."""
    checks = (_check_collapse, _check_outliers, _check_islands, _check_fidelity, _check_structure)
    return [finding for check in checks for finding in check(quality)]


def classify_quality(quality: QualityMetrics) -> QualityClass:
    """Return the worst class that the trustworthiness or a finding implies."""
    scores = quality.scores["Trustworthiness"]
    deficit = scores[quality.reference_name] - scores[FITTED_MAP_NAME]
    if scores[FITTED_MAP_NAME] < _MIN_FAIR_TRUSTWORTHINESS or deficit > _MAX_FAIR_DEFICIT:
        return "poor"
    classes = [finding.quality_class for finding in list_findings(quality)]
    classes.append("fair" if deficit > _MAX_GOOD_DEFICIT else "good")
    return max(classes, key=_CLASSES.index)


def format_verdict(quality: QualityMetrics) -> str:
    """Format the quality class, the trustworthiness and the findings."""
    scores = quality.scores["Trustworthiness"]
    baselines = ", ".join(
        f"{name} {score:.2f}" for name, score in scores.items() if name != FITTED_MAP_NAME
    )
    summary = (
        f"A {classify_quality(quality)} map: its trustworthiness is "
        f"{scores[FITTED_MAP_NAME]:.2f} ({baselines}, random 0.5)."
    )
    return " ".join([summary, *(finding.message for finding in list_findings(quality))])


def _check_collapse(quality: QualityMetrics) -> Iterator[Finding]:
    fraction = quality.shape.collapsed_fraction
    # Data that lies on a curve gives lines in the reference too.
    limit = quality.reference_shape.collapsed_fraction + _MAX_EXCESS_COLLAPSE
    if fraction > max(_MAX_GOOD_COLLAPSE, limit):
        yield Finding(
            "poor" if fraction > _MAX_FAIR_COLLAPSE else "fair",
            f"It has collapsed: {fraction:.0%} of the rows lie on lines or points.",
        )
    distinct_fraction = quality.scores["Distinct points"][FITTED_MAP_NAME]
    if distinct_fraction < _MIN_DISTINCT_FRACTION:
        yield Finding(
            "fair", f"Only {distinct_fraction:.0%} of distinct rows have distinct coordinates."
        )


def _check_outliers(quality: QualityMetrics) -> Iterator[Finding]:
    if (ratio := quality.outlier_ratio) > _MAX_GOOD_OUTLIER_RATIO:
        factor = f"{ratio:.0f}" if ratio < 1000 else "over 1,000"
        yield Finding(
            "poor" if ratio > _MAX_FAIR_OUTLIER_RATIO else "fair",
            f"An outlier dominates it, {factor} times as far from the centre as the other rows.",
        )
    # A flattened feature makes the data simpler, which raises the trustworthiness of any map.
    if quality.flattened_features:
        yield Finding(
            "poor",
            f"An outlier flattens {format_list(quality.flattened_features, 5)}, so the scores are "
            "too high; correct it, or use --scaling auto.",
        )


def _check_islands(quality: QualityMetrics) -> Iterator[Finding]:
    shape, reference = quality.shape, quality.reference_shape
    limit = max(_MAX_USUAL_CROSSING, _MAX_CROSSING_RATIO * reference.crossing_fraction)
    if quality.relative_connectivity > MIN_UNCLUSTERED_CONNECTIVITY:
        limit = _MAX_UNCLUSTERED_CROSSING
    # Among many true islands, one false cut adds little to the overall fraction.
    excess_fraction = shape.unsupported_fraction - reference.unsupported_fraction
    if (
        shape.crossing_fraction > min(limit, _MAX_GOOD_CROSSING)
        or excess_fraction > _MAX_EXCESS_UNSUPPORTED_FRACTION
    ):
        yield Finding(
            "poor" if shape.crossing_fraction > _MAX_FAIR_CROSSING else "fair",
            f"Not all of its {shape.island_count} islands are in the data: "
            f"{shape.crossing_fraction:.0%} of the links between similar rows cross a gap.",
        )


def _check_fidelity(quality: QualityMetrics) -> Iterator[Finding]:
    if quality.r2 is not None and not quality.r2 >= _MIN_GOOD_R2:
        yield Finding(
            "fair" if quality.r2 >= _MIN_FAIR_R2 else "poor",
            f"The formulas do not explain the given map: R² is {quality.r2:.2f}.",
        )


def _check_structure(quality: QualityMetrics) -> Iterator[Finding]:
    if quality.relative_connectivity > MIN_UNCLUSTERED_CONNECTIVITY:
        yield Finding(
            "good", "The data shows no cluster structure: its rows are as connected as noise."
        )
