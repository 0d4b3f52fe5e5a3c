"""The schema as the manual's tables of keys.

`python -m survcore.study.reference docs/study-file.md` refreshes the tables.
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from survcore.study.analyses import Analysis
from survcore.study.assays import AssayFile, DerivedAssay
from survcore.study.faults import kind_of, models_in
from survcore.study.schema import Study
from survcore.study.sources import Source, TableSource
from survcore.study.terms import Terms

MARKER = "<!-- Generated from the schema: python -m survcore.study.reference docs/study-file.md -->\n"
Titles = dict[type[BaseModel], str]
# Keys that several sections take are listed once, under these titles.
_SHARED: Titles = {
    Analysis: "Any analysis",
    Terms: "Any model of terms",
    Source: "Any file",
    TableSource: "Any table",
    AssayFile: "Any assay file",
    DerivedAssay: "A derived assay",
}
_UNLISTED = ("kind", "grids", "further_paths")  # a title gives the first, and loading fills in the others


def key_tables() -> str:
    titles: Titles = {}
    for name, field in Study.model_fields.items():
        for model in models_in(field.annotation):
            kind = kind_of(model)
            titles |= {base: _SHARED[base] for base in reversed(model.__mro__) if kind and base in _SHARED}
            titles[model] = f"`kind: {kind}`" if kind else f"`{_key(name, field)}`"
    titles |= _SHARED
    return "\n".join(_table(model, titles) for model in titles)


def _table(model: type[BaseModel], titles: Titles) -> str:
    lead = " ".join(filter(None, [_sentences(model.__doc__), _also(model.__mro__[1:], titles)]))
    head = [f"### {titles[model]}", "", lead, "", "| key | default | meaning |", "|---|---|---|"]
    return "\n".join([*head, *_rows(model, "", titles, {}), ""])


def _rows(model: type[BaseModel], prefix: str, titles: Titles, listed: Titles) -> Iterator[str]:
    """The keys that a section adds to those of its base, or changes. Those of inner sections follow their own key."""
    base = next((base for base in model.__mro__[1:] if base in titles), None)
    for name, field in model.model_fields.items():
        inherited = base.model_fields.get(name) if base else None
        if name in _UNLISTED or (inherited and _row(name, inherited) == _row(name, field)):
            continue
        key = prefix + _key(name, field)
        inner = next(models_in(field.annotation), None)
        if inner is None:
            yield _row(prefix + name, field)
        elif inner in listed:
            yield _row(key, field, f"See `{listed[inner]}`.")
        else:
            listed[inner] = key
            yield _row(key, field, _also(inner.__mro__, titles))
            yield from () if inner in titles else _rows(inner, f"{key}.", titles, listed)


def _key(name: str, field: FieldInfo) -> str:
    return f"{name}.NAME" if get_origin(field.annotation) is dict else name


def _also(bases: Iterable[type], titles: Titles) -> str:
    """A link to the nearest base, whose own section links to the next."""
    for title in (titles[base] for base in bases if base in titles):
        anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        return f"See also [{title[0].lower()}{title[1:]}](#{anchor})."
    return ""


def _sentences(text: str | None) -> str:
    return " ".join((text or "").split())


def _choices(annotation: Any) -> Iterator[str]:
    if get_origin(annotation) is Literal:
        yield from (choice for choice in get_args(annotation) if choice.strip())
    elif get_origin(annotation) is not dict:
        for argument in get_args(annotation):
            yield from _choices(argument)


def _row(key: str, field: FieldInfo, more: str = "") -> str:
    if field.is_required():
        default = "required"
    elif field.default in (None, "", [], {}) or isinstance(field.default, BaseModel):
        default = ""
    else:
        default = f"`{json.dumps(field.default)}`".replace('"', "")
    choices = ", ".join(f"`{choice}`" for choice in _choices(field.annotation))
    meaning = " ".join(filter(None, [_sentences(field.description), choices and f"Values: {choices}.", more]))
    return f"| `{key}` | {default} | " + meaning.replace("|", r"\|") + " |"


def refreshed(page: str) -> str:
    return f"{page.partition(MARKER)[0]}{MARKER}\n{key_tables()}"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
