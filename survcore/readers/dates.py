"""Dates as people spell them. What the column does not settle, a key must."""

import re
from calendar import monthrange
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers.cells import MISSING_QUANTITY
from survcore.study.sources import TableSource
from survcore.study.wording import examples

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_LONGEST = 60  # characters
_JOIN = r"[-/., ]+"
_NUMERIC = re.compile(rf"(\d{{1,4}}){_JOIN}(\d\d?){_JOIN}(\d{{1,4}})")
_NAMED = (
    re.compile(r"(?P<d>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<m>[a-z]{3,9})[-/., ]*(?P<y>\d{4}|\d\d)"),
    re.compile(rf"(?P<m>[a-z]{{3,9}})[-/. ]*(?P<d>\d\d?)(?:st|nd|rd|th)?{_JOIN}(?P<y>\d{{4}}|\d\d)"),
    re.compile(rf"(?P<y>\d{{4}}){_JOIN}(?P<m>[a-z]{{3,9}}){_JOIN}(?P<d>\d\d?)"),
)
_CLOCK = re.compile(r"(.+?)[ t:,]+(\d\d?):(\d\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?(?: ?utc)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T].*)?|(?:19|20)\d{6}")
_ISO_DAY = r"^[1-9]\d{3}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?)?$"
_NOT_KNOWN = r"(?:00|99|un[k]?n?|uk|nk|uu|xxx?|\?\?\??|--)"
_MONTH = rf"(?P<m>{_NOT_KNOWN}|\d\d?|[a-z]{{3,9}})"
_YEAR = r"(?P<y>(?:1[89]|2[01])\d\d)"
_PARTIAL = (
    re.compile(rf"{_YEAR}(?:[-/ ]{_MONTH}(?:[-/ ]{_NOT_KNOWN})?)?"),  # 2008, 2008-06, 2008-06-UN
    re.compile(rf"(?:{_NOT_KNOWN}[-/. ]?)?{_MONTH}[-/., ]*(?<!\d){_YEAR}"),  # 06/2008, Jun 2008, UN-JUN-2008
    re.compile(rf"{_MONTH}[-/. ]{_NOT_KNOWN}[-/. ]{_YEAR}"),  # 06/UN/2008
    re.compile(rf"{_YEAR}-(?P<m>\d\d)--"),  # CDISC writes a dash for what is not known: 2008-06--
    re.compile(rf"{_YEAR}-(?P<m>)--(?:-|\d\d)"),  # and 2008---15
)


class _Unreadable(Exception):
    """Says what is wrong with a cell, and the remedy."""


def is_date(cell: str) -> bool:
    """Whether the cell is spelled like a date, and unlike a number."""
    day = _split_clock(cell.lower())[0] if len(cell) <= _LONGEST else ""
    if re.fullmatch(r"\d*\.?\d*", day):
        return False
    named = next(filter(None, (pattern.fullmatch(day) for pattern in _NAMED)), None)
    return bool(_ISO.fullmatch(cell) or _NUMERIC.fullmatch(day) or (named and _month(named["m"])) or _period(day))


def look_like_dates(text: pd.Series) -> bool:
    """Whether most of the first cells are dates. Among them, a year may stand alone."""
    first = text.head(10_000).dropna() if text.head(10_000).count() >= 100 else text.dropna()
    cells = [cell for cell in first.head(100) if not re.fullmatch(_YEAR, cell) and cell.lower() not in MISSING_QUANTITY]
    return sum(map(is_date, cells)) > len(cells) / 2


def parse_dates(
    cells: pa.Array, source: TableSource, place: Callable[[int], str], others: pa.Array
) -> tuple[np.ndarray, np.ndarray]:
    """The moment of each of these distinct cells, and whether it was only a month or a year.

    The `others` of the column are not read, but may settle the order of day and month.
    """
    moments = np.full(len(cells), None, "datetime64[us]")
    with suppress(pa.ArrowInvalid):  # a day such as 30 February, which is named below
        plain = pc.if_else(pc.match_substring_regex(cells, _ISO_DAY), cells, None)
        moments = plain.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False, writable=True)
    rest = np.flatnonzero(np.isnat(moments) & cells.is_valid().to_numpy(zero_copy_only=False))
    texts = cells.take(rest).to_pylist()
    moments[rest] = _parse_any(texts, source, lambda position: place(rest[position]), others)
    partial = np.zeros(len(cells), bool)
    if source.partial_dates:
        partial[rest] = [bool(_partial(text, source)) for text in texts]
    return moments, partial


def _parse_any(distinct: list[str], source: TableSource, place: Callable[[int], str], others: pa.Array) -> np.ndarray:
    orders: list[str] = [source.date_order] if source.date_order else ["dmy", "mdy", "ymd"]
    chosen: list[dict[str, datetime]] = []

    def refuse(position: int, cause: object) -> InputError:
        return InputError(f"{place(position)}: {examples([distinct[position]])} {cause}")

    for position, cell in enumerate(distinct):
        try:
            readings = _readings(cell, source, orders)
        except _Unreadable as cause:
            raise refuse(position, cause) from None
        orders = list(readings)
        chosen.append(readings)
    if any(len({readings[order] for order in orders}) > 1 for readings in chosen):
        for cell in others.to_pylist():
            with suppress(_Unreadable):
                orders = list(_readings(cell, source, orders))
    for position, readings in enumerate(chosen):
        if len({readings[order] for order in orders}) > 1:
            options = " or ".join(f"{order} ({readings[order]:%Y-%m-%d})" for order in orders)
            raise refuse(position, f"is ambiguous, and no other date settles it. Set `date_order` to {options}.")
    return np.array([readings[orders[0]] for readings in chosen], "datetime64[us]")


