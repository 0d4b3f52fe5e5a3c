"""The project's wrappers for numba's decorator."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

# Kernels allocate nothing, so they need no reference counts, on which threads would contend.
_OPTIONS = {"error_model": "numpy", "nogil": True, "_nrt": False, "no_cfunc_wrapper": True}
_SOURCE_DIGEST = hashlib.sha256(b"".join(f.read_bytes() for f in sorted(Path(__file__).parent.glob("*.py")))).hexdigest()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that only other kernels call."""
    return njit(function, no_cpython_wrapper=True, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function into each inner loop that calls it."""
    return njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a kernel that Python calls, and keep the machine code on disk."""
    # numba names the cache after the function, and misses edits to the kernels that it calls.
    function.__qualname__ += f"_{_SOURCE_DIGEST[:12]}"
    return njit(function, cache=True, **_OPTIONS)
