"""A validated study, with its grids expanded and its data sets' and methods' files loaded."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gpumap.harness.config.builtins import get_builtin_name
from gpumap.harness.config.composition import ComposedStudy, compose_study
from gpumap.harness.config.fields import MAX_RUN_COUNT, ScalingName, StrictModel
from gpumap.harness.config.models.dataset import DatasetConfig
from gpumap.harness.config.models.method import MethodConfig
from gpumap.harness.config.models.protocol import Scoring
from gpumap.harness.config.models.study import GridConfig, PartConfig, StudyConfig
from gpumap.harness.config.overrides import check_added_keys, quote_value
from gpumap.harness.config.parameter_grid import collect_grid, iter_grid_points
from gpumap.harness.config.paths import EXPERIMENTS_DIRECTORY
from gpumap.harness.config.registry import Registry, list_shipped_studies, resolve_config
from gpumap.harness.config.validation import validate_config
from gpumap.harness.errors import HarnessError, check_choice

_GRID_KEYS = tuple(GridConfig.model_fields)
# Overriding these changes no run's result.
_EXECUTION_KEYS = {
    *(*_GRID_KEYS, "report", "replace_main"),
    *("out", "n_jobs", "scheduler", "backend", "shard", "time_limit", "dry_run"),
}
_MEASURES = ("nodes", "features_used", "cost", "fit_seconds", "fit_cpu_seconds", "score_seconds")
_PUBLISHED_COLUMNS = ("dataset", "method", "dim", "accuracy", "versus_umap")


class Grid(StrictModel):
    datasets: list[str]
    methods: list[str]
    dims: list[int]
    seeds: list[int]

    @property
    def axes(self) -> list[list[Any]]:
        return [self.datasets, self.methods, self.dims, self.seeds]


@dataclass(frozen=True)
class Part:
    grid: Grid  # empty on some axis if the overrides exclude the part
    scaling: ScalingName
    scoring: Scoring


@dataclass(frozen=True)
class Study:
    name: str
    config: StudyConfig
    parts: dict[str, Part]  # a study with one grid has one part, named ""
    datasets: dict[str, DatasetConfig]
    methods: dict[str, MethodConfig]  # including those that the overrides exclude
    has_setting_overrides: bool
    # Each method's distinct configurations at the points of the parameter grid, if there is one.
    variants: dict[str, list[MethodConfig]] = field(default_factory=dict)

    def list_variants(self, method: str) -> list[MethodConfig]:
        return self.variants.get(method) or [self.methods[method]]

    @property
    def output_directory(self) -> Path:
        return Path(self.config.out or f"runs/{self.name}").expanduser()

    @property
    def active_parts(self) -> dict[str, Part]:
        return {name: part for name, part in self.parts.items() if all(part.grid.axes)}


def load_study(
    name: str, overrides: Sequence[str] = (), config_directory: Path | None = None
) -> Study:
    """Load and validate a study.

    Parameters
    ----------
    name : str
        The name of a shipped study, or the path of a YAML file.
    overrides : sequence of str
        KEY=VALUE arguments.
    config_directory : Path, optional
        The user's own files; by default the directory of the study's file.
    """
    path = Path(name).expanduser() if name.endswith((".yaml", ".yml")) else None
    registry = Registry(config_directory or (path.parent if path else None))
    try:
        composed = compose_study(path or name, overrides, registry)
        study = _build_study(path.stem if path else name, composed, registry)
    except (HydraException, OmegaConfBaseException) as error:
        raise HarnessError(str(error)) from error
    _check_report(study, registry)
    return study


def select_datasets(names: Sequence[str], config_directory: Path | None) -> list[DatasetConfig]:
    """Return the data sets that `names`, of studies or data sets, select; [] selects all."""
    datasets, studies = sorted(Registry(config_directory).list_files("dataset")), []
    for name in names:
        if name.endswith((".yaml", ".yml")) or name in list_shipped_studies():
            studies.append(load_study(name, [], config_directory))
        else:
            check_choice(
                "study or data set", name, [*list_shipped_studies(), *datasets, "FILE.yaml"]
            )
    if selected := [name for name in names or datasets if name in datasets]:
        # Composed in a study, which resolves their interpolations.
        override = f"datasets=[{','.join(map(quote_value, selected))}]"
        studies.append(load_study("smoke", [override], config_directory))
    configs = (config for study in studies for config in study.datasets.values())
    return list({config.model_dump_json(): config for config in configs}.values())


def _build_study(name: str, composed: ComposedStudy, registry: Registry) -> Study:
    config = _validate_study(composed, registry)
    parameter_grid = collect_grid(config.grid, composed)
    parts = {key: _build_part(config, part) for key, part in _get_part_configs(config).items()}
    grids = [part.grid for part in parts.values() if all(part.grid.axes)]
    _check_grids(config, grids)
    dataset_names = [name for grid in grids for name in grid.datasets]
    method_names = [
        *_list_default_names(composed, "methods"),
        *(name for grid in grids for name in grid.methods),
    ]
    datasets = {
        name: registry.validate_dataset(name, *_merge_settings("dataset", name, composed, registry))
        for name in _check_names("dataset", dataset_names, composed, registry)
    }
    methods = _load_methods(method_names, config, composed, registry)
    distinct: dict[str, MethodConfig] = {}
    for point in iter_grid_points(parameter_grid, composed):
        point_config = _validate_study(point, registry)
        if (point_config.scoring, point_config.parts) != (config.scoring, config.parts):
            raise HarnessError("the grid may vary only methods, but `scoring` refers to its keys")
        for method in _load_methods(method_names, config, point, registry).values():
            # Compared as text, because 1 and 1.0 are equal and have different identities.
            distinct.setdefault(repr(method), method)
    variants = {key: [each for each in distinct.values() if each.name == key] for key in methods}
    _check_run_count(grids, variants)
    has_setting_overrides = not composed.command_line.content.keys() <= _EXECUTION_KEYS
    return Study(name, config, parts, datasets, methods, has_setting_overrides, variants)


def _validate_study(composed: ComposedStudy, registry: Registry) -> StudyConfig:
    sources = [composed.command_line, *registry.list_scoring_sources(), composed.file]
    return validate_config(StudyConfig, resolve_config(composed.config), sources)


def _load_methods(
    names: Sequence[str], config: StudyConfig, composed: ComposedStudy, registry: Registry
) -> dict[str, MethodConfig]:
    methods = {}
    for name in _check_names("method", names, composed, registry):
        content, changes = _merge_settings("method", name, composed, registry)
        content.setdefault("time_limit", config.time_limit)
        methods[name] = registry.validate_method(name, content, changes)
    files = [registry.read_file("method", each.like or each.name) for each in methods.values()]
    readers = [OmegaConf.to_container(composed.config), *(file.content for file in files)]
    check_added_keys([composed.command_line, composed.file], readers)
    return methods


def _get_part_configs(config: StudyConfig) -> dict[str, PartConfig]:
    return config.parts or {"": PartConfig()}


def _build_part(config: StudyConfig, part: PartConfig) -> Part:
    """The study's lists supply those that the part omits, and filter the others."""
    axes = {}
    for key in _GRID_KEYS:
        study_values, part_values = getattr(config, key), getattr(part, key)
        if study_values is None and part_values is None:
            raise HarnessError(f"the study needs `{key}`")
        allowed = set(study_values or part_values)
        axes[key] = [value for value in part_values or study_values if value in allowed]
    scoring = config.scoring if part.scoring is None else part.scoring
    return Part(Grid(**axes), part.scaling or config.scaling, scoring)


