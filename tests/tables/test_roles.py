from pathlib import Path

import numpy as np
import pytest
from table_fixtures import FEATURES, format_csv, read_csv_content, read_file

from gpumap.analysis.options import ColumnOptions
from gpumap.tables.labeled import read_labeled_table
from gpumap.tables.roles import Role
from gpumap.tables.source import Source


def test_repeated_index_and_id_suffixes_are_identifiers(bird_frame):
    amounts = np.arange(60) ** 2
    table = bird_frame[FEATURES].assign(
        orderid=amounts, shipid=range(10248, 10308), paid=amounts, valid=[0, 1] * 30
    )
    table.index = [*range(30)] * 2
    table.to_parquet("t.parquet")
    for training in (read_csv_content(table.to_csv()), read_file("t.parquet")):
        assert training.feature_names == [*FEATURES, "paid", "valid"]


def test_messages_list_features_and_passthrough_roles(bird_frame):
    table = bird_frame.assign(
        n=range(1, 61),
        storeId=[3, 4] * 30,
        acid=bird_frame.mass + 1,
        blank="",
        old=0.5,
        y=[0, 1] * 30,
    )
    messages = read_csv_content(
        format_csv(table), columns=ColumnOptions(label="Y", ignore=["old"])
    ).messages
    assert messages[1:] == [
        'Features (5): Größe, "wing span", mass, kind, acid. Categorical: kind.',
        "Passthrough columns: old (ignored); y (label); id, n, storeId (identifier); "
        "seen (date); blank (empty).",
    ]
    assert read_csv_content(
        format_csv(table), columns=ColumnOptions(features=["mass,n"])
    ).feature_names == ["mass", "n"]


def test_serial_dates_and_numbers_with_units_are_passthrough(bird_frame):
    table = bird_frame[FEATURES].assign(
        start_date=bird_frame.mass + 45_000, sales_to_date=bird_frame.mass + 45_000
    )
    training = read_csv_content(format_csv(table.assign(load=bird_frame.mass.map("{} kg".format))))
    assert training.feature_names == [*FEATURES, "sales_to_date"]
    assert "start_date (date); load (text: remove the unit to use it)" in training.messages[2]


def test_roles_are_typed_and_the_first_identifier_is_found(bird_frame):
    table = bird_frame.assign(row=range(60))
    training = read_csv_content(format_csv(table), ColumnOptions(label="kind"))
    assert training.passthrough_roles["seen"] is Role.DATE
    assert training.passthrough_roles["row"] is Role.IDENTIFIER
    assert training.find_column(Role.IDENTIFIER) == "id"
    assert training.find_column(Role.EMPTY) is None


RNG = np.random.default_rng(0)
REPEATED, SPREAD = RNG.integers(10, 30, 60), RNG.choice(np.arange(10_000, 99_999), 60, False)
SIGNED = RNG.normal(size=60)
SKEWED = RNG.permutation((50 * 1.15 ** np.arange(60)).astype(int))


