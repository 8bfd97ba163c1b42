"""Validation whose errors name the file, the key, the value and what is allowed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gpumap.harness.errors import HarnessError

_Model = TypeVar("_Model", bound=BaseModel)
_ABSENT = object()
_MAX_MESSAGE_COUNT = 10


@dataclass(frozen=True)
class ConfigSource:
    """A YAML file or the command line, with its unvalidated content."""

    label: str
    content: Any
    prefix: tuple[str, ...] = ()  # of the validated keys within `content`

    def select_section(self, *keys: str) -> Self:
        return type(self)(self.label, self.content, (*self.prefix, *keys))

    def has_value(self, keys: Sequence[Any]) -> bool:
        return self.get_value(keys) is not _ABSENT

    def get_value(self, keys: Sequence[Any]) -> Any:
        value = self.content
        for key in (*self.prefix, *keys):
            if isinstance(key, int) and not isinstance(value, dict):  # a scalar stands for a list
                value = value[key] if isinstance(value, list) and key < len(value) else value
            else:
                value = value.get(key, _ABSENT) if isinstance(value, dict) else _ABSENT
        return value


def validate_config(model: type[_Model], content: Any, sources: Sequence[ConfigSource]) -> _Model:
    """Validate `content`, which was merged from `sources`, given by decreasing precedence."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        messages = dict.fromkeys(_format_error(details, sources) for details in error.errors())
        lines = list(messages)[:_MAX_MESSAGE_COUNT]
        if omitted_count := len(messages) - len(lines):
            lines.append(f"and {omitted_count:,} more")
        raise HarnessError("\n".join(lines)) from None


def _format_error(error: ErrorDetails, sources: Sequence[ConfigSource]) -> str:
    keys, context = [key for key in error["loc"] if key != "[key]"], error.get("ctx", {})
    keys += [context["key"]] if error["type"] == "unknown_key" else []
    candidates = [source for source in sources if keys and source.has_value(keys)]
    exact = [source for source in candidates if source.get_value(keys) == error["input"]]
    source = (exact or candidates or sources[-1:])[0]
    path = "".join(
        f"[{key}]" if isinstance(key, int) else f".{key}" for key in (*source.prefix, *keys)
    ).removeprefix(".")
    if error["type"] == "unknown_key":
        return f"{source.label}: unknown key {path!r}; choose from {context['choices']}"
    if error["type"] == "missing":
        return f"{source.label}: {path} is required"
    if error["type"] == "value_error":
        return ": ".join(filter(None, [source.label, path, str(context["error"])]))
    is_mapping = error["type"] in ("model_type", "dict_type")
    constraint = "must be a mapping" if is_mapping else error["msg"]
    constraint = constraint.replace("Input should", "must").replace("a valid i", "an i")
    constraint = constraint.replace("a valid ", "a ")
    return f"{source.label}: {path} {constraint}, got {error['input']!r:.200}"
