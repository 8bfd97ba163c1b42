import numpy as np
import pandas as pd
import pytest
from table_fixtures import FEATURES, format_csv, read_csv_content


def test_numeric_first_row_is_data_unless_consecutive(bird_frame):
    assert len(read_csv_content(format_csv(bird_frame, header=False)).X) == len(bird_frame)
    assert read_csv_content(
        format_csv(bird_frame[FEATURES], header=[2021, 2022, 2023])
    ).feature_names == ["2021", "2022", "2023"]


@pytest.mark.parametrize("series", [[1990, 2000, 2020], [2023, 2022, 2021], [500, 1000, 2500]])
def test_monotonic_outlier_row_is_a_header(bird_frame, series):
    training = read_csv_content(
        format_csv(bird_frame[["kind", *FEATURES]], header=["kind", *series])
    )
    assert training.feature_names == list(map(str, series))


@pytest.mark.parametrize(
    "names",
    [[450.5, 550.5, 650.5, 850.5], [7157, 1956, 672, 4609], [0.1, 0.3, 1, 3, 10], [0, 2, 4, 8, 24]],
)
def test_wavelengths_gene_ids_and_doses_are_column_names(names):
    cells = np.random.default_rng(0).integers(0, 4, (40, len(names)))
    training = read_csv_content(
        format_csv(pd.DataFrame(cells).assign(s="a"), header=[*names, "sample"])
    )
    assert (training.feature_names, training.X.tolist()) == (list(map(str, names)), cells.tolist())


@pytest.mark.parametrize("has_header", [True, False])
def test_wide_table_keeps_all_rows(has_header):
    spectra = pd.DataFrame(np.random.default_rng(0).random((90, 2600)), columns=range(400, 3000))
    spectra.iloc[1::2] /= 1000  # low-valued rows must not make row 1 an outlier
    assert read_csv_content(format_csv(spectra, header=has_header)).X.shape == spectra.shape


@pytest.mark.parametrize(
    "rows",
    [
        [[3, 4], *([n % 5 + 1, n * n % 7] for n in range(20))],
        [[(n % 7 + 2.5) * step for step in range(1, 10)] for n in range(21)],
    ],
)
def test_ambiguous_first_row_requires_the_header_option(rows):
    content = format_csv(pd.DataFrame(rows), header=False)
    with pytest.raises(ValueError, match="row 1 could be names or data; pass --header"):
        read_csv_content(content)
    assert read_csv_content(content, header=False).X.tolist() == rows
    assert read_csv_content(content, header=True).X.tolist() == rows[1:]


def test_increasing_integers_in_range_are_data():
    rows = [[20 + n * 7 % 31, 170 + n * 3 % 11, 30_000 + n * n] for n in range(20)]
    assert read_csv_content(format_csv(pd.DataFrame(rows), header=False)).X.tolist() == rows
