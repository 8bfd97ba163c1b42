import pandas as pd
import pytest
from builders import build_manifest, build_record
from matplotlib import rc_context

import gpumap
from gpumap.harness.config.models.report import FigureConfig
from gpumap.harness.storage.identity import ComponentIdentity
from gpumap.harness.storage.manifest import group_variants
from gpumap.harness.storage.records import RunView
from gpumap.harness.storage.variants import describe_variants
from gpumap.reporting.figures.critical_difference import draw_critical_difference
from gpumap.reporting.figures.curves import draw_score_by_dimension
from gpumap.reporting.figures.sensitivity import draw_sensitivity
from gpumap.reporting.notes import describe_departures
from gpumap.reporting.runs import ReportRuns
from gpumap.reporting.statistics import summarize_cells
from gpumap.reporting.tables.paper import build_paper_tables


@pytest.fixture
def context():
    """UCOST beats UMAP at the same k, but not UMAP at the other k."""
    cells = [("ucost", 5, 0.6), ("ucost", 15, 0.8), ("umap", 15, 0.7), ("umap", 5, 0.5)]
    records = [
        build_record(method, seed, accuracy + seed / 1000, estimator={"k": k} if k else {})
        for method, k, accuracy in [*cells, ("pca", None, 0.65)]
        for seed in range(5)
    ]
    return build_context(records)


def build_context(records):
    sweep = build_manifest(std=True).main
    variants = group_variants([record.settings.method for record in records])
    sweep = sweep.model_copy(
        update={"settings": sweep.settings.model_copy(update={"variants": variants})}
    )
    return ReportRuns([RunView(each, "", each.scores) for each in records], sweep.report, sweep)


def test_each_variant_is_tested_against_the_baseline_with_its_settings(context):
    cells = summarize_cells(context, context.report).set_index("label")
    assert cells[["baseline", "versus_umap"]].dropna().apply(tuple, axis=1).to_dict() == {
        "ucost (k=5)": ("umap (k=5)", "better"),
        "ucost (k=15)": ("umap (k=15)", "better"),
        "pca": ("umap (k=15)", "worse"),
        "umap (k=5)": ("umap (k=15)", "worse"),
    }
    [accuracy, _], _ = build_paper_tables(context)
    assert accuracy.blocks[0][0][2][:4] == ("0.602", "+", False, " ±0.002")


def test_the_sensitivity_figure_has_a_line_for_each_method(context):
    figure, _ = draw_sensitivity(context.frame, FigureConfig(kind="sensitivity", title=""), context)
    [panel] = figure.axes
    assert [tick.get_text() for tick in panel.get_xticklabels()] == ["5", "15"]
    lines = {each.get_label(): list(each[0].get_ydata()) for each in panel.containers}
    assert pd.DataFrame(lines).round(3).to_dict("list") == {
        "ucost": [0.602, 0.802],
        "umap": [0.502, 0.702],
    }
    [constant] = (line for line in panel.lines if line.get_label() == "pca")
    assert constant.get_ydata() == pytest.approx([0.652] * 2)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"a": 1}, {"a": 1.0}, ["m (a=1)", "m (a=1.0)"]),
        ({"a": "1"}, {"a": None}, ['m (a="1")', "m (a=null)"]),
        ({"k": 1, "x": {"k": 1}}, {"k": 2, "x": {"k": 2}}, ["m (k=1)", "m (k=2)"]),
        ({"method": "a", "k": 1}, {"k": 1}, ["m (estimator.method=a)", "m"]),
        ({"f": "ucost"}, {"f": {"_target_": "my.F", "w": 2}}, ["m (f=ucost)", "m (f=my.F, w=2)"]),
        (
            {"k": 1, "x": {"k": 1}},
            {"k": 2, "x": {"k": 3}},
            ["m (estimator.k=1, estimator.x.k=1)", "m (estimator.k=2, estimator.x.k=3)"],
        ),
        (
            {"_builtin_": "GPUMAP"},
            {"_builtin_": "GPUMAP", "max_time": 5},
            ["m (max_time=null)", "m (max_time=5)"],
        ),
        (
            {"p": ["add", "sub"]},
            {"p": ["add", {"_target_": "my.f"}, {"_builtin_": "Primitive", "name": "g"}]},
            ["m (p=[add, sub])", "m (p=[add, my.f, Primitive(name=g)])"],
        ),
        ({"p": ["a", "b"]}, {"p": ["a, b"]}, ["m (p=[a, b])", 'm (p=["a, b"])']),
        (
            {"_args_": [{"_target_": "my.A"}, {"_target_": "my.C", "w": 1}]},
            {"_args_": [{"_target_": "my.B"}, {"_target_": "my.C", "w": 2}]},
            ["m (estimator._args_.0=my.A, w=1)", "m (estimator._args_.0=my.B, w=2)"],
        ),
    ],
)
def test_labels_name_what_differs(first, second, expected):
    identities = [
        ComponentIdentity(name="m", revision=1, parameters={"estimator": each})
        for each in (first, second)
    ]
    assert [each.label for each in describe_variants(identities, {"method"}).values()] == expected


def test_runs_can_be_grouped_by_a_setting_that_is_a_list(store):
    for depths, accuracy in [([1, 2], 0.5), ([2, 6], 0.75)]:
        store.save_record(build_record("ucost", 0, accuracy, estimator={"init_depth": depths}))
    means = gpumap.load_results(store.directory).groupby("init_depth")["accuracy"].mean()
    assert means.to_dict() == {"[1, 2]": 0.5, "[2, 6]": 0.75}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"selection": "nsga2"}, "selection is nsga2, not tournament (UCOST)"),
        ({"parsimony": 0.1}, "parsimony is 0.1, not 0.0 (UCOST)"),
        ({"primitives": ["add", {"_target_": "my.f"}]}, "primitives is [add, my.f] (UCOST)"),
        ({"fitness": {"_target_": "my.F", "w": 2}}, "fitness is my.F(w=2), not ucost (UCOST)"),
        ({"robust": True}, "robust is true, not false (UCOST)"),
    ],
)
def test_a_change_to_the_search_is_a_departure_from_the_paper(settings, expected):
    estimator = {"_builtin_": "GPUMAP", "fitness": "ucost"} | settings
    record, sweep = build_record("ucost", 0, 0.5, estimator=estimator), build_manifest().main
    runs = ReportRuns([RunView(record, "", record.scores)], sweep.report, sweep)
    assert next(describe_departures(runs)) == f"Departures from the paper's text: {expected}."


@pytest.mark.parametrize(
    "draw", [draw_sensitivity, draw_critical_difference, draw_score_by_dimension]
)
def test_long_labels_neither_overflow_nor_shrink_the_panels(draw):
    records = [
        build_record("ucost", 0, 0.5 + count / 10, estimator={"primitives": primitives})
        for count in range(3)
        for primitives in [[*gpumap.DEFAULT_PRIMITIVES, *["sin", "my.function"][:count]]]
    ]
    context = build_context(records)
    with rc_context({"font.size": 9}):
        figure, _ = draw(context.frame, FigureConfig(kind="sensitivity", title=""), context)
        figure.draw_without_rendering()
        content = figure.get_tightbbox()
    assert 0 <= content.x0 < content.x1 <= figure.get_figwidth() < 11
    assert figure.axes[0].get_position().width * figure.get_figwidth() > 3
