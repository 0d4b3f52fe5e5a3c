"""Pieces of the messages about a study and its files."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

_WHOLE = re.compile(r"(-?\d+)(?!,000$)[.,]0+")  # but 1,000 may be a thousand


def examples(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, quoted, and how many more there are."""
    values = list(values)
    shown = ", ".join(repr(text if len(text) <= 80 else text[:77] + "...") for text in map(str, values[:limit]))
    return shown + (f" and {len(values) - limit:,} more" if len(values) > limit else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name or, failing that, the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    close = get_close_matches(name[:200].casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {examples(by_folded.values(), 20)}." if by_folded else "There are none."


@lru_cache(2**14)
def spelling(value: str) -> str:
    """What two spellings of one code share. Case, spacing, width and a closing point are ignored, and 1.0 is 1."""
    folded = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    whole = _WHOLE.fullmatch(folded)
    return whole[1] if whole else folded.removesuffix(".") or folded
