"""An evaluator of `str(mapping)` that shares no code with the package."""

import json
import re

import numpy as np

_TOKEN = re.compile(r"""(==|!=) ("(?:\\.|[^"\\])*")|("(?:\\.|[^"\\])*"|\b[^\W\d]\w*)('|\(|)""")
_FUNCTIONS = {
    "if": lambda condition, a, b: a if condition else b,
    "sum": lambda a, b, c, d, e: a + b + c + d + e,
    "max": max,
    "min": min,
    "relu": lambda a: max(a, 0.0),
    "sigmoid": lambda a: 1 / (1 + np.exp(-float(a))),
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "abs": abs,
    "square": np.square,
    "log": lambda a: np.log(max(abs(a), 1e-6)),
    "sqrt": lambda a: np.sqrt(abs(a)),
    "exp": lambda a: np.exp(np.clip(a, -100.0, 100.0)),
    "log1p": lambda a: np.sign(a) * np.log(1 + abs(a)),
}


class _Divisor:
    """Protected division: `a / b` is rewritten as `a * D @ b`, which has the same precedence."""

    __array_ufunc__ = None

    def __init__(self, numerator=None):
        self.numerator = numerator

    def __rmul__(self, numerator):
        return _Divisor(numerator)

    def __matmul__(self, denominator):
        return self.numerator / denominator if denominator else 1.0


def compile_expression(text):
    def translate_token(match):
        sign, category, name, suffix = match.groups()
        if sign:
            return f"{sign} {json.loads(category)!r}"
        if suffix == "(":
            return f"functions[{name!r}]("
        is_quoted = name.startswith('"')
        name = json.loads(name) if is_quoted else name
        if suffix or (not is_quoted and re.fullmatch(r"(term|dim)\d+", name)):
            return f"defined[{name + suffix!r}]".replace(" / ", r" \x2f ")
        return f"row[{name!r}]".replace(" / ", r" \x2f ")

    return compile(f"({_TOKEN.sub(translate_token, text).replace(' / ', ' * D @ ')})", "", "eval")


def evaluate_expression(code, row, defined=None):
    with np.errstate(all="ignore"):
        return eval(
            code, {"functions": _FUNCTIONS, "row": row, "defined": defined, "D": _Divisor()}
        )


def evaluate_printed(mapping, frame):
    """Return the coordinates that the printed text gives to the complete rows of `frame`."""
    definitions = []
    for line in re.sub(r"\n +", " ", str(mapping)).splitlines():
        if not line.startswith("#"):
            name, prime, text = re.fullmatch(
                r"""("(?:\\.|[^"\\])*"|\w+)('?) = (.*)""", line
            ).groups()
            name = json.loads(name) if name.startswith('"') else name
            definitions.append((name + prime, compile_expression(text)))
    definitions.sort(key=lambda definition: not definition[0].endswith("'"))
    coordinates = []
    for row in frame.to_dict("records"):
        defined = {}
        for name, code in definitions:
            defined[name] = evaluate_expression(code, row, defined)
        coordinates.append([defined[name] for name in mapping.axis_names])
    return np.array(coordinates, float)
