"""Pydantic's faults, in the words and at the places of the user's file."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from survcore.study.analyses import Analysis
from survcore.study.wording import suggestion

Place = tuple[int | str, ...]


def faults(error: ValidationError) -> Iterator[Any]:
    """Pydantic's faults at their places in the file. It puts an analysis's kind in the place; here that is `kind`."""
    for fault in error.errors(include_url=False):
        place = fault["loc"]
        context = fault.get("ctx", {})
        if fault["type"] == "union_tag_not_found":
            yield {**fault, "type": "missing", "loc": (*place, "kind")}
        elif fault["type"] == "union_tag_invalid":
            wrong = {
                "input": fault["input"]["kind"],
                "ctx": {"expected": " or ".join(context["expected_tags"].rsplit(", ", 1))},
            }
            yield {**fault, **wrong, "type": "literal_error", "loc": (*place, "kind")}
        elif place[:1] == ("analyses",) and len(place) > 2 and place[2] != "[key]":
            yield {**fault, "loc": place[:2] + place[3:], "kind": place[2]}
        else:
            yield fault


def described(error: ValidationError, root: type[BaseModel]) -> list[str]:
    return [f"{_dotted(fault['loc'])}: {_reason(fault, root)}" for fault in faults(error)]


def _dotted(place: Place) -> str:
    return ".".join(step for step in place if step != "[key]" and isinstance(step, str))


def _reason(fault: Any, root: type[BaseModel]) -> str:
    kind = fault["type"]
    value = fault["input"]
    place = fault["loc"]
    if kind == "extra_forbidden":
        return _unknown_key(root, place, fault.get("kind"))
    if kind == "missing":
        return "is missing."
    shown = "empty" if value is None else repr(value)
    if len(shown) >= 200:
        shown = f"{shown[:200]}..."
    if kind == "literal_error":
        choices = fault["ctx"]["expected"]
        hint = suggestion(str(value), re.findall("'([^']*)'", choices))
        return f"is {shown}, but must be {choices}. {hint if hint.startswith('Did') else ''}".strip()
    if kind == "value_error":
        return f"is {shown}: {str(fault['ctx']['error']).rstrip('.')}."
    if kind in ("model_type", "model_attributes_type", "dict_type"):
        return f"is {shown}, but must hold keys and values, as in {{key: value}}."
    if kind == "string_type" and isinstance(value, bool | dict):
        return f"is {shown}, but must be text. Put it in quotes."
    return f"is {shown}. {fault['msg'].partition(', unable')[0].replace('Input', 'It')}."


def _unknown_key(root: type[BaseModel], place: Place, kind: str | None) -> str:
    """A key of another kind of analysis is no slip of the pen."""
    key = str(place[-1])
    is_of_analysis = kind is not None and len(place) == 3
    models = models_in(root.model_fields["analyses"].annotation) if is_of_analysis else ()
    analyses = {kind_of(model): model for model in models if issubclass(model, Analysis)}
    takers = {str(name): model for name, model in analyses.items() if key in model.model_fields}
    if not takers:
        return f"unknown key. {suggestion(key, _keys_at(root, place[:-1], kind))}"
    if any(model.covariates_key == key for model in takers.values()):
        return f"unknown key for kind {kind}, whose covariates are its `{analyses[kind].covariates_key}`. Rename it."
    return f"unknown key for kind {kind}. Remove it, or use a kind that takes it: {', '.join(takers)}."


def _keys_at(model: type[BaseModel], place: Place, kind: str | None) -> list[str]:
    """The keys that the schema allows at a place."""
    steps = iter(place)
    models = [model]
    for step in steps:
        if isinstance(step, str):
            annotation = next(inner.model_fields[step] for inner in models if step in inner.model_fields).annotation
            if getattr(annotation, "__origin__", None) is dict:
                next(steps, None)
            models = [inner for inner in models_in(annotation) if kind_of(inner) in (None, kind)]
    return list(dict.fromkeys(key for inner in models for key in inner.model_fields))


def kind_of(model: type[BaseModel]) -> str | None:
    """The `kind` that selects this class, if it is an analysis."""
    return get_args(model.model_fields["kind"].annotation)[0] if issubclass(model, Analysis) else None


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)
