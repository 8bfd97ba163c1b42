from dataclasses import replace

import numpy as np
import pytest
from customer_mapping import MAPPING, generate_customers
from hypothesis import assume, given
from scipy import sparse
from strategies import N_FEATURES, UNIT_SCALING, generate_mappings

from gpumap.mapping import Feature, Mapping

X0, X1, X2 = map(Feature, range(3))
ROWS = np.random.default_rng(0).choice([0, 0.5, 1, -0.3, 0.77, 2.1], size=(50, N_FEATURES))
CUSTOMERS = generate_customers()


def decompose(formula, row):
    """The reference row is 0.5 in every column."""
    result = Mapping((formula,), UNIT_SCALING).compute_contributions([row])
    return [result.intercepts[0, 0], *result.values[0, 0]]


@given(generate_mappings())
def test_contributions_add_up_from_one_reference_point(mapping):
    result, coordinates = mapping.compute_contributions(ROWS), mapping.transform(ROWS)
    assume(np.abs(result.values).max() < 1e4)
    np.testing.assert_allclose(
        result.intercepts + result.values.sum(axis=2), coordinates, atol=1e-9
    )
    assert np.ptp(result.intercepts, axis=0).max() < 1e-6


def test_a_linear_term_contributes_its_weight_times_the_deviation():
    formula = ("sub", "mul", 4.0, X0, X1)
    assert decompose(formula, [1, 0, 9, 9]) == pytest.approx([1.5, 2, 0.5, 0, 0])


def test_the_deciding_column_gets_the_jump_on_both_sides():
    formula = ("if_negative", "sub", X0, 0.7, X1, 10.5)
    assert decompose(formula, [0.5, 1, 0, 0]) == pytest.approx([5.5, -5, 0.5, 0, 0])
    assert decompose(formula, [0.9, 1, 0, 0]) == pytest.approx([5.5, 5, 0, 0, 0])


def test_a_jump_is_shared_by_the_columns_that_push_toward_the_branch():
    formula = ("if_negative", "sub", "add", X0, X1, X2, -8.0, 8.0)
    assert decompose(formula, [0.8, 0.6, 0.7, 0]) == pytest.approx([0, 6, 2, 0, 0])


def test_a_product_is_split_by_shapley_values():
    assert decompose(("mul", X0, X1), [1.5, 2.5, 0, 0]) == pytest.approx([0.25, 1.5, 2, 0, 0])


def test_columns_are_original_and_rows_are_independent():
    frame = generate_customers(5000)
    frame.loc[1, "length"], frame.loc[2, "length"] = np.nan, np.inf
    result = MAPPING.compute_contributions(frame)
    assert result.values.shape == (5000, 2, 5)
    assert np.isnan(result.values[2]).all()
    assert result.values[3:, :, 3].any() and not result.values[3:, :, 4].any()
    np.testing.assert_allclose(result.intercepts + result.values.sum(2), MAPPING.transform(frame))
    np.testing.assert_array_equal(
        MAPPING.compute_contributions(frame[-1:]).values, result.values[-1:]
    )
    assert MAPPING.compute_contributions(frame[:0]).values.shape == (0, 2, 5)


def test_a_sparse_matrix_gives_the_dense_result():
    mapping = Mapping((("if_negative", "sub", X0, 0.6, X1, X2),), UNIT_SCALING)
    expected = mapping.compute_contributions(ROWS).values
    np.testing.assert_array_equal(
        mapping.compute_contributions(sparse.csr_array(ROWS)).values, expected
    )


def test_importances_of_one_row_are_the_sizes_of_its_contributions():
    overall, by_axis = MAPPING.importances(CUSTOMERS[:1])
    sizes = np.abs(MAPPING.compute_contributions(CUSTOMERS[:1]).values[0])
    np.testing.assert_allclose(by_axis, sizes / sizes.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(overall, np.hypot(*sizes) / np.hypot(*sizes).sum())


def test_a_comparison_adds_up_to_the_vector_between_centroids():
    is_short = CUSTOMERS["length"] < 44.75
    first, second = (is_short & (CUSTOMERS["contract"] == name) for name in ("Two year", "Monthly"))
    table, points = MAPPING.compare_groups(CUSTOMERS, first, second), MAPPING.transform(CUSTOMERS)
    assert table.loc[0, ["feature", "first", "second"]].tolist() == [
        "contract",
        "Two year",
        "Monthly",
    ]
    assert table["share"][0] > 0.9
    assert table["share"].sum() == pytest.approx(1)
    expected = points[first].mean(axis=0) - points[second].mean(axis=0)
    np.testing.assert_allclose(table[["dim1", "dim2"]].sum(), expected)
    assert MAPPING.compare_groups(CUSTOMERS, is_short)["feature"][0] == "length"


@pytest.mark.parametrize(
    ("first", "message"),
    [
        (np.zeros(300, bool), "first has no row"),
        ([True], "one value per row"),
        (np.ones(300), "mask"),
    ],
)
def test_an_invalid_selection_is_named(first, message):
    with pytest.raises(ValueError, match=message):
        MAPPING.compare_groups(CUSTOMERS, first)


def test_a_constant_mapping_has_no_contributions():
    mapping = replace(MAPPING, axes=((2.0,),), terms=())
    assert (mapping.compute_contributions(CUSTOMERS).intercepts == 2).all()
    assert "no conditions" in str(mapping.explain_row(CUSTOMERS[:1]))
