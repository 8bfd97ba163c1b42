import json
import pickle

import numpy as np
import pytest
from deap import gp
from strategies import UNIT_SCALING

import gpumap
from gpumap.cli import main
from gpumap.mapping import DEFAULT_PRIMITIVES, Feature, Mapping, Primitive, Scaling
from gpumap.mapping.loading import load_for_display
from gpumap.mapping.operators import OPERATORS

X0, X1, X2 = map(Feature, range(3))
ROWS = np.random.default_rng(0).random((300, 4))


def triple_product(a, b, c):
    if a > 5:
        raise ValueError("out of range")
    return a * b * c


MAPPING = Mapping((("add", Primitive(triple_product), X0, X1, X2, "log", X0),), UNIT_SCALING)


@pytest.mark.parametrize("name", [name for name in OPERATORS if name not in DEFAULT_PRIMITIVES])
def test_optional_operators_are_accurate_and_independent_of_the_batch(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000) * 10.0 ** rng.integers(-9, 9, 2000)
    x = np.r_[x, 0, 1, 1e150, -1e150, np.arange(99) * np.pi / 2]
    mapping = Mapping(((name, X0),), Scaling((0.0,), (1.0,)))
    actual, order = mapping.transform(x[:, None])[:, 0], np.argsort(np.abs(x))
    np.testing.assert_allclose(actual, OPERATORS[name].function(x), rtol=2e-15)
    assert np.isfinite(actual).all()
    np.testing.assert_array_equal(mapping.transform(x[order, None])[:, 0], actual[order])


def test_a_primitive_is_evaluated_and_explained():
    expected = ROWS[:, :3].prod(axis=1) + np.log(ROWS[:, 0])
    np.testing.assert_allclose(MAPPING.transform(ROWS)[:, 0], expected)
    assert np.isnan(MAPPING.transform([[6, 0, 0, 0]])).all()
    assert MAPPING.count_active_nodes(ROWS[:1]) == [7]
    contributions = MAPPING.compute_contributions([[1, 1, 1, 1]])
    np.testing.assert_allclose(contributions.values[0, 0], [7 / 24 + np.log(2), 7 / 24, 7 / 24, 0])
    (tree,) = MAPPING.to_deap()
    np.testing.assert_allclose(gp.compile(tree, MAPPING.primitive_set())(*ROWS.T), expected)
    for copy in (Mapping.from_deap([tree], UNIT_SCALING), pickle.loads(pickle.dumps(MAPPING))):
        np.testing.assert_array_equal(copy.transform(ROWS), MAPPING.transform(ROWS))


def test_a_primitive_is_printed_but_not_exported_as_code():
    assert str(MAPPING).startswith("dim1 = triple_product(x0, x1, x2) + log(x0)\n")
    assert r"\operatorname{triple\_product}" in MAPPING.to_latex()
    for text in (str(MAPPING), MAPPING.to_dot(), MAPPING._repr_html_()):
        assert "triple_product" in text
        assert "log(a) is ln(max(abs(a), 1e-6))" in text
    for export in (MAPPING.to_python, MAPPING.to_sql, MAPPING.to_sympy):
        with pytest.raises(ValueError, match=r"cannot express .*'triple_product'"):
            export()


def test_a_saved_mapping_loads_only_with_its_primitives(tmp_path):
    MAPPING.save(path := tmp_path / "mapping.json")
    assert json.loads(path.read_text())["primitives"] == {"triple_product": 3}
    loaded = gpumap.load(path, primitives=["add", triple_product, np.hypot])
    np.testing.assert_array_equal(loaded.transform(ROWS), MAPPING.transform(ROWS))
    assert str(load_for_display(path)) == str(MAPPING)
    with pytest.raises(ValueError, match=r"'triple_product'.*primitives=\["):
        gpumap.load(path)
    with pytest.raises(SystemExit, match=r"'triple_product'.*primitives=\["):
        main(["export", str(path), "--to", "latex"])
    with pytest.raises(ValueError, match="has arity 3, got arity 2"):
        gpumap.load(path, primitives=[Primitive(np.hypot, "triple_product")])
    path.write_text(path.read_text().replace("triple_product", "<b>"))
    with pytest.raises(ValueError, match="name must be"):
        load_for_display(path)


@pytest.mark.parametrize(
    "name", ["add", "exp", "max", "if", "x0", "term1", "a b", "a}", "a\n", "_a", "é", "", "a" * 41]
)
def test_reserved_and_malformed_names_are_refused(name):
    with pytest.raises(ValueError, match="name"):
        Primitive(triple_product, name)


def test_unusable_functions_are_refused():
    for function in (lambda: 1.0, lambda *inputs: 1.0, lambda a, b, c, d, e, f: a):
        with pytest.raises(ValueError, match="arity from 1 to 5"):
            Primitive(function, "f")
    mapping = Mapping(((Primitive(lambda a: json.dumps(a), "dump"), X0),), UNIT_SCALING)
    with pytest.raises(ValueError, match="numba cannot compile the primitive 'dump'"):
        mapping.transform(ROWS)
