import pandas as pd
import pytest
from table_fixtures import format_csv, read_csv_content, read_file

from gpumap.analysis.options import ColumnOptions
from gpumap.tables.number_syntax import parse_number


def test_text_columns_do_not_determine_the_decimal_mark():
    table = pd.DataFrame({"a": [f"{n % 9 + 1}.342" for n in range(12)], "b": "x", "c": ""})
    table.loc[3, ["b", "c"]] = "1,2"
    assert (
        read_csv_content(format_csv(table), columns=ColumnOptions(features=["a"])).X[0, 0] == 1.342
    )
    with pytest.raises(ValueError, match="--decimal"):
        read_csv_content(format_csv(table.assign(b="1,2")), columns=ColumnOptions(features=["a"]))


def test_stored_workbook_numbers_are_not_reparsed():
    stored = [1.291, "NA", "2,5", *[1.001] * 9]
    pd.DataFrame({"a": stored, "b": [f"{n},5" for n in range(12)]}).to_excel("t.xlsx", index=False)
    for decimal in (None, ","):
        training = read_file("t.xlsx", ColumnOptions(missing="median"), decimal=decimal)
        assert training.X[[0, 2, 3]].tolist() == [[1.291, 0.5], [2.5, 2.5], [1.001, 3.5]]


def test_ambiguous_decimal_mark_requires_the_decimal_option():
    content = "a\tb\n" + "".join(f"{n + 1},250\t{n * n}\n" for n in range(12))
    with pytest.raises(ValueError, match=r"row 2, column a: '1,250'.*--decimal"):
        read_csv_content(content)
    assert [read_csv_content(content, decimal=mark).X[0, 0] for mark in ".,"] == [1250, 1.25]


def test_parse_number_formats():
    cells = ["1,234.5", "\u22122", "($3.50)", "12%", "1 000", "1e-3", "1,23", "3 kg", "1.2.3", "4-"]
    expected = [1234.5, -2, -3.5, 0.12, 1000, 0.001, None, None, None, -4]
    assert [parse_number(cell, ".") for cell in cells] == expected
