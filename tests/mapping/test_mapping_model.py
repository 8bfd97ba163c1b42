import json
import pickle
import re
import subprocess
import sys
from unittest import mock

import baseline
import numpy as np
import pandas as pd
import pytest
from deap import gp
from hypothesis import given
from hypothesis import strategies as st
from strategies import N_FEATURES, UNIT_SCALING, generate_mappings

import gpumap
from gpumap.mapping import Feature, Mapping, Scaling, Term, json_format, wrapping

X0, X1 = Feature(0), Feature(1)
# Zeros and ties reach protected division and `if`; 301 rows end in a partial tile.
ROWS = np.random.default_rng(0).choice([0, 0, 1, 0.5, -0.3, 0.77, 2.1], size=(301, N_FEATURES))
NAMED_MAPPING = Mapping(
    axes=(("sub", X0, "sub", Term(0), 0.25), ("div", "add", X0, 1.0, Term(0))),
    scaling=Scaling((0.0, 10.0, 5.0), (2.0, 30.0, 5.0)),
    column_names=("length", "mass (g)", "unused"),
    terms=(("relu", X1),),
)
VERSION_1 = """{
  "format": "gpumap-mapping",
  "version": 1,
  "column_names": ["length", "mass (g)", "unused"],
  "minimum": [0.0, 10.0, 5.0],
  "maximum": [2.0, 30.0, 5.0],
  "terms": [["relu", "x1"]],
  "axes": [["sub", "x0", "sub", "t0", 0.25], ["div", "add", "x0", 1.0, "t0"]]
}"""


@given(generate_mappings())
def test_transform_agrees_with_deap(mapping):
    expected = baseline.evaluate_trees(
        mapping.to_deap(),
        baseline.build_primitive_set(N_FEATURES, baseline.OPTIONAL_PRIMITIVES),
        list(ROWS.T),
    )
    np.testing.assert_allclose(mapping.transform(ROWS), expected, rtol=1e-9, atol=1e-12)


@given(generate_mappings(), st.integers(0, len(ROWS) - 1))
def test_a_row_does_not_depend_on_its_batch(mapping, row):
    batch_result = mapping.transform(np.tile(ROWS, (15, 1)))[-len(ROWS) :]
    np.testing.assert_array_equal(mapping.transform(ROWS[row : row + 1])[0], batch_result[row])


@given(generate_mappings())
def test_deap_round_trip(mapping):
    trees = mapping.to_deap()
    np.testing.assert_array_equal(
        Mapping.from_deap(trees, UNIT_SCALING).transform(ROWS), mapping.transform(ROWS)
    )
    with np.errstate(all="ignore"):
        first = gp.compile(trees[0], mapping.primitive_set())(*ROWS.T)
    np.testing.assert_allclose(mapping.transform(ROWS)[:, 0], first, rtol=1e-9, atol=1e-12)


def test_sigmoid_is_accurate_everywhere():
    x = np.concatenate([np.linspace(-700, 700, 20001), np.linspace(-3, 3, 2001)])
    sigmoid = Mapping((("sigmoid", X0),), Scaling((0.0,), (1.0,)))
    np.testing.assert_allclose(sigmoid.transform(x[:, None])[:, 0], 1 / (1 + np.exp(-x)), 1e-15)
    assert sigmoid.transform([[-1e300], [0], [1e300]]).ravel().tolist() == [0, 0.5, 1]


def test_scaling_neither_clips_nor_reads_a_constant_column():
    assert NAMED_MAPPING.scaling.apply(np.array([[4, 0, 9]], np.uint8)).tolist() == [
        [2.0, -0.5, 0.0]
    ]


def test_prints_names_terms_and_exact_brackets():
    assert str(NAMED_MAPPING).splitlines()[:3] == [
        'term1 = relu("mass (g)"\')',
        "dim1 = 0.5 * length - term1 + 0.25",
        "dim2 = (length' + 1) / term1",
    ]
    assert (NAMED_MAPPING.n_nodes, NAMED_MAPPING.features_used) == (12, ["length", "mass (g)"])


def test_long_formulas_are_indented_by_their_nesting(monkeypatch):
    monkeypatch.setattr(wrapping, "LINE_WIDTH", 40)
    inner = ("if_negative", X1, 1.0, 2.0)
    formula = ("add", "relu", "sum5", *[X0] * 5, "if_negative", "mul", X0, X1, 0.0, *inner)
    assert str(Mapping((formula,), NAMED_MAPPING.scaling, ("length", "a, (b", "c"))).splitlines()[
        :6
    ] == [
        "dim1 = relu(sum(length', length',",
        "                length', length',",
        "                length'))",
        "       + if(length' * \"a, (b\"' < 0,",
        "            0,",
        '            if("a, (b" < 10, 1, 2))',
    ]


