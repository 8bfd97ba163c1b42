import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.impute import KNNImputer

from gpumap.mapping import Feature, columns
from gpumap.preprocessing.donors import impute_from_donors
from gpumap.preprocessing.preprocessor import Preprocessor
from gpumap.preprocessing.text_columns import is_categorical
from gpumap.preprocessing.training_columns import read_training_columns


def fit_preprocessor(X, scaling="auto", missing="auto"):
    training = read_training_columns(X, columns.get_column_names(X))
    return Preprocessor(training, scaling, missing), training.values


def find_outlier_cells(X):
    preprocessor, values = fit_preprocessor(X)
    return [(row, column) for row, column, _ in preprocessor.find_outliers(values)]


def generate_rows(row_count=60):
    rng = np.random.default_rng(0)
    return 10 + rng.normal(size=(row_count, 4)) + 3 * (np.arange(row_count) % 3)[:, None]


@pytest.mark.parametrize("value", [99999, -999, 1380, 138, 1e30, -1.7e308])
@pytest.mark.parametrize("rows", [[7], [7, 20, 33]])
@pytest.mark.filterwarnings("error")
def test_outliers_are_found_and_do_not_change_the_scaling(value, rows):
    X = generate_rows()
    X[rows, 1] = value
    assert find_outlier_cells(X) == [(row, 1) for row in rows]
    transform = fit_preprocessor(X)[0].scaling.transforms[1]
    others = np.delete(X[:, 1], rows)
    assert (transform.offset, transform.span, transform.log1p) == (
        others.min(),
        np.ptp(others),
        False,
    )


def test_a_lost_decimal_point_in_a_small_value_is_found():
    X = np.random.default_rng(0).uniform(0.1, 2.5, (150, 2)).round(1)
    X[7, 0] = 5.0  # 0.5
    assert find_outlier_cells(X) == [(7, 0)]


def test_outliers_of_different_sizes_and_frequent_codes_are_found():
    X = generate_rows(200)
    X[:3, 0], X[:40, 1], X[:, 2] = [1e9, 1500, -700], -999, np.arange(200) % 2
    X[5, 2] = 77
    expected = [(row, 0) for row in range(3)] + [(row, 1) for row in range(40)] + [(5, 2)]
    assert find_outlier_cells(X) == sorted(expected)


def test_clusters_sparse_counts_and_heavy_tails_are_not_outliers():
    rng, X = np.random.default_rng(0), generate_rows(500)
    X[:3, :2] += 500  # few rows, but in several columns
    X[10:25, 2] += 500  # one column, but many rows
    counts = np.r_[np.zeros(485), np.ones(12), 2, 3, 40]
    prices = rng.choice([5, 9, 12, 19, 99], 500)
    assert find_outlier_cells(np.c_[X, counts, prices]) == []
    assert len(find_outlier_cells(rng.lognormal(0, 2, (500, 100)))) <= 3


def test_log1p_depends_on_the_bulk_and_is_invertible():
    skewed = np.random.default_rng(0).lognormal(3, 1, 60)
    X = np.c_[skewed, skewed, -skewed, generate_rows()[:, 0]]
    X[0, 1], X[0, 3] = -500, 35
    transforms = fit_preprocessor(X)[0].scaling.transforms
    assert [each.log1p for each in transforms] == [True, True, False, False]
    values = np.array([-1e6, -1, -0.5, 0, 3, 1e6])
    assert (np.diff(transforms[0].apply(values)) > 0).all()
    np.testing.assert_allclose(transforms[0].invert(transforms[0].apply(values)), values, atol=1e-9)


def test_other_scalings_keep_every_value():
    X = generate_rows()
    X[0, 0] = 99999
    expected = {
        "none": X,
        "standard": (X - X.mean(0)) / X.std(0),
        "minmax": (X - X.min(0)) / np.ptp(X, axis=0),
    }
    for name, matrix in expected.items():
        preprocessor, values = fit_preprocessor(X, name)
        np.testing.assert_allclose(preprocessor.compute_neighbor_matrix(values), matrix)


