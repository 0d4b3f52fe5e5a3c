"""The tree that an expression of `include`, `where` or `derive` is parsed into."""

from collections.abc import Iterator
from dataclasses import dataclass, field

# Each function with its fewest and most arguments.
SUMMARIES = {"mean": (1, 1), "median": (1, 1), "sd": (1, 1), "quantile": (2, 2), "quantile_cut": (2, 2)}
FUNCTIONS = {
    **dict.fromkeys(("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "floor", "date", "year"), (1, 1)),
    **dict.fromkeys(("min", "max", "coalesce"), (2, 1000)),
    **dict.fromkeys(("days", "months", "years"), (2, 2)),
    "if": (3, 1000),
    "cut": (2, 3),
    **SUMMARIES,
}


@dataclass(frozen=True)
class Node:
    source: str = field(default="", compare=False, kw_only=True)  # as the user wrote it
    start: int = field(default=0, compare=False, kw_only=True)

    @property
    def parts(self) -> tuple["Node", ...]:
        members = (value if isinstance(value, tuple) else (value,) for value in vars(self).values())
        return tuple(part for member in members for part in member if isinstance(part, Node))

    @property
    def place(self) -> str:
        shown = self.source if len(self.source) <= 60 else self.source[:57] + "..."
        return f"{shown} (at character {self.start + 1})"


@dataclass(frozen=True)
class ColumnName(Node):
    name: str


@dataclass(frozen=True)
class Constant(Node):
    text: str
    is_number: bool


@dataclass(frozen=True)
class NoValue(Node):
    """The word `missing`, as a function's argument."""


@dataclass(frozen=True)
class Items(Node):
    """A list in brackets, as an argument of `cut`."""

    items: tuple[Node, ...]


@dataclass(frozen=True)
class Arithmetic(Node):
    """Worked from left to right, with a sign between each two operands."""

    operands: tuple[Node, ...]
    signs: tuple[str, ...]


@dataclass(frozen=True)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Comparison(Node):
    """A constant always stands on the right."""

    left: Node
    sign: str
    right: Node


@dataclass(frozen=True)
class Membership(Node):
    operand: Node
    values: tuple[Constant, ...]


@dataclass(frozen=True)
class IsMissing(Node):
    operand: Node


@dataclass(frozen=True)
class Logic(Node):
    word: str  # and, or, not
    tests: tuple[Node, ...]


def walk(node: Node) -> Iterator[Node]:
    yield node
    for part in node.parts:
        yield from walk(part)


def columns_of(node: Node) -> list[str]:
    return list(dict.fromkeys(part.name for part in walk(node) if isinstance(part, ColumnName)))


def learns(node: Node) -> bool:
    """Whether a row's value depends on other rows, as through a median."""
    return any(isinstance(part, Call) and part.function in SUMMARIES for part in walk(node))
