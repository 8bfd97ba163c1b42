"""The files that a report writes. An index in the store's cache lists those of the last one."""

import hashlib
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from gpumap.harness.storage.store import Store
from gpumap.utils.files import write_atomically


class CachedFigure(BaseModel):
    key: str  # a digest of its runs, its entry and the code
    artifacts_key: str | None  # a digest of the store's artifacts, if it read any
    suffixes: list[str]
    copies: list[str]  # its files in figure_data/
    caption: str


class _Index(BaseModel):
    digests: dict[str, str] = {}  # of the content, by path relative to the store
    figures: dict[str, CachedFigure] = {}


class ReportOutputs:
    def __init__(self, store: Store) -> None:
        self.directory, self._index_path = store.directory, store.cache_directory / "report.json"
        self.previous, self.current = _Index(), _Index()
        with suppress(OSError, ValueError):
            self.previous = _Index.model_validate_json(self._index_path.read_bytes())

    def write_file(self, name: str, content: str | bytes) -> None:
        content = content.encode() if isinstance(content, str) else content
        write_if_changed(self.directory / name, content)
        self.current.digests[name] = _hash_content(content)

    def read_unchanged_file(self, name: str) -> bytes | None:
        """Return the content of a file, if it is what the last report wrote."""
        with suppress(OSError):
            content = (self.directory / name).read_bytes()
            if _hash_content(content) == self.previous.digests.get(name):
                return content
        return None

    def save_index(self) -> None:
        """Save the index, and delete the unedited files that only the last report has."""
        for name in self.previous.digests.keys() - self.current.digests.keys():
            path = self.directory / name
            is_inside = path.resolve().is_relative_to(self.directory.resolve())
            if is_inside and self.read_unchanged_file(name) is not None:
                path.unlink()
                with suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (self.directory / parent).rmdir()
        write_if_changed(self._index_path, self.current.model_dump_json().encode())


def write_if_changed(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == content):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)


def _hash_content(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
