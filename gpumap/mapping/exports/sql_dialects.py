"""What differs between SQL engines: reading cells, floating-point errors, and syntax."""

import re
from collections.abc import Sequence

from gpumap.mapping.categories import MISSING_TEXTS
from gpumap.mapping.formula import Feature, Formula, Leaf, Term, fold_formula
from gpumap.mapping.operators import Operator
from gpumap.mapping.transforms import MAX_SCALED, MIN_SCALED

# The dialects in which a stage can be marked MATERIALIZED. None is the default output.
MATERIALIZING_DIALECTS = (None, "sqlite", "duckdb", "postgres")

_MIN_NORMAL, _MAX_PRODUCT = 1e-307, 1e305
# PostgreSQL raises an error where IEEE 754 gives 0 or infinity. The bounds are the logarithms of
# the smallest float and of _MAX_PRODUCT, below which sums cannot overflow.
_GUARD = (
    "WHEN LN(ABS({0})) SIGN LN(ABS({1})) < -744.4 THEN 0E0 "
    "WHEN LN(ABS({0})) SIGN LN(ABS({1})) > 702.3 "
    "THEN SIGN({0}) * SIGN({1}) * CAST('Infinity' AS DOUBLE PRECISION)"
)
_GUARDED_TEMPLATES = {
    "mul": "CASE WHEN {0} = 0 OR {1} = 0 THEN {0} * {1} "
    + _GUARD.replace(" SIGN ", " + ")
    + " ELSE {0} * {1} END",
    "div": "CASE WHEN {1} = 0 THEN 1E0 WHEN {0} = 0 THEN 0E0 "
    + _GUARD.replace(" SIGN ", " - ")
    + " ELSE {0} / {1} END",
}
_GUARDED_TEMPLATES["square"] = _GUARDED_TEMPLATES["mul"].replace("{1}", "{0}")
# The smallest and largest magnitude of a result that is not 0, whatever the input.
_RESULT_RANGES = {
    "sigmoid": (0.0, 1.0),
    "cos": (1e-20, 1.0),
    "log": (1e-17, 710.0),
    "exp": (1e-44, 1e44),
}


def check_dialect(dialect: str | None) -> str | None:
    """Return sqlglot's name for `dialect`."""
    if dialect is None:
        return None
    from sqlglot.dialects import DIALECTS

    name, names = (
        dialect.lower().replace("postgresql", "postgres"),
        sorted(map(str.lower, DIALECTS)),
    )
    if name not in names:
        raise ValueError(f"dialect must be one of {', '.join(names)}; got {dialect!r}")
    return name


def translate_query(query: str, dialect: str | None) -> str:
    if dialect is None:
        return query
    import sqlglot

    return sqlglot.transpile(query, read="postgres", write=dialect, pretty=True)[0] + ";\n"


def format_number(value: float, dialect: str | None) -> str:
    """Format `value` as a float rather than a decimal, which in most engines takes an exponent."""
    literal = re.sub(r"^[^E]*$", r"\g<0>E0", repr(float(value)).upper())
    has_float_literals = dialect in (None, "sqlite", "duckdb")
    return literal if has_float_literals else f"CAST({literal} AS DOUBLE PRECISION)"


def format_strings(texts: Sequence[str]) -> str:
    if any("\0" in text for text in texts):
        raise ValueError(f"a SQL string cannot contain a NUL character, got {texts!r}")
    return ", ".join("'" + text.replace("'", "''") + "'" for text in texts)


