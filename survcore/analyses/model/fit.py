"""Fits the model for each cause, and examines it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survcore.analyses.checks import Check, checks_table
from survcore.analyses.design_checks import design_checks
from survcore.analyses.imputation.tasks import POOLED_COLUMNS, completed, pooled_ratio_table
from survcore.analyses.model import checks
from survcore.analyses.model.doubts import confounding_checks, doubts
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.errors import InputError
from survcore.estimators import effects, time_effects
from survcore.estimators.comparisons import (
    TEST_COLUMNS,
    attempted,
    bent,
    described,
    model_tests,
)
from survcore.estimators.design import Design
from survcore.estimators.empty_levels import no_ratio_note, without_unexposed
from survcore.estimators.fit import Fit
from survcore.estimators.imputation import examined
from survcore.estimators.imputation.fits import PooledFit
from survcore.estimators.rank_tests import gray_test, logrank_test
from survcore.estimators.sample import Sample
from survcore.study.model import ModelAnalysis

COLUMNS = {
    "coefficients": [
        *("fit", "term", *effects.RATIO_COLUMNS),
        *("variable", "level", "reference", "per", "per_sd", "spline", "status", "n", "events", "note"),
    ],
    "tests": TEST_COLUMNS,
    "fits": [
        *("status", "n", "events", "coefficients", "events_per_coefficient", "loglik"),
        *("c_index", "se", "ci_low", "ci_high", "censoring_weights", "note"),
    ],
    "over_time": time_effects.SMOOTH_COLUMNS,
    "windows": [*time_effects.WINDOW_COLUMNS, "note"],
    "shapes": ["variable", "value", "beta", "se", "hr", "ci_low", "ci_high", "linear", "median"],
    "subgroups": effects.SUBGROUP_COLUMNS,
    "influence": ["term", "sample", "dfbeta", "dfbetas"],
}


def run(task: Task[ModelAnalysis]) -> dict[str, pd.DataFrame]:
    cohort = task.cohort
    design = task.stretches.design(**task.term_options)
    samples = [each.stretches for each in completed(task)]
    found = defaultdict(list)
    for model, cause in task.models_and_causes:
        for name, table in _examined(task, samples, design, model, cause):
            found[name].append(table.assign(model=model, cause=cause))
    found["tests"].append(pd.DataFrame(_group_tests(task), columns=["model", "cause", *TEST_COLUMNS]))
    pooled_columns = POOLED_COLUMNS if cohort.is_pooled else []
    layouts = COLUMNS | {"coefficients": COLUMNS["coefficients"] + pooled_columns}
    tables = {name: stacked(found[name], ["model", "cause", *columns]) for name, columns in layouts.items()}
    general, about_design = design_checks(task, len(design.names))
    ratios = tables["coefficients"]
    confounded = confounding_checks(ratios[ratios["cause"] == task.cause])
    verdicts: list[Check] = [*checks.verdicts(tables, task.cause), *confounded, *general]
    return tables | {
        "checks": checks_table(verdicts),
        "censoring": about_design["censoring"],
        "exclusions": cohort.exclusions,
        "flow": cohort.flow,
    }


def _examined(
    task: Task[ModelAnalysis], samples: list[Sample], design: Design, model: str, cause: str
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Fit one model and cause, and give the pieces of its tables by name. `samples` has one for each imputation."""
    sample = task.stretches
    analysis = task.analysis
    size = len(design.names)
    events = np.count_nonzero(sample.outcome.codes == sample.outcome.code(cause))
    sizes = {
        "n": len(np.unique(sample.subject)),
        "events": events,
        "coefficients": size,
        "events_per_coefficient": events / size,
    }
    try:
        if events < analysis.min_events:
            raise InputError(f"It has {events} event(s), under `min_events`.")
        estimable = without_unexposed(design, samples, sample.risk_sets(cause, model))
        settings = (cause, model, analysis.ties, estimable)
        fit: Any = PooledFit.of(samples, *settings) if len(samples) > 1 else Fit(samples[0], *settings)
        ratios = pooled_ratio_table(task, fit)
    except InputError as error:
        sizes["status"] = "too_few_events" if events < analysis.min_events else "not_converged"
        yield "fits", pd.DataFrame([sizes | {"note": str(error)}])
        yield "coefficients", described(design, sample.covariates).assign(fit="multivariable", note="", **sizes)
        return
    note = f"{no_ratio_note(design, estimable)} {fit.separation}".strip()
    if len(estimable.names) < size:
        size = len(estimable.names)
        sizes |= {"coefficients": size, "events_per_coefficient": events / size}
    about = {"status": fit.status, "censoring_weights": fit.censoring_weights, "note": note}
    yield "fits", pd.DataFrame([sizes | about | {"loglik": fit.loglik, **examined.ranking(fit)}])

    # Each spline serves a test and a curve, and only its small table is kept.
    shapes = []

    def curve(variable: Hashable) -> Fit:
        curved = bent(fit, variable)
        shapes.append(effects.shape(fit, curved, variable))
        return curved

    tests = model_tests(fit, curve)
    yield "coefficients", ratios.assign(note=doubts(fit, ratios, tests))
    yield "tests", tests
    yield from (("shapes", table) for table in shapes)
    yield "over_time", examined.over_time(fit)
    yield "subgroups", effects.subgroup_ratios(fit)
    yield "influence", effects.influential_samples(fit)
    varying = list(estimable.places) if analysis.windows else checks.failing(tests, "ph")
    if varying:
        try:
            yield "windows", examined.windows(fit, analysis.windows or None, varying).assign(note="")
        except InputError as error:
            yield "windows", pd.DataFrame({"status": ["not_converged"], "note": str(error)})


def _group_tests(task: Task[ModelAnalysis]) -> Iterator[tuple]:
    """The log-rank and Gray tests. They go with the descriptive curves, so each cause has both, whatever is fitted."""
    cohort = task.cohort
    if cohort.groups is None or cohort.outcome.withheld:
        return
    for cause in task.endpoint.cause_names:
        design = {"cause": cause, "weights": cohort.weights, "cluster": cohort.cluster}
        for model, name, test in (("cause_specific", "logrank", logrank_test), ("fine_gray", "gray", gray_test)):
            verdict = attempted(partial(test, cohort.outcome, cohort.groups, **design))
            yield model, cause, name, task.analysis.group_by, *verdict
