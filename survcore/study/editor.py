"""The schema as JSON Schema, for editors."""

from collections.abc import Callable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from survcore.study.schema import Study
from survcore.study.section import StudySection
from survcore.study.sources import FileSet

SHORT_FORMS = {"string": "text", "number": 0.5, "array": ["text"]}  # a value of each type


class _AsTyped(GenerateJsonSchema):
    """Accepts what the loader does: an editor sees `1` and `true` as other types, and one value may be a list."""

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        return {**super().str_schema(schema), "type": ["string", "number", "boolean"]}

    def list_schema(self, schema: Any) -> JsonSchemaValue:
        return {"anyOf": [super().list_schema(schema), {"type": "null"}, self.generate_inner(schema["items_schema"])]}

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """Many a section may be written as just its main value, such as its path."""
        full = super().function_before_schema(schema)
        if "json_schema_input_schema" in schema:
            return full
        expand = schema["function"]["function"]
        short = [{"type": kind} for kind, value in SHORT_FORMS.items() if _becomes_a_section(expand, value)]
        return {"anyOf": [full, *short]} if short else full

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        section = super().model_schema(schema)
        if issubclass(schema["cls"], FileSet):
            section["properties"]["path"]["type"] = ["string", "array"]
        return section

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _becomes_a_section(expand: Callable[[Any], Any], value: Any) -> bool:
    try:
        return isinstance(expand(value), dict | StudySection)
    except ValueError:
        return False


def json_schema() -> dict[str, Any]:
    schema = Study.model_json_schema(schema_generator=_AsTyped)
    for section in schema["$defs"].values():
        if "grid" in section.get("properties", {}):  # which may give what is otherwise required
            section["anyOf"] = [{"required": section["required"]}, {"required": ["grid"]}]
            section["required"] = ["kind"]
    return {"$schema": _AsTyped.schema_dialect} | schema
