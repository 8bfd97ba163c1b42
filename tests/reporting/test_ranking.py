"""The comparison across data sets, against calculations that use no statistics library."""

import math
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from builders import build_manifest, build_record

from gpumap.harness.config.models.report import FigureConfig
from gpumap.harness.config.registry import load_default_report
from gpumap.harness.storage.records import RunView
from gpumap.reporting.figures.critical_difference import draw_critical_difference
from gpumap.reporting.ranking import count_required_datasets, describe_rankings, rank_methods
from gpumap.reporting.report import write_report
from gpumap.reporting.runs import ReportRuns

# In thousandths, so that the expected ties are exact. Both scores and differences have ties.
SCORES = {
    "a": [900, 850, 700, 950, 600, 810, 770, 990, 640, 730],
    "b": [880, 850, 720, 930, 560, 800, 700, 990, 630, 700],
    "c": [700, 600, 650, 800, 560, 500, 690, 900, 400, 300],
}


def build_records(scores, dim=2, seed_count=1):
    return [
        build_record(
            *(method, seed, value / 1000 + seed * 1e-6, dim),
            dataset=f"d{index}",
            data={"title": None},
            results={"nodes": value},
        )
        for method, values in scores.items()
        for (index, value), seed in product(enumerate(values), range(seed_count))
        if value is not None
    ]


def build_context(records, **changes):
    views = [RunView(record, "", record.scores) for record in records]
    return ReportRuns(views, load_default_report().model_copy(update=changes))


def rank_scores(scores, score="accuracy", **changes):
    context = build_context(build_records(scores), **changes)
    [ranking] = rank_methods(context.frame, score, context)
    return ranking, " ".join(describe_rankings([ranking], score, context))


def compute_ranks(values):
    return [sum(other < x for other in values) + (list(values).count(x) + 1) / 2 for x in values]


def enumerate_wilcoxon_p(first, second):
    differences = [x - y for x, y in zip(first, second, strict=True) if x != y]
    ranks = np.array(compute_ranks(list(map(abs, differences))))
    observed = abs(np.sign(differences) @ ranks)
    return np.mean(
        [abs(ranks @ signs) >= observed for signs in product((-1, 1), repeat=len(ranks))]
    )


def test_ranks_and_tests_match_their_definitions():
    ranking, _ = rank_scores(SCORES)
    ranks = np.array(
        [compute_ranks([-x for x in row]) for row in zip(*SCORES.values(), strict=True)]
    )
    assert ranking.mean_ranks.to_dict() == pytest.approx(
        dict(zip("abc", ranks.mean(0), strict=True))
    )
    statistic = 2 * ((ranks - 2).sum(0) ** 2).sum() / ((ranks - 2) ** 2).sum()  # Conover's form
    assert ranking.friedman_p == pytest.approx(math.exp(-statistic / 2))  # chi-squared, 2 degrees
    ab, ac, bc = (enumerate_wilcoxon_p(*pair) for pair in combinations(SCORES.values(), 2))
    pairs = ranking.pairs
    assert pairs["p_value"].tolist() == pytest.approx([ab, ac, bc])
    assert ac < bc < ab
    assert pairs["p_holm"].tolist() == pytest.approx([ab, 3 * ac, 2 * bc])
    assert pairs["significant"].tolist() == [False, True, True]
    assert pairs[["wins", "ties", "losses"]].to_numpy().tolist() == [
        [7, 2, 1],
        [10, 0, 0],
        [9, 1, 0],
    ]


def test_lower_scores_can_be_better():
    ranking, notes = rank_scores(SCORES, "nodes")
    assert ranking.mean_ranks.index.tolist() == ["c", "b", "a"]
    assert "lower is better" in notes
    assert rank_scores(SCORES, lower_is_better=["accuracy"])[0].pairs.equals(ranking.pairs)


def test_a_data_set_with_a_missing_cell_is_left_out_and_named():
    ranking, notes = rank_scores(SCORES | {"c": [None, *SCORES["c"][1:]]})
    assert ranking.pairs.equals(rank_scores({k: each[1:] for k, each in SCORES.items()})[0].pairs)
    assert "a method has no result there: d0." in notes


def test_two_methods_need_no_friedman_test():
    ranking, _ = rank_scores({key: SCORES[key] for key in "ac"})
    assert math.isnan(ranking.friedman_p)
    assert ranking.pairs[["p_holm", "significant"]].to_numpy().tolist() == [[2 / 2**10, True]]


def test_equal_methods_tie_despite_rounding_noise():
    ranking, _ = rank_scores({"a": [300] * 8, "b": [(0.1 + 0.2) * 1000] * 8, "c": [300] * 8})
    assert (ranking.mean_ranks.tolist(), ranking.friedman_p) == ([2, 2, 2], 1)
    assert ranking.pairs[["ties", "p_holm"]].to_numpy().tolist() == [[8, 1]] * 3


@pytest.mark.parametrize("method_count", [2, 3, 4])
def test_the_required_number_of_data_sets_is_exact(method_count):
    required = count_required_datasets(method_count, 0.05)
    for count in (1, required - 1, required):
        scores = {f"m{i}": [i * (j + 1) for j in range(count)] for i in range(method_count)}
        ranking, notes = rank_scores(scores)
        assert ranking.pairs["significant"].any() == (count == required) == ("Too few" not in notes)


def test_each_dimension_has_its_own_diagram_and_bars():
    reverse = dict(zip("abc", reversed(SCORES.values()), strict=True))
    context = build_context([*build_records(SCORES), *build_records(reverse, dim=3)])
    config = FigureConfig(kind="critical_difference", title="")
    figure, _ = draw_critical_difference(context.frame, config, context)
    for panel, best in zip(figure.axes, "AC", strict=True):
        assert panel.texts[0].get_text() == f" {best}: 1.20 "
        bars = [line.get_xdata().tolist() for line in panel.lines if line.get_marker() == "o"]
        assert bars == [pytest.approx([1.2, 1.85])]


def test_a_bar_that_passes_over_another_method_is_dotted():
    # b always beats c, narrowly. a beats both narrowly on seven data sets, and loses three by far.
    scores = {"a": [52] * 7 + [10] * 3, "b": [51] * 10, "c": [50] * 10}
    context = build_context(build_records(scores))
    config = FigureConfig(kind="critical_difference", title="")
    figure, caption = draw_critical_difference(context.frame, config, context)
    bars = (line for line in figure.axes[0].lines if line.get_marker() == "o")
    assert {bar.get_xdata()[-1]: bar.get_linestyle() for bar in bars} == {1.7: "-", 2.7: ":"}
    assert "A dotted bar" in caption


def test_a_report_of_several_data_sets_has_ranks(store):
    for record in build_records({key: each[:3] for key, each in SCORES.items()}, seed_count=4):
        store.save_record(record)
    rows = write_report(store).replace(" ", "").splitlines()
    assert {"|A|1.50|", "|C|3.00|", "|A|B|2|1/1/1|1/1/1|1|1|"} <= set(rows)
    assert pd.read_csv(store.directory / "tables/ranks.csv")["mean_rank"].tolist() == [1.5, 1.5, 3]
    assert (store.directory / "figures/critical_difference.svg").exists()
    store.save_manifest(build_manifest(automatic=False))
    assert "rank" not in write_report(store)
    assert not (store.directory / "tables").exists()
