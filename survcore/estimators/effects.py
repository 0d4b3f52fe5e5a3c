"""Ratios that no single coefficient gives: along a curve, within subgroups, and without an influential sample."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from survcore.estimators.grouping import MOST_DISCRETE_VALUES
from survcore.estimators.imputation.fits import AnyFit
from survcore.estimators.terms import Term

SHAPE_POINTS = 60
SHAPE_RANGE = (0.01, 0.99)
RATIO_COLUMNS = ["beta", "se", "hr", "ci_low", "ci_high", "p_wald"]
SUBGROUP_COLUMNS = ["interaction", "variable", "term", "modifier", "subgroup", "n", "events", *RATIO_COLUMNS]
MOST_INFLUENTIAL = 10


def typical(fit: AnyFit) -> dict[Hashable, Any]:
    """Each factor's reference, and each number's median."""
    values = fit.sample.values
    return {
        term.variable: term.levels[term.reference] if term.levels else values(term.variable).median()
        for term in fit.design.terms
    }


def _ratios(fit: AnyFit, these: list[dict], against: list[dict]) -> pd.DataFrame:
    """The ratios of `these` to `against`: samples that are typical but for the values given."""
    usual = typical(fit)
    matrix = fit.design.matrix(pd.DataFrame([usual | row for row in (*these, *against)]))
    return fit.ratios(matrix[: len(these)] - matrix[len(these) :])


def shape(fit: AnyFit, curved: AnyFit, variable: Hashable) -> pd.DataFrame:
    """The ratio at each `value` against the median, from the spline; `linear` is the fit's own, if it is a line."""
    values = fit.sample.values(variable).to_numpy(float)
    low, high = np.quantile(values, SHAPE_RANGE)
    median = np.median(values)
    grid = np.union1d(np.linspace(low, high, SHAPE_POINTS), [median])
    rows = [{variable: value} for value in grid]
    middle = [{variable: median}]
    table = _ratios(curved, rows, middle).drop(columns="p_wald")
    linear = np.nan if curved is fit else _ratios(fit, rows, middle)["beta"]
    return pd.DataFrame({"variable": str(variable), "value": grid, **table, "linear": linear, "median": median})


def subgroup_ratios(fit: AnyFit) -> pd.DataFrame:
    """For each interaction, each of its variables' ratios within the levels, or at the quartiles, of the other."""
    tables = []
    event = fit.sample.outcome.codes == fit.sample.outcome.code(fit.cause)
    for pair in fit.design.interactions:
        for variable, modifier in (pair, pair[::-1]):
            for label, value, members in _subgroups(fit, fit.design.term(modifier)):
                names, these, against = zip(*_steps(fit, fit.design.term(variable)), strict=True)
                above = [{variable: own, modifier: value} for own in these]
                below = [{variable: own, modifier: value} for own in against]
                about = {"interaction": f"{pair[0]}*{pair[1]}", "variable": str(variable), "modifier": str(modifier)}
                sizes = {}
                if members is not None:
                    sizes = {"n": len(np.unique(fit.sample.subject[members])), "events": (members & event).sum()}
                tables.append(_ratios(fit, above, below).assign(term=list(names), subgroup=label, **about, **sizes))
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True).reindex(columns=SUBGROUP_COLUMNS)


def _steps(fit: AnyFit, term: Term) -> Iterator[tuple[str, Any, Any]]:
    """The name of each of a variable's ratios, and the two values that it compares."""
    if term.levels:
        for name, place in zip(term.names, term.compared, strict=True):
            yield name, term.levels[place], term.levels[term.reference]
    elif term.knots:
        low, high = quartiles(fit.sample.values(term.variable))
        yield f"{term.variable}: {high:.4g} against {low:.4g}", high, low
    else:
        yield str(term.variable), term.per, 0.0


def quartiles(values: pd.Series) -> tuple[float, float]:
    """The first and third quartiles. If those are equal, the quartiles of the distinct values."""
    low, high = values.quantile([0.25, 0.75])
    return (low, high) if low < high else tuple(values.drop_duplicates().quantile([0.25, 0.75]))


def _subgroups(fit: AnyFit, term: Term) -> Iterator[tuple[str, Any, np.ndarray | None]]:
    """Each subgroup's label, value and members. A continuous term gives its quartiles, which have no members."""
    values = fit.sample.covariates[term.variable]
    if term.levels or values.nunique() <= MOST_DISCRETE_VALUES:
        for place, level in enumerate(term.levels or np.unique(values)):
            if place not in term.unexposed:
                yield str(level) if term.levels else f"{level:.6g}", level, (values == level).to_numpy()
    else:
        values = fit.sample.values(term.variable)
        yield from ((f"{value:.4g}", value, None) for value in np.unique([*quartiles(values), values.median()]))


def influential_samples(fit: AnyFit, count: int = MOST_INFLUENTIAL) -> pd.DataFrame:
    """For each `term`, the samples that move it most. `dfbetas` is the coefficient's fall without one, in SEs."""
    first = np.flatnonzero(np.diff(fit.sample.subject, prepend=-1))  # of each subject's rows
    change = np.add.reduceat(fit.dfbeta(), first)
    se = np.sqrt(np.diag(fit.covariance))
    count = min(count, len(change))
    rows = np.argsort(-np.abs(change), axis=0, kind="stable")[:count].T.ravel()
    column = np.repeat(np.arange(len(se)), count)
    return pd.DataFrame(
        {
            "term": np.array(fit.design.names)[column],
            "sample": fit.sample.outcome.index[first[rows]],
            "dfbeta": change[rows, column],
            "dfbetas": change[rows, column] / se[column],
        }
    )
