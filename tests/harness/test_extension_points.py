"""A user's backend, results, table and figure, each selected in YAML."""

import pandas as pd
import pytest

from gpumap.cli import main

REPORT = """
report:
  tables:
    best: {title: Best, function: {_target_: toys.tabulate_best, column: accuracy}}
  figures:
    histogram: {function: {_target_: toys.draw_histogram}}
"""


def extend_study(workspace, text):
    path = workspace.config_directory / "toys.yaml"
    path.write_text(f"{path.read_text()}\n{text}")


def test_a_users_backend_executes_the_runs(workspace):
    extend_study(workspace, "backend: {_target_: toys.ReversedBackend, skip: 2}")
    with pytest.raises(SystemExit, match="no result for 2 of 8 runs"):
        main(workspace.sweep_command)
    main([*workspace.sweep_command, "backend.skip=0"])
    assert [seed for seed, _ in workspace.list_fits()] == [7, 6, 5, 4, 3, 2, 1, 0]
    assert workspace.load_results() == workspace.compute_expected_results()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("backend: {_target_: toys.Toy}", r"has no method submit\(runs\)"),
        ("backend: {_target_: toys.ReversedBackend, skp: 1}", "'skp'; choose from"),
        ("backend: {_target_: toys.ReversedBackend}\nscheduler: unused", "not both"),
        ("report: {tables: {x: {function: {_target_: toys.absent}}}}", "cannot import toys.absent"),
        ("report: {figures: {x: {title: X}}}", "figures.x: expected either `kind` or `function`"),
    ],
)
def test_an_invalid_extension_is_refused_before_any_work(text, message, workspace):
    extend_study(workspace, text)
    with pytest.raises(SystemExit, match=message):
        main(workspace.sweep_command)
    assert not workspace.store.directory.exists()


@pytest.mark.parametrize("shared", ["false", "true"])
def test_an_estimators_results_are_recorded_and_tabled(shared, workspace, capsys):
    estimator = "{_target_: toys.Shifted, size: 7, results: {depth: 2.5}}"
    workspace.write_file("method/toy.yaml", f"estimator: {estimator}\nshared: {shared}")
    extend_study(workspace, "report: {tables: {sizes: {kind: scores, scores: {depth: Depth}}}}")
    main([*workspace.sweep_command, "seeds=1"])
    [record] = workspace.store.load_records()
    assert record.results == {"nodes": 7, "depth": 2.5}
    assert "|TOY|2.500|1|" in capsys.readouterr().out.replace(" ", "")


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ("{seed: 1}", "got 'seed'"),
        ("{accuracy: 1}", "has the name of a score"),
        ("{depth: deep}", "must be a number, got str"),
    ],
)
def test_an_invalid_result_fails_its_run(results, message, workspace):
    workspace.write_file(
        "method/toy.yaml", f"estimator: {{_target_: toys.Shifted, results: {results}}}"
    )
    with pytest.raises(SystemExit, match="failed runs: 1"):
        main([*workspace.sweep_command, "seeds=1"])
    assert message in workspace.store.load_records()[0].error


@pytest.mark.filterwarnings("always:skipping")
def test_a_users_table_and_figure_run_only_from_the_users_files(workspace, capsys, monkeypatch):
    extend_study(workspace, REPORT)
    main(workspace.sweep_command)
    directory = workspace.store.directory
    best = pd.read_csv(directory / "runs.csv")["accuracy"].max()
    assert f"|toy|{best:.3f}|8|" in capsys.readouterr().out.replace(" ", "")
    assert pd.read_csv(directory / "tables/best.csv").to_numpy().tolist() == [["toy", best, 8]]
    assert r"\label{tab:toys-best}" in (directory / "table.tex").read_text()
    assert "&lt;i&gt;8 runs" in (page := (directory / "report.html").read_text())
    with monkeypatch.context() as patch:
        for name in ("tabulate_best", "draw_histogram"):
            patch.delattr(f"toys.{name}")
        main(["report", "store"])
    assert "skipping Best: no YAML file here names toys.tabulate_best" in capsys.readouterr().err
    assert len(list(directory.glob("figures/histogram.*"))) == 3
    assert f"toy & {best:.3f} & 8" in (directory / "table.tex").read_text()
    main(["report", "store", "--config-dir", str(workspace.config_directory)])
    assert (directory / "report.html").read_text() == page


def test_a_failing_function_leaves_the_rest_of_the_report(workspace):
    extend_study(workspace, "report: {tables: {x: {function: {_target_: toys.return_nothing}}}}")
    with pytest.raises(SystemExit, match="expected a DataFrame, got NoneType"):
        main(workspace.sweep_command)
    assert "over 8 seeds" in (workspace.store.directory / "report.html").read_text()
