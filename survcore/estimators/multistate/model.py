"""The models of all of a course's transitions together."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.errors import InputError
from survcore.estimators.comparisons import TEST_COLUMNS, model_tests
from survcore.estimators.counting_process import TimeVarying, stretched
from survcore.estimators.design import Design, refuse_late_strata
from survcore.estimators.fit import Fit
from survcore.estimators.incidence import checked_horizons
from survcore.estimators.multistate.course import Course
from survcore.estimators.multistate.occupancy import refuse_subcohort
from survcore.estimators.multistate.profiles import Profile, hazard_models
from survcore.estimators.multistate.transitions import fit_transitions, markov_test
from survcore.estimators.sample import Sample

MARKOV_COLUMNS = ["from", "to", "beta", "se", "hr", "ci_low", "ci_high", "statistic", "df", "p", "method", "note"]


def multistate(
    course: Course,
    covariates: Any = None,
    *,
    strata: Any = None,
    weights: Any = None,
    cluster: Any = None,
    ties: str = "efron",
    min_events: int = 5,
    time_varying: pd.DataFrame | None = None,
    onsets: Any = None,
    **terms: Any,
) -> "TransitionModels":
    """A Cox model for each transition. Everything has a row for each person, and the keywords are those of `cox`."""
    outcome = course.whole()
    people = Sample.of(outcome, covariates, strata, weights, cluster)
    varying = TimeVarying.of(outcome, time_varying, onsets)
    return TransitionModels(course, people, stretched(people, varying).design(**terms), varying, ties, min_events)


class TransitionModels:
    def __init__(
        self, course: Course, people: Sample, design: Design, varying: TimeVarying, ties: str, min_events: int
    ) -> None:
        self.course = course
        self.people = people
        self.design = design
        self.transitions = list(fit_transitions(course, people, design, varying, ties, min_events))
        self._settings = ties, min_events

    def __repr__(self) -> str:
        table = self.coefficients.to_string(index=False, float_format="{:.4g}".format)
        notes = [f"{each.source} → {each.target}: {each.note}" for each in self.transitions if each.note]
        return "\n".join([repr(self.course), table, *notes])

    @property
    def fits(self) -> dict[tuple[Hashable, Hashable], Fit]:
        """By the two states, for the transitions that could be fitted."""
        return {(each.source, each.target): each.fit for each in self.transitions if each.fit}

    @property
    def coefficients(self) -> pd.DataFrame:
        return _by_transition({key: fit.coefficients for key, fit in self.fits.items()}, ["term", "beta", "se"])

    def tests(self) -> pd.DataFrame:
        """Those of `cox`, for each transition."""
        return _by_transition({key: model_tests(fit) for key, fit in self.fits.items()}, TEST_COLUMNS)

    def markov_tests(self) -> pd.DataFrame:
        """For each transition out of a later state: its ratio per unit of time spent before arriving, and the test."""
        later = [each for each in self.transitions if each.fit and each.source != self.course.states[0]]
        rows = [{"from": each.source, "to": each.target, **markov_test(self.course, each)} for each in later]
        return pd.DataFrame(rows, columns=MARKOV_COLUMNS)

    def predict(self, profiles: pd.DataFrame, times: ArrayLike) -> pd.DataFrame:
        """By `profile`, `state` and `time`, a probability with its interval. `profiles` holds any strata too."""
        times = np.unique(checked_horizons(times, self.course.recorded.max()))
        refuse_subcohort(self.people)
        fits = hazard_models(self.transitions, *self._settings)
        first = self.transitions[0].sample
        if first:
            refuse_late_strata(first.outcome, first.strata)
        tables = {}
        for place, name in enumerate(profiles.index):
            row = profiles.iloc[[place]]
            tables[name] = Profile(self.course, fits, row, self._stratum(row)).at(times)
        return pd.concat(tables, names=["profile"]).reset_index("profile").reset_index(drop=True)

    def _stratum(self, profile: pd.DataFrame) -> int:
        values = self.people.strata_values
        codes = self.people.strata
        if values is None or codes is None:
            return 0
        absent = [name for name in values if name not in profile]
        if absent:
            raise InputError(f"A profile needs a value of each of the strata, and lacks {absent[0]!r}.")
        wanted = profile[values.columns].iloc[0]
        same = (values.astype(object) == wanted).all(axis=1).to_numpy()
        if not same.any():
            raise InputError(f"Nobody is in the stratum {wanted.to_dict()} of profile {profile.index[0]!r}.")
        return int(codes[same.argmax()])


def _by_transition(tables: dict[tuple[Hashable, Hashable], pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame(columns=["from", "to", *columns])
    return pd.concat(tables, names=["from", "to"]).reset_index(["from", "to"]).reset_index(drop=True)
