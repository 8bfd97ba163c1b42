import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gpumap
from gpumap.analysis import fit_summary, fitting, quality, sampling, verdict
from gpumap.analysis.options import SearchOptions
from gpumap.cli import fit as fit_command
from gpumap.cli import main
from gpumap.mapping import Feature, Scaling, Term
from gpumap.mapping.explanations.groups import format_groups
from gpumap.objectives import reference
from gpumap.preprocessing.scaling import fit_minmax_scaling

MARKUP_LABELS = ["</script><script>document.title='ran'</script>", "=1+1", "<img src=x>"]
SPECIAL_CHARACTER_NAMES = {
    "Größe": "<script>",
    "wing span": 'a"; DROP',
    "mass": "x_1%",
    "kind": "=kind",
}


@pytest.fixture(scope="module", autouse=True)
def limit_generations():
    build_estimator = fitting.build_estimator
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            fitting,
            "build_estimator",
            lambda *arguments: build_estimator(*arguments).set_params(generations=10),
        )
        yield


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory, limit_generations, bird_frame):
    directory = tmp_path_factory.mktemp("fit")
    table = bird_frame.assign(
        kind=MARKUP_LABELS * 20, mass=bird_frame.mass.where(bird_frame.index != 4)
    )
    table.rename(columns=SPECIAL_CHARACTER_NAMES).to_csv(directory / "t.csv", index=False)
    main(
        ["fit", str(directory / "t.csv"), "--label", "=kind", "--id", "id", "--out", str(directory)]
    )
    return directory


def test_fit_and_transform_write_the_same_rows(output_directory, bird_frame):
    output = pd.read_csv(output_directory / "embedding.csv", dtype={"id": str})
    assert list(output) == ["dim1", "dim2", "id", "seen", "'=kind"]
    assert output["id"].tolist() == bird_frame["id"].tolist()
    assert np.flatnonzero(output["dim1"].isna()).tolist() == [4]
    main(
        [
            "transform",
            str(output_directory / "mapping.json"),
            str(output_directory / "t.csv"),
            "--out",
            "transformed.csv",
        ]
    )
    transformed = pd.read_csv("transformed.csv", dtype={"id": str})
    pd.testing.assert_frame_equal(transformed.drop(4), output.drop(4), check_exact=True)


def test_own_output_needs_no_overwrite_option(output_directory, run_failing_command):
    Path("short.csv").write_text("a,b\n1,2\n")
    assert "too few rows" in run_failing_command("fit", "short.csv", "--out", str(output_directory))


def test_default_seed_is_fixed_and_the_label_does_not_affect_the_mapping(
    output_directory, bird_frame, capsys
):
    main(["fit", str(output_directory / "t.csv"), "--ignore", "=kind", "--out", "new/map"])
    page = Path("new/map/report.html").read_text("utf-8")
    assert not any(f'"{identifier}"' in page for identifier in bird_frame["id"])
    assert (
        Path("new/map/mapping.json").read_bytes()
        == (output_directory / "mapping.json").read_bytes()
    )
    stdout = capsys.readouterr().out
    assert str(gpumap.load("new/map/mapping.json")) in stdout
    assert "1 row with a missing value" in stdout


@pytest.mark.parametrize("options", ["--method ucost --dim 2", "--method nrmse --dim 3"])
def test_ucost_and_nrmse_with_median_imputation(output_directory, bird_frame, options):
    main(
        [
            "fit",
            str(output_directory / "t.csv"),
            "--missing",
            "median",
            "--out",
            ".",
            *options.split(),
        ]
    )
    mapping = gpumap.load("mapping.json")
    assert (len(mapping.axes), mapping.medians[2]) == (
        int(options[-1]),
        bird_frame.mass.drop(4).median(),
    )
    assert pd.read_csv("embedding.csv")["dim1"].notna().all()


def test_approximates_a_target_embedding_within_max_nodes(bird_frame, capsys):
    bird_frame.to_csv("t.csv", index=False)
    (bird_frame.mass / 100).to_csv("e.csv")
    main(["fit", "t.csv", "--embedding", "e.csv", "--max-nodes", "8", "--out", "."])
    assert "12 held-out rows, it reproduces the given map with R² 1.00" in (capsys.readouterr().out)
    assert gpumap.load("mapping.json").n_nodes <= 8
    np.testing.assert_allclose(
        pd.read_csv("embedding.csv")["dim1"], bird_frame.mass / 100, atol=0.5
    )


