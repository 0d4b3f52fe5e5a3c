"""Levels that nobody has who is at risk at an event. The partial likelihood does not depend on their ratios."""

from collections.abc import Collection, Hashable, Sequence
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


def without_unexposed(
    design: Design,
    samples: Sequence[Sample],
    sets: RiskSets,
    *,
    for_risks: bool = False,
    any_reference: Collection[Hashable] = (),
) -> Design:
    """Less the coefficients that the likelihood does not depend on, in any of the imputations `samples`.

    Such a level then has the reference's hazard. If it is the reference, or no term is left, the ratios that were
    asked for do not exist, so `Fit` refuses. Risks need none: the commonest level becomes their reference,
    as it does for the variables in `any_reference`.
    """
    rows = at_risk(sets)
    if not len(rows):
        return design
    for sample in samples:
        exposed = sample.covariates.iloc[rows]
        places = design.places  # the groups of `own_baselines` have none
        for term in [term for term in design.terms if str(term.variable) in places]:
            if _is_constant(exposed, term.variable) and not _is_constant(sample.covariates, term.variable):
                design = design.without(term.variable) if for_risks or design.terms[1:] else design
                continue
            lost = tuple(sorted({*term.unexposed, *unexposed_levels(term, exposed)}))
            reference = term.reference
            if reference in lost and (for_risks or term.variable in any_reference):
                codes = term.codes(exposed[term.variable])
                reference = int(np.bincount(codes[~np.isin(codes, lost)]).argmax())
            if reference not in lost:
                design = design.with_term(replace(term, reference=reference, unexposed=lost))
    return design


def _is_constant(frame: pd.DataFrame, variable: Hashable) -> bool:
    values = frame[variable]
    return bool((values == values.iloc[0]).all())


def left_out(design: Design, estimable: Design) -> list[str]:
    """The variables and levels that `without_unexposed` gave no ratio."""
    kept = {term.variable: term for term in estimable.terms}
    names = [str(term.variable) for term in design.terms if term.variable not in kept]
    for term in kept.values():
        names += [f"{term.variable}={term.levels[place]}" for place in term.unexposed if term.levels]
    return names


def no_ratio_note(design: Design, estimable: Design) -> str:
    lost = left_out(design, estimable)
    if not lost:
        return ""
    note = f"There is no ratio for {', '.join(lost)}, since those at risk at its events do not differ in that."
    for term in estimable.terms:
        if term.levels and term.reference != design.term(term.variable).reference:
            note += f" The reference of {term.variable} is {term.levels[term.reference]} instead."
    return note