def _check_grids(config: StudyConfig, grids: Sequence[Grid]) -> None:
    parts = _get_part_configs(config).values()
    for key in ("datasets", "methods"):
        selected = getattr(config, key) or []
        available = {name for part in parts for name in getattr(part, key) or selected}
        for name in selected:
            check_choice(f"{key[:-1]} in this study:", name, available)
    if not grids:
        raise HarnessError("no part of the study has the selected runs")


def _check_run_count(grids: Sequence[Grid], variants: dict[str, list[MethodConfig]]) -> None:
    run_count = sum(
        len(grid.datasets) * len(grid.dims) * len(grid.seeds) * max(1, len(variants[method]))
        for grid in grids
        for method in grid.methods
    )
    if run_count > MAX_RUN_COUNT:
        raise HarnessError(f"the study has {run_count:,} runs; the limit is {MAX_RUN_COUNT:,}")


def _list_default_names(composed: ComposedStudy, key: str) -> list[str]:
    """Return the `datasets` or `methods` that the study has without overrides."""
    content = resolve_config(composed.config_without_overrides)
    names: list[str] = []
    for part in (content.get("parts") or {"": {}}).values():
        values = (part or {}).get(key) or content.get(key) or []
        names += map(str, values if isinstance(values, list) else [values])
    return names


