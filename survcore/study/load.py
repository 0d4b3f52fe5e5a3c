"""Turn a study file into a `Study`, or into a list of everything that is wrong with it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from survcore.errors import InputError, Problems
from survcore.study.analyses import Analysis
from survcore.study.grids import expand_grids, folded
from survcore.study.schema import Study
from survcore.study.section import repeats
from survcore.study.wording import suggestion
from survcore.study.yaml_file import read_yaml

__all__ = ["InvalidStudy", "load_study", "parse_study", "read_yaml"]

_NAMED = ("endpoints", "assays", "markers", "analyses")
Place = tuple[int | str, ...]


class InvalidStudy(InputError):
    """A study file with problems. `rest` is its sound part, if any, which can still be checked against the data."""

    rest: Study | None = None


def load_study(path: Path | str) -> Study:
    return parse_study(read_yaml(Path(path)), Path(path).parent)


def parse_study(mapping: Mapping[str, Any], folder: Path) -> Study:
    """Validate the settings, and make their paths absolute from `folder`."""
    of_grids = Problems()
    mapping = expand_grids(mapping, of_grids)
    problems = of_grids.found
    study: Study | None
    try:
        study = Study.model_validate(mapping)
    except ValidationError as error:
        problems += _described(error)
        study = _without_faults(_copied(mapping), error)
    if study is not None:
        for source in study.sources():
            source.path = folder.absolute() / source.path
        problems += _remove_conflicts(study, mapping)
        if not problems and not study.analyses:
            problems.append("analyses: is empty. Add an analysis.")
    if study is None or problems:
        invalid = InvalidStudy(*folded(problems, study.grids if study else {}))
        invalid.rest = None if study is None or any(study.samples.conflicts()) else study
        raise invalid
    return study


def _remove_conflicts(study: Study, given: Mapping[str, Any]) -> list[str]:
    """List the contradictions in a well-typed study, and take out the entries that have them."""
    problems = [f"samples.{conflict}" for conflict in study.samples.conflicts()]
    for names in ([*study.assays, *study.markers], [*study.analyses, *study.grids]):
        problems += [f"The name {name!r} is used twice, ignoring case." for name in repeats(map(str.lower, names))]
    listed = given.get("analyses") or {}
    if unknown := [
        name for name, cells in study.grids.items() if not cells or not all(map(listed.__contains__, cells))
    ]:
        problems.append(f"grids.{unknown[0]}: write a grid as the key `grid` of an analysis.")
    for section in _NAMED:
        entries = getattr(study, section)
        for name, entry in list(entries.items()):
            found = list(entry.conflicts())
            if section == "analyses":
                endpoint = study.endpoints.get(entry.endpoint)
                if entry.cause is None and endpoint and len(endpoint.cause_names) == 1:
                    entry.cause = endpoint.cause_names[0]
                if _needs_a_faulty_entry(study, name, given):
                    del entries[name]
                else:
                    found += study.broken_references(name)
            problems += [f"{section}.{name}.{conflict}" for conflict in found]
            if found:
                entries.pop(name, None)
    return problems


def _needs_a_faulty_entry(study: Study, name: str, given: Mapping[str, Any]) -> bool:
    """Whether an analysis names an entry that was taken out, and whose own problem is already listed."""

    def removed(section: str) -> set[str]:
        entries = given.get(section)
        return set(map(str, entries)) - set(getattr(study, section)) if isinstance(entries, Mapping) else set()

    analysis = study.analyses[name]
    sources = {*study.assays_of(name), *study.markers_of(name), *(c.partition(":")[0] for c in analysis.covariates)}
    return analysis.endpoint in removed("endpoints") or bool(sources & (removed("assays") | removed("markers")))


def _copied(value: Any) -> Any:
    """A copy in which, unlike in a deep copy, aliases no longer share anything."""
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def _without_faults(mapping: dict[str, Any], error: ValidationError) -> Study | None:
    """The study without its unknown keys and its ill-typed entries."""
    for fault in _faults(error):
        place = fault["loc"]
        if fault["type"] == "extra_forbidden":
            _remove(mapping, place)
        elif place and place[0] in (*_NAMED, "study"):
            _remove(mapping, place[:2])
    try:
        return Study.model_validate(mapping)
    except ValidationError:
        return None


def _remove(value: Any, place: Place) -> None:
    for step in place[:-1]:
        if isinstance(value, list):
            value = value[int(step)]
        elif isinstance(value, dict) and isinstance(step, str):
            value = value.get(step)
    if isinstance(value, dict):
        value.pop(place[-1], None)


def _faults(error: ValidationError) -> Iterator[Any]:
    """Pydantic's faults at their places in the file. It puts an analysis's kind in the place; here that is `kind`."""
    for fault in error.errors(include_url=False):
        place, context = fault["loc"], fault.get("ctx", {})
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


def _described(error: ValidationError) -> list[str]:
    return [
        f"{'.'.join(str(step) for step in fault['loc'] if step != '[key]' and isinstance(step, str))}: {_reason(fault)}"
        for fault in _faults(error)
    ]


def _reason(fault: Any) -> str:
    kind, value, place = fault["type"], fault["input"], fault["loc"]
    if kind == "extra_forbidden":
        return f"unknown key. {suggestion(str(place[-1]), _keys_at(place[:-1], fault.get('kind')))}"
    if kind == "missing":
        return "is missing."
    shown = "empty" if value is None else repr(value) if len(repr(value)) < 200 else f"{repr(value)[:200]}..."
    if kind == "literal_error":
        choices = fault["ctx"]["expected"]
        hint = suggestion(str(value), choices.split("'")[1::2])
        return f"is {shown}, but must be {choices}. {hint if hint.startswith('Did') else ''}".strip()
    if kind == "value_error":
        return f"is {shown}: {str(fault['ctx']['error']).rstrip('.')}."
    if kind in ("model_type", "model_attributes_type", "dict_type"):
        return f"is {shown}, but must hold keys and values, as in {{key: value}}."
    if kind == "string_type" and isinstance(value, bool | dict):
        return f"is {shown}, but must be text. Put it in quotes."
    return f"is {shown}. {fault['msg'].partition(', unable')[0].replace('Input', 'It')}."


def _keys_at(place: Place, kind: str | None) -> list[str]:
    """The keys that the schema allows at a place."""
    model: type[BaseModel] = Study
    steps = iter(place)
    for step in steps:
        if isinstance(step, str):
            annotation = model.model_fields[step].annotation
            if getattr(annotation, "__origin__", None) is dict:
                next(steps, None)
            model = next(inner for inner in models_in(annotation) if kind_of(inner) in (None, kind))
    return list(model.model_fields)


def kind_of(model: type[BaseModel]) -> str | None:
    """The `kind` that selects this class, if it is an analysis."""
    return get_args(model.model_fields["kind"].annotation)[0] if issubclass(model, Analysis) else None


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)
