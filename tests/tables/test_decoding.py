from pathlib import Path

import pytest
from table_fixtures import FEATURES, format_csv, read_csv_content, write_file

from gpumap.tables.readers import decoding


@pytest.mark.parametrize(
    "encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize(
    "names",
    [
        ["año", "temp (°C)", "preis €"],
        ["Città", "b", "c"],
        ["Côté", "Noël1", "Zoë"],
        ["prix à payer", "b", "c"],
        ["BMI", "µg", "m²"],
    ],
)
def test_unicode_and_cp1252_are_detected(bird_frame, encoding, names):
    content = format_csv(bird_frame[FEATURES], header=names).encode(encoding)
    assert read_csv_content(content).feature_names == names


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1254", ["yaş", "b", "c"]),
        ("cp1250", ["długość", "szerokość", "wysokość"]),
        ("cp1251", ["длина", "ширина", "масса"]),
        ("cp932", ["長さ", "幅", "重さ"]),
    ],
)
def test_encoding_option_selects_other_code_pages(bird_frame, encoding, names):
    content = format_csv(bird_frame[FEATURES], header=names).encode(encoding)
    assert read_csv_content(content, encoding=encoding).feature_names == names


@pytest.mark.parametrize("first_note", ["hello", "\x1b[1mhello"])
def test_text_after_an_ascii_prefix_must_be_utf8(bird_frame, monkeypatch, first_note):
    monkeypatch.setattr(decoding, "MAX_DETECTION_BYTES", 256)
    notes = [first_note, *(f"hello {index}" for index in range(58)), "café"]
    content = format_csv(bird_frame[["mass"]].assign(note=notes))
    assert read_csv_content(content).passthrough.cells["note"].to_pylist() == notes
    with pytest.raises(ValueError, match="not valid utf-8; pass --encoding"):
        read_csv_content(content.encode("cp1252"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("limit", range(400, 404))
def test_detection_limit_may_split_a_character(monkeypatch, encoding, limit):
    monkeypatch.setattr(decoding, "MAX_DETECTION_BYTES", limit)
    header = "a,b\n" + "1.5,x\n" * 20
    write_file("t.csv", (header + "€" * 500).encode(encoding))
    assert decoding.detect_encoding(Path("t.csv")) == encoding


def test_control_character_can_be_the_separator(bird_frame):
    content = format_csv(bird_frame[["wing span", "mass"]], sep="\x01")
    assert read_csv_content(content, sep="\x01").feature_names == ["wing span", "mass"]
