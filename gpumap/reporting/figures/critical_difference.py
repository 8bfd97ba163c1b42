"""Mean ranks over the data sets, with bars between methods that do not differ significantly."""

import math

import pandas as pd
from matplotlib.figure import Figure
from scikit_posthocs import critical_difference_diagram

from gpumap.harness.config.models.report import FigureConfig
from gpumap.reporting.entries import NoDataError
from gpumap.reporting.figures.panels import CHARACTER_INCHES, assign_colors, wrap_text
from gpumap.reporting.ranking import (
    Ranking,
    count_required_datasets,
    describe_rankings,
    rank_methods,
)
from gpumap.reporting.runs import ReportRuns
from gpumap.utils.formatting import format_count

_AXIS_INCHES, _MAX_LABEL_INCHES, _LINE_INCHES = 3.6, 2.7, 0.21


def draw_critical_difference(
    runs: pd.DataFrame, config: FigureConfig, context: ReportRuns
) -> tuple[Figure, str]:
    """A diagram for each dimension."""
    if not (rankings := rank_methods(runs, config.score, context)):
        raise NoDataError(f"no data set has the {config.score} of all methods, and of two or more")
    colors, alpha = assign_colors(context.frame["label"]), context.report.alpha
    titles = {
        label: wrap_text(context.get_method_title(label), _MAX_LABEL_INCHES)
        for label in runs["label"].unique()
    }
    title_lines = [title.splitlines() for title in titles.values()]
    margin = (max(len(line) for each in title_lines for line in each) + 8) * CHARACTER_INCHES + 0.2
    row_inches = _LINE_INCHES * (1 + 0.75 * (max(map(len, title_lines)) - 1))
    figure = Figure()
    axes = [figure.add_axes((0, 0, 1, 1)) for _ in rankings]
    heights, has_dotted_bar = [], False
    for ranking, panel in zip(rankings, axes, strict=True):
        ranks = ranking.mean_ranks
        artists = critical_difference_diagram(
            ranks,
            _build_significance_matrix(ranking),
            ax=panel,
            color_palette=colors,
            crossbar_props={"marker": "o", "ms": 3.5, "clip_on": False},
            marker_props={"s": 18, "clip_on": False},
            elbow_props={"lw": 1, "clip_on": False},
            label_fmt_left="{label}",
            label_fmt_right="{label}",
        )
        for [bar] in artists["crossbars"]:
            # By convention, a solid bar would include every method that it passes over.
            member_ranks = bar.get_xdata()
            if ranks.between(member_ranks[0], member_ranks[-1]).sum() > len(member_ranks):
                bar.set(linestyle=":", linewidth=1.2)
                has_dotted_bar = True
        # The library puts the names next to the outermost ranks; they go beside the axis instead.
        for text, elbow in zip(artists["labels"], artists["elbows"], strict=True):
            label, is_left = text.get_text(), text.get_horizontalalignment() == "right"
            x = 1 - 0.04 * (len(ranks) - 1) if is_left else len(ranks) + 0.04 * (len(ranks) - 1)
            elbow.set_xdata([x, *elbow.get_xdata()[1:]])
            title = titles[label].replace("\n", " \n ")
            text.set(x=x, text=f" {title}: {ranks[label]:.2f} ", color="black")
        line_count = 0.5 - min(text.get_position()[1] for text in artists["labels"])
        panel.set(xlim=(1, len(ranks)), ylim=(-line_count, 0))
        panel.spines["top"].set_visible(True)
        panel.set_xticks(range(1, len(ranks) + 1, math.ceil(len(ranks) / 12)))
        panel.set_title(_format_title(ranking, alpha), pad=6)
        heights.append(line_count * row_inches)
    width, height = _AXIS_INCHES + 2 * margin, sum(heights) + 0.7 * len(heights)
    figure.set_size_inches(width, height)
    top = height
    for panel, panel_height in zip(axes, heights, strict=True):
        top -= 0.7 + panel_height
        box = (margin / width, (top + 0.1) / height, _AXIS_INCHES / width, panel_height / height)
        panel.set_position(box)
    explanation = (
        "A bar joins the methods, shown by its dots, of which no two differ significantly: by "
        "Friedman's test if there are more than two, then Wilcoxon signed-rank tests with Holm's "
        f"correction, at {alpha}."
    )
    if has_dotted_bar:
        explanation += " A dotted bar passes over a method that differs from one of its members."
    direction, *notes = describe_rankings(rankings, config.score, context)
    return figure, " ".join([direction, explanation, *notes])


def _build_significance_matrix(ranking: Ranking) -> pd.DataFrame:
    """Return the verdicts as p-values of 0 or 1, so that they include Friedman's."""
    labels = ranking.mean_ranks.index
    matrix = pd.DataFrame(1.0, labels, labels)
    for pair in ranking.pairs[ranking.pairs["significant"]].itertuples():
        matrix.loc[pair.label, pair.other] = matrix.loc[pair.other, pair.label] = 0.0
    return matrix


def _format_title(ranking: Ranking, alpha: float) -> str:
    title = f"{ranking.dim}-D: mean rank over {format_count(len(ranking.datasets), 'data set')}"
    if len(ranking.datasets) < count_required_datasets(len(ranking.mean_ranks), alpha):
        return f"{title}, too few to test pairs"
    has_friedman = not math.isnan(ranking.friedman_p)
    return f"{title}, Friedman p = {ranking.friedman_p:.2g}" if has_friedman else title
