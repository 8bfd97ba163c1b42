"""The configuration of `gpumap run`: checks of its arguments, and one validated job."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from gpumap.harness.config.fields import MAX_JOB_COUNT
from gpumap.harness.config.models.dataset import DatasetConfig
from gpumap.harness.config.models.method import MethodConfig
from gpumap.harness.config.models.protocol import RunConfig
from gpumap.harness.config.overrides import (
    check_added_keys,
    check_override_keys,
    collect_overrides,
    escape_override,
    list_sweep_values,
    parse_override,
    quote_value,
    unescape_overrides,
)
from gpumap.harness.config.paths import CONF_DIRECTORY
from gpumap.harness.config.registry import Registry, read_yaml, resolve_config
from gpumap.harness.config.validation import validate_config
from gpumap.harness.errors import HarnessError

_GROUPS = ("dataset", "method", "scoring")


@dataclass(frozen=True)
class Job:
    config: RunConfig
    dataset: DatasetConfig
    method: MethodConfig


def prepare_overrides(overrides: Sequence[str], registry: Registry) -> dict[str, str]:
    """Check the overrides before any job starts, and map each to the form that Hydra needs."""
    overrides = [each for each in overrides if not each.lstrip("+~").startswith("hydra")]
    protocol, run = (read_yaml(CONF_DIRECTORY / f"{name}.yaml") for name in ("protocol", "run"))
    keys = protocol.content | run.content | dict.fromkeys(_GROUPS)
    check_override_keys(overrides, {key: keys[key] for key in keys if key != "defaults"})
    prepared = {override: _quote_names(override, registry) for override in overrides}
    sweeps = (list_sweep_values(parse_override(each), MAX_JOB_COUNT) for each in prepared.values())
    if (job_count := math.prod(len(values) or 1 for values in sweeps)) > MAX_JOB_COUNT:
        raise HarnessError(
            f"the multirun has {job_count:,} jobs; the limit is {MAX_JOB_COUNT:,}, so use a sweep"
        )
    [default] = (entry["method"] for entry in run.content["defaults"] if "method" in entry)
    methods = _list_names("method", [f"method={default}", *overrides])
    files = (
        registry.read_file("method", name) for name in methods or registry.list_files("method")
    )
    readers = [*overrides, *(file.content for file in (*files, *registry.list_scoring_sources()))]
    check_added_keys([collect_overrides([*prepared.values()])], readers)
    return {key: escape_override(text, registry.user_directory) for key, text in prepared.items()}


def check_selected_files(config: DictConfig, overrides: Sequence[str], registry: Registry) -> None:
    """Validate the files that a multirun selects, before any of its jobs starts."""
    validators = {"dataset": registry.validate_dataset, "method": registry.validate_method}
    for group, validate_file in validators.items():
        for name in _list_names(group, overrides):
            with suppress(OmegaConfBaseException):  # a swept key is absent from `config`
                validate_file(name, registry.resolve_file(group, name, config))


def load_job(
    composed: DictConfig, choices: dict[str, str], overrides: Sequence[str], registry: Registry
) -> Job:
    """Validate one job. `choices` has the name of the file selected for each group."""
    command_line = collect_overrides(overrides)
    sources = [*registry.list_scoring_sources(), command_line]
    config = validate_config(RunConfig, resolve_config(unescape_overrides(composed)), sources)
    dataset_changes, method_changes = ([command_line.select_section(key)] for key in _GROUPS[:2])
    return Job(
        config,
        registry.validate_dataset(choices["dataset"], config.dataset, dataset_changes),
        registry.validate_method(choices["method"], config.method, method_changes),
    )


def _list_names(group: str, overrides: Sequence[str]) -> list[str]:
    """Return the files that the last override of `group` lists; [] for a form such as glob(*)."""
    values = [each.partition("=")[2] for each in overrides if each.startswith(f"{group}=")]
    is_list = values and re.fullmatch(r"[\w,.+'-]+", values[-1])
    return values[-1].replace("'", "").split(",") if is_list else []


def _quote_names(override: str, registry: Registry) -> str:
    """Without quotes, Hydra parses the name 2024 as a number, and refuses accented letters."""
    group = override.partition("=")[0]
    if group not in _GROUPS or not (names := _list_names(group, [override])):
        return override
    for name in names:
        registry.read_file(group, name)
    return f"{group}={','.join(map(quote_value, names))}"
