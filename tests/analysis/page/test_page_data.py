from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from page_fixtures import (
    LENGTH,
    MASS,
    SITE,
    build_mappings,
    build_table,
    decode_array,
    read_page_data,
    render_test_page,
)
from scipy import sparse

import gpumap
from gpumap.analysis.overwrite import is_report_file
from gpumap.analysis.page import rendering, sizes
from gpumap.analysis.page.arrays import encode_array
from gpumap.analysis.page.columns import read_label
from gpumap.mapping import Feature, Mapping, Scaling

FRAME = build_table(60)
_, MAPPING = build_mappings(FRAME)


def write_and_read_report(*arguments, **options):
    gpumap.write_report(*arguments, "page.html", **options)
    assert is_report_file(Path("page.html"))
    return read_page_data(Path("page.html").read_text("utf-8"))


def get_column_names(data):
    return [column["name"] for column in data["columns"]]


@pytest.mark.parametrize(
    ("values", "expected_type"),
    [
        ([39.1, np.nan, 46.7], "u1"),
        ([0, 255], "u2"),
        ([-1e6, 0.01], "u4"),
        (np.float32([0.1, 1 / 3]), "f4"),
        ([0.1, 1 / 3, 1e300], "f8"),
        ([np.nan], "u1"),
    ],
)
def test_arrays_are_encoded_exactly_in_the_smallest_type(values, expected_type):
    encoded = encode_array(values)
    assert encoded["type"] == expected_type
    np.testing.assert_array_equal(decode_array(encoded), values)


@pytest.mark.parametrize(
    ("name", "values", "is_continuous"),
    [
        ("flipper_length", np.arange(400) % 55 + 172, True),
        ("tenure", np.arange(400) ** 2 // 4000, True),
        ("score", np.arange(400) % 30 / 4, True),
        ("y", np.arange(400) % 40, False),
        ("cell type", np.arange(400) ** 2 // 4000 + 100, False),
        ("stage", np.arange(400) % 4 + 1, False),
    ],
)
def test_a_numeric_label_is_a_measurement_or_classes(name, values, is_continuous):
    assert (read_label(name, list(map(str, values))).levels is None) == is_continuous


def test_columns_and_contributions_keep_to_the_size_limit(monkeypatch):
    monkeypatch.setattr(rendering, "MAX_PAGE_SIZE", 2_600_000)
    monkeypatch.setattr(sizes, "_MAX_DEFAULT_EXPLANATION_SIZE", 8000)
    frame = build_table(600)
    html = render_test_page(frame)
    assert "exceed its size limit" not in html
    data = read_page_data(html)
    features = data["sizes"][1]["contributions"]["features"]
    assert [feature["name"] for feature in features] == [LENGTH, None]
    rows = decode_array(data["rowNumbers"]).astype(int)
    expected = MAPPING.compute_contributions(frame).values[rows, 0, 1:].sum(axis=1)
    np.testing.assert_allclose(decode_array(features[1]["axes"][0]), expected, rtol=1e-3)

    noise = pd.DataFrame(np.random.default_rng(0).random((60, 1300))).add_prefix("gene")
    names = get_column_names(write_and_read_report(MAPPING, noise.join(FRAME)))
    assert set(names[:3]) == {LENGTH, MASS, SITE}
    assert 100 < len(names) < 1300
    assert Path("page.html").stat().st_size <= rendering.MAX_PAGE_SIZE
    assert "exceed its size limit" in Path("page.html").read_text("utf-8")


def test_a_map_of_one_island_has_no_groups():
    small_mapping, _ = build_mappings(FRAME)
    rows = FRAME[FRAME[LENGTH] < 40][:9].assign(**{LENGTH: 35.0, MASS: 4000.0})
    assert write_and_read_report(small_mapping, rows)["groups"] == []


def test_write_report_holds_identifiers_and_text_only_on_request():
    table = FRAME.assign(
        customer_id=np.arange(60) * 7 + 90_001,
        note=[f"secret {index}" for index in range(60)],
        region=["north", "south"] * 30,
    ).set_index(pd.Index([f"secret-key{index}" for index in range(60)]))
    table.iloc[3, 0] = np.nan
    data = write_and_read_report(MAPPING, table, labels="note")
    html = Path("page.html").read_text("utf-8")
    assert "secret " not in html and "secret-" not in html
    assert "1 row without coordinates" in html
    assert set(get_column_names(data)) == {*FRAME, "region"}
    assert decode_array(data["rowNumbers"]).tolist() == [0, 1, 2, *range(4, 60)]
    data = write_and_read_report(MAPPING, table, labels=table["region"], identifiers=table.index)
    assert data["identifiers"]["values"][3] == "secret-key4"
    assert (data["columns"][0]["name"], get_column_names(data).count("region")) == ("region", 1)


@pytest.mark.parametrize("convert", [np.ndarray.tolist, sparse.coo_matrix, pd.DataFrame])
def test_write_report_takes_unnamed_columns(convert):
    X = np.random.default_rng(0).random((30, 3))
    mapping = Mapping(((Feature(2),), (Feature(0),)), Scaling((0.0,) * 3, (1.0,) * 3))
    data = write_and_read_report(mapping, convert(X), labels=[0, 1] * 15)
    assert sorted(get_column_names(data)) == ["label", "x0", "x1", "x2"]
    np.testing.assert_array_equal(decode_array(data["sizes"][0]["axes"][0]), X[:, 2])


def test_free_text_in_an_array_is_left_out():
    X = FRAME.assign(age=[f"secret {index}" for index in range(60)]).to_numpy()
    assert set(get_column_names(write_and_read_report(MAPPING, X))) == {LENGTH, MASS, SITE}


def test_write_report_offers_the_front_of_an_estimator():
    X = FRAME[[LENGTH, MASS, SITE]]
    estimator = gpumap.CompactGPUMAP(max_nodes=10, random_state=0, verbose=False)
    estimator.fit(X, embedding=MAPPING.transform(FRAME))
    data = write_and_read_report(estimator, FRAME)
    for size, mapping in zip(data["sizes"], estimator.front_["mapping"], strict=True):
        assert (size["text"], size["isDefault"]) == (str(mapping), mapping is estimator.mapping_)
        coordinates = np.column_stack([decode_array(axis) for axis in size["axes"]])
        np.testing.assert_allclose(coordinates, mapping.transform(X), atol=1e-4)


def test_write_report_names_an_invalid_argument():
    with pytest.raises(TypeError, match=r"model must be .* got str"):
        gpumap.write_report("mapping.json", FRAME, "page.html")
    with pytest.raises(ValueError, match=r"labels must have .*\(60,\), got \(2,\)"):
        gpumap.write_report(MAPPING, FRAME, "page.html", [1, 2])
    with pytest.raises(ValueError, match="2 rows with coordinates, got 0 of 60"):
        gpumap.write_report(MAPPING, FRAME.assign(**{MASS: np.nan}), "page.html")
    assert not Path("page.html").exists()
