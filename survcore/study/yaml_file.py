"""Read YAML as plain data in which every scalar is text, so that the schema alone decides types.

YAML's own typing turns `no` into false, `007` into 7 and `1:30` into 90, and its tags can name code.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from yaml import CBaseLoader, MarkedYAMLError, YAMLError, events, parse

from survcore.errors import InputError, Problems

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000  # counted with aliases expanded
_NULLS = ("", "~", "null", "Null", "NULL")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a study file.")
        text = content.decode("utf-8-sig").replace("\xa0", " ")  # no-break spaces come with text from web pages
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    try:
        return _ValueBuilder(path, parse(text, CBaseLoader)).document()
    except MarkedYAMLError as error:
        mark = error.problem_mark
        if "nesting depth" in str(error.problem):  # the parser reads ahead, and may meet its own limit before ours
            raise InputError(f"{path}, line {mark.line + 1}: nested more than {MAX_DEPTH} deep, the limit.") from None
        raise InputError(
            f"{path}, line {mark.line + 1}, column {mark.column + 1}: not valid YAML: {error.problem}. "
            "Indent with spaces, and put quotes around text that holds any of : # [ ] { } , or starts with a symbol."
        ) from None
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None


class _ValueBuilder:
    """Builds the value from the parser's events, and stops as soon as a limit is passed."""

    def __init__(self, path: Path, stream: Iterator[events.Event]) -> None:
        self.path = path
        self.stream = stream
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, number of values, height
        self.count = 0
        self.deepest = 0
        self.problems = Problems()

    def document(self) -> dict[str, Any]:
        found = []
        for event in self.stream:
            if isinstance(event, events.DocumentStartEvent):
                found.append(self._value(next(self.stream), 0))
        self.problems.raise_if_any()
        found = [document for document in found if document is not None]
        if len(found) != 1 or not isinstance(found[0], dict):
            raise InputError(f"{self.path} must be one YAML document of keys and values, such as `samples:`.")
        return found[0]

    def _at(self, event: events.Event) -> str:
        return f"{self.path}, line {event.start_mark.line + 1}"

    def _spend(self, event: events.Event, count: int, depth: int) -> None:
        """Count values at this depth against the limits."""
        self.count += count
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise InputError(f"{self._at(event)}: nested more than {MAX_DEPTH} deep, the limit.")
        if self.count > MAX_VALUES:
            raise InputError(
                f"{self._at(event)}: more than {MAX_VALUES:,} values, counting aliases; that is the limit."
            )

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"{self._at(event)}: *{event.anchor} names no anchor that ends above it.")
            value, count, height = self.anchors[event.anchor]
            self._spend(event, count, depth + height)
            return value
        if event.tag is not None:
            raise InputError(f"{self._at(event)}: the tag {event.tag} is not allowed. Quote text that starts with !.")
        before = self.count
        deepest = self.deepest
        self.deepest = 0
        self._spend(event, 1, depth)
        if isinstance(event, events.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.count - before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest)
        return value

    def _children(self) -> Iterator[events.Event]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for event in self._children():
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise InputError(f"{self._at(event)}: a key must be text. Put it in quotes.")
            if key in own:
                self.problems.add(f"{self._at(event)}: the key {key!r} repeats line {lines[key]}. Keep one of them.")
            own[key] = self._value(next(self.stream), depth)
            lines[key] = event.start_mark.line + 1
        merged = own.pop("<<", [])
        others = merged if isinstance(merged, list) else [merged]
        for other in others:
            if not isinstance(other, dict):
                raise InputError(f"{self.path}, line {lines['<<']}: << takes a mapping, or a list of them.")
            own |= {key: value for key, value in other.items() if key not in own}
        return own
