"""The schema as JSON Schema for editors, and as the manual's table of keys.

`python -m survcore.study.reference docs/study-file.md` refreshes the tables.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from survcore.study.analyses import Analysis
from survcore.study.load import kind_of, models_in
from survcore.study.schema import Study
from survcore.study.sources import MatrixSource, Source, TableSource

MARKER = "<!-- Generated from the schema: python -m survcore.study.reference docs/study-file.md -->\n"
_BASES: dict[type[BaseModel], str] = {
    Analysis: "Any analysis",
    Source: "Any file",
    TableSource: "Any table",
    MatrixSource: "Any assay's file",
}


class _AsTyped(GenerateJsonSchema):
    """Accepts what the loader does: an editor sees `1` and `true` as other types, and one value may be a list."""

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {**super().str_schema(schema), "type": ["string", "number", "boolean"]}

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [super().list_schema(schema), {"type": "null"}, self.generate_inner(schema["items_schema"])]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = Study.model_json_schema(schema_generator=_AsTyped)
    for section in schema["$defs"].values():
        if "grid" in section.get("properties", {}):  # which may give what is otherwise required
            section["anyOf"] = [{"required": section["required"]}, {"required": ["grid"]}]
            section["required"] = ["kind"]
    return {"$schema": _AsTyped.schema_dialect} | schema


def key_tables() -> str:
    sections = [*_sections(Study, ""), *(_table(title, model, []) for model, title in _BASES.items())]
    return "\n".join(sections[1:])


def _sections(model: type[BaseModel], place: str) -> Iterator[str]:
    yield _table(
        f"`{place}`" + (f" of kind `{kind}`" if (kind := kind_of(model)) else ""), model, [model.__doc__ or ""]
    )
    for name, field in model.model_fields.items():
        for inner in dict.fromkeys(models_in(field.annotation)):
            named = ".NAME" if get_origin(field.annotation) is dict else ""
            yield from _sections(inner, f"{place}.{name}{named}".lstrip("."))


def _table(title: str, model: type[BaseModel], lead: list[str]) -> str:
    bases = [base for base in _BASES if issubclass(model, base) and base is not model]
    inherited = {name for base in bases for name in base.model_fields}
    if lead and bases:
        links = (_BASES[base].lower() for base in bases)
        anchors = [f"[{text}](#{text.replace(' ', '-').replace(chr(39), '')})" for text in links]
        lead = [f"{lead[0]} It also takes the keys of {' and '.join(anchors)}."]
    rows = [_row(name, field) for name, field in model.model_fields.items() if name not in inherited]
    head = [f"### {title}", "", *(f"{line}\n" for line in lead), "| key | default | meaning |", "|---|---|---|"]
    return "\n".join([*head, *rows, ""])


def _choices(annotation: Any) -> Iterator[str]:
    if get_origin(annotation) is Literal:
        yield from (choice for choice in get_args(annotation) if choice.strip())
    else:
        for argument in get_args(annotation):
            yield from _choices(argument)


def _row(name: str, field: FieldInfo) -> str:
    if field.is_required():
        default = "required"
    elif field.default in (None, "", [], {}):
        default = ""
    else:
        default = f"`{json.dumps(field.default, default=str)}`".replace('"', "")
    meaning = " ".join((field.description or "").split())
    if choices := [f"`{choice}`" for choice in _choices(field.annotation)]:
        meaning += f" Values: {', '.join(choices)}."
    return f"| `{name}` | {default} | " + meaning.replace("|", r"\|") + " |"


def refreshed(page: str) -> str:
    return f"{page.partition(MARKER)[0]}{MARKER}\n{key_tables()}"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
