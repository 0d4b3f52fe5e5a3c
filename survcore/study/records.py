"""The `records` section, and the codes that an endpoint looks for in them."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from survcore.study.section import Many, Text
from survcore.study.sources import TableSource

IGNORED_IN_CODES = r"[.\s]"
# A space may lie within one code, as in I21 9 or N02B E01. It parts two only where a whole one follows, as in I60 I61.
_BETWEEN_CODES = r"[,;\r\n]|(?<=[\d*])[\s/|]+(?=[A-Za-z]\d[\d*])"


class RecordJoin(TableSource):
    """A table with further columns of the records, such as each admission's date."""

    id: Many[Text] = Field(min_length=1)
    """This table's column, or columns, that tell its rows apart."""
    by: Many[Text] = []
    """The records' columns that hold the same. By default those named alike, else the person's ID."""
    summarise: dict[Text, Literal["min", "max", "first", "last"]] = {}
    """Columns that differ between rows with one ID, each with the value to take."""


class Records(TableSource):
    """A table with a row for each diagnosis, procedure or cause of death."""

    id: Text
    """The column of sample IDs, or of patient IDs."""
    code: Many[Text] = Field(min_length=1)
    """The column of codes, or several."""
    date: Many[Text] = Field(min_length=1)
    """The column of dates, recorded like the endpoint's `time`. Of several, the first that is filled in."""
    match: Literal["prefix", "exact"] | None = None
    """Whether a listed code also finds the longer ones that start with it. It does by default, but codes of digits
    alone must say."""
    case_sensitive: bool | None = None
    """Whether letter case tells codes apart, as in Read codes. By default it does not."""
    join: Many[RecordJoin] = Field([], max_length=10)
    """Tables with further columns, which the other keys can name."""

    def tables(self) -> list[TableSource]:
        return [self, *self.join]

    def conflicts(self) -> Iterator[str]:
        for joined in self.join:
            if joined.by and len(joined.by) != len(joined.id):
                yield "join.by: name a column for each one in id."


class CodeRange(NamedTuple):
    """Its ends are without points and spaces, and equal for a single code."""

    low: str
    high: str
    starred: bool  # I6* is a prefix, whatever `match` says


@lru_cache(2**16)
def code_range(code: str) -> CodeRange:
    """A dash makes a range if its two sides are alike, as in I60-I64 or I60-64. LOINC's 2345-7 is one code."""
    code = re.sub(r"\s", "", re.sub(r"\sto\s", "-", code, flags=re.IGNORECASE))
    stem = re.sub(r"(\*|%|\.-|(?<=\d)\.[xX])$", "", code)
    ends = re.split("[-–—]", stem)
    if len(ends) == 2 and re.fullmatch(r"[A-Za-z]\d\d", ends[0].partition(".")[0]) and ends[1][:1].isdigit():
        ends[1] = ends[0][0] + ends[1]  # I60-64 ends at I64
    lengths = [len(end.partition(".")[0]) for end in ends]
    is_range = len(ends) == 2 and (lengths[0] == lengths[1] or (ends[0][:1].isalpha() and min(lengths) >= 3))
    if not is_range:
        ends = [stem, stem]
    low, high = (re.sub(IGNORED_IN_CODES, "", end) for end in ends)
    if not low or not high:
        raise ValueError(f"{code!r} is no code")
    if low.upper()[: len(high)] > high.upper():
        raise ValueError(f"the range {code!r} runs backwards")
    return CodeRange(low, high, stem != code)


def _split(codes: Any) -> Any:
    """Codes may be pasted as one text."""
    if codes is None:
        return []
    items = codes if isinstance(codes, list) else [codes]
    if not all(isinstance(item, str | int | float) for item in items):
        return items
    return [code.strip() for item in items for code in re.split(_BETWEEN_CODES, str(item)) if code.strip()]


def _sound(codes: list[str]) -> list[str]:
    for code in codes:
        code_range(code)
    return list(dict.fromkeys(codes))


CodeList = Annotated[list[Text], BeforeValidator(_split, str | list[str]), AfterValidator(_sound)]


class CodeSearch(NamedTuple):
    """What one cause looks for. Causes that look for the same are found once."""

    codes: tuple[tuple[str, tuple[str, ...]], ...]  # each source of records, with its codes
    dated: bool  # whether the endpoint's times are dates
