"""The settings as the report may show them."""

from collections.abc import Collection, Iterator
from pathlib import PurePath
from typing import Any

from survcore.report.formats import listed
from survcore.study.schema import Study
from survcore.study.sharing import shown


def shown_settings(study: Study, cleared: Collection[str]) -> dict[str, list[tuple[str, str]]]:
    """Each section's keys and values, defaults included. Those that are unset are left out, and so are the paths."""
    sections = study.model_dump(mode="json") if study.study.show_samples else shown(study, cleared)
    for cells in sections.pop("grids").values():  # after the first, only what varies
        for name in [name for name in study.analyses if name in cells][1:]:
            sections["analyses"][name] = {key: sections["analyses"][name][key] for key in (*cells[name], "cause")}
    rows = {name: list(_flattened(section, "", study.study.show_samples)) for name, section in sections.items()}
    return {name: rows[name] for name in rows if rows[name]}


def _flattened(value: Any, key: str, with_names: bool) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flattened(item, f"{key}.{name}" if key else name, with_names)
    elif key.rpartition(".")[2] == "path":
        if with_names:
            yield key, PurePath(value).name
    elif value not in (None, [], ""):
        yield key, _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value)) if len(value) <= 50 else listed(value, 50)
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)
