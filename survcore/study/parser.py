"""The parser of expressions. It only builds a tree: nothing in the text is ever executed."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, NamedTuple, NoReturn, TypeVar

from pydantic import AfterValidator

from survcore.errors import InputError
from survcore.study.expression import (
    FUNCTIONS,
    Arithmetic,
    Call,
    ColumnName,
    Comparison,
    Constant,
    IsMissing,
    Items,
    Logic,
    Membership,
    Node,
    NoValue,
)
from survcore.study.section import WITHHELD, Text
from survcore.study.wording import suggestion

MAX_LENGTH = 100_000
MAX_DEPTH = 20
MOST_GROUPS = 100
N = TypeVar("N", bound=Node)

_TOKEN = re.compile(
    r"""(?P<bare_date>[0-9]{4}[-/][0-9][0-9]?[-/][0-9][0-9]?(?![\w.])|[0-9][0-9]?/[0-9][0-9]?/[0-9]{4}(?![\w.]))
      | (?P<number>(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
      | (?P<text>'[^']*'|"[^"]*"|‘[^‘’]*’|“[^“”]*”)
      | (?P<quoted_name>`[^`]+`)
      | (?P<name>\w[\w.]*(?::\w[\w.]*)?)
      | (?P<symbol>[<>=!]=|&&|\|\||\*\*|%in%|[-<>=!&|()\[\],+*/^−≤≥])
      | (?P<other>\S)""",
    re.VERBOSE,
)
_WORDS = ("and", "or", "not", "in", "is")
_SYNONYMS = {
    **{"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "%in%": "in"},
    **{"=": "==", "≤": "<=", "≥": ">=", "**": "^", "−": "-"},
}
_FUNCTION_SYNONYMS = {"ifelse": "if", "if_else": "if", "pmin": "min", "pmax": "max", "ln": "log"}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


@lru_cache(1024)
def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the expression is longer than {MAX_LENGTH:,} characters, the limit.")
    parser = _Parser(text)
    tree = parser.expression()
    parser.expect("end", "an operator, 'and', 'or' or the end")
    return tree


def _parses(text: str) -> str:
    if text == WITHHELD:
        raise ValueError("a bundle withheld it. Add the file of filters that came with the inputs")
    parse(text)
    return text


Expression = Annotated[Text, AfterValidator(_parses)]


class _Token(NamedTuple):
    kind: str  # for a word or a symbol, itself
    text: str
    start: int


def _token(match: re.Match[str]) -> _Token:
    kind = str(match.lastgroup)
    text = match.group()
    if kind == "symbol" or (kind == "name" and text.lower() in _WORDS):
        kind = _SYNONYMS.get(text, text.lower())
    return _Token(kind, text, match.start())


class _Parser:
    """Each method reads one level of the grammar, from the loosest binding to the tightest."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [*map(_token, _TOKEN.finditer(text)), _Token("end", "", len(text))]
        self.position = 0
        self.depth = 0

    @property
    def token(self) -> _Token:
        return self.tokens[self.position]

    def take(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, kind: str) -> bool:
        found = self.token.kind == kind
        if found:
            self.position += 1
        return found

    def expect(self, kind: str, wanted: str) -> None:
        if not self.accept(kind):
            self.fail(wanted)

    def fail(self, wanted: str) -> NoReturn:
        found = repr(self.token.text[:40]) if self.token.text else "the end"
        raise InputError(
            f"expected {wanted} at character {self.token.start + 1}, but found {found}. "
            "An expression reads like: log(wbc) > 2 and `tumour site` in ['left', 'right'] and grade is not missing."
        )

    def placed(self, node: N, start: int) -> N:
        """The node with its text, which runs from `start` to the last token taken."""
        last = self.tokens[self.position - 1]
        return replace(node, source=self.text[start : last.start + len(last.text)], start=start)

    def nested(self, read: Callable[[], Node]) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(f"at character {self.token.start + 1} it is nested more than {MAX_DEPTH} deep, the limit.")
        node = read()
        self.depth -= 1
        return node

    def expression(self) -> Node:
        return self.joined("or", lambda: self.joined("and", self.negation))

    def joined(self, word: str, read: Callable[[], Node]) -> Node:
        start = self.token.start
        tests = [read()]
        while self.accept(word):
            tests.append(read())
        return tests[0] if len(tests) == 1 else self.placed(Logic(word, tuple(tests)), start)

    def negation(self) -> Node:
        start = self.token.start
        if self.accept("not"):
            return self.placed(Logic("not", (self.nested(self.negation),)), start)
        return self.test()

    def test(self) -> Node:
        start = self.token.start
        operand = self.sum()
        if self.token.kind in _MIRRORED:
            return self.comparisons(operand, start)
        if self.token.kind not in ("is", "not", "in"):
            return operand
        _refuse_constant(operand)
        about_missing = self.accept("is")
        negated = self.accept("not")
        test = self.placed(self.missing(operand) if about_missing else self.membership(operand), start)
        return self.placed(Logic("not", (test,)), start) if negated else test

    def comparisons(self, left: Node, start: int) -> Node:
        """One comparison, or a chain such as 40 <= age < 70."""
        tests = []
        while self.token.kind in _MIRRORED:
            sign = self.take().kind
            right = self.sum()
            if isinstance(right, Constant):
                _refuse_constant(left)
            if isinstance(left, Constant):
                test = Comparison(right, _MIRRORED[sign], left)
            else:
                test = Comparison(left, sign, right)
            tests.append(self.placed(test, left.start))
            left = right
        return tests[0] if len(tests) == 1 else self.placed(Logic("and", tuple(tests)), start)

    def missing(self, operand: Node) -> Node:
        if self.token.text.lower() != "missing":
            self.fail("'missing'")
        self.take()
        return IsMissing(operand)

    def membership(self, operand: Node) -> Node:
        self.expect("in", "'in'")
        closing = ")" if self.token.kind == "(" else "]"
        self.expect("(" if closing == ")" else "[", "a list in brackets")
        return Membership(operand, self.listed(self.constant, closing))

    def constant(self) -> Constant:
        position = self.position
        value = self.signed()
        if not isinstance(value, Constant):
            self.position = position
            self.fail("a number or quoted text")
        return value

    def listed(self, read: Callable[[], N], closing: str) -> tuple[N, ...]:
        items = [read()]
        while self.accept(","):
            items.append(read())
        self.expect(closing, f"',' or '{closing}'")
        return tuple(items)

    def sum(self) -> Node:
        return self.chain(("+", "-"), lambda: self.chain(("*", "/"), self.signed))

    def chain(self, kinds: tuple[str, ...], read: Callable[[], Node]) -> Node:
        start = self.token.start
        operands = [read()]
        signs = []
        while self.token.kind in kinds:
            signs.append(self.take().kind)
            operands.append(read())
        return self.placed(Arithmetic(tuple(operands), tuple(signs)), start) if signs else operands[0]

    def signed(self) -> Node:
        if self.token.kind not in ("+", "-"):
            return self.power()
        sign = self.take()
        is_literal = self.token.kind == "number" and self.tokens[self.position + 1].kind != "^"
        if is_literal:
            return self.placed(Constant(sign.kind.strip("+") + self.number(), True), sign.start)
        return self.placed(Arithmetic((Constant("0", True), self.nested(self.signed)), (sign.kind,)), sign.start)

    def power(self) -> Node:
        start = self.token.start
        base = self.atom()
        if not self.accept("^"):
            return base
        return self.placed(Arithmetic((base, self.nested(self.signed)), ("^",)), start)

    def number(self) -> str:
        if math.isinf(float(self.token.text)):
            self.fail("a smaller number")
        return self.take().text

    def atom(self) -> Node:
        kind, text, start = self.token
        if self.accept("("):
            inner = self.nested(self.expression)
            self.expect(")", "')'")
            return inner
        if kind == "number":
            return self.placed(Constant(self.number(), True), start)
        if kind == "bare_date":
            self.fail("a date in quotes, such as '2020-12-31',")
        if kind not in ("text", "name", "quoted_name"):
            self.fail("a column, a number or quoted text")
        self.take()
        if kind == "name" and self.accept("("):
            return self.call(text, start)
        if kind == "text":
            return self.placed(Constant(text[1:-1], False), start)
        is_truth = text.lower() in ("true", "false")
        return self.placed(Constant(text, False) if is_truth else ColumnName(text.strip("`")), start)

    def call(self, name: str, start: int) -> Node:
        function = _FUNCTION_SYNONYMS.get(name.lower(), name.lower())
        if function not in FUNCTIONS:
            raise InputError(
                f"{name[:40]!r} at character {start + 1} is no function. {suggestion(name, FUNCTIONS)} "
                "A column whose name holds brackets goes between backticks."
            )
        call = self.placed(Call(function, self.listed(lambda: self.nested(self.argument), ")")), start)
        problem = _wrong_arguments(call)
        if problem:
            raise InputError(f"{call.place} {problem}.")
        return call

    def argument(self) -> Node:
        start = self.token.start
        if self.accept("["):
            return self.placed(Items(self.listed(self.sum, "]")), start)
        if self.token.text.lower() == "missing" and self.tokens[self.position + 1].kind in (",", ")"):
            self.take()
            return self.placed(NoValue(), start)
        return self.expression()


def _refuse_constant(operand: Node) -> None:
    if isinstance(operand, Constant):
        raise InputError(f"{operand.place} is a constant, not a column. Put a name with spaces between backticks.")


def _number(node: Node) -> float:
    return float(node.text) if isinstance(node, Constant) and node.is_number else math.nan


def _wrong_arguments(call: Call) -> str | None:
    arguments = call.arguments
    fewest, most = FUNCTIONS[call.function]
    if call.function == "if" and (len(arguments) < fewest or len(arguments) % 2 == 0):
        return "needs a value after each test, and then one for the rest, as in if(age < 60, 'young', 'old')"
    if not fewest <= len(arguments) <= most:
        wanted = str(fewest) if fewest == most else f"{fewest} to {most}"
        return f"needs {wanted} argument(s), and has {len(arguments)}"
    if call.function == "cut":
        return _wrong_cuts(*arguments)
    if any(isinstance(argument, Items) for argument in arguments):
        return "takes no list in brackets"
    if call.function == "quantile" and not 0 <= _number(arguments[1]) <= 1:
        return "needs a share from 0 to 1, as in quantile(age, 0.75)"
    if call.function == "quantile_cut" and _number(arguments[1]) not in range(2, MOST_GROUPS + 1):
        return f"needs a number of groups from 2 to {MOST_GROUPS}, as in quantile_cut(age, 4)"
    return None


def _wrong_cuts(value: Node, cuts: Node, labels: Node | None = None) -> str | None:
    if isinstance(value, Items) or not isinstance(cuts, Items) or len(cuts.items) >= MOST_GROUPS:
        return f"needs a value and a list of under {MOST_GROUPS} cut-points, as in cut(age, [40, 60])"
    if any(_number(low) >= _number(high) or low == high for low, high in pairwise(cuts.items)):
        return "needs its cut-points in rising order"
    if labels is None:
        return None
    given = labels.items if isinstance(labels, Items) else ()
    distinct = {label.text for label in given if isinstance(label, Constant) and label.text.strip()}
    if not len(distinct) == len(given) == len(cuts.items) + 1:
        return f"needs {len(cuts.items) + 1} different labels, as in cut(age, [60], ['young', 'old'])"
    return None
