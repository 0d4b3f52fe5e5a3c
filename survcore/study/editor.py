"""The schema as JSON Schema, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from survcore.study.schema import Study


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
