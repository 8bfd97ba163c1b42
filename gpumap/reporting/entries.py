"""A report's tables and figures: which there are, and how their functions are called.

Each is a function of the runs' data frame. If it has a parameter `config`, `context` or
`artifacts`, it also gets its entry, the `ReportRuns` or, for a figure, the `FigureData`.
"""

import inspect
import pkgutil
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpumap.harness.config.models.report import EntryConfig, FigureConfig, TableConfig
from gpumap.reporting.runs import ReportRuns

_MIN_DATASET_COUNT, _MAX_METHOD_COUNT = 3, 20  # for automatic ranks


class NoDataError(Exception):
    """A table or figure has no data; the message gives the cause."""


class FunctionError(Exception):
    """A user's function was not called or has failed; the message gives the cause."""


@dataclass(frozen=True)
class EntryCaller:
    trusted_targets: Collection[str]  # a store from someone else must not choose what code runs
    failures: list[str] = field(default_factory=list)

    def call_function(
        self,
        config: EntryConfig,
        kinds: Mapping[str, str],
        result_types: tuple[type, ...],
        context: ReportRuns,
        **available: Any,
    ) -> Any:
        """Call the entry's function. `kinds` has the import path of each built-in one.

        The result, or the first item of a tuple or list, must have one of `result_types`.
        """
        arguments = dict(config.function or {"_target_": kinds[config.kind or ""]})
        target = arguments.pop("_target_")
        if config.function and target not in self.trusted_targets:
            cause = f"no YAML file here names {target}; pass its study's directory as --config-dir"
            warnings.warn(f"skipping {config.title}: {cause}", stacklevel=1)
            raise FunctionError(cause)
        if (runs := context.select_rows(config)).empty and config.function:
            raise NoDataError("the store has none of its runs")
        available |= {"config": config, "context": context}
        try:
            function = pkgutil.resolve_name(target)
            names = available.keys() & inspect.signature(function).parameters.keys()
            result = function(runs.copy(), **{name: available[name] for name in names} | arguments)
            first = result[0] if isinstance(result, tuple | list) and result else result
            if not isinstance(first, result_types):
                raise TypeError(
                    f"expected a {result_types[0].__name__}, got {type(first).__name__}"
                )
        except Exception as error:
            if isinstance(error, NoDataError) or not config.function:
                raise
            self.failures.append(cause := f"{target} failed: {type(error).__name__}: {error}")
            raise FunctionError(cause) from error
        return result


def list_tables(runs: ReportRuns) -> dict[str, TableConfig]:
    tables = dict(runs.report.tables)
    if _needs_ranks(runs) and all(table.kind != "ranks" for table in tables.values()):
        tables.setdefault("ranks", TableConfig(kind="ranks", title="Mean ranks over the data sets"))
    return tables


def list_figures(runs: ReportRuns) -> dict[str, FigureConfig]:
    automatic = {}
    scores = [score.settings.name for view in runs.views[:1] for score in view.scores]
    if runs.report.automatic and runs.has_grid and scores and runs.frame["part"].nunique() == 1:
        score = "accuracy" if "accuracy" in scores else scores[0]
        automatic["sensitivity"] = FigureConfig(
            kind="sensitivity", title="Sensitivity", score=score
        )
    if _needs_ranks(runs):
        config = FigureConfig(kind="critical_difference", title="Critical-difference diagram")
        automatic["critical_difference"] = config
    figures = runs.report.figures
    listed = {*figures, *(figure.kind for figure in figures.values())}
    return figures | {name: config for name, config in automatic.items() if name not in listed}


def _needs_ranks(runs: ReportRuns) -> bool:
    scored = runs.frame[runs.frame["accuracy"].notna()]
    return (
        runs.report.automatic
        and runs.report.paper_layout
        and scored["dataset"].nunique() >= _MIN_DATASET_COUNT
        and 2 <= scored["label"].nunique() <= _MAX_METHOD_COUNT
    )