def _check_names(
    group: str, names: Sequence[str], composed: ComposedStudy, registry: Registry
) -> Iterable[str]:
    """Return the distinct `names`, after checking them and the keys of GROUP_settings."""
    settings = {str(key): value for key, value in composed.config[f"{group}_settings"].items()}
    known = [*registry.list_files(group), *(name for name in settings if "like" in settings[name])]
    for name in (*names, *settings):
        check_choice(group, name, known)
    used = {*names, *_list_default_names(composed, f"{group}s")}
    for name in composed.command_line.content.get(f"{group}_settings") or ():
        check_choice(f"{group} in this study:", name, used)
    return dict.fromkeys(names)


def _merge_settings(
    group: str, name: str, composed: ComposedStudy, registry: Registry
) -> tuple[dict[str, Any], list[Any]]:
    """Return a file merged with its entry of GROUP_settings, and the sources of that entry."""
    key = f"{group}_settings"
    settings = {str(key): value for key, value in resolve_config(composed.config[key]).items()}
    changes = settings.get(name, {})
    content = registry.resolve_file(group, str(changes.get("like", name)), composed.config)
    if changes:
        content = resolve_config(OmegaConf.merge(content, changes))  # type: ignore[arg-type]
    sources = (composed.command_line, composed.file)
    return content, [source.select_section(key, name) for source in sources]


def _check_published_file(name: str) -> None:
    path, header = EXPERIMENTS_DIRECTORY / name, []
    if path.is_file():
        header = next(csv.reader(path.read_text("utf-8-sig", "replace").splitlines()), [])
    if not set(header) >= set(_PUBLISHED_COLUMNS):
        raise HarnessError(
            "report.published must be null or a CSV file with the columns "
            f"{', '.join(_PUBLISHED_COLUMNS)}, got {name!r}"
        )


def _check_report(study: Study, registry: Registry) -> None:
    """Refuse a report that names what does not exist, or would pool the runs of several parts."""
    config, report, parts = study.config, study.config.report, study.active_parts.values()
    if report.paper_layout and (len(parts) > 1 or "accuracy" not in next(iter(parts)).scoring):
        raise HarnessError(
            "Table III's layout needs one grid and a score named `accuracy`; "
            "set report.paper_layout to false, and list report.tables"
        )
    if report.published:
        _check_published_file(report.published)
    methods = {*registry.list_files("method"), *config.method_settings}
    for method in filter(None, [report.baseline, *report.rivals]):
        check_choice("method in the report:", method, methods)
    scores = {*_MEASURES, *config.scoring, *(n for p in study.parts.values() for n in p.scoring)}
    choices = {
        "part": set(config.parts),
        "datasets": {*registry.list_files("dataset"), *config.dataset_settings},
        "methods": methods,
    }
    # The names in the `results_` of a user's estimator are unknown until it is fitted.
    if all(get_builtin_name(method.estimator) for method in study.methods.values()):
        choices |= {"score": scores, "scores": scores}
        for name in report.lower_is_better:
            check_choice("score in report.lower_is_better:", name, scores)
    cell_counts = Counter(cell for part in parts for cell in product(*part.grid.axes[:3]))
    for name, entry in (*report.figures.items(), *report.tables.items()):
        for key in sorted(choices.keys() & entry.model_fields_set):
            values = getattr(entry, key) or []
            for value in [values] if isinstance(values, str) else values:
                check_choice(f"{key} of {name}:", value, choices[key])
        if entry.part is None and max(cell_counts.values()) > 1:
            raise HarnessError(f"{name} needs a `part`, because some cells are in several parts")
