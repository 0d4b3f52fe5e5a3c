"""Notes and messages without their numbers, since any of these may count people."""

import re

LEFT_OUT = "A sentence with a small number is withheld."

_SENTENCE_END = re.compile(r"(?<=[.?])\s+(?=[A-Z0-9'`])")
_HARMLESS = r"(?<!\w)'[^']*'(?!\w)|`[^`]*`|\b[pq] [<>≤≥] 0\.\d+|95%|\b0/1\b"
_NUMBER = r"(?<![\w.])\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?"
_IN_WORDS = r"\b(?:one|two|three|four|single)(?= (?:sample|subject|person|people|event|carrier|case|control|patient))"
_TOKEN = re.compile(rf"{_HARMLESS}|(?P<number>{_NUMBER})|(?P<word>{_IN_WORDS})", re.IGNORECASE)


def without_numbers(text: str) -> str:
    sentences = map(_masked, _SENTENCE_END.split(text))
    return " ".join(dict.fromkeys(sentences))


def _masked(sentence: str) -> str:
    # Grammar would give these away, as in "… sample has".
    if any(token["word"] or token["number"] == "1" for token in _TOKEN.finditer(sentence)):
        return LEFT_OUT
    return _TOKEN.sub(lambda token: "…" if token["number"] else token[0], sentence)
