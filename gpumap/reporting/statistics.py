"""The statistics of each cell of a table: mean, spread and significance tests."""

import math

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from gpumap.harness.config.models.report import ReportConfig
from gpumap.reporting.runs import CELL_COLUMNS, ReportRuns

MIN_SEED_COUNT = 4  # with three per sample, even complete separation has an exact p of 0.1
# Equal accuracies can differ in the last bit, by the order in which their folds were added.
DECIMALS = 12
_COLUMNS = [
    *CELL_COLUMNS,
    *("n", "accuracy", "versus_umap", "p_value", "std", "min", "max", "effect_size", "p_holm"),
    *("versus_rival", "p_rival", "nodes", "fit_seconds", "baseline"),
]


def summarize_cells(runs: ReportRuns, report: ReportConfig) -> pd.DataFrame:
    """Summarize and test the accuracies of the successful `runs`, by cell."""
    groups = runs.frame[runs.frame["accuracy"].notna()].groupby(CELL_COLUMNS, sort=False)
    sign = -1 if runs.is_lower_better("accuracy") else 1
    samples = {
        (dataset, label, dim): sign * values.to_numpy()
        for (dataset, _, label, dim), values in groups["accuracy"]
    }
    baselines = {label: _find_baseline(label, runs, report) for label in runs.variants}
    rivals = {label: _find_rival(label, runs, report) for label in runs.variants}
    rows = []
    for (dataset, method, label, dim), group in groups:
        row = {"dataset": dataset, "method": method, "label": label, "dim": dim, "n": len(group)}
        # A grouped mean sums in another order, which changes how a value such as 0.9375 rounds.
        row |= group[["accuracy", "nodes", "fit_seconds"]].mean().to_dict()
        row |= group["accuracy"].agg(["std", "min", "max"]).to_dict()
        sample, row["baseline"] = samples[dataset, label, dim], baselines[label]
        row["versus_umap"], row["p_value"], row["effect_size"] = compare_samples(
            sample, samples.get((dataset, baselines[label], dim)), report.alpha
        )
        row["versus_rival"], row["p_rival"], _ = compare_samples(
            sample, samples.get((dataset, rivals[label], dim)), report.alpha
        )
        rows.append(row)
    cells = pd.DataFrame(rows, columns=_COLUMNS)
    return cells.assign(p_holm=adjust_holm(cells["p_value"]))


def _find_baseline(label: str, runs: ReportRuns, report: ReportConfig) -> str | None:
    """Return the baseline's first variant that agrees with `label`; for its own, the very first."""
    candidates = runs.list_counterparts(label, report.baseline)
    if runs.variants[label].name == report.baseline:
        candidates = runs.list_labels(report.baseline)
    return candidates[0] if candidates and candidates[0] != label else None


def _find_rival(label: str, runs: ReportRuns, report: ReportConfig) -> str | None:
    """Return the other rival's variant that agrees with `label`, if there is exactly one."""
    rivals = dict(zip(report.rivals, reversed(report.rivals), strict=True))
    candidates = runs.list_counterparts(label, rivals.get(runs.variants[label].name))
    return candidates[0] if len(candidates) == 1 else None


def compute_measure_means(runs: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """Compute each cell's mean of `measures`, indexed by cell."""
    successful = runs[runs["status"] == "ok"].reindex(columns=[*CELL_COLUMNS, *measures])
    return successful.groupby(CELL_COLUMNS, sort=False).mean()


def compare_samples(
    sample: np.ndarray, reference: np.ndarray | None, alpha: float
) -> tuple[str, float, float]:
    """Run a two-sided Mann-Whitney test: the verdict on `sample`, p and Cliff's delta."""
    if reference is None or min(len(sample), len(reference)) < MIN_SEED_COUNT:
        return "untested", math.nan, math.nan
    sample, reference = sample.round(DECIMALS), reference.round(DECIMALS)
    if np.ptp(np.concatenate([sample, reference])) == 0:
        return "same", 1.0, 0.0
    u, p_value = mannwhitneyu(sample, reference, alternative="two-sided")
    delta = 2 * u / (len(sample) * len(reference)) - 1
    return "same" if p_value >= alpha else "better" if delta > 0 else "worse", p_value, delta


def adjust_holm(p_values: pd.Series) -> pd.Series:
    """Apply Holm's adjustment over the p values that are not NaN."""
    ordered = p_values.dropna().sort_values()
    adjusted = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index)
