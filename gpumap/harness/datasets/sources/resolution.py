"""The sources of a data set, in the order in which they are tried."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gpumap.harness.config.models.dataset import DatasetConfig, OpenMLConfig, PinnedConfig
from gpumap.harness.config.registry import Registry
from gpumap.harness.datasets.cache import CacheEntry
from gpumap.harness.datasets.sources import openml as openml_source
from gpumap.harness.datasets.sources import pinned as pinned_source
from gpumap.harness.errors import HarnessError
from gpumap.harness.fingerprint import load_reference


class SelectionError(HarnessError):
    """`label` or `ignore` names no column, which another source would not fix."""


@dataclass(frozen=True)
class Source:
    name: str  # `data.source` in a record
    location: str
    read_table: Callable[[], pd.DataFrame]  # its last column is the label
    cache_entries: Sequence[CacheEntry] = ()

    def get_state(self) -> str:
        if not self.cache_entries:
            is_missing = self.name in ("file", "folder") and not Path(self.location).is_file()
            return "missing" if is_missing else "local"
        states = {entry.get_state() for entry in self.cache_entries}
        return next(state for state in ("corrupt", "not cached", "cached") if state in states)


def get_data_directory() -> Path | None:
    if not (text := os.environ.get("GPUMAP_DATA")):
        return None
    if not (directory := Path(text).expanduser()).is_dir():
        raise HarnessError(f"GPUMAP_DATA is {text!r}, which is not a directory")
    return directory


def list_sources(config: DatasetConfig) -> list[Source]:
    """A user's file is the only source: it may differ on purpose, so nothing replaces it."""
    name = config.base_name
    if (file := config.file) is not None:
        return [Source("file", file, lambda: _read_file(Path(file), config))]
    if (directory := get_data_directory()) and os.path.lexists(
        path := directory / f"{name}.parquet"
    ):
        return [Source("folder", str(path), lambda: _read_local_copy(path, config, name))]
    sources, label = [], config.label_column
    if loader := config.bundled:
        sources.append(Source("scikit-learn", loader, lambda: _read_bundled(loader, label)))
    if pinned := _get_pinned(config, name):
        sources.append(
            Source(
                "pinned",
                pinned.repository,
                lambda: _move_label_last(pinned_source.read_table(pinned), label),
                pinned_source.list_cache_entries(pinned),
            )
        )
    if openml := config.openml:
        ids = list(openml.views.values()) if openml.views else [openml.id or 0]
        target = None if pinned else config.label
        sources.append(
            Source(
                "openml",
                f"id {', '.join(map(str, ids))}",
                lambda: _read_openml(config, openml, target, pinned),
                [openml_source.get_cache_entry(openml, target)],
            )
        )
    return sources


def _get_pinned(config: DatasetConfig, name: str) -> PinnedConfig | None:
    """None if an override selects another OpenML table than the shipped files stand for."""
    if (pinned := config.pinned) and load_reference(name):
        shipped = Registry().load_dataset(name)
        if shipped.pinned == pinned and shipped.openml != config.openml:
            return None
    return pinned


def _read_file(path: Path, config: DatasetConfig) -> pd.DataFrame:
    from gpumap.harness.datasets.sources.user_file import read_table

    return read_table(path, config)


def _read_local_copy(path: Path, config: DatasetConfig, name: str) -> pd.DataFrame:
    table, label = pd.read_parquet(path), config.label_column
    # A local copy of a user's OpenML table may have its label as `class` already.
    renamed = config.openml and label not in table and not load_reference(name)
    return _move_label_last(table, "class" if renamed else label)


def _read_bundled(loader: str, label: str) -> pd.DataFrame:
    import sklearn.datasets

    if not hasattr(sklearn.datasets, loader):
        raise HarnessError(f"`bundled` is {loader!r}, which is not in sklearn.datasets")
    bunch = getattr(sklearn.datasets, loader)(as_frame=True)
    return _move_label_last(bunch.data.assign(**{"class": bunch.target}), label)


def _read_openml(
    config: DatasetConfig, openml: OpenMLConfig, target: str | None, pinned: PinnedConfig | None
) -> pd.DataFrame:
    table = openml_source.read_table(openml, target)
    if pinned:
        table = pinned_source.apply_reference_names(table, pinned)
    if config.label is not None and (pinned or openml.views):
        return _move_label_last(table, config.label)
    return table


def _move_label_last(table: pd.DataFrame, label: str) -> pd.DataFrame:
    found = [column for column in table if str(column).strip().lower() == label.lower()]
    if len(found) != 1:
        raise SelectionError(f"it needs exactly one column named `{label}`")
    return table[[*table.columns.drop(found), *found]]
