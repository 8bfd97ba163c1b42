"""Loading a data set from the first source that has it, and checking it."""

import sys
from collections.abc import Container, Sequence
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.pool import ThreadPool

import numpy as np
import pandas as pd

from gpumap.harness import fingerprint
from gpumap.harness.config.models.dataset import DatasetConfig, ReadingConfig
from gpumap.harness.config.registry import Registry
from gpumap.harness.datasets.cleaning import clean_table
from gpumap.harness.datasets.sources.resolution import (
    SelectionError,
    Source,
    get_data_directory,
    list_sources,
)
from gpumap.harness.errors import HarnessError, check_choice
from gpumap.harness.storage.identity import DatasetIdentity
from gpumap.harness.storage.records import DataDescription
from gpumap.utils.digests import compute_digest

_MAX_THREADS = 16
# Imported before the threads start: concurrent imports of packages with cycles can fail.
_DOWNLOAD_MODULES = (
    "gpumap.harness.datasets.download",
    "pyarrow.csv",
    "pyarrow.parquet",
    "scipy.io",
)
_OFFLINE_ADVICE = (
    "Without a network, copy the cache that `gpumap data fetch` fills on another machine, set "
    "GPUMAP_DATA_MIRROR, or put NAME.parquet (features, then `class`) in the directory GPUMAP_DATA."
)


@dataclass(frozen=True)
class Dataset:
    X: np.ndarray  # (n_rows, n_features), unscaled float64
    columns: list[str]
    labels: np.ndarray  # (n_rows,), indices into `classes`
    classes: list[str]  # in sorted order
    identity: DatasetIdentity
    description: DataDescription


def load_datasets(
    configs: Sequence[DatasetConfig],
    unscaled_names: Container[str] = (),
    suggest_override: bool = True,
) -> list[Dataset]:
    """Load all the data sets, or raise one error that lists every failed source.

    The data sets in `unscaled_names` are used without scaling, so their units count too.
    """
    get_data_directory()
    sources = [list_sources(config) for config in configs]
    tasks = [
        (config, candidates, config.name in unscaled_names)
        for config, candidates in zip(configs, sources, strict=True)
    ]
    remote = [index for index, each in enumerate(sources) if each and _needs_download(each[0])]
    results = {
        index: _try_sources(*task) for index, task in enumerate(tasks) if index not in remote
    }
    if remote:
        for module in _DOWNLOAD_MODULES:
            import_module(module)
        # Concurrent, so that the timeouts of an offline machine do not add up.
        with ThreadPool(min(len(remote), _MAX_THREADS)) as pool:
            remote_results = pool.starmap(_try_sources, [tasks[index] for index in remote], 1)
        results |= zip(remote, remote_results, strict=True)
    loaded, problems = [], []
    for index, config in enumerate(configs):
        if isinstance(result := results[index], Dataset):
            loaded.append(result)
        else:
            problems += [f"  {config.name}: {cause}" for cause in result]
    if problems:
        failed = (index for index in remote if not isinstance(results[index], Dataset))
        if any(_needs_download(sources[index][0]) for index in failed):
            problems.append(_OFFLINE_ADVICE)
        if loaded and suggest_override:
            usable = ",".join(data.identity.name for data in loaded)
            problems.append(f"To skip them, pass 'datasets=[{usable}]'.")
        raise HarnessError("\n".join(["cannot use these data sets:", *problems]))
    return loaded


def _needs_download(source: Source) -> bool:
    return source.get_state() in ("not cached", "corrupt")


def _try_sources(
    config: DatasetConfig, sources: list[Source], compare_units: bool
) -> Dataset | list[str]:
    """The data set from the first source that works, or each source's cause of failure."""
    causes: list[str] = []
    for source in sources:
        try:
            data = _build_dataset(config, source.name, source.read_table(), compare_units)
        except (HarnessError, OSError, ValueError) as error:
            if source.name == "folder":
                return [f"{source.location} (GPUMAP_DATA) is unusable; fix or remove it: {error}"]
            causes.append(str(error) if source.name == "file" else f"{source.name}: {error}")
            if isinstance(error, SelectionError):
                break
        else:
            for cause in causes:
                sys.stderr.write(f"{config.name}: using {source.name} instead of {cause}\n")
            return data
    return causes or ["no source has it"]


def _build_dataset(
    config: DatasetConfig, source: str, table: pd.DataFrame, compare_units: bool
) -> Dataset:
    if config.file is None:
        table = _drop_ignored_columns(table, config, source)
    features, labels, classes = clean_table(table, config)
    X, columns = np.ascontiguousarray(features), list(map(str, features))
    reference_digest = None
    if reference := fingerprint.load_reference(config.base_name):
        shipped = Registry().load_dataset(config.base_name)
        has_shipped_columns = (config.label, config.ignore) == (shipped.label, shipped.ignore)
        reference_digest = fingerprint.match_reference(
            reference, fingerprint.take(X, labels), compare_units, has_shipped_columns
        )
    identity = DatasetIdentity(
        name=config.name,
        # The names count, because a saved mapping finds its columns by name.
        fingerprint=reference_digest or compute_digest([X, labels, columns]),
        like=config.like,
        last_rows=config.last_rows,
    )
    if config.last_rows:
        X, labels = X[-config.last_rows :].copy(), labels[-config.last_rows :]
    reading = config.model_dump(include=set(ReadingConfig.model_fields), exclude_unset=True)
    description = DataDescription(
        title=config.title or config.name,
        source=source,
        rows=X.shape[0],
        features=X.shape[1],
        differs=bool(reference and not reference_digest),
        reading=None if reference_digest else reading,
    )
    return Dataset(X, columns, labels, classes, identity, description)


def _drop_ignored_columns(table: pd.DataFrame, config: DatasetConfig, source: str) -> pd.DataFrame:
    columns = table.columns[:-1]
    # A local copy of an OpenML table may lack them already.
    if not (source == "folder" and config.openml and not config.pinned):
        try:
            for column in config.ignore:
                check_choice("column", column, map(str, columns))
        except HarnessError as error:
            raise SelectionError(str(error)) from None
    return table.loc[:, [*~columns.astype(str).isin(config.ignore), True]]
