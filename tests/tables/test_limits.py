import gzip
import struct
from zipfile import ZipFile

import numpy as np
import pytest
from table_fixtures import FEATURES, format_csv, read_csv_content, read_file, write_file
from xlsxwriter import Workbook

from gpumap.tables import limits
from gpumap.tables.readers import workbook


def write_workbook(frame, write_last_cell):
    with Workbook("t.xlsx") as workbook:
        sheet = workbook.add_worksheet("Data")
        for index, row in enumerate([FEATURES, *frame[FEATURES].to_numpy().tolist()]):
            sheet.write_row(index, 0, row)
        write_last_cell(sheet, workbook.add_format({"bold": True}))


def test_stray_workbook_cell_is_refused_but_a_stray_format_is_not(bird_frame):
    write_workbook(bird_frame, lambda sheet, _: sheet.write("Z1048576", "x"))
    with pytest.raises(ValueError, match="row 1,048,576 and column 26, but at most 184 cells"):
        read_file("t.xlsx")
    write_workbook(bird_frame, lambda sheet, bold: sheet.write_blank("Z1048576", None, bold))
    assert read_file("t.xlsx").X.shape == (60, 3)


def write_ods(rows, has_stray_value):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    xml = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    xml += (
        f'<table:table-row table:number-rows-repeated="{2**20 - 1 - len(rows)}">'
        '<table:table-cell table:number-columns-repeated="1024"/></table:table-row>'
        '<table:table-row><table:table-cell table:number-columns-repeated="25"/>'
        f"{cell(1) * has_stray_value}</table:table-row>"
    )
    with ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Data">{xml}</table:table>')
    return "t.ods"


def write_xlsb(rows, has_stray_value):
    def encode_record(record_type, data=b""):
        prefix = [record_type] if record_type < 128 else [record_type | 128, 1]
        return bytes([*prefix, len(data)]) + data

    def encode_row(index, cells):
        records = (encode_record(5, struct.pack("<IId", column, 0, x)) for column, x in cells)
        return encode_record(0, struct.pack("<I13x", index)) + b"".join(records)

    strings = (struct.pack("<I", 4) + text.encode("utf-16-le") for text in ("rId1", "Data"))
    book = (
        encode_record(156, bytes(8) + b"".join(strings)) + encode_record(144) + encode_record(157)
    )
    sheet = encode_record(148, struct.pack("<4I", 0, 2**20 - 1, 0, 25)) + encode_record(145)
    sheet += b"".join(encode_row(index, enumerate(row)) for index, row in enumerate(rows))
    sheet += encode_row(2**20 - 1, [(25, 1)] * has_stray_value) + encode_record(146)
    relation = '<Relationship Id="rId1" Target="worksheets/sheet1.bin"/>'
    with ZipFile("t.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", book)
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{relation}</Relationships>")
        archive.writestr("xl/worksheets/sheet1.bin", sheet)
    return "t.xlsb"


@pytest.mark.parametrize("write_sheet", [write_ods, write_xlsb])
def test_stray_cells_of_other_workbooks_are_refused(bird_frame, write_sheet, monkeypatch):
    rows = bird_frame[FEATURES].to_numpy().tolist()
    assert read_file(write_sheet(rows, has_stray_value=False)).X.tolist() == rows
    monkeypatch.delattr(workbook, "check_sheet_size")  # the check after loading
    with pytest.raises(ValueError, match="row 1,048,576 and column 26, but at most 181 cells"):
        read_file(write_sheet(rows, has_stray_value=True))


def test_too_many_columns_are_refused():
    column_count = limits.MAX_COLUMNS + 1
    with pytest.raises(ValueError, match=f"{column_count:,} columns; the limit"):
        read_csv_content(",".join(["1"] * column_count) + "\n")
    np.save("t.npy", np.zeros((1, column_count), bool))
    with pytest.raises(ValueError, match=f"{column_count:,} columns; the limit"):
        read_file("t.npy")


def test_cell_count_and_decompressed_size_are_limited(bird_frame, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNCHECKED_BYTES", 10_000)
    write_file("t.csv.gz", gzip.compress(b"0,0\n" * 100_000))
    with pytest.raises(ValueError, match="200 times its size"):
        read_file("t.csv.gz")
    monkeypatch.setattr(limits, "MAX_TABLE_CELLS", 300)
    with pytest.raises(ValueError, match="limit of 300 cells"):
        read_csv_content(format_csv(bird_frame))
