"""The KEY=VALUE arguments of a command: parsing, checks, and escaping for Hydra."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, ValueType
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf, open_dict

from gpumap.harness.config.paths import CONF_DIRECTORY
from gpumap.harness.config.registry import read_yaml
from gpumap.harness.config.validation import ConfigSource
from gpumap.harness.errors import HarnessError, check_choice

ESCAPE_KEY = "escaped"


def parse_override(text: str) -> Override:
    try:
        return OverridesParser.create().parse_override(text)
    except HydraException as error:
        raise HarnessError(f"cannot parse {text!r} as KEY=VALUE: {error}") from None


def list_sweep_values(override: Override, limit: int) -> list[str]:
    """Return the values of `a,b` or `range(...)` in Hydra's syntax; [] for any other form."""
    if not override.is_discrete_sweep() or override.value_type == ValueType.GLOB_CHOICE_SWEEP:
        return []
    try:
        values = list(islice(override.sweep_string_iterator(), limit + 1))
    except ValueError as error:
        raise HarnessError(f"{override.input_line}: {error}") from None
    if len(values) > limit:
        raise HarnessError(f"{override.input_line} has more values than the limit of {limit:,}")
    return values


def collect_overrides(overrides: Sequence[str]) -> ConfigSource:
    items = (
        (override.key_or_group.removeprefix(f"{ESCAPE_KEY}."), override.value())
        for override in map(parse_override, overrides)
    )
    return ConfigSource("command line", nest_values(items))


def nest_values(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Nest the values of dotted keys as a YAML file would."""
    content: dict[str, Any] = {}
    for dotted_key, value in items:
        *parents, key = dotted_key.split(".")
        section = content
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        section[key] = value
    return content


def check_override_keys(overrides: Sequence[str], config: Any) -> None:
    """Refuse a key that `config` lacks. Hydra's own error does not list the valid keys."""
    for override in overrides:
        keys, section = re.split("[=@]", override.lstrip("+~"))[0].split("."), config
        for depth, key in enumerate(keys[:1] if override.startswith("+") else keys):
            if not isinstance(section, dict) or not section:
                break
            check_choice(f"key of {'.'.join(keys[:depth])}:" if depth else "key", key, section)
            section = section[key]


def check_added_keys(sources: Iterable[ConfigSource], readers: Iterable[Any]) -> None:
    """Refuse a key added to the protocol, unless an interpolation in `readers` refers to it."""
    references = set(re.findall(r"\$\{\s*(?:oc\.select:\s*)?(\w+(?:\.\w+)?)", str(list(readers))))
    protocol = read_yaml(CONF_DIRECTORY / "protocol.yaml").content
    for source in sources:
        for section, keys in source.content.items():
            if not (isinstance(keys, dict) and isinstance(protocol.get(section), dict)):
                continue
            for key in keys:
                if key not in protocol[section] and not references & {section, f"{section}.{key}"}:
                    raise HarnessError(
                        f"{source.label}: no method reads the key {section}.{key}; choose from "
                        f"{', '.join(sorted(protocol[section]))}, or pass it to one method as "
                        "+method_settings.NAME.estimator.KEY (sweep) or +method.estimator.KEY (run)"
                    )


def quote_value(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def escape_override(override: str, user_directory: Path | None) -> str:
    """Move an override under `ESCAPE_KEY` if Hydra would take its key for a config group.

    Hydra reads `out=x` as the choice of a file in `user_directory`/out, if that directory exists.
    """
    if not (user_directory and (match := re.match(r"(\w+)=", override))):
        return override
    is_shadowed = (user_directory / match[1]).is_dir() and not (CONF_DIRECTORY / match[1]).is_dir()
    return f"+{ESCAPE_KEY}.{override}" if is_shadowed else override


def unescape_overrides(config: DictConfig) -> DictConfig:
    with open_dict(config):
        for key, value in config.pop(ESCAPE_KEY, DictConfig({})).items_ex(resolve=False):
            OmegaConf.update(config, key, value)
    return config
