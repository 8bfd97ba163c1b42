from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from table_fixtures import FEATURES, format_csv, read_csv_content

from gpumap.analysis.options import ColumnOptions
from gpumap.analysis.training import read_training_data
from gpumap.tables.labels import find_label_copies, parse_labels
from gpumap.tables.source import Source


def test_label_encoding_is_a_feature_only_if_selected(bird_frame):
    bird_frame.assign(target=bird_frame.kind.factorize()[0]).to_csv(
        path := Path("t.csv"), index=False
    )
    training = read_training_data(Source(path), ColumnOptions(label="kind"))
    assert training.feature_names == ["Größe", "wing span", "mass"]
    assert "target (copy of the label)" in training.messages[2]
    options = ColumnOptions(label="kind", features=["mass,target"])
    assert read_training_data(Source(path), options).feature_names == ["mass", "target"]


@pytest.mark.parametrize(
    ("cells", "values", "is_copy"),
    [
        (["a", "b"] * 6, [1, -1] * 6, True),
        (["a", "b", "c"] * 4 + ["d"], [3, 1, 2] * 4 + [np.nan], True),
        (["0.1", "0.7"] * 6, np.float32([0.1, 0.7] * 6), True),
        ([f"{i},5" for i in range(12)], np.arange(12) + 0.5, True),
        (["a", "b"] * 6, [0, 37.5] * 6, True),
        (["a", "b", "c"] * 4, [0, 1, 1] * 4, False),
        (["a", "b"] * 6 + [""] * 20, [0, 1] * 16, False),
        (list("abcdefghijkl"), range(12), False),
        ([""] * 12, range(12), False),
    ],
)
def test_label_copies_are_distinguished_from_features(cells, values, is_copy):
    assert bool(list(find_label_copies({"x": np.array(values, float)}, cells))) == is_copy


@pytest.mark.parametrize(
    ("name", "values_by_class", "is_copy"),
    [
        ("latin", ["Larus", "Anas", "Anser", "Cygnus"], True),
        ("x", [17, 4, 230, 9], True),
        ("family", ["gull", "duck", "duck", "duck"], True),
        ("mark", ["x", None, None, None], False),
        ("is_gull", [1, None, None, None], True),
        ("swan_flag", [0, 0, 0, 1], True),
        ("kind_group", [1, 1, 2, 3], True),
        ("dives", [0, 1, 0, 0], False),
        ("dives", ["no", "yes", "yes", "no"], False),
        ("eggs", [3, 9, 5, 5], False),
    ],
)
def test_columns_that_the_label_determines(name, values_by_class, is_copy):
    dtype = object if isinstance(values_by_class[0], str) else float
    features = {name: np.array(values_by_class * 15, dtype)}
    cells = ["gull", "duck", "goose", "swan"] * 15
    assert bool(list(find_label_copies(features, cells, "kind"))) == is_copy


def test_indicators_and_subclasses_are_copies_but_measurements_are_not(bird_frame):
    codes = np.arange(60) % 3
    table = bird_frame.assign(
        f1=codes == 0,
        f2=np.where(codes == 1, "yes", "no"),
        breed=[f"b{index % 6}" for index in range(60)],
        site=[f"s{index % 4}" for index in range(60)],
        height=10 * codes + np.arange(60) % 4,
    )
    training = read_csv_content(format_csv(table), ColumnOptions(label="kind"))
    assert training.feature_names == [*FEATURES, "site", "height"]


@pytest.mark.parametrize(
    ("others", "is_class"),
    [
        (["EU", "APAC"], True),
        (["Asia", ""], True),
        (["male", "female"], False),
        (["1", "2"], False),
        (["YES", "NO"], False),
    ],
)
def test_na_is_a_class_among_codes(others, is_class):
    assert parse_labels(pa.chunked_array([["NA", *others] * 5]))[0] == "NA" * is_class
