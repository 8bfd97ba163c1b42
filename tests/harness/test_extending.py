"""The manual's pages on extending gpumap, word for word, on a copy installed from a wheel."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from builders import load_configs
from hatchling.builders.wheel import WheelBuilder
from sklearn.datasets import load_iris

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(directory), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(site := directory / "site")
    # The checkout's compiled kernels are valid for sources with the same content and times.
    for source in site.glob("gpumap/**/*.py"):
        shutil.copystat(original := ROOT / source.relative_to(site), source)
        (cache := source.with_name("__pycache__")).mkdir(exist_ok=True)
        for path in original.parent.glob(f"__pycache__/verified-{source.stem}.*.nb[ic]"):
            shutil.copy(path, cache)
    return site


def write_page_files(page_name, directory):
    """Write each block that starts with `# PATH`, and return the page's commands."""
    page = (ROOT / "docs" / page_name).read_text()
    for name, text in re.findall(r"```(?:yaml|python)\n# (\S+)\n(.*?)```", page, re.S):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines()


def run_installed_command(line, site, directory):
    arguments = shlex.split(line)
    few_trees = ["scoring.accuracy.n_trees=3"] * ("verify" not in line)
    one_worker = {"sweep": ["n_jobs=1"], "verify": ["--n-jobs=1"]}.get(arguments[1], [])
    done = subprocess.run(
        [sys.executable, "-m", *arguments, *few_trees, *one_worker],
        cwd=directory,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_the_fitness_tutorial_works_on_an_installed_copy(site, tmp_path):
    [command] = write_page_files("tutorials/new-fitness.md", tmp_path)
    assert sum(len(path.read_text().splitlines()) for path in tmp_path.glob("mine/*")) < 40
    shortened = f"{command} seeds=1 gp.population_size=16 gp.generations=2"
    assert "sammon (power=1)" in run_installed_command(shortened, site, tmp_path)
    runs = pd.read_csv(tmp_path / "runs/stress/runs.csv")
    assert runs["status"].tolist() == ["ok"] * 12
    assert runs.query("dataset == 'wine'")["cost"].nunique() == 3
    assert pd.read_csv(tmp_path / "runs/stress/tables/ranks.csv")["mean_rank"].sum() == (
        pytest.approx(1 + 2 + 3 + 4)
    )
    assert (tmp_path / "runs/stress/figures/critical_difference.pdf").exists()


def test_the_documented_steps_work_on_an_installed_copy(site, tmp_path, publish_arff):
    commands = write_page_files("how-to/extending.md", tmp_path)
    iris = load_iris(as_frame=True)
    plants = iris.data.assign(Species=iris.target_names[iris.target], id=range(1, 151))
    plants.to_csv(tmp_path / "mine/plants.csv", sep=";", decimal=",", index=False)
    header = "".join(f"@attribute {name} numeric\n" for name in [*"abcd", "class"])
    rows = iris.frame[::2].to_csv(header=False, index=False)
    publish_arff(41, f"@relation glass\n{header}@data\n{rows}".encode())
    load_configs([{"name": "glass", "openml": {"id": 41}}])  # cached: the client imports slowly

    outputs = [run_installed_command(line, site, tmp_path) for line in commands]
    ran, swept, verified, rescored, customized = outputs
    assert "wine isomap dim=2 seed=0: accuracy=0.9" in ran
    assert "not id (identifier)" in swept
    assert "All 2 repeated runs agree (2 identical)" in verified
    assert "Scoring 9 stored embeddings, without refitting" in rescored
    assert "## The worst seed" in customized
    assert (tmp_path / "runs/custom/figures/cost.pdf").exists()
    store = tmp_path / "runs/survey"
    runs = pd.read_csv(store / "runs.csv")
    assert len(runs) == 9
    assert runs["accuracy"].min() > 0.6  # chance is a third
    assert runs["silhouette"].between(-1, 1).all()
    assert (store / "figures/maps.png").exists()
    for record in store.glob("records/*/*"):
        assert '"commit"' not in record.read_text()  # so it was not the checkout's code
        assert tmp_path.name not in record.read_text()
