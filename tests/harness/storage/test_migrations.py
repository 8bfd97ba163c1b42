"""Format-1 stores with several records of one fit, or with values that format 2 refuses."""

import json
import shutil

import pandas as pd
import pytest

from gpumap.cli import main
from gpumap.harness.storage.store import MARKER
from gpumap.utils.digests import compute_digest

FIGURE = "+report.figures.maps={kind:embeddings}"
ACCURACY = {"accuracy": {"_target_": "toys.compute_correlation"}}
MEAN = {"_target_": "toys.compute_mean"}


def convert_to_format1(workspace, scorings, title="Points", **report_changes):
    """Replace a store's one record by one for each scoring. The last is the main table's."""
    store = workspace.store
    [record], report = store.load_records(), store.load_manifest().main.report
    store.get_record_path(record).unlink()
    [artifacts] = store.artifacts_directory.glob("*/*")
    method = {"name": "toy", "revision": 1, "estimator": {"_target_": "toys.Toy"}}
    for index, scoring in enumerate(scorings):
        settings = record.settings.model_dump(exclude_none=True)
        settings |= {"method": method, "scoring": scoring}
        content = record.model_dump(include={"status", "cpu", "versions"}) | {
            "format": 1,
            "settings": settings,
            "data": record.data.model_dump() | {"title": title},
            "results": dict.fromkeys(scoring, record.scores[0].value),
            "seconds": {"fit": index + 1, "fit_cpu": 1, "score": 1},
            "finished": str(2021 + index),
        }
        name = f"toy-d2-s0-{compute_digest(settings)}"
        (store.directory / f"records/points/{name}.json").write_text(json.dumps(content))
        shutil.copytree(artifacts, artifacts.with_name(name))
    manifest = {
        "format": 1,
        "name": "toys",
        "report": report.model_dump(exclude_unset=True) | report_changes,
        "choices": {"protocol": compute_digest(["minmax", scoring])},
        "grid": {"dataset": ["points"], "method": ["toy"], "dim": [2], "seed": [0]},
    }
    (store.directory / "study.json").write_text(json.dumps(manifest))
    (store.directory / MARKER).unlink()


def read_run(workspace):
    [run] = pd.read_csv(workspace.store.directory / "runs.csv").to_dict("records")
    return run


@pytest.mark.parametrize("has_artifacts", [True, False])
def test_the_main_table_keeps_its_record_of_a_duplicate_fit(has_artifacts, workspace):
    command = [*workspace.sweep_command, "seeds=1", FIGURE]
    main(command)
    convert_to_format1(workspace, [ACCURACY | {"first": MEAN, "second": MEAN}, ACCURACY])
    main(["report", "store"])
    assert (expected := read_run(workspace))["fit_seconds"] == 2
    figure = (path := workspace.store.directory / "figures/maps.png").read_bytes()
    if not has_artifacts:
        shutil.rmtree(workspace.store.artifacts_directory)
    for override in ("+scoring.accuracy.revision=2", "+scoring.mean._target_=toys.compute_mean"):
        main([*command, override])
        run = read_run(workspace)
        assert (run["id"], run["fit_seconds"], path.read_bytes()) == (expected["id"], 2, figure)
    assert "mean" in run


def test_values_that_only_format_1_accepted_are_migrated(workspace):
    main([*workspace.sweep_command, "seeds=1"])
    convert_to_format1(
        workspace,
        [ACCURACY | {"mean": MEAN | {"revision": "abc"}}],
        title=True,
        published=False,
        figures={"maps": {"kind": "embeddings", "title": None}, "removed": None},
        measures={"mean": {"title": "Mean", "decimals": 2, "unit": "m"}},
    )
    main(["report", "store"])
    assert read_run(workspace)["mean"] == read_run(workspace)["accuracy"]
    names = ("figures/maps.png", "measures.csv", "comparison.csv")
    assert [(workspace.store.directory / name).exists() for name in names] == [True, True, False]
