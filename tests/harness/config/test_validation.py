"""An invalid configuration is refused before any work, with a message that locates it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from workspace import FILES

from gpumap.cli import main
from gpumap.harness.config.study import load_study
from gpumap.harness.errors import HarnessError
from gpumap.harness.execution.planning import plan_runs

TOY, STUDY = FILES["method/toy.yaml"] + "\n", FILES["toys.yaml"]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (
            "method/toy.yaml",
            "estimater: {}",
            "toy.yaml: unknown key 'estimater'; choose .*estimator",
        ),
        (
            "method/toy.yaml",
            f"{TOY}shared: nope",
            "toy.yaml: shared must be true or false, got 'nope'",
        ),
        (
            "method/toy.yaml",
            f"{TOY}revision: abc",
            "toy.yaml: revision must be an integer .* got 'abc'",
        ),
        ("method/toy.yaml", f"{TOY}warm_up: {{rows: -1}}", "warm_up.rows must be an integer"),
        ("method/toy.yaml", f"{TOY}inputs: {{tree: {{}}}}", "must be 'graph' or 'embedding'"),
        ("method/toy.yaml", "estimator: {_target_: gpumap.pcb}", "built-in 'pcb'; choose .*pca"),
        ("scoring/toy.yaml", "accuracy: {n_trees: 3}", "toy.yaml: scoring.accuracy: `_target_`"),
        ("dataset/points.yaml", "last_rows: 0", "points.yaml: last_rows must be an integer"),
        ("dataset/points.yaml", "openml: {idd: 1}", "unknown key 'openml.idd'"),
        ("toys.yaml", "report: {alpha: 5}", "toys.yaml: report.alpha must be .* 0 and 1.* got 5"),
        ("method/toy.yaml", "estimator: {_target_: toys.Tox}", "cannot import toys.Tox"),
        ("method/toy.yaml", "estimator: {_target_: toys.Toy, n: 1}", "'n'; choose .*n_components"),
        ("method/toy.yaml", "estimator: [", "toy.yaml is not YAML"),
        (
            "method/toy.yaml",
            "estimator: {_target_: sklearn.cluster.FeatureAgglomeration}",
            "dim_argument .*choose from .*n_clusters",
        ),
        ("method/umap.yaml", "estimator: {}", "has the name of a shipped file"),
        ("dataset/points.yaml", "fiel: a.csv", "'fiel'; choose from .*file"),
        ("dataset/points.yaml", "ignore: [e]", "column 'e'; choose from a, b"),
        ("dataset/points.yaml", "file: ../../data/points.parquet\nlabel: y", "the file has a, b"),
        ("toys.yaml", "dataset: [points]", "'dataset'; choose from .*datasets"),
        ("toys.yaml", f"{STUDY}\ngp: {{generation: 3}}", "no method reads the key gp.generation"),
        ("toys.yaml", "datasets: [points]", "needs `methods`"),
        ("toys.yaml", "scoring: full", "override /scoring: full"),
        ("dataset/points.yaml", "like: wine", "`like` is valid only in a study's dataset_settings"),
    ],
)
def test_an_error_in_a_users_file_is_refused(file, text, message, workspace):
    workspace.write_file(file, text)
    with pytest.raises(SystemExit, match=message):
        main(workspace.sweep_command)
    assert not workspace.store.directory.exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("report.title=[a]", "command line: report.title must be a string, got ..a.."),
        ("report.notes=hello", "report.notes must be a list"),
        ("report.rivals=[toy,pca,umap]", "two methods"),
        ("+report.measures.accuracy.title=A", "report.measures.accuracy.decimals is required"),
        ("+report.tables.t={kind:scores,scores:[accuracy]}", "t.scores must be a mapping"),
        ("+dataset_settings.points=null", "dataset_settings.points must be a mapping"),
    ],
)
def test_a_value_of_the_wrong_shape_is_refused(override, message, workspace):
    with pytest.raises(SystemExit, match=message):
        main([*workspace.sweep_command, override])
    assert not workspace.store.directory.exists()


@pytest.mark.parametrize("labels", [[7] * 30, range(30)], ids=["one class", "a measurement"])
def test_a_label_that_cannot_be_scored_is_refused(labels, workspace, data_directory):
    table = pd.DataFrame({"a": np.random.default_rng(0).random(30), "class": labels})
    table.to_parquet(data_directory / "points.parquet")
    with pytest.raises(SystemExit, match="points cannot be scored: scoring requires two classes"):
        main([*workspace.sweep_command, "scoring=forest"])
    assert not workspace.store.directory.exists()


def test_directories_and_names_that_hydra_would_misread(workspace):
    workspace.write_file("dataset/2024.yaml", "bundled: load_iris")
    for name in ("datasets", "out"):
        (workspace.config_directory / name).mkdir()
    directory = workspace.config_directory.rename(workspace.config_directory.with_name("Bob's"))
    common = ["out=store", "scoring=forest", "scoring.accuracy.n_trees=2"]
    main(
        [
            "sweep",
            str(directory / "toys.yaml"),
            "datasets=[2024]",
            "methods=[pca]",
            "seeds=1",
            *common,
        ]
    )
    many = ["-m", "dataset=2024", "method=pca", "seed=0,1", "hydra.launcher.n_jobs=1"]
    main(["run", "--config-dir", str(directory), *many, *common])
    assert sorted(workspace.load_results()) == [0, 1]
    assert not Path("runs").exists()


def test_an_unknown_figure_kind_is_refused(workspace):
    with pytest.raises(SystemExit, match=r"kind must be .*'tree'.* got 'tee'"):
        main([*workspace.sweep_command, "+report.figures.x.kind=tee"])
    assert not workspace.list_fits()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("datasets=[wien]", "unknown dataset 'wien'; choose from .*wine"),
        ("methods=[cost]", "unknown method 'cost'; choose from .*ucost"),
        ("seed=3", "unknown key 'seed'; choose from .*seeds"),
        ("gp.generation=3", "key of gp: 'generation'; choose from .*generations"),
        ("gp.generations=many", "command line: gp.generations must be an integer, got 'many'"),
        ("gp.population_size=1", "ucost: .*'population_size'.* Got 1"),
        ("+method_settings.ucost.estimator.depth=3", "'depth'; choose from .*max_depth"),
        ("+method_settings.umap.shared=nope", "command line: method_settings.umap.shared must"),
        ("+umap.min_dis=0.5", "'min_dis'; choose from .*min_dist"),
        ("+gp.novelty=0.1", "no method reads the key gp.novelty"),
        ("++gp.max_time=5", "no method reads the key gp.max_time"),
        ("+gp={novelty:0.1}", "no method reads the key gp.novelty"),
        ("+report.color=red", "unknown key 'report.color'"),
        ("report.alpha=5", "command line: report.alpha must be a number between 0 and 1"),
        ("report.baseline=pac", "unknown method in the report: 'pac'"),
        ("report.published=absent.csv", "report.published must be"),
        ("+report.tables.mine={kind:scores,datasets:[wien]}", "datasets of mine: 'wien'"),
        ("+method_settings.tsne.estimator.perplexity=5", "method in this study: 'tsne'"),
        ("report.published=table3/study.yaml", "a CSV file with the columns dataset, method"),
        ("report.baseline=false", "report.baseline must be the name of a method, or null"),
        (
            "+method_settings.umap.rough_seconds=[[2,row]]",
            "line: method_settings.umap.rough_seconds: unknown name 'row'; choose from rows",
        ),
        ("seeds=range(0,5,0)", r"seeds=range\(0,5,0\): .*zero"),
        ("datasets=glob(*)", "lists no values"),
        ("dims=range(1,1021)", "got 1010\nand 10 more$"),
        ("n_jobs=1,2", "several values"),
        ("seeds=1000000", r"1 to 10,000 seeds \(the limit\).* got 1000000"),
        ("seeds=range(1000000000)", "limit of 10,000"),
        ("seeds=[4294967296]", "from 0 to 4,294,967,295"),
        ("seeds=0", "seeds: expected 1 to"),
        ("dims=[1000000]", "from 1 to 1,000"),
        ("dims=[1.5]", r"dims\[0\] must be an integer"),
        ("dims=[]", "dims: expected at least one value"),
        ("time_limit=0", "time_limit must be a positive number of seconds, or null, got 0"),
        ("n_jobs=0", "n_jobs must be a positive integer, or -1"),
        ("scaling=zscore", "scaling must be 'minmax' or 'none'"),
        ("scaling=none", "needs scaling=minmax"),
    ],
)
def test_an_invalid_override_is_refused(override, message):
    with pytest.raises(HarnessError, match=message):
        plan_runs(load_study("smoke", [override]))
