import numpy as np
import pandas as pd
import pytest
from table_fixtures import FEATURES, format_csv, write_file


def replace_mass_cell(frame, cell):
    return frame.assign(mass=frame.mass.astype(object).where(frame.index != 7, cell))


def format_with_summary_rows(frame, *summaries):
    return (
        format_csv(pd.concat([frame, frame[FEATURES].agg(list(summaries))])) + "Source: us,,,,,\n"
    )


def format_with_ditto_marks(frame, column, *rows):
    marked = frame[column].mask(frame.index.isin(rows), "DITTO")
    return format_csv(frame.assign(**{column: marked})).replace("DITTO", '"')


INVALID_TABLES = {
    "row 62 is the total, row 63 is the mean of": lambda frame: format_with_summary_rows(
        frame, "sum", "mean"
    ),
    "row 63 is the total": lambda frame: format_with_summary_rows(frame, "mean", "sum"),
    "row 5 opens a quote": lambda frame: format_with_ditto_marks(frame, "kind", 3, 8),
    "row 6 opens a quote": lambda frame: format_with_ditto_marks(frame, "seen", 4, 5),
    "row 62 has 3 fields": lambda frame: format_csv(frame) + "#1005,1,2\n",
    "row 62 has 7 fields, but the header in row 1 has 6": lambda frame: (
        format_csv(frame) + "1005,1,2,3,4,5,6\n"
    ),
    "row 62 has 1 field,": lambda frame: format_csv(frame.assign(id="#a" + frame.id)) + "#a7\n",
    "rows 1 and 3 could each be the header": lambda frame: format_csv(frame).replace(
        "kind\n", "kind\n\ntext,cm,mm,g,day,name\n"
    ),
    "the file is empty": lambda frame: "",
    "is empty": lambda frame: "\n \n",
    "too few rows: got 0": lambda frame: format_csv(frame[:0]),
    "too few rows: got 4": lambda frame: format_csv(frame[:4]),
    "every feature is constant": lambda frame: "a,b\n" + "2.5,7\n" * 20,
    "no feature column": lambda frame: format_csv(frame[["id", "seen"]]),
    "row 9, column mass: 'heavy' is not a number": lambda frame: format_csv(
        replace_mass_cell(frame, "heavy")
    ),
    "row 13, column mass: '<5'": lambda frame: (
        "Title\n"
        + format_csv(replace_mass_cell(frame, "<5")).replace("Gans\n", "Gans\n\n \n# c\n", 1)
    ),
    "row 9, column mass: '-inf' is infinite": lambda frame: format_csv(
        replace_mass_cell(frame, -np.inf)
    ),
    "duplicate column names: mass": lambda frame: format_csv(
        frame.rename(columns={"kind": "mass "})
    ),
    "row 62 has 2 fields, expected 6": lambda frame: format_csv(frame) + "1,2",
    "row 52 opens a quote": lambda frame: format_csv(frame).replace("02-20,Gans", '02-20,"Gans'),
    "row 62 is the total": lambda frame: format_csv(
        pd.concat([frame, frame[FEATURES].sum().to_frame().T])
    ),
    "is not utf-8 text": lambda frame: (
        format_csv(frame).replace("Gans", "Ga;\0ns", 1).encode("utf-8-sig")
    ),
    "--encoding": lambda frame: bytes(range(256)) * 9,
}


@pytest.mark.parametrize("expected_message", INVALID_TABLES)
def test_invalid_tables_are_rejected(bird_frame, run_failing_command, expected_message):
    content = INVALID_TABLES[expected_message](bird_frame)
    write_file("t.csv", content)
    assert expected_message in run_failing_command("fit", "t.csv", "--out", "map")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("t.csv --label colour", "missing columns, needed by --label: colour"),
        ("t.csv --features seen", "column seen cannot be a feature"),
        ("t.csv --id name", "needed by --id: name"),
        ("t.csv --method ucost --metric cosine", "--metric needs --method compact"),
        ("t.csv --features mass --label mass", "both a feature and label"),
        ("t.csv --encoding klingon", "unknown --encoding"),
        ("t.csv --encoding ascii", "pass --encoding"),
        ("t.csv --method ucost --max-nodes 9", "needs --method compact"),
        ("t.csv --out t.csv", "needs a writable directory"),
        ("embedding.csv --out .", "would overwrite"),
        ("none.csv", "No such file"),
        ("t.xlsx", "not a readable workbook"),
        ("t.parquet", "t.parquet: "),
    ],
)
def test_invalid_arguments_are_rejected(
    bird_frame, run_failing_command, arguments, expected_message
):
    for name in ("t.csv", "embedding.csv", "t.xlsx", "t.parquet"):
        bird_frame.to_csv(name, index=False)
    assert expected_message in run_failing_command("fit", "--out", "map", *arguments.split())
