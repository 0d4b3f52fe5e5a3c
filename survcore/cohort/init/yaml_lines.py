"""Lines of a study file that hold the user's own names, whatever characters those have."""

import os
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from survcore.cohort.init.files import InitFiles

_MOST_LISTED = 60


def quoted(text: str) -> str:
    """Text as one YAML scalar on one line, whatever it holds."""
    if re.fullmatch(r"[A-Za-z0-9_.][A-Za-z0-9_./-]*", text) and text.lower() != "null":
        return text
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return '"' + "".join(escaped) + '"'


def key_lines(key: str, value: str | None, wanted: str) -> list[str]:
    return [f"    {key}: {quoted(value)}" if value else f"    {key}:  # TODO: {wanted}"]


def path_lines(files: InitFiles, path: Path, start: str) -> Iterator[str]:
    relative = Path(os.path.relpath(path.parent.resolve() / path.name, files.study_folder.resolve()))
    yield f"{start}path: {quoted(relative.as_posix())}"
    encoding = files.encoding_of(path)
    if encoding:
        yield f"{' ' * len(start)}encoding: {quoted(encoding)}"


def where_lines(column: str, values: list[str], indent: int) -> list[str]:
    name = column if re.fullmatch(r"[A-Za-z_]\w*", column) else f"`{column}`"
    value = values[0]
    if not value.isdigit():
        value = f'"{value}"' if "'" in value else f"'{value}'"
    return [
        f"{' ' * indent}where: {quoted(f'{name} == {value}')}  # TODO: the rows to read",
        *comment_lines("Or", map(quoted, values[1:]), indent),
    ]


def comment_lines(label: str, names: Iterable[str], indent: int) -> list[str]:
    listed = list(dict.fromkeys(names))
    text = f"{label}: {', '.join(listed[:_MOST_LISTED])}"
    if len(listed) > _MOST_LISTED:
        text += ", ..."
    start = " " * indent + "# "
    return textwrap.wrap(text, 118, initial_indent=start, subsequent_indent=start + "  ") if listed else []
