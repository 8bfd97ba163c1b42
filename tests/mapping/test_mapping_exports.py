import shutil
import sqlite3
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import duckdb
import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from strategies import N_FEATURES, generate_mappings

from gpumap.mapping import Feature, Mapping, Scaling, Term
from gpumap.mapping.operators import OPERATORS
from gpumap.preprocessing.scaling import fit_minmax_scaling

X0, X1, X2, X3 = map(Feature, range(N_FEATURES))
NAMES = ("<script>", 'a"; DROP', "x_1%", "=1+1 \\ é&amp;")
SCALING = Scaling((0.0, -2.0, 0.1, 7.0), (4.0, 5.0, 0.7, 7.0))
# Each column's minimum is frequent, so denominators are often 0. Two columns are integers.
_RNG = np.random.default_rng(0)
_CHOICES = ([0, 0, 1, 3, 9], [-2, -2, 0, 5, -7], [0.1, 0.1, 0.7, 0.33], [7.0, 8.5])
TABLE = pd.DataFrame({n: _RNG.choice(c, 40) for n, c in zip(NAMES, _CHOICES, strict=True)})
ALL_OPERATORS = Mapping(
    axes=(
        ("sum5", "div", X0, X1, "relu", X2, "sigmoid", X3, Term(0), -1e-7),
        ("if_negative", "sub", X0, 0.5, "maximum", X1, X2, "minimum", Term(0), X2),
    ),
    terms=(("mul", "add", X0, "log", "abs", X1, -0.25),),
    scaling=SCALING,
    column_names=NAMES,
)


def run_python(mapping, table):
    module = {}
    exec(mapping.to_python(), module)
    return module["transform"](table)


def run_sqlite(mapping, table):
    connection = sqlite3.connect(":memory:")
    table.to_sql("data", connection)
    return np.array(connection.execute(mapping.to_sql()).fetchall(), dtype=float)


def run_duckdb(mapping, table):
    duckdb.register("data", table)
    return np.array(duckdb.execute(mapping.to_sql()).fetchall(), dtype=float)


def run_sympy(mapping, table):
    inputs = [sympy.Symbol(name) for name in table]
    function = sympy.lambdify(inputs, mapping.to_sympy(), "numpy", dummify=True)
    with np.errstate(all="ignore"):
        axes = function(*table.to_numpy().T)
    return np.column_stack([np.broadcast_to(axis, len(table)) for axis in axes])


RUNNERS = [run_python, run_sqlite, run_duckdb, run_sympy]


def assert_matches_transform(run_export, mapping, table=TABLE):
    np.testing.assert_allclose(run_export(mapping, table), mapping.transform(table), 1e-9, 1e-9)


def generate_full_tree(rng, names, depth):
    if depth == 0:
        return (Feature(int(rng.integers(3))),) if rng.random() < 0.8 else (rng.normal(),)
    name = str(rng.choice(names))
    return sum(
        (generate_full_tree(rng, names, depth - 1) for _ in range(OPERATORS[name].arity)), (name,)
    )


@given(generate_mappings(SCALING, NAMES))
def test_exports_agree_with_transform(mapping):
    for run_export in RUNNERS:
        assert_matches_transform(run_export, mapping)


@pytest.mark.parametrize("run_export", RUNNERS)
def test_a_zero_denominator_gives_one(run_export):
    mapping = Mapping((("div", X0, X1), ("div", X0, X2), ("div", 2.0, 0.0)), SCALING, NAMES)
    assert (run_export(mapping, TABLE)[TABLE[NAMES[2]] == 0.1, 1:] == 1).all()
    assert_matches_transform(run_export, mapping)
    assert_matches_transform(run_export, ALL_OPERATORS)


@pytest.mark.parametrize("run_export", RUNNERS)
def test_large_and_deep_trees_are_exported(run_export):
    large = generate_full_tree(np.random.default_rng(1), ["div", "maximum", "minimum", "sub"], 8)
    deep = ("maximum", X1, "sub", X2) * 20 + (X0,)
    mapping = Mapping((large, deep), SCALING, NAMES)
    assert len(large) == 511
    assert max(len(mapping.to_sql()), len(mapping.to_python())) < 40 * mapping.n_nodes
    assert_matches_transform(run_export, mapping)


@pytest.mark.parametrize("run_export", RUNNERS[:3])
def test_a_missing_value_gives_nan_unless_there_are_medians(run_export):
    table = TABLE.astype(float)
    table.iloc[3, 1] = np.nan
    coordinates = run_export(ALL_OPERATORS, table)
    assert np.isnan(coordinates).sum() == np.isnan(coordinates[3]).sum() == 2
    assert_matches_transform(
        run_export, replace(ALL_OPERATORS, medians=(1.0, 2.0, 0.3, 7.0)), table
    )


def test_the_python_module_takes_arrays_and_dicts():
    for table in (TABLE.to_numpy(), TABLE.to_dict("list")):
        np.testing.assert_allclose(run_python(ALL_OPERATORS, table), ALL_OPERATORS.transform(TABLE))
    assert ALL_OPERATORS.to_python().count("import ") == 1


