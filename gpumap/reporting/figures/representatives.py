"""Selecting the runs that figures show, and copying their artifacts to figure_data/."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpumap.harness.storage.artifacts import HISTORY_FILE, load_artifact
from gpumap.harness.storage.store import ClassLabels, Store
from gpumap.reporting.entries import NoDataError
from gpumap.reporting.outputs import write_if_changed
from gpumap.reporting.runs import ReportRuns
from gpumap.utils.digests import compute_digest

_MAX_HISTORY_LENGTH = 60


class Representative(NamedTuple):
    run: Any  # its row of the frame, as a named tuple
    artifact: Any  # parsed
    is_fallback: bool  # the preferred run's artifact is missing

    @property
    def label_suffix(self) -> str:
        return " (fallback)" * self.is_fallback


@dataclass
class FigureData:
    runs: ReportRuns
    store: Store
    # Whether the current figure requested class labels that the store does not have.
    lacks_class_labels: bool = False
    has_read_artifacts: bool = False
    figure_copies: list[str] = field(default_factory=list)  # relative to figure_data/
    used_paths: set[Path] = field(default_factory=set)  # the copies of all figures drawn so far

    def start_figure(self) -> None:
        self.lacks_class_labels, self.has_read_artifacts, self.figure_copies = False, False, []

    def compute_artifacts_key(self) -> str:
        """Hash the names, sizes and times of all files that a figure might read."""
        store, entries = self.store, []
        for root in (
            store.artifacts_directory,
            store.figure_data_directory,
            store.labels_directory,
        ):
            for directory, _, names in os.walk(root, followlinks=True):
                for path in (f"{directory}/{name}" for name in names):
                    with suppress(FileNotFoundError):  # a concurrent sweep's temporary file
                        status = os.stat(path)  # noqa: PTH116 (pathlib triples the time)
                        entries.append([path[len(str(root)) :], status.st_size, status.st_mtime_ns])
        return compute_digest(sorted(entries))

    def load_median_artifact(
        self, cell: pd.DataFrame, score: str, file_name: str
    ) -> Representative | None:
        """Load the run with the median `score` (the lower of two), or else the nearest one."""
        ranked = cell.sort_values([score, "seed"])
        middle = (len(ranked) - 1) // 2
        order = sorted(range(len(ranked)), key=lambda rank: abs(rank - middle))
        return self.load_first_artifact(ranked.iloc[order], file_name)

    def load_first_artifact(
        self, candidates: pd.DataFrame, file_name: str
    ) -> Representative | None:
        """Load the first candidate with an intact artifact; a clone has only the tracked copies."""
        for index, run in enumerate(candidates.itertuples()):
            if (artifact := self._load_artifact(run.id, file_name)) is not None:
                return Representative(run, artifact, is_fallback=index > 0)
        return None

    def load_histories(self, runs: pd.DataFrame) -> list[pd.DataFrame]:
        """Load `gen`, `cost` and `nodes` of each run that has a history with a cost."""
        histories = (self._load_artifact(record_id, HISTORY_FILE) for record_id in runs["id"])
        thinned = (_thin_history(each) for each in histories if each is not None)
        return [each for each in thinned if len(each)]

    def _load_artifact(self, record_id: str, file_name: str) -> Any:
        """Load the copy in figure_data/, after updating it from an intact original."""
        record, self.has_read_artifacts = self.runs.records[record_id], True
        original, copy = self.store.get_artifact_paths(record, file_name)
        if (artifact := load_artifact(original, record)) is not None:
            if file_name == HISTORY_FILE:  # a figure has those of all seeds, so they must be small
                text = _thin_history(artifact).to_csv(
                    index=False, float_format="%.7g", lineterminator="\n"
                )
                write_if_changed(copy, text.encode())
            else:
                write_if_changed(copy, original.read_bytes())
        if (artifact := load_artifact(copy, record)) is not None:
            self.used_paths.add(copy)
            self.figure_copies.append(copy.relative_to(self.store.figure_data_directory).as_posix())
        return artifact

    def load_class_labels(self, run: Any) -> ClassLabels | None:
        labels = self.store.load_class_labels(self.runs.records[run.id].settings.dataset)
        if labels and len(labels.labels) == run.rows:
            return labels
        self.lacks_class_labels = True
        return None

    def delete_unused_copies(self, cached_copies: Iterable[str]) -> None:
        """Delete the copies that no figure shows, except where the original is lost."""
        directory = self.store.figure_data_directory
        used_paths = self.used_paths | {directory / name for name in cached_copies}
        for path in set(directory.glob("*/*/*")) - used_paths:
            original = self.store.artifacts_directory / path.relative_to(directory)
            record = self.runs.records.get(path.parent.name.rpartition("-")[2])
            if load_artifact(original, record) is not None if record else original.exists():
                path.unlink()
                if not any(path.parent.iterdir()):
                    path.parent.rmdir()


def select_successful_runs(runs: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Select the successful runs that have values in `columns`."""
    runs = runs[runs.reindex(columns=list(columns)).notna().all(axis=1)]
    if (runs := runs[runs["status"] == "ok"]).empty:
        raise NoDataError(f"no finished run has {' and '.join(columns) or 'a result'}")
    return runs


def _thin_history(history: pd.DataFrame) -> pd.DataFrame:
    """Keep a few generations with a finite cost: mostly early ones, where it falls fastest."""
    columns = history.reindex(columns=["gen", "cost", "nodes"]).apply(
        pd.to_numeric, errors="coerce"
    )
    columns["gen"] = columns["gen"] if "gen" in history else np.arange(len(history))
    columns = columns[np.isfinite(columns["cost"])]
    if len(columns) <= _MAX_HISTORY_LENGTH:
        return columns
    fractions = np.linspace(0, 1, _MAX_HISTORY_LENGTH) ** 2
    return columns.iloc[np.unique(np.rint(fractions * (len(columns) - 1)).astype(int))]


def describe_fallbacks(representatives: Iterable[Representative]) -> str:
    has_fallback = any(each.is_fallback for each in representatives)
    return " A fallback is the nearest run whose artifacts the store has." * has_fallback
