import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from customer_mapping import MAPPING, generate_customers
from rule_bench import compute_best_leaf_scores
from scipy import sparse
from sklearn.datasets import load_wine

from gpumap.mapping import Feature, Mapping, Scaling
from gpumap.mapping.explanations import rule_search
from gpumap.mapping.explanations.groups import format_groups

CUSTOMERS = generate_customers()
RNG = np.random.default_rng(0)


def explain_and_check(frame, groups, X=None):
    """Explain `groups`, and check each row of the result against `frame.query`."""
    bounds = (0.0,) * frame.shape[1]
    mapping = Mapping(((0.0,),), Scaling(bounds, bounds), tuple(frame.columns))
    table = mapping.explain_groups(frame if X is None else X, groups)
    for group in table.itertuples():
        is_member = pd.Series(np.asarray(groups) == group.group, frame.index)
        hits = is_member[frame.query(group.rule).index]
        assert group.row_count == is_member.sum()
        assert (group.precision, group.recall) == (hits.mean(), hits.sum() / is_member.sum())
    return table


def compute_f1(table):
    return 2 / (1 / table["precision"] + 1 / table["recall"])


def test_the_default_groups_are_the_islands():
    table, islands = MAPPING.explain_groups(CUSTOMERS), MAPPING.find_islands(CUSTOMERS)
    assert table["row_count"].tolist() == np.bincount(islands).tolist()
    group = islands[CUSTOMERS.eval("length < 44 and contract == 'Two year'")][0]
    assert 'contract == "Two year"' in table["rule"][group]
    assert CUSTOMERS.eval(table["rule"][group]).tolist() == (islands == group).tolist()
    assert format_groups(table).startswith(f"Group 0 ({table['row_count'][0]} rows): precision ")


def test_an_island_includes_its_fringe_but_no_outlier():
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["a", "b"])
    frame.loc[120:, "a"] += 10
    frame.loc[0], frame.loc[198], frame.loc[199] = (0.5, 2), (10.5, 30), (np.nan, 0)
    mapping = Mapping(((Feature(0),), (Feature(1),)), Scaling((0, 0), (1, 1)), ("a", "b"))
    assert mapping.find_islands(frame).tolist() == [0] * 120 + [1] * 78 + [-1, -1]
    assert " and " not in mapping.explain_groups(frame)["rule"][0]


def test_a_planted_rule_is_recovered_with_round_thresholds():
    frame = pd.DataFrame(RNG.uniform(0, 100, (60_000, 5)), columns=list("abcde"))
    rule = "a < 70 and b >= 25 and c >= 12.5 and c < 80"
    (found,) = explain_and_check(frame, frame.eval(rule))["rule"]
    assert sorted(found.split(" and ")) == sorted(rule.split(" and "))


def test_rules_reach_the_best_leaf_of_a_tree():
    frame, labels = load_wine(return_X_y=True, as_frame=True)
    table = explain_and_check(frame, labels)
    assert (compute_f1(table) >= compute_best_leaf_scores(frame, labels.to_numpy()) - 1e-12).all()
    assert table["rule"].str.count(" and ").max() <= 3


@pytest.mark.parametrize(
    "name", ["a b", "class", "a`b", 'it\'s "x"', "@x", "1st", "é#\\", "index", "a<b", " a"]
)
def test_any_column_name_is_quoted(name):
    frame = pd.DataFrame({name: [1.5, np.nan, 7.0, 8.0] * 5, "other": 0})
    assert (compute_f1(explain_and_check(frame, [0, 0, 1, 1] * 5)) == 1).all()


@pytest.mark.parametrize("name", ["a\nb", "\N{MICRO SIGN}g", "a b_c", "inf"])
def test_a_column_that_query_cannot_name_is_not_used(name):
    frame = pd.DataFrame({name: [0, 0, 1, 1] * 5, "a_b c": [0, 1, 1, 1] * 5})
    assert name not in "".join(explain_and_check(frame, [0, 0, 1, 1] * 5)["rule"])


