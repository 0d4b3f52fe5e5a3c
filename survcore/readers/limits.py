"""Sizes past which a file is refused, and the size of the pieces in which it is read."""

from survcore.errors import InputError

LINE_CHARACTERS = 64 * 2**20
COLUMNS = 2_000_000
SAMPLES = 5_000_000
FILES = 100_000  # of one assay
EMPTY_ROWS = 2_000_000  # a spreadsheet may export all of its 1,048,576
TABLE_COLUMNS = 100_000
TABLE_CELLS = 100_000_000
TEXT_BYTES = 2**29  # of the cells held in memory as text
SHEET_CELLS = 10_000_000
WORKBOOK_BYTES = 2**29
EXPANSION = 700  # deflate reaches 1,032 on one repeated byte
EXPANSION_FROM_BYTES = 2**22  # a small file may compress as well as it likes

BLOCK_CELLS = 2**21
BATCH_CHARACTERS = 2**18


def enforce(place: str, what: str, size: float, limit: int, remedy: str) -> None:
    if size > limit:
        raise InputError(f"{place} passes the limit of {limit:,} {what}. {remedy}")


def enforce_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > EXPANSION_FROM_BYTES:
        enforce(name, "times its compressed size", unpacked / packed, EXPANSION, "If it is genuine, unpack it first.")


def per_block(length: int) -> int:
    """How many rows or columns of this length make a block."""
    return max(1, BLOCK_CELLS // max(1, length))
