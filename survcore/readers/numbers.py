"""Text cells to numbers, with the decimal mark settled by the cells themselves."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers import cells as spelling
from survcore.study.sources import Source
from survcore.study.wording import examples

_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_MISSING = frozenset(spelling.MISSING_QUANTITY)
_EVIDENCE = 5000  # cells


def marked_numbers(cells: pa.Array) -> list[str]:
    """The first cells that could be numbers and hold a point or a comma."""
    found: list[str] = []
    for start in range(0, len(cells), 10 * _EVIDENCE):
        part = cells.slice(start, 10 * _EVIDENCE)
        found += part.filter(pc.match_substring_regex(part, r"^\PL*[.,]\d"))[:_EVIDENCE].to_pylist()
        if len(found) >= _EVIDENCE:
            break
    return [spelling.numeral(cell.lstrip(" <>=≤≥")) for cell in found]


def evident_mark(numerals: Sequence[str]) -> str | None:
    """The decimal mark of most of the numerals that can be read in only one way."""
    votes = Counter(marks for marks in map(spelling.decimal_marks, numerals) if len(marks) == 1)
    return votes.most_common(1)[0][0] if votes else None


class NumberParser:
    """Reads one column, or one matrix piece by piece.

    `usual_mark` is asked only when every number is like 1.234 or 1,234. Marks are taken to group thousands only
    if a cell proves it (1,234.5) or the study file gives `decimal`: a wrong guess would be off a thousandfold.
    """

    def __init__(self, source: Source, usual_mark: Callable[[pa.Array], str | None]) -> None:
        self._decimal: str | None = source.decimal
        self._grouped = source.decimal is not None
        self._usual_mark = usual_mark
        self._untidy = False
        self._has_gaps = bool(source.missing)  # until one is met, none is looked for
        self._limit_rules = {"below_limit": source.below_limit, "above_limit": source.above_limit}
        self._missing = _MISSING | {word.strip().lower() for word in source.missing}
        self._missing_as_met = {"", "NA", *source.missing}
        self._codes = spelling.numeric_codes(source.missing)

    def parse(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The values, NaN where there is none, and the positions of cells that are neither numbers nor missing."""
        cells = pc.utf8_trim_whitespace(cells) if self._untidy else cells
        # A cast is slow to fail on many cells, so the first few are tried alone.
        self._has_gaps = self._has_gaps or pc.is_in(cells[:500], pa.array(["", "NA"], cells.type)).true_count > 0
        cells = self._without_missing(cells) if self._has_gaps else cells
        undecided = self._decimal is None and _holds_marks(cells) and not self._settle(cells)
        plain = _swap_marks(cells) if self._decimal == "," else cells
        if undecided:
            plain = pc.replace_substring(cells, ".", ",")
        try:
            values = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            if not self._has_gaps:
                self._has_gaps = True
                return self.parse(cells)
            self._untidy = True
            values = self._parse_untidy(cells, plain)
        if self._codes:
            values = np.where(np.isin(values, [code for code in self._codes if np.isfinite(code)]), np.nan, values)
        unread = np.flatnonzero(np.isinf(values))
        if len(unread):
            values = values.copy()
            values[unread] = np.nan
            unread = unread[~spelling.spelled_as(spelling.tidy(cells.take(unread)), self._missing)]
        return values, unread

    def _without_missing(self, cells: pa.Array) -> pa.Array:
        # Most cells are longer than any missing word, and need not be looked up.
        words = sorted(self._missing_as_met)
        lengths = pc.binary_length(cells).fill_null(0).to_numpy()
        short = np.flatnonzero(lengths <= max(len(word.encode()) for word in words))
        candidates = cells if len(short) == len(cells) else cells.take(short)
        found = pc.is_in(candidates, pa.array([*words, None], cells.type))
        if not found.true_count:
            return cells
        present = np.ones(cells.offset + len(cells), bool)
        present[cells.offset + short[found.to_numpy(zero_copy_only=False)]] = False
        validity = pa.py_buffer(np.packbits(present, bitorder="little"))
        return pa.Array.from_buffers(cells.type, len(cells), [validity, *cells.buffers()[1:]], offset=cells.offset)

    def _settle(self, cells: pa.Array) -> bool:
        """Choose the decimal mark by these cells. False if they need one and leave it in doubt."""
        if b"," not in _bytes(cells) and "." in map(spelling.decimal_marks, cells[:100].drop_null().to_pylist()):
            self._decimal = "."  # as in most files, so it is worth not counting votes
            return True
        numerals = [cell for cell in marked_numbers(cells) if spelling.decimal_marks(cell)]
        if not numerals:
            return True
        self._decimal = evident_mark(numerals) or self._usual_mark(cells)
        other = "," if self._decimal == "." else "."
        self._grouped = any(other in cell and spelling.decimal_marks(cell) == self._decimal for cell in numerals)
        return self._decimal is not None

    def _parse_untidy(self, cells: pa.Array, plain: pa.Array) -> np.ndarray:
        """Infinity marks a cell that could not be read."""
        plain = pc.utf8_trim_whitespace(plain)
        simple = pc.match_substring_regex(plain, f"^{spelling.PLAIN}$")
        values = pc.if_else(simple, plain, None).cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
        rest = pc.indices_nonzero(pc.invert(simple))
        odd = cells.take(rest).dictionary_encode()
        values[rest.to_numpy()] = np.array([self._read(cell) for cell in odd.dictionary.to_pylist()])[odd.indices]
        return values

    def _read(self, cell: str) -> float:
        if cell.strip().lower() in self._missing:
            self._missing_as_met.add(cell)  # keeps later pieces on the fast path
            return np.nan
        past = spelling.bound(cell)
        if past:
            return self._past_limit(*past)
        return self._number(cell)

    def _past_limit(self, key: str, text: str) -> float:
        rule = self._limit_rules[key]
        if rule is None or rule == "missing":
            return np.nan if rule else np.inf
        limit = self._number(text)
        if rule == "limit":
            return limit
        return limit / 2 if limit > 0 else np.inf

    def _number(self, cell: str) -> float:
        cell = spelling.numeral(cell)
        if self._decimal is None and re.search("[.,]", cell) and spelling.decimal_marks(cell) != ".":
            return np.inf
        if self._decimal == ",":
            cell = cell.translate(spelling.SWAP_MARKS)
        if re.fullmatch(spelling.PLAIN, cell) or (self._grouped and re.fullmatch(spelling.GROUPED, cell)):
            return float(cell.replace(",", ""))
        return np.inf