@given(generate_mappings(names=('a + ")', "long_name" * 4, "é(", "x\\")))
def test_wrapping_changes_only_white_space(mapping):
    with mock.patch.object(wrapping, "LINE_WIDTH", 10**9):
        unwrapped = str(mapping)
    assert re.sub(r"\n +", " ", str(mapping)) == unwrapped


def test_frames_are_matched_by_name():
    frame = pd.DataFrame({"note": ["a", "b"], "mass (g)": [20, 10], "length": [1.0, 2.0]})
    assert NAMED_MAPPING.transform(frame).tolist() == [[0.25, 3.0], [1.25, 1.0]]
    assert NAMED_MAPPING.transform(frame[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.DataFrame({"length": [1]}), "missing columns.*mass"),
        (pd.DataFrame({"length": [1], "mass (g)": ["heavy"]}), "'mass .g.' is not all numbers"),
        (pd.DataFrame([[1, 2, 3]], columns=["length", "length", "mass (g)"]), "duplicate"),
        (np.ones((2, 2)), r"shape \(rows, 3\)"),
    ],
)
def test_invalid_input_is_named_in_the_error(rows, message):
    with pytest.raises(ValueError, match=message):
        NAMED_MAPPING.transform(rows)


@given(mapping=generate_mappings(names=("a", "é", '"', "x0")))
def test_save_and_pickle_round_trip(tmp_path, mapping):
    mapping.save(tmp_path / "mapping.json")
    assert gpumap.load(tmp_path / "mapping.json") == mapping == pickle.loads(pickle.dumps(mapping))


def test_only_a_saved_mapping_drops_its_unread_columns(tmp_path):
    (path := tmp_path / "mapping.json").write_text(VERSION_1)
    assert gpumap.load(path).scaling.minimum == (0, 10, 5)
    gpumap.load(path).save(path)
    assert [column["index"] for column in json.loads(path.read_text())["columns"]] == [0, 1]
    with pytest.raises(ValueError, match="dropped as unread"):
        Mapping(((Feature(2),),), gpumap.load(path).scaling)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"column_count": 1e12}, "column_count"),
        ({"columns": []}, "no numeric transform"),
        ({"indicators": [[0, 0]]}, "not a category"),
        ({"imputes_missing": True}, "median"),
        ({"index": 3}, "'index' must be an integer from 0 to 2"),
        ({"span": -1}, "span"),
        ({"upper_limit": 3}, "replacement"),
        ({"categories": ["1", "1.0"]}, "distinct"),
        ({"imputation": ["x2"]}, "no numeric transform"),
    ],
)
def test_invalid_version_2_files_are_rejected(tmp_path, change, message):
    document = json.loads(json_format.serialize_mapping(NAMED_MAPPING))
    (document if change.keys() <= document.keys() else document["columns"][0]).update(change)
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        gpumap.load(tmp_path / "bad.json")


def test_version_1_loads_without_importing_sklearn_or_umap(tmp_path):
    path = tmp_path / "mapping.json"
    path.write_text(VERSION_1)
    assert gpumap.load(path) == NAMED_MAPPING
    script = (
        "import sys, gpumap; print(gpumap.load(sys.argv[1]).transform([[1, 20, 0]]).tolist(), "
        "{'umap', 'sklearn', 'hydra', 'deap', 'pandas'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert output.strip() == "[[0.25, 3.0]] set()"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer"),
        ({"format": "other"}, "format"),
        ({"axes": []}, "at least one axis"),
        ({"axes": [["add", "x0"]]}, "lacks an input"),
        ({"axes": [["x0", "x1"]]}, "one expression"),
        ({"axes": [["__import__", "x0"]]}, "unknown operator"),
        ({"axes": [["x3"]]}, "not defined"),
        ({"terms": [["t0"]]}, "not defined"),
        ({"axes": [[float("nan")]]}, "constant nan"),
        ({"axes": [["relu"] * 101 + ["x0"]]}, "limit of 100"),
        ({"maximum": [2, 0, 5]}, "cannot be scaled"),
        ({"column_names": ["a", "a", "b"]}, "duplicate"),
    ],
)
def test_invalid_files_are_rejected(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(VERSION_1) | change))
    with pytest.raises(ValueError, match=message):
        gpumap.load(tmp_path / "bad.json")


@pytest.mark.parametrize(
    "content", ["", VERSION_1[:150], "[" * 100_000, " " * (json_format.MAX_BYTES + 1)], ids=len
)
def test_truncated_nested_and_oversized_files_are_rejected(tmp_path, content):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(ValueError, match=r"not JSON|limit"):
        gpumap.load(tmp_path / "bad.json")


def test_save_preserves_file_permissions(tmp_path):
    (path := tmp_path / "mapping.json").touch(mode=0o600)
    NAMED_MAPPING.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
