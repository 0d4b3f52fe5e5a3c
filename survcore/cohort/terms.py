"""How an analysis shapes its covariates into terms, and whether they can be fitted."""

from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from math import inf
from typing import Any

import pandas as pd

from survcore.cohort.assays.clean_assay import CleanAssay
from survcore.cohort.assays.store import Store
from survcore.cohort.cohort import Cohort
from survcore.cohort.inputs import Inputs
from survcore.cohort.time_varying import every_value
from survcore.errors import Problems
from survcore.estimators.design import Design, check_rank
from survcore.study.analyses import Scan
from survcore.study.model import ModelAnalysis
from survcore.study.schema import Study
from survcore.study.terms import Terms


def term_options(study: Study, name: str, stores: Mapping[str, Store]) -> dict[str, Any]:
    """The keywords of `Design.of`. A feature is scaled as its assay is, unless `per` names it."""
    analysis = study.analyses[name]
    if isinstance(analysis, Scan):
        return {"splines": analysis.splines}
    if not isinstance(analysis, Terms):
        return {}
    per = {}
    for term in analysis.covariates:
        source = study.split(term)[0] or ""
        if source in stores:
            per[term] = CleanAssay(stores[source], study.assays[source], stores[source].samples[:0]).per
        elif source in study.markers:
            per[term] = study.markers[source].per
    shapes = {key: getattr(analysis, key) for key in ("splines", "reference", "interactions")}
    return {"per": per | analysis.per, **shapes}


def among_terms(options: Mapping[str, Any], terms: Collection[str]) -> dict[str, Any]:
    """What `term_options` says of a model with only these terms."""
    kept: dict[str, Any] = {}
    for key, shapes in options.items():
        if key == "interactions":
            kept[key] = [pair for pair in shapes if set(pair) <= set(terms)]
        else:
            kept[key] = {term: shape for term, shape in shapes.items() if term in terms}
    return kept


def check_design(inputs: Inputs, cohort: Cohort, problems: Problems) -> None:
    check_intervals(inputs, cohort, problems)
    if problems.found:
        return
    values = every_value(cohort)
    if values.empty:
        return
    analysis = inputs.analysis
    strata = None if cohort.baselines is None else cohort.baselines.loc[values.index]
    options = term_options(inputs.study, inputs.name, inputs.stores)
    for key, terms in analysis.covariate_sets.items():
        own = values.drop(columns=[name for name in analysis.covariates if name not in terms])
        if own.empty:
            continue
        with problems.collect(inputs.key):
            design = Design.of(own, **among_terms(options, terms))
            with problems.collect(f"{inputs.key}.{key}"):
                check_rank(own, strata, design)


def check_intervals(inputs: Inputs, cohort: Cohort, problems: Problems) -> None:
    """What start-stop rows rule out, which only their data show."""
    if inputs.endpoint.interval_start:
        for conflict in _interval_conflicts(inputs, cohort):
            problems.add(f"{inputs.key}.{conflict}")


def _interval_conflicts(inputs: Inputs, cohort: Cohort) -> Iterator[str]:
    analysis = inputs.analysis
    changing = [name for name in cohort.time_varying if inputs.study.split(name)[0] is None]
    if changing:
        yield from analysis.varying_conflicts(changing)
    scanned = (name for part in inputs.measured if not part.covariate for name in part.values)
    both = set(changing).intersection(scanned)
    if both:
        yield f"{analysis.covariates_key}: {min(both)!r} is also the name of a marker. Rename one."
    if cohort.outcome.gaps is not None and not analysis.takes_varying:
        yield "endpoint: some samples have gaps between their intervals, and this kind needs unbroken follow-up."
    elif cohort.outcome.gaps is not None and "fine_gray" in analysis.models:
        yield "models: fine_gray has no censoring weights for follow-up with gaps. Set models: [cause_specific]."


def check_interaction(inputs: Inputs, cohort: Cohort, problems: Problems) -> None:
    assert isinstance(inputs.analysis, Scan)
    values = every_value(cohort).get(inputs.analysis.interaction)
    if values is not None and isinstance(values.dtype, pd.CategoricalDtype) and values.nunique() > 2:
        problems.add(
            f"{inputs.key}.interaction: {values.name!r} has {values.nunique()} levels, and it needs a number or "
            "two levels. Use merge in samples.factors, or include."
        )
    modifier = inputs.analysis.interaction
    if modifier in cohort.incomplete:
        problems.add(
            f"{inputs.key}.interaction: {modifier!r} has {cohort.recorded_covariates[modifier].isna().sum():,} gap(s). "
            "Imputed without each feature's product with it, they would mix its groups and shrink the interaction. "
            f'Leave those samples out, with include: "`{modifier}` is not missing". The other covariates stay imputed.'
        )


def check_windows(inputs: Inputs, cohort: Cohort, problems: Problems) -> None:
    model = inputs.analysis
    outcome = cohort.outcome
    assert isinstance(model, ModelAnalysis)
    times = outcome.time[outcome.codes == outcome.code(model.cause)]
    if not model.windows:
        return
    for begin, end in pairwise([-inf, *sorted(model.windows), inf]):
        if not ((times > begin) & (times <= end)).any():
            limits = {"after": begin, "up to": end}
            where = " and ".join(f"{word} {limit:g}" for word, limit in limits.items() if abs(limit) < inf)
            problems.add(f"{inputs.key}.windows: no sample has {model.cause!r} {where}. Move or remove a time.")
            return
