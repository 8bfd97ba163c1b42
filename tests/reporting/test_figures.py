import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from builders import build_manifest, build_record
from matplotlib.figure import Figure

from gpumap.harness.config.study import load_study
from gpumap.harness.execution.planning import plan_runs
from gpumap.harness.execution.run import create_failure
from gpumap.harness.execution.sweep import run_sweep
from gpumap.harness.storage.store import ClassLabels
from gpumap.mapping import Feature, Mapping, Scaling, json_format
from gpumap.reporting.report import write_report

ACCURACIES = [0.9, 0.5, 0.7, 0.8, 0.6]
NAME = "<b>$x_1$"


@pytest.fixture
def saved_figures(monkeypatch):
    """Capture the figures instead of rendering them."""
    figures = []

    def capture_figure(figure, stream, format, **_):
        figures.extend([figure] * (format == "png"))
        stream.write(b"picture")

    monkeypatch.setattr(Figure, "savefig", capture_figure)
    return figures


def save_runs(store, seeds):
    """Seed 2 has the median accuracy and cost, and seed 4 the smallest tree."""
    for seed, dim in ((seed, dim) for seed in seeds for dim in (1, 2)):
        formula = ("relu",) * (4 - seed) + ("add", Feature(0), 0.5)
        mapping = Mapping((formula,) * dim, Scaling((0.0, 0.0), (1.0, 1.0)), (NAME, "b"))
        np.save(stream := io.BytesIO(), np.random.default_rng(seed).random((20, dim)))
        files = {
            "embedding.npy": stream.getvalue(),
            "mapping.json": json_format.serialize_mapping(mapping),
            "history.csv": f"gen,cost,nodes\n0,2,5\n1,{ACCURACIES[seed]},7\n".encode(),
        }
        record = build_record(
            *("nrmse", seed, ACCURACIES[seed], dim),
            dataset="ionosphere",
            data={"title": NAME, "rows": 20},
            results={"cost": ACCURACIES[seed], "nodes": mapping.n_nodes},
        )
        store.save_record(record, files)
    store.save_class_labels(
        record.settings.dataset, ClassLabels(names=[NAME, "b"], labels=[0, 1] * 10)
    )
    store.save_manifest(build_manifest(load_study("table3").config.report))


def read_figure_files(store):
    return {path: path.read_bytes() for path in sorted(store.directory.glob("figures/*"))}


def test_only_changed_figures_are_drawn_again(store, saved_figures):
    def count_drawn_figures():
        saved_figures.clear()
        write_report(store)
        return len(saved_figures)

    save_runs(store, range(4))
    assert count_drawn_figures() == 5
    page, copies = store.directory / "report.html", set(store.figure_data_directory.rglob("*"))
    expected = page.read_text()
    assert count_drawn_figures() == 0
    assert (page.read_text(), set(store.figure_data_directory.rglob("*"))) == (expected, copies)
    (store.directory / "figures/accuracy_by_size.svg").write_text("corrupt")
    assert count_drawn_figures() == 1
    next(store.artifacts_directory.rglob("history.csv")).write_text("gen,cost\n0,1\n")
    assert count_drawn_figures() == 3  # those that read artifacts
    save_runs(store, [4])
    assert count_drawn_figures() == 5


def test_a_long_history_is_thinned_and_a_negative_cost_keeps_its_direction(store, saved_figures):
    history = pd.DataFrame({"cost": -1 - np.arange(1001) / 1000}).to_csv(index=False).encode()
    store.save_record(build_record("ucost", 0, 0.5, results={"cost": -2}), {"history.csv": history})
    store.save_manifest(build_manifest(load_study("demo").config.report))
    write_report(store)
    generations, costs = saved_figures[0].axes[0].lines[0].get_data()
    assert (generations[0], generations[-1], len(generations) <= 60) == (0, 1000, True)
    assert costs == pytest.approx(-generations / 1000)
    assert next(store.figure_data_directory.rglob("history.csv")).stat().st_size < 1500


def test_a_committed_store_gives_the_same_page(store):
    save_runs(store, range(5))
    write_report(store)
    page = (store.directory / "report.html").read_text()
    assert page.count('src="data:image/png;base64,iVBOR') == 5
    assert len(list(store.directory.glob("figures/*.png"))) == 5
    assert "3 nodes, 1 of 2 features" in page
    assert "&lt;b&gt;$x_1$" in page
    assert NAME not in page
    assert len(list(store.figure_data_directory.glob("*/*/*"))) == 3 + 5  # a history for each seed
    expected = read_figure_files(store)
    assert [path.suffix for path in expected] == [".pdf", ".png", ".svg"] * 5
    for name in ("artefacts", "figures", "cache"):
        shutil.rmtree(store.directory / name)
    command = [sys.executable, "-m", "gpumap", "report", store.directory]
    subprocess.run(command, check=True)  # another process has other hashes and another time
    assert read_figure_files(store) == expected
    assert (store.directory / "report.html").read_text() == page


