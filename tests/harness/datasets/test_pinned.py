"""Pinned files from a loopback mirror: parsing, faults, the cache and `gpumap data`."""

import gzip
import hashlib
import io
import subprocess
import sys
from pathlib import Path
from threading import Event

import loopback
import numpy as np
import pandas as pd
import pytest
import yaml
from builders import list_configs, load_configs
from scipy.io import savemat

from gpumap.cli import main
from gpumap.harness.datasets.loading import load_datasets
from gpumap.harness.errors import HarnessError

BODY = b"classLast,2,2,comma\n0.1,7,2\n0.3,5,4\n0.2,9,4\n"
ROWS = [[0.1, 7], [0.3, 5], [0.2, 9]]
URL_PATH = "/owner/repository/abc/files/toy.data"
ARFF = b"""@relation toy
@attribute a numeric
@attribute b numeric
@attribute Target {2,4}
@data
""" + BODY.partition(b"\n")[2]


@pytest.fixture
def pin_files(server):
    """Gives a function that serves files and returns the configuration of their data set."""

    def create_config(files=None, name="toy"):
        files = files or {"toy.data": BODY}
        server.pages |= {f"/owner/repository/abc/files/{key}": files[key] for key in files}
        pinned = {
            "repository": "owner/repository",
            "commit": "abc",
            "files": [
                {"path": f"files/{key}", "sha256": hashlib.sha256(body).hexdigest()}
                for key, body in files.items()
            ],
            "columns": [{"patterns": ["x{}"], "count": 2}],
            "classes": {"2": "benign", "4": "malignant"},
        }
        return {"name": name, "pinned": pinned}

    return create_config


def list_cached_files():
    return [path for path in Path("GPUMAP_CACHE").glob("data/*") if path.suffix != ".lock"]


def create_mat_file():
    savemat(stream := io.BytesIO(), {"X": np.array(ROWS), "Y": np.array([[2], [4], [4]])})
    return stream.getvalue()


def write_dataset_file(config):
    Path("mine/dataset").mkdir(parents=True)
    Path("mine/dataset/toy.yaml").write_text(yaml.safe_dump(config))


@pytest.mark.parametrize(
    "files",
    [
        {"toy.data": BODY},
        {"toy.data": b"classFirst,2,2,comma\n2,0.1,7\n4,0.3,5\n4,0.2,9\n"},
        {"a.csv": b"0,0\n0.1,2\n0.3,4\n0.2,4\n", "b.csv": b"0,0\n7,2\n5,4\n9,4\n"},
        {"toy.mat": create_mat_file()},
    ],
)
def test_each_format_is_downloaded_once(files, pin_files, server):
    config = pin_files(files)
    for _ in range(2):
        [data] = load_configs([config])
        assert (data.X.tolist(), data.labels.tolist()) == (ROWS, [0, 1, 1])
        assert (data.columns, data.classes) == (["x1", "x2"], ["benign", "malignant"])
        assert (data.description.source, len(server.requests)) == ("pinned", len(files))


@pytest.mark.parametrize(
    ("response", "cause", "request_count"),
    [
        (loopback.send_status(404), "HTTP 404", 1),
        (loopback.send_status(503), "HTTP 503", 3),
        (BODY.replace(b"7", b"8"), "checksum mismatch", 3),
        (loopback.truncate_body, "incomplete response", 3),
        (loopback.close_connection, "incomplete response", 3),
        (loopback.stall_headers, "timeout: no response", 1),
        (loopback.stall_body, "timeout: under", 3),
        (loopback.trickle_body, "timeout: under", 3),
    ],
)
def test_a_failed_download_is_reported_and_not_cached(
    response, cause, request_count, pin_files, server, monkeypatch
):
    monkeypatch.setenv("GPUMAP_DATA_TIMEOUT", "0.5" if "timeout" in cause else "30")
    config = pin_files() | {"openml": {"id": 1}}
    server.pages[URL_PATH] = response
    with pytest.raises(HarnessError, match=f"toy: pinned: .*{cause}.*\n  toy: openml: .*connect"):
        load_configs([config])
    assert (len(server.requests), list_cached_files()) == (request_count, [])


