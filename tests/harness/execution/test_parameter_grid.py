import pandas as pd
import pytest

import gpumap
from gpumap.cli import main
from gpumap.harness.config.study import load_study
from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.planning import plan_runs

GRID = "gp.population_size=100,1024"
LABELS = ["sized (size=100)", "sized (size=1024)", "toy"]
MAIN_FILES = ("runs.csv", "table.csv")


@pytest.fixture(autouse=True)
def write_method(workspace):
    text = "estimator:\n  _target_: toys.Shifted\n  size: ${gp.population_size}"
    workspace.write_file("method/sized.yaml", text)


def sweep(workspace, *overrides):
    main([*workspace.sweep_command, "methods=[sized,toy]", "seeds=4", *overrides])


def multirun(workspace, *overrides):
    common = ["dataset=points", "scoring=toy", "hydra/launcher=basic", "out=store"]
    main(["run", "-m", "--config-dir", str(workspace.config_directory), *common, *overrides])
    main(["report", "store"])


def read_cells(directory):
    return pd.read_csv(directory / "table.csv").set_index("label")


def read_main_files(workspace):
    return [(workspace.store.directory / name).read_bytes() for name in MAIN_FILES]


def list_digests(*overrides, study="smoke"):
    runs = plan_runs(load_study(study, ["datasets=[wine]", "seeds=1", *overrides]))
    return sorted(run.settings.digest for run in runs)


@pytest.mark.parametrize(
    ("key", "values", "run_count"),
    [
        ("gp.population_size", ["100", "1024"], 5),
        ("n_neighbors", ["5", "15"], 6),
        ("umap.min_dist", ["1e-2", "1"], 5),
        ("gp.init_depth", ["[1,2]", "[2,3]"], 5),
        ("+method_settings.ucost.estimator.max_time", ["null", "5"], 4),
        ("+method_settings.ucost.time_limit", ["5", "6"], 3),
    ],
)
def test_a_grid_point_is_the_run_of_that_setting_alone(key, values, run_count):
    expected = {digest for value in values for digest in list_digests(f"{key}={value}")}
    assert list_digests(f"{key}={','.join(values)}") == sorted(expected)
    assert len(expected) == run_count


def test_the_command_line_replaces_the_files_grid(workspace):
    grid = "{gp.generations: [3, 4], gp: {max_depth: [7, 8]}}"
    workspace.write_file("grid.yaml", f"defaults: [/smoke/study, _self_]\ngrid: {grid}")
    study = str(workspace.config_directory / "grid.yaml")
    assert len(list_digests(study=study)) == 2 * 4 + 1
    expected = list_digests("gp.generations=5", "gp.max_depth=7,8")
    assert list_digests("gp.generations=5", study=study) == expected


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["scaling=minmax,none"], "scaling cannot have several values"),
        (["gp.generations=5,many"], "grid: gp.generations must be an integer, got 'many'"),
        (["gp.population_size=50,1"], "'population_size'.* Got 1"),
        (["+grid.gp.generation=[1,2]"], "no method reads the key gp.generation"),
        (["+grid.gp.generations=5"], "must be a list of at least one value, got 5"),
        (["+grid.method_settings.pca.estimator.whiten=[true]"], "method in this study: 'pca'"),
        (["gp.generations=range(50)", "gp.max_depth=range(50)"], "2,500 points; the limit is"),
        (["n_neighbors=5,6", "scoring.accuracy.n_trees=${n_neighbors}"], "may vary only methods"),
    ],
)
def test_an_invalid_grid_is_refused(overrides, message):
    with pytest.raises(HarnessError, match=message):
        list_digests(*overrides)