def not_a_number(place: str, cell: str, others: int = 0, remedy: str = "") -> InputError:
    marks = spelling.decimal_marks(cell)
    cell = cell.strip()
    shown = examples([cell])
    past = spelling.bound(cell)
    if past:
        cause = f"{shown} {_past_limit(*past)}"
    elif len(marks) == 2 and re.search("[.,]", cell):
        cause = f'{shown} could hold a decimal mark or a thousands mark. Set `decimal` to "." or ",".'
    elif len(marks) == 1:
        cause = f'{shown} has another decimal mark than the rest. Correct it, or set `decimal` to "." or ",".'
    else:
        kind = "finite number" if spelling.is_number(cell) else "number"
        cause = f"{shown} is not a {kind}. Correct it, or list it under `missing` if it means no value."
    more = f" At least {others:,} more cell(s) cannot be read." if others else ""
    return InputError(f"{place}: {cause}{remedy}{more}")


def _past_limit(key: str, text: str) -> str:
    side, values = ("below", "lowest") if key == "below_limit" else ("above", "highest")
    loss = f"drops the {values} values, and so biases the estimates"
    if not spelling.is_number(text):
        return (
            f"lies {side} a limit that it does not state, so `{key}` can only be missing, which {loss}. "
            f"Better, write the limit, as in {'<0.5' if side == 'below' else '>100'}."
        )
    halves = side == "below" and not re.fullmatch(r"[-−].*|[0.,]+", text)
    choices = "half (of the limit) or limit" if halves else "limit"
    unclear = " If it is set, set `decimal` too." if "," in text else ""
    return f"lies {side} a limit. Set `{key}` to {choices}. Setting it to missing {loss}.{unclear}"


def points_may_group(cells: pa.Array) -> bool:
    """Whether numbers such as 1.234 stand among many small whole ones, as counts with thousands points would."""
    cells = spelling.tidy(cells[:_EVIDENCE])
    whole = pc.match_substring_regex(cells, r"^[1-9]\d{0,2}$").true_count
    pointed = pc.match_substring_regex(cells, r"^\d+\.\d{3}$").true_count
    return min(whole, pointed) >= 3 and whole >= pointed / 10


def _bytes(cells: pa.Array) -> bytes:
    return bytes(cells.buffers()[2] or b"")


def _holds_marks(cells: pa.Array) -> bool:
    data = _bytes(cells)
    return b"." in data or b"," in data


def _swap_marks(cells: pa.Array) -> pa.Array:
    validity, offsets, _ = cells.buffers()
    swapped = pa.py_buffer(_bytes(cells).translate(_SWAP_MARKS))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset)
