"""Notes and messages without their numbers, since any of these may count people."""

import re

LEFT_OUT = "A sentence with a small number is withheld."
ALL_LEFT_OUT = "Its numbers are withheld."
GAP = "…"

_SENTENCE_END = re.compile(r"(?<=[.?])\s+(?=[A-Z0-9'`])")
_NUMBER = r"(?<![\w.])\d+(?:,\d+)*(?:\.\d+)?(?:e[-+]?\d+)?"
_NOT_PEOPLE = rf"{_NUMBER} (?:coefficient|endpoint|feature|fit|fold|hit)s?\b"
_HARMLESS = rf"(?<!\w)'[^']*'(?!\w)|`[^`]*`|\b[pq] [<>≤≥] 0\.\d+|95%|\b0/1\b|{_NOT_PEOPLE}"
_COUNT_OR_LIMIT = rf"(?P<under>\b(?:under|fewer than) )?(?P<number>{_NUMBER})"
_IN_WORDS = r"\b(?:one|two|three|four|single)(?= (?:sample|subject|person|people|event|carrier|case|control|patient))"
_TOKEN = re.compile(rf"{_HARMLESS}|{_COUNT_OR_LIMIT}|(?P<word>{_IN_WORDS})", re.IGNORECASE)


def without_numbers(text: str, min_count: int) -> str:
    sentences = (_masked(sentence, min_count) for sentence in _SENTENCE_END.split(text))
    return " ".join(dict.fromkeys(sentences))


def whole_sentences(masked: str) -> str:
    """Those that lost no number. A check that passed needs no others."""
    whole = [sentence for sentence in re.split(r"(?<=[.?])\s+", masked) if GAP not in sentence and sentence != LEFT_OUT]
    return " ".join(whole) or ALL_LEFT_OUT


def _masked(sentence: str, min_count: int) -> str:
    def shown(token: re.Match[str]) -> str:
        if not token["number"]:
            return token[0]
        if not token["under"]:
            return GAP
        # "Under 60 cases" is a rule and no count, but "under 3 cases" would tell of a few.
        return token[0] if float(token["number"].replace(",", "")) > min_count else token["under"] + GAP

    # Grammar would give these away, as in "… sample has".
    if any(token["word"] or token["number"] == "1" for token in _TOKEN.finditer(sentence)):
        return LEFT_OUT
    return _TOKEN.sub(shown, sentence)
