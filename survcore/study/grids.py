"""Expands an analysis with a `grid` into one ordinary analysis for each combination."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

from survcore.errors import InputError, Problems
from survcore.study.section import LONGEST_NAME
from survcore.study.wording import examples

MOST_ANALYSES = 5000
Grids = Mapping[str, Mapping[str, Mapping[str, str]]]  # by grid, then by analysis: each varied key's label
_LABEL = re.compile(r"[A-Za-z0-9_-]+")


def expand_grids(study: Mapping[str, Any], problems: Problems) -> Mapping[str, Any]:
    """The study with each grid's analyses in its place, and listed under `grids`. A faulty grid is left out."""
    given = study.get("analyses") if isinstance(study, Mapping) else None
    if not isinstance(given, Mapping) or not any(map(_is_grid, given.values())):
        return study
    analyses: dict[str, Any] = {}
    grids: dict[str, Any] = {}
    for name, settings in given.items():
        if not _is_grid(settings):
            analyses[name] = settings
            continue
        with problems.collect():
            cells = list(_cells(str(name), settings, MOST_ANALYSES - len(analyses)))
            grids[name] = {}
            for cell, labels, own in cells:
                if cell in given or cell in analyses:
                    problems.add(f"analyses.{name}.grid: two analyses would be named {cell!r}. Change a label.")
                analyses[cell] = own
                grids[name][cell] = labels
    return {**study, "analyses": analyses, "grids": grids}


def folded(problems: Iterable[str], grids: Grids) -> list[str]:
    """Say once, at the grid, what is wrong with several of its analyses."""
    grid_of = {cell: name for name, cells in grids.items() for cell in cells}
    found: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for problem in problems:
        place = re.match(r"analyses\.([\w-]+)", problem)
        if place and place[1] in grid_of:
            found[grid_of[place[1]], problem[place.end() :]].append(problem)
        else:
            found[None, problem].append(problem)
    return [f"analyses.{grid}{rest}" if grid and len(alike) > 1 else alike[0] for (grid, rest), alike in found.items()]


def _is_grid(settings: Any) -> bool:
    return isinstance(settings, Mapping) and settings.get("grid") not in (None, {})


def _cells(name: str, settings: Mapping[str, Any], room: int) -> Iterator[tuple[str, dict[str, str], dict[str, Any]]]:
    """Each analysis of a grid: its name, its label for each key that varies, and its settings."""
    place = f"analyses.{name}.grid"
    grid = settings["grid"]
    if not isinstance(grid, Mapping):
        raise InputError(f"{place}: must hold keys and their choices, as in {{endpoint: [stroke, diabetes]}}.")
    fixed = [key for key in grid if key in ("kind", "grid")]
    if fixed:
        raise InputError(f"{place}: {examples(fixed)} cannot vary.")
    twice = [key for key in grid if settings.get(key) is not None]
    if twice:
        raise InputError(f"{place}: {examples(twice)} is also set beside the grid. Keep one.")
    # Names must not depend on the order of the keys.
    keys = sorted(grid, key=lambda key: (key != "endpoint", str(key)))
    axes = [_choices(f"{place}.{key}", grid[key]) for key in keys]
    count = math.prod(map(len, axes))
    if count > room:
        raise InputError(f"{place}: has {count} combinations, and a study at most {MOST_ANALYSES} analyses.")
    for combination in product(*axes):
        labels = dict(zip(keys, combination, strict=True))
        chosen = {key: axis[labels[key]] for key, axis in zip(keys, axes, strict=True)}
        own = {**settings, **chosen, "grid": {}}
        given = own.get("sensitivity") or {}
        if own.get("kind") == "scan" and isinstance(given, Mapping):
            own["sensitivity"] = {"top": 1, **given}  # the refits for five would cost half as much as a large scan
        if isinstance(own.get("endpoint"), str) and ":" in own["endpoint"]:
            own["endpoint"], _, own["cause"] = own["endpoint"].partition(":")
        cell = "-".join([name, *labels.values()])
        if len(cell) > LONGEST_NAME:
            raise InputError(f"{place}: the name {cell!r} has over {LONGEST_NAME} characters. Shorten a label.")
        yield cell, labels, own


def _choices(place: str, given: Any) -> dict[str, Any]:
    """A key's values by label. A word is its own label."""
    if isinstance(given, list):
        labelled = [(str(value).replace(":", "_"), value) for value in given]
    else:
        labelled = [(str(label), value) for label, value in given.items()] if isinstance(given, Mapping) else []
    if not labelled:
        raise InputError(f"{place}: give a list of choices, or a label for each, as in {{basic: [age, sex]}}.")
    unfit = [label for label, _ in labelled if not _LABEL.fullmatch(label)]
    if unfit:
        raise InputError(
            f"{place}: {examples(unfit)} cannot be part of a folder's name. Give each choice a label of letters, "
            "digits, _ and -, as in {basic: [age, sex]}."
        )
    values = [value for _, value in labelled]
    if len(dict(labelled)) < len(labelled) or len(set(map(repr, values))) < len(values):
        raise InputError(f"{place}: a choice stands twice, and its tests would count twice.")
    return dict(labelled)
