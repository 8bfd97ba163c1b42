"""`gpumap run -m` under Hydra's launchers."""

import pytest

from gpumap.cli import main


def build_command(workspace, *overrides):
    grid = ["dataset=points", "method=toy", "scoring=toy", f"out={workspace.store.directory}"]
    return ["run", "-m", "--config-dir", str(workspace.config_directory), *grid, *overrides]


@pytest.mark.parametrize("launcher", ["basic", "joblib_unbatched", "submitit_local"])
def test_every_job_runs_and_every_failure_is_listed(launcher, workspace):
    workspace.inject_faults(**{"raise": [0], "die": [1]})
    command = build_command(workspace, "seed=0,1,-2,3", f"hydra/launcher={launcher}")
    process = workspace.start_process("gpumap", *command)
    assert process.wait(240) == 1
    output = process.log.read_text()
    assert "failed jobs: 3" in output
    assert "seed=0: failed: RuntimeError: injected fault" in output
    assert "seed=1: crashed" in output
    assert "seed must be" in output
    assert "Traceback" not in output
    assert list(workspace.load_results()) == [3]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["seed=range(1000000000)"], "limit of 10,000"),
        (["seed=range(5000)", "dim=1,2,3"], "15,000 jobs; the limit is 10,000"),
        (["method=pca,invalid"], "invalid.yaml: shared must be true or false"),
        (["+gp.novelty=0.1,0.2"], "no method reads the key gp.novelty"),
        (["+umap.spread=2"], "no method reads the key umap.spread"),
    ],
)
def test_an_invalid_grid_is_refused_before_any_job(overrides, message, workspace):
    workspace.write_file("method/invalid.yaml", "estimator: {_target_: toys.Toy}\nshared: nope")
    with pytest.raises(SystemExit, match=message):
        main(build_command(workspace, *overrides))
    assert not workspace.store.directory.exists()


def test_an_added_key_needs_only_one_reader(workspace):
    workspace.write_file(
        "method/whitened.yaml",
        "estimator:\n  _target_: sklearn.decomposition.PCA\n  whiten: ${gp.whiten}",
    )
    main(build_command(workspace, "method=toy,whitened", "+gp.whiten=true", "hydra/launcher=basic"))
    main([*workspace.sweep_command, "methods=[whitened]", "seeds=2", "+gp.whiten=true"])
    assert len(list(workspace.store.load_records())) == 3
