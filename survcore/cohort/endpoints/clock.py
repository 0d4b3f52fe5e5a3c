"""Put recorded times and dates on an endpoint's time scale."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from survcore.cohort.clinical.samples import SampleTable
from survcore.errors import InputError
from survcore.estimators.outcome import later as later
from survcore.readers import Table
from survcore.readers.expressions.columns import holds_dates
from survcore.study.endpoints import DAYS_IN, Endpoint, days_in

Times = NDArray[np.float64]
Rows = NDArray[np.intp] | slice
TIME_UNITS = {unit.removesuffix("s"): unit for unit in DAYS_IN} | {
    **dict.fromkeys(("y", "yr"), "years"),
    **{"mo": "months", "wk": "weeks", "d": "days", "h": "hours"},
}


class Clock:
    def __init__(self, samples: SampleTable, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.origins = samples.dates(endpoint.origin_date).to_numpy() if endpoint.origin_date else None
        self.zero = samples.numbers(endpoint.entry_age).to_numpy() if endpoint.entry_age else np.zeros(len(samples))
        unit = self._own_unit(samples, endpoint.entry_age) if endpoint.entry_age else None
        if unit:
            self.zero = self._from_days(self.zero * DAYS_IN[unit])

    def reset(self, times: Times) -> Self:
        """A copy that counts from each sample's time."""
        other = copy(self)
        other.zero = self.zero - times
        return other

    def read(self, table: SampleTable | Table, column: str, rows: Rows = slice(None), unit: str | None = None) -> Times:
        """A column's times. `rows` gives the sample of each of the table's rows; `unit` overrides `recorded_in`."""
        unit = self._own_unit(table, column) or unit
        if self.origins is not None and unit is None:
            return self.since_origin(table.dates(column).to_numpy(), rows)
        if not table.is_numeric(column) and holds_dates(table, column):
            raise InputError(f"{column!r} holds dates. Set the endpoint's origin_date to the column of time zero.")
        recorded = unit or self.endpoint.recorded_in
        times = table.numbers(column).to_numpy()
        return self.zero[rows] + (self._from_days(times * DAYS_IN[recorded]) if recorded else times)

    def since_origin(self, dates: NDArray[np.datetime64] | np.datetime64, rows: Rows = slice(None)) -> Times:
        assert self.origins is not None
        return self.zero[rows] + self._from_days((dates - self.origins[rows]) / np.timedelta64(1, "D"))

    def _own_unit(self, table: SampleTable | Table, column: str) -> str | None:
        """The unit of time that the file itself gives the column, if the endpoint's can be converted to."""
        unit = table.unit(column)
        return TIME_UNITS.get(unit) if unit and days_in(self.endpoint.unit) else None

    def _from_days(self, days: Times) -> Times:
        length = days_in(self.endpoint.unit)
        if not length:
            raise InputError(f"Times cannot be converted to the endpoint's unit, {self.endpoint.unit!r}.")
        return days / length
