"""Every export gives the coordinates of `transform`, on real engines and for any cell."""

import math
import sqlite3
from dataclasses import replace
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import postgres
import pyarrow as pa
import pytest
import sqlglot
import sympy
from hypothesis import given, settings
from strategies import generate_mappings

from gpumap.cli import main
from gpumap.mapping import (
    CategoricalTransform,
    Feature,
    Imputation,
    Indicator,
    Mapping,
    NumericTransform,
    Scaling,
)

MASS, COUNT, _, _, IS_TWO_YEAR, IS_QUOTED, IS_ONE, IS_FALSE = map(Feature, range(8))
QUOTED_CATEGORY = 'it\'s "a" \\ <b>é%'
MAPPING = Mapping(
    axes=(
        ("sum5", "mul", 0.25, MASS, COUNT, IS_TWO_YEAR, "mul", 2.0, IS_QUOTED, 0.1),
        ("if_negative", "sub", MASS, 0.1, IS_ONE, "add", "mul", 3.0, IS_FALSE, "mul", 5.0, IS_ONE),
    ),
    scaling=Scaling(
        (0.0, 1.0, math.nan, math.nan),
        (7.0, 500.0, math.nan, math.nan),
        (
            NumericTransform(0.0, 7.0),
            NumericTransform(math.log(2), math.log(250.5), True, -400.0, 5000.0, 12.0),
            CategoricalTransform(("Monthly", "Two year", QUOTED_CATEGORY)),
            CategoricalTransform(("1", "FALSE", "other")),
        ),
        (Indicator(2, 1), Indicator(2, 2), Indicator(3, 0), Indicator(3, 1)),
    ),
    column_names=("mass", "count", "contract", "flag"),
    medians=(3.0, 12.0, math.nan, math.nan),
    imputations=(
        Imputation(1, ("minimum", "maximum", "sub", MASS, "mul", 0.2, IS_TWO_YEAR, 0.0, 1.0)),
        Imputation(2, ("if_negative", "sub", COUNT, 0.5, 0.0, 1.0)),
    ),
)
NUMBERS = [0.0, 0.7, -3.0, 600.0, -999.0, 99999.0, None, math.nan, math.inf, -math.inf]
NUMBERS += [1e-320, -1e-320, 1e-250, 1e-150, 1e200, -1e299, 1.7e308, -1.7e308]
NUMBER_TEXTS = ["", "  ", None, " 2.5 ", "1e3", "-4", "NaN", "nan", "TRUE", "false", "-inf", "inf"]
FLAG_TEXTS = [
    "1",
    "1.0",
    " 1 ",
    "true",
    "TRUE",
    "True",
    "0",
    "false",
    "01",
    "1.00",
    "tRuE",
    "",
    None,
]
CONTRACTS = ["Monthly", "Two year", " Two year ", "two year", QUOTED_CATEGORY, "NA", "", " ", None]
CASES = {
    "floats": {"mass": pa.array(NUMBERS), "count": pa.array(NUMBERS[1:])},
    "float32": {"mass": pa.array([0.7, 0.1, 3.3, None, math.nan], pa.float32())},
    "integers": {"mass": pa.array([0, 3, None]), "count": pa.array([7, None, 99999, -999])},
    "numbers as text": {"mass": pa.array(NUMBER_TEXTS), "count": pa.array(NUMBER_TEXTS[1:])},
    "booleans": {
        "mass": pa.array([True, None, False]),
        "flag": pa.array([True, False, None, True]),
    },
    "categories": {"contract": pa.array(CONTRACTS), "flag": pa.array(FLAG_TEXTS)},
    "integer categories": {"flag": pa.array([1, 0, 2, None])},
    "float categories": {"flag": pa.array([1.0, 0.0, 1.5, math.nan, None])},
}
SQL_TYPES = {"double": "float8", "float": "real", "int64": "bigint", "string": "text"}


def build_table(case):
    """Repeat each column; their lengths differ, so many combinations occur."""
    defaults = {"mass": [2.0], "count": [90.0], "contract": ["Two year"], "flag": ["other"]}
    arrays = {name: pa.array(cells) for name, cells in defaults.items()} | CASES[case]
    return pa.table({name: a.take(np.arange(320) % len(a)) for name, a in arrays.items()})


