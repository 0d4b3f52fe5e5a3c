"""Dates as people spell them. What the column does not settle, a key must."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd

from survcore.errors import InputError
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


class _Unreadable(Exception):
    """Says what is wrong with a cell, and the remedy."""


def parse_dates(cells: pd.Series, source: TableSource, place: Callable[[int], str]) -> pd.Series:
    codes, distinct = pd.factorize(cells)
    orders: list[str] = [source.date_order] if source.date_order else ["dmy", "mdy", "ymd"]
    chosen: list[dict[str, datetime]] = []

    def refuse(position: int, cause: object) -> InputError:
        return InputError(f"{place(int(np.argmax(codes == position)))}: {examples([distinct[position]])} {cause}")

    for position, cell in enumerate(distinct):
        try:
            readings = _readings(cell, source, orders)
        except _Unreadable as cause:
            raise refuse(position, cause) from None
        orders = list(readings)
        chosen.append(readings)
    for position, readings in enumerate(chosen):
        if len({readings[order] for order in orders}) > 1:
            options = " or ".join(f"{order} ({readings[order]:%Y-%m-%d})" for order in orders)
            raise refuse(position, f"is ambiguous, and no other date settles it. Set `date_order` to {options}.")
    moments = np.array([*(readings[orders[0]] for readings in chosen), None], "datetime64[us]")
    return pd.Series(moments[codes], name=cells.name)


def _readings(cell: str, source: TableSource, orders: list[str]) -> dict[str, datetime]:
    """The moment that the cell means under each order of day, month and year that can read it."""
    if (moment := _self_evident(cell, source)) is not None:
        return dict.fromkeys(orders, moment)
    day, clock = _split_clock(cell.lower()) if len(cell) <= _LONGEST else ("", timedelta())
    candidates: dict[str, dict[str, str]] = {}
    if named := next(filter(None, (pattern.fullmatch(day) for pattern in _NAMED)), None):
        months = [number for number, month in enumerate(_MONTHS, 1) if month.startswith(named["m"])]
        found = named.groupdict()
        if source.date_order == "ymd" and len(found["y"]) == 2 and day[0].isdigit():  # 20-Feb-01
            found |= {"y": found["d"], "d": found["y"]}
        candidates = {order: found | {"m": str(months[0])} for order in orders if months}
    elif numeric := _NUMERIC.fullmatch(day):
        year_first = len(numeric[1]) == 4
        candidates = {o: dict(zip("ymd" if year_first else o, numeric.groups(), strict=True)) for o in orders}
    readings = {}
    for order, parts in candidates.items():
        if len(parts["y"]) in (2, 4) and len(parts["d"]) <= 2:
            with suppress(ValueError):
                readings[order] = datetime(_year(parts["y"], source), int(parts["m"]), int(parts["d"])) + clock
    if not readings:
        order = f" in the order {' or '.join(orders)}, which the column follows" if len(orders) == 1 else ""
        raise _Unreadable(f"is not a date{order}. Write it as 2020-12-31, or list it under `missing`.")
    return readings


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
    found = _CLOCK.fullmatch(cell)
    if not found or int(found[2]) > (12 if found[5] else 23) or int(found[3]) > 59:
        return cell, timedelta()
    hour = int(found[2]) % 12 + 12 * (found[5] == "pm") if found[5] else int(found[2])
    return found[1], timedelta(hours=hour, minutes=int(found[3]), seconds=float(found[4] or 0))


def _year(digits: str, source: TableSource) -> int:
    if len(digits) == 4:
        return int(digits)
    if source.latest_year is None:
        raise _Unreadable("has a two-digit year. Set `latest_year` to the last year in which a date can lie.")
    return source.latest_year - (source.latest_year - int(digits)) % 100
