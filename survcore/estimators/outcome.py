"""The validated outcome that every estimator takes."""

from collections.abc import Hashable, Sequence
from copy import copy
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pandas.api.extensions import ExtensionArray

from survcore.errors import InputError

CENSORED = "censored"  # the status of those without an event
TIE_TOLERANCE = float(np.sqrt(np.finfo(float).eps))


def merge_near_ties(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give times that differ only by rounding error the smallest of their values."""
    distinct, position = np.unique(times, return_inverse=True)
    apart = np.diff(distinct, prepend=-np.inf) > TIE_TOLERANCE * np.abs(distinct)
    return distinct[apart][np.cumsum(apart) - 1][position]


def later(first: NDArray[np.float64], second: NDArray[np.float64] | float) -> NDArray[np.bool_]:
    """Whether a time is after another by more than rounding error."""
    return np.minimum(first * (1 - TIE_TOLERANCE), first * (1 + TIE_TOLERANCE)) > second


def merged_times(*times: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """`merge_near_ties` across several arrays, which may hold gaps and infinities."""
    together = np.concatenate(times)
    finite = np.isfinite(together)
    together[finite] = merge_near_ties(together[finite])
    return np.split(together, np.cumsum([len(part) for part in times[:-1]]))


def moment(times: NDArray[np.float64]) -> float:
    """The step that puts one of two things at the same time after the other: just too long to be a rounding error."""
    return 4 * TIE_TOLERANCE * (float(np.abs(times[np.isfinite(times)]).max(initial=0)) or 1.0)


class Outcome:
    """When each sample's follow-up ended, and why.

    `censored` is the status value, or a list of them, that means no event; every other value is a cause.
    `causes` fixes their order and may name one that never occurs. A sample is at risk on (entry, time].
    `start` conditions on being event-free then: nobody is at risk at or before it.

    A sample whose time equals its entry, or is not after `start`, stays in place but is never at risk:
    `at_risk` marks the others, and estimators use only those.
    `gaps` has a row, under the sample's label, for each stretch (`from`, `to`] in which it was not observed.
    """

    withheld = ""  # why these samples give no absolute risk, if they were chosen by their outcome

    def __init__(
        self,
        time: ArrayLike,
        status: ArrayLike,
        censored: Hashable | Sequence[Hashable] = CENSORED,
        entry: ArrayLike | None = None,
        *,
        start: float | None = None,
        causes: Sequence[Hashable] | None = None,
        gaps: pd.DataFrame | None = None,
    ) -> None:
        labelled = [values for values in (time, status, entry) if isinstance(values, pd.Series)]
        if any(not values.index.equals(labelled[0].index) for values in labelled):
            raise InputError("time, status and entry have different indexes. Take them from one table.")
        self.labelled = bool(labelled)
        self.index: pd.Index = labelled[0].index if labelled else pd.RangeIndex(np.size(time))
        self.start = start
        self.gaps = None if gaps is None or gaps.empty else gaps
        self.time, self.entry = self._checked_times(time, entry)
        self.causes, self.codes = self._coded(status, censored, causes)

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        counts = np.bincount(self.codes, minlength=len(self.causes) + 1)
        parts = ", ".join(f"{count} {name}" for name, count in zip((CENSORED, *self.causes), counts, strict=True))
        return f"Outcome({len(self)} samples: {parts})"

    @property
    def at_risk(self) -> NDArray[np.bool_]:
        """Which samples are at risk at some time."""
        return np.ones(len(self), bool) if self.entry is None else self.entry < self.time

    @property
    def first_entry(self) -> float:
        """When the first sample comes under risk. Absolute risks are those of someone who is event-free then."""
        return 0.0 if self.entry is None else float(self.entry[self.at_risk].min())

    def code(self, cause: Hashable | None) -> int:
        """The number that stands for `cause` in `codes`, where 0 is censored. None means the only cause."""
        if cause is None and len(self.causes) == 1:
            return 1
        if cause not in self.causes:
            raise InputError(f"cause is {cause!r}. Choose one of the outcome's causes: {list(self.causes)}.")
        return self.causes.index(cause) + 1

    def take(self, rows: ArrayLike) -> Self:
        """The outcome of some samples, given as positions or a mask. Ties and causes stay as they are."""
        rows = np.asarray(rows)
        part = copy(self)
        part.index = self.index[rows]
        part.time = self.time[rows]
        part.codes = self.codes[rows]
        part.entry = None if self.entry is None else self.entry[rows]
        return part

    def _checked_times(
        self, time: ArrayLike, entry: ArrayLike | None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        exits = self._numbers("time", time)
        if entry is None:
            self._refuse(exits < 0, "time is negative", exits)
            if self.start is None:
                return merge_near_ties(exits), None
        entries = np.zeros(0) if entry is None else self._numbers("entry", entry)
        start = np.array([] if self.start is None else [self.start])
        merged = merge_near_ties(np.concatenate([exits, entries, start]))
        exits, entries, start = np.split(merged, [len(exits), len(exits) + len(entries)])
        if entry is None:
            return exits, np.minimum(start, exits)
        self._refuse(entries > exits, "entry is after time", entries)
        if self.start is None:
            return exits, entries
        return exits, np.minimum(np.maximum(entries, start), exits)

    def _numbers(self, name: str, values: ArrayLike) -> NDArray[np.float64]:
        column = self._column(name, values)
        if column.dtype.kind in "mM":
            raise InputError(f"{name} holds dates or durations. Give it as numbers, such as days since the origin.")
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        self._refuse(~np.isfinite(numbers), f"{name} is not a finite number", column.to_numpy())
        return numbers

    def _column(self, name: str, values: ArrayLike) -> pd.Series:
        if np.shape(values) != (len(self.index),) or not len(self.index):
            raise InputError(f"{name} has shape {np.shape(values)}. Give one value for each sample.")
        return pd.Series(values)

    def _coded(
        self, status: ArrayLike, censored: Hashable | Sequence[Hashable], causes: Sequence[Hashable] | None
    ) -> tuple[tuple[Hashable, ...], NDArray[np.int64]]:
        column = self._column("status", status)
        position, distinct = pd.factorize(column)
        self._refuse(position < 0, "status is missing", column.array)
        values = distinct.tolist()
        no_event = list(censored) if isinstance(censored, list | tuple | set) else [censored]
        if causes is None:
            if no_event and not any(value in no_event for value in values):
                raise InputError(
                    f"No status equals censored={censored!r}; the values are {values[:10]}. "
                    "Give the value that means censored, or censored=[] if nobody is."
                )
            causes = sorted((value for value in values if value not in no_event), key=str)

        def code_of(value: Hashable) -> int:
            if value in no_event:
                return 0
            return causes.index(value) + 1 if value in causes else -1

        codes = np.array([code_of(value) for value in values])
        self._refuse(codes[position] < 0, f"status is neither censored nor in {list(causes)}", column.array)
        return tuple(causes), codes[position]

    def _refuse(self, wrong: NDArray[np.bool_], what: str, values: NDArray | ExtensionArray) -> None:
        if wrong.any():
            first = int(wrong.argmax())
            raise InputError(
                f"{what} for {wrong.sum()} sample(s); the first is {self.index[first]}, with {values[first]}. "
                "Correct them or leave them out."
            )