def test_a_sweeps_grid_gives_one_table(workspace, capsys):
    sweep(workspace, GRID, "report.baseline=toy")
    directory = workspace.store.directory
    cells = read_cells(directory)
    assert cells.index.tolist() == LABELS
    assert cells["size"].tolist()[:2] == [100, 1024]
    assert cells["p_value"].notna().tolist() == [True, True, False]
    assert "| sized (size=100)  | 2 " in capsys.readouterr().out
    assert not (directory / "other_settings").exists()
    assert {path.suffix for path in directory.glob("figures/sensitivity.*")} == {
        *(".png", ".pdf", ".svg")
    }
    expected = read_main_files(workspace)
    sweep(workspace, "gp.population_size=100", "report.baseline=toy")
    assert len(workspace.list_fits()) == 12
    sweep(workspace, "gp.population_size=7", "report.baseline=toy")
    assert read_main_files(workspace) == expected
    sweep(workspace, "gp.population_size=7,100,1024", "dry_run=true")
    assert "sized (size=7)            4      0" in capsys.readouterr().out
    sweep(workspace, "gp.population_size=7,100,1024", "report.automatic=false")
    assert read_cells(directory).index.tolist() == ["sized (size=7)", *LABELS]
    assert not (directory / "figures").exists()


@pytest.mark.parametrize(
    ("command", "values"), [("sweep", "100,1024"), ("sweep", "1,2,3"), ("multirun", "1,1024")]
)
def test_a_later_grid_leaves_a_finished_table_alone(command, values, workspace):
    sweep(workspace, "seeds=1")
    expected, directory = read_main_files(workspace), workspace.store.directory
    if command == "sweep":
        sweep(workspace, "seeds=1", f"gp.population_size={values}")
    else:
        multirun(workspace, "method=sized,toy", f"gp.population_size={values}")
    assert read_main_files(workspace) == expected
    labels = [*(f"sized (size={size})" for size in values.split(",")), "toy"]
    [trial] = directory.glob("other_settings/*")
    assert read_cells(trial).index.tolist() == labels
    assert "Sensitivity" in (trial / "report.html").read_text()
    options = ["seeds=1", "replace_main=true", "report.automatic=false"]
    sweep(workspace, f"gp.population_size={values}", *options)
    assert read_cells(directory).index.tolist() == labels
    assert len(workspace.list_fits()) == len({*labels, "sized (size=1024)"})


def test_a_multiruns_grid_gives_one_table(workspace):
    multirun(workspace, "method=sized,toy", GRID, "seed=0")
    multirun(workspace, "method=sized,toy", GRID, "seed=1")
    cells = read_cells(directory := workspace.store.directory)
    assert cells["n"].to_dict() == dict.fromkeys(LABELS, 2)
    assert len(workspace.list_fits()) == 6
    assert not (directory / "other_settings").exists()
    assert (directory / "figures/sensitivity.pdf").exists()
    expected = read_main_files(workspace)
    multirun(workspace, "method=sized", "gp.population_size=7", "seed=0,1")
    assert read_main_files(workspace) == expected
    sweep(workspace, "seeds=8")  # it has more runs than it displaces
    assert "label" not in pd.read_csv(directory / "table.csv")


def test_load_results_has_a_column_for_each_varying_setting(workspace):
    sweep(workspace, "seeds=1")
    assert {"size", "scaling", "shift"}.isdisjoint(gpumap.load_results("store"))
    for override in (
        "gp.population_size=7",
        "scaling=none",
        "+dataset_settings.points.last_rows=29",
    ):
        sweep(workspace, "seeds=1", "methods=[sized]", override)
    runs = gpumap.load_results("store")
    settings = runs[["label", "size", "scaling", "dataset.last_rows", "main_table"]].fillna(0)
    assert sorted(settings.itertuples(index=False, name=None)) == [
        ("sized (size=1024)", 1024, "minmax", 0, True),
        ("sized (size=1024)", 1024, "minmax", 29, False),
        ("sized (size=1024)", 1024, "none", 0, False),
        ("sized (size=7)", 7, "minmax", 0, False),
        ("toy", 0, "minmax", 0, True),
    ]
    assert runs["nodes"].equals(runs["size"])
    with pytest.raises(FileNotFoundError, match="no run records in absent"):
        gpumap.load_results("absent")


def test_a_failure_names_its_variant(workspace, capsys):
    workspace.write_file("method/exact.yaml", "estimator: {_target_: sklearn.manifold.Isomap}")
    grid = "+method_settings.exact.estimator.n_neighbors=1000,2000"
    with pytest.raises(SystemExit, match="failed runs: 2"):
        main([*workspace.sweep_command, "methods=[exact]", "seeds=1", grid])
    assert "points exact (n_neighbors=2000) dim=2 seed=0: failed" in capsys.readouterr().err
