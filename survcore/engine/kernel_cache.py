"""Machine code on disk, safe for many jobs on different processors that share one folder.

numba numbers a function's variants in a shared index, so two processors that compile at once can both take number 1,
and one then loads the other's code. Here each variant is one file, named after all that it depends on.
"""

import hashlib
import pickle
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


class _Files:
    def __init__(self, folder: str, name: str) -> None:
        self.folder = Path(folder)
        self.name = name

    def path(self, key: Any) -> Path:
        """The key holds the argument types, the processor and its features."""
        return (
            self.folder / f"{self.name}.{hashlib.sha256(repr((key, numba.__version__)).encode()).hexdigest()[:16]}.nbc"
        )

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self.path(key).read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                stored_key, data = pickle.loads(content[32:])
                return data if stored_key == key else None
        return None

    def save(self, key: Any, data: Any) -> None:
        content = dumps((key, data))
        partial = self.folder / f".{uuid.uuid4().hex}.partial"
        try:
            partial.write_bytes(hashlib.sha256(content).digest() + content)
            partial.replace(self.path(key))
        finally:
            partial.unlink(missing_ok=True)

    def flush(self) -> None:
        for file in self.folder.glob(f"{self.name}.*.nbc"):
            file.unlink(missing_ok=True)


class _Cache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base)

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs the next job a compilation, and this one nothing
            super().save_overload(signature, data)


def cached(dispatcher: Any) -> Any:
    """Cache in NUMBA_CACHE_DIR, beside the source or in the user's cache: the first that is writable, if any is."""
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher
