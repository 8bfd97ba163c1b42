import hashlib
import os
import signal
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from lab import Lab
from loopback import LoopbackServer

from gpumap.harness.config import load_study
from gpumap.harness.store import Store
from gpumap.harness.worker import Worker


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the user's data or caches, or any server that it did not start."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["gpumap"])
    monkeypatch.setattr("gpumap.harness.worker.ONE_THREAD", {})  # numba refuses a late change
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
def in_process(request, monkeypatch):
    """A worker takes a second to start, so runs happen here unless a test is about workers."""

    def switch():
        monkeypatch.setattr(Worker, "call", lambda self, call, *_: call())

    if not request.node.get_closest_marker("real_workers"):
        switch()
    return switch


@pytest.fixture
def lab(tmp_path, data_folder, monkeypatch):
    lab = Lab(tmp_path, data_folder)
    monkeypatch.setenv("TOY_ORDERS", str(lab.orders))
    # A shell's background job ignores SIGINT, and so would every process that it starts.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lab
    signal.signal(signal.SIGINT, handler)
    lab.clear_up()


@pytest.fixture
def server(monkeypatch):
    """A loopback HTTP server, set as the mirror of the pinned files."""
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))  # between retries
    with LoopbackServer() as server:
        monkeypatch.setenv("GPUMAP_DATA_MIRROR", server.url)
        yield server


@pytest.fixture
def publish(monkeypatch, server):
    """Gives a function that puts an ARFF file and its description on the OpenML server."""
    monkeypatch.setenv("GPUMAP_OPENML_SERVER", f"{server.url}/api/v1/xml")

    def add(number, arff, target="class", **extra_fields):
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

    return add


def _folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"needs the real files in {variable}")
    return Path(os.environ[variable])


@pytest.fixture
def real_data():
    return _folder("GPUMAP_TEST_DATA")


@pytest.fixture
def real_arff():
    return _folder("GPUMAP_TEST_OPENML")


@pytest.fixture
def real_sources():
    return _folder("GPUMAP_TEST_SOURCES")


@pytest.fixture
def data_folder(monkeypatch, tmp_path):
    (folder := tmp_path / "data").mkdir()
    monkeypatch.setenv("GPUMAP_DATA", str(folder))
    return folder


@pytest.fixture
def wine():
    from sklearn.datasets import load_wine

    return load_wine(as_frame=True).frame.rename(columns={"target": "class"})


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def quick_study():
    """Makes a study on Wine whose one method is a random projection, or else `methods`."""

    def make(*overrides, methods=None, **estimator):
        small = ["datasets=[wine]", "seeds=2", "n_jobs=1", "methods=pca"]
        study = load_study("smoke", [*small, *overrides])
        estimator["_target_"] = "sklearn.random_projection.SparseRandomProjection"
        methods = methods or [{"name": "projection", "revision": 1, "estimator": estimator}]
        cheap = {"methods": methods, "scoring": {"accuracy": {"_target_": "toys.score"}}}
        return study | {"parts": [study["parts"][0] | cheap], "all_methods": methods}

    return make
