"""Importing and compiling a method on a small sample, before its fit is timed."""

import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from gpumap.harness.config.builtins import resolve_builtins
from gpumap.harness.config.fields import Arguments
from gpumap.harness.config.paths import PACKAGE_DIRECTORY, create_cache_directory
from gpumap.harness.storage.provenance import get_platform
from gpumap.utils.digests import compute_digest

_completed_keys: set[str] = set()


def warm_up_once(
    spec: Arguments, fit_sample: Callable[[np.ndarray], object], dim: int = 0, row_count: int = 0
) -> None:
    """Call `fit_sample` on random rows, once per process for each `spec`, `dim` and `row_count`.

    The first call on an installation holds a lock and writes a marker file, so that other workers
    load the compiled code from numba's disk cache instead of compiling it concurrently.
    """
    key = compute_digest([_compute_installation_digest(), spec, dim, row_count])
    if key in _completed_keys:
        return
    X = np.random.default_rng(0).random((max(row_count, 64 + dim), 4 + dim))
    marker = create_cache_directory("compiled") / key
    if not marker.exists():
        module = resolve_builtins(spec)["_target_"].rpartition(".")[0]
        with FileLock(marker.with_name(f"{module}.lock")):
            if not marker.exists():
                fit_sample(X)
                marker.touch()
                _completed_keys.add(key)
                return
    fit_sample(X)
    _completed_keys.add(key)


@cache
def _compute_installation_digest() -> str:
    """The digest changes when numba would have to recompile."""
    paths = [Path(sys.prefix), *sorted(PACKAGE_DIRECTORY.rglob("*.py"))]
    variables = [os.environ.get(name) for name in ("NUMBA_CACHE_DIR", "NUMBA_CPU_NAME")]
    modification_times = [(str(path), path.stat().st_mtime) for path in paths]
    return compute_digest([modification_times, variables, get_platform()])
