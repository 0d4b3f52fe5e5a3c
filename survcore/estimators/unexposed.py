"""Levels that nobody has who is at risk at an event. The partial likelihood does not depend on their ratios."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.engine.risk_sets import Indices, RiskSets
from survcore.estimators.design import Design
from survcore.estimators.sample import Sample
from survcore.estimators.terms import Term


def at_risk(sets: RiskSets) -> Indices:
    """The sample's rows that are in some event's risk set."""
    return sets.order[sets.exposed > 0]


def unexposed_levels(term: Term, exposed: pd.DataFrame) -> list[int]:
    """The places of a factor's levels that none of these rows has."""
    if term.levels is None:
        return []
    return np.setdiff1d(range(len(term.levels)), term.codes(exposed[term.variable])).tolist()


def without_unexposed(samples: Sequence[Sample], design: Design, cause: str, model: str) -> tuple[list[Sample], Design]:
    """The same likelihood, less the coefficients that it does not depend on. `samples` are the imputations.

    The rows of such a level join the reference. A reference that is itself such a level stays, so `Fit` refuses it.
    """
    rows = at_risk(samples[0].risk_sets(cause, model))
    exposed = pd.concat([sample.covariates.iloc[rows] for sample in samples])
    for term in design.terms:
        lost = unexposed_levels(term, exposed)
        if exposed[term.variable].nunique() < 2:
            design = design.without(term.variable) if len(design.terms) > 1 else design
        elif term.levels and lost and term.reference not in lost:
            reference = term.levels[term.reference]
            kept = tuple(level for place, level in enumerate(term.levels) if place not in lost)
            design = design.with_term(replace(term, levels=kept, reference=kept.index(reference)))
            samples = [_merged(sample, term, lost, reference) for sample in samples]
    return list(samples), design


def _merged(sample: Sample, term: Term, places: list[int], reference: object) -> Sample:
    covariates = sample.covariates.copy()
    values = covariates[term.variable]
    covariates[term.variable] = values.mask(np.isin(term.codes(values), places), reference)
    return replace(sample, covariates=covariates)