@pytest.mark.parametrize(
    ("name", "values", "expected_role"),
    [
        ("Unnamed: 0.2", SPREAD, Role.IDENTIFIER),
        ("CustID", SPREAD, Role.IDENTIFIER),
        ("EMPID", SPREAD, Role.IDENTIFIER),
        ("participant", REPEATED, Role.IDENTIFIER),
        ("Postal Code", SPREAD, Role.IDENTIFIER),
        ("region_code", REPEATED, Role.IDENTIFIER),
        ("store_id", [f"S{value % 4}" for value in REPEATED], Role.IDENTIFIER),
        ("x", 500 + RNG.permutation(90)[:60], Role.IDENTIFIER),
        ("x", 4_000_000_000_000 + SPREAD**2, Role.IDENTIFIER),
        ("x", [f"{value:05}" for value in SPREAD // 3], Role.IDENTIFIER),
        ("leiden_0.5", REPEATED % 4, Role.EARLIER_RESULT),
        ("Cluster", [f"c{value % 4}" for value in REPEATED], Role.EARLIER_RESULT),
        ("month", [f"2024-0{value % 4 + 1}" for value in REPEATED], Role.DATE),
        ("note", [f"seen near {value}" for value in SPREAD], Role.TEXT),
        ("number", SPREAD, Role.IDENTIFIER),
        ("phone", SPREAD * 1000, Role.IDENTIFIER),
        ("number", SKEWED, None),
        ("steroid", SKEWED, None),
        ("reynolds_number", SPREAD, None),
        ("minutes_phone", REPEATED, None),
        ("units_per_sku", REPEATED, None),
        ("grapes_per_cluster", REPEATED, None),
        ("has_id", ["yes", "no"] * 30, None),
        ("customer", ["B2B", "B2C"] * 30, None),
        ("wavelength", range(400, 460), None),
        ("year", range(1960, 2020), None),
        ("income", SPREAD, None),
        ("LIPID", SPREAD, None),
        ("phone", REPEATED % 2, None),
        ("lines_of_code", REPEATED, None),
        ("cluster_size", REPEATED, None),
        ("subject", ["Physics", "Art"] * 30, None),
    ],
)
def test_inferred_roles(bird_frame, name, values, expected_role):
    training = read_csv_content(format_csv(bird_frame.assign(**{name: values})))
    assert training.passthrough_roles.get(name) is expected_role


@pytest.mark.parametrize(
    ("names", "is_result"),
    [
        (["tSNE1", "tSNE2"], True),
        (["X_umap_0", "X_umap_1"], True),
        (["umap_x", "umap_y"], True),
        (["dim1", "dim2"], True),
        (["PC1", "PC2"], True),
        ([f"PC{number}" for number in range(1, 11)], False),
        (["x1", "x2"], False),
    ],
)
def test_earlier_axes_are_passthrough_beside_other_features(bird_frame, names, is_result):
    scores = (bird_frame.mass - bird_frame.mass.mean()) / bird_frame.mass.std()
    axes = {name: scores + np.roll(SIGNED, shift) / 2 for shift, name in enumerate(names)}
    training = read_csv_content(format_csv(bird_frame.assign(**axes)))
    assert training.feature_names == FEATURES + names * (not is_result)
    assert read_csv_content(format_csv(bird_frame[["id"]].assign(**axes))).feature_names == names


@pytest.mark.parametrize("prefix", ["pc", "dim", "component_", "projection "])
def test_measurements_named_like_axes_are_features(bird_frame, prefix):
    independent = SIGNED, np.roll(SIGNED, 1)
    rounded = (bird_frame.mass / 7).round(3), (bird_frame.mass / 3).round(3)
    for first, second in (independent, rounded):
        table = bird_frame[FEATURES].assign(**{f"{prefix}1": first, f"{prefix}2": second})
        assert read_csv_content(format_csv(table)).feature_names == list(table)


def test_categorical_and_boolean_columns_are_features_except_in_the_harness(bird_frame):
    table = bird_frame[["mass", "kind"]].assign(
        ringed=REPEATED % 2 == 0,
        adult=["TRUE", "FALSE", "NA", "TRUE"] * 15,
        chicks=["0", "1", "2", "3+", "1"] * 12,
        site=["north", " south", "", "north"] * 15,
    )
    training = read_csv_content(format_csv(table))
    assert training.feature_names == ["mass", "ringed", "adult", "chicks", "site"]
    assert list(training.categories) == ["adult", "chicks", "site"]
    assert training.categories["site"] == ["north", "south"]
    assert training.X[:, 1].tolist() == table.ringed.tolist()
    assert training.row_mask.all()
    assert list(read_labeled_table(Source(Path("t.csv")), "kind", ["chicks"])[0]) == [
        "mass",
        "kind",
    ]
