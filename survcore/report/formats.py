"""Numbers and lists as a reader expects them."""

from collections.abc import Iterable
from math import isfinite

import pandas as pd

MISSING = "–"
SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def count(value: float) -> str:
    return MISSING if pd.isna(value) else f"{value:,.0f}"


def counted(value: float, noun: str) -> str:
    return f"{count(value)} {noun}{'' if value == 1 else 's'}"


def number(value: float) -> str:
    if pd.isna(value):
        return MISSING
    return count(value) if 1000 <= abs(value) < 1e9 else f"{value:.3g}".replace("-", "−")


def ratio(value: float) -> str:
    if pd.isna(value) or not isfinite(value):
        return MISSING if pd.isna(value) else "∞"
    # A ratio per unit of a wide scale lies very near one.
    return f"{value:.{4 if 0 < abs(value - 1) < 0.001 else 2}f}" if 0.1 <= value < 100 else number(value)


def percent(value: float) -> str:
    return MISSING if pd.isna(value) else f"{value:.1%}"


def p_value(value: float) -> str:
    if pd.isna(value):
        return MISSING
    if value >= 0.001:
        return f"{value:#.2g}"
    if value < 1e-300:
        return "<10⁻³⁰⁰"
    mantissa, exponent = f"{value:.1e}".split("e")
    return f"{mantissa}×10{str(int(exponent)).translate(SUPERSCRIPT)}"


def listed(items: Iterable[object], most: int = 12) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
