"""Numbers and lists as a reader expects them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import floor, inf, log10
from typing import Any

import pandas as pd

MISSING = "–"
MOST_DECIMALS = 6
SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_COARSE_SHARES = ContextVar("coarse_shares", default=False)


def count(value: float) -> str:
    return MISSING if pd.isna(value) else f"{value:,.0f}"


def counted(value: float, noun: str) -> str:
    return f"{count(value)} {noun}{'' if value == 1 else 's'}"


def number(value: float) -> str:
    if pd.isna(value):
        return MISSING
    return count(value) if 1000 <= abs(value) < 1e9 else f"{value:.3g}".replace("-", "−")


def duration(value: float, unit: str) -> str:
    """Units are named in the plural, as in "years"."""
    return f"{value:g} {unit.removesuffix('s') if value == 1 else unit}"


def ratio(value: float, decimals: int = 2) -> str:
    if value == inf:
        return "∞"
    if 0 < value < 0.1:
        return f"{value:#.{decimals}g}"
    return f"{value:.{decimals}f}" if value < 100 else number(value)


def ratio_with_interval(row: Any) -> list[str]:
    """A row's hr, ci_low and ci_high, with more decimals if the interval is narrow, as per unit of a wide scale."""
    width = row.ci_high - row.ci_low
    decimals = min(1 - floor(log10(width)), 9) if 0 < width < 0.1 else 2
    decimals = telling_decimals(decimals, (row.ci_low, row.ci_high), 1)
    return [ratio(value, decimals) for value in (row.hr, row.ci_low, row.ci_high)]


def telling_decimals(fewest: int, limits: Iterable[float], null: float) -> int:
    """Enough to see on which side of `null` each limit of an interval lies."""
    others = [limit for limit in limits if limit != null]
    enough = (each for each in range(fewest, MOST_DECIMALS) if all(round(limit, each) != null for limit in others))
    return next(enough, max(fewest, MOST_DECIMALS))


def ratio_text(row: Any) -> str:
    return MISSING if pd.isna(row.hr) else "{} ({} to {})".format(*ratio_with_interval(row))


def percent_text(value: float, low: float, high: float) -> str:
    return percent(value) if pd.isna(low) else f"{percent(value)} ({percent(low)} to {percent(high)})"


def as_code(expression: str) -> str:
    """The page sets text between backticks as code, so an expression's own would end it early."""
    return f"`{expression.replace('`', '')}`"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentences(*parts: object) -> list[str]:
    """Those of the parts that are text, so that each can be written as `condition and "sentence"`."""
    return [part for part in parts if isinstance(part, str) and part]


def paragraph(*parts: object) -> str:
    return " ".join(sentences(*parts))


@contextmanager
def coarse_shares(are_coarse: bool) -> Iterator[None]:
    """Within, a share may have only two significant digits, so that 23.0% would claim a third."""
    before = _COARSE_SHARES.set(are_coarse)
    try:
        yield
    finally:
        _COARSE_SHARES.reset(before)


def risk_ratio(value: float, decimals: int) -> str:
    """Of two shares. If they are coarse, so is it, and 3.10 would claim a third digit."""
    return f"{value:#.2g}".rstrip(".") if _COARSE_SHARES.get() and value < 100 else ratio(value, decimals)


def percent(value: float) -> str:
    if pd.isna(value):
        return MISSING
    if _COARSE_SHARES.get() and abs(round(value, 3)) >= 0.1:
        return f"{value:.0%}"
    return f"{value:.1%}"


def p_value(value: float) -> str:
    if pd.isna(value):
        return MISSING
    if value >= 0.001:
        return f"{value:#.2g}"
    if value < 1e-300:
        return "<10⁻³⁰⁰"
    mantissa, exponent = f"{value:.1e}".split("e")
    return f"{mantissa}×10{str(int(exponent)).translate(SUPERSCRIPT)}"


def p_text(value: float) -> str:
    """As a figure states it."""
    if pd.isna(value):
        return ""
    return "p\u00a0<\u00a00.001" if value < 0.001 else f"p\u00a0=\u00a0{p_value(value)}"


def unit_of(row: Any) -> str:
    """That of a row's variable or feature, if the study's labels give one."""
    unit = getattr(row, "variable_unit", "")
    return "" if pd.isna(unit) else unit


def singular(unit: str) -> str:
    """Of a word such as years, and not of a symbol such as ms."""
    return re.sub(r"(?<=^[a-z]{3})([a-z]*[^s])?s$", r"\1", unit)


def with_unit(name: str, row: Any) -> str:
    return f"{name} ({unit_of(row)})" if unit_of(row) else name


def listed(items: Iterable[object], most: int = 12) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def carriers_text(row: Any) -> str:
    return f"{counted(row.carriers, 'carrier')} with {counted(row.carrier_events, 'event')}"
