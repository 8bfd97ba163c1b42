import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from gpumap.analysis import fitting
from gpumap.cli import main
from gpumap.mapping import Feature, Mapping, Scaling

MAPPING = Mapping(
    ((Feature(0),), (Feature(1),)), Scaling((0.0, 0.0), (7.0, 7.0)), column_names=("a", "b")
)
TRANSFORM_ARGUMENTS = ("transform", "m.json", "in.csv", "--out")
SUFFIXES = ["csv", "tsv", "xlsx", "parquet"]


@pytest.fixture(autouse=True)
def write_inputs(change_to_tmp_path):
    MAPPING.save("m.json")
    Path("in.csv").write_text('a,b,"my ""note"""\n1,2,"x,\n""y"""\nNA,2,\n1e-9,1e30,z\n')


def write_table(frame, path):
    if path.endswith("xlsx"):
        frame.to_excel(path, index=False, engine="xlsxwriter")
    elif path.endswith("parquet"):
        frame.to_parquet(path)
    else:
        frame.to_csv(path, index=False, sep="\t" if path.endswith("tsv") else ",")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("names", [["x", "y"], ["dim1", "y"], ["dim1", "dim2"]])
def test_an_unrelated_table_requires_the_overwrite_option(run_failing_command, suffix, names):
    path = f"out.{suffix}"
    write_table(pd.DataFrame([[1 / 7, 2 / 7]], columns=names), path)
    assert "--overwrite" in run_failing_command(*TRANSFORM_ARGUMENTS, path)
    main([*TRANSFORM_ARGUMENTS, path, "--overwrite"])
    main([*TRANSFORM_ARGUMENTS, path])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_own_output_is_replaced_even_with_other_columns(suffix):
    path = Path(f"out.{suffix}")
    path.touch()
    main([*TRANSFORM_ARGUMENTS, str(path)])
    earlier_content = path.read_bytes()
    replace(MAPPING, axes=MAPPING.axes[:1]).save("m.json")
    Path("in.csv").write_text("a,b\n7,0\nNA,0\n")
    main([*TRANSFORM_ARGUMENTS, str(path)])
    main([*TRANSFORM_ARGUMENTS, str(path)])
    assert path.read_bytes() != earlier_content


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_of_another_format_is_rejected(run_failing_command, suffix):
    Path(f"out.{suffix}").write_bytes(b"\xff\x00 notes")
    assert "--overwrite" in run_failing_command(*TRANSFORM_ARGUMENTS, f"out.{suffix}")


@pytest.mark.parametrize(
    "content",
    [
        '"dim1","dim2","cluster"\n0.142857142857143,0.285714285714286,1\n',  # R's write.csv
        '"dim1","width"\n0.14285714285714285,4\n',
        '"dim1","dim2"\n0.14285714285714285,1\nchecked on Monday\n',
    ],
)
def test_a_similar_or_annotated_csv_is_rejected(run_failing_command, content):
    Path("out.csv").write_text(content)
    assert "--overwrite" in run_failing_command(*TRANSFORM_ARGUMENTS, "out.csv")


def test_an_output_workbook_with_an_added_sheet_is_rejected(run_failing_command):
    main([*TRANSFORM_ARGUMENTS, "out.xlsx"])
    with zipfile.ZipFile("out.xlsx", "a") as archive:
        archive.writestr("xl/worksheets/sheet2.xml", archive.read("xl/worksheets/sheet1.xml"))
    assert "--overwrite" in run_failing_command(*TRANSFORM_ARGUMENTS, "out.xlsx")


def test_an_input_is_never_replaced(run_failing_command):
    Path("embedding.csv").symlink_to("in.csv")
    assert "would overwrite" in run_failing_command(
        *TRANSFORM_ARGUMENTS, "embedding.csv", "--overwrite"
    )
    assert "would overwrite" in run_failing_command("fit", "in.csv", "--out", ".", "--overwrite")


@pytest.mark.parametrize("name", [*fitting.OUTPUT_FILE_NAMES, "front/5-nodes.json"])
def test_fit_rejects_an_unrelated_file_before_reading_its_input(run_failing_command, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text('{"dim1": 1}')
    assert f"{name} exists" in run_failing_command("fit", "in.csv", "--out", ".")
    assert "too few rows" in run_failing_command("fit", "in.csv", "--out", ".", "--overwrite")
