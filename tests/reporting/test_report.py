import numpy as np
import pandas as pd
import pytest
from builders import build_manifest, build_record

from gpumap.harness.errors import HarnessError
from gpumap.harness.storage.store import Store
from gpumap.reporting.report import write_report
from gpumap.reporting.statistics import adjust_holm, compare_samples
from gpumap.reporting.tables import latex, markup

SPREAD = np.array([0, 0.002, 0.004, 0.006, 0.008])


def save_runs(store, method, accuracies, dim=2, **estimator):
    for seed, accuracy in enumerate(accuracies):
        store.save_record(build_record(method, seed, accuracy, dim, estimator))


def test_marks_bold_and_notes(store):
    save_runs(store, "umap", 0.9 + SPREAD)
    save_runs(store, "nrmse", 0.8 + SPREAD)
    save_runs(store, "ucost", 0.95 + SPREAD, population_size=100)
    save_runs(store, "umap", 0.7 + SPREAD, dim=10)
    save_runs(store, "nrmse", 0.701 + SPREAD, dim=10)
    save_runs(store, "ucost", [0.1, 0.2, 0.3], dim=10, population_size=100)
    text = write_report(store)
    rows = [line.replace(" ", "") for line in text.splitlines() if line.startswith("|")]
    assert rows[2:8] == [
        "|UCOST2|**0.954**+|",
        "|NRMSE2|0.804-|",
        "|UMAP2|0.904|",
        "|UCOST10|0.200(n=3)|",
        "|NRMSE10|0.705|",
        "|UMAP10|0.704|",
    ]
    assert "|UCOST2|0.954+(0.922-)|" in rows
    assert "UCOST, ours minus printed: mean -0.3" in text
    assert "to +0.032 (Wine, 2-D). Printed marks reproduced: 0 of 1." in text
    assert "population_size is 100, not 1024 (UCOST)" in text
    assert r"UCOST2 & \textbf{0.954}$+$ \\" in (store.directory / "table.tex").read_text()
    cells = pd.read_csv(store.directory / "table.csv").set_index(["method", "dim"])
    assert cells.loc[("ucost", 2), ["n", "versus_umap", "effect_size"]].tolist() == [5, "better", 1]
    assert cells.loc[("ucost", 2), "p_value"] == pytest.approx(2 / 252)
    assert cells.loc[("ucost", 2), "p_holm"] == pytest.approx(3 * 2 / 252)
    assert cells.xs(10, level="dim")["versus_umap"].tolist() == ["untested", "same", "untested"]


@pytest.mark.parametrize("change", [{"baseline": "nrmse"}, {"baseline": None}, {"alpha": 0.001}])
def test_the_printed_marks_are_compared_only_with_tests_against_umap(change, store):
    for method, accuracy in (("umap", 0.95), ("ucost", 0.9), ("nrmse", 0.8)):
        save_runs(store, method, accuracy + SPREAD)
    write_report(store)
    expected = (store.directory / "comparison.csv").read_text()
    store.save_manifest(build_manifest(**change))
    assert "Printed marks reproduced: 1 of 1" in write_report(store)
    assert (store.directory / "comparison.csv").read_text() == expected


def test_missing_runs_are_counted_and_copies_are_not(store):
    save_runs(store, "umap", [0.5, 0.6])
    grid = {"datasets": ["wine"], "methods": ["umap", "ucost"], "dims": [2], "seeds": [0, 1, 2]}
    store.save_manifest(build_manifest(grid=grid))
    record = next(store.directory.glob("records/*/*.json"))
    record.with_name("copy.json").write_bytes(record.read_bytes())
    text = write_report(store)
    assert "4 of 6 planned runs are missing" in text
    assert "|UCOST2|missing|" in text.replace(" ", "")
    assert "over 2 seeds" in text


def test_an_empty_store_and_a_later_format_are_refused(store):
    with pytest.raises(HarnessError, match="no run records"):
        write_report(store)
    save_runs(store, "umap", [0.5])
    next(store.directory.glob("records/*/*.json")).write_text('{"format": 99}')
    with pytest.raises(HarnessError, match="format 99"):
        write_report(store)


def test_rounding_noise_is_no_difference():
    assert compare_samples(np.full(9, 0.1 + 0.2), np.full(9, 0.3), 0.05) == ("same", 1, 0)


def test_holm_adjustment():
    adjusted = adjust_holm(pd.Series([0.04, np.nan, 0.01, 0.03, 0.9]))
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.9])


def test_names_stay_text(store):
    table = markup.Table("t", [r"a|b *c* <i> 5% \x_"], [[[markup.Entry("")]]], [])
    assert r"a\|b \*c\* \<i\> 5% \\x\_" in markup.format_markdown(table)
    assert r"\textless{}i\textgreater{} 5\% \textbackslash{}x\_" in latex.format_latex(table, "")
    save_runs(store, "=1+1", [0.5])
    write_report(store)
    assert pd.read_csv(store.directory / "runs.csv")["method"].tolist() == ["'=1+1"]


def test_files_that_are_not_the_stores_are_kept(store, tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(HarnessError, match=r"contains table\.csv"):
        Store(tmp_path).initialize()
    save_runs(store, "umap", [0.5])
    (note := store.directory / "other_settings/1/notes.txt").parent.mkdir(parents=True)
    note.write_text("mine")
    write_report(store)
    assert note.read_text() == "mine"


def test_runs_of_another_part_are_not_pooled(store):
    save_runs(store, "umap", [0.5, 0.6])
    for seed in range(2):
        store.save_record(build_record("umap", seed, 0.7, parts=["one"], scaling="none"))
    assert "over 2 seeds" in write_report(store)
    assert "scaling is none, not minmax" in "".join(
        path.read_text() for path in store.directory.rglob("table.md")
    )


def test_the_notes_describe_only_the_recorded_runs(store):
    save_runs(store, "isomap", 0.9 + SPREAD, n_neighbors=10)
    save_runs(store, "pca", 0.8 + SPREAD)
    text = write_report(store)
    assert "there are no runs of the baseline, UMAP" in text
    assert "n_neighbors" not in text
    store.save_manifest(build_manifest(baseline="pca"))
    assert "worse than PCA (two-sided" in write_report(store)
    store.save_manifest(build_manifest(baseline=None, rivals=["isomap", "pca"]))
    assert "Bold is the significantly better of ISOMAP and PCA (two" in write_report(store)
