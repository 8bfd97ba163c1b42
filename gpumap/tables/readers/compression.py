"""Opening a file that may be compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from gpumap.tables.limits import check_decompressed_size


def _open_zip_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1:
            raise ValueError(f"the archive has {len(members)} files, expected 1; extract the table")
        return archive.open(members[0])


_OPENERS_BY_SUFFIX: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": _open_zip_member,
}
# zipfile raises RuntimeError for an encrypted member or an unsupported method.
_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def is_compressed(path: Path) -> bool:
    """Return whether the suffix of `path` is that of a compression format."""
    return path.suffix.lower() in _OPENERS_BY_SUFFIX


def open_decompressed(path: Path) -> BinaryIO:
    """Open `path` for reading. Damaged or oversized compressed data raises `ValueError`."""
    return io.BufferedReader(_DecompressedStream(path)) if is_compressed(path) else path.open("rb")


class _DecompressedStream(io.RawIOBase):
    def __init__(self, path: Path) -> None:
        self._path, self._stream, self._byte_count = path, None, 0
        self._compressed_byte_count = path.stat().st_size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        suffix = self._path.suffix.lower()
        try:
            stream = self._stream = self._stream or _OPENERS_BY_SUFFIX[suffix](self._path)
            byte_count = stream.readinto(buffer)
        except _ERRORS as error:
            raise ValueError(f"the file is not a readable {suffix} file ({error})") from None
        self._byte_count += byte_count
        check_decompressed_size(self._byte_count, self._compressed_byte_count)
        return byte_count

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
        super().close()
