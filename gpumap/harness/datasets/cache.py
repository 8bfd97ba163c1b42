"""The cache of downloads. A file is named SHA256-NAME, so that reading detects corruption."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from gpumap.harness.config.paths import create_cache_directory, get_cache_directory
from gpumap.utils.files import write_atomically


@dataclass(frozen=True)
class CacheEntry:
    name: str
    sha256: str | None = None  # None if it is unknown before the download

    def get_state(self) -> str:
        directory = get_cache_directory("data")
        if self._read_verified(directory) is not None:
            return "cached"
        return "corrupt" if self._find_files(directory) else "not cached"

    def load(self, download: Callable[[], bytes]) -> bytes:
        """The cached content, or else that of `download`, which is cached if possible."""
        if (content := self._read_verified(get_cache_directory("data"))) is not None:
            return content
        with ExitStack() as stack:
            with suppress(OSError, NotImplementedError):  # the lock only saves duplicate downloads
                directory = create_cache_directory("data")
                stack.enter_context(FileLock(directory / f"{self.name}.lock"))
                if (content := self._read_verified(directory)) is not None:
                    return content
                for path in self._find_files(directory):
                    sys.stderr.write(f"Deleting the corrupt cache file {path}\n")
                    path.unlink()
            content = download()
            try:
                file_name = f"{hashlib.sha256(content).hexdigest()}-{self.name}"
                write_atomically(create_cache_directory("data") / file_name, content)
            except OSError as error:
                sys.stderr.write(f"Cannot cache {self.name}: {error}\n")
            return content

    def _find_files(self, directory: Path) -> list[Path]:
        try:
            paths = [path for path in directory.iterdir() if path.name[65:] == self.name]
        except OSError:
            return []
        return [path for path in paths if self.sha256 in (None, path.name[:64])]

    def _read_verified(self, directory: Path) -> bytes | None:
        for path in self._find_files(directory):
            with suppress(OSError):
                if hashlib.sha256(content := path.read_bytes()).hexdigest() == path.name[:64]:
                    return content
        return None
