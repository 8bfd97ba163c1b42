import numpy as np
import pytest
from hypothesis import given
from strategies import N_FEATURES, UNIT_SCALING, generate_formulas

from gpumap.mapping import Feature, Mapping
from gpumap.mapping.simplify import simplify_formula


@given(generate_formulas())
def test_simplify_keeps_values_and_never_lengthens(formula):
    X = np.random.default_rng(0).integers(-2, 3, (30, N_FEATURES)) / 2
    simplified = simplify_formula(formula)
    assert len(simplified) <= len(formula)
    before, after = (
        Mapping((candidate,), UNIT_SCALING).transform(X) for candidate in (formula, simplified)
    )
    finite = np.isfinite(before)
    np.testing.assert_allclose(after[finite], before[finite], rtol=1e-9, atol=1e-12)


X0, X1 = Feature(0), Feature(1)


@pytest.mark.parametrize(
    ("formula", "simplified"),
    [
        (("add", X0, "mul", -2.0, X1), ("sub", X0, "mul", 2.0, X1)),
        (("add", X0, "mul", -1.0, X1), ("sub", X0, X1)),
        (("sub", X0, "sub", 1.0, 3.0), ("add", X0, 2.0)),
        (("add", "mul", 0.0, X0, X1), (X1,)),
        (("if_negative", X0, 2.0, 2.0), (2.0,)),
        (("div", 0.0, X0), ("div", 0.0, X0)),
    ],
)
def test_simplify_applies_each_rule(formula, simplified):
    assert simplify_formula(formula) == simplified
