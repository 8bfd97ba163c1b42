"""The files in which `gpumap fit` saves the size/loss front, one mapping for each size."""

import re
from pathlib import Path

from gpumap.mapping import Mapping

FRONT_DIRECTORY_NAME = "front"
_FILE_NAME = re.compile(r"[0-9]+-nodes\.json")


def get_front_file_name(mapping: Mapping) -> str:
    """Return the name of the file for `mapping`, such as "42-nodes.json"."""
    return f"{mapping.n_nodes}-nodes.json"


def list_front_files(front_directory: Path) -> list[Path]:
    """Return the existing paths that a fit would replace or remove."""
    return sorted(path for path in front_directory.glob("*") if _FILE_NAME.fullmatch(path.name))