def test_a_clone_without_class_labels_keeps_its_colored_figure(store):
    save_runs(store, range(5))
    write_report(store)
    colored = (figure := store.directory / "figures/embeddings.png").read_bytes()
    shutil.rmtree(store.labels_directory)
    write_report(store)
    assert figure.read_bytes() == colored
    assert (store.directory / "report.html").read_text().count("Not drawn again") == 1


def test_figures_show_the_median_and_the_smallest_run(store, saved_figures):
    save_runs(store, range(2))
    write_report(store)
    save_runs(store, range(5))
    write_report(store)
    maps, tree, by_dimension, by_size, convergence = saved_figures[5:]
    assert "accuracy 0.700, seed 2" in maps.axes[0].get_title()
    assert "seed 4" in tree.texts[0].get_text()
    assert sorted(text.get_text() for text in tree.axes[0].texts) == ["+", "0.5", NAME, "dim1"]
    assert by_dimension.axes[0].lines[0].get_ydata() == pytest.approx([0.7, 0.7])
    assert by_size.axes[0].collections[0].get_offsets()[-1].tolist() == [6, 0.6]
    assert convergence.axes[0].lines[0].get_ydata() == pytest.approx([1, 0.35])
    band = convergence.axes[0].collections[0].get_paths()[0].vertices
    assert set(band[band[:, 0] == 1, 1].round(6)) == {0.3, 0.4}
    # The copies that only the first report needed are gone.
    assert len(list(store.figure_data_directory.glob("*/*/*"))) == 3 + 5


def test_a_missing_artifact_is_reported(store, saved_figures):
    save_runs(store, range(5))
    for path in [
        *store.directory.glob("artefacts/*/*-s2-*/*"),
        *store.directory.rglob("mapping.json"),
    ]:
        path.unlink(missing_ok=True)
    write_report(store)
    assert "seed 4 (fallback)" in saved_figures[0].axes[0].get_title()
    page = (store.directory / "report.html").read_text()
    assert "Not drawn: the store has none of its runs&#39; mappings" in page


def test_a_reduced_umap_report(store, saved_figures, data_directory):
    """PCA replaces UMAP, and the digits replace Fashion-MNIST."""
    study = load_study(
        "umap_report",
        [
            "datasets=[digits,fashion_500,fashion_1000]",
            "methods=[unreduced,umap,umap_inverse,mds]",
            "seeds=1",
            "+dataset_settings.digits.last_rows=600",
            *(f"dataset_settings.fashion_{rows}.like=digits" for rows in (500, 1000)),
        ],
    )
    for name in study.methods.keys() - {"unreduced"}:
        estimator = {"_target_": "sklearn.decomposition.PCA"}
        study.methods[name] = study.methods[name].model_copy(update={"estimator": estimator})
    [slow_run] = (
        run for run in plan_runs(study) if (run.setup.method.name, len(run.data.X)) == ("mds", 1000)
    )
    store.save_record(create_failure(slow_run, "timeout", "late", time_limit=30).record)
    assert run_sweep(study, store).failure_count == 0
    rows = [line.replace(" ", "") for line in write_report(store).splitlines()]
    runs = pd.read_csv(store.directory / "runs.csv").set_index(["part", "method"]).sort_index()
    svc, knn = runs.loc[("reduction", "unreduced"), ["svc", "knn"]].to_numpy().ravel()
    assert min(svc, knn) > 0.9
    assert f"|Noreduction|{svc:.3f}(0.95)|{knn:.3f}(0.98)|1|" in rows
    assert any(row.startswith("|MDS|") and row.endswith("|over30s|") for row in rows)
    _, three_dimensional, inverse, times = saved_figures
    assert three_dimensional.axes[0].name == "3d"
    assert inverse.axes[1].images[0].get_array().shape == (100, 100)
    assert "MDS: stopped at 30 s" in times.axes[0].get_legend_handles_labels()[1]


def test_a_narrowed_sweep_keeps_the_other_parts_in_the_report(store, saved_figures):
    for data, method in (("fashion_500", "pca"), ("digits", "unreduced")):
        overrides = ["dataset_settings.fashion_500.like=digits", "seeds=1"]
        study = load_study("umap_report", [*overrides, f"datasets=[{data}]", f"methods=[{method}]"])
        assert run_sweep(study, store).failure_count == 0
    write_report(store)
    assert set(pd.read_csv(store.directory / "runs.csv")["method"]) == {"pca", "unreduced"}


def test_the_umap_report_has_its_real_data(real_data, monkeypatch):
    monkeypatch.setenv("GPUMAP_DATA", str(real_data))
    study = load_study("umap_report", ["datasets=[penguins,olivetti,fashion_500]", "seeds=1"])
    data = {run.data.X.shape: run.data.description.differs for run in plan_runs(study)}
    assert data == {(342, 4): False, (400, 4096): False, (500, 784): False}


def test_an_embedding_with_other_axes_is_not_drawn(store, saved_figures):
    save_runs(store, [0])
    for path in store.artifacts_directory.glob("*/*-d2-*/embedding.npy"):
        np.save(path, np.ones((20, 13)))
    write_report(store)
    assert "none of its runs&#39; embeddings" in (store.directory / "report.html").read_text()
