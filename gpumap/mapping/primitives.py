"""`Primitive`: a user's function as an operator of formulas."""

import inspect
import keyword
import re
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from numbers import Integral
from typing import Any, Self

from gpumap.mapping.operators import MAX_ARITY, OPERATORS, Operator, build_call_templates
from gpumap.mapping.tile_functions import apply_scalar_function
from gpumap.utils.sequences import find_duplicates

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")
# The names that saved files, DEAP and printed formulas give to other things.
_RESERVED_NAME = re.compile(r"(x|t|ARG|term|part|step|dim)[0-9]+|sum|max|min|log1p|estimate")


class Primitive(str):
    """A scalar function for `GPUMAP(primitives=...)` and `gpumap.load`, which numba compiles.

    Both also take a plain function, if its own name and signature apply. In a formula, a primitive
    is a token that equals its name.

    Parameters
    ----------
    function : callable
        A pure function from floats to a float, in numba's nopython subset. Division by zero follows
        NumPy's rules, and an exception gives NaN.
    name : str, default=None
        Up to 40 ASCII letters, digits and underscores, starting with a letter, and not the name of
        a built-in operator. The default is the function's name.
    arity : int, default=None
        The number of inputs, from 1 to 5. The default is the number of required parameters.
    """

    function: Callable[..., float]
    arity: int

    def __new__(
        cls, function: Callable[..., float], name: str | None = None, arity: int | None = None
    ) -> Self:
        if not callable(function):
            raise ValueError(f"a primitive must be a function, got {function!r:.80}")
        # Hydra passes a function as a partial without arguments.
        if isinstance(function, partial) and not (function.args or function.keywords):
            function = function.func
        # A function that the user compiled may have options, such as fastmath, that vary results.
        function = getattr(function, "py_func", function)
        name = _check_name(getattr(function, "__name__", None) if name is None else name)
        arity = _count_inputs(function) if arity is None else arity
        if not (isinstance(arity, Integral) and 1 <= int(arity) <= MAX_ARITY):
            raise ValueError(
                f"primitive {name!r} must have an arity from 1 to {MAX_ARITY}, got {arity!r:.40}; "
                "set it with gpumap.Primitive(function, name, arity)"
            )
        self = super().__new__(cls, name)
        self.function, self.arity = function, int(arity)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.function, str(self), self.arity)

    @cached_property
    def _operator(self) -> Operator:
        function = partial(apply_scalar_function, str(self), self.function)
        return Operator(function, self.arity, sql="", **build_call_templates(str(self), self.arity))


def get_operator(token: str) -> Operator:
    """Return the operator of a built-in name or a `Primitive`."""
    if isinstance(token, Primitive):
        return token._operator
    try:
        return OPERATORS[token]
    except KeyError:
        raise ValueError(
            f"unknown operator {token[:40]!r}; expected one of {list(OPERATORS)}"
        ) from None


def resolve_primitives(primitives: Iterable[Any]) -> tuple[str, ...]:
    """Validate a list of built-in names, functions and `Primitive`s, and return their tokens."""
    if isinstance(primitives, str | set | frozenset) or not isinstance(primitives, Iterable):
        raise ValueError(f"primitives must be a list of names or functions, got {primitives!r:.80}")
    tokens = tuple(each if isinstance(each, str) else Primitive(each) for each in primitives)
    for token in tokens:
        get_operator(token)
    if duplicates := find_duplicates(tokens):
        raise ValueError(f"primitives has duplicate names: {duplicates}")
    return tokens


def _check_name(name: Any) -> str:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise ValueError(
            "a primitive's name must be up to 40 ASCII letters, digits and underscores, starting "
            f"with a letter, got {name!r:.60}; set it with gpumap.Primitive(function, name)"
        )
    if name in OPERATORS or keyword.iskeyword(name) or _RESERVED_NAME.fullmatch(name):
        raise ValueError(
            f"the primitive name {name!r} is built in or reserved; rename it with "
            "gpumap.Primitive(function, name)"
        )
    return name


def _count_inputs(function: Any) -> int | None:
    if hasattr(function, "nin"):  # a NumPy ufunc
        return function.nin
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return None
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return None
    return sum(each.default is each.empty for each in parameters)
