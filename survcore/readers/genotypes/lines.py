"""A text file's lines as bytes, each with an offset by which it can be found again."""

import gzip
import lzma
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.files import UNPACKERS, reading

# bgzip writes a series of small gzip blocks. An offset is a block's start, then 16 bits for the place in its text.
_BGZF_START = b"BC\x02\x00"
_BGZF_END = bytes.fromhex("1b0003000000000000000000")
_HEADER_BYTES = 18
_WITHIN_BITS = 16


def is_bgzf(path: Path) -> bool:
    with path.open("rb") as packed:
        return path.suffix.lower() in UNPACKERS and packed.read(16)[12:] == _BGZF_START


def refuse_cut_bgzf(path: Path) -> None:
    if is_bgzf(path):
        with path.open("rb") as packed:
            packed.seek(-len(_BGZF_END), 2)
            if packed.read() != _BGZF_END:
                raise InputError(f"{path.name} lacks bgzip's end marker, so it was cut short. Copy it again.")


def lines_with_offsets(path: Path) -> Iterator[tuple[int, int, bytes]]:
    """Each line's number, offset and content."""
    with _opened(path) as (packed, text):
        offset_of = _block_offsets(path) if is_bgzf(path) else int
        number = position = 0
        while line := text.readline(limits.LINE_CHARACTERS + 2):
            number += 1
            content = line.rstrip(b"\r\n")
            limits.enforce(f"{path.name}, line {number}", "characters", len(content), limits.LINE_CHARACTERS, "")
            limits.enforce_expansion(path.name, packed.tell(), position)
            yield number, offset_of(position), content
            position += len(line)


@contextmanager
def line_finder(path: Path) -> Iterator[Callable[[int, int], bytes]]:
    """Gives the line with a number and an offset. Other compression than bgzip's is good only for going forward."""
    in_blocks = is_bgzf(path)
    with _opened(path) as (packed, text):
        last_number = 0
        last_line = b""

        def find(number: int, offset: int) -> bytes:
            nonlocal text, last_number, last_line
            if number == last_number:
                return last_line
            if number != last_number + 1 and in_blocks:
                packed.seek(offset >> _WITHIN_BITS)
                text = gzip.GzipFile(fileobj=packed)
                text.read(offset % 2**_WITHIN_BITS)
            elif number != last_number + 1 and text.seekable():
                text.seek(offset)
            else:
                for _ in range(last_number + 1, number):
                    text.readline()
            last_number = number
            last_line = text.readline(limits.LINE_CHARACTERS + 2).rstrip(b"\r\n")
            return last_line

        yield find


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], Any]]:
    unpack = UNPACKERS.get(path.suffix.lower())
    with (
        reading(path, f"{path.suffix} text" if unpack else "text", EOFError, zlib.error, lzma.LZMAError),
        path.open("rb", buffering=2**16) as packed,
    ):
        yield packed, unpack(packed) if unpack else packed


def _block_offsets(path: Path) -> Callable[[int], int]:
    """From a position in the whole text to its offset. Each block states its own size and that of its text."""
    starts = [0]
    positions = [0]
    with path.open("rb", buffering=0) as packed:
        while header := packed.read(_HEADER_BYTES):
            if header[12:16] != _BGZF_START:
                raise InputError(f"{path.name} is only in part as bgzip writes it. Compress it again with bgzip.")
            starts.append(starts[-1] + int.from_bytes(header[16:], "little") + 1)
            packed.seek(starts[-1] - 4)
            positions.append(positions[-1] + int.from_bytes(packed.read(4), "little"))

    def offset_of(position: int) -> int:
        block = bisect_right(positions, position) - 1
        return (starts[block] << _WITHIN_BITS) + position - positions[block]

    return offset_of
