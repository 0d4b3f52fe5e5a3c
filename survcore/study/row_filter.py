"""The parser of `include`. It builds a small tree of conditions; nothing in the text is ever executed."""

import re
from dataclasses import dataclass
from typing import NoReturn

from survcore.errors import InputError

MAX_LENGTH = 100_000
MAX_DEPTH = 20


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True)
class Constant:
    text: str
    is_number: bool


@dataclass(frozen=True)
class Comparison:
    column: Column
    operator: str
    other: Column | Constant


@dataclass(frozen=True)
class Membership:
    column: Column
    values: tuple[Constant, ...]


@dataclass(frozen=True)
class Missing:
    column: Column


@dataclass(frozen=True)
class Logic:
    operator: str  # and, or, not
    parts: tuple["Condition", ...]


Condition = Comparison | Membership | Missing | Logic

_TOKEN = re.compile(
    r"""(?P<number>[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
      | (?P<text>'[^']*'|"[^"]*"|‘[^‘’]*’|“[^“”]*”)
      | (?P<quoted_name>`[^`]+`)
      | (?P<name>\w[\w.]*(?::\w[\w.]*)?)
      | (?P<symbol>[<>=!]=|&&|\|\||%in%|[<>=!&|()\[\],])
      | (?P<other>\S)""",
    re.VERBOSE,
)
_WORDS = ("and", "or", "not", "in", "is")
_SYNONYMS = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "=": "==", "%in%": "in"}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def columns_of(condition: Condition) -> list[str]:
    if isinstance(condition, Logic):
        return [name for part in condition.parts for name in columns_of(part)]
    return [side.name for side in (condition.column, getattr(condition, "other", None)) if isinstance(side, Column)]


def parse_filter(text: str) -> Condition:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the filter is longer than {MAX_LENGTH:,} characters, the limit.")
    parser = _Parser(text)
    condition = parser.joined("or", 0)
    parser.expect("end", "'and', 'or' or the end")
    return condition


def _token(match: re.Match[str]) -> tuple[str, str, int]:
    """A token's kind (for a word or symbol, itself), its text and its place."""
    kind, text = str(match.lastgroup), match.group()
    if kind == "symbol" or (kind == "name" and text.lower() in _WORDS):
        kind = _SYNONYMS.get(text, text.lower())
    return kind, text, match.start()


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = [*map(_token, _TOKEN.finditer(text)), ("end", "", len(text))]
        self.position = 0

    @property
    def kind(self) -> str:
        return self.tokens[self.position][0]

    def accept(self, kind: str) -> bool:
        found = self.kind == kind
        self.position += found
        return found

    def expect(self, kind: str, wanted: str) -> None:
        if not self.accept(kind):
            self.fail(wanted)

    def fail(self, wanted: str) -> NoReturn:
        _, text, place = self.tokens[self.position]
        raise InputError(
            f"expected {wanted} at character {place + 1}, but found {repr(text[:40]) if text else 'the end'}. "
            "A filter reads like: age >= 50 and `tumour site` in ['left', 'right'] and grade is not missing."
        )

    def joined(self, word: str, depth: int) -> Condition:
        parts: list[Condition] = []
        while not parts or self.accept(word):
            parts.append(self.joined("and", depth) if word == "or" else self.single(depth))
        return parts[0] if len(parts) == 1 else Logic(word, tuple(parts))

    def single(self, depth: int) -> Condition:
        if depth > MAX_DEPTH:
            raise InputError(f"the filter is nested more than {MAX_DEPTH} deep, the limit.")
        if self.accept("not"):
            return Logic("not", (self.single(depth + 1),))
        if self.accept("("):
            inner = self.joined("or", depth + 1)
            self.expect(")", "')'")
            return inner
        left = self.operand()
        if self.kind in _MIRRORED or isinstance(left, Constant):
            return self.comparisons(left)
        about_missing = self.accept("is")
        negated = self.accept("not")
        test = self.missing(left) if about_missing else self.membership(left)
        return Logic("not", (test,)) if negated else test

    def operand(self) -> Column | Constant:
        kind, text, _ = self.tokens[self.position]
        if kind not in ("number", "text", "name", "quoted_name"):
            self.fail("a column, a number or quoted text")
        self.position += 1
        if kind == "number" or text.lower() in ("true", "false"):
            return Constant(text, kind == "number")
        return Constant(text[1:-1], False) if kind == "text" else Column(text.strip("`"))

    def comparisons(self, left: Column | Constant) -> Condition:
        """One comparison, or a chain such as 40 <= age < 70."""
        parts = []
        while (operator := self.kind) in _MIRRORED:
            self.position += 1
            right = self.operand()
            if isinstance(left, Column):
                parts.append(Comparison(left, operator, right))
            elif isinstance(right, Column):
                parts.append(Comparison(right, _MIRRORED[operator], left))
            else:
                self.position -= 1
                self.fail("a column (put a name with spaces between backticks)")
            left = right
        if not parts:
            self.fail("a comparison")
        return parts[0] if len(parts) == 1 else Logic("and", tuple(parts))

    def missing(self, column: Column) -> Missing:
        if self.tokens[self.position][1].lower() != "missing":
            self.fail("'missing'")
        self.position += 1
        return Missing(column)

    def membership(self, column: Column) -> Membership:
        self.expect("in", "a comparison, 'in' or 'is'")
        closing = ")" if self.kind == "(" else "]"
        self.expect("(" if closing == ")" else "[", "a list in brackets")
        values: list[Constant] = []
        while not values or self.accept(","):
            value = self.operand()
            if isinstance(value, Column):
                self.position -= 1
                self.fail("a number or quoted text")
            values.append(value)
        self.expect(closing, f"',' or '{closing}'")
        return Membership(column, tuple(values))
