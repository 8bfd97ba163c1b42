import sys

import pandas as pd
import pytest

import gpumap
from gpumap.cli import main
from gpumap.harness.config.study import load_study
from gpumap.harness.storage.identity import identify_method

MODULE = """
class Spread:
    def prepare(self, X):
        pass

    def evaluate(self, embedding):
        return abs(embedding.std() - 1)

def blend(a, b):
    return (a + b) / 2

def stop_at(state, generation):
    return state.generation == generation
"""
STUDY = """
datasets: [iris]
methods: [spread]
dims: [2]
seeds: 1
gp:
  population_size: 16
  primitives: [{_target_: engine_idea.blend}]
  init_depth: [3, 3]
  callback: {_target_: engine_idea.stop_at, _partial_: true, generation: 1}
method_settings:
  spread: {like: gpmal_cost, estimator: {fitness: {_target_: engine_idea.Spread}}}
scoring: {accuracy: {n_trees: 2}}
report:
  figures:
    tree: {kind: tree}
"""


def test_a_study_takes_code_from_its_own_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "engine_idea.py").write_text(MODULE)
    (tmp_path / "idea.yaml").write_text(STUDY)
    main(["sweep", str(tmp_path / "idea.yaml"), f"out={tmp_path / 'out'}", "n_jobs=1"])
    [path] = tmp_path.glob("out/artefacts/*/*/mapping.json")
    assert pd.read_csv(path.with_name("history.csv"))["gen"].tolist() == [0, 1]
    assert (tmp_path / "out/figures/tree.png").exists()
    with pytest.raises(ValueError, match="'blend'"):
        gpumap.load(path)


@pytest.mark.parametrize("override", ["parsimony=0.1", "selection=nsga2", "primitives=[add,sin]"])
def test_a_setting_reaches_every_tree_method_and_its_identity(override):
    key = override.partition("=")[0]
    plain, changed = (load_study("gp_family", each).methods for each in ([], [f"gp.{override}"]))
    for name in plain.keys() - {"compact"}:
        assert key not in identify_method(plain[name]).parameters["estimator"]
        assert key in identify_method(changed[name]).parameters["estimator"]
