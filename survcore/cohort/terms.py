"""How an analysis shapes its covariates into terms."""

from collections.abc import Mapping
from itertools import pairwise
from math import inf
from typing import Any

from survcore.cohort.assays import CleanAssay
from survcore.cohort.store import Store
from survcore.errors import InputError
from survcore.estimators.outcome import Outcome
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
        for term in analysis.terms
        if (source := study.split(term)[0] or "") in stores
    }
    shapes = {key: getattr(analysis, key) for key in ("splines", "reference", "interactions")}
    return {"per": per | analysis.per, **shapes}


def check_windows(model: Model, outcome: Outcome) -> None:
    times = outcome.time[outcome.codes == outcome.code(model.cause)]
    for begin, end in pairwise([-inf, *sorted(model.windows), inf]) if model.windows else ():
        if not ((times > begin) & (times <= end)).any():
            where = " and ".join([f"after {begin:g}"] * (begin > -inf) + [f"up to {end:g}"] * (end < inf))
            raise InputError(f"no sample has {model.cause!r} {where}. Move or remove a time.")