def test_long_table_is_fitted_on_a_sample_with_the_extrema(bird_frame, monkeypatch, capsys):
    monkeypatch.setattr(sampling, "MAX_SEARCH_ROWS", 20)
    bird_frame.to_csv("t.csv", index=False)
    main(["fit", "t.csv", "--label", "kind", "--scaling", "minmax", "--out", "."])
    assert "fitted to 20 rows" in capsys.readouterr().out
    mapping = gpumap.load("mapping.json")
    expected = fit_minmax_scaling(bird_frame[list(mapping.feature_names)])
    assert mapping.scaling == expected.drop_other_features(mapping.used_indices)
    np.testing.assert_allclose(
        pd.read_csv("embedding.csv").iloc[:, :2], mapping.transform(bird_frame)
    )


def test_random_embedding_is_classified_as_poor(bird_frame):
    X = bird_frame[list(SPECIAL_CHARACTER_NAMES)[:3]].to_numpy() / [1, 1, 400]
    noise, class_codes = np.random.default_rng(0).random((60, 3)), np.arange(60) % 3
    good, poor = (
        quality.compute_quality_metrics(X, embedding, X, class_codes, 0) for embedding in (X, noise)
    )
    assert (
        verdict.classify_quality(good),
        good.scores["Label accuracy"][quality.FITTED_MAP_NAME],
    ) == ("good", 1)
    assert verdict.format_verdict(poor).startswith("A poor map")
    assert poor.scores["Label accuracy"][quality.FITTED_MAP_NAME] < 0.55


def test_both_estimators_have_importances(bird_frame):
    X = bird_frame[["Größe", "mass"]].assign(constant=1.0)
    target = X[["mass", "Größe"]] / [1000, 3]
    for estimator in (gpumap.CompactGPUMAP(generations=10), gpumap.GPUMAP(2, "nrmse", 100, 10)):
        estimator.set_params(random_state=0).fit(X, embedding=target)
        assert estimator.feature_importances_.sum() == pytest.approx(1)
        assert estimator.feature_importances_[2] == 0
        assert estimator.axis_importances_.argmax(axis=1).tolist() == [1, 0]


def test_the_front_is_saved_and_replaces_an_earlier_one(output_directory, capsys):
    shutil.copytree(output_directory, "map")
    shutil.copy("map/mapping.json", "map/front/9999-nodes.json")
    Path("map/front/notes.txt").write_text("keep")
    arguments = ["fit", "map/t.csv", "--label", "=kind", "--out", "map"]
    main(arguments)
    paths = set(Path("map/front").iterdir()) - {Path("map/front/notes.txt")}
    mappings = [gpumap.load(path) for path in paths]
    assert [path.name for path in paths] == [f"{each.n_nodes}-nodes.json" for each in mappings]
    assert len(mappings) > 1
    assert gpumap.load("map/mapping.json") in mappings
    assert f"each of {len(mappings)} sizes" in capsys.readouterr().out
    main(["transform", str(min(paths)), "map/t.csv", "--out", "out.csv"])
    assert pd.read_csv("out.csv")["dim1"].notna().sum() >= 59
    main([*arguments, "--method", "nrmse"])
    assert list(Path("map/front").iterdir()) == [Path("map/front/notes.txt")]


def test_the_page_holds_unselected_columns_but_no_ignored_one(bird_frame, capsys):
    bird_frame.to_csv("t.csv", index=False)
    main(["fit", "t.csv", "--features", "mass,Größe", "--ignore", "wing span", "--out", "."])
    page = Path("report.html").read_text("utf-8")
    is_held = {name: f'"name":"{name}"' in page for name in ("kind", "wing span", "id", "seen")}
    assert is_held == {"kind": True, "wing span": False, "id": False, "seen": False}
    mapping = gpumap.load("mapping.json")
    groups = format_groups(mapping.explain_groups(bird_frame))
    assert f"{groups}\n\n{mapping}" in capsys.readouterr().out


def test_long_formulas_are_printed_from_the_first_axis_with_its_terms(monkeypatch):
    monkeypatch.setattr(fit_summary, "_MAX_FORMULA_LINES", 2)
    terms = tuple(("mul", Feature(0), "sigmoid", float(index)) for index in range(40))
    axes = (("add", Term(3), Term(30)), (Term(1),))
    mapping = gpumap.Mapping(axes, Scaling((0.0,), (1.0,)), terms=terms)
    assert fit_summary.format_formulas(mapping).split("\n") == [
        "term4 = x0 * sigmoid(3)",
        "term31 = x0 * sigmoid(30)",
        "dim1 = term4 + term31",
        "... and 40 more lines, which report.html has.",
    ]


