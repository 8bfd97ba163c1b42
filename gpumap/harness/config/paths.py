"""The directories of the shipped configuration and of the user's cache."""

import os
import tempfile
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[2]
# A wheel has conf/ and experiments/ inside the package; a checkout has them next to it.
_ROOT = PACKAGE_DIRECTORY if (PACKAGE_DIRECTORY / "conf").is_dir() else PACKAGE_DIRECTORY.parent
CONF_DIRECTORY = _ROOT / "conf"
EXPERIMENTS_DIRECTORY = _ROOT / "experiments"


def get_cache_directory(name: str) -> Path:
    """Return a subdirectory of the configured cache, which may be absent or read-only."""
    return Path(os.environ.get("GPUMAP_CACHE") or user_cache_path("gpumap")) / name


def create_cache_directory(name: str) -> Path:
    """Return a writable cache subdirectory: a temporary one if the configured one is read-only."""
    directory = get_cache_directory(name)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return Path(_create_temporary_directory(name).name)
    return directory


@cache
def _create_temporary_directory(name: str) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=f"gpumap-{name}-")
