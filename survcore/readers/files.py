"""Opening files: lines of text, optional libraries, and their failures as messages."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from survcore.errors import InputError
from survcore.readers import limits

UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bgz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
NOT_UTF8 = "is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8'), or unpack it if it is an archive."


def suffix(path: Path) -> str:
    """The extension that tells the format: `.vcf` for `a.vcf.gz`."""
    return (path.with_suffix("") if path.suffix.lower() in UNPACKERS else path).suffix.lower()


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Correct `path`.")


@contextmanager
def reading(path: Path, kind: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaints about a file into one message."""
    faults: tuple[type[BaseException], ...] = (OSError, *errors)
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path.name} {NOT_UTF8}") from None
    except faults as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path.name} cannot be read as {kind}: {cause}. Is it damaged, or another format?") from None


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines, without their ends."""
    unpack = UNPACKERS.get(path.suffix.lower())
    with (
        reading(path, f"{path.suffix} text" if unpack else "text", EOFError, zlib.error, lzma.LZMAError),
        path.open("rb") as packed,
        io.TextIOWrapper(unpack(packed) if unpack else packed, encoding="utf-8-sig") as text,
    ):
        longest, size, next_check, empty = limits.LINE_CHARACTERS, 0, 0, 0
        for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
            size += len(line)
            if size > next_check:
                next_check = size + min(2**20, longest)
                limits.enforce(f"{path.name}, line {number}", "characters", len(line), longest, "Is it a table?")
                limits.enforce_expansion(path.name, packed.tell(), size)
            if line == "\n":
                empty += 1
                limits.enforce(path.name, "empty rows", empty, limits.EMPTY_ROWS, "Delete them.")
            elif "\0" in line:
                raise InputError(f"{path.name}, line {number} holds a NUL character, so the file {NOT_UTF8}")
            yield number, line.removesuffix("\n")


def import_extra(module: str, extra: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"Reading {path.name} needs {module}. Install it: pip install 'survcore[{extra}]'") from None
