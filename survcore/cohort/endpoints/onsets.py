"""Onsets: treatments or events during follow-up, each known only from its time on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.clock import Clock, Times, later
from survcore.cohort.endpoints.first_event import has_time
from survcore.cohort.quality.cautions import Caution
from survcore.study.wording import spelling
from survcore.text import NO, YES

FEWEST_FOR_A_CODE = 5
_DECLARE = "If it means never, list it under that column's `missing`, in samples.columns."


def read_onset(table: SampleTable, name: str, clock: Clock, rows: Mask) -> Times:
    """Each sample's time on the endpoint's clock, or NaN for never."""
    column = table.settings.onset(name)
    assert column
    table.derived.refuse_faults([column], rows)
    times = clock.read(table, column)
    has_time(table, column, clock.origins is not None and not table.is_numeric(column), rows)
    if table.is_numeric(column):
        recorded = table.numbers(column).to_numpy()
        negative = rows & (recorded < 0)
        if negative.sum() >= FEWEST_FOR_A_CODE and not np.ptp(recorded[negative]):
            table.refuse(negative, column, "is the only negative time, so it looks like a code", _DECLARE)
    return times


def refuse_contradiction(table: SampleTable, name: str, onset: Times, exits: Times, rows: Mask) -> None:
    """A table may have a 0/1 column of the onset's name, beside a time that is filled in for everyone."""
    column = str(table.settings.onset(name))
    remedy = (
        f"If such a time is only a last assessment, derive one that is empty there: if({name} == 1, {column}, missing)."
    )
    table.refuse(rows & _says(table, name, NO) & later(exits, onset), column, f"is a time, but {name} says no", remedy)


def onset_cautions(table: SampleTable, name: str, onset: Times, rows: Mask) -> Iterator[Caution]:
    column = str(table.settings.onset(name))
    undated = np.count_nonzero(rows & _says(table, name, YES) & np.isnan(onset))
    if undated:
        message = (
            f"{undated:,} sample(s) have {name} by the column of that name, but no time in {column!r}. "
            "They count as never having it: fill in their times."
        )
        yield Caution("Onsets without a time", message)
    if table.is_numeric(column) and not (rows & np.isnan(onset)).any():
        at_zero = np.count_nonzero(rows & (table.numbers(column) == 0).to_numpy())
        if at_zero >= FEWEST_FOR_A_CODE:
            message = f"{column!r} is never empty, and {at_zero:,} samples have 0, so {name} from the start. {_DECLARE}"
            yield Caution("Onsets at time zero", message)


def onset_notes(name: str, onset: Times, follow_up: pd.DataFrame) -> Iterator[str]:
    """`follow_up` has the analysed samples' time, and any entry."""
    before = np.count_nonzero(later(np.asarray(follow_up.get("entry", np.zeros(len(onset)))), onset))
    if before:
        yield f"{before:,} sample(s) had {name} before they were first at risk, so it is 1 throughout."
    after = np.count_nonzero(later(onset, follow_up["time"].to_numpy()))
    if after:
        yield f"{after:,} sample(s) had {name} only after their follow-up ended, so it is 0 throughout."


def _says(table: SampleTable, name: str, answers: tuple[str, ...]) -> Mask:
    if not table.has_recorded(name) or spelling(name) == spelling(str(table.settings.onset(name))):
        return np.zeros(len(table), bool)
    return table.text(name).map(spelling, na_action="ignore").isin(answers).to_numpy()
