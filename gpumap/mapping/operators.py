"""The built-in operators. Each function runs as written on NumPy arrays and on SIMD vectors.

Each function is registered with its output templates. In a template `{1}` is the second input,
and `{1:2}` is that input in brackets unless it has precedence 2 or higher: a sum has 1, a product
2, anything else 3. A template that starts with an input has the precedence given for that input.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_ARITY = 5


@dataclass(frozen=True)
class Operator:
    function: Callable[..., Any]
    arity: int
    text: str
    sql: str
    latex: str
    mathml: str
    # Takes the sympy module, then the inputs. None if `function` works on SymPy's expressions.
    sympy: Callable[..., Any] | None = None
    # None for a call of `function`.
    python: str | None = None
    # For a legend, if the operator differs from the usual function of its name.
    definition: str | None = None

    @property
    def symbol(self) -> str:
        """The operator's label in a diagram."""
        return re.sub(r"\(.*|{.*?}| ", "", self.text)


# Keyed by the name in saved files.
OPERATORS: dict[str, Operator] = {}


def _register_operator(name: str | None = None, **templates: Any) -> Callable[[Any], Any]:
    def register_function(function: Any) -> Any:
        arity = function.__code__.co_argcount
        OPERATORS[name or function.__name__] = Operator(function, arity, **templates)
        return function

    return register_function


def _build_infix_templates(
    symbol: str, latex: str, mathml: str, precedence: int, arity: int = 2
) -> dict[str, Any]:
    # Floating-point sums do not associate, so a + (b + c) keeps its brackets.
    inputs = [f"{{{index}:{precedence + (index > 0)}}}" for index in range(arity)]
    code = f" {symbol} ".join(inputs)
    typeset = {"latex": f" {latex} ".join(inputs), "mathml": f"<mo>{mathml}</mo>".join(inputs)}
    return {"text": code, "sql": code, "python": code, **typeset}


def build_call_templates(name: str, arity: int) -> dict[str, Any]:
    inputs, latex_name = [f"{{{index}}}" for index in range(arity)], name.replace("_", r"\_")
    return {
        "text": f"{name}({', '.join(inputs)})",
        "latex": r"\operatorname{{" + latex_name + r"}}\left(" + ", ".join(inputs) + r"\right)",
        "mathml": f"<mi>{name}</mi><mrow><mo>(</mo>{'<mo>,</mo>'.join(inputs)}<mo>)</mo></mrow>",
    }


@_register_operator(**_build_infix_templates("+", "+", "+", precedence=1))
def add(a: Any, b: Any) -> Any:
    return a + b


@_register_operator(**_build_infix_templates("-", "-", "&minus;", precedence=1))
def sub(a: Any, b: Any) -> Any:
    return a - b


@_register_operator(**_build_infix_templates("*", r"\cdot", "&sdot;", precedence=2))
def mul(a: Any, b: Any) -> Any:
    return a * b


@_register_operator(
    text="{0:2} / {1:3}",
    sql="COALESCE({0:2} / NULLIF({1}, 0), 1E0)",
    latex=r"\frac{{{0}}}{{{1}}}",
    mathml="<mfrac><mrow>{0}</mrow><mrow>{1}</mrow></mfrac>",
    sympy=lambda sp, a, b: sp.Piecewise((1, sp.Eq(b, 0)), (a / b, True)),
)
def div(a: Any, b: Any) -> Any:
    return np.where(b == 0.0, 1.0, a / np.where(b == 0.0, 1.0, b))


