"""Opening files: lines of text, optional libraries, and their failures as messages."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from survcore.errors import InputError
from survcore.readers import limits

UNPACKERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda packed: io.BufferedReader(pa.CompressedInputStream(packed, "zstd")),
}
_ENCODING = "Set `encoding`, such as windows-1252 or utf-16, or save it as UTF-8. If it is an archive, unpack it."

Line = tuple[int, str]  # with its number


class Piece(NamedTuple):
    """Whole lines of a file. They travel together, so that a short line costs no Python step."""

    first_line: int
    height: int
    text: str  # ends with a line break

    def lines(self) -> list[str]:
        return self.text.split("\n")[:-1]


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
        encoding = "UTF-8 text" if error.encoding == "utf-8" else "text in that encoding"
        raise InputError(f"{path.name} is not {encoding}, at {near!r}. {_ENCODING}") from None
    except faults as error:
        is_bytes = len(error.args) == 1 and isinstance(error.args[0], bytes)  # as pgenlib's messages are
        cause = error.args[0].decode(errors="replace") if is_bytes else str(error)
        cause = " ".join(cause.replace(f"{path.parent}{os.sep}", "").split())[:200].rstrip(".")
        remedy = "If it is damaged, copy it again; if it is in another format, set `format`."
        raise InputError(f"{path.name} cannot be read as {kind}: {cause}. {remedy}") from None


def read_pieces(path: Path, size: int, first_line: int = 1, encoding: str | None = None) -> Iterator[Piece]:
    """The text from `first_line` on, in whole lines of about `size` characters together."""
    unpack = UNPACKERS.get(path.suffix.lower())
    longest = limits.LINE_CHARACTERS
    if encoding is None or codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    with (
        reading(path, f"{path.suffix} text" if unpack else "text", EOFError, UnicodeError, zlib.error, lzma.LZMAError),
        path.open("rb") as packed,
        io.TextIOWrapper(unpack(packed) if unpack else packed, encoding=encoding) as file,
    ):
        for _ in range(first_line - 1):
            file.readline(longest + 1)
        characters = 0
        while text := file.read(min(size, longest)):
            text += file.readline(longest + 1)
            if not text.endswith("\n"):
                text += "\n"
            # NumPy counts several times as fast as `str.count`.
            breaks = np.frombuffer(text.encode(), np.uint8) == ord("\n")
            piece = Piece(first_line, int(np.count_nonzero(breaks)), text)
            first_line += piece.height
            characters += len(text)
            last_length = len(text) - text.rfind("\n", 0, -1) - 2
            limits.enforce(f"{path.name}, line {first_line - 1}", "characters", last_length, longest, "Is it a table?")
            limits.enforce_expansion(path.name, packed.tell(), characters)
            at = text.find("\0")
            if at >= 0:
                number = piece.first_line + text.count("\n", 0, at)
                raise InputError(
                    f"{path.name}, line {number} holds a NUL character, so it is not UTF-8 text. {_ENCODING}"
                )
            yield piece


def read_lines(path: Path, encoding: str | None = None) -> Iterator[Line]:
    """Numbered lines without their ends."""
    empty = 0
    for piece in read_pieces(path, limits.BATCH_CHARACTERS, encoding=encoding):
        lines = piece.lines()
        empty += lines.count("")
        limits.enforce(path.name, "empty rows", empty, limits.EMPTY_ROWS, "Delete them.")
        yield from enumerate(lines, piece.first_line)


def import_extra(module: str, extra: str, path: Path) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"Reading {path.name} needs {module}. Install it: pip install 'survcore[{extra}]'") from None
