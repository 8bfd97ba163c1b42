"""Selecting the codec of a text file, and reading its lines."""

import codecs
import io
from collections.abc import Generator
from pathlib import Path

import chardet

from gpumap.tables.limits import MAX_LINE_CHARACTERS
from gpumap.tables.readers.compression import open_decompressed

# chardet buffers the bytes that it examines, so this limit bounds memory and time.
MAX_DETECTION_BYTES = 2**20
# A table has too little text to distinguish code pages: with more candidates, chardet reports
# cp1250, cp1251 or Big5 for most cp1252 tables.
_CANDIDATE_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    "cp1252",
)


def detect_encoding(path: Path) -> str:
    """Return the Unicode encoding or "cp1252" that chardet detects for the file."""
    with open_decompressed(path) as stream:
        content = stream.read(MAX_DETECTION_BYTES)
    encoding = chardet.detect(
        content,
        max_bytes=MAX_DETECTION_BYTES,
        include_encodings=_CANDIDATE_ENCODINGS,
        compat_names=False,
    )["encoding"]
    # ASCII is read as its superset UTF-8. If it has control bytes, chardet gives None or cp1252.
    is_ascii = encoding in ("ascii", "cp1252") and content.isascii()
    return "utf-8" if is_ascii or encoding is None else encoding


def iter_lines(path: Path, encoding: str, errors: str = "strict") -> Generator[str, None, None]:
    """Yield the lines of a text file, with their line endings and without a byte order mark."""
    with io.TextIOWrapper(open_decompressed(path), encoding, errors, newline="") as stream:
        line = stream.readline(MAX_LINE_CHARACTERS + 1).removeprefix("\ufeff")
        while line:
            if len(line) >= MAX_LINE_CHARACTERS:
                raise ValueError(f"a line exceeds the limit of {MAX_LINE_CHARACTERS:,} characters")
            yield line
            line = stream.readline(MAX_LINE_CHARACTERS)


def normalize_encoding(encoding: str) -> str:
    """Return the canonical name of the text codec `encoding`, without a "-sig" suffix.

    Raises
    ------
    ValueError
        If `encoding` is not a text codec.
    """
    try:
        b"x".decode(encoding, "replace")
    except LookupError:
        raise ValueError(f"unknown --encoding {encoding!r}") from None
    # Arrow skips a UTF-8 BOM itself, and transcodes in Python for any name but "utf-8".
    return codecs.lookup(encoding).name.removesuffix("-sig")