def format_text_reader(cell: str, is_numeric: bool, dialect: str | None) -> str:
    """Return the expression for a cell as trimmed text, in lower case if `is_numeric`."""
    text = f"CAST({cell} AS TEXT)"
    if not is_numeric:
        # DuckDB would trim other white space too.
        return f"TRIM({text}, ' ')" if dialect in (None, "duckdb") else f"TRIM({text})"
    # Printing numbers takes most of the query's time, and these engines can avoid it.
    text_type = {"duckdb": "VARCHAR", "sqlite": "text"}.get(dialect or "")
    text = f"LOWER(TRIM({text}))"
    if text_type:
        return f"CASE WHEN TYPEOF({cell}) = '{text_type}' THEN {text} END"
    if dialect is not None:
        return text
    # A type test without TYPEOF, which PostgreSQL lacks: the literal takes the column's type, and
    # DuckDB prints the float 0 as 0.0. It orders NaN above every number.
    return (
        f"CASE WHEN CAST(CASE WHEN 1 = 0 THEN {cell} ELSE '0' END AS TEXT) = '0' THEN {text} "
        f"WHEN CAST({cell} AS DOUBLE PRECISION) > 1E308 THEN {text} END"
    )


def format_number_reader(cell: str, text: str, dialect: str | None) -> str:
    """Return the expression for a cell of any type as a float, or NULL if it is missing.

    `text` is the result of `format_text_reader`.
    """
    missing_texts = format_strings(sorted(set(map(str.lower, MISSING_TEXTS))))
    number = f"CAST({cell} AS DOUBLE PRECISION)"
    conversion = f"ELSE {number}"
    if dialect == "postgres":
        # PostgreSQL cannot cast a boolean to a float, but prints every float exactly.
        conversion = (
            f"WHEN CAST(PG_TYPEOF({cell}) AS TEXT) = 'real' "
            f"THEN CAST(CAST({text} AS REAL) AS DOUBLE PRECISION) "
            f"ELSE CAST({text} AS DOUBLE PRECISION)"
        )
    elif dialect in (None, "sqlite"):
        # SQLite casts any text to a number; text that differs from it is made an overflow.
        conversion = (
            f"WHEN {number} = {cell} THEN {number} "
            f"WHEN {text} LIKE '-%' THEN -1E308 WHEN {text} <> '' THEN 1E308"
        )
    elif dialect == "duckdb":
        conversion = f"ELSE NULLIF({number}, CAST('NaN' AS DOUBLE PRECISION))"
    return (
        f"CASE WHEN {text} IN ({missing_texts}) THEN NULL WHEN {text} = 'true' THEN 1E0 "
        f"WHEN {text} = 'false' THEN 0E0 {conversion} END"
    )


def get_template(operator: Operator, dialect: str | None, needs_guards: bool) -> str:
    templates = _GUARDED_TEMPLATES if needs_guards and dialect == "postgres" else {}
    return templates.get(operator.function.__name__, operator.sql)


def can_leave_float_range(axes: Sequence[Formula], terms: Sequence[Formula]) -> bool:
    """Return whether some row can make an operation overflow or underflow."""
    # The smallest and largest magnitude of a value that is not 0.
    results: list[tuple[float, float]] = []
    is_unbounded = False

    def visit_leaf(token: Leaf) -> tuple[float, float]:
        if isinstance(token, Term):
            return results[token.index]
        if isinstance(token, Feature):
            return MIN_SCALED, 2 * MAX_SCALED
        return abs(token) or 1.0, abs(token)

    def visit_operator(name: str, inputs: list[tuple[float, float]]) -> tuple[float, float]:
        nonlocal is_unbounded
        lows, highs = zip(*inputs, strict=True)
        low, high = min(lows), max(highs)
        if name in ("mul", "square"):
            low, high = lows[0] * lows[-1], highs[0] * highs[-1]
            is_unbounded |= low < _MIN_NORMAL
        elif name in ("add", "sub", "sum5"):
            # Cancellation leaves at least the spacing of the inputs, which no further sum reduces.
            low, high = max(low * 2**-53, min(low, MIN_SCALED * 1e-50)), sum(highs)
        elif name in ("sin", "tanh"):
            low, high = min(low / 2, 1e-20), 1.0
        elif name == "sqrt":
            low, high = low**0.5, high**0.5
        elif name in _RESULT_RANGES:
            low, high = _RESULT_RANGES[name]
        is_unbounded |= name == "div" or high > _MAX_PRODUCT
        return low, high

    for formula in (*terms, *axes):
        results.append(fold_formula(formula, visit_leaf, visit_operator))
    return is_unbounded
