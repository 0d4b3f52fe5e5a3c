"""The settings as the report may show them: without folders, and without those that may name samples."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from survcore.report.formats import listed
from survcore.study.schema import Study
from survcore.study.wording import spelling

WITHHELD = "(withheld: it may name samples)"


def shown_settings(study: Study) -> dict[str, list[tuple[str, str]]]:
    """Each section's keys and values, defaults included. Those that are unset are left out."""
    sections = overlaid(study.model_dump(), private_settings(study), hide=True)
    for cells in sections.pop("grids").values():  # after the first, only what varies
        for name in [name for name in study.analyses if name in cells][1:]:
            sections["analyses"][name] = {key: sections["analyses"][name][key] for key in (*cells[name], "cause")}
    return {name: rows for name, section in sections.items() if (rows := list(_flattened(section, "")))}


def private_settings(study: Study) -> dict[str, Any]:
    """The part of the study file that may name samples: filters on an ID, and an assay's ignored columns."""
    filters = set(private_filters(study))

    def within(section: dict[str, Any]) -> dict[str, Any]:
        found = {}
        for key, value in section.items():
            if isinstance(value, dict):
                found[key] = within(value)
            elif key == "ignore_columns" or (key == "include" and value in filters):
                found[key] = value
        return {key: value for key, value in found.items() if value}

    return within(study.model_dump(mode="json", include={"assays", "analyses"}))


def overlaid(settings: dict[str, Any], private: dict[str, Any], *, hide: bool = False) -> dict[str, Any]:
    """The settings with the private ones put back, or with a placeholder for each."""
    return settings | {
        key: overlaid(settings[key], value, hide=hide) if isinstance(value, dict) else WITHHELD if hide else value
        for key, value in private.items()
    }


def private_filters(study: Study) -> list[str]:
    samples = study.samples
    joins = [name for table in samples.join for name in (table.id, table.by)]
    identifiers = [spelling(name) for name in (samples.id, samples.patient, *joins) if name]
    filters = [analysis.include for analysis in study.analyses.values() if analysis.include]
    return [text for text in filters if any(name in spelling(text) for name in (*identifiers, "patient"))]


def _flattened(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flattened(item, f"{key}.{name}" if key else name)
    elif value not in (None, [], ""):
        yield key, _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value)) if len(value) <= 50 else listed(value, 50)
    if isinstance(value, PurePath):
        return value.name
    return (
        str(value).lower() if isinstance(value, bool) else f"{value:.12g}" if isinstance(value, float) else str(value)
    )
