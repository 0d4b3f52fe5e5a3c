"""Finds the variables on which censoring or entry depends, which Fine-Gray's weights must allow for."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from survcore.estimators.grouping import predictor_groups
from survcore.estimators.jackknife import EventCounts, running_sum
from survcore.estimators.outcome import Outcome
from survcore.estimators.wald import Floats

COLUMNS = ["process", "variable", "statistic", "df", "p", "rate_ratio", "depends", "groups"]
FALSE_ALARM_RATE = 0.01
SMALLEST_RATE_RATIO = 1.25
FEWEST_EXPECTED = 5


def censoring_dependence(
    outcome: Outcome,
    variables: pd.DataFrame,
    *,
    within: NDArray[np.integer] | None = None,
    weights: Floats | None = None,
    cluster: NDArray[np.integer] | None = None,
) -> pd.DataFrame:
    """A log-rank test of censoring, and of delayed entry, across each variable's groups, stratified by `within`.

    `depends` marks the variables to add to the censoring groups. They are taken strongest first, each within those
    before it, so a variable that merely goes along with the culprit is not named. To be marked, a variable must
    pass a Bonferroni test at 1% and its groups' rates must differ by a quarter (`rate_ratio`, highest over lowest).
    `groups` is the number of censoring groups once it is added.
    """
    used = outcome.at_risk
    part = outcome.take(used)
    entry = np.full(len(part), -np.inf) if part.entry is None else part.entry
    # A sample with an event at t could not also have been seen to be censored at t.
    processes = {
        "censoring": (entry, np.where(part.codes > 0, np.nextafter(part.time, -np.inf), part.time), part.codes == 0)
    }
    if entry.min() < entry.max():
        # With time reversed, entering is an event like any other.
        processes["entry"] = (-part.time, -entry, np.ones(len(part), bool))
    groups = {name: predictor_groups(variables[name][used]).cat.codes.to_numpy(np.int64) for name in variables}
    strata = np.zeros(len(part), np.int64) if within is None else within[used].astype(np.int64)
    sizes = np.ones(len(part)) if weights is None else weights[used] / weights[used].mean()
    clusters = cluster[used] if cluster is not None else None if weights is None else np.arange(len(part))
    threshold = FALSE_ALARM_RATE / max(len(groups) * len(processes), 1)

    found: list[dict] = []
    while groups:
        tests = []
        for process, (begin, end, happened) in processes.items():
            expected = _expected(begin, end, happened, strata, sizes)
            for name, codes in groups.items():
                test = _compare(happened, expected, codes, sizes, clusters)
                depends = test["p"] < threshold and test["rate_ratio"] >= SMALLEST_RATE_RATIO
                tests.append({"process": process, "variable": name, **test, "depends": depends})
        alarms = [test for test in tests if test["depends"]]
        if not alarms:
            found += tests
            break
        strongest = min(alarms, key=lambda test: (test["p"], -test["statistic"]))["variable"]
        codes = groups.pop(strongest)
        strata = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
        found += [test | {"groups": strata.max() + 1} for test in tests if test["variable"] == strongest]
    return pd.DataFrame(found, columns=COLUMNS).astype({"depends": bool})


def _expected(
    begin: Floats, end: Floats, happened: NDArray[np.bool_], strata: NDArray[np.int64], sizes: Floats
) -> Floats:
    """Each sample's Nelson-Aalen cumulative hazard over (begin, end], within its stratum."""
    distinct, ranks = np.unique(np.concatenate([begin, end]), return_inverse=True)
    # Laying the strata end to end on one axis lets a single pass serve them all.
    opens, closes = ranks.reshape(2, -1) + strata * len(distinct)
    counts = EventCounts(opens, closes, happened.astype(np.int64), sizes, 1)
    hazard = running_sum(counts.hazards[:, 0])
    return hazard[counts.stop] - hazard[counts.first]


def _compare(
    happened: NDArray[np.bool_], expected: Floats, codes: NDArray[np.int64], sizes: Floats, cluster: NDArray | None
) -> dict[str, float]:
    """Peto's conservative form of the log-rank test. Groups too small for its chi-square tail are pooled."""
    small = np.bincount(codes, expected) < FEWEST_EXPECTED
    codes = np.where(small[codes], len(small), codes)
    seen, due, variance = (np.bincount(codes, sizes * each) for each in (happened, expected, sizes * expected))
    if cluster is not None:
        sums = pd.Series(sizes * (happened - expected)).groupby([codes, cluster]).sum()
        variance = np.maximum(variance, np.bincount(sums.index.get_level_values(0), sums.to_numpy() ** 2))
    kept = np.bincount(codes, expected) >= FEWEST_EXPECTED
    if kept.sum() < 2:
        return {"statistic": np.nan, "df": 0, "p": np.nan, "rate_ratio": np.nan}
    statistic, df = float(((seen - due)[kept] ** 2 / variance[kept]).sum()), int(kept.sum()) - 1
    rates = (seen[kept] + 0.5) / (due[kept] + 0.5)
    return {"statistic": statistic, "df": df, "p": chdtrc(df, statistic), "rate_ratio": rates.max() / rates.min()}
