"""Comparing methods across data sets, as in Demšar (2006) and Benavoli et al. (2016).

A data set is one observation: its mean over the seeds. Each dimension is compared separately,
because the dimensions of one data set are not independent.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import friedmanchisquare, wilcoxon

from gpumap.reporting.runs import ReportRuns
from gpumap.reporting.statistics import DECIMALS, adjust_holm, compare_samples


@dataclass(frozen=True)
class Ranking:
    dim: int
    mean_ranks: pd.Series  # by label; 1 is the best
    datasets: list[str]
    excluded_datasets: list[str]  # those that lack a method
    friedman_p: float  # NaN with two methods, or one data set
    pairs: pd.DataFrame  # a row for each pair of labels, the better ranked one first


def rank_methods(runs: pd.DataFrame, score: str, context: ReportRuns) -> list[Ranking]:
    """Rank the methods at each dimension where two or more have `score` on one data set."""
    if score not in runs:
        return []
    runs = runs[runs[score].notna()]
    runs = runs.assign(**{score: runs[score] * (-1 if context.is_lower_better(score) else 1)})
    rankings = (
        _rank_dimension(dim, group, score, context.report.alpha)
        for dim, group in runs.groupby("dim")
    )
    return [ranking for ranking in rankings if ranking]


def count_required_datasets(method_count: int, alpha: float) -> int:
    """Return the fewest data sets with which a pair can be significant after Holm's correction.

    The smallest two-sided Wilcoxon p-value over n data sets is 2 / 2^n.
    """
    return math.floor(math.log2(2 * math.comb(method_count, 2) / alpha)) + 1


def describe_rankings(
    rankings: Sequence[Ranking], score: str, context: ReportRuns
) -> Iterator[str]:
    """State the direction, the excluded data sets, and where no test could be significant."""
    yield (
        f"Each data set ranks the methods by their mean {score}, where "
        f"{'lower' if context.is_lower_better(score) else 'higher'} is better: 1 is the best, and "
        "ties share their ranks."
    )
    dims_by_note: dict[str, list[str]] = {}
    for ranking in rankings:
        notes, count = [], len(ranking.datasets)
        if excluded := ", ".join(map(context.get_dataset_title, ranking.excluded_datasets)):
            notes.append(f"Data sets left out because a method has no result there: {excluded}")
        required = count_required_datasets(len(ranking.mean_ranks), context.report.alpha)
        if count < required:
            notes.append(
                f"Too few data sets for any pair of {len(ranking.mean_ranks)} methods to differ "
                f"significantly: {count}, and that takes {required}"
            )
        for note in notes:
            dims_by_note.setdefault(note, []).append(f"{ranking.dim}-D")
    for note, dims in dims_by_note.items():
        yield f"{note}." if len(dims) == len(rankings) else f"{note} ({', '.join(dims)})."


def _rank_dimension(dim: int, runs: pd.DataFrame, score: str, alpha: float) -> Ranking | None:
    """Higher values of `score` are better."""
    cells = runs.groupby(["dataset", "label"])[score]
    all_means = cells.mean().unstack()[runs["label"].unique()]
    means = all_means.dropna()
    if means.empty or means.shape[1] < 2:
        return None
    # Equal means can differ in their last bits, by the order of summation.
    tolerance = 10.0**-DECIMALS * max(1.0, means.abs().max(axis=None))
    means = means.apply(lambda row: _merge_ties(row, tolerance), axis=1)
    ranks = means.rank(axis=1, ascending=False)
    mean_ranks = ranks.mean().sort_values(kind="stable")
    friedman_p = math.nan
    if means.shape[1] > 2 and len(means) > 1:
        has_difference = (ranks.nunique(axis=1) > 1).any()
        friedman_p = friedmanchisquare(*ranks.to_numpy().T).pvalue if has_difference else 1.0
    samples = {cell: values.to_numpy() for cell, values in cells}
    rows = []
    for label, other in combinations(mean_ranks.index, 2):
        differences = means[label] - means[other]
        differences = np.sign(differences) * _merge_ties(differences.abs(), tolerance)
        verdicts = [
            compare_samples(samples[name, label], samples[name, other], alpha)[0]
            for name in means.index
        ]
        rows.append(
            {
                **{"dim": dim, "label": label, "other": other},
                "wins": (differences > 0).sum(),
                "ties": (differences == 0).sum(),
                "losses": (differences < 0).sum(),
                **{key: verdicts.count(key) for key in ("better", "same", "worse", "untested")},
                "p_value": wilcoxon(differences).pvalue if differences.any() else 1.0,
            }
        )
    pairs = pd.DataFrame(rows)
    pairs["p_holm"] = adjust_holm(pairs["p_value"])
    pairs["significant"] = (pairs["p_holm"] < alpha) & (not friedman_p >= alpha)
    excluded = list(all_means.index.difference(means.index))
    return Ranking(dim, mean_ranks, list(means.index), excluded, friedman_p, pairs)


def _merge_ties(values: pd.Series, tolerance: float) -> pd.Series:
    """Replace the values that are within `tolerance` of each other by the smallest of them."""
    order = np.argsort(values.to_numpy())
    ordered = values.to_numpy()[order]
    starts = np.diff(ordered, prepend=-np.inf) > tolerance
    merged = np.empty_like(ordered)
    merged[order] = ordered[starts][starts.cumsum() - 1]
    return pd.Series(merged, values.index)
