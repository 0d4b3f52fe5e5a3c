"""Opening files: lines of text, optional libraries, and their failures as messages."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.batches import Batch, Line, unbatched

UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bgz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_AS_UTF8 = "Save it as UTF-8 (in Excel, 'CSV UTF-8'), or unpack it if it is an archive."


def suffix(path: Path) -> str:
    """The extension that tells the format: `.vcf` for `a.vcf.gz`."""
    return (path.with_suffix("") if path.suffix.lower() in UNPACKERS else path).suffix.lower()


def require_file(path: Path) -> None:
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises if the name is too long, or not to be seen)
        raise InputError(f"{path} {'is not a file' if os.path.lexists(path) else 'does not exist'}. Correct `path`.")


@contextmanager
def reading(path: Path, kind: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaints about a file into one message."""
    faults: tuple[type[BaseException], ...] = (OSError, *errors)
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 15) : error.end + 15].decode(errors="replace")
        raise InputError(f"{path.name} is not UTF-8 text, at {near!r}. {_AS_UTF8}") from None
    except faults as error:
        cause = " ".join(str(error).split())[:200]
        remedy = "If it is damaged, copy it again; if it is in another format, set `format`."
        raise InputError(f"{path.name} cannot be read as {kind}: {cause}. {remedy}") from None


def read_batches(path: Path) -> Iterator[Batch]:
    """Numbered lines without their ends, many at a time."""
    unpack = UNPACKERS.get(path.suffix.lower())
    with (
        reading(path, f"{path.suffix} text" if unpack else "text", EOFError, zlib.error, lzma.LZMAError),
        path.open("rb") as packed,
        io.TextIOWrapper(unpack(packed) if unpack else packed, encoding="utf-8-sig") as text,
    ):
        first, size, empty, longest = 1, 0, 0, limits.LINE_CHARACTERS
        while piece := text.read(min(limits.BATCH_CHARACTERS, longest)):
            piece += text.readline(longest + 1)
            lines = piece.removesuffix("\n").split("\n")
            size, empty, stop = size + len(piece), empty + lines.count(""), first + len(lines)
            limits.enforce(f"{path.name}, line {stop - 1}", "characters", len(lines[-1]), longest, "Is it a table?")
            limits.enforce_expansion(path.name, packed.tell(), size)
            limits.enforce(path.name, "empty rows", empty, limits.EMPTY_ROWS, "Delete them.")
            if (at := piece.find("\0")) >= 0:
                number = first + piece.count("\n", 0, at)
                raise InputError(
                    f"{path.name}, line {number} holds a NUL character, so it is not UTF-8 text. {_AS_UTF8}"
                )
            yield np.arange(first, stop), lines
            first = stop


def read_lines(path: Path) -> Iterator[Line]:
    return unbatched(read_batches(path))


def import_extra(module: str, extra: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"Reading {path.name} needs {module}. Install it: pip install 'survcore[{extra}]'") from None