def test_the_python_module_matches_years_by_name():
    years = Mapping((("sub", X0, X1),), SCALING, ("2000", "2005", "2010", "2015"))
    table = pd.DataFrame([[4.0, 3.0, 2.0, 1.0]], columns=[2015, 2010, 2005, 2000])
    np.testing.assert_allclose(run_python(years, table), years.transform(table))


def test_sql_selects_passthrough_columns_and_fails_on_an_absent_feature():
    connection = sqlite3.connect(":memory:")
    TABLE.to_sql("my rows", connection)
    TABLE.iloc[:, 1:].to_sql("data", connection)
    result = pd.read_sql(ALL_OPERATORS.to_sql("my rows", keep=["index"]), connection)
    assert list(result) == ["dim1", "dim2", "index"]
    assert result["index"].tolist() == list(range(len(TABLE)))
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        connection.execute(ALL_OPERATORS.to_sql())


def test_columns_may_be_named_like_functions():
    names = ("minimum", "maximum", "scaled", "div")
    assert_matches_transform(
        run_sympy, replace(ALL_OPERATORS, column_names=names), TABLE.set_axis(names, axis=1)
    )


def test_integer_labels_are_names_if_the_fit_had_them():
    mapping = replace(ALL_OPERATORS, column_names=tuple("3210"))
    table = TABLE.set_axis([3, 2, 1, 0], axis=1).sort_index(axis=1)
    np.testing.assert_array_equal(mapping.transform(table), ALL_OPERATORS.transform(TABLE))
    assert_matches_transform(run_python, mapping, table)


def test_sql_rejects_names_that_differ_only_in_case():
    with pytest.raises(ValueError, match="differs from 't' only in case"):
        replace(ALL_OPERATORS, column_names=("t", "a", "b", "T")).to_sql()
    assert ALL_OPERATORS.to_sql(keep="id") == ALL_OPERATORS.to_sql(keep=["id"])


def test_sympy_substitutes_differentiates_and_expands():
    (ratio,) = Mapping((("div", X0, X1),), SCALING, ("a", "b", "c", "d")).to_sympy()
    a, b = sympy.symbols("a b")
    assert float(ratio.subs({a: 2, b: -2})) == 1
    assert float(ratio.diff(a).subs({a: 2, b: 5})) == pytest.approx(0.25)
    assert float(ratio.doit().subs({a: 2, b: 5})) == pytest.approx(0.5)
    row = dict(zip(map(sympy.Symbol, NAMES), (1, 3, 0.3, 7), strict=True))
    expanded = [axis.doit() for axis in ALL_OPERATORS.to_sympy()]
    assert expanded[1].has(sympy.Piecewise)
    coordinates = [float(axis.subs(row)) for axis in expanded]
    np.testing.assert_allclose(coordinates, ALL_OPERATORS.transform([list(row.values())])[0])


def test_notebook_output_escapes_column_names():
    class PageParser(HTMLParser):
        tags, texts = set(), set()

        def handle_starttag(self, tag, attributes):
            self.tags.add(tag)

        def handle_data(self, data):
            self.texts.add(data)

    PageParser().feed(ALL_OPERATORS._repr_html_())
    assert {"math", "mfrac"} <= PageParser.tags
    assert "script" not in PageParser.tags
    assert set(NAMES) <= PageParser.texts
    latex = ALL_OPERATORS._repr_latex_()
    assert r"\text{x\_1\%}' &= \frac{\text{x\_1\%} - 0.1}{0.6}" in latex
    assert r"- 1 \times 10^{-7}" in latex
    assert "denominator 0 is 1" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    document = r"\documentclass{article}\usepackage{amsmath}\begin{document}%s\end{document}"
    (tmp_path / "map.tex").write_text(document % ALL_OPERATORS.to_latex())
    process = subprocess.run(
        ["pdflatex", "-halt-on-error", "map"], cwd=tmp_path, capture_output=True
    )
    assert process.returncode == 0, process.stdout


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_every_node_with_names_as_text():
    svg = subprocess.check_output(["dot", "-Tsvg"], input=ALL_OPERATORS.to_dot(), text=True)
    assert svg.count('class="node"') == ALL_OPERATORS.n_nodes + 3
    for name in ("&lt;script&gt;", "a&quot;; DROP", "=1+1 \\ é&amp;amp;"):
        assert f">{name}</text>" in svg


def test_importance_measures_displacement_not_frequency():
    rows = np.random.default_rng(0).random((500, 4))
    frequent_feature = ("mul", 0.01, "sum5", X1, X1, X1, X1, X1)
    mapping = Mapping(
        (("add", X0, *frequent_feature), ("add", X2, "sub", X3, X3)), fit_minmax_scaling(rows)
    )
    overall, by_axis = mapping.importances(rows)
    np.testing.assert_allclose(overall, np.array([1, 0.05, 1, 0]) / 2.05, atol=0.02)
    np.testing.assert_allclose(by_axis, [[0.95, 0.05, 0, 0], [0, 0, 1, 0]], atol=0.01)