def _readings(cell: str, source: TableSource, orders: list[str]) -> dict[str, datetime]:
    """The moment that the cell means under each order of day, month and year that can read it."""
    moment = _partial(cell, source) or _self_evident(cell, source)
    if moment is not None:
        return dict.fromkeys(orders, moment)
    day, clock = _split_clock(cell.lower()) if len(cell) <= _LONGEST else ("", timedelta())
    candidates: dict[str, dict[str, str]] = {}
    named = next(filter(None, (pattern.fullmatch(day) for pattern in _NAMED)), None)
    numeric = _NUMERIC.fullmatch(day)
    if named:
        month = _month(named["m"])
        found = named.groupdict()
        if source.date_order == "ymd" and len(found["y"]) == 2 and day[0].isdigit():  # 20-Feb-01
            found |= {"y": found["d"], "d": found["y"]}
        candidates = {order: found | {"m": str(month)} for order in orders if month}
    elif numeric:
        year_first = len(numeric[1]) == 4
        for order in orders:
            candidates[order] = dict(zip("ymd" if year_first else order, numeric.groups(), strict=True))
    readings = {}
    for order, parts in candidates.items():
        if len(parts["y"]) in (2, 4) and len(parts["d"]) <= 2:
            with suppress(ValueError):
                readings[order] = datetime(_year(parts["y"], source), int(parts["m"]), int(parts["d"])) + clock
    if not readings:
        order = f" in the order {' or '.join(orders)}, which the column follows" if len(orders) == 1 else ""
        raise _Unreadable(f"is not a date{order}. Write it as 2020-12-31, or list it under `missing`.")
    return readings


def _month(name: str) -> int | None:
    if name.isdigit():
        return int(name) if 1 <= int(name) <= 12 else None
    return next((number for number, month in enumerate(_MONTHS, 1) if month.startswith(name)), None)


def _period(cell: str) -> tuple[int, int | None] | None:
    """The year and any month of a date that lacks its day."""
    for found in filter(None, (pattern.fullmatch(cell.lower()) for pattern in _PARTIAL)):
        if not found["m"] or re.fullmatch(_NOT_KNOWN, found["m"]):
            return int(found["y"]), None
        month = _month(found["m"])
        if month:
            return int(found["y"]), month
    return None


def _partial(cell: str, source: TableSource) -> datetime | None:
    counts_days = source.date_origin and cell.isdigit()
    period = None if counts_days or len(cell) > _LONGEST else _period(cell)
    if period is None:
        return None
    if source.partial_dates is None:
        count = ", or `date_origin` if it counts days" if cell.isdigit() else ""
        raise _Unreadable(f"lacks the day. Set `partial_dates` to first, middle or last{count}.")
    year, month = period
    if source.partial_dates == "first":
        return datetime(year, month or 1, 1)
    if source.partial_dates == "middle":
        return datetime(year, month, 15) if month else datetime(year, 7, 1)
    return datetime(year, month or 12, monthrange(year, month or 12)[1])


def _self_evident(cell: str, source: TableSource) -> datetime | None:
    """An ISO 8601 date, or a count of days."""
    if _ISO.fullmatch(cell):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(cell)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    if re.fullmatch(r"-?\d{1,5}(?:[.,]\d+)?", cell):
        if source.date_origin is None:
            raise _Unreadable(
                "is a number, not a date. If it counts days, set `date_origin` "
                "(Excel: 1899-12-30; SAS and Stata: 1960-01-01; R: 1970-01-01)."
            )
        with suppress(OverflowError):
            return datetime.combine(source.date_origin, time()) + timedelta(days=float(cell.replace(",", ".")))
    return None


def _split_clock(cell: str) -> tuple[str, timedelta]:
    """The cell without its time of day, and that time."""
    found = _CLOCK.fullmatch(cell)
    if not found:
        return cell, timedelta()
    day, hours, minutes, seconds, half_of_day = found.groups()
    hour = int(hours)
    if hour > (12 if half_of_day else 23) or int(minutes) > 59:
        return cell, timedelta()
    if half_of_day:
        hour = hour % 12 + (12 if half_of_day == "pm" else 0)
    return day, timedelta(hours=hour, minutes=int(minutes), seconds=float(seconds or 0))


def _year(digits: str, source: TableSource) -> int:
    if len(digits) == 4:
        return int(digits)
    if source.latest_year is None:
        raise _Unreadable("has a two-digit year. Set `latest_year` to the last year in which a date can lie.")
    return source.latest_year - (source.latest_year - int(digits)) % 100
