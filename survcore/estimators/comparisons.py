"""Tests and ratios that compare a fit with smaller and larger models of the same samples."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtri

from survcore.errors import InputError
from survcore.estimators.design import Design
from survcore.estimators.fit import Fit
from survcore.estimators.grouping import MOST_DISCRETE_VALUES
from survcore.estimators.imputation.fits import AnyFit, PooledFit
from survcore.estimators.terms import Term, quantile_knots
from survcore.text import STR

TEST_COLUMNS = ["test", "term", "statistic", "df", "p", "method", "note"]

F = TypeVar("F", Fit, PooledFit)


class ChiSquared(NamedTuple):
    statistic: float
    df: int
    p: float
    method: str
    note: str = ""


def chi_squared(statistic: float, df: int, method: str) -> ChiSquared:
    return ChiSquared(max(statistic, 0.0), df, float(chdtrc(df, max(statistic, 0.0))), method)


def attempted(test: Callable[[], ChiSquared]) -> ChiSquared:
    """Run a test. If its model cannot be fitted, the result has no p-value and gives the reason."""
    try:
        return test()
    except InputError as error:
        return ChiSquared(np.nan, 0, np.nan, "", str(error))


def wald_test(fit: AnyFit, places: NDArray[np.int64]) -> ChiSquared:
    if isinstance(fit, PooledFit):
        pooled, p = fit.wald_test(places)
        return ChiSquared(pooled, len(places), p, "pooled_wald")
    covariance = fit.covariance.to_numpy()[np.ix_(places, places)]
    if fit.sandwich or fit.status == "firth":
        covariance = covariance + np.diag(_further_variance(fit, places))
    se = np.sqrt(np.diag(covariance))
    deviates = fit.beta[places] / se
    correlation = covariance / np.outer(se, se)
    if np.linalg.matrix_rank(correlation, 1e-12, hermitian=True) < len(se):
        return ChiSquared(
            np.nan, len(se), np.nan, "", "There are too few clusters or events to test so many coefficients."
        )
    statistic = deviates @ np.linalg.solve(correlation, deviates)
    return chi_squared(statistic, len(se), "sandwich_wald" if fit.sandwich else "wald")


def _further_variance(fit: Fit, places: NDArray[np.int64]) -> NDArray[np.float64]:
    """What makes each coefficient's own test give its `p_wald`, where that is not the normal tail of beta / se."""
    table = fit.ratios(np.eye(len(fit.beta))[places])
    variance = table["se"].to_numpy() ** 2
    deviate = np.maximum(-ndtri(table["p_wald"].to_numpy() / 2), 1e-4)
    further = (fit.beta[places] / deviate) ** 2 - variance
    return np.where(further > 1e-6 * variance, further, 0)


def nested_test(fit: F, smaller: Design, fitted: F | None = None) -> ChiSquared:
    """Whether the fit needs more than `smaller`: the likelihood ratio where it holds, or else a sandwich test."""
    kept = set(smaller.names)
    extra = [place for place, name in enumerate(fit.design.names) if name not in kept]
    if isinstance(fit, PooledFit) or not fit.likelihood_holds:
        return wald_test(fit, np.array(extra))
    smaller_loglik = (fitted or fit.with_design(smaller)).supremum if kept else fit.null_loglik
    return chi_squared(2 * (fit.supremum - smaller_loglik), len(extra), "likelihood_ratio")


def continuous_terms(fit: AnyFit) -> list[Term]:
    values = fit.sample.covariates
    numeric = (term for term in fit.design.terms if term.levels is None)
    return [term for term in numeric if term.knots or values[term.variable].nunique() > MOST_DISCRETE_VALUES]


def bent(fit: F, variable: Hashable) -> F:
    """The fit with this variable as a spline."""
    term = fit.design.term(variable)
    if term.levels is not None or not (term.knots or fit.sample.covariates[variable].nunique() > MOST_DISCRETE_VALUES):
        raise InputError(f"{variable!r} is not continuous: it has at most {MOST_DISCRETE_VALUES} values, or levels.")
    if term.knots:
        return fit
    knots = quantile_knots(fit.sample.values(variable).to_numpy(float))
    return fit.with_design(fit.design.with_term(replace(term, knots=knots)))


def linearity_test(fit: F, curved: F, variable: Hashable) -> ChiSquared:
    term = fit.design.term(variable)
    return nested_test(curved, fit.design.with_term(replace(term, knots=())), None if term.knots else fit)


def _trend_test(fit: AnyFit, term: Term) -> ChiSquared:
    def numbered(covariates: pd.DataFrame) -> pd.DataFrame:
        covariates = covariates.copy()
        covariates[term.variable] = term.codes(covariates[term.variable])
        return covariates

    others = fit.design.without(term.variable)
    linear = others.with_term(Term(term.variable))
    if isinstance(fit, PooledFit):
        return nested_test(fit.with_design(linear, numbered), others)
    return nested_test(fit.with_design(linear, numbered(fit.sample.covariates)), others)


