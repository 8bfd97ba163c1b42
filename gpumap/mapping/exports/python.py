"""A mapping as a Python module that needs only NumPy."""

import ast
import inspect
from typing import Any

from gpumap.mapping.categories import BOOLEAN_TEXTS, MISSING_TEXTS, list_spellings
from gpumap.mapping.notation import Notation, build_definitions, define_imputations
from gpumap.mapping.operators import OPERATORS, Operator
from gpumap.mapping.transforms import MIN_SCALED, CategoricalTransform
from gpumap.mapping.view import MappingView

_MODULE_TEMPLATE = '''"""A gpumap mapping. It needs only NumPy."""

import numpy as np

# `index` is the position among the {n_features} training columns; `fill` is for missing values.
# A numeric column is scaled as (x - offset) / span, after log1p if that is set. A value outside
# `limits` becomes `replacement`, and one beyond `max_magnitude` is an overflow.
# A categorical column has `codes` for the categories that the formulas test; any other is -1.
FEATURES = {{
{features}}}
MISSING_TEXTS = {missing_texts}
BOOLEANS = {booleans}


def transform(table):
    """Return the (rows, {n_axes}) coordinates of raw rows; NaN where they are undefined.

    `table` is a data frame or a dict of columns that has those in FEATURES, or an array of all
    the training columns in order.
    """
    with np.errstate(all="ignore"):
        x, is_replaced, is_undefined = _scale_columns(table)
{imputation_call}{formulas}
    result = np.column_stack([np.broadcast_to(axis, len(is_undefined)) for axis in [{axes}]])
    return np.where(is_undefined[:, None], np.nan, result)


def _scale_columns(table):
    names = table if isinstance(table, dict) else getattr(table, "columns", ())
    names = list(table.column_names if hasattr(type(table), "column_names") else names)
    labels = {{str(name): name for name in names}}
    by_name = isinstance(table, dict) or {by_name}
    if not by_name:
        if hasattr(type(table), "tocsr"):
            table = table.tocsr()
        else:
            table = np.asarray(table, object if isinstance(table, list) else None)
        if table.ndim != 2 or table.shape[1] != {n_features}:
            raise ValueError(f"expected shape (rows, {n_features}), got {{table.shape}}")
    x, is_replaced = {{}}, {{}}
    is_undefined = np.zeros(np.size(table[names[0]]) if by_name else table.shape[0], bool)
    for name, feature in FEATURES.items():
        cells = table[labels[name]] if by_name else table[:, [feature["index"]]]
        cells = cells.toarray() if hasattr(type(cells), "tocsr") else cells
        cells = np.ravel(np.asarray(cells, object if isinstance(cells, list) else None))
        raw = _read_cells(cells, feature.get("codes"))
        lower, upper = feature.get("limits", (-np.inf, np.inf))
        values = np.where((raw < lower) | (raw > upper), feature.get("replacement", 0.0), raw)
        is_replaced[name] = values != raw
        values = np.where(np.isnan(raw), feature.get("fill", np.nan), values)
        is_undefined |= ~(np.abs(values) <= feature.get("max_magnitude", np.inf))
        if feature.get("log1p"):
            values = np.sign(values) * np.log(1.0 + np.abs(values))
        if "span" in feature:
            values = (values - feature["offset"]) / (feature["span"] or np.inf)
        x[name] = values * (np.abs(values) >= {min_scaled})
    return x, is_replaced, is_undefined


def _read_cells(cells, codes):
    if codes is None and cells.dtype.kind in "biuf":
        return cells.astype(float)
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        text = (cell.decode() if isinstance(cell, bytes) else str(cell)).strip(" ")
        if cell is None or type(cell).__name__ in ("NAType", "NaTType") or text in MISSING_TEXTS:
            continue
        values[row] = float(BOOLEANS.get(text, cell)) if codes is None else codes.get(text, -1)
    return values
'''
_IMPUTATION_TEMPLATE = '''def _impute_columns(x, is_replaced):
    """Estimate missing values and outliers from the other scaled columns."""
{parts}    estimates = {{
{estimates}    }}
    return x | {{name: np.where(is_replaced[name], estimates[name], x[name]) for name in estimates}}
'''
_INDICATOR_SOURCE = """def equals(x, name, category):
    return 1.0 * (x[name] == FEATURES[name]["codes"][category])
"""


