"""Variants: identities that share a name, labeled by the settings in which they differ."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from gpumap.harness.config.builtins import IDENTITY_DEFAULTS
from gpumap.harness.storage.identity import BUILTIN_KEY, ComponentIdentity

_Path = tuple[str, ...]
_Settings = dict[_Path, Any]
_TARGET_KEYS = (BUILTIN_KEY, "_target_")


@dataclass(frozen=True)
class Variant:
    name: str
    varied: dict[str, Any]  # the settings that differ among the identities of this name
    # Those, and its values of the settings that vary for other names. For a data frame's columns,
    # which must be hashable, a list is formatted as in a label.
    settings: dict[str, Any]

    @property
    def suffix(self) -> str:
        pairs = ", ".join(f"{key}={format_setting(value)}" for key, value in self.varied.items())
        return f" ({pairs})" if pairs else ""

    @property
    def label(self) -> str:
        return self.name + self.suffix

    def agrees_with(self, other: "Variant") -> bool:
        """Return whether the settings that are varied for both have the same values."""
        return all(other.varied.get(key, value) == value for key, value in self.varied.items())


def describe_variants(
    identities: Iterable[ComponentIdentity],
    reserved_names: Collection[str] = (),
    compare_like: bool = False,
) -> dict[str, Variant]:
    """Describe each distinct identity, by its digest.

    Parameters
    ----------
    identities : iterable of ComponentIdentity
    reserved_names : collection of str
        A setting with such a name gets a longer one, such as `estimator.method`.
    compare_like : bool
        Whether `settings` also has what differs between a method and those that are `like` it.
    """
    distinct = {identity.digest: identity for identity in identities}
    flat = {digest: _flatten_identity(identity) for digest, identity in distinct.items()}
    by_name, by_family = defaultdict(list), defaultdict(list)
    for digest, identity in distinct.items():
        by_name[identity.name].append(flat[digest])
        family = identity.parameters.get("like", identity.name) if compare_like else identity.name
        by_family[family].append(flat[digest])
    varying = {name: _find_varying_paths(group) for name, group in by_name.items()}
    paths = [path for group in varying.values() for path in group]
    for group in by_family.values():
        paths += [path for path in _find_varying_paths(group) if path != ("like",)]
    names = _name_paths(list(dict.fromkeys(paths)), list(flat.values()), reserved_names)

    def select_values(digest: str, selected: Iterable[_Path]) -> dict[str, Any]:
        return {names[path]: flat[digest][path] for path in selected if path in flat[digest]}

    def select_columns(digest: str) -> dict[str, Any]:
        items = select_values(digest, names).items()
        return {k: format_setting(v) if isinstance(v, list | dict) else v for k, v in items}

    return {
        digest: Variant(
            each.name, select_values(digest, varying[each.name]), select_columns(digest)
        )
        for digest, each in distinct.items()
    }


def format_setting(value: Any) -> str:
    """Format as JSON, but a name without quotes, and a class or function as `name(key=value)`."""
    if isinstance(value, list):
        return f"[{', '.join(map(format_setting, value))}]"
    if isinstance(value, dict) and (name := value.get(BUILTIN_KEY, value.get("_target_"))):
        items = ((k, v) for k, v in value.items() if k not in _TARGET_KEYS)
        arguments = ", ".join(f"{k}={format_setting(v)}" for k, v in items)
        return f"{name}({arguments})" if arguments else str(name)
    is_name = isinstance(value, str) and value[:1].isalpha() and "," not in value
    is_name = is_name and value not in ("true", "false", "null")
    return value if is_name else json.dumps(value, ensure_ascii=False)


def _flatten_identity(identity: ComponentIdentity) -> _Settings:
    """Map each path to its value. The class or function of a nested object is its path's value."""

    def flatten_value(value: Any, path: _Path) -> _Settings:
        # Each positional argument, such as a pipeline's step, is a setting. Other lists are one.
        if isinstance(value, list) and path[-1] == "_args_":
            value = dict(enumerate(value))
        if not (isinstance(value, dict) and value):
            return {path: value}
        settings: _Settings = {}
        for key, item in (IDENTITY_DEFAULTS.get(value.get(BUILTIN_KEY, ""), {}) | value).items():
            is_target = key in _TARGET_KEYS and path
            settings |= flatten_value(item, path if is_target else (*path, str(key)))
        return settings

    return flatten_value({"revision": identity.revision} | identity.parameters, ())


def _find_varying_paths(group: Sequence[_Settings]) -> list[_Path]:
    """Values are compared as JSON, as digests do, and an absent value is a value of its own."""
    return [
        path
        for path in dict.fromkeys(path for settings in group for path in settings)
        if len({json.dumps(each[path]) if path in each else None for each in group}) > 1
    ]


def _name_paths(
    paths: Sequence[_Path], group: Sequence[_Settings], reserved_names: Collection[str]
) -> dict[_Path, str]:
    """Name each path by its last key, or in full if that is an index, reserved or ambiguous."""

    def is_ambiguous(key: str) -> bool:
        same_key_paths = [path for path in paths if path[-1] == key]
        values = (
            {json.dumps(each[path]) for path in same_key_paths if path in each} for each in group
        )
        return key.isdecimal() or key in reserved_names or any(len(each) > 1 for each in values)

    return {path: ".".join(path) if is_ambiguous(path[-1]) else path[-1] for path in paths}
