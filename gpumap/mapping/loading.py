"""Loading a saved mapping. A file holds only the name and arity of a user's primitive."""

import os
from collections.abc import Iterable
from typing import Any

from gpumap.mapping import json_format
from gpumap.mapping.model import Mapping
from gpumap.mapping.primitives import Primitive, resolve_primitives


def load(path: str | os.PathLike[str], primitives: Iterable[Any] | None = None) -> Mapping:
    """Load a saved mapping. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path-like
        A JSON file written by `Mapping.save`.
    primitives : list of str, callable or Primitive, default=None
        The user's functions in the formulas, matched by name. The list given to `GPUMAP` will do.

    Returns
    -------
    Mapping
        The saved mapping.

    Raises
    ------
    ValueError
        If the file is malformed, exceeds a size limit, has a newer format version, or uses a
        primitive that is neither built in nor in `primitives`.
    """
    tokens = () if primitives is None else resolve_primitives(primitives)
    given = {str(token): token for token in tokens if isinstance(token, Primitive)}

    def select_primitives(arities: dict[str, int]) -> list[Primitive]:
        if missing_names := [name for name in arities if name not in given]:
            raise ValueError(
                f"it uses the primitives {missing_names!r:.400}, whose code is not in the file; "
                "load it in Python, with gpumap.load(path, primitives=[...])"
            )
        for name, arity in arities.items():
            if given[name].arity != arity:
                raise ValueError(
                    f"its primitive {name!r} has arity {arity}, got arity {given[name].arity}"
                )
        return [given[name] for name in arities]

    return _read_mapping(path, select_primitives)


def load_for_display(path: str | os.PathLike[str]) -> Mapping:
    """Load a mapping to print or draw. A user's primitive in it cannot be evaluated."""
    return _read_mapping(
        path, lambda arities: [Primitive(_refuse_evaluation, *item) for item in arities.items()]
    )


def _refuse_evaluation() -> float:
    raise ValueError("the mapping was loaded without its primitives")


def _read_mapping(path: str | os.PathLike[str], resolve: json_format.PrimitiveResolver) -> Mapping:
    try:
        return Mapping(**json_format.read_fields(path, resolve))
    except ValueError as error:
        raise ValueError(f"{path} is not a usable mapping: {error}") from None
