import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from workspace import has_exited, wait_until

import gpumap
from gpumap.cli import main

SHORT = ["gp.population_size=30", "gp.generations=3", "scoring.accuracy.n_trees=3"]


def test_help_imports_nothing_slow():
    call = [sys.executable, "-X", "importtime", "-m", "gpumap", "--help"]
    result = subprocess.run(call, capture_output=True, text=True, check=True)
    assert "sweep" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "hydra"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sweep table4", "gpumap: unknown study 'table4'; choose from .*table3"),
        ("run dataset=mfeat", "cannot connect"),
        ("run -m dataset=wine,wien", "unknown dataset 'wien'; choose from .*wine"),
        ("run dims=2", "unknown key 'dims'; choose from .*dim"),
        ("run method=pca +method.estimator.whitten=1", "'whitten'; choose from n_components"),
    ],
)
def test_an_invalid_command_is_refused_and_writes_nothing(command, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        main(command.split())
    assert not (tmp_path / "runs").exists()


def test_run_multirun_and_sweep_fill_one_store(store, wine, capsys):
    common = [*SHORT, "out=store"]
    main(["run", "method=nrmse", "seed=0", *common])
    main(["run", "-m", "method=ucost,umap", "seed=0", "hydra.launcher.n_jobs=1", *common])
    capsys.readouterr()
    main(["sweep", "smoke", "datasets=[wine]", "seeds=2", "n_jobs=1", *common])
    result = capsys.readouterr()
    assert "3 of 6 runs to do" in result.err
    assert "UCOST2" in result.out
    main(["report", "store"])
    assert capsys.readouterr().out == result.out
    assert (
        len(list(store.cache_directory.glob("*.npz"))) == 3
    )  # one graph, and an embedding for each seed
    runs = pd.read_csv(store.directory / "runs.csv")
    assert runs["status"].tolist() == ["ok"] * 6
    assert runs.groupby("method")["accuracy"].min()["umap"] > 0.8  # three trees; chance is 0.4
    for record in store.load_records():
        text = store.get_record_path(record).read_text()
        assert len(text) < 2000
        assert "/" not in text
        assert "gpumap." not in text
        if record.settings.method.name != "umap":
            directory = store.get_artifact_paths(record, "mapping.json")[0].parent
            coordinates = gpumap.load(directory / "mapping.json").transform(
                wine.drop(columns="class")
            )
            np.testing.assert_array_equal(coordinates, np.load(directory / "embedding.npy"))
            assert len(pd.read_csv(directory / "history.csv")) >= 3


def test_a_multirun_uses_workers_that_end_with_it(workspace):
    workspace.inject_faults(hang=[1, 2])
    grid = ["dataset=points", "method=toy", "scoring=toy", "seed=0,1,2", "hydra.launcher.n_jobs=2"]
    process = workspace.start_process(
        "gpumap", "run", "-m", "--config-dir", workspace.config_directory, *grid, "out=store"
    )
    wait_until(lambda: len(workspace.list_fits()) == 3 or process.poll())
    workers = {pid for _, pid in workspace.list_fits()}
    assert workers <= {each.pid for each in psutil.Process(process.pid).children(recursive=True)}
    process.kill()
    wait_until(lambda: all(map(has_exited, workers)), timeout=10)
    assert list(workspace.load_results()) == [0]