@pytest.mark.parametrize("dtype", [object, "str", "string", "category"])
def test_any_category_is_quoted(dtype):
    cells = ['a"b', "c\\", "`d`", "e\nf", "@g & h", "'", "\u2028", None]
    frame = pd.DataFrame({"a b": pd.Series(cells * 3, dtype=dtype), "c d": [0, 1, 2] * 8})
    for labels in (np.arange(24) % 8, np.arange(24) % 8 == 0, np.arange(24) % 8 != 1):
        assert (compute_f1(explain_and_check(frame, labels))[:7] == 1).all()


@pytest.mark.parametrize(
    "cells",
    [
        pd.array([1, 2, None, 9], "Int64"),
        pd.array([True, False, None, None], "boolean"),
        pd.array([0.1, 0.2, None, 0.9], "float32[pyarrow]"),
        np.array([0.7, 0.8, 0.6, np.nan], np.float32),
        [-np.inf, 0.0, 1.0, np.inf],
        [1.0, 1.0, np.nan, np.nan],
        [True, True, False, False],
        pd.Categorical([3, 5, None, 7]),
    ],
)
def test_metrics_match_the_query_for_any_dtype(cells):
    frame = pd.DataFrame({"x": cells}).iloc[[0, 1, 2, 3] * 3].reset_index(drop=True)
    for labels in ([0, 1, 2, 3], [0, 0, 1, 1], [0, 1, 1, 1]):
        assert compute_f1(explain_and_check(frame, labels * 3)).min() > 0.4


def test_other_containers_give_the_same_rules():
    frame = pd.DataFrame(RNG.poisson(1, (100, 3)), columns=["x0", "x1", "x2"])
    labels = frame.eval("x0 + x1 > 2").astype(int)
    expected = explain_and_check(frame, labels)
    for X in (frame.to_numpy(), sparse.csr_array(frame.to_numpy()), pa.table(frame)):
        pd.testing.assert_frame_equal(explain_and_check(frame, labels, X), expected)


def test_a_random_group_has_no_short_rule():
    table = explain_and_check(CUSTOMERS, RNG.random(300) < 0.3)
    assert table["note"].tolist() == ["no short rule fits"]
    assert "no short rule fits" in format_groups(table)
    assert explain_and_check(CUSTOMERS, np.ones(300, bool))["note"].tolist() == ["all rows"]


def test_a_group_of_most_rows_is_not_printed_with_the_scores_of_a_trivial_rule():
    table = explain_and_check(CUSTOMERS[["contract"]], np.arange(300) % 50 > 0)
    assert format_groups(table) == "Group True (294 rows): most of the rows; no short rule fits"


def test_conditions_are_ordered_by_selectivity_with_a_range_together():
    frame = pd.DataFrame(np.random.default_rng(0).integers(10, size=(2000, 3)), columns=list("abc"))
    rule = "c >= 2 and c < 7 and a >= 4 and b < 8"
    assert explain_and_check(frame, frame.eval(rule))["rule"][0] == rule


def test_a_rule_may_use_a_column_that_the_screening_of_a_wide_table_dropped(monkeypatch):
    monkeypatch.setattr(rule_search, "_COLUMNS_PER_BEAM", 1)
    frame = pd.DataFrame(np.random.default_rng(0).integers(10, size=(500, 9))).add_prefix("x")
    rule = "x7 < 3 and x2 >= 4 and x5 >= 1"
    assert explain_and_check(frame, frame.eval(rule))["rule"][0] == rule


def test_a_label_column_is_not_its_own_rule():
    frame = CUSTOMERS.assign(copy=CUSTOMERS["contract"])
    table = MAPPING.explain_groups(frame, "contract")
    assert table["group"].tolist() == ["Monthly", "One year", "Two year"]
    assert not table["rule"].str.contains("contract|copy").any()


def test_a_series_is_aligned_by_its_index():
    selection = (CUSTOMERS["year"] >= 2015).sample(frac=1, random_state=0)
    assert MAPPING.explain_groups(CUSTOMERS, selection)["rule"].tolist() == ["year >= 2015"]


@pytest.mark.parametrize(
    ("groups", "message"),
    [("nope", "not a column"), ([1, 2], "one value per row"), (np.zeros(300, bool), "no row")],
)
def test_invalid_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        MAPPING.explain_groups(CUSTOMERS, groups)
