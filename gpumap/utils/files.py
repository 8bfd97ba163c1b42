"""Atomic file writes."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def open_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a stream whose content replaces `path` on exit; on failure `path` is unchanged."""
    target = Path(path).resolve()
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary_path.open("wb") as stream:
            if target.is_file():  # preserve the permissions
                shutil.copymode(target, temporary_path)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(temporary_path)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace `path` with `content` (text as UTF-8)."""
    with open_atomically(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
