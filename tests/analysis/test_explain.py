import json
from pathlib import Path

import pytest
from customer_mapping import MAPPING, generate_customers

from gpumap.cli import main

CUSTOMERS = generate_customers()
COMMAND = ["explain", "mapping.json", "t.csv"]


@pytest.fixture(autouse=True)
def write_inputs(change_to_tmp_path):
    MAPPING.save("mapping.json")
    CUSTOMERS.assign(band=(CUSTOMERS["year"] >= 2015) * 8 + 2).to_csv("t.csv", index=False)


def read_json_output(capsys, *options):
    main([*COMMAND, "--json", *options])
    return json.loads(capsys.readouterr().out)


def test_islands_match_the_library(capsys):
    expected = MAPPING.explain_groups(CUSTOMERS)
    assert read_json_output(capsys)["groups"] == expected.to_dict("records")
    main(COMMAND)
    assert expected["rule"][0] in capsys.readouterr().out


def test_rows_are_numbered_as_in_a_spreadsheet(capsys):
    expected = MAPPING.explain_row(CUSTOMERS.iloc[0])
    assert expected.to_dict().items() <= read_json_output(capsys, "--row", "2").items()
    Path("t.csv").write_text("Customers\n\n" + CUSTOMERS.to_csv(index=False, sep=";", decimal=","))
    main([*COMMAND, "--row", "4"])
    assert str(expected) in capsys.readouterr().out


def test_groups_come_from_a_column(capsys):
    groups = read_json_output(capsys, "--by", "Band")["groups"]
    assert [(g["group"], g["rule"]) for g in groups] == [
        ("2", "year < 2015"),
        ("10", "year >= 2015"),
    ]


def test_rules_name_columns_as_the_file_does(capsys):
    CUSTOMERS.rename(columns=str.upper).to_csv("t.csv", index=False)
    assert "LENGTH" in read_json_output(capsys)["groups"][0]["rule"]


def test_a_mapping_without_imputation_skips_incomplete_rows(capsys, run_failing_command):
    MAPPING.drop_imputation().save("mapping.json")
    CUSTOMERS.assign(length=CUSTOMERS["length"][1:]).to_csv("t.csv", index=False)
    assert read_json_output(capsys)["skipped_row_count"] == 1
    assert "length is missing" in run_failing_command(*COMMAND, "--row", "2")


def test_only_its_own_output_is_replaced(run_failing_command):
    for row in ("2", "3"):
        main([*COMMAND, "--row", row, "--out", "row.json"])
    assert json.loads(Path("row.json").read_text())["row"] == 3
    Path("notes.json").write_text("{}")
    assert "--overwrite" in run_failing_command(*COMMAND, "--out", "notes.json")
    assert "would overwrite" in run_failing_command(
        *COMMAND, "--out", "mapping.json", "--overwrite"
    )


def test_an_absent_row_or_column_is_named(run_failing_command):
    assert "rows 2 to 301" in run_failing_command(*COMMAND, "--row", "1")
    assert "needed by --by: nope" in run_failing_command(*COMMAND, "--by", "nope")
