"""Why a model's ratio is no finding, whatever its interval says. No summary quotes a ratio with such a note."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from survcore.analyses.checks import CONFOUNDING, Check
from survcore.analyses.model.tables import THIN_LEVEL
from survcore.errors import InputError
from survcore.estimators import confounding
from survcore.estimators.carriers import MIN_CARRIERS
from survcore.estimators.confounding import Adjustment
from survcore.estimators.empty_levels import without_unexposed
from survcore.estimators.fit import Fit
from survcore.estimators.imputation.fits import AnyFit
from survcore.estimators.terms import Term
from survcore.significance import LEVEL
from survcore.study.wording import examples


def doubts(fit: AnyFit, ratios: pd.DataFrame, tests: pd.DataFrame) -> pd.Series:
    """A note for each of the fit's `ratios`. A pooled fit's change is judged in its first imputation."""
    first = fit if isinstance(fit, Fit) else fit.first
    notes = pd.Series("", ratios.index)
    for variable, rows in ratios.dropna(subset="level").groupby("variable"):
        values = first.sample.values(variable)
        if first.design.term(variable).levels is None:  # a number that is 0 or 1
            values = values.astype(int)
        counts = values.value_counts()
        thin = list(map(str, counts.index[counts < MIN_CARRIERS]))
        notes[rows.index[rows["level"].isin(thin) | rows["reference"].isin(thin)]] = THIN_LEVEL
    claimed = ratios[(ratios["p_wald"] < LEVEL) & ~ratios["spline"] & (notes == "")]
    claimed = claimed[claimed["fit"] == "multivariable"] if "fit" in claimed else claimed
    for adjustment in _adjustments(first, tests):
        others = claimed[~claimed["variable"].isin(adjustment.variables)]
        with suppress(InputError):
            lost = others["term"].isin(_lost_terms(first, adjustment) if len(others) else [])
            notes[others.index[lost]] = f"It does not hold once {adjustment.condition}. {adjustment.advice}"
    return notes


def _adjustments(fit: Fit, tests: pd.DataFrame) -> Iterator[Adjustment]:
    """A number with few values has no test of linearity, so it is always tried as a factor."""
    sample = fit.sample
    yield from confounding.without_unknown(sample)
    bending = set(tests.loc[(tests["test"] == "linearity") & (tests["p"] < LEVEL), "term"])
    lines = {term.variable for term in fit.design.terms if not term.knots}
    for name in confounding.straight_covariates(sample):
        if name in lines and (name in bending or confounding.is_discrete(sample.covariates[name])):
            yield confounding.with_curves(sample, [name])


def _lost_terms(fit: Fit, adjustment: Adjustment) -> list[str]:
    design = fit.design
    columns = adjustment.sample.covariates.columns
    for name in fit.sample.covariates.columns.difference(columns):
        design = design.without(name)
    design = replace(design, terms=(*design.terms, *map(Term, columns.difference(fit.sample.covariates.columns))))
    sample = adjustment.sample
    sets = sample.risk_sets(fit.cause, fit.model, fit.ties)
    adjusted = Fit(sample, fit.cause, fit.model, fit.ties, without_unexposed(design, [sample], sets), sets)
    both = fit.coefficients.merge(adjusted.coefficients, on="term", suffixes=("", "_after"))
    beta, se, beta_after, se_after = both[["beta", "se", "beta_after", "se_after"]].to_numpy().T
    widening = confounding.usual_widening(fit.sample, adjustment, fit.cause)
    moved = confounding.moved(beta, se, beta_after, se_after, widening)
    holds = (both["p_wald_after"] < LEVEL) & (both["beta"] * both["beta_after"] > 0)
    return both.loc[moved & ~holds, "term"].tolist()


def confounding_checks(coefficients: pd.DataFrame) -> Iterator[Check]:
    notes = coefficients["note"].fillna("")
    doubted = coefficients[(notes != "") & (notes != THIN_LEVEL)]
    messages = [
        f"The ratio of {examples(terms.unique())} is no finding. {note}"
        for note, terms in doubted.groupby("note", sort=False)["term"]
    ]
    if messages:
        yield Check(CONFOUNDING, True, " ".join(messages))
