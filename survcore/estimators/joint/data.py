"""The subjects and measurements of a joint model, as checked arrays."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from survcore.arrays import Codes, Floats
from survcore.errors import InputError
from survcore.estimators.design import Design, check_rank
from survcore.estimators.grouping import MOST_JOINT_STRATA
from survcore.estimators.joint.baseline import BASELINES
from survcore.estimators.joint.trajectory import LINKS
from survcore.estimators.outcome import Outcome, merged_times
from survcore.estimators.sample import Sample, aligned, choose
from survcore.estimators.visits import numeric_columns, whose_and_when

MOST_KNOTS = 30
ROLES = ("hazard", "levels", "rates")


@dataclass(frozen=True)
class Trajectory:
    """The marker's mixed model. `adjust` and `by_time` are tables of covariates, like the hazard's `adjust`."""

    time: str = "linear"
    random: str = "slope"
    adjust: Any = None
    by_time: Any = None


@dataclass(frozen=True)
class Subjects:
    """Covariates are centred and scaled. `levels` and `rates` are the trajectory's `adjust` and `by_time`."""

    position: Codes  # among the samples that are at risk
    joined: Floats  # the outcome's entry
    entry: Floats  # then, or at the first value of the marker
    exit: Floats
    code: Codes
    stratum: Codes
    weight: Floats
    hazard: Floats
    levels: Floats
    rates: Floats

    def __len__(self) -> int:
        return len(self.exit)

    def take(self, rows: Any) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    def event_free_at(self, time: Floats | float) -> Self:
        return replace(self, entry=self.joined, exit=np.full(len(self), time, float), code=np.zeros_like(self.code))


@dataclass(frozen=True)
class Measurements:
    subject: Codes  # a row of the subjects
    time: Floats
    value: Floats

    def take(self, rows: Any) -> Self:
        return replace(self, subject=self.subject[rows], time=self.time[rows], value=self.value[rows])

    def of(self, subjects: Codes) -> Self:
        """Those of some subjects, who are numbered afresh in the order given."""
        place = pd.Index(subjects).get_indexer(self.subject)
        return replace(self, subject=place).take(place >= 0)


@dataclass(frozen=True)
class ScaledDesign:
    """A design, with the centre and spread that keep the fit well conditioned."""

    design: Design
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, frame: pd.DataFrame, strata: Codes | None = None) -> Self:
        design, matrix = check_rank(frame, strata)
        return cls(design, matrix.mean(axis=0), matrix.std(axis=0))

    def matrix(self, frame: pd.DataFrame) -> Floats:
        return (self.design.matrix(frame) - self.centre) / self.spread


class JointData:
    """All that the joint models of several markers share."""

    def __init__(
        self,
        outcome: Outcome,
        visits: pd.DataFrame,
        *,
        id: Hashable = "sample",
        time: Hashable = "time",
        adjust: Any = None,
        trajectory: Trajectory | None = None,
        link: str = "value",
        baseline: str = "spline",
        knots: Sequence[float] | None = None,
        strata: Any = None,
        weights: Any = None,
        cluster: Any = None,
        min_events: int = 5,
        from_first_value: bool | None = None,
        maxima: dict[Hashable, Any] | None = None,
    ) -> None:
        """`maxima` gathers each marker's maximum as plain data. One that is there already is not searched for."""
        self.maxima = maxima
        self.from_first_value = None if from_first_value is None else bool(from_first_value)
        trajectory = trajectory or Trajectory()
        self.trajectory = trajectory
        self.baseline = baseline
        self.knots = None if knots is None else np.asarray(knots, float).ravel()
        self.min_events = max(min_events, 1)
        self.id = id
        self.time = time
        self.visits = visits
        sample = Sample.of(outcome, adjust, strata, weights, cluster)
        self.sample = sample
        self._given = outcome
        outcome = sample.outcome
        self.outcome = outcome
        self._check(link)
        self.links = LINKS[link]
        tables = (trajectory.adjust, trajectory.by_time)
        frames = [sample.covariates, *(self._aligned(table, "The trajectory's covariates") for table in tables)]
        self.frames = dict(zip(ROLES, frames, strict=True))
        self.scaled = {
            role: ScaledDesign.of(frame, sample.strata if role == "hazard" else None)
            for role, frame in self.frames.items()
        }
        self.stratum_labels = self._aligned(strata, "strata")
        n = len(outcome)
        entry = np.zeros(n) if outcome.entry is None else outcome.entry
        self.subjects = Subjects(
            position=np.arange(n),
            joined=entry,
            entry=entry,
            exit=outcome.time,
            code=outcome.codes,
            stratum=np.zeros(n, np.int64) if sample.strata is None else sample.strata,
            weight=np.ones(n) if sample.weights is None else sample.weights,
            **{role: self.scaled[role].matrix(self.frames[role]) for role in ROLES},
        )
        subject, when = whose_and_when(outcome.index, visits, id, time)
        if len(visits) and (subject < 0).all():
            raise InputError(f"No visit belongs to a sample. Check that {id!r} holds the outcome's sample IDs.")
        exits, when = merged_times(outcome.time, when)
        self._late = (subject >= 0) & (when > exits[subject])
        used = np.flatnonzero((subject >= 0) & ~self._late)
        self._used = used[np.lexsort((when[used], subject[used]))]
        self._subject = subject[self._used]
        self._when = when[self._used]

    def measurements(self, marker: Hashable) -> tuple[Measurements, int]:
        """The marker's values up to each subject's exit, and the number of later ones."""
        values = marker_values(self.visits, marker)
        found = Measurements(self._subject, self._when, values[self._used])
        return found.take(~np.isnan(found.value)), int((~np.isnan(values[self._late])).sum())

    def _aligned(self, table: Any, name: str) -> pd.DataFrame:
        return aligned(self._given, table, name).iloc[self.sample.subject]

    def _check(self, link: str) -> None:
        choose("link", link, tuple(LINKS))
        choose("baseline", self.baseline, BASELINES)
        choose("trajectory.time", self.trajectory.time, ("linear", "spline"))
        choose("trajectory.random", self.trajectory.random, ("intercept", "slope"))
        if "slope" in LINKS[link] and self.trajectory.random != "slope":
            raise InputError(f"link {link!r} needs slopes that differ between subjects. Set random to 'slope'.")
        if self.knots is not None and self.baseline == "weibull":
            raise InputError("A Weibull baseline has no knots. Leave them out, or choose piecewise or spline.")
        if self.knots is not None and (len(self.knots) > MOST_KNOTS or not (self.knots > 0).all()):
            raise InputError(f"knots is {self.knots.tolist()}. Give at most {MOST_KNOTS} times above 0.")
        if self.outcome.entry is not None and self.outcome.entry.min() < 0:
            raise InputError(f"An entry is {self.outcome.entry.min():g}, and a joint model starts at 0. Set start=0.")
        if not self.outcome.time.max() > 0:
            raise InputError("Every time is 0. A joint model needs follow-up.")
        count = 1 if self.sample.strata is None else len(np.unique(self.sample.strata))
        if count > MOST_JOINT_STRATA:
            raise InputError(
                f"strata has {count} levels, over a joint model's limit of {MOST_JOINT_STRATA}. Merge some."
            )


def marker_values(visits: pd.DataFrame, marker: Hashable) -> Floats:
    values = numeric_columns(visits, [marker])[:, 0]
    if np.isinf(values).any():
        raise InputError(f"Marker {marker!r} has an infinite value. Correct it, or make it missing.")
    return values
