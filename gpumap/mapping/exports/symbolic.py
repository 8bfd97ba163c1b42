"""A mapping as SymPy expressions.

Only + - *, sin, cos and tanh are SymPy's own; `.doit()` expands the rest. SymPy would otherwise
distribute the scaling, after which a feature at its minimum is no longer exactly 0, and take
minutes to sort the nested `Max` and `Piecewise` of a large tree.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from gpumap.mapping.exports import symbolic_inputs
from gpumap.mapping.formula import Feature, Formula, Leaf, Term, fold_formula
from gpumap.mapping.primitives import get_operator
from gpumap.mapping.transforms import CategoricalTransform, NumericTransform
from gpumap.mapping.view import MappingView

# What `.doit()` makes of each function in `symbolic_inputs`. A symbol is never missing.
_DEFINITIONS: dict[str, Callable[..., Any]] = {
    "scaled": lambda sp, raw, minimum, span: (raw - minimum) / span if span != 0.0 else sp.Float(0),
    "signed_log1p": lambda sp, raw: sp.Piecewise(
        (-sp.log(1 - raw), raw < 0), (sp.log(1 + raw), True)
    ),
    "if_missing": lambda sp, raw, estimate, value: value,
    "if_outside": lambda sp, raw, lower, upper, estimate, value: sp.Piecewise(
        (estimate, (raw < lower) | (raw > upper)), (value, True)
    ),
    "equals": lambda sp, code, other: sp.Piecewise((1, sp.Eq(code, other)), (0, True)),
    "if_defined": lambda sp, coordinate, *features: coordinate,
}


def export_sympy(mapping: MappingView) -> list[Any]:
    import sympy

    scaling = mapping.scaling

    def convert_number(value: float) -> Any:
        # SymPy prints, and so compiles, a float to the digits that it was given.
        return sympy.Float(float(value), 15 if float(f"{value:.15g}") == value else 17)

    def call_function(name: str, *inputs: Any) -> Any:
        function = _create_sympy_function(getattr(symbolic_inputs, name), _DEFINITIONS[name])
        return function(*(x if isinstance(x, sympy.Basic) else convert_number(x) for x in inputs))

    def convert_column(index: int, estimate: Any = None) -> Any:
        """Return the scaled value or category code, with `estimate` or else the median as fill."""
        raw, transform = sympy.Symbol(mapping.feature_names[index]), scaling.transforms[index]
        if isinstance(transform, CategoricalTransform):
            raw = value = _create_category_function(index, transform)(raw)
            fill = 0.0
        else:
            assert isinstance(transform, NumericTransform)
            unscaled = call_function("signed_log1p", raw) if transform.log1p else raw
            value = call_function("scaled", unscaled, transform.offset, transform.span)
            if transform.has_limits:
                fill = transform.apply(transform.replacement) if estimate is None else estimate
                limits = transform.lower_limit, transform.upper_limit
                value = call_function("if_outside", raw, *limits, fill, value)
            if mapping.medians is None:
                return value
            fill = transform.apply(mapping.medians[index])
        return call_function("if_missing", raw, fill if estimate is None else estimate, value)

    def convert_formula(formula: Formula, columns: dict[int, Any]) -> Any:
        def visit_leaf(token: Leaf) -> Any:
            if isinstance(token, Term):
                return results[token.index]
            if not isinstance(token, Feature):
                return convert_number(token)
            if token.index < mapping.n_features:
                return columns[token.index]
            indicator = scaling.indicators[token.index - mapping.n_features]
            return call_function("equals", columns[indicator.column], indicator.code)

        return fold_formula(formula, visit_leaf, visit_operator)

    def visit_operator(name: str, inputs: list[Any]) -> Any:
        operator = get_operator(name)
        if operator.sympy is None:
            return operator.function(*inputs)
        if operator.python:  # NumPy has the function, and so does SymPy
            return operator.sympy(sympy, *inputs)
        return _create_sympy_function(operator.function, operator.sympy)(*inputs)

    results: list[Any] = []
    with sympy.evaluate(False):
        filled = {index: convert_column(index) for index in mapping.used_indices}
        imputed = filled | {
            each.column: convert_column(each.column, convert_formula(each.formula, filled))
            for each in mapping.imputations
        }
        for formula in (*mapping.terms, *mapping.axes):
            results.append(convert_formula(formula, imputed))
        axes = results[len(mapping.terms) :]
        return [call_function("if_defined", axis, *filled.values()) for axis in axes]


@cache
def _create_category_function(index: int, transform: CategoricalTransform) -> Any:
    """Create the SymPy function from a cell of the column `index` to its category's code."""
    import sympy

    def get_codes(cells: Any) -> Any:
        array = np.asarray(cells, object if isinstance(cells, list) else None)
        return np.reshape([transform.get_code(cell) for cell in array.flat], array.shape)

    def evaluate_constant(_: Any, cell: Any) -> Any:
        if isinstance(cell, sympy.core.symbol.Str) or cell.is_number:
            return sympy.Float(transform.get_code(float(cell) if cell.is_number else cell.name))
        return None

    namespace = {"eval": classmethod(evaluate_constant), "_imp_": staticmethod(get_codes)}
    return type(f"category_code_{index}", (sympy.Function,), namespace)


@cache
def _create_sympy_function(
    function: Callable[..., Any], definition: Callable[..., Any] | None
) -> Any:
    """Create a SymPy function that evaluates with `function` and expands to `definition`."""
    import sympy

    def expand_definition(*inputs: Any) -> Any:
        return definition(sympy, *inputs) if definition else function(*inputs)

    def evaluate_numeric(_: Any, *inputs: Any) -> Any:
        if all(value.is_number for value in inputs):
            return sympy.Float(float(function(*map(float, inputs))))
        return None

    def compute_derivative(self: Any, argument_number: int = 1) -> Any:
        dummies = [sympy.Dummy(real=True) for _ in self.args]
        slope = expand_definition(*dummies).diff(dummies[argument_number - 1])
        return slope.xreplace(dict(zip(dummies, self.args, strict=True)))

    namespace = {
        "eval": classmethod(evaluate_numeric),
        "fdiff": compute_derivative,
        "doit": lambda self, **hints: expand_definition(
            *(value.doit(**hints) for value in self.args)
        ),
        "_imp_": staticmethod(function),  # what `lambdify` calls
    }
    return type(function.__name__, (sympy.Function,), namespace)
