"""The tables of a comparison across data sets: mean ranks, and pairs of methods."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from gpumap.harness.config.models.report import TableConfig
from gpumap.reporting.entries import NoDataError
from gpumap.reporting.ranking import Ranking, describe_rankings, rank_methods
from gpumap.reporting.runs import ReportRuns
from gpumap.reporting.tables.cells import format_p_value
from gpumap.reporting.tables.markup import Entry, Table


def build_rank_tables(runs: pd.DataFrame, config: TableConfig, context: ReportRuns) -> list[Table]:
    if not (rankings := rank_methods(runs, config.score, context)):
        raise NoDataError(f"no data set has the {config.score} of all methods, and of two or more")
    labels = list(runs.loc[runs[config.score].notna(), "label"].unique())
    notes = list(describe_rankings(rankings, config.score, context))
    return [
        _build_mean_rank_table(rankings, labels, config.title, notes, context),
        _build_pair_table(rankings, config.score, notes[1:], context),
    ]


def _build_mean_rank_table(
    rankings: Sequence[Ranking],
    labels: list[str],
    title: str,
    notes: list[str],
    context: ReportRuns,
) -> Table:
    rows = [
        [Entry(context.get_method_title(label), tags=(("method", label),))]
        + [
            Entry(f"{each.mean_ranks[label]:.2f}" if label in each.mean_ranks else "missing")
            for each in rankings
        ]
        for label in labels
    ]
    summary = [[Entry("Data sets"), *(Entry(str(len(each.datasets))) for each in rankings)]]
    if any(len(each.mean_ranks) > 2 for each in rankings):
        p_values = (Entry(format_p_value(each.friedman_p)) for each in rankings)
        summary.append([Entry("Friedman p"), *p_values])
        notes = [*notes, "Friedman's p is the chi-squared approximation, corrected for ties."]
    frame = pd.DataFrame(
        (each.dim, label, rank, len(each.datasets), each.friedman_p)
        for each in rankings
        for label, rank in each.mean_ranks.items()
    ).set_axis(["dim", "label", "mean_rank", "datasets", "friedman_p"], axis=1)
    header = ["Method", *(f"{each.dim}-D" for each in rankings)]
    column_tags = {index: ("dim", each.dim) for index, each in enumerate(rankings, 1)}
    return Table(title, header, [rows, summary], notes, frame=frame, column_tags=column_tags)


def _build_pair_table(
    rankings: Sequence[Ranking], score: str, notes: list[str], context: ReportRuns
) -> Table:
    def create_row(pair: Any) -> list[Entry]:
        tags = (("method", pair.label), ("method", pair.other), ("dim", pair.dim))
        tested = f"{pair.better}/{pair.same}/{pair.worse}"
        return [
            Entry(context.get_method_title(pair.label), tags=tags),
            Entry(context.get_method_title(pair.other)),
            Entry(str(pair.dim)),
            Entry(f"{pair.wins}/{pair.ties}/{pair.losses}"),
            Entry(tested if tested != "0/0/0" else "untested"),
            Entry(format_p_value(pair.p_value)),
            Entry(format_p_value(pair.p_holm), bold=bool(pair.significant)),
        ]

    alpha = context.report.alpha
    has_friedman = any(len(each.mean_ranks) > 2 for each in rankings)
    explanation = [
        f"Win/tie/loss counts the data sets on which the method's mean {score} is better than, "
        "equal to or worse than the other's. Tested counts the same by a Mann-Whitney U test over "
        f"the seeds at {alpha}, where both have at least 4.",
        "p is from a two-sided Wilcoxon signed-rank test over the data sets, and Holm p is "
        f"corrected over the pairs of one dimension. Bold is significant at {alpha}"
        + (", and requires that Friedman's test is too." if has_friedman else "."),
    ]
    return Table(
        f"Pairs of methods over the data sets: {score}",
        ["Method", "Other", "Dim", "Win/tie/loss", "Tested", "p", "Holm p"],
        [list(map(create_row, each.pairs.itertuples())) for each in rankings],
        [*explanation, *notes],
        name="pairs",
        frame=pd.concat([each.pairs for each in rankings]),
        key_column_count=3,
    )
