"""Rewriting text whose fields are separated by runs of white space, to one space between fields."""

import io
import re
from collections.abc import Iterable
from typing import Any

# R's write.table escapes a quote with a backslash.
_FIELD = re.compile(r'"(?:[^"\\]|\\.|"")*"(?!\S)|\S+')


def split_fields(line: str) -> list[str]:
    """Split at runs of white space outside quotes. The fields keep their quotes."""
    return _FIELD.findall(line) if '"' in line else line.split()


def normalize_line(line: str) -> str:
    """Return `line` in the CSV dialect whose separator is one space."""
    return " ".join(split_fields(line)).replace('\\"', '""') + "\n"


class NormalizedStream(io.RawIOBase):
    """The UTF-8 bytes of `normalize_line` for each of `lines`."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines, self._pending = iter(lines), bytearray()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while len(self._pending) < len(buffer) and (line := next(self._lines, "")):
            self._pending += normalize_line(line).encode()
        byte_count = min(len(buffer), len(self._pending))
        buffer[:byte_count] = self._pending[:byte_count]
        del self._pending[:byte_count]
        return byte_count
