"""The JSON file format of a mapping."""

import json
import math
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gpumap.mapping.formula import Feature, Formula, Imputation, Term, Token, find_primitives
from gpumap.mapping.operators import MAX_ARITY
from gpumap.mapping.primitives import Primitive
from gpumap.mapping.scaling import Scaling
from gpumap.mapping.transforms import (
    CategoricalTransform,
    ColumnTransform,
    Indicator,
    NumericTransform,
)
from gpumap.mapping.view import MappingView

FORMAT = "gpumap-mapping"
VERSION = 2
MAX_BYTES = 32 * 2**20
MAX_COLUMNS = 5_000_000

_REFERENCE = re.compile(r"([xt])([0-9]{1,9})")
# From the arity of each primitive that a file names to those primitives.
PrimitiveResolver = Callable[[dict[str, int]], list[Primitive]]


def serialize_mapping(mapping: MappingView) -> bytes:
    mapping = mapping.drop_unread_columns()
    document: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "column_count": mapping.n_features,
        "column_names": mapping.column_names,
        "input_steps": mapping.input_steps,
        "imputes_missing": mapping.medians is not None,
        "columns": [_encode_column(mapping, index) for index in mapping.used_indices],
        "indicators": [[each.column, each.code] for each in mapping.scaling.indicators],
        "terms": [list(map(_encode_token, formula)) for formula in mapping.terms],
        "axes": [list(map(_encode_token, formula)) for formula in mapping.axes],
    }
    if primitives := find_primitives((*mapping.terms, *mapping.axes)):
        document["primitives"] = {each: each.arity for each in primitives}
    texts = {key: json.dumps(value) for key, value in document.items()}
    column_lines = (f"\n    {json.dumps(column)}" for column in document["columns"])
    texts["columns"] = f"[{','.join(column_lines)}\n  ]"
    lines = (f"  {json.dumps(key)}: {text}" for key, text in texts.items())
    return _check_size(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def _encode_column(mapping: MappingView, index: int) -> dict[str, Any]:
    scaling = mapping.scaling
    entry: dict[str, Any] = {"index": index}
    if isinstance(transform := scaling.transforms[index], CategoricalTransform):
        entry["categories"] = transform.categories
    else:
        entry |= {"minimum": scaling.minimum[index], "maximum": scaling.maximum[index]}
        # Absent limits and their replacement are omitted.
        entry |= {
            key: value
            for key, value in vars(transform).items()
            if value is not None and math.isfinite(value)
        }
        if mapping.medians is not None:
            entry["median"] = mapping.medians[index]
    for each in mapping.imputations:
        if each.column == index:
            entry["imputation"] = list(map(_encode_token, each.formula))
    return entry


def read_fields(path: str | os.PathLike[str], resolve: PrimitiveResolver) -> dict[str, Any]:
    """Read the arguments of `Mapping` from `path`, and validate their types."""
    with Path(path).open("rb") as stream:
        content = _check_size(stream.read(MAX_BYTES + 1))
    try:
        document = json.loads(content, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is truncated or not JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}"')
    version = document.get("version")
    if isinstance(version, float) and version > VERSION:
        raise ValueError(f"its format version {version:g} is newer than {VERSION}; upgrade gpumap")
    if not isinstance(version, float) or version not in (1, VERSION):
        raise ValueError(f"'version' must be 1 or {VERSION}, got {version!r:.40}")
    is_unnamed = document.get("column_names", ()) is None
    arities = _get_value({"primitives": {}} | document, "primitives", dict)
    arities = {name: _check_index(arities[name], "primitives", MAX_ARITY + 1) for name in arities}
    decode = partial(_decode_formula, primitives={each: each for each in resolve(arities)})
    return {
        "axes": tuple(map(decode, _get_list(document, "axes", list))),
        "terms": tuple(map(decode, _get_list(document, "terms", list))),
        "column_names": None if is_unnamed else _get_list(document, "column_names", str),
        **(_read_version_1(document) if version == 1 else _read_version_2(document)),
    }


def _read_version_1(document: dict[str, Any]) -> dict[str, Any]:
    minimum, maximum = _get_list(document, "minimum", float), _get_list(document, "maximum", float)
    if len(minimum) != len(maximum):
        raise ValueError(
            "'minimum' and 'maximum' must have the same length, "
            f"got {len(minimum)} and {len(maximum)}"
        )
    medians = None if document.get("medians") is None else _get_list(document, "medians", float)
    return {"scaling": Scaling(minimum, maximum), "medians": medians}


def _read_version_2(document: dict[str, Any]) -> dict[str, Any]:
    count = _check_index(document.get("column_count"), "column_count", MAX_COLUMNS + 1)
    imputes_missing = _get_value(document, "imputes_missing", bool)
    minimum, maximum, medians = ([math.nan] * count for _ in range(3))
    transforms: list[ColumnTransform | None] = [None] * count
    imputations = []
    for entry in _get_list(document, "columns", dict):
        index = _check_index(entry.get("index"), "index", count)
        if "categories" in entry:
            transforms[index] = CategoricalTransform(_get_list(entry, "categories", str))
        else:
            minimum[index] = _get_value(entry, "minimum", float)
            maximum[index] = _get_value(entry, "maximum", float)
            medians[index] = _get_value(entry, "median", float) if imputes_missing else math.nan
            optional_keys = entry.keys() & {"lower_limit", "upper_limit", "replacement"}
            transforms[index] = NumericTransform(
                log1p=_get_value(entry, "log1p", bool),
                **{
                    key: _get_value(entry, key, float) for key in ("offset", "span", *optional_keys)
                },
            )
        if "imputation" in entry:
            formula = _decode_formula(_get_value(entry, "imputation", list), {})
            imputations.append(Imputation(index, formula))
    indicators = tuple(map(_decode_indicator, _get_list(document, "indicators", list)))
    return {
        "scaling": Scaling(tuple(minimum), tuple(maximum), tuple(transforms), indicators),
        "medians": tuple(medians) if imputes_missing else None,
        "imputations": tuple(imputations),
        "input_steps": _get_list(document, "input_steps", str),
    }


def _decode_indicator(items: list[Any]) -> Indicator:
    if len(items) != 2:
        raise ValueError(f"an indicator must be [column, category index], got {items!r:.40}")
    return Indicator(*(_check_index(item, "indicators", MAX_COLUMNS) for item in items))


def _get_value(document: dict[str, Any], name: str, value_type: type) -> Any:
    if not isinstance(value := document.get(name), value_type):
        raise ValueError(f"{name!r} must be a {value_type.__name__}, got {value!r:.40}")
    return value


def _get_list(document: dict[str, Any], name: str, item_type: type) -> tuple[Any, ...]:
    items = document.get(name)
    if not isinstance(items, list) or not all(isinstance(item, item_type) for item in items):
        raise ValueError(f"{name!r} must be a list of {item_type.__name__}, got {items!r:.40}")
    return tuple(items)


def _check_index(value: Any, name: str, count: int) -> int:
    if not (isinstance(value, float) and value.is_integer() and 0 <= value < count):
        raise ValueError(f"{name!r} must be an integer from 0 to {count - 1:,}, got {value!r:.40}")
    return int(value)


def _check_size(content: bytes) -> bytes:
    if len(content) > MAX_BYTES:
        raise ValueError(f"the file exceeds the limit of {MAX_BYTES >> 20} MiB")
    return content


def _encode_token(token: Token) -> str | float:
    if isinstance(token, Feature | Term):
        return f"{'x' if isinstance(token, Feature) else 't'}{token.index}"
    return token if isinstance(token, str) else float(token)


def _decode_formula(items: list[Any], primitives: dict[Any, Primitive]) -> Formula:
    tokens: list[Token] = []
    for item in items:
        if not isinstance(item, str | float):
            raise ValueError(f"a formula's items must be names or numbers, got {item!r:.40}")
        match = _REFERENCE.fullmatch(item) if isinstance(item, str) else None
        if match:
            tokens.append((Feature if match[1] == "x" else Term)(int(match[2])))
        else:
            tokens.append(primitives.get(item, item))
    return tuple(tokens)
