"""One time from several columns, of which some may date only events, and others only the last visit."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.clock import Times, later
from survcore.estimators.outcome import CENSORED
from survcore.study.wording import examples

CHANCE = 0.001


class DatedOutcomes(NamedTuple):
    time: Times
    undated: Mask  # events that lack the time that such events have, and would get that of a last visit
    notes: list[str]


def first_filled(columns: Mapping[str, Times], size: int) -> Times:
    time = np.full(size, np.nan)
    for values in columns.values():
        time = np.where(np.isnan(time), values, time)
    return time


def date_outcomes(table: SampleTable, columns: Mapping[str, Times], status: pd.Series, rows: Mask) -> DatedOutcomes:
    """The first column that is filled in. But a last visit alive says only that a death came later."""
    time = first_filled(columns, len(table))
    censored = (status == CENSORED).to_numpy()
    event = status.notna().to_numpy() & ~censored
    of_events = [name for name, values in columns.items() if _dates_only_events(~np.isnan(values), event, censored)]
    of_visits = [name for name in columns if name not in of_events]
    if not of_events or not of_visits:
        return DatedOutcomes(time, np.zeros(len(table), bool), [])

    for name in of_events:
        remedy = f"If {name} is the time of the event, list it first in time. If not, remove it from time."
        table.refuse(rows & event & later(columns[name], time), name, "is after the time listed before it", remedy)
    leading = list(columns)[: list(columns).index(of_visits[0])]
    has_own = ~np.isnan(first_filled({name: columns[name] for name in leading}, len(table)))
    # Another cause may share its column with the censored, as deaths do in [relapse_day, follow_up_day].
    needs_own = event & status.isin(status[event & has_own].unique()).to_numpy()
    notes = []
    count = np.count_nonzero(rows & censored & has_own)
    if count:
        notes.append(
            f"{count} censored sample(s) have a time in {examples(leading)}, which otherwise dates events. "
            "They are censored at that time; check their status."
        )
    return DatedOutcomes(time, needs_own & ~has_own & ~np.isnan(time), notes)


def _dates_only_events(filled: Mask, event: Mask, censored: Mask) -> bool:
    """Whether events have a value far more often than the censored, some of whom may have died of something else."""
    if not event.any() or not censored.any():
        return False
    with_event = np.count_nonzero(filled & event)
    without = np.count_nonzero(filled & censored)
    if not without and filled[event].mean() >= 0.5:
        return True
    by_chance = scipy.special.bdtrc(with_event - 1, with_event + without, event.sum() / (event | censored).sum())
    return bool(by_chance < CHANCE and filled[event].mean() >= 2 * filled[censored].mean())
