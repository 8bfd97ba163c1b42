import numpy as np
import pandas as pd
import pytest
from table_fixtures import FEATURES, format_csv, read_csv_content, read_file


def format_german_csv(frame):
    return format_csv(frame, sep=";", decimal=",", lineterminator="\r\n")


def assert_matches_frame(training, bird_frame):
    assert training.feature_names == FEATURES
    np.testing.assert_array_equal(training.X, bird_frame[FEATURES])
    assert training.passthrough.cells.to_pydict() == bird_frame.drop(columns=FEATURES).to_dict(
        "list"
    )


SERIALIZERS = {
    "clean": format_csv,
    "tabs": lambda frame: format_csv(frame, sep="\t"),
    "decimal commas": format_german_csv,
    "quoted decimal commas": lambda frame: format_csv(frame, decimal=","),
    "BOM": lambda frame: format_csv(frame).encode("utf-8-sig"),
    "Windows": lambda frame: format_german_csv(frame).encode("cp1252"),
    "UTF-16": lambda frame: format_csv(frame, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "old Mac line ends": lambda frame: format_csv(frame, lineterminator="\r"),
    "title": lambda frame: "Birds, seen in 2024\n\n" + format_german_csv(frame),
    "padded title": lambda frame: '"Birds\nof 2024",,,,,\nBy:,me,,,,\n,,,,,\n' + format_csv(frame),
    "comments": lambda frame: (
        "# birds\n" + format_csv(frame).replace("Gans\n", "Gans\n# checked\n", 1)
    ),
    "sep line": lambda frame: "sep=;\n" + format_german_csv(frame),
    "empty rows": lambda frame: format_csv(frame).replace("Gans\n", "Gans\n\n,,,,,\n  \n"),
    "padded names": lambda frame: format_csv(frame.rename(columns=" {} ".format)),
    "trailing separators": lambda frame: format_csv(frame, lineterminator=",\n"),
    "thousands": lambda frame: format_csv(frame.assign(mass=frame.mass.map("{:,}".format))),
    "thousands embedding": lambda frame: format_german_csv(
        frame.assign(mass=frame.mass.map("{:_}".format))
    ).replace("_", "."),
}


@pytest.mark.parametrize("serialize", SERIALIZERS.values(), ids=SERIALIZERS)
def test_csv_variants_give_the_same_table(bird_frame, serialize):
    assert_matches_frame(read_csv_content(serialize(bird_frame)), bird_frame)


def test_parquet_and_workbooks_give_the_same_table(bird_frame):
    bird_frame.astype({"kind": "category"}).to_parquet("t.parquet")
    assert_matches_frame(read_file("t.parquet"), bird_frame)
    with pd.ExcelWriter("t.xlsx") as workbook:
        pd.DataFrame({"About": ["Birds"]}).to_excel(workbook, sheet_name="Cover")
        bird_frame.to_excel(workbook, sheet_name="Data", index=False, startrow=3, startcol=1)
        workbook.sheets["Data"].write(0, 0, "Birds of 2024")
    assert_matches_frame(read_file("t.xlsx"), bird_frame)
    with pd.ExcelWriter("t.xlsx") as workbook:
        bird_frame[:20].to_excel(workbook, sheet_name="May", index=False)
        bird_frame.to_excel(workbook, sheet_name="June", index=False)
    with pytest.raises(ValueError, match="--sheet: May, June"):
        read_file("t.xlsx")
    assert_matches_frame(read_file("t.xlsx", sheet="June"), bird_frame)
