"""The registry of YAML files: the shipped ones, and those in a user's directory."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from omegaconf import DictConfig, OmegaConf

from gpumap.harness.config.fields import Arguments
from gpumap.harness.config.models.dataset import DatasetConfig
from gpumap.harness.config.models.method import MethodConfig
from gpumap.harness.config.models.report import ReportConfig
from gpumap.harness.config.paths import CONF_DIRECTORY, EXPERIMENTS_DIRECTORY
from gpumap.harness.config.validation import ConfigSource, validate_config
from gpumap.harness.errors import HarnessError, check_choice


@dataclass(frozen=True)
class Registry:
    user_directory: Path | None = None  # with the same layout as conf/

    def __post_init__(self) -> None:
        if self.user_directory is None:
            return
        if not self.user_directory.is_dir():
            raise HarnessError(f"--config-dir is {self.user_directory}, which is not a directory")
        # Hydra would silently prefer the shipped file.
        for path in self.user_directory.glob("*/*.yaml"):
            shipped = CONF_DIRECTORY / path.relative_to(self.user_directory)
            if shipped.exists() and not shipped.samefile(path):
                raise HarnessError(f"{path} has the name of a shipped file; rename it")
        # A `_target_` may name a module next to the YAML files. Local workers inherit the path, and
        # as its last entry the directory shadows no installed package.
        if (directory := str(self.user_directory.resolve())) not in sys.path:
            sys.path.append(directory)

    @property
    def directories(self) -> list[Path]:
        return [CONF_DIRECTORY, *([self.user_directory.resolve()] if self.user_directory else [])]

    def list_files(self, group: str) -> dict[str, Path]:
        """Return the files of `group` (dataset, method or scoring), by name."""
        paths = (path for root in self.directories for path in root.glob(f"{group}/*.yaml"))
        return {path.stem: path for path in paths}

    def read_file(self, group: str, name: str) -> ConfigSource:
        """Read a file without resolving its interpolations."""
        files = self.list_files(group)
        check_choice(group, name, files)
        source = read_yaml(files[name])
        if "like" in source.content:
            raise HarnessError(f"{files[name]}: `like` is valid only in a study's {group}_settings")
        return source

    def resolve_file(self, group: str, name: str, parent: DictConfig | None) -> Arguments:
        """Read a file and resolve it in `parent`; composing it with Hydra would take 0.1 s."""
        return resolve_config(DictConfig(self.read_file(group, name).content, parent=parent))

    def validate_method(
        self, name: str, content: Arguments, sources: Sequence[ConfigSource] = ()
    ) -> MethodConfig:
        """Validate a method's resolved file, with the changes from `sources` merged into it."""
        file = self.read_file("method", str(content.get("like", name)))
        return validate_config(MethodConfig, content | {"name": name}, [*sources, file])

    def validate_dataset(
        self, name: str, content: Arguments, sources: Sequence[ConfigSource] = ()
    ) -> DatasetConfig:
        """Validate a data set's resolved file, with the changes from `sources` merged into it."""
        file = self.read_file("dataset", str(content.get("like", name)))
        dataset = validate_config(DatasetConfig, content | {"name": name}, [*sources, file])
        if dataset.file is None:
            return dataset
        path = Path(file.label).parent / Path(dataset.file).expanduser()
        return dataset.model_copy(update={"file": str(path)})

    def load_dataset(self, name: str) -> DatasetConfig:
        return self.validate_dataset(name, self.resolve_file("dataset", name, None))

    def list_scoring_sources(self) -> list[ConfigSource]:
        """Return the user's scoring files, for error messages."""
        paths = self.list_files("scoring").values()
        sources = (read_yaml(path) for path in paths if not path.is_relative_to(CONF_DIRECTORY))
        return [ConfigSource(source.label, {"scoring": source.content}) for source in sources]

    def list_targets(self) -> set[str]:
        """Return every `_target_` in the registry's files and the shipped studies."""
        text = "\n".join(path.read_text("utf-8", "replace") for path in self._list_yaml_paths())
        return set(re.findall(r"""_target_["']?\s*:\s*["']?([\w.]+)""", text))

    def list_method_settings(self, name: str) -> list[Arguments]:
        """Return the entry `name` of each study's `method_settings`, unresolved."""
        entries = []
        for path in self._list_yaml_paths():
            if b"method_settings" in path.read_bytes():
                with suppress(HarnessError, AttributeError):  # not a study
                    entries.append(read_yaml(path).content.get("method_settings", {}).get(name))
        return [entry for entry in entries if isinstance(entry, dict)]

    def _list_yaml_paths(self) -> list[Path]:
        return [
            path
            for root in (*self.directories, EXPERIMENTS_DIRECTORY)
            for pattern in ("*.yaml", "*/*.yaml", "*.yml")
            for path in root.glob(pattern)
        ]


def list_shipped_studies() -> list[str]:
    return [path.parent.name for path in EXPERIMENTS_DIRECTORY.glob("*/study.yaml")]


def load_default_report() -> ReportConfig:
    return ReportConfig.model_validate(Registry().read_file("report", "paper").content)


def read_yaml(path: Path) -> ConfigSource:
    try:
        content = OmegaConf.to_container(OmegaConf.load(path))
    except (yaml.YAMLError, UnicodeError) as error:
        raise HarnessError(f"{path} is not YAML in UTF-8: {error}") from None
    if not isinstance(content, dict):
        raise HarnessError(f"{path} must contain a mapping, got a list")
    return ConfigSource(str(path), content)


def resolve_config(config: DictConfig) -> Any:
    """Convert `config` to dictionaries and lists, with its interpolations resolved."""
    return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
