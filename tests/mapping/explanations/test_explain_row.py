import json
from dataclasses import replace

import numpy as np
import pytest
from customer_mapping import CONTRACTS, LENGTH, MAPPING, YEAR, generate_customers
from hypothesis import given
from printed_formulas import compile_expression, evaluate_expression
from strategies import generate_mappings

from gpumap.mapping import Imputation
from gpumap.mapping.rounding import round_constants

CUSTOMERS = generate_customers()
ROW = {"length": 44.0, "income ($)": 20, "year": 2010, "contract": "Two year", "unused": 0.5}


def find_regions(frame):
    return [tuple(point) for point in (MAPPING.transform(frame) / 20).round()]


def test_every_kind_of_row_gives_the_same_explanation():
    frame = CUSTOMERS[7:8]
    series = frame.iloc[0]
    rows = (frame, series, series.to_dict(), series.to_numpy(), list(series), frame.to_numpy())
    assert len({str(MAPPING.explain_row(row)) for row in rows}) == 1


def test_the_explanation_has_conditions_values_and_a_change():
    explanation = MAPPING.explain_row(ROW)
    assert explanation.conditions[1] == ('contract == "Two year"', {"contract": "Two year"})
    assert explanation.change[:4] == ("length", 44.0, 44.76, 44.75)
    assert "length from 44 to 44.76" in str(explanation)
    total = explanation.intercepts + explanation.contributions[["dim1", "dim2"]].sum()
    np.testing.assert_allclose(total, explanation.coordinates)
    assert json.loads(json.dumps(explanation.to_dict()))["change"]["column"] == "length"


def test_printed_conditions_hold_for_the_row():
    mapping = round_constants(MAPPING, CUSTOMERS)
    for row in CUSTOMERS[:15].to_dict("records"):
        conditions = mapping.explain_row(row).conditions
        assert len(conditions) >= 2
        assert all(evaluate_expression(compile_expression(c.text), c.values) for c in conditions)


@pytest.mark.parametrize("index", range(12))
def test_the_change_works_and_no_smaller_one_does(index):
    row = CUSTOMERS[index : index + 1]
    change, (region,) = MAPPING.explain_row(row).change, find_regions(row)
    changed = row.assign(**{change.column: change.new_value})
    assert find_regions(changed) != [region]
    np.testing.assert_array_equal(MAPPING.transform(changed)[0], change.coordinates)
    size = 1.0
    if change.new_value not in CONTRACTS:
        transform = MAPPING.scaling.transforms[row.columns.get_loc(change.column)]
        size = np.ptp(transform.apply([change.old_value, change.boundary]))
    for name, transform in zip(row.columns[:3], MAPPING.scaling.transforms, strict=False):
        scaled = transform.apply(row[name].iloc[0]) + np.linspace(-0.9, 0.9, 21) * size
        values = transform.invert(scaled.clip(0, 1))
        values = (
            values if name == "length" else np.trunc(values - row[name].iloc[0]) + row[name].iloc[0]
        )
        assert set(find_regions(row.iloc[[0] * 21].assign(**{name: values}))) == {region}


@given(generate_mappings())
def test_any_mapping_explains_a_row(mapping):
    row = dict(zip(mapping.feature_names, [0.3, 0.0, 0.77, 1.0], strict=True))
    explanation = mapping.explain_row(row)
    assert str(explanation).startswith("Position: dim1 = ")
    if change := explanation.change:
        changed = mapping.explain_row(row | {change.column: change.new_value})
        assert [c.text for c in changed.conditions] != [c.text for c in explanation.conditions]


def test_a_change_may_act_through_an_imputation():
    axis = ("if_negative", "sub", LENGTH, 0.46, 0.0, 1.0)
    imputation = Imputation(0, ("mul", 1.7, YEAR))
    mapping = replace(MAPPING, axes=(axis,), terms=(), imputations=(imputation,))
    explanation = mapping.explain_row(ROW | {"length": None})
    assert "length = 43.79 (imputed)" in str(explanation)
    change = explanation.change
    assert (
        mapping.explain_row(ROW | {"length": None, change.column: change.new_value}).coordinates
        == 1
    )


def test_html_keeps_names_as_text():
    mapping = replace(MAPPING, column_names=("<i>", *MAPPING.column_names[1:]))
    markup = mapping.explain_row(ROW | {"<i>": 40.0, "contract": "unseen"})._repr_html_()
    assert "&lt;i&gt;" in markup
    assert "<i>" not in markup


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (CUSTOMERS, "must be 1 row, got 300"),
        ({"length": 1}, "missing columns"),
        (ROW | {"year": np.inf}, "year is missing or infinite"),
    ],
)
def test_an_invalid_row_is_refused(row, message):
    with pytest.raises(ValueError, match=message):
        MAPPING.explain_row(row)


def test_a_computed_value_prints_without_spurious_digits():
    row = CUSTOMERS.iloc[0].to_dict() | {"length": 40.1 + 0.2}
    assert "length = 40.3\n" in str(MAPPING.explain_row(row))
