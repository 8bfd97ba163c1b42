from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from table_fixtures import FEATURES, format_csv, read_csv_content

from gpumap.analysis.options import ColumnOptions
from gpumap.analysis.page.columns import read_label
from gpumap.analysis.quality import compute_quality_metrics
from gpumap.analysis.target_embedding import read_target_embedding
from gpumap.tables.labels import parse_labels
from gpumap.tables.source import Source


def test_missing_values_are_skipped_or_imputed(bird_frame):
    table = bird_frame.astype(object)
    table.loc[[1, 5, 9], "mass"] = ["NA", "?", ""]
    training = read_csv_content(format_csv(table))
    assert np.flatnonzero(~training.row_mask).tolist() == [1, 5, 9]
    assert "3 rows with a missing value (mass: 3)" in training.messages[-1]
    table.loc[20:23, "Größe"] = "n/a"
    training = read_csv_content(format_csv(table))
    assert (training.missing, training.row_count) == ("impute", 60)
    assert "(Größe: 4, mass: 3), imputed" in training.messages[-1]
    assert read_csv_content(format_csv(table), ColumnOptions(missing="skip")).row_count == 53
    with pytest.raises(ValueError, match="--missing skip leaves fewer than 10 rows"):
        read_csv_content(format_csv(table[:12]), ColumnOptions(missing="skip"))


def test_target_embedding_may_have_an_index_omitted_rows_or_no_header(bird_frame):
    training = read_csv_content(
        format_csv(bird_frame.assign(mass=bird_frame.mass.where(bird_frame.index != 4)))
    )
    embedding = bird_frame[FEATURES[:2]]
    for content in (
        embedding.to_csv(),
        format_csv(embedding, header=False),
        format_csv(embedding.drop(4)),
    ):
        Path("e.csv").write_text(content, "utf-8")
        np.testing.assert_array_equal(
            read_target_embedding(Source(Path("e.csv")), training)[0], embedding.drop(4)
        )
    Path("e.csv").write_text(format_csv(embedding[:30]), "utf-8")
    with pytest.raises(ValueError, match="30 rows, but the table has 60"):
        read_target_embedding(Source(Path("e.csv")), training)


def test_dash_is_a_class_among_text_labels_and_one_class_has_no_accuracy(bird_frame):
    def get_class_codes(cells):
        return np.nan_to_num(
            read_label("s", parse_labels(pa.chunked_array([cells]))).values, nan=-1
        ).tolist()

    assert get_class_codes(["+", "-", "NA"]) == [0, 1, -1]
    assert get_class_codes(["1", "-", "2"] * 9) == [0, -1, 1] * 9
    X = bird_frame[FEATURES].to_numpy()
    assert "Label accuracy" not in compute_quality_metrics(X, X, X, np.arange(60) % 2 - 1, 0).scores


def test_target_embedding_is_matched_by_identifier(bird_frame):
    training = read_csv_content(format_csv(bird_frame))
    expected = bird_frame[FEATURES[:2]].to_numpy()
    table = bird_frame[["id"]].assign(u=expected[:, 0], v=expected[:, 1], group=np.arange(60) % 3)
    shuffled = table.sample(frac=1, random_state=0)

    def read_embedding(frame):
        frame.to_csv("e.csv", index=False)
        return read_target_embedding(Source(Path("e.csv")), training)[0]

    for frame in (
        shuffled,
        shuffled.assign(id=shuffled.id.astype(int)),
        shuffled.rename(columns={"id": "sample_id", "u": "tsne_1", "v": "tsne_2"}).assign(
            score=0.5
        ),
        pd.concat([shuffled, shuffled[:1].assign(id="99999")]),
    ):
        np.testing.assert_array_equal(read_embedding(frame), expected)
    with pytest.raises(ValueError, match=r"no row has id .*which row 2 of the table has"):
        read_embedding(table.assign(id=table.id.where(table.index > 0, "99999")))
    with pytest.raises(ValueError, match="id has duplicates"):
        read_embedding(shuffled.assign(id=[*shuffled.id[:30]] * 2))
