"""Pieces of the messages about a study."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


def examples(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, quoted."""
    first = [repr(str(value)[:80]) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name or, failing that, the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if close := get_close_matches(name[:200].casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {examples(by_folded.values(), 20)}." if by_folded else "There are none."


def spelling(value: str) -> str:
    """What two spellings of one code share: case and spacing are ignored, and 1.0 is 1."""
    folded = " ".join(value.casefold().split())
    whole, _, fraction = folded.replace(",", ".").partition(".")
    return whole if whole.lstrip("-").isdigit() and fraction and not fraction.strip("0") else folded
