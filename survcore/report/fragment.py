"""A finished part of the page, and the templates that make and join such parts."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from survcore import significance
from survcore.report import formats
from survcore.results.files import DISCLOSED


@dataclass(frozen=True)
class Fragment:
    """One analysis, or a grid's overview. It is plain data, so that a later run can reuse it."""

    name: str
    # Escaped HTML, for four places on the page.
    summary: str
    contents: str
    body: str
    checklist: str
    methods: list[str]  # plain paragraphs, whose citations are not yet numbered
    tables: list[str]  # for the workbook
    interactive: bool
    manuscript: list[dict[str, Any]] = field(default_factory=list)  # the tables of the Word file
    terms: list[str] = field(default_factory=list)  # those that the first screen must explain


def templates(copies: Path | None = None) -> Environment:
    """`copies` is the folder of masked tables, under `disclosure`."""
    environment = Environment(
        loader=PackageLoader("survcore.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": formats.count,
        "counted": formats.counted,
        "kind": lambda item: type(item).__name__,
    }
    environment.globals["significance"] = significance
    environment.globals["table_file"] = partial(table_file, copies)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def table_file(copies: Path | None, folder: str, name: str) -> str:
    """Where the page links to for a table. A masked page never leads to an exact one."""
    if copies is None:
        return f"{folder}/{name}.tsv"
    return f"{folder}/{DISCLOSED}/{name}.tsv" if (copies / folder / f"{name}.tsv").exists() else ""