def list_rows(table):
    return list(zip(*table.to_pydict().values(), strict=True))


def run_sqlite(mapping, table, dialect=None):
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE data ({', '.join(table.column_names)})")
    connection.executemany("INSERT INTO data VALUES (?, ?, ?, ?)", list_rows(table))
    return connection.execute(mapping.to_sql(dialect=dialect)).fetchall()


def run_duckdb(mapping, table, dialect=None):
    duckdb.register("data", table)
    return duckdb.execute(mapping.to_sql(dialect=dialect)).fetchall()


def run_python(mapping, table):
    exec(mapping.to_python(), module := {})
    return module["transform"](table)


def run_sympy(mapping, table):
    inputs = [sympy.Symbol(name) for name in table.column_names]
    function = sympy.lambdify(inputs, mapping.to_sympy(), "numpy", dummify=True)
    with np.errstate(all="ignore"):
        return np.column_stack(function(*map(np.asarray, table.columns)))


@pytest.fixture(scope="module")
def run_postgres():
    if postgres.find_binary_directory() is None:
        pytest.skip("needs a PostgreSQL server under /usr/lib/postgresql")
    with postgres.connect_to_new_server() as connection:

        def run_query(mapping, table, dialect="postgres"):
            fields = (f"{f.name} {SQL_TYPES.get(str(f.type), f.type)}" for f in table.schema)
            connection.execute(
                f"DROP TABLE IF EXISTS data; CREATE TABLE data ({', '.join(fields)})"
            )
            with connection.cursor().copy("COPY data FROM STDIN") as copy:
                for row in list_rows(table):
                    copy.write_row(row)
            return connection.execute(mapping.to_sql(dialect=dialect)).fetchall()

        yield run_query


RUNNERS = {
    "python": run_python,
    "sympy": run_sympy,
    "sqlite": run_sqlite,
    "duckdb": run_duckdb,
    "sqlite dialect": lambda *arguments: run_sqlite(*arguments, "sqlite"),
    "duckdb dialect": lambda *arguments: run_duckdb(*arguments, "duckdb"),
    "pandas": lambda mapping, table: mapping.transform(table.to_pandas()),
    "python with pandas": lambda mapping, table: run_python(mapping, table.to_pandas()),
}


@pytest.fixture(params=[*RUNNERS, "postgres"])
def run_export(request):
    return RUNNERS.get(request.param) or request.getfixturevalue("run_postgres")


