"""A leading feature's residuals, binned so that no row stands for a sample."""

import numpy as np
import pandas as pd

from survcore.analyses.scan.refit import Refit
from survcore.estimators.curve import Curve
from survcore.estimators.diagnostics import binned_means
from survcore.estimators.fit import Fit
from survcore.estimators.grouping import quantile_codes

COLUMNS = {
    "schoenfeld": ["feature", "model", "cause", "time", "events", "beta", "ci_low", "ci_high", "overall"],
    "martingale": ["feature", "model", "cause", "value", "n", "residual", "ci_low", "ci_high"],
    "observed_expected": ["feature", "model", "cause", "group", "time", "observed", "expected"],
    "ph_tests": ["feature", "model", "cause", "term", "statistic", "df", "p"],
    "feature_incidence": ["feature", "group", "cause", "time", "cif", "se", "ci_low", "ci_high", "at_risk"],
}
LEVELS = {1: ["all"], 2: ["low", "high"], 3: ["low", "middle", "high"]}
MOST_TIMES, FEWEST_AT_RISK = 60, 10


def residual_tables(refit: Refit, model: str) -> dict[str, pd.DataFrame]:
    """Schoenfeld residuals for any model; the others for the first, which is cause-specific if that was fitted."""
    fit = refit.fit(model, refit.task.analysis.cause)
    tables = {"schoenfeld": _schoenfeld(fit)}
    if model == refit.models[0]:
        tables["ph_tests"] = fit.ph_test()
        tables["martingale"] = _martingale(fit, refit.values, refit.task.cohort.weights)
        tables["observed_expected"] = _observed_expected(fit, refit.values)
        # A marker's first value can postdate time zero, so curves by it would count time that had to be survived.
        if refit.task.cohort.visits is None:
            tables["feature_incidence"] = _incidence(fit, refit.values)
    labels = {"feature": refit.feature, "model": model}
    return {name: table.assign(**labels, cause=table.get("cause", fit.cause)) for name, table in tables.items()}


def _schoenfeld(fit: Fit) -> pd.DataFrame:
    events, sample, weights = fit.schoenfeld(), fit.sample, None
    if sample.weights is not None:
        sets = sample.risk_sets(fit.cause, fit.model, fit.ties)
        rows = sets.order[sets.event_row]
        weights = sample.weights[rows[np.argsort(sample.outcome.time[rows], kind="stable")]]
    bins = binned_means(events.iloc[:, 0].to_numpy(), events.iloc[:, -1].to_numpy(), weights)
    return bins.rename(columns={"position": "time", "n": "events", "mean": "beta"}).assign(overall=fit.beta[-1])


def _martingale(fit: Fit, values: pd.Series, weights: pd.Series | None) -> pd.DataFrame:
    residuals = fit.martingale_residuals()
    sizes = None if weights is None else weights.loc[residuals.index].to_numpy(float)
    bins = binned_means(values.loc[residuals.index].to_numpy(), residuals.to_numpy(), sizes)
    return bins.rename(columns={"position": "value", "mean": "residual"})


def _incidence(fit: Fit, values: pd.Series) -> pd.DataFrame:
    """By level of the feature, on an even grid of times that ends while a few are still followed."""
    sample = fit.sample
    codes, tables = quantile_codes(values.loc[sample.outcome.index].to_numpy(), len(LEVELS)), []
    for code, level in enumerate(LEVELS[codes.max() + 1]):
        part = sample.take(np.flatnonzero(codes == code))
        curve = Curve(part.outcome, part.weights, part.cluster)
        end = curve.exits[-min(FEWEST_AT_RISK, 1 + len(curve.exits) // 5)]
        times = np.linspace(max(curve.entries[0], min(curve.exits[0], 0)), end, 2 * MOST_TIMES + 1)
        tables.append(curve.at(times).assign(group=level))
    return pd.concat(tables, ignore_index=True)


def _observed_expected(fit: Fit, values: pd.Series) -> pd.DataFrame:
    known = values.loc[fit.sample.outcome.index.unique()]
    codes = quantile_codes(known.to_numpy(), len(LEVELS))
    table = fit.observed_expected(pd.Series(codes, known.index))
    times = table["time"].unique()
    kept = times[np.linspace(len(times) - 1, 0, min(MOST_TIMES, len(times))).round().astype(int)]
    table = table[table["time"].isin(kept)]
    return table.assign(group=np.array(LEVELS[codes.max() + 1])[table["group"]])
