"""Whatever the page shortens, it says so."""

from collections.abc import Sized


def cut_note(items: Sized, most: int, what: str = "rows") -> str:
    """The sentence to go with the first `most` of these items; empty if that is all of them."""
    return f"Only the first {most:,} of {len(items):,} {what} are shown." if len(items) > most else ""
