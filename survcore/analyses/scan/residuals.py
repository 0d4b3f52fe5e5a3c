"""A leading feature's residuals, binned so that no row stands for a sample."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.analyses.at_risk import numbers_at_risk
from survcore.analyses.scan.refit import Refit
from survcore.estimators.curve import Curve
from survcore.estimators.diagnostics import binned_means
from survcore.estimators.fit import Fit
from survcore.estimators.grouping import EVERYONE, quantile_codes

FIT_COLUMNS = {
    "schoenfeld": ["feature", "model", "cause", "time", "events", "beta", "ci_low", "ci_high", "overall"],
    "martingale": ["feature", "model", "cause", "value", "n", "residual", "ci_low", "ci_high"],
    "observed_expected": ["feature", "model", "cause", "group", "time", "observed", "expected"],
    "ph_tests": ["feature", "model", "cause", "term", "statistic", "df", "p"],
}
CURVE_COLUMNS = {
    "feature_incidence": ["feature", "group", "cause", "time", "cif", "se", "ci_low", "ci_high", "at_risk"],
    "feature_at_risk": ["feature", "group", "above", "up_to", "time", "at_risk"],
}
THIRDS = {1: ["all"], 2: ["low", "high"], 3: ["low", "middle", "high"]}
MOST_TIMES = 60
FEWEST_AT_RISK = 10


def residual_tables(refit: Refit, model: str) -> dict[str, pd.DataFrame]:
    return fit_tables(refit, model) | (curve_tables(refit) if model == refit.models[0] else {})


def fit_tables(refit: Refit, model: str) -> dict[str, pd.DataFrame]:
    """Schoenfeld residuals for any model; the others for the first, which is cause-specific if that was fitted."""
    fit = refit.fit(model)
    tables = {"schoenfeld": _schoenfeld(fit)}
    if model == refit.models[0]:
        tables["ph_tests"] = fit.ph_test()
        tables["martingale"] = _martingale(fit, refit.values)
        tables["observed_expected"] = _observed_expected(fit, refit.values)
    return {name: table.assign(feature=refit.feature, model=model, cause=fit.cause) for name, table in tables.items()}


def curve_tables(refit: Refit) -> dict[str, pd.DataFrame]:
    """Incidence by level of the feature, which needs no fit."""
    # A marker's first value can postdate time zero, so curves by it would count time that had to be survived.
    if refit.task.cohort.visits is not None or refit.sample.outcome.withheld:
        return {}
    sample = replace(refit.sample, covariates=refit.sample.covariates[[]])
    values = refit.values.loc[sample.outcome.index]
    codes, levels = _levels(values)
    curves = {level: Curve.of(sample.take(np.flatnonzero(codes == code))) for code, level in enumerate(levels)}
    at_risk = numbers_at_risk({EVERYONE: Curve.of(sample)} | curves, refit.task.endpoint)
    return {
        "feature_incidence": _incidence(curves).assign(feature=refit.feature),
        "feature_at_risk": _with_cuts(at_risk, values, codes, levels).assign(feature=refit.feature),
    }


def _schoenfeld(fit: Fit) -> pd.DataFrame:
    residuals = fit.schoenfeld().to_numpy()
    events = fit.schoenfeld_sample
    bins = binned_means(residuals[:, 0], residuals[:, -1], events.weights, events.cluster)
    return bins.rename(columns={"position": "time", "n": "events", "mean": "beta"}).assign(overall=fit.beta[-1])


def _martingale(fit: Fit, values: pd.Series) -> pd.DataFrame:
    residuals = fit.martingale_residuals()
    subjects = fit.sample.take(np.unique(fit.sample.subject, return_index=True)[1])
    bins = binned_means(
        values.loc[residuals.index].to_numpy(), residuals.to_numpy(), subjects.weights, subjects.cluster
    )
    return bins.rename(columns={"position": "value", "mean": "residual"})


def _levels(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Codes and labels for a feature's thirds, or for its own values if it has no more, as a mutation or genotype."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= len(THIRDS):
        return codes, [f"{value:g}" for value in distinct]
    codes = quantile_codes(values.to_numpy(), len(THIRDS))
    return codes, THIRDS[int(codes.max()) + 1]


def _incidence(curves: dict[str, Curve]) -> pd.DataFrame:
    """On an even grid of times that ends while a few are still followed."""
    tables = []
    for level, curve in curves.items():
        end = curve.exits[-min(FEWEST_AT_RISK, 1 + len(curve.exits) // 5)]
        times = np.linspace(max(curve.entries[0], min(curve.exits[0], 0)), end, 2 * MOST_TIMES + 1)
        tables.append(curve.at(times).assign(group=level))
    return pd.concat(tables, ignore_index=True)


def _with_cuts(table: pd.DataFrame, values: pd.Series, codes: np.ndarray, levels: list[str]) -> pd.DataFrame:
    """The levels' rows, with the cut-points of thirds, each halfway between two values."""
    ranges = values.groupby(codes).agg(["min", "max"]).set_axis(levels)
    cuts = (ranges["max"] + ranges["min"].shift(-1)) / 2
    if values.nunique() <= len(THIRDS):  # the levels are then the values themselves
        cuts[:] = np.nan
    table = table[table["group"].isin(levels)]
    return table.assign(above=table["group"].map(cuts.shift()), up_to=table["group"].map(cuts))


def _observed_expected(fit: Fit, values: pd.Series) -> pd.DataFrame:
    known = values.loc[fit.sample.outcome.index.unique()]
    codes, levels = _levels(known)
    table = fit.observed_expected(pd.Series(codes, known.index))
    times = table["time"].unique()
    kept = times[np.linspace(len(times) - 1, 0, min(MOST_TIMES, len(times))).round().astype(int)]
    table = table[table["time"].isin(kept)]
    return table.assign(group=np.array(levels)[table["group"]])
