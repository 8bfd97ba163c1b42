import datetime
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import gpumap
from gpumap.cli import main
from gpumap.mapping import Feature, Mapping, Scaling, json_format
from gpumap.tables.readers import delimited

MAPPING = Mapping(
    axes=(("add", Feature(0), Feature(1)), ("div", Feature(0), Feature(1))),
    scaling=Scaling((0.0, 0.0, 0.0), (10.0, 2.0, 1.0)),
    column_names=("length", "mass (g)", "unused"),
)
TRANSFORM_ARGUMENTS = ("transform", "m.json", "in.csv", "--out", "out.csv")
PASSTHROUGH_CELLS = [
    "007",
    "12345678901234567890",
    "01/02/2024",
    "NA",
    "",
    ' a, "b"\nc ',
    "-5",
    "1.50",
]


@pytest.fixture(autouse=True)
def save_mapping(change_to_tmp_path):
    MAPPING.save("m.json")


def read_output_as_text(path="out.csv"):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_numeric_feature_names_are_the_header_of_a_one_row_file():
    replace(MAPPING, column_names=("2000", "2005", "2010")).save("m.json")
    Path("in.csv").write_text("country,2005,2000\na,1,5\n")
    main(TRANSFORM_ARGUMENTS)
    assert read_output_as_text().to_dict("list") == {"dim1": ["1"], "dim2": ["1"], "country": ["a"]}


def test_matches_by_name_and_counts_incomplete_and_out_of_range_rows(capsys):
    Path("in.csv").write_text("Mass (g);dim1;length\n1,0;a;5\n?;b;5\n0;c;20\n")
    main(TRANSFORM_ARGUMENTS)
    assert read_output_as_text().to_dict("list") == {
        "dim1": ["1", "", "2"],
        "dim2": ["1", "", "1"],
        "dim1_input": ["a", "b", "c"],
    }
    stdout = capsys.readouterr().out
    assert "1 row with a missing value, left with empty" in stdout
    assert "1 row outside the training range" in stdout
    replace(MAPPING, medians=(1.0, 2.0, 0.0)).save("m.json")
    main(TRANSFORM_ARGUMENTS)
    assert read_output_as_text()["dim1"].tolist() == ["1", "1.5", "2"]


def test_row_with_only_a_null_coordinate_is_written():
    replace(MAPPING, axes=MAPPING.axes[:1]).save("m.json")
    Path("in.csv").write_text("length,mass (g)\n5,NA\n5,1\n")
    main(TRANSFORM_ARGUMENTS)
    assert read_output_as_text()["dim1"].tolist() == ["", "1"]