def read_coordinates(path):
    return pd.read_csv(path)[["dim1", "dim2"]].to_numpy()


def test_categories_bad_cells_and_row_numbers(bird_frame, capsys):
    table = bird_frame.assign(
        mass=bird_frame.mass.where(bird_frame.index != 7, 9_999_999),
        kind=bird_frame.kind.where(bird_frame.index != 9, "NA"),
    )
    Path("t.csv").write_text("Birds\n" + table.to_csv(index=False), "utf-8")
    (10 * pd.get_dummies(bird_frame.kind).iloc[:, :2] + 0.5).to_csv("e.csv", index=False)
    main(["fit", "t.csv", "--features", "mass,kind", "--embedding", "e.csv", "--out", "."])
    assert "row 10, column mass: 9999999" in capsys.readouterr().out
    assert gpumap.load("mapping.json").categorical_columns == ["kind"]
    assert np.isfinite(read_coordinates("embedding.csv")).all()
    assert '"identifiers":null' in Path("report.html").read_text("utf-8")
    table.assign(kind=table.kind.where(table.index < 58, "Schwan")).to_csv("new.csv", index=False)
    main(["transform", "mapping.json", "new.csv", "--out", "out.csv"])
    assert "2 cells with a category that the fit did not see (kind: 2)" in capsys.readouterr().out
    np.testing.assert_array_equal(
        read_coordinates("out.csv")[:58], read_coordinates("embedding.csv")[:58]
    )


def test_search_limits_are_parsed_and_applied(bird_frame, capsys):
    bird_frame.to_csv("t.csv", index=False)
    limits = ["--max-nodes", "auto", "--max-features", "2", "--max-time", "0"]
    main(["fit", "t.csv", "--out", ".", *limits])
    assert len(gpumap.load("mapping.json").features_used) <= 2
    assert fitting.build_estimator(SearchOptions("ucost", 0, max_time=1.5), 2).max_time == 1.5
    with pytest.raises(SystemExit):
        main(["fit", "t.csv", "--out", ".", "--max-time", "nan"])
    assert "expected a number of seconds" in capsys.readouterr().err


def test_options_reach_the_estimator():
    options = SearchOptions("compact", 0, scaling="none", metric="cosine", neighbor_count=7)
    estimator = fitting.build_estimator(options, 2)
    assert (estimator.scaling, estimator.metric, estimator.n_neighbors) == ("none", "cosine", 7)
    assert fitting.build_estimator(SearchOptions("ucost", 0), 2).scaling == "auto"
    assert fit_command.METRICS == reference.METRICS


@pytest.mark.filterwarnings("ignore:The .future.infer_string. option")
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata_is_fitted_and_transformed(bird_frame, convert, capsys, run_failing_command):
    anndata = pytest.importorskip("anndata")
    X = np.random.default_rng(0).poisson(0.5 + 6 * np.eye(3, 8)[np.arange(60) % 3]).astype("f4")
    # anndata cannot write the Arrow strings of pandas 3.
    with pd.option_context("future.infer_string", False):
        obs = bird_frame[["id", "kind"]].astype(object).set_index("id")
        adata = anndata.AnnData(convert(X), obs, pd.DataFrame(index=list("abcdefgh")))
        adata.obsm["X_umap"] = X[:, :2]
        adata.obsp["connectivities"] = reference.compute_umap_graph(X, 5)
        adata.write_h5ad("t.h5ad")
    uses_graph = convert is sparse.csr_matrix
    main(
        [
            "fit",
            "t.h5ad",
            "--label",
            "kind",
            "--out",
            ".",
            *["--embedding", "X_umap"] * (not uses_graph),
        ]
    )
    assert ("stored neighbour graph" if uses_graph else "obsm: X_umap") in capsys.readouterr().out
    main(["transform", "mapping.json", "t.h5ad", "--out", "out.csv"])
    assert Path("out.csv").read_bytes() == Path("embedding.csv").read_bytes()
    assert list(pd.read_csv("out.csv")) == ["dim1", "dim2", "id", "kind"]
    np.testing.assert_allclose(
        read_coordinates("out.csv"), gpumap.load("mapping.json").transform(X)
    )
    assert "which has X_umap" in run_failing_command(
        "fit", "t.h5ad", "--embedding", "X_tsne", "--out", "."
    )
