"""Composing a study with Hydra, from its YAML file and the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from gpumap.harness.config.fields import MAX_SEED_COUNT
from gpumap.harness.config.models.study import GridConfig
from gpumap.harness.config.overrides import (
    check_override_keys,
    collect_overrides,
    escape_override,
    list_sweep_values,
    parse_override,
    quote_value,
    unescape_overrides,
)
from gpumap.harness.config.paths import EXPERIMENTS_DIRECTORY
from gpumap.harness.config.registry import Registry, list_shipped_studies, read_yaml
from gpumap.harness.config.validation import ConfigSource
from gpumap.harness.errors import HarnessError, check_choice


@dataclass(frozen=True)
class ComposedStudy:
    config: DictConfig
    config_without_overrides: DictConfig
    command_line: ConfigSource
    file: ConfigSource
    swept_values: dict[str, list[Any]]  # by dotted key; `config` has the first of each


def compose_study(study: str | Path, overrides: Sequence[str], registry: Registry) -> ComposedStudy:
    """Compose a shipped study, given by name, or a user's, given by path."""
    overrides, swept_values = _separate_sweeps(overrides)
    urls = (quote_value(f"file://{directory.as_posix()}") for directory in registry.directories)
    search_path = f"hydra.searchpath=[{','.join(urls)}]"
    with initialize_config_dir(str(EXPERIMENTS_DIRECTORY), version_base="1.3"):
        if isinstance(study, Path):
            root, file = "user_study", read_yaml(study)
            ConfigStore.instance().store(root, {"defaults": ["/study", "_self_"]} | file.content)
        else:
            check_choice("study", study, [*list_shipped_studies(), "FILE.yaml"])
            root = f"{study}/study"
            file = read_yaml(EXPERIMENTS_DIRECTORY / f"{root}.yaml")
        config = base = compose(root, [search_path])
        # The keys under `scoring` are those of the selected file.
        scoring = [override for override in overrides if override.startswith("scoring=")]
        keys = compose(root, [search_path, *scoring]) if scoring else base
        check_override_keys(overrides, OmegaConf.to_container(keys))
        if overrides:
            escaped = [escape_override(each, registry.user_directory) for each in overrides]
            config = unescape_overrides(compose(root, [search_path, *escaped]))
    return ComposedStudy(config, base, collect_overrides(overrides), file, swept_values)


def _separate_sweeps(overrides: Sequence[str]) -> tuple[list[str], dict[str, list[Any]]]:
    """Remove Hydra's sweep syntax, such as seeds=range(5,10) or gp.generations=10,20.

    An axis of the study gets a list. Any other key gets its first value, and all its values are
    returned for the parameter grid.
    """
    converted, swept_values = [], dict[str, list[Any]]()
    for text in overrides:
        override = parse_override(text)
        key, element = override.key_or_group, override.get_key_element()
        swept_values.pop(key, None)  # the last override of a key counts
        if not override.is_sweep_override():
            converted.append(text)
        elif not (values := list_sweep_values(override, MAX_SEED_COUNT)):
            raise HarnessError(f"{text} lists no values; write them as A,B or range(START,STOP)")
        elif key.rpartition(".")[2] in GridConfig.model_fields and not key.startswith("method_"):
            converted.append(f"{element}=[{','.join(values)}]")
        else:
            converted.append(f"{element}={values[0]}")
            swept_values[key] = [parse_override(f"{key}={value}").value() for value in values]
    return converted, swept_values