def test_passthrough_cells_are_unchanged_and_formulas_are_escaped():
    formulas = ["=1+1", "@SUM(A1)", "-1+1", "{=1}"]
    cells = pd.DataFrame(
        {"=note": PASSTHROUGH_CELLS + formulas, "length": 1, "mass (g)": 2, "unused": 3}
    )
    cells.to_csv("in.csv", index=False)
    for output_name in ("out.csv", "out.parquet", "out.xlsx"):
        main([*TRANSFORM_ARGUMENTS[:-1], output_name])
    escaped = ["'=1+1", "'@SUM(A1)", "'-1+1", "{=1}"]
    assert read_output_as_text().iloc[:, 2:].to_dict("list") == {
        "'=note": PASSTHROUGH_CELLS + escaped
    }
    assert pd.read_parquet("out.parquet")["=note"].tolist() == PASSTHROUGH_CELLS + formulas
    sheet = (
        CalamineWorkbook.from_path("out.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [row[2] for row in sheet] == ["=note", *PASSTHROUGH_CELLS, *formulas]


def test_typed_cells_keep_their_values():
    day = datetime.date(2024, 2, 1)
    row = {"id": 2**60 + 1, "day": day, "at": pd.Timestamp("2024-02-01 10:30"), "tags": [1, 2]}
    pd.DataFrame([row | {"length": 1, "mass (g)": 2}]).to_parquet("in.parquet")
    main(["transform", "m.json", "in.parquet", "--out", "out.csv"])
    assert read_output_as_text().iloc[0, 2:].tolist() == list(map(str, row.values()))
    main(["transform", "m.json", "in.parquet", "--out", "out.xlsx"])
    sheet = (
        CalamineWorkbook.from_path("out.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert sheet[1][2:] == [str(row["id"]), day, row["at"], "[1, 2]"]


def test_periods_intervals_and_durations_are_written_as_pandas_prints_them():
    cells = {
        "month": [pd.Period("2024-01"), None],
        "band": [pd.Interval(0.5, 2.0), None],
        "wait": [pd.Timedelta(hours=3), None],
    }
    pd.DataFrame(cells | {"length": 1, "mass (g)": 2}).to_parquet("in.parquet")
    # A new process, in which pandas has not yet registered its types.
    command = "transform m.json in.parquet --out out.csv"
    code = f"from gpumap.cli import main; main({command.split()})"
    subprocess.run([sys.executable, "-c", code], check=True)
    expected = [["2024-01", "(0.5, 2.0]", "0 days 03:00:00"], ["", "", ""]]
    assert read_output_as_text().iloc[:, 2:].to_numpy().tolist() == expected


def test_batches_are_concatenated_and_a_late_error_preserves_the_output(
    monkeypatch, run_failing_command
):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 4096)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"length": rng.random(2000), "mass (g)": rng.random(2000), "note": "a"})
    table.loc[1900, "note"] = "café au lait"
    table.to_csv("in.csv", index=False, encoding="cp1252")
    main(TRANSFORM_ARGUMENTS)
    output = pd.read_csv("out.csv", dtype=str)
    np.testing.assert_array_equal(output[["dim1", "dim2"]].map(float), MAPPING.transform(table))
    assert output["note"].equals(table["note"])
    with Path("in.csv").open("a") as stream:
        stream.write("1,heavy,b\n")
    assert "row 2002, column \"mass (g)\": 'heavy'" in run_failing_command(*TRANSFORM_ARGUMENTS)


@pytest.mark.parametrize(
    ("content", "output_name", "expected_message"),
    [
        ("length,x\n1,2\n", "out.csv", 'missing columns, needed by the formulas: "mass (g)"'),
        ("length,mass (g)\n", "out.csv", "no rows"),
        ("length,mass (g)\n1,1e999\n", "out.xlsx", "is infinite"),
        ("length,mass (g)\n1,2\n", "in.csv", "would overwrite"),
        ("length,mass (g)\n1,2\n", "out.doc", "must end in"),
        ("length,mass (g)\n1,2\n", "none/out.csv", "none/out.csv"),
    ],
)
def test_invalid_input_is_rejected(run_failing_command, content, output_name, expected_message):
    Path("in.csv").write_text(content)
    assert expected_message in run_failing_command(*TRANSFORM_ARGUMENTS[:-1], output_name)


def test_export_prints_each_language_and_rejects_a_truncated_mapping(capsys, run_failing_command):
    for language in ("python", "sql", "latex", "dot"):
        main(["export", "m.json", "--to", language])
        assert capsys.readouterr().out == getattr(MAPPING, f"to_{language}")()
    Path("m.json").write_bytes(json_format.serialize_mapping(MAPPING)[:99])
    assert "truncated" in run_failing_command("export", "m.json", "--to", "sql")


def test_transform_and_export_import_no_slow_modules():
    Path("in.csv").write_text("length,mass (g)\n1,2\n")
    script = (
        f"import sys; from gpumap.cli import main; main({TRANSFORM_ARGUMENTS}); "
        "main(['export', 'm.json', '--to', 'python']); "
        "print({'umap', 'sklearn', 'hydra', 'sympy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


_VALID_JSON = json_format.serialize_mapping(
    replace(MAPPING, medians=(1.0, 1.0, 1.0), terms=((0.5,),))
)
_TOKENS = st.sampled_from(["x0", "x9", "t0", "t1", "add", "relu", "\ud800", "", 10**400, 1e308])
_VALUES = st.recursive(
    _TOKENS | st.none() | st.booleans() | st.floats(), lambda inner: st.lists(inner, max_size=3)
)


@st.composite
def generate_corrupt_mapping(draw):
    if draw(st.booleans()):
        start = draw(st.integers(0, len(_VALID_JSON)))
        return (
            _VALID_JSON[:start]
            + draw(st.binary(max_size=3))
            + _VALID_JSON[start + draw(st.integers(0, 9)) :]
        )
    document = container = json.loads(_VALID_JSON)
    key = draw(st.sampled_from(list(document)))
    while isinstance(container[key], list) and container[key] and draw(st.booleans()):
        container, key = container[key], draw(st.integers(0, len(container[key]) - 1))
    container[key] = draw(_VALUES)
    return json.dumps(document).encode()


@settings(max_examples=300)
@given(generate_corrupt_mapping())
def test_corrupt_mapping_is_rejected_or_usable(content):
    Path("m.json").write_bytes(content)
    try:
        mapping = gpumap.load("m.json")
    except ValueError as error:
        assert str(error).startswith("m.json is not a usable mapping: ")
    else:
        assert mapping.transform(np.ones((2, mapping.n_features))).shape == (2, len(mapping.axes))
        assert all("dim1" in text for text in (str(mapping), mapping.to_sql(), mapping.to_dot()))
        compile(mapping.to_python(), "export", "exec")
