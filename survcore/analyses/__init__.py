"""The kinds of analysis. Each is a package that declares its tables and steps."""

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from survcore.analyses.kind import Grid, Kind
from survcore.results.declaration import ResultTable
from survcore.study.kinds import REGISTRY

if TYPE_CHECKING:
    from survcore.study.schema import Study

KINDS: dict[str, Kind] = {name: pkgutil.resolve_name(kind) for name, (_, kind) in REGISTRY.items()}


def grid_of(settings: Mapping[str, Any], name: str) -> Grid:
    """How the analyses of this grid are put together. `settings` are a study's, as plain data."""
    first_analysis = next(iter(settings["grids"][name]))
    grid = KINDS[settings["analyses"][first_analysis]["kind"]].grid
    assert grid
    return grid


def declared_in(settings: Mapping[str, Any], name: str) -> dict[str, ResultTable]:
    """The tables in the results folder of an analysis or grid."""
    if name in settings["grids"]:
        return {table.name: table for table in grid_of(settings, name).step.writes}
    return KINDS[settings["analyses"][name]["kind"]].results


def tables_of(study: "Study", name: str) -> dict[str, ResultTable]:
    """As `declared_in`, for a study that is loaded."""
    kinds = {each: {"kind": study.analyses[each].kind} for each in study.grids.get(name, [name])}
    return declared_in({"analyses": kinds, "grids": study.grids}, name)
