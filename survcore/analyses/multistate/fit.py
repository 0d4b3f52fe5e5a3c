"""Fits each transition's model, examines it, and predicts the profiles' states."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from survcore.analyses.checks import checks_table
from survcore.analyses.curve_bias import curve_checks
from survcore.analyses.design_checks import thin_levels
from survcore.analyses.imputation.tasks import beside, complete_cases, completed
from survcore.analyses.model.doubts import doubts
from survcore.analyses.multistate import tables
from survcore.analyses.multistate.checks import verdicts
from survcore.analyses.multistate.course import course_of, horizons_within
from survcore.analyses.multistate.settings import Multistate
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.cohort.risk import read_profiles
from survcore.errors import InputError
from survcore.estimators.comparisons import described, model_tests
from survcore.estimators.counting_process import stretched
from survcore.estimators.design import Design
from survcore.estimators.effects import influential_samples
from survcore.estimators.imputation.examined import ranking
from survcore.estimators.imputation.fits import PooledFit
from survcore.estimators.imputation.tables import RISK, TableStack
from survcore.estimators.multistate.course import Course
from survcore.estimators.multistate.model import TransitionModels
from survcore.estimators.multistate.transitions import Transition
from survcore.estimators.sample import Sample

PROFILE_TIMES = 25  # beside the horizons


def run(task: Task[Multistate]) -> dict[str, pd.DataFrame]:
    cohort = task.cohort
    analysis = task.analysis
    course = course_of(task)
    design = task.in_order(stretched(_people(task, course), task.time_varying)).design(**task.term_options)
    models = [_models(each, design) for each in completed(task)]

    pieces = defaultdict(list)
    for place, n in enumerate(course.counts()["n"]):
        own = [each.transitions[place] for each in models]
        for name, table in _examined(own, n, analysis.min_events):
            pieces[name].append(table.assign(**{"from": own[0].source, "to": own[0].target}))
    declared = (tables.TRANSITIONS, tables.COEFFICIENTS, tables.TESTS, tables.INFLUENCE)
    found = {each.name: stacked(pieces[each.name], each.columns.split()) for each in declared}
    if cohort.is_pooled and pieces["coefficients"]:
        pooled = stacked(pieces["coefficients"], [*tables.COEFFICIENTS.columns.split(), "fmi", "mc_error"])
        found["coefficients"] = beside(pooled, _of_complete_cases(task, design), ["from", "to", "term"], p="p_wald")
    found["markov"] = _markov(models)
    found["profiles"] = stacked(_profiles(task, models), tables.PROFILES.columns.split())
    checks = [*verdicts(found, task), *curve_checks(task), *thin_levels(cohort.covariates, cohort.cluster)]
    return found | {"checks": checks_table(checks), "exclusions": cohort.exclusions, "flow": cohort.flow}


def _people(task: Task[Multistate], course: Course) -> Sample:
    cohort = task.cohort
    return Sample.of(course.whole(), cohort.covariates, cohort.strata, cohort.weights, cohort.cluster)


def _models(task: Task[Multistate], design: Design) -> TransitionModels:
    course = course_of(task)
    analysis = task.analysis
    return TransitionModels(
        course, _people(task, course), design, task.time_varying, analysis.ties, analysis.min_events
    )


def _of_complete_cases(task: Task[Multistate], design: Design) -> pd.DataFrame | None:
    try:
        fits = _models(complete_cases(task), design).fits
    except InputError:
        return None
    rows = [
        fit.coefficients.assign(n=fit.n, **{"from": source, "to": target}) for (source, target), fit in fits.items()
    ]
    return pd.concat(rows) if rows else None


def _pooled(imputations: list[Transition]) -> tuple[Any, str]:
    """A transition's fit, pooled if there are several imputations, and the note on it."""
    first = imputations[0]
    if first.fit is None or not (len(imputations) > 1 and len(first.fit.beta)):
        return first.fit, first.note
    samples = [each.sample for each in imputations if each.sample]
    try:
        return PooledFit.of(samples, first.target, "cause_specific", first.fit.ties, first.fit.design), first.note
    except InputError as error:
        return None, f"In one of the imputations: {error}"


def _markov(models: list[TransitionModels]) -> pd.DataFrame:
    tests = [each.markov_tests() for each in models]
    if len(tests) == 1:
        return tests[0]
    stack = TableStack(tests, ["from", "to"])
    stack.ratios()
    stack.signed_test("p")
    return stack.table.assign(statistic=scipy.special.chdtri(1, stack.table["p"]), method="pooled_deviate")


def _examined(imputations: list[Transition], n: int, min_events: int) -> Iterator[tuple[str, pd.DataFrame]]:
    transition = imputations[0]
    fit, note = _pooled(imputations)
    row = {"n": n, "events": transition.events, "note": note}
    if fit is None:
        status = "too_few_events" if transition.events < min_events else "not_converged"
        yield "transitions", pd.DataFrame([row | {"status": status}])
        return
    row |= {"status": fit.status, "coefficients": len(fit.beta), "loglik": fit.loglik}
    row["note"] = " ".join(filter(None, [transition.note, fit.separation]))
    if len(fit.beta):
        row["c_index"] = ranking(fit)["c_index"]
        terms = described(fit.design, fit.sample.covariates).drop(columns="term")
        ratios = fit.coefficients.join(terms).assign(status=fit.status, n=fit.n, events=fit.events)
        tests = model_tests(fit)
        yield "coefficients", ratios.assign(note=doubts(fit, ratios, tests))
        yield "tests", tests
        yield "influence", influential_samples(fit)
    yield "transitions", pd.DataFrame([row])


def _profiles(task: Task[Multistate], models: list[TransitionModels]) -> list[pd.DataFrame]:
    if not task.analysis.profiles:
        return []
    course = models[0].course
    begin = task.cohort.outcome.first_entry
    end = course.recorded[course.to >= 0].max(initial=0)
    times = np.union1d(np.linspace(begin, max(begin, end), PROFILE_TIMES + 1)[1:], horizons_within(task, course))
    try:
        profiles = read_profiles(task.analysis.profiles, task.cohort)
        predicted = [each.predict(profiles, times).assign(note="") for each in models]
    except InputError as error:
        return [pd.DataFrame({"profile": list(task.analysis.profiles), "note": str(error)})]
    if len(predicted) == 1:
        return predicted
    stack = TableStack(predicted, ["profile", "state", "time"])
    stack.estimate("probability")
    stack.interval("probability", RISK)
    return [stack.table]
