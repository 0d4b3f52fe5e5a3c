"""Fits each transition's model, examines it, and predicts the profiles' states."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.analyses.checks import checks_table
from survcore.analyses.design import thin_levels
from survcore.analyses.multistate import tables
from survcore.analyses.multistate.checks import verdicts
from survcore.analyses.multistate.course import course_of, horizons_within
from survcore.analyses.multistate.settings import Multistate
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.cohort.risk import read_profiles
from survcore.errors import InputError
from survcore.estimators.comparisons import described, model_tests
from survcore.estimators.concordance import concordance
from survcore.estimators.effects import influential_samples
from survcore.estimators.multistate.model import TransitionModels
from survcore.estimators.multistate.transitions import Transition
from survcore.estimators.sample import Sample
from survcore.estimators.stretches import stretched

PROFILE_TIMES = 25  # beside the horizons


def run(task: Task[Multistate]) -> dict[str, pd.DataFrame]:
    cohort, analysis, course = task.cohort, task.analysis, course_of(task)
    people = Sample.of(course.whole(), cohort.covariates, cohort.strata, cohort.weights, cohort.cluster)
    design = task.in_order(stretched(people, task.time_varying)).design(**task.term_options)
    models = TransitionModels(course, people, design, task.time_varying, analysis.ties, analysis.min_events)

    pieces = defaultdict(list)
    for transition, n in zip(models.transitions, course.counts()["n"], strict=True):
        for name, table in _examined(transition, n, analysis.min_events):
            pieces[name].append(table.assign(**{"from": transition.source, "to": transition.target}))
    declared = (tables.TRANSITIONS, tables.COEFFICIENTS, tables.TESTS, tables.INFLUENCE)
    found = {each.name: stacked(pieces[each.name], each.columns.split()) for each in declared}
    found["markov"] = models.markov_tests()
    found["profiles"] = stacked(_profiles(task, models), tables.PROFILES.columns.split())
    checks = [*verdicts(found, task), *thin_levels(cohort.covariates, cohort.cluster)]
    return found | {"checks": checks_table(checks), "exclusions": cohort.exclusions, "flow": cohort.flow}


def _examined(transition: Transition, n: int, min_events: int) -> Iterator[tuple[str, pd.DataFrame]]:
    fit = transition.fit
    row = {"n": n, "events": transition.events, "note": transition.note}
    if fit is None:
        status = "too_few_events" if transition.events < min_events else "not_converged"
        yield "transitions", pd.DataFrame([row | {"status": status}])
        return
    row |= {"status": fit.status, "coefficients": len(fit.beta), "loglik": fit.loglik}
    row["note"] = " ".join(filter(None, [transition.note, fit.separation]))
    if len(fit.beta):
        row["c_index"] = concordance(fit)["c_index"]
        terms = described(fit.design, fit.sample.covariates).drop(columns="term")
        yield "coefficients", fit.coefficients.join(terms).assign(status=fit.status, n=fit.n, events=fit.events)
        yield "tests", model_tests(fit)
        yield "influence", influential_samples(fit)
    yield "transitions", pd.DataFrame([row])


def _profiles(task: Task[Multistate], models: TransitionModels) -> list[pd.DataFrame]:
    if not task.analysis.profiles:
        return []
    course = models.course
    begin, end = task.cohort.outcome.first_entry, course.recorded[course.to >= 0].max(initial=0)
    times = np.union1d(np.linspace(begin, max(begin, end), PROFILE_TIMES + 1)[1:], horizons_within(task, course))
    try:
        return [models.predict(read_profiles(task.analysis.profiles, task.cohort), times).assign(note="")]
    except InputError as error:
        return [pd.DataFrame({"profile": list(task.analysis.profiles), "note": str(error)})]