@_register_operator(
    **_build_infix_templates("+", "+", "+", precedence=1, arity=5)
    | {"text": build_call_templates("sum", 5)["text"]}
)
def sum5(a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    return a + b + c + d + e


@_register_operator(
    **build_call_templates("max", 2),
    sql="CASE WHEN {0} > {1} THEN {0} ELSE {1} END",
    sympy=lambda sp, a, b: sp.Max(a, b),
)
def maximum(a: Any, b: Any) -> Any:
    return np.maximum(a, b)


@_register_operator(
    **build_call_templates("min", 2),
    sql="CASE WHEN {0} < {1} THEN {0} ELSE {1} END",
    sympy=lambda sp, a, b: sp.Min(a, b),
)
def minimum(a: Any, b: Any) -> Any:
    return np.minimum(a, b)


@_register_operator(
    text="if({0} < 0, {1}, {2})",
    sql="CASE WHEN {0} < 0 THEN {1} ELSE {2} END",
    latex=r"\begin{{cases}} {1} & \text{{if }} {0} < 0 \\ {2} & \text{{otherwise}} \end{{cases}}",
    mathml="<mrow><mo>{{</mo><mtable>"
    "<mtr><mtd>{1}</mtd><mtd><mtext>if&nbsp;</mtext>{0}<mo>&lt;</mo><mn>0</mn></mtd></mtr>"
    "<mtr><mtd>{2}</mtd><mtd><mtext>otherwise</mtext></mtd></mtr></mtable></mrow>",
    sympy=lambda sp, test, a, b: sp.Piecewise((a, test < 0), (b, True)),
)
def if_negative(test: Any, negative: Any, otherwise: Any) -> Any:
    return np.where(test < 0.0, negative, otherwise)


@_register_operator(
    **build_call_templates("sigmoid", 1),
    # Some engines raise an error where EXP overflows or underflows.
    sql="CASE WHEN {0} < -709.78 THEN 0E0 WHEN {0} > 40 THEN 1E0 ELSE 1 / (1 + EXP(0 - {0:2})) END",
    sympy=lambda sp, a: 1 / (1 + sp.exp(-a)),
)
def sigmoid(a: Any) -> Any:
    return 1.0 / (1.0 + np.exp(0.0 - a))


@_register_operator(
    **build_call_templates("relu", 1),
    sql="CASE WHEN {0} > 0 THEN {0} ELSE 0E0 END",
    sympy=lambda sp, a: sp.Max(a, 0),
)
def relu(a: Any) -> Any:
    return np.maximum(a, 0.0)


# The paper's function set. Seeded results depend on its order.
DEFAULT_PRIMITIVES = tuple(OPERATORS)


@_register_operator(
    **build_call_templates("sin", 1),
    # Some engines raise an error for an infinite angle.
    sql="CASE WHEN ABS({0}) <= 1.7976931348623157E308 THEN SIN({0}) END",
    sympy=lambda sp, a: sp.sin(a),
    python="np.sin({0})",
)
def sin(a: Any) -> Any:
    return np.sin(a)


@_register_operator(
    **build_call_templates("cos", 1),
    sql="CASE WHEN ABS({0}) <= 1.7976931348623157E308 THEN COS({0}) END",
    sympy=lambda sp, a: sp.cos(a),
    python="np.cos({0})",
)
def cos(a: Any) -> Any:
    return np.cos(a)


@_register_operator(
    **build_call_templates("tanh", 1),
    sql="TANH({0})",
    sympy=lambda sp, a: sp.tanh(a),
    python="np.tanh({0})",
)
def tanh(a: Any) -> Any:
    return np.tanh(a)


@_register_operator(
    "abs", **build_call_templates("abs", 1), sql="ABS({0})", sympy=lambda sp, a: sp.Abs(a)
)
def absolute(a: Any) -> Any:
    return np.abs(a)


@_register_operator(
    **build_call_templates("square", 1), sql="({0:3} * {0:3})", sympy=lambda sp, a: a**2
)
def square(a: Any) -> Any:
    return a * a


@_register_operator(
    "log",
    **build_call_templates("log", 1),
    sql="LN(CASE WHEN ABS({0}) < 1E-6 THEN 1E-6 ELSE ABS({0}) END)",
    sympy=lambda sp, a: sp.log(sp.Max(sp.Abs(a), 1e-6)),
    definition="log(a) is ln(max(abs(a), 1e-6))",
)
def protected_log(a: Any) -> Any:
    return np.log(np.maximum(np.abs(a), 1e-6))


@_register_operator(
    "sqrt",
    **build_call_templates("sqrt", 1),
    sql="SQRT(ABS({0}))",
    sympy=lambda sp, a: sp.sqrt(sp.Abs(a)),
    definition="sqrt(a) is the square root of abs(a)",
)
def protected_sqrt(a: Any) -> Any:
    return np.sqrt(np.abs(a))


@_register_operator(
    "exp",
    **build_call_templates("exp", 1),
    sql="EXP(CASE WHEN {0} < -100 THEN -1E2 WHEN {0} > 100 THEN 1E2 ELSE {0} END)",
    sympy=lambda sp, a: sp.exp(sp.Min(sp.Max(a, -100), 100)),
    definition="exp(a) clips a to [-100, 100]",
)
def protected_exp(a: Any) -> Any:
    return np.exp(np.minimum(np.maximum(a, -100.0), 100.0))


def list_definitions(uses_operator: Callable[[str], bool]) -> list[str]:
    """Return the `definition` of each used operator that has one."""
    definitions = (each.definition for name, each in OPERATORS.items() if uses_operator(name))
    return list(filter(None, definitions))
