"""A cause-specific Cox model for each transition, on the clock of the whole course."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.comparisons import ChiSquared, attempted, nested_test
from survcore.estimators.counting_process import TimeVarying, stretched
from survcore.estimators.design import Design
from survcore.estimators.empty_levels import no_ratio_note
from survcore.estimators.fit import Fit
from survcore.estimators.multistate.course import Course
from survcore.estimators.regression import fit_for_risks
from survcore.estimators.sample import Sample
from survcore.estimators.terms import Term

ARRIVAL = "(arrival)"


@dataclass(frozen=True)
class Transition:
    """`sample` has those who are ever at risk of it. Without a `fit`, the `note` says why."""

    source: Hashable
    target: Hashable
    sample: Sample | None = None
    fit: Fit | None = None
    note: str = ""

    @property
    def events(self) -> int:
        if self.sample is None:
            return 0
        return int(np.count_nonzero(self.sample.outcome.codes == self.sample.outcome.code(self.target)))


def fit_transitions(
    course: Course, people: Sample, design: Design, varying: TimeVarying, ties: str, min_events: int
) -> Iterator[Transition]:
    """`people` has a row for each of the course's. Steps, knots and references are those of the one `design`."""
    for state, destinations in course.destinations.items():
        outcome = course.outcome(state)
        try:
            if not outcome.at_risk.any():
                raise InputError(f"Nobody is ever followed in {state}.")
            sample = stretched(replace(people, outcome=outcome).take(np.flatnonzero(outcome.at_risk)), varying)
        except InputError as error:
            yield from (Transition(state, target, note=str(error)) for target in destinations)
            continue
        own, left_out = _estimable(design, sample.covariates)
        note = "".join(f"Everyone in {state} has the same {name}, so it is left out there. " for name in left_out)
        for target in destinations:
            transition = Transition(state, target, sample)
            try:
                if transition.events < min_events:
                    raise InputError(f"It has {transition.events} event(s), under `min_events`.")
                fit = fit_for_risks(sample, target, "cause_specific", ties, own)
                yield replace(transition, fit=fit, note=(note + no_ratio_note(own, fit.design)).strip())
            except InputError as error:
                yield replace(transition, note=str(error))


def _estimable(design: Design, covariates: pd.DataFrame) -> tuple[Design, list[Hashable]]:
    """Less the levels that nobody in a state has, and the terms that are constant there."""
    left_out = []
    for term in design.terms:
        values = covariates[term.variable]
        if values.nunique() < 2:
            design = design.without(term.variable)
            left_out.append(term.variable)
        elif term.levels:
            levels = tuple(term.levels[place] for place in np.unique(term.codes(values)))
            reference = term.levels[term.reference]
            place = levels.index(reference) if reference in levels else 0
            design = design.with_term(replace(term, levels=levels, reference=place))
    return design, left_out


def markov_test(course: Course, transition: Transition) -> dict[str, Any]:
    """Whether the time spent in earlier states matters: the model with the time of arrival, and its ratio per unit."""
    fit = transition.fit
    ratio = {}
    assert fit is not None
    rows = course.stays_in(transition.source)
    arrival = np.full(len(course), np.nan)
    arrival[course.subject[rows]] = course.arrival[rows]

    def test() -> ChiSquared:
        covariates = fit.sample.covariates.assign(**{ARRIVAL: arrival[fit.sample.subject]})
        larger = fit.with_design(fit.design.with_term(Term(ARRIVAL)), covariates)
        ratio.update(larger.coefficients.set_index("term").loc[ARRIVAL, ["beta", "se", "hr", "ci_low", "ci_high"]])
        return nested_test(larger, fit.design, fit)

    return attempted(test)._asdict() | ratio
