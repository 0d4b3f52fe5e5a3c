"""A manifest's settings: compared with others, or made into a study file again."""

import json
from typing import Any

import yaml

_UNSET = object()
MOST_CHARACTERS = 80


def changed_settings(old: Any, new: Any, key: str = "") -> list[str]:
    """A line for each key that differs. An entry that only one side has is named, not spelt out."""
    if old == new or all(side is None or side is _UNSET for side in (old, new)):  # a later release may add keys
        return []
    if isinstance(old, list) and isinstance(new, list) and any(isinstance(item, dict) for item in (*old, *new)):
        old = dict(enumerate(old, 1))
        new = dict(enumerate(new, 1))
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = {name: (old.get(name, _UNSET), new.get(name, _UNSET)) for name in old | new}
        return [line for name, pair in pairs.items() for line in changed_settings(*pair, f"{key}.{name}".lstrip("."))]
    if old is _UNSET or new is _UNSET:
        value = new if old is _UNSET else old
        change = "added" if old is _UNSET else "removed"
        detail = "" if isinstance(value, dict) else _shown(value)
        return [f"{key}: {change}{detail}"]
    if isinstance(old, list) and isinstance(new, list) and len(f"{old}{new}") > 2 * MOST_CHARACTERS:
        before, after = (dict.fromkeys(map(str, side)) for side in (old, new))
        gained = [item for item in after if item not in before]
        lost = [item for item in before if item not in after]
        return [f"{key}: gains{_shown(gained)}, loses{_shown(lost)}" if gained or lost else f"{key}: reordered"]
    return [f"{key}:{_shown(old, None)} ->{_shown(new, None)}"]


def _shown(value: Any, most: int | None = MOST_CHARACTERS) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return f" {text}" if most is None or len(text) <= most else f" {text[:most]}..."


def withheld_part(settings: dict[str, Any], shown: dict[str, Any]) -> dict[str, Any]:
    """What `overlaid` must add to the shown settings, to give the whole."""
    return {
        key: withheld_part(value, shown[key]) if isinstance(shown[key], dict) else value
        for key, value in settings.items()
        if value != shown[key]
    }


def overlaid(shown: dict[str, Any], withheld: dict[str, Any]) -> dict[str, Any]:
    return shown | {
        key: overlaid(shown[key], value) if isinstance(value, dict) and isinstance(shown.get(key), dict) else value
        for key, value in withheld.items()
    }


def as_yaml(settings: dict[str, Any]) -> str:
    return yaml.dump(settings, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, default_flow_style=None)