def export_python(mapping: MappingView) -> str:
    names, scaling = list(map(str, mapping.feature_names)), mapping.scaling

    def format_feature(index: int) -> str:
        name, category = names[scaling.get_column(index)], scaling.get_category(index)
        return f"x[{name!r}]" if category is None else f"equals(x, {name!r}, {category!r})"

    notation = Notation(_get_template, format_feature, max_nesting=20)
    sources = [
        _MODULE_TEMPLATE.format(
            n_features=mapping.n_features,
            n_axes=len(mapping.axes),
            features="".join(
                f"    {names[index]!r}: {_format_settings(mapping, index)},\n"
                for index in mapping.used_indices
            ),
            missing_texts=MISSING_TEXTS,
            booleans={text: int(key) for key, texts in BOOLEAN_TEXTS.items() for text in texts},
            imputation_call="        x = _impute_columns(x, is_replaced)\n"
            * bool(mapping.imputations),
            formulas="\n".join(
                f"        {name} = {value}" for name, value in build_definitions(mapping, notation)
            ),
            axes=", ".join(mapping.axis_names),
            by_name=_format_name_check(mapping.column_names),
            min_scaled=MIN_SCALED,
        )
    ]
    if mapping.imputations:
        parts, estimates = define_imputations(mapping, notation)
        sources.append(
            _IMPUTATION_TEMPLATE.format(
                parts="".join(f"    {name} = {value}\n" for name, value in parts),
                estimates="".join(
                    f"        {names[column]!r}: {value},\n" for column, value in estimates.items()
                ),
            )
        )
    if any(index >= mapping.n_features for index in mapping.used_feature_indices):
        sources.append(_INDICATOR_SOURCE)
    sources += [
        _get_function_source(operator)
        for name, operator in OPERATORS.items()
        if operator.python is None
        and (mapping.uses_operator(name) or any(name in i.formula for i in mapping.imputations))
    ]
    return "\n\n".join(sources)


def _format_settings(mapping: MappingView, index: int) -> str:
    """Format the entry of FEATURES for the column `index`."""
    scaling = mapping.scaling
    settings: dict[str, Any] = {"index": index}
    if isinstance(scaling.transforms[index], CategoricalTransform):
        categories = scaling.get_indicated_categories(index, mapping.used_feature_indices)
        settings["codes"] = {
            text: code for code, category in categories.items() for text in list_spellings(category)
        }
        return repr(settings | {"fill": 0})
    transform = scaling.get_numeric_transform(index)
    settings |= {"offset": transform.offset, "span": transform.span}
    if transform.log1p:
        settings["log1p"] = True
    if mapping.medians is not None:
        settings["fill"] = mapping.medians[index]
    if transform.has_limits:
        settings["limits"] = transform.lower_limit, transform.upper_limit
        settings["replacement"] = transform.replacement
    return repr(settings | {"max_magnitude": transform.max_magnitude}).replace("inf", "np.inf")


def _format_name_check(names: tuple[str, ...] | None) -> str:
    """`columns.is_matched_by_name`, as an expression of the module."""
    if names is None:
        return "False"
    are_numbers = all(name.isdecimal() for name in names)
    subset_check = f" or set({list(map(str, names))}) <= labels.keys()" * are_numbers
    return f"names != list(range(len(names))){subset_check}"


def _get_template(operator: Operator) -> str:
    inputs = ", ".join(f"{{{index}}}" for index in range(operator.arity))
    return operator.python or f"{operator.function.__name__}({inputs})"


def _get_function_source(operator: Operator) -> str:
    """Return the source of the operator's function, without its decorator and annotations."""
    (function,) = ast.parse(inspect.getsource(operator.function)).body
    assert isinstance(function, ast.FunctionDef)
    function.decorator_list, function.returns = [], None
    for argument in function.args.args:
        argument.annotation = None
    return ast.unparse(function) + "\n"
