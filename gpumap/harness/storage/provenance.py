"""The code and hardware of a run, without anything that identifies a machine or a user."""

import json
import platform
import subprocess
from functools import cache
from importlib import metadata
from typing import TypedDict

from llvmlite.binding import get_host_cpu_name

from gpumap.harness.config.paths import PACKAGE_DIRECTORY
from gpumap.utils.digests import compute_digest

_PACKAGES = ("gp-umap", "numba", "numpy", "scikit-learn", "scipy", "umap-learn")


class Platform(TypedDict):
    """What, besides its settings, can change the last digits of a result."""

    cpu: str
    versions: dict[str, str]


@cache
def get_platform() -> Platform:
    versions = {name: metadata.version(name) for name in _PACKAGES}
    return {
        "cpu": f"{platform.machine()} {get_host_cpu_name()}",
        "versions": {"python": platform.python_version(), **versions},
    }


@cache
def get_commit() -> str | None:
    """Return the commit of the checkout or git URL that gpumap was installed from, if any."""
    if not (PACKAGE_DIRECTORY.parent / ".git").exists():
        origin = json.loads(metadata.distribution("gp-umap").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    try:
        changes = _run_git("status", "--porcelain", "--", "gpumap", "conf", "experiments")
        return _run_git("rev-parse", "HEAD") + ("-dirty" if changes else "")
    except (OSError, subprocess.CalledProcessError):
        return None


@cache
def compute_source_digest() -> str:
    """Hash gpumap's source code, independently of where it is installed."""
    paths = PACKAGE_DIRECTORY.rglob("*.py")
    return compute_digest(sorted(path.read_text(encoding="utf-8") for path in paths))


def _run_git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(PACKAGE_DIRECTORY.parent), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
