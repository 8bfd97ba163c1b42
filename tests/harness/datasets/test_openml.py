"""OpenML downloads from a loopback server, parsed by the real client."""

import numpy as np
import pandas as pd
import pytest
from builders import list_configs, load_configs
from loopback import send_status, stall_body

from gpumap.harness.datasets.loading import load_datasets
from gpumap.harness.errors import HarnessError

ARFF = b"""@relation toy
@attribute size {0,5,7}
@attribute class {9,10}
@attribute age numeric
@data
7,10,1.5
0,9,?
5,9,200
"""
TOY = [{"name": "toy", "openml": {"id": 1}, "drop_incomplete": True}]


def list_shipped_configs(name):
    return list_configs("smoke", f"datasets=[{name}]")


def test_a_download_is_cleaned_and_cached(publish_arff):
    pages = publish_arff(1, ARFF)
    for _ in range(2):
        [data] = load_configs(TOY)
        assert data.X.tolist() == [[7, 1.5], [5, 200]]
        assert (data.columns, data.labels.tolist()) == (["size", "age"], [1, 0])
        pages.clear()


@pytest.mark.parametrize(("ignore", "columns"), [([], ["class", "age"]), (["class"], ["age"])])
def test_another_label_makes_class_a_feature(ignore, columns, publish_arff):
    publish_arff(1, ARFF)
    [data] = load_configs([TOY[0] | {"label": "size", "ignore": ignore}])
    assert (data.columns, data.classes) == (columns, ["5", "7"])


def test_a_corrupt_or_absent_download_is_refused(publish_arff):
    with pytest.raises(HarnessError, match="data/1: HTTP 404"):
        load_configs(TOY)
    publish_arff(1, ARFF)["/files/1"] = ARFF.replace(b"200", b"201")
    with pytest.raises(HarnessError, match="checksum mismatch"):
        load_configs(TOY)


@pytest.mark.parametrize("arff_response", [send_status(404), b"other content", stall_body])
def test_parquet_replaces_a_failed_arff_file(arff_response, publish_arff, server, monkeypatch):
    monkeypatch.setenv("GPUMAP_DATA_TIMEOUT", "0.5" if arff_response is stall_body else "30")
    pages = publish_arff(1, ARFF, parquet_url=f"{server.url}/1.pq", row_id_attribute="id")
    pages["/files/1"] = arff_response
    table = pd.DataFrame({"id": [1, 2], "size": [7, 5], "class": [10, 9], "age": [1.5, 200]})
    pages["/1.pq"] = table.to_parquet()
    [data] = load_configs(TOY)
    assert (data.columns, data.X.tolist()) == (["size", "age"], [[7, 1.5], [5, 200]])


def test_the_error_has_the_causes_of_both_formats(publish_arff, server):
    pages = publish_arff(1, ARFF, parquet_url=f"{server.url}/1.pq")
    pages |= {"/files/1": send_status(404), "/1.pq": b"not Parquet"}
    with pytest.raises(HarnessError, match=r"files/1: HTTP 404; cannot parse the \.pq file"):
        load_configs(TOY)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (b"<html>Log in</html>", "not a data set description"),
        (b"Log in", "not a data set description"),
        (send_status(412, b"<oml:message>Unknown dataset</oml:message>"), "Unknown dataset"),
    ],
)
def test_an_invalid_description_is_reported(response, message, publish_arff):
    publish_arff(1, ARFF)["/api/v1/xml/data/1"] = response
    with pytest.raises(HarnessError, match=message):
        load_configs(TOY)


def test_the_api_key_is_sent_and_never_printed(publish_arff, server, monkeypatch, capsys):
    monkeypatch.setattr("openml.config.apikey", "dummy-key")
    with pytest.raises(HarnessError) as status_error:
        load_configs([TOY[0] | {"openml": {"id": 2}}])
    assert server.requests == ["/api/v1/xml/data/2?api_key=dummy-key"]
    monkeypatch.setenv("GPUMAP_OPENML_SERVER", server.url)
    server.shutdown()
    server.server_close()
    with pytest.raises(HarnessError, match="cannot connect") as offline_error:
        load_configs(TOY)
    assert "dummy" not in f"{status_error.value}{offline_error.value}{capsys.readouterr()}"


def test_a_corrupt_cached_table_is_downloaded_again(publish_arff, tmp_path):
    publish_arff(1, ARFF)
    load_configs(TOY)
    [path] = (tmp_path / "GPUMAP_CACHE/data").glob("*.parquet")
    content = path.read_bytes()
    path.write_bytes(content.replace(b"age", b"agf"))  # still valid Parquet
    assert load_configs(TOY)[0].columns == ["size", "age"]
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "number", "file", "target"),
    [
        ("breast_cancer", 15, "breast-w", "Class"),
        ("ionosphere", 59, "ionosphere", "class"),
        ("segmentation", 36, "segment", "class"),
    ],
)
def test_real_files_give_the_reference_rows(
    name, number, file, target, publish_arff, real_arff, real_data
):
    publish_arff(number, (real_arff / f"{file}.arff").read_bytes(), target)
    [data] = load_datasets(list_shipped_configs(name))
    assert (data.description.source, data.description.differs) == ("openml", False)
    reference = pd.read_parquet(real_data / f"{name}.parquet")
    assert (data.columns, data.classes) == (list(reference)[:-1], sorted(set(reference["class"])))


def test_real_mfeat_views_join_to_the_reference(publish_arff, real_arff, real_data):
    files = {12: "factors", 16: "karhunen", 18: "morphological", 20: "pixel", 22: "zernike"}
    for number, file in files.items():
        publish_arff(number, (real_arff / f"mfeat-{file}.arff").read_bytes())
    # OpenML's Fourier view is not among the files, so it is rebuilt from the reference copy.
    reference = pd.read_parquet(real_data / "mfeat.parquet")
    fourier = reference.filter(regex="^fou|class")
    header = "".join(f"@attribute {name} numeric\n" for name in fourier)
    publish_arff(
        14, f"@relation f\n{header}@data\n{fourier.to_csv(header=False, index=False)}".encode()
    )
    [data] = load_datasets(list_shipped_configs("mfeat"))
    assert not data.description.differs
    assert data.columns == list(reference)[:-1]
    np.testing.assert_allclose(data.X, reference.iloc[:, :-1], atol=1e-6)