def test_discrete_columns_do_not_dominate_distances():
    frame = pd.DataFrame(generate_rows()).assign(arm=[True, False] * 30, site=list("abc") * 20)
    preprocessor, values = fit_preprocessor(frame)
    variances = preprocessor.compute_neighbor_matrix(values).var(axis=0)
    assert len(variances) == 8
    assert variances[4] == pytest.approx(variances[5:].sum())
    assert variances[4] < variances[:4].min()


def test_sparse_and_dense_data_have_the_same_preprocessing():
    X = generate_rows() * (np.random.default_rng(1).random((60, 4)) < 0.7)
    X[3, 0], X[4, 1] = 99999, np.nan
    (first, dense), (second, compressed) = (
        fit_preprocessor(each, missing="median") for each in (X, sparse.coo_array(X))
    )
    assert first.scaling == second.scaling
    assert second.find_outliers(compressed) == [(3, 0, 99999)]
    np.testing.assert_allclose(
        second.compute_neighbor_matrix(compressed).toarray(), first.compute_neighbor_matrix(dense)
    )


def test_missing_values_are_copied_from_the_nearest_donor():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(400, 8)), rng.uniform(0.5, 1, 8)
    X[rng.random(X.shape) < 0.2] = np.nan
    expected = KNNImputer(n_neighbors=1).fit(X[:100] * weights).transform(X * weights) / weights
    np.testing.assert_allclose(impute_from_donors(X, X[:100], weights), expected)
    assert np.isfinite(impute_from_donors(np.full((1, 8), np.nan), X, weights)).all()


def test_imputation_recovers_numbers_and_categories_from_the_read_columns():
    groups, rng = np.arange(300) % 3, np.random.default_rng(0)
    complete = pd.DataFrame(rng.normal(size=(300, 3)) + 8 * np.eye(3)[groups], columns=list("abc"))
    complete = complete.assign(
        twice=2 * complete.a, flag=groups % 2, kind=np.array(list("xyz"))[groups]
    )
    frame = complete.copy()
    frame.loc[:59, ["twice", "flag", "kind"]] = np.nan
    preprocessor, values = fit_preprocessor(frame)
    axes = [(Feature(position),) for position in range(8)]
    (mapping,) = preprocessor.build_mappings(
        [(axes, ())], None, values, preprocessor.compute_matrix(values)
    )
    np.testing.assert_allclose(mapping.transform(frame), mapping.transform(complete), atol=0.07)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["a", "b", "a"], True),
        (["yes", "no", "", None] * 20, True),
        ([f"country {index % 150}" for index in range(900)] + ["home"] * 900, True),
        ([f"id{index}" for index in range(100)], False),
        ([f"patient {index // 2}" for index in range(100)], False),
        (["none"] * 80 + [f"comment {index}" for index in range(20)], False),
        (["2024-01-31", "2024-02-29"] * 50, False),
        (["", None, " "], False),
    ],
)
def test_categories_are_distinguished_from_free_text(cells, expected):
    inputs = (
        cells,
        pa.chunked_array([cells]),
        pd.Series(cells),
        pd.Series(cells, dtype="category"),
    )
    assert [is_categorical(column) for column in inputs] == [expected] * 4


def test_the_text_rule_imports_neither_sklearn_nor_pandas():
    script = "import sys, gpumap.preprocessing.text_columns\n"
    script += "print({'sklearn', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_imputation_reads_more_columns_if_a_row_lacks_all_used_ones():
    complete = generate_rows(300)
    X = complete.copy()
    X[:90, :2] = np.nan
    preprocessor, values = fit_preprocessor(X)
    axes, matrix = [(Feature(0),), (Feature(1),)], preprocessor.compute_matrix(values)
    (mapping,) = preprocessor.build_mappings([(axes, ())], None, values, matrix)
    assert mapping.features_used == ["x0", "x1", "x2", "x3"]
    assert np.abs(mapping.transform(X) - mapping.transform(complete))[:90].mean() < 0.12
    assert mapping.drop_imputation().scaling.transforms[2:] == (None, None)
