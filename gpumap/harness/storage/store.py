"""A directory of runs: small records to commit, and large artifacts that git ignores."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import model_validator

from gpumap.harness.errors import HarnessError
from gpumap.harness.storage.identity import DatasetIdentity, FitIdentity, StoredModel
from gpumap.harness.storage.manifest import Manifest
from gpumap.harness.storage.migrations import migrate_manifest, migrate_record
from gpumap.harness.storage.records import (
    FORMAT,
    Record,
    has_same_embedding,
    merge_duplicates,
    merge_records,
)
from gpumap.utils.files import write_atomically

MARKER = ".gpumap-store"
TABLE_FILES = ("runs.csv", "table.csv", "table.md", "table.tex", "comparison.csv", "measures.csv")
_RESERVED_NAMES = (
    *(*TABLE_FILES, "study.json", "report.html", "records", "artefacts"),
    *("figures", "figure_data", "class_labels", "other_settings", "tables"),
)
# What parsing a corrupt JSON file raises. Pydantic's ValidationError is a ValueError.
_CORRUPTION_ERRORS = (ValueError, KeyError, TypeError, AttributeError)


class ClassLabels(StoredModel):
    names: list[str]
    labels: list[int]  # each row's index into `names`

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if not set(self.labels) <= set(range(len(self.names))):
            raise ValueError("a label is not an index into `names`")
        return self


@dataclass(frozen=True)
class Store:
    directory: Path

    @property
    def cache_directory(self) -> Path:
        return self.directory / "cache"

    @property
    def artifacts_directory(self) -> Path:
        return self.directory / "artefacts"

    @property
    def figure_data_directory(self) -> Path:
        """Tracked copies of the artifacts that figures show."""
        return self.directory / "figure_data"

    @property
    def labels_directory(self) -> Path:
        """The data sets' class labels, which git ignores."""
        return self.directory / "class_labels"

    def get_record_path(self, record: Record) -> Path:
        return self.directory / "records" / f"{_format_stem(record.settings, record.id)}.json"

    def get_artifact_paths(self, record: Record, file_name: str) -> tuple[Path, Path]:
        """Return the path of an artifact, and that of its copy in figure_data/."""
        path = f"{_format_stem(record.settings, record.id)}/{file_name}"
        return self.artifacts_directory / path, self.figure_data_directory / path

    def check_ownership(self) -> None:
        """Refuse a directory that is not a store and has files that a store would overwrite."""
        paths = (self.directory / name for name in _RESERVED_NAMES)
        existing = [path for path in paths if path.is_file() or any(path.glob("*"))]
        # The marker is read last, because a concurrent process writes it first.
        if existing and not (self.directory / MARKER).exists() and not self._is_unmarked_store():
            raise HarnessError(
                f"{self.directory} is not a gpumap store (it has no {MARKER}) and contains "
                f"{existing[0].name}, which would be overwritten; choose another out"
            )

    def initialize(self) -> None:
        """Make the directory a store, unless that would overwrite a user's file."""
        if not (marker := self.directory / MARKER).exists():
            self.check_ownership()
            self.directory.mkdir(parents=True, exist_ok=True)
            write_atomically(marker, "gpumap writes its runs and reports in this directory.\n")
        (self.directory / "records").mkdir(exist_ok=True)
        self.cache_directory.mkdir(exist_ok=True)
        if not (gitignore := self.directory / ".gitignore").exists():
            write_atomically(gitignore, "/artefacts/\n/cache/\n.*.tmp\n")

    @contextmanager
    def acquire_lock(self, activity: str) -> Iterator[None]:
        """Exclude other processes. The operating system releases the lock of a killed one."""
        self.initialize()
        self._move_tracked_labels()
        lock = FileLock(self.cache_directory / f"{activity}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print(f"Waiting for another {activity} in {self.directory} to end", file=sys.stderr)
            lock.acquire(poll_interval=0.2)
        try:
            yield
        finally:
            lock.release()

    def lock_manifest(self) -> BaseFileLock:
        """Return the lock to hold between loading study.json and saving it."""
        self.initialize()
        return FileLock(self.cache_directory / "manifest.lock")

    def load_records(self, warn: bool = True) -> list[Record]:
        """Load every valid record, in any format."""
        records = []
        for path in sorted(self.directory.glob("records/*/*.json")):
            if record := self._read_record(path):
                records.append(record)
            elif warn:
                print(f"Ignoring {path}: it is corrupt or misnamed", file=sys.stderr)
        return records

    def find_records(self, settings: FitIdentity) -> list[Record]:
        """Load the records of one fit: at most one, unless some have format 1."""
        paths = sorted(self.directory.glob(f"records/{_format_stem(settings, '*')}.json"))
        records = filter(None, map(self._read_record, paths))
        return [record for record in records if record.settings.digest == settings.digest]

    def save_record(self, record: Record, artifacts: Mapping[str, bytes] | None = None) -> Record:
        """Merge `record` into the stored one, and return the result.

        The record is written last, so that a finished fit has all its artifacts.
        """
        self.initialize()
        with FileLock(self.cache_directory / "records.lock"):
            stored = merge_duplicates(self.find_records(record.settings), record.legacy_id)
            if stored and stored.status == "ok" and not has_same_embedding(stored, record):
                artifacts = None
            merged = merge_records(stored, record) if stored else record
            for file_name, content in (artifacts or {}).items():
                path, _ = self.get_artifact_paths(merged, file_name)
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, content)
            if merged.legacy_id:
                self._upgrade_manifest()
            _write_json(self.get_record_path(merged), merged.model_dump(exclude_none=True))
        return merged

    def load_manifest(self) -> Manifest:
        if not (path := self.directory / "study.json").exists():
            return Manifest()
        try:
            content = _read_json(path)
            if content["format"] == FORMAT:
                return Manifest.model_validate(content)
            return migrate_manifest(content, self._iter_format1_settings())
        except _CORRUPTION_ERRORS:
            raise CorruptManifestError(f"{path} is corrupt; a sweep rewrites it") from None

    def save_manifest(self, manifest: Manifest) -> None:
        self.initialize()
        _write_json(self.directory / "study.json", manifest.model_dump(exclude_unset=True), 1)

    def load_class_labels(self, dataset: DatasetIdentity) -> ClassLabels | None:
        """Return None if the file is absent or corrupt."""
        path = self._get_labels_path(dataset)
        for candidate in (path, self.figure_data_directory / dataset.name / path.name):  # format 1
            with suppress(OSError, ValueError):
                return ClassLabels.model_validate_json(candidate.read_bytes())
        return None

    def save_class_labels(self, dataset: DatasetIdentity, labels: ClassLabels) -> None:
        """Save the labels that color the figures, so that a report needs no data."""
        self.initialize()
        self._move_tracked_labels()
        self._create_labels_directory()
        if self.load_class_labels(dataset) != labels:
            _write_json(self._get_labels_path(dataset), labels.model_dump())

    def _get_labels_path(self, dataset: DatasetIdentity) -> Path:
        return self.labels_directory / f"classes-{dataset.digest}.json"

    def _create_labels_directory(self) -> None:
        """Its own .gitignore takes precedence over the store's, which may be a user's."""
        self.labels_directory.mkdir(exist_ok=True)
        if not (gitignore := self.labels_directory / ".gitignore").exists():
            write_atomically(gitignore, "*\n")

    def _move_tracked_labels(self) -> None:
        """A store of format 1 has its labels in figure_data/, which git tracks."""
        for path in self.figure_data_directory.glob("*/classes-*.json"):
            self._create_labels_directory()
            with suppress(FileNotFoundError):  # a concurrent process moved it
                path.replace(self.labels_directory / path.name)

    def _read_record(self, path: Path) -> Record | None:
        """Return None for a corrupt record, or a copy under another name."""
        try:
            content = _read_json(path)
            parse = Record.model_validate if content["format"] == FORMAT else migrate_record
            record = parse(content)
        except _CORRUPTION_ERRORS:
            return None
        stem = _format_stem(record.settings, record.id)
        return record if stem == f"{path.parent.name}/{path.stem}" else None

    def _iter_format1_settings(self) -> Iterator[Any]:
        for path in self.directory.glob("records/*/*.json"):
            with suppress(*_CORRUPTION_ERRORS):
                if (content := _read_json(path))["format"] == 1:
                    settings = content["settings"]
                    if settings["dataset"]["name"] and settings["method"]["name"]:
                        yield settings | {key: settings[key] for key in ("scaling", "scoring")}

    def _upgrade_manifest(self) -> None:
        """A format-1 manifest depends on format-1 records, so it is converted before any is."""
        with suppress(FileNotFoundError, CorruptManifestError, *_CORRUPTION_ERRORS):
            if _read_json(self.directory / "study.json")["format"] != FORMAT:
                self.save_manifest(self.load_manifest())

    def _is_unmarked_store(self) -> bool:
        """A store of format 1 has no marker, and is recognized by its manifest or a record."""
        with suppress(HarnessError):
            if self.load_manifest().main:
                return True
        paths = self.directory.glob(f"records/*/*-d*-s*-{'[0-9a-f]' * 16}.json")
        return any(map(self._read_record, paths))


class CorruptManifestError(HarnessError):
    """study.json cannot be parsed."""


def _format_stem(settings: FitIdentity, record_id: str) -> str:
    dataset, method = settings.dataset.name, settings.method.name
    return f"{dataset}/{method}-d{settings.dim}-s{settings.seed}-{record_id}"


def _write_json(path: Path, content: dict[str, Any], indent: int | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    separators = None if indent else (",", ":")
    text = json.dumps({"format": FORMAT, **content}, indent=indent, separators=separators)
    write_atomically(path, text + "\n")


def _read_json(path: Path) -> Any:
    content = json.loads(path.read_bytes())
    if (version := content["format"]) > FORMAT:
        raise HarnessError(f"{path} has format {version}, newer than {FORMAT}; upgrade gpumap")
    return content
