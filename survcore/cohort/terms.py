"""How an analysis shapes its covariates into terms, and whether they can be fitted."""

from collections.abc import Collection, Mapping
from itertools import pairwise
from math import inf
from typing import Any

import pandas as pd

from survcore.cohort.assays import CleanAssay
from survcore.cohort.cohort import Cohort
from survcore.cohort.inputs import Inputs
from survcore.cohort.store import Store
from survcore.errors import Problems
from survcore.estimators.design import Design, check_rank
from survcore.study.analyses import Scan
from survcore.study.model import Model
from survcore.study.schema import Study
from survcore.study.terms import Terms


def term_options(study: Study, name: str, stores: Mapping[str, Store]) -> dict[str, Any]:
    """The keywords of `Design.of`. A feature is scaled as its assay is, unless `per` names it."""
    analysis = study.analyses[name]
    if isinstance(analysis, Scan):
        return {"splines": analysis.splines}
    if not isinstance(analysis, Terms):
        return {}
    per = {
        term: CleanAssay(stores[source], study.assays[source], stores[source].samples[:0]).per
        for term in analysis.covariates
        if (source := study.split(term)[0] or "") in stores
    }
    shapes = {key: getattr(analysis, key) for key in ("splines", "reference", "interactions")}
    return {"per": per | analysis.per, **shapes}


def among_terms(options: Mapping[str, Any], terms: Collection[str]) -> dict[str, Any]:
    """What `term_options` says of a model with only these terms."""
    return {
        key: [pair for pair in shapes if set(pair) <= set(terms)]
        if key == "interactions"
        else {term: shape for term, shape in shapes.items() if term in terms}
        for key, shapes in options.items()
    }


def check_design(inputs: Inputs, cohort: Cohort, problems: Problems) -> None:
    if cohort.covariates.empty or problems.found:
        return
    analysis = inputs.analysis
    options = term_options(inputs.study, inputs.name, inputs.stores)
    for key, terms in analysis.covariate_sets.items():
        own = cohort.covariates.drop(columns=[name for name in analysis.covariates if name not in terms])
        if own.empty:
            continue
        with problems.collect(inputs.key):
            design = Design.of(own, **among_terms(options, terms))
            with problems.collect(f"{inputs.key}.{key}"):
                check_rank(own, cohort.baselines, design)


def check_interaction(inputs: Inputs, cohort: Cohort, problems: Problems) -> None:
    assert isinstance(inputs.analysis, Scan)
    values = cohort.covariates.get(inputs.analysis.interaction)
    if values is not None and isinstance(values.dtype, pd.CategoricalDtype) and values.nunique() > 2:
        problems.add(
            f"{inputs.key}.interaction: {values.name!r} has {values.nunique()} levels, and it needs a number or "
            "two levels. Use merge in samples.factors, or include."
        )


def check_windows(inputs: Inputs, cohort: Cohort, problems: Problems) -> None:
    model, outcome = inputs.analysis, cohort.outcome
    assert isinstance(model, Model)
    times = outcome.time[outcome.codes == outcome.code(model.cause)]
    for begin, end in pairwise([-inf, *sorted(model.windows), inf]) if model.windows else ():
        if not ((times > begin) & (times <= end)).any():
            where = " and ".join([f"after {begin:g}"] * (begin > -inf) + [f"up to {end:g}"] * (end < inf))
            problems.add(f"{inputs.key}.windows: no sample has {model.cause!r} {where}. Move or remove a time.")
            return
