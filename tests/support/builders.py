"""Builders of configurations and records from the few values that a test varies."""

from gpumap.harness.config.models.dataset import DatasetConfig
from gpumap.harness.config.registry import load_default_report
from gpumap.harness.config.study import Grid, load_study
from gpumap.harness.datasets.loading import load_datasets
from gpumap.harness.storage.identity import ComponentIdentity
from gpumap.harness.storage.manifest import Manifest, SweepSummary, TableProtocol, TableSettings
from gpumap.harness.storage.records import Record

ACCURACY = ComponentIdentity(name="accuracy", revision=1, parameters={})


def load_configs(configs):
    """Load the data sets that dictionaries of YAML keys define."""
    return load_datasets([DatasetConfig.model_validate(config) for config in configs])


def list_configs(study, *overrides):
    return list(load_study(study, overrides).datasets.values())


def build_record(method, seed, accuracy, dim=2, estimator=(), dataset="wine", data=(), **fields):
    parameters = {"estimator": dict(estimator)}
    settings = {
        "dataset": {"name": dataset, "fingerprint": "0"},
        "method": {"name": method, "revision": 1, "parameters": parameters},
        **{"dim": dim, "seed": seed, "scaling": fields.pop("scaling", "minmax")},
    }
    description = {"title": "Wine", "source": "", "rows": 178, "features": 13, "differs": False}
    defaults = {
        "settings": settings,
        "parts": [""],
        "data": description | dict(data),
        "status": "ok",
        "seconds": {"fit": 1, "fit_cpu": 1},
        "scores": [{"settings": ACCURACY, "status": "ok", "value": float(accuracy)}],
        **{"finished": "2021", "cpu": "one", "versions": {}},
    }
    return Record.model_validate(defaults | fields)


def build_manifest(report=None, grid=None, **report_changes):
    protocol = TableProtocol(scaling="minmax", scores={"accuracy": ACCURACY.digest})
    summary = SweepSummary(
        name="study",
        report=(report or load_default_report()).model_copy(update=report_changes),
        settings=TableSettings(choices={}, protocols={"": protocol}),
        grids={"": Grid(**grid)} if grid else {},
        titles={},
    )
    return Manifest(main=summary)
