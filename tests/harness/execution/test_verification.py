import pytest
from builders import build_record

from gpumap.cli import main
from gpumap.harness.execution.verification import compare_records


def test_verify_repeats_a_variant_of_a_data_set(workspace, capsys):
    variant = "+dataset_settings.fewer={like:points,ignore:[d]}"
    main([*workspace.sweep_command, variant, "datasets=[points,fewer]", "seeds=1"])
    workspace.write_file("dataset/points.yaml", "ignore: [c]")
    main(
        ["verify", str(workspace.store.directory), "--config-dir", str(workspace.config_directory)]
    )
    assert "All 2 repeated runs agree (2 identical)" in capsys.readouterr().out


def test_verify_repeats_runs_and_detects_a_changed_score(workspace, capsys):
    main([*workspace.sweep_command, "seeds=3"])
    verify = [
        "verify",
        str(workspace.store.directory),
        "--config-dir",
        str(workspace.config_directory),
    ]
    before = {path: path.read_bytes() for path in workspace.store.directory.rglob("*.*")}
    main([*verify, "--sample", "2"])
    assert "All 2 repeated runs agree (2 identical)" in capsys.readouterr().out
    assert len(workspace.list_fits()) == 5
    assert before == {path: path.read_bytes() for path in workspace.store.directory.rglob("*.*")}
    value = workspace.load_results()[1]["accuracy"] + 0.01
    workspace.edit_record(1, lambda record: record["scores"][0].update(value=value))
    with pytest.raises(SystemExit, match="1 of 3 repeated runs disagree"):
        main(verify)
    workspace.edit_record(1, lambda record: record.update(cpu="another"))
    main(verify)
    assert "All 3 repeated runs agree (2 identical)" in capsys.readouterr().out


def test_verify_runs_no_code_that_only_a_record_names(workspace, capsys):
    main([*workspace.sweep_command, "seeds=1"])
    workspace.edit_record(
        0, lambda record: record["scores"][0]["settings"]["parameters"].update(_target_="a.b")
    )
    with pytest.raises(SystemExit, match="none of the runs"):
        main(
            [
                "verify",
                str(workspace.store.directory),
                "--config-dir",
                str(workspace.config_directory),
            ]
        )
    assert "runs of a.b, which no file names" in capsys.readouterr().out


@pytest.mark.parametrize(("accuracy", "verdict"), [(0.86, "close"), (0.88, "differs")])
def test_another_cpu_may_move_a_score_as_a_seed_does(accuracy, verdict):
    records = [build_record("pca", seed, 0.8 + seed / 100) for seed in range(5)]  # tolerance 0.067
    repeated = build_record("pca", 0, accuracy, cpu="other")
    assert compare_records(records[0], repeated, records).verdict == verdict


def test_verify_takes_the_revision_from_a_studys_method_settings(workspace, capsys):
    study = workspace.config_directory / "revised.yml"
    for revision in (1, 2):
        workspace.write_file(
            study.name,
            "defaults: [/study, {override /scoring: toy}, _self_]\n"
            "datasets: [points]\nmethods: [mine]\ndims: [2]\nseeds: 1\n"
            f"method_settings: {{mine: {{like: toy, revision: {revision}}}}}",
        )
        main(["sweep", str(study), "out=store", "n_jobs=1"])
    main(["verify", "store", "--config-dir", str(workspace.config_directory)])
    output = capsys.readouterr().out
    assert "mine at revision 1, now 2" in output
    assert "points mine (revision=2) dim=2" in output
    assert "(1 identical)" in output