def assert_agreement(run_export, mapping, table):
    actual = np.array(run_export(mapping, table), float)
    np.testing.assert_allclose(actual, mapping.transform(table), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("case", CASES)
def test_exports_agree_on_every_kind_of_cell(run_export, case):
    for mapping in (MAPPING, MAPPING.drop_imputation()):
        assert_agreement(run_export, mapping, build_table(case))


def test_exports_agree_on_overflow_and_underflow(run_export):
    tiny = ("sigmoid", "mul", -7.0, MASS)
    axes = (("mul", *tiny, *tiny), ("mul", MASS, MASS), ("div", COUNT, "mul", MASS, MASS))
    assert_agreement(run_export, replace(MAPPING, axes=axes, imputations=()), build_table("floats"))


def test_exports_agree_on_the_optional_operators(run_export):
    names = ["sin", "cos", "tanh", "abs", "square", "log", "sqrt", "exp"]
    inputs = [(MASS,), ("sub", 0.0, MASS), (-0.5,), ("sigmoid", "mul", -7.0, MASS), (0.0,)]
    axes = [("add", "mul", 0.0, IS_ONE, name, *each) for name in names for each in inputs]
    mapping = replace(MAPPING, axes=(*axes, ("sub", 1.0, "square", MASS)), imputations=())
    assert_agreement(run_export, mapping, build_table("floats"))


@settings(max_examples=30)
@given(mapping=generate_mappings(names=("a", "b", "c", "d")))
def test_postgres_agrees_on_any_formula(run_postgres, mapping):
    cells = np.random.default_rng(0).choice([0, 0, 1, 0.5, -0.3, 0.77, -720], size=(4, 50))
    assert_agreement(run_postgres, mapping, pa.table(list(cells), names=list("abcd")))


@pytest.mark.parametrize("case", ["float32", "integers", "categories"])
def test_the_default_sql_runs_on_postgres(run_postgres, case):
    assert_agreement(partial(run_postgres, dialect=None), MAPPING, build_table(case))


@pytest.mark.parametrize("sql_type", ["DECIMAL(3, 2)", "DECIMAL(3, 3)", "ENUM('0.25')", "VARCHAR"])
def test_the_default_sql_reads_other_duckdb_types(sql_type):
    source = f"(SELECT '0.25'::{sql_type} AS mass, 9 AS count, 'x' AS contract, 'x' AS flag)"
    connection = duckdb.connect()
    connection.execute(f"CREATE TABLE data AS {source}")
    expected = MAPPING.transform([[0.25, 9, "x", "x"]])
    np.testing.assert_allclose(connection.execute(MAPPING.to_sql()).fetchall(), expected)


def test_category_equality_is_defined_by_text():
    cells = [1, 1.0, "1", True, "true", "TRUE", " 1.0 ", 0, False, "false", "01", "x", "", None]
    codes = list(map(MAPPING.scaling.transforms[3].get_code, [*cells, pd.NA, math.nan]))
    np.testing.assert_array_equal(codes, [0] * 7 + [1] * 3 + [-1] * 2 + [math.nan] * 4)


def test_missing_values_outliers_and_unseen_categories_have_defined_results():
    rows = [[7, 1, "new", "new"], [7, 99999, "Monthly", 1], [None, 500, None, None]]
    expected = [[0.35, 0], [1.35, 5], [0.25 * 3 / 7 + 2.1, 5]]
    np.testing.assert_allclose(MAPPING.transform(rows), expected)
    np.testing.assert_allclose(
        MAPPING.drop_imputation().transform(rows), [*expected[:2], [np.nan] * 2]
    )
    assert MAPPING.count_unseen_categories(rows) == {"contract": 1, "flag": 1}
    assert MAPPING.find_out_of_range_rows(rows).tolist() == [False, True, False]
    np.testing.assert_allclose(MAPPING.compute_features(rows)[1], [1, 1, 0, 0, 1, 0])


def test_a_missing_category_is_imputed_even_if_missing_numbers_are_not():
    rows = [[7, 500, None, None], [7, 1, "", None]]
    expected = MAPPING.transform([[7, 500, "Two year", "1"], [7, 1, "Monthly", "1"]])
    np.testing.assert_array_equal(MAPPING.drop_imputation().transform(rows), expected)


def test_sqlite_gives_null_for_text_that_transform_rejects():
    table = build_table("floats").slice(0, 3).set_column(0, "mass", pa.array(["n/a", "-", "3kg"]))
    assert run_sqlite(MAPPING, table) == [(None, None)] * 3
    with pytest.raises(ValueError, match="'mass' is not all numbers"):
        MAPPING.transform(table)


def test_printed_forms_show_the_preprocessing_and_escape_categories():
    assert '(contract == "Two year")' in str(MAPPING)
    assert "# Outliers are imputed: count < -400.0, count > 5000.0." in str(MAPPING)
    for text in (str(MAPPING), MAPPING.to_latex(), MAPPING.to_dot(), MAPPING._repr_html_()):
        assert "log1p" in text
        assert "Two year" in text
    assert "<b>" not in MAPPING._repr_html_() + MAPPING.to_latex() + MAPPING.to_dot()


@pytest.mark.parametrize("dialect", ["mysql", "bigquery", "snowflake", "tsql", "spark"])
def test_other_dialects_keep_names_and_categories(dialect, tmp_path, capsys):
    MAPPING.save(tmp_path / "mapping.json")
    main(["export", str(tmp_path / "mapping.json"), "--to", "sql", "--dialect", dialect])
    query = sqlglot.parse_one(capsys.readouterr().out, read=dialect)
    assert set(MAPPING.column_names) <= {each.name for each in query.find_all(sqlglot.exp.Column)}
    assert QUOTED_CATEGORY in {each.name for each in query.find_all(sqlglot.exp.Literal)}


def test_an_unknown_dialect_is_rejected():
    with pytest.raises(ValueError, match=r"dialect must be one of .*postgres.*got 'pg'"):
        MAPPING.to_sql(dialect="pg")
