"""The project's wrappers for numba's decorator.

numba optimises and assembles each function together with all that it calls, so a deep tree of kernels is compiled
many times over. Here only the entry points are, which makes the first run several times shorter. That reaches into
numba's compiler, so a release that it has not been tried with compiles the usual way.
"""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from numba import njit, version_info
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from survcore.engine.kernel_cache import cached

# Kernels allocate nothing, so they need no reference counts, on which threads would contend.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True, "_nrt": False, "no_cfunc_wrapper": True}
_LAST_TRIED = (0, 68)


class _Unassembled(JITCodeLibrary):
    """Code that is only ever linked into an entry point."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if (
                "survcore" in function.name
                and not function.is_declaration
                and "alwaysinline" not in function.attributes
            ):
                function.attributes.add("noinline")
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(Compiler):
    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self.state.library = _Unassembled(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only other kernels call."""
    if version_info.short <= _LAST_TRIED and not os.environ.get("SURVCORE_STOCK_NUMBA"):
        options["pipeline_class"] = _KernelCompiler
    return njit(function, **{**_OPTIONS, "no_cpython_wrapper": True, **options})


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a small function into each inner loop that calls it."""
    return kernel(function, forceinline=True)


@cache
def _source_digest(folder: Path) -> str:
    paths = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]


def entry_point(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a kernel that Python calls, and keep the machine code on disk."""
    # numba names the cache after the function, and misses edits to the kernels that it calls.
    function.__qualname__ += "_" + _source_digest(Path(function.__code__.co_filename).parent)
    return cached(njit(function, **_OPTIONS, **options))
