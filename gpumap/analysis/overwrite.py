"""Checks on output paths: a command replaces only gpumap's own output, and never an input."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from gpumap.mapping.loading import load_for_display

# The start of page/report.html, in every release.
_REPORT_MARKERS = (
    b"""content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'""",
    b"<title>Map of ",
)


def check_inputs_preserved(input_paths: Iterable[Path], output_paths: Sequence[Path]) -> None:
    """Raise `ValueError` if an output path is the same file as an input path."""
    for path in input_paths:
        if path.exists() and any(
            output_path.exists() and output_path.samefile(path) for output_path in output_paths
        ):
            raise ValueError(f"the output would overwrite {path}; choose another --out")


def check_writable(output_directory: Path, output_paths: Sequence[Path]) -> None:
    """Raise `ValueError` unless `output_paths` can be created in `output_directory`."""
    ancestors = (output_directory, *output_directory.absolute().parents)
    existing_path = next(path for path in ancestors if path.exists())
    if not existing_path.is_dir() or not os.access(existing_path, os.W_OK):
        raise ValueError(f"--out needs a writable directory, and {existing_path} is not one")
    if directories := [path for path in output_paths if path.is_dir()]:
        raise ValueError(f"{directories[0]} is a directory; choose another --out")


def check_replaceable(path: Path, is_own_output: Callable[[Path], bool]) -> None:
    """Raise `OSError` unless `path` is absent, an empty file, or satisfies `is_own_output`."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory; choose another --out")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_own_output(path))):
        raise FileExistsError(
            f"{path} exists and is not recognized as unmodified gpumap output; "
            "choose another --out, or pass --overwrite to replace it"
        )


def is_mapping_file(path: Path) -> bool:
    """Return whether `path` holds a valid saved mapping."""
    try:
        load_for_display(path)
    except (ValueError, OSError):
        return False
    return True


def is_report_file(path: Path) -> bool:
    """Return whether `path` starts like the report of `gpumap fit`."""
    with path.open("rb") as stream:
        prefix = stream.read(512)
    return all(marker in prefix for marker in _REPORT_MARKERS)
