"""Follow-up that was recorded as a row for each person and interval (start, stop]."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.arrays import Mask
from survcore.errors import InputError
from survcore.estimators.outcome import CENSORED, Outcome, later


class Intervals:
    """`person` numbers each row's from 0, and everyone has a row. The rows may come in any order."""

    def __init__(self, person: NDArray[np.intp], start: NDArray[np.float64], stop: NDArray[np.float64]) -> None:
        self.person = person
        self.start = start
        self.stop = stop
        order = np.lexsort((stop, start, person))
        begins = np.diff(person[order], prepend=-1) != 0
        self.first = order[begins]  # each person's row
        self.last = order[np.roll(begins, -1)]
        self._stop_before = np.empty(len(person))
        self._stop_before[order] = np.where(begins, np.nan, np.roll(stop[order], 1))

    @property
    def after_gap(self) -> Mask:
        return later(self.start, self._stop_before)

    def gaps(self, people: pd.Index) -> pd.DataFrame:
        """As `Outcome` takes them."""
        rows = self.after_gap
        return pd.DataFrame({"from": self._stop_before[rows], "to": self.start[rows]}, people[self.person[rows]])

    def faults(self, event: Mask) -> Iterator[tuple[Mask, str, str]]:
        """The rows with each fault, what it is, and its remedy."""
        is_last = self.last[self.person] == np.arange(len(event))
        yield later(self.start, self.stop), "starts an interval that stops before then", "Correct the times."
        yield (
            later(self._stop_before, self.start),
            "starts an interval that overlaps the sample's one before",
            "A sample is at risk once at a time: correct the times, or remove a repeated row.",
        )
        yield (
            event & ~is_last,
            "starts an interval that ends in an event, though the sample has later ones",
            "Mark an event only on the row that it ends, and leave out the rows after the first event.",
        )
        yield (
            event & self.after_gap & ~later(self.stop, self.start),
            "starts an interval of no length after a gap, so nobody was at risk of its event",
            "Start it earlier.",
        )


def start_stop(
    sample: ArrayLike,
    start: ArrayLike,
    stop: ArrayLike,
    status: ArrayLike,
    censored: Hashable | Sequence[Hashable] = CENSORED,
    *,
    causes: Sequence[Hashable] | None = None,
) -> Outcome:
    """The outcome of each person, indexed by `sample`, from a row for each interval. Gaps are allowed."""
    person, people = pd.factorize(pd.Series(sample), use_na_sentinel=False)
    rows = Outcome(stop, status, censored, start, causes=causes)
    assert rows.entry is not None
    intervals = Intervals(person, rows.entry, rows.time)
    for wrong, problem, remedy in intervals.faults(rows.codes > 0):
        if wrong.any():
            row = wrong.argmax()
            raise InputError(f"For sample {people[person[row]]}, {rows.entry[row]:g} {problem}. {remedy}")
    time = pd.Series(rows.time[intervals.last], people)
    last_status = np.asarray(status)[intervals.last]
    return Outcome(
        time, last_status, censored, rows.entry[intervals.first], causes=rows.causes, gaps=intervals.gaps(people)
    )
