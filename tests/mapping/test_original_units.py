import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from customer_mapping import INCOME, LENGTH, MAPPING, YEAR, generate_customers
from hypothesis import given
from printed_formulas import evaluate_printed
from strategies import generate_mappings

import gpumap
from gpumap.mapping import Feature, Mapping, NumericTransform, Scaling, Term
from gpumap.mapping.rounding import round_constants

CUSTOMERS = generate_customers()
NAMES = ("a / b", "sum", "dim1", 'c"')
SCALING = Scaling((0.0, -2.0, 0.1, 7.0), (10.0, 5.0, 0.7, 7.0))
# Minima and maxima are frequent, so tests tie and denominators are 0.
_CHOICES = ([0, 0, 3, 10, 7], [-2, -2, 0, 5, -7], [0.1, 0.1, 0.7, 0.4], [7.0, 8.5])
TIED_ROWS = pd.DataFrame(
    {n: np.random.default_rng(i).choice(_CHOICES[i], 30) for i, n in enumerate(NAMES)}, dtype=float
)


@pytest.fixture(scope="module")
def rounded():
    return round_constants(MAPPING, CUSTOMERS)


def assert_printed_text_runs(mapping, frame):
    np.testing.assert_allclose(
        evaluate_printed(mapping, frame), mapping.transform(frame), 1e-9, 1e-9
    )


@given(generate_mappings(SCALING, NAMES))
def test_any_printed_mapping_equals_transform(mapping):
    assert_printed_text_runs(mapping, TIED_ROWS)


def test_printed_text_runs_on_training_rows_new_rows_and_thresholds(rounded):
    for mapping in (MAPPING, rounded):
        frames = [CUSTOMERS, generate_customers(seed=1)]
        thresholds = re.findall(r'if\((length|"income \(\$\)") [<>]=? ([\d.]+)', str(mapping))
        assert len(set(thresholds)) == 2
        for name, threshold in set(thresholds):
            for factor in (1 - 1e-12, 1, 1 + 1e-12):
                frames.append(CUSTOMERS[:40].assign(**{name.strip('"'): float(threshold) * factor}))
        assert_printed_text_runs(mapping, pd.concat(frames))


@pytest.mark.parametrize("constant", np.arange(1, 20) / 20)
def test_a_row_at_a_threshold_takes_the_printed_branch(constant):
    for test in (("sub", LENGTH, constant), ("sub", constant, LENGTH)):
        mapping = replace(MAPPING, axes=(("if_negative", *test, 0.0, 1.0),), terms=())
        threshold = round(32.1 + 27.5 * constant, 6)
        assert re.match(rf"dim1 = if\(length [<>]=? {threshold:g}, 0, 1\)", str(mapping))
        assert_printed_text_runs(mapping, pd.DataFrame({"length": [threshold]}))


def test_a_rounded_mapping_prints_short_numbers_in_original_units(rounded):
    text = str(rounded)
    assert "if(length < 44.6," in text
    assert 'if(contract == "Two year",' in text
    assert re.search(r'if\("income \(\$\)" < \d+(\.5)?,', text)
    assert re.search(r"term3 = length \+ [\d.]+ \* \(year - 2000\) < [\d.]+\n", text)
    assert "'" not in text
    assert not re.search(r"\d{7}", text)
    assert "<mtext>length</mtext><mo>&lt;</mo><mn>44.6</mn>" in rounded._repr_html_()
    assert r"\text{contract} = \text{Two year}" in rounded.to_latex()


def test_rounding_moves_no_row_across_a_test(rounded):
    assert rounded.n_nodes == MAPPING.n_nodes
    # Regions are about 20 apart.
    assert np.abs(rounded.transform(CUSTOMERS) - MAPPING.transform(CUSTOMERS)).max() < 0.01


def test_rounding_keeps_a_term_that_is_also_a_number():
    axis = ("if_negative", Term(0), Term(0), "mul", INCOME, YEAR)
    mapping = replace(MAPPING, axes=(axis,), terms=(("sub", LENGTH, 0.4567),))
    assert round_constants(mapping, CUSTOMERS) == mapping
    assert_printed_text_runs(mapping, CUSTOMERS)


@pytest.mark.parametrize("test", [("sub", Feature(2), Feature(0)), ("sub", Feature(0), Feature(2))])
def test_a_test_that_ties_at_the_minima_keeps_its_offsets(test):
    scaling = Scaling((0.3, 0.0, 0.1, 0.0), (1.5, 1.0, 0.7, 1.0))
    mapping = Mapping((("if_negative", *test, 0.0, 1.0),), scaling, ("a", "b", "c", "d"))
    assert "(a - 0.3) / 1.2" in str(mapping)
    assert "'" not in str(mapping)
    assert_printed_text_runs(mapping, pd.DataFrame({"a": [0.3, 1.5], "c": [0.1, 0.7]}))


def test_a_long_test_fills_its_lines_and_starts_one_with_its_comparison():
    names = tuple(f"concentration_{index}" for index in range(5))
    scaling = Scaling((0.0,) * 5, (9.0,) * 5, (NumericTransform(0.0, 1.0, True),) * 5)
    test = ("sub", "sum5", *map(Feature, range(5)), 2.5)
    mapping = Mapping((("if_negative", Term(0), 0.0, 1.0),), scaling, names, (test,))
    assert str(mapping).split("\n")[:3] == [
        "term1 = log1p(concentration_0) + log1p(concentration_1) + log1p(concentration_2)",
        "        + log1p(concentration_3) + log1p(concentration_4)",
        "        < 2.5",
    ]


def test_division_by_a_tiny_constant_amplifies_no_rounding():
    mapping = Mapping((("add", "div", Feature(2), 1e-12, Feature(1)),), SCALING, NAMES)
    assert_printed_text_runs(mapping, TIED_ROWS)


def test_a_non_linear_formula_defines_its_scaled_columns():
    mapping = replace(MAPPING, axes=(("sigmoid", "mul", LENGTH, YEAR),), terms=())
    assert str(mapping).splitlines()[:3] == [
        "dim1 = sigmoid(length' * year')",
        "length' = (length - 32.1) / 27.5",
        "year' = (year - 2007) / 12",
    ]


def test_a_column_far_from_zero_keeps_its_precision():
    mapping = Mapping((("mul", 0.7, Feature(0)),), Scaling((1.7e15,), (1.7e15 + 300,)), ("time",))
    assert_printed_text_runs(mapping, pd.DataFrame({"time": 1.7e15 + np.arange(300)}))


def test_a_compact_fit_prints_what_runs():
    model = gpumap.CompactGPUMAP(random_state=0, generations=30, verbose=False)
    model.fit(CUSTOMERS, embedding=MAPPING.transform(CUSTOMERS))
    assert re.search(r"length [<>]=? \d\d(\.\d\d?)?,", str(model.mapping_))
    for mapping in model.front_["mapping"]:
        assert_printed_text_runs(mapping, pd.concat([CUSTOMERS, generate_customers(100, seed=1)]))