def test_a_transient_fault_is_retried(pin_files, server):
    config = pin_files()
    server.pages[URL_PATH] = [loopback.truncate_body, loopback.send_status(429), BODY]
    assert load_configs([config])[0].X.tolist() == ROWS


@pytest.mark.parametrize("timeout", ["soon", "0", "nan", "inf"])
def test_an_invalid_timeout_is_refused(timeout, pin_files, monkeypatch):
    monkeypatch.setenv("GPUMAP_DATA_TIMEOUT", timeout)
    with pytest.raises(HarnessError, match=f"GPUMAP_DATA_TIMEOUT must be .*{timeout}"):
        load_configs([pin_files()])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "HTTP 404"),
        ({"toy.mat": b"text"}, "cannot parse toy.mat"),
        ({"toy.csv": b"0,0\n1,2\n"}, "1 features, expected 2"),
    ],
)
def test_openml_follows_with_the_same_names(files, cause, pin_files, publish_arff, server, capsys):
    config = pin_files(files) | {"openml": {"id": 1}}
    publish_arff(1, ARFF, "Target").pop(URL_PATH, None)
    [data] = load_configs([config])
    assert (data.description.source, data.X.tolist()) == ("openml", ROWS)
    assert (data.columns, data.classes) == (["x1", "x2"], ["benign", "malignant"])
    assert cause in capsys.readouterr().err


def test_a_wrong_row_count_falls_through(pin_files):
    config = pin_files(name="wine") | {"openml": {"id": 1}}  # has a fingerprint
    with pytest.raises(HarnessError, match=r"pinned: .*\[3, 2\].*\n  wine: openml: "):
        load_configs([config])


@pytest.mark.parametrize("source", ["pinned", "openml", "folder"])
def test_label_and_ignore_work_alike(source, pin_files, publish_arff, server, data_directory):
    config = pin_files() | {"openml": {"id": 1}}
    publish_arff(1, ARFF, "Target")
    if source == "openml":
        del server.pages[URL_PATH]
    if source == "folder":
        table = pd.DataFrame(ROWS, columns=["x1", "x2"]).assign(**{"class": [2, 4, 4]})
        table.to_parquet(data_directory / "toy.parquet")
    [data] = load_configs([config | {"label": "x2", "ignore": ["class"]}])
    assert (data.description.source, data.columns) == (source, ["x1"])
    assert data.classes == ["5", "7", "9"]
    with pytest.raises(HarnessError, match="unknown column 'x3'"):
        load_configs([config | {"ignore": ["x3"]}])
    assert any("/api/" in path for path in server.requests) == (source == "openml")


def test_another_openml_id_disables_the_shipped_pinned_file(server):
    overrides = ["datasets=[ionosphere]", "+dataset_settings.ionosphere.openml.id=1"]
    with pytest.raises(HarnessError, match=r"openml: .*data/1"):
        load_datasets(list_configs("smoke", *overrides))
    assert server.requests == []


def test_a_broken_local_copy_is_never_replaced(pin_files, server, data_directory):
    (data_directory / "toy.parquet").write_text("text")
    with pytest.raises(HarnessError, match=r"toy\.parquet \(GPUMAP_DATA\)"):
        load_configs([pin_files()])
    assert server.requests == []


def test_a_slow_set_neither_blocks_nor_fails_another(pin_files, server):
    configs, other_requested = [pin_files(), pin_files({"other.data": BODY}, "other")], Event()

    def respond_after_other(handler):
        loopback.send_status(504 if other_requested.wait(10) else 400)(handler)

    def respond_to_other(handler):
        other_requested.set()
        loopback.send_status(200, BODY)(handler)

    server.pages[URL_PATH] = respond_after_other
    server.pages[URL_PATH.replace("toy", "other")] = respond_to_other
    with pytest.raises(HarnessError, match=r"(?s)HTTP 504.*datasets=\[other\]"):
        load_configs(configs)