def global_tests(fit: AnyFit) -> pd.DataFrame:
    """The likelihood ratio, Wald and score tests of the hypothesis that every ratio is 1, where each is valid."""
    verdicts = {}
    if isinstance(fit, Fit) and fit.likelihood_holds:
        verdicts["likelihood_ratio"] = nested_test(fit, Design(()))
    verdicts["wald"] = wald_test(fit, np.arange(len(fit.beta)))
    if isinstance(fit, Fit):
        verdicts["score"] = chi_squared(fit.score_statistic(), len(fit.beta), _score_method(fit))
    return pd.DataFrame([(test, "global", *verdict) for test, verdict in verdicts.items()], columns=TEST_COLUMNS)


def _score_method(fit: AnyFit) -> str:
    if isinstance(fit, PooledFit):
        return "pooled_score"
    return "sandwich_score" if fit.sandwich else "score"


def _tests(fit: F, curve: Callable[[Hashable], F]) -> Iterator[tuple[str, str, Callable[[], ChiSquared]]]:
    """Each test's name, its term, and the function that runs it. `curve` gives the fit with a variable as a spline."""

    def linearity(variable: Hashable) -> ChiSquared:
        return linearity_test(fit, curve(variable), variable)

    design = fit.design
    places = fit.design.places
    for term in design.terms:
        name = str(term.variable)
        others = design.without(term.variable)
        if fit.likelihood_holds:
            yield "likelihood_ratio", name, partial(nested_test, fit, others)
        own = np.concatenate([columns for key, columns in places.items() if key not in others.places])
        yield "wald", name, partial(wald_test, fit, own)
        if term.ordered:
            yield "trend", name, partial(_trend_test, fit, term)
    for pair in design.interactions:
        rest = tuple(other for other in design.interactions if other != pair)
        yield "interaction", f"{pair[0]}*{pair[1]}", partial(nested_test, fit, replace(design, interactions=rest))
    for term in continuous_terms(fit):
        yield "linearity", str(term.variable), partial(linearity, term.variable)


def _attempts(tests: Iterator[tuple[str, str, Callable[[], ChiSquared]]]) -> list[tuple]:
    return [(test, term, *attempted(run)) for test, term, run in tests]


def model_tests(fit: F, curve: Callable[[Hashable], F] | None = None) -> pd.DataFrame:
    """Every test of a model. A variable's own tests cover its interactions too. `curve` may remember `bent` fits."""
    if not len(fit.beta):
        return pd.DataFrame(columns=TEST_COLUMNS)
    rows = _attempts(_tests(fit, curve or partial(bent, fit)))
    method = _score_method(fit)
    for term, statistic, df, p in fit.ph_test().itertuples(index=False):
        rows.append(("ph", term, statistic, df, p, method, "The events cannot show a trend." if np.isnan(p) else ""))
    return pd.concat([global_tests(fit), pd.DataFrame(rows, columns=TEST_COLUMNS)], ignore_index=True)


class _Coefficient(NamedTuple):
    variable: str
    level: str | None = None
    reference: str | None = None
    per: float = np.nan
    per_sd: bool = False
    spline: bool = False


def described(design: Design, covariates: pd.DataFrame) -> pd.DataFrame:
    """For each coefficient: its `variable`, and its `level` and `reference`, or the step (`per`) that it is for."""
    rows: list[_Coefficient] = []
    for term in design.terms:
        name = str(term.variable)
        if term.levels is None and term.per == 1 and np.isin(covariates[term.variable], (0, 1)).all():
            rows.append(_Coefficient(name, level="1", reference="0", per=term.per))
        elif term.levels is None:
            rows += [_Coefficient(name, per=term.per, per_sd=term.per_sd, spline=bool(term.knots))] * len(term.names)
        else:
            reference = str(term.levels[term.reference])
            rows += [_Coefficient(name, str(term.levels[place]), reference) for place in term.compared]
    for first, second in design.interactions:
        name = f"{first}*{second}"
        spline = bool(design.term(first).knots or design.term(second).knots)
        rows += [_Coefficient(name, spline=spline)] * len(design.places[name])
    types = {"variable": STR, "level": STR, "reference": STR, "per": float, "per_sd": bool, "spline": bool}
    return pd.DataFrame(rows, columns=list(types)).astype(types).assign(term=design.names)


def ratio_table(fit: AnyFit) -> pd.DataFrame:
    """Each term alone (`univariable`) and adjusted for the others (`multivariable`), on the same samples and strata."""

    def rows(own: AnyFit, name: str) -> pd.DataFrame:
        table = own.coefficients.join(described(own.design, own.sample.covariates).drop(columns="term"))
        return table.assign(fit=name, status=own.status, n=own.n, events=own.events)

    tables = [rows(fit.with_design(Design((term,))), "univariable") for term in fit.design.terms]
    table = pd.concat([*tables, rows(fit, "multivariable")], ignore_index=True)
    return table[["fit", *table.columns.drop("fit")]]
