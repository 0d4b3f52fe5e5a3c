"""Fits text into figures by its measured width. Lengths are in inches, and sizes in points."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import cache

from matplotlib.font_manager import FontProperties, findfont, get_font

SMALL = 8.0
SMALLEST = 7.0
LONGEST = 200  # characters; only a name from the user's files is ever longer
NO_BREAK = "\u00a0"
SLACK = 1.05  # for hinting, and for the capitals that are wider in a PDF's Helvetica
# Where a line may break, the best places first: after a space, after a joining mark but a minus sign, anywhere.
_BREAKS = tuple(map(re.compile, ("(?<= )", r"(?<=[_/;|])|(?<=\w-)", "")))
# Puts the study's own nouns into a text. It must act before the text is measured.
OWN_WORDS: ContextVar[Callable[[str], str]] = ContextVar("own_words", default=str)


@cache
def _advance(character: str, bold: bool) -> float:
    """As a share of the font's size."""
    font = get_font(findfont(FontProperties(family=["DejaVu Sans"], weight="bold" if bold else "normal")))
    if not font.get_char_index(ord(character)):
        return 1.2
    font.set_size(100, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / 100


def text_width(text: str, size: float = SMALL, *, bold: bool = False) -> float:
    widest = max(sum(_advance(character, bold) for character in line) for line in text.split("\n"))
    return SLACK * widest * size / 72


def widest(texts: Iterable[str], size: float = SMALL) -> float:
    return max((text_width(text, size) for text in texts), default=0)


def text_height(text: str, size: float = SMALL) -> float:
    return (text.count("\n") + 1) * 1.3 * size / 72 if text else 0


def label_text(text: str, longest: int = LONGEST) -> str:
    """Free of the control characters that XML forbids. Names often differ only in their ends, so the middle is cut."""
    text = "".join(each if each.isprintable() or each == NO_BREAK else " " for each in OWN_WORDS.get()(text))
    tail = (longest - 1) // 2
    return text if len(text) <= longest else f"{text[: longest - 1 - tail]}…{text[len(text) - tail :]}"


def distinct_labels(names: Iterable[str], longest: int = LONGEST) -> list[str]:
    """Different names that cutting would make equal are numbered."""
    names = list(map(str, names))
    labels = {name: label_text(name, longest) for name in names}
    shared = Counter(labels.values())
    seen = Counter[str]()
    for name, label in labels.items():
        if shared[label] > 1:
            seen[label] += 1
            labels[name] = f"{label_text(name, longest - 4)} [{seen.total()}]"
    return [labels[name] for name in names]


def wrapped(text: str, width: float, size: float = SMALL, *, bold: bool = False) -> str:
    """In lines no wider than `width`."""

    def fits(line: str) -> bool:
        return text_width(line.rstrip(), size, bold=bold) <= width

    pieces = [label_text(text, 3 * LONGEST)]
    for places in _BREAKS:
        pieces = [part for piece in pieces for part in ([piece] if fits(piece) else places.split(piece))]
    lines = [""]
    for piece in pieces:
        if lines[-1] and not fits(lines[-1] + piece):
            lines.append("")
        lines[-1] += piece
    return "\n".join(line.strip() for line in lines).replace(NO_BREAK, " ")


def wrapped_labels(names: Iterable[str], width: float, size: float = SMALL) -> list[str]:
    return [wrapped(label, width, size) for label in distinct_labels(names)]
