"""Decorators that compile kernels with numba, and SIMD vectors for their inner loops."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numba.extending
from numba.core.ccallback import CFunc

from gpumap.compiled.cache import create_cache

# numba's disk cache notices a change in a kernel's own file only. These are the files whose
# code is compiled into other files' kernels.
_SHARED_SOURCES = (
    "compiled/elementary_functions.py",
    "compiled/simd.py",
    "compiled/vector_math.py",
    "mapping/operators.py",
    "mapping/nodes.py",
    "mapping/program.py",
    "mapping/tile_functions.py",
    "objectives/ucost/pair_term.py",
)
_PACKAGE = Path(__file__).parents[1]
_SHARED_DIGEST = hashlib.sha256(
    b"".join((_PACKAGE / name).read_bytes() for name in _SHARED_SOURCES)
).hexdigest()

# Typed as Any: callers omit an intrinsic's first parameter, but numba's annotations require it.
intrinsic: Any = numba.extending.intrinsic


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` with a disk cache, without the GIL, and with strict IEEE arithmetic."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = create_cache(function, _SHARED_DIGEST)
    return dispatcher


def compile_callback(function: Callable[..., Any], signature: Any) -> Any:
    """Compile `function` now, with a disk cache, as a C function that has an `address`."""
    types = signature.args, signature.return_type
    callback: Any = CFunc(function, types, locals={}, options={"error_model": "numpy"})
    callback._cache = create_cache(function, _SHARED_DIGEST)
    callback.compile()
    return callback


def compile_inline(function: Callable[..., Any]) -> Any:
    """Compile `function` into the kernels that call it.

    It cannot allocate. In return its array arguments are not reference-counted, which would
    cost more than a small function's work.
    """
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", forceinline=True, **options)(function)
