"""Fixtures of the tests of the harness, the reports and the command line."""

import hashlib
import os
import signal
import socket
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from loopback import LoopbackServer
from workspace import Workspace

from gpumap.harness.config.models.method import MethodConfig
from gpumap.harness.config.models.protocol import ScoreConfig
from gpumap.harness.config.study import load_study
from gpumap.harness.execution.worker import Worker
from gpumap.harness.storage.store import Store


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path):
    """No test sees the user's data or caches, or any server that it did not start."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["gpumap"])
    monkeypatch.setattr(
        "gpumap.harness.execution.worker.SINGLE_THREAD_VARIABLES", {}
    )  # numba refuses a late change
    monkeypatch.delenv("GPUMAP_DATA", raising=False)
    monkeypatch.delenv("GPUMAP_DATA_TIMEOUT", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("GPUMAP_CACHE", "OPENML_CACHE_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    with socket.socket() as closed:  # bound but not listening, so it refuses connections
        closed.bind(("127.0.0.1", 0))
        for name in ("GPUMAP_OPENML_SERVER", "GPUMAP_DATA_MIRROR"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture(autouse=True)
def execute_in_process(request, monkeypatch):
    """A worker takes a second to start, so runs happen here unless a test is about workers."""

    def patch_worker():
        monkeypatch.setattr(Worker, "call_function", lambda self, call, *_: call())

    if not request.node.get_closest_marker("real_workers"):
        patch_worker()
    return patch_worker


@pytest.fixture
def workspace(tmp_path, data_directory, monkeypatch):
    workspace = Workspace(tmp_path, data_directory)
    monkeypatch.setenv("TOY_FAULTS", str(workspace.fault_directory))
    # A shell's background job ignores SIGINT, and so would every process that it starts.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield workspace
    signal.signal(signal.SIGINT, handler)
    workspace.kill_processes()


@pytest.fixture
def server(monkeypatch):
    """A loopback HTTP server, set as the mirror of the pinned files."""
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))  # between retries
    with LoopbackServer() as server:
        monkeypatch.setenv("GPUMAP_DATA_MIRROR", server.url)
        yield server


@pytest.fixture
def publish_arff(monkeypatch, server):
    """Gives a function that puts an ARFF file and its description on the OpenML server."""
    monkeypatch.setenv("GPUMAP_OPENML_SERVER", f"{server.url}/api/v1/xml")

    def add_dataset(number, arff, target="class", **extra_fields):
        fields = {
            "id": number,
            "name": "toy",
            "version": 1,
            "format": "ARFF",
            "url": f"{server.url}/files/{number}",
            "md5_checksum": hashlib.md5(arff).hexdigest(),
            "default_target_attribute": target,
        } | extra_fields
        body = "".join(f"<oml:{key}>{value}</oml:{key}>" for key, value in fields.items())
        root = "oml:data_set_description"
        server.pages[f"/api/v1/xml/data/{number}"] = f"<{root}>{body}</{root}>".encode()
        server.pages[f"/files/{number}"] = arff
        return server.pages

    return add_dataset


def _get_test_directory(variable):
    if not os.environ.get(variable):
        pytest.skip(f"needs the real files in {variable}")
    return Path(os.environ[variable])


@pytest.fixture
def real_data():
    return _get_test_directory("GPUMAP_TEST_DATA")


@pytest.fixture
def real_arff():
    return _get_test_directory("GPUMAP_TEST_OPENML")


@pytest.fixture
def real_sources():
    return _get_test_directory("GPUMAP_TEST_SOURCES")


@pytest.fixture
def data_directory(monkeypatch, tmp_path):
    (directory := tmp_path / "data").mkdir()
    monkeypatch.setenv("GPUMAP_DATA", str(directory))
    return directory


@pytest.fixture
def wine():
    from sklearn.datasets import load_wine

    return load_wine(as_frame=True).frame.rename(columns={"target": "class"})


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def create_quick_study():
    """Return a factory of studies on Wine whose one method is a random projection."""

    def create_study(*overrides, name="projection", shared=False, **estimator):
        estimator["_target_"] = "sklearn.random_projection.SparseRandomProjection"
        grid = ["datasets=[wine]", "seeds=2", "n_jobs=1", "methods=pca"]
        study = load_study("smoke", [*grid, *overrides])
        [part] = study.parts.values()
        scoring = {"accuracy": ScoreConfig(_target_="toys.compute_correlation")}
        grid = part.grid.model_copy(update={"methods": [name]})
        return replace(
            study,
            parts={"": replace(part, grid=grid, scoring=scoring)},
            methods={name: MethodConfig(name=name, estimator=estimator, shared=shared)},
        )

    return create_study
