"""Format-1 mappings, saved by commit 37778ec, open unchanged. Never regenerate the fixtures."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpumap

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "mappings.json").read_bytes())
COLUMN_NAMES = ["length", "body mass (g)", "größe", "sum"]


def load_mapping(name):
    return gpumap.load(FIXTURES / "mappings" / f"{name}.json")


def assert_matches_expected(mapping, expected):
    coordinates = mapping.transform(np.array(expected["rows"], dtype=float))
    np.testing.assert_allclose(coordinates, expected["coordinates"], rtol=1e-14)
    assert str(mapping).splitlines() == expected["text"]
    assert mapping.n_nodes == expected["n_nodes"]
    assert list(mapping.features_used) == expected["features_used"]
    assert (None if mapping.medians is None else list(mapping.medians)) == expected["medians"]


@pytest.mark.parametrize("name", EXPECTED)
def test_loaded_mapping_matches_the_release(name):
    assert_matches_expected(load_mapping(name), EXPECTED[name])


@pytest.mark.parametrize("name", EXPECTED)
def test_saving_a_loaded_mapping_loses_nothing(name, tmp_path):
    load_mapping(name).save(tmp_path / "mapping.json")
    assert_matches_expected(gpumap.load(tmp_path / "mapping.json"), EXPECTED[name])


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - {"unnamed_columns"}))
def test_data_frame_columns_are_matched_by_name(name):
    frame = pd.DataFrame(EXPECTED[name]["rows"], columns=COLUMN_NAMES, dtype=float)
    coordinates = load_mapping(name).transform(frame[COLUMN_NAMES[::-1]])
    np.testing.assert_allclose(coordinates, EXPECTED[name]["coordinates"], rtol=1e-14)
