"""The runs of one report, as a data frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import pandas as pd

from gpumap.harness.config.fields import RESERVED_COLUMNS
from gpumap.harness.config.models.report import EntryConfig, ReportConfig
from gpumap.harness.storage.manifest import SweepSummary
from gpumap.harness.storage.records import DataDescription, Record, RunView
from gpumap.harness.storage.variants import Variant, describe_variants

# `label` is the method's name, with the settings of its variant if a parameter grid varies it.
CELL_COLUMNS = ["dataset", "method", "label", "dim"]
RUN_COLUMNS = ["part", *CELL_COLUMNS, "seed"]
_LEADING_COLUMNS = [*CELL_COLUMNS, "seed", "status", "accuracy", "nodes", "fit_seconds"]
_LOWER_IS_BETTER = ("nodes", "features_used", "cost", "fit_seconds", "fit_cpu_seconds")


@dataclass(frozen=True)
class ReportRuns:
    views: Sequence[RunView]
    report: ReportConfig
    sweep: SweepSummary | None = None

    @cached_property
    def frame(self) -> pd.DataFrame:
        """One row for each run, with the methods in the table's order."""
        order = {label: index for index, label in enumerate(self.variants)}

        def get_sort_key(row: dict[str, Any]) -> tuple[Any, ...]:
            method = (row["method"], order[row["label"]])
            rank = self.rank_method(row["method"])
            return rank, row["dataset"], method, row["dim"], row["seed"], row["part"]

        variants = self._variants_by_digest
        rows = (convert_to_row(v, variants[v.record.settings.method.digest]) for v in self.views)
        return create_frame(sorted(rows, key=get_sort_key))

    @cached_property
    def planned(self) -> pd.DataFrame:
        """One row for each run in the sweep's grids."""
        rows = (
            (part, dataset, method, label, dim, seed)
            for part, grid in (self.sweep.grids if self.sweep else {}).items()
            for dataset, method in product(grid.datasets, grid.methods)
            for label, dim, seed in product(self.list_labels(method), grid.dims, grid.seeds)
        )
        return pd.DataFrame(rows, columns=RUN_COLUMNS)

    @cached_property
    def datasets(self) -> dict[str, DataDescription]:
        """The description in each data set's newest record."""
        records = sorted(self.records.values(), key=lambda record: record.finished)
        return {record.settings.dataset.name: record.data for record in records}

    @cached_property
    def records(self) -> dict[str, Record]:
        """The records, by the frame's `id`."""
        return {view.record.id: view.record for view in self.views}

    @cached_property
    def variants(self) -> dict[str, Variant]:
        """The methods that have runs or that a grid varies, by label, in the grid's order."""
        return {variant.label: variant for variant in self._variants_by_digest.values()}

    @cached_property
    def has_grid(self) -> bool:
        return any(variant.varied for variant in self.variants.values())

    @cached_property
    def _variants_by_digest(self) -> dict[str, Variant]:
        groups = self.sweep.settings.variants.values() if self.sweep else ()
        identities = [identity for group in groups for identity in group]
        identities += [view.record.settings.method for view in self.views]
        return describe_variants(identities, list_reserved_names(self.views if groups else ()))

    @property
    def name(self) -> str:
        return self.sweep.name if self.sweep else "runs"

    def list_labels(self, method: str) -> list[str]:
        return [label for label, each in self.variants.items() if each.name == method] or [method]

    def list_counterparts(self, label: str, method: str | None) -> list[str]:
        """Return the variants of `method` that agree with `label` in every setting both vary."""
        return [
            other
            for other, variant in self.variants.items()
            if variant.name == method and variant.agrees_with(self.variants[label])
        ]

    def rank_method(self, method: str) -> int:
        """Order the rivals first, and the baseline last."""
        if method in (rivals := self.report.rivals):
            return rivals.index(method) - len(rivals)
        return int(method == self.report.baseline)

    def is_lower_better(self, score: str) -> bool:
        return score in (*_LOWER_IS_BETTER, "score_seconds", *self.report.lower_is_better)

    def get_dataset_title(self, name: str) -> str:
        data = self.datasets.get(name)
        return f"{data.title or name}{'†' * data.differs}" if data else name

    def get_method_title(self, label: str) -> str:
        """Return the heading of a method or variant. Next to settings, names keep their case."""
        variant = self.variants.get(label, Variant(label, {}, {}))
        default = variant.name if self.has_grid else variant.name.upper()
        return (self.sweep.titles if self.sweep else {}).get(variant.name, default) + variant.suffix

    def select_rows(self, entry: EntryConfig | None, planned: bool = False) -> pd.DataFrame:
        """Select the runs that a table or figure names, in the order of its lists."""
        rows = self.planned if planned else self.frame
        selectors = (entry.part, entry.dim, entry.methods, entry.datasets) if entry else ()
        for column, values in zip(("part", "dim", "method", "dataset"), selectors, strict=False):
            if values is not None:
                order = rows[column].map({value: index for index, value in enumerate(values)})
                rows = rows.loc[order.dropna().sort_values(kind="stable").index]
        return rows

    def prepare_export(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Give a frame of runs or cells the grid's settings; without a grid, drop its `label`."""
        if not self.has_grid:
            return frame.drop(columns="label")
        settings = pd.DataFrame(
            [self.variants[label].settings for label in frame["label"]], frame.index
        )
        return frame.join(settings.drop(columns=frame.columns, errors="ignore"))


def list_reserved_names(views: Iterable[RunView]) -> set[str]:
    """Return the names that the column of a setting cannot have."""
    return {*RESERVED_COLUMNS, *_LEADING_COLUMNS, *(name for v in views for name in v.results)}


def convert_to_row(view: RunView, variant: Variant) -> dict[str, Any]:
    settings, failure = view.record.settings, view.failure
    return {
        "dataset": settings.dataset.name,
        "method": variant.name,
        "label": variant.label,
        "dim": settings.dim,
        "seed": settings.seed,
        "status": view.status,
        **view.results,
        **{f"{step}_seconds": seconds for step, seconds in view.seconds.items()},
        **({"time_limit": failure.time_limit} if failure and failure.time_limit else {}),
        "rows": view.record.data.rows,
        "id": view.record.id,
        "error": failure and failure.error,
        "part": view.part,
        **variant.settings,
    }


def create_frame(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    keys = (key for row in rows for key in row)
    return pd.DataFrame(rows, columns=list(dict.fromkeys([*_LEADING_COLUMNS, *keys, "part"])))