def test_a_corrupt_cached_file_is_downloaded_again(pin_files):
    load_configs([config := pin_files()])
    [path] = list_cached_files()
    path.write_bytes(BODY.replace(b"7", b"8"))
    assert load_configs([config])[0].X.tolist() == ROWS
    assert path.read_bytes() == BODY


def test_an_uncreatable_cache_fails_only_fetch(pin_files):
    Path("GPUMAP_CACHE").write_text("a file")
    write_dataset_file(config := pin_files())
    assert load_configs([config])[0].X.tolist() == ROWS
    with pytest.raises(SystemExit, match=r"cannot write toy .* GPUMAP_CACHE"):
        main(["data", "fetch", "toy", "--config-dir", "mine"])


def test_a_filled_cache_is_read_without_a_write(pin_files, server, monkeypatch):
    load_configs([config := pin_files()])
    monkeypatch.delattr(
        "gpumap.harness.datasets.cache.create_cache_directory"
    )  # permissions do not bind root
    assert load_configs([config])[0].X.tolist() == ROWS
    assert len(server.requests) == 1


def test_concurrent_processes_download_once(pin_files, server):
    write_dataset_file(pin_files())
    command = [sys.executable, "-m", "gpumap", "data", "fetch", "toy", "--config-dir", "mine"]
    processes = [subprocess.Popen(command) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert [path.read_bytes() for path in list_cached_files()] == [BODY]
    assert len(server.requests) == 1


def test_fetch_changes_the_state_that_list_shows(pin_files, server, capsys):
    def get_rows(*arguments):
        main(["data", *arguments])
        lines = capsys.readouterr().out.splitlines()
        return {line.split()[0]: " ".join(line.split()[1:]) for line in lines[1:-1]}

    write_dataset_file(pin_files())
    Path("mine/survey.yaml").write_text("datasets: [toy]\nmethods: [pca]\ndims: [2]\nseeds: 1")
    rows = get_rows("list", "--config-dir", "mine")
    assert rows["toy"] == "not cached pinned (owner/repository)"
    assert rows["wine"] == "local scikit-learn (load_wine)"
    assert rows["penguins"] == "not cached openml (id 42585)"
    assert (server.requests, Path("GPUMAP_CACHE").exists()) == ([], False)
    assert get_rows("fetch", "mine/survey.yaml") == {"toy": "cached pinned (owner/repository)"}
    list_cached_files()[0].write_text("")
    assert get_rows("list", "mine/survey.yaml")["toy"].startswith("corrupt")
    assert len(get_rows("list", "table3", "wine")) == 9
    with pytest.raises(SystemExit, match=r"unknown study or data set 'table4'.*table3"):
        main(["data", "fetch", "table4"])


def test_real_pinned_files_are_the_reference_copies(server, real_sources, real_data):
    configs = list_configs("table3")
    for pinned in (config.pinned for config in configs if config.pinned):
        for file in pinned.files:
            [path] = real_sources.glob(f"{Path(file.path).name}*")
            body = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            server.pages[f"/{pinned.repository}/{pinned.commit}/{file.path}"] = body
    *downloaded, wine = load_datasets(configs)
    assert (len(downloaded), wine.description.source) == (8, "scikit-learn")
    for data in downloaded:
        assert (data.description.source, data.description.differs) == ("pinned", False)
        reference = pd.read_parquet(real_data / f"{data.identity.name}.parquet")
        labels = reference.pop("class").astype(str).tolist()
        assert (data.columns, [data.classes[i] for i in data.labels]) == (list(reference), labels)
        # MFEAT's files have five significant digits.
        tolerance = 5e-5 if data.identity.name == "mfeat" else 0
        np.testing.assert_allclose(data.X, reference, rtol=tolerance, atol=tolerance)
