import bz2
import csv
import gzip
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from table_fixtures import FEATURES, format_csv, read_csv_content, read_file, write_file

from gpumap.analysis.options import ColumnOptions

NAMES = ["size", "span", "mass"]


@pytest.fixture
def frame(bird_frame):
    return bird_frame[[*FEATURES, "kind"]].set_axis([*NAMES, "kind"], axis=1)


def format_r_table(frame, separator, **options):
    frame = frame.set_axis([f"bird {index}" for index in frame.index])
    return frame.to_csv(sep=separator, index_label=False, **options)


TEXT_FORMATS = {
    "aligned": lambda frame: frame.to_string(index=False),
    "aligned with an index": lambda frame: frame.to_string(),
    "aligned with decimal commas": lambda frame: frame.to_string(index=False, decimal=","),
    "tabs and spaces": lambda frame: format_csv(frame, sep="\t").replace("\t", " \t\t", 50),
    "write.table": lambda frame: format_r_table(
        frame.assign(kind=frame.kind + ", wild"), " ", quoting=csv.QUOTE_NONNUMERIC
    ),
    "short header": lambda frame: format_r_table(frame, "\t"),
    "short header and row numbers": lambda frame: frame.to_csv(index_label=False),
}


@pytest.mark.parametrize("serialize", TEXT_FORMATS.values(), ids=TEXT_FORMATS)
def test_whitespace_and_row_names(frame, serialize):
    training = read_csv_content(serialize(frame))
    assert training.feature_names == NAMES
    np.testing.assert_array_equal(training.X, frame[NAMES])


@pytest.mark.parametrize(("header", "first_name"), [("", "column1"), ("a b c", "a")])
def test_savetxt(frame, header, first_name):
    np.savetxt("t.txt", frame[NAMES], header=header)
    training = read_file("t.txt")
    assert training.feature_names[0] == first_name
    np.testing.assert_array_equal(training.X, frame[NAMES])


def test_spaces_inside_delimited_cells_do_not_separate(frame):
    table = frame[["mass"]].assign(load=[f"{index} kg" for index in frame.index])
    assert (
        read_csv_content(format_csv(table, sep="\t")).passthrough.cells["load"][1].as_py() == "1 kg"
    )


def write_zip(path, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", content)


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": lambda content: write_zip("a.zip", content) or Path("a.zip").read_bytes(),
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_text(frame, suffix):
    content = COMPRESSORS[suffix](format_csv(frame).encode("cp1252"))
    write_file(name := f"t.csv.{suffix}", content)
    training = read_file(name)
    np.testing.assert_array_equal(training.X, frame[NAMES])
    assert training.passthrough.cells["kind"][0].as_py() == "Möwe"
    write_file(name, content[: len(content) // 2])
    with pytest.raises(ValueError, match=f"not a readable .{suffix} file"):
        read_file(name)


def test_npy_arrays(frame):
    values = frame[NAMES].to_numpy()
    for array in (values, np.asfortranarray(values), values.astype(">f8")):
        np.save("t.npy", array)
        np.testing.assert_array_equal(read_file("t.npy").X, values)
    np.save("t.npy", frame[NAMES].to_records(index=False))
    assert read_file("t.npy").feature_names == NAMES
    np.save("t.npy", np.zeros((20, 2, 2)))
    with pytest.raises(ValueError, match=r"shape \(20, 2, 2\)"):
        read_file("t.npy")


def test_npy_is_never_unpickled():
    class DirectoryCreator:
        def __reduce__(self):
            return Path("unpickled").mkdir, ()

    np.save("t.npy", np.array([DirectoryCreator()] * 20))
    with pytest.raises(ValueError, match="array of numbers"):
        read_file("t.npy")
    assert not Path("unpickled").exists()


def test_arff_types_missing_values_and_sparse_rows():
    header = (
        "% comment\n@RELATION\tmy birds\n@ATTRIBUTE\t'wing span'\tINTEGER\n@attribute mass real\n"
        '@attribute grade {1,2,3}\n@attribute seen date "yyyy-MM-dd"\n@data\n'
    )
    rows = [f"{index % 7}.5,{index % 5},{index % 3 + 1},2024-01-01\n" for index in range(20)]
    write_file("t.arff", header + "".join(rows) + "?,1,1,?\n{1 9, 3 2024-01-02}\n")
    training = read_file("t.arff")
    assert training.feature_names == ["wing span", "mass", "grade"]
    assert training.categories == {"grade": ["1", "2", "3"]}
    assert training.X[[0, -1]].tolist() == [[0.5, 0, 0], [0, 9, 0]]
    assert np.flatnonzero(~training.row_mask).tolist() == [20]
    write_file("t.arff", header + "".join(rows) + "1,1,4,?\n")
    with pytest.raises(ValueError, match=r"data row 21: .* 4"):
        read_file("t.arff")


@pytest.mark.parametrize("prefix", ["cell_", "Sample", "subject "])
def test_numbered_features_are_not_taken_for_observations(prefix):
    counts = np.random.default_rng(0).poisson(3, (12, 15))
    table = pd.DataFrame(counts, list("abcdefghijkl")).add_prefix(prefix)
    assert read_csv_content(table.to_csv(index_label="unit")).X.shape == (12, 15)
    for index_label in ("", "gene"):
        with pytest.raises(ValueError, match="looks transposed"):
            read_csv_content(table.to_csv(index_label=index_label))


def test_transposed_table_is_refused_until_its_orientation_is_given():
    counts = np.random.default_rng(0).poisson(3, (12, 15))
    table = pd.DataFrame(counts, list("abcdefghijkl"), [f"GSM{100 + i}" for i in range(15)])
    with pytest.raises(ValueError, match=r"looks transposed.*--transpose"):
        read_csv_content(table.to_csv())
    training = read_file("t.csv", ColumnOptions(), transpose=True)
    assert (training.feature_names, training.X.tolist()) == (list(table.index), counts.T.tolist())
    assert training.passthrough.cells.column(0).to_pylist() == list(table)
    assert read_file("t.csv", transpose=False).X.tolist() == counts.tolist()
    renamed = table.set_axis([f"liver{i}" for i in range(15)], axis=1)
    assert "looks transposed" in read_csv_content(renamed.to_csv(index_label="Gene")).messages[-1]
    assert "transposed" not in str(read_csv_content(renamed.to_csv(index_label="site")).messages)
