"""A unit is dropped as a column is read, so 732 months would be taken for 732 years. These compare the units."""

from collections.abc import Iterable, Mapping

from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.clock import TIME_UNITS
from survcore.errors import InputError


def units_behind(table: SampleTable, variables: Iterable[str]) -> dict[str, str]:
    """For the columns that these variables are, or are derived from, the units that the file gives."""
    columns = filter(table.has_recorded, table.settings.variables_behind(variables))
    units = {name: table.unit(name) for name in columns}
    return {name: unit for name, unit in units.items() if unit}


def refuse_other_units(table: SampleTable, trained: Mapping[str, str]) -> None:
    for name, own in trained.items():
        unit = table.unit(name) if table.has_recorded(name) else None
        if unit and TIME_UNITS.get(own, own) != TIME_UNITS.get(unit, unit):
            raise InputError(f"samples: {name!r} has the unit {unit!r} here and {own!r} in the study. Convert one.")
