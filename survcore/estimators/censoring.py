"""Finds the variables on which censoring or entry depends, and groups within which it no longer does."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from survcore.arrays import Codes, Floats
from survcore.estimators.grouping import MOST_DISCRETE_VALUES, has_more_values
from survcore.estimators.jackknife import running_sum
from survcore.estimators.outcome import Outcome

COLUMNS = ["process", "variable", "statistic", "df", "p", "rate_ratio", "depends", "groups"]
FALSE_ALARM_RATE = 0.01
REMAINING_LEVEL = 0.1  # a number that is known to matter is cut finer while its trend has a smaller p
FEWEST_EXPECTED = 5
SMALLEST_GROUP = 20
MOST_GROUPS = 32


@dataclass(frozen=True)
class CensoringGroups:
    codes: Codes | None  # None for a single group
    variables: tuple[str, ...] = ()
    tests: tuple[dict[str, Any], ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """The tests that marked a variable, and the last tests of the others."""
        return pd.DataFrame(list(self.tests), columns=COLUMNS).astype({"depends": bool})


@dataclass(frozen=True)
class _Variable:
    name: Hashable
    levels: Codes  # a factor's, or a number's quartiles
    trend: Floats | None  # a number's standard scores, with the tails drawn in
    discrete: bool

    @classmethod
    def of(cls, name: Hashable, values: pd.Series) -> "_Variable":
        if values.dtype.kind not in "iuf":
            return cls(name, pd.factorize(values, sort=True)[0] + 1, None, True)
        numbers = values.to_numpy(float, na_value=np.nan)
        known = np.isfinite(numbers)
        numbers = np.where(known, numbers - numbers[known].sum() / max(known.sum(), 1), 0)
        scores = numbers / (np.abs(numbers).max() or 1)
        # x / sqrt((2 SD)² + x²) is nearly a line within two SDs, and never passes ±1.
        trend = scores / (np.sqrt(4 * scores.var() + scores**2) + 1e-300)
        discrete = not has_more_values(numbers, MOST_DISCRETE_VALUES)
        cuts = pd.unique(numbers) if discrete else np.quantile(numbers, [0.25, 0.5, 0.75])
        return cls(name, (numbers > cuts[:, None]).sum(axis=0), trend, discrete)


class Process:
    """Censoring or entry as an event of its own, to which a sample is open between two times."""

    def __init__(self, name: str, begin: Floats, end: Floats, happened: NDArray[np.bool_], weights: Floats) -> None:
        self.name = name
        self.happened = happened
        self.weights = weights
        self._times = np.unique(end[happened])
        self._opens = np.searchsorted(self._times, begin, "right")
        self._closes = np.searchsorted(self._times, end, "right")

    def expected(self, groups: Codes) -> Floats:
        """Each sample's Nelson-Aalen cumulative hazard, within its group."""
        # Laying the groups end to end on one axis lets a single pass serve them all.
        origin = groups * (len(self._times) + 1)
        opens = origin + self._opens
        closes = origin + self._closes
        size = int(closes.max()) + 1
        at_risk = np.cumsum(np.bincount(opens, self.weights, size) - np.bincount(closes, self.weights, size))[:-1]
        events = np.bincount(closes, self.weights * self.happened, size)[1:]
        hazard = running_sum(np.divide(events, at_risk, out=np.zeros(size - 1), where=events > 0))
        return hazard[closes] - hazard[opens]


def processes(outcome: Outcome, weights: Floats | None, until: float = np.inf) -> Iterator[Process]:
    """Censoring before `until`, and entry if it is delayed."""
    sizes = np.ones(len(outcome)) if weights is None else weights / weights.mean()
    entry = np.full(len(outcome), -np.inf) if outcome.entry is None else outcome.entry
    # A sample with an event at t could not also have been seen to be censored at t.
    end = np.where(outcome.codes > 0, np.nextafter(outcome.time, -np.inf), outcome.time)
    yield Process("censoring", entry, end, (outcome.codes == 0) & (outcome.time < until), sizes)
    if entry.min() < entry.max():
        # With time reversed, entering is an event like any other.
        yield Process("entry", -outcome.time, -entry, np.ones(len(outcome), bool), sizes)


def find_censoring_groups(
    outcome: Outcome,
    variables: pd.DataFrame,
    *,
    within: Codes | None = None,
    weights: Floats | None = None,
    cluster: Codes | None = None,
    until: float = np.inf,
) -> CensoringGroups:
    """Divide the groups `within` until log-rank tests show no more dependence on the variables.

    A variable must pass a Bonferroni test at 1%. The strongest is taken first and the others are tested again, so one
    that merely goes along with the culprit is not named. Every sample must be at risk at some time.
    """
    if variables.empty:
        return CensoringGroups(within)
    candidates = [_Variable.of(name, values) for name, values in variables.items()]
    watched = list(processes(outcome, weights, until))
    threshold = FALSE_ALARM_RATE / (len(candidates) * len(watched))
    units = np.arange(len(outcome)) if cluster is None and weights is not None else cluster
    groups = np.zeros(len(outcome), np.int64) if within is None else within
    marked: dict[Hashable, list[dict[str, Any]]] = {}
    while True:
        residuals = [_Residuals(process, groups, units) for process in watched]
        tests = [_Test(each, variable) for each in residuals for variable in candidates]
        alarms = [test for test in tests if test.raises_alarm(threshold, test.variable.name in marked)]
        if not alarms:
            break
        strongest = min(alarms, key=lambda test: (test.p, -test.statistic))
        finer, used = _divided(groups, strongest, alarms)
        for variable in used:
            own = [test for test in tests if test.variable is variable]
            rows = [test.row(test in alarms) | {"groups": finer.max() + 1} for test in own]
            marked.setdefault(variable.name, rows)
        if finer.max() == groups.max():
            break
        groups = finer
    rows = [row for own in marked.values() for row in own]
    rows += [test.row(False) for test in tests if test.variable.name not in marked]
    if not groups.any():
        return CensoringGroups(None, (), tuple(rows))
    return CensoringGroups(groups, tuple(dict.fromkeys(map(str, marked))), tuple(rows))


class _Residuals:
    """A process's observed and expected counts within the present groups."""

    def __init__(self, process: Process, groups: Codes, units: Codes | None) -> None:
        self.name = process.name
        self.groups = groups
        self.units = units
        self.weights = process.weights
        self.hazard = process.expected(groups)
        self.observed = process.weights * process.happened
        self.expected = process.weights * self.hazard

    def centred(self, values: Floats) -> Floats:
        """The values less their group's mean, in which each sample counts by its expected count."""
        due = np.bincount(self.groups, self.expected)
        means = np.bincount(self.groups, self.expected * values) / np.maximum(due, 1e-300)
        return values - means[self.groups]

    def trend(self, values: Floats) -> float:
        """The log-rank test for a trend in the values: a chi-squared on one degree of freedom."""
        values = self.centred(values)
        terms = values * (self.observed - self.expected)
        variance = float((self.weights * self.expected) @ values**2)
        # A few outlying samples are too few for the chi-square tail.
        if variance <= FEWEST_EXPECTED * max((self.weights * values**2).max(), 1e-18):
            return 0.0
        if self.units is not None:
            variance = max(variance, float((np.bincount(self.units, terms) ** 2).sum()))
        return float(terms.sum() ** 2 / variance)

    def by_level(self, levels: Codes) -> tuple[float, int, Floats]:
        """Peto's conservative form of the log-rank test, and each sample's level's rate. Small levels are pooled."""
        small = np.bincount(levels, self.hazard) < FEWEST_EXPECTED
        levels = np.where(small[levels], len(small), levels)
        seen = np.bincount(levels, self.observed)
        due = np.bincount(levels, self.expected)
        variance = np.bincount(levels, self.weights * self.expected)
        if self.units is not None:
            cell, cells = pd.factorize(self.units * len(seen) + levels)
            sums = np.bincount(cell, self.observed - self.expected)
            variance = np.maximum(variance, np.bincount(cells % len(seen), sums**2))
        kept = np.bincount(levels, self.hazard) >= FEWEST_EXPECTED
        rates = np.where(kept, (seen + 0.5) / (due + 0.5), np.nan)
        statistic = float(((seen - due)[kept] ** 2 / variance[kept]).sum())
        df = int(kept.sum()) - 1
        return statistic, df, rates[levels]


class _Test:
    """A factor's levels are compared. For a number, the stronger of its quartiles and its trend counts."""

    def __init__(self, residuals: _Residuals, variable: _Variable) -> None:
        self.residuals = residuals
        self.variable = variable
        self.statistic, self.df, self.rates = residuals.by_level(variable.levels)
        self.p = np.nan
        self.trend_p = np.nan
        if self.df < 1:
            self.statistic = np.nan
            self.df = 0
            return
        self.p = float(chdtrc(self.df, self.statistic))
        if variable.trend is not None and self.df > 1:
            trend = residuals.trend(variable.trend)
            self.trend_p = float(chdtrc(1, trend))
            if self.trend_p < self.p:
                self.statistic = trend
                self.df = 1
            self.p = min(2 * self.p, 2 * self.trend_p, 1.0)  # Bonferroni, for the two tests

    def raises_alarm(self, threshold: float, marked: bool) -> bool:
        return self.p < threshold or (marked and self.trend_p < REMAINING_LEVEL)

    def row(self, depends: bool) -> dict[str, Any]:
        spread = np.nanmax(self.rates) / np.nanmin(self.rates) if self.df else np.nan
        values = (self.residuals.name, self.variable.name, self.statistic, self.df, self.p, spread, depends)
        return dict(zip(COLUMNS[:-1], values, strict=True))

    @property
    def columns(self) -> list[Floats]:
        """What predicts the process's rate from this variable."""
        if self.variable.trend is not None and 2 * self.trend_p <= self.p:
            return [self.variable.trend]
        trend = [] if self.variable.trend is None else [self.variable.trend]
        return [np.log(np.nan_to_num(self.rates, nan=1.0)), *trend]


def _divided(groups: Codes, strongest: _Test, alarms: list[_Test]) -> tuple[Codes, list[_Variable]]:
    """Finer groups, and the variables that made them: a factor's levels, or else the halves of a predicted rate."""
    if strongest.variable.discrete:
        crossed = _crossed(groups, strongest.variable.levels)
        if groups.max() < crossed.max() < MOST_GROUPS:
            return crossed, [strongest.variable]
    rate, used = _predicted_rate(strongest, [test for test in alarms if test.residuals is strongest.residuals])
    by_group = pd.Series(rate).groupby(groups)
    # Equal rates stay together, on the side that most of their ranks lie.
    upper = (by_group.rank() - 0.5 > by_group.transform("size") / 2).to_numpy(np.int64)
    halved = _crossed(groups, upper)
    return halved if halved.max() < MOST_GROUPS else groups, used


def _predicted_rate(strongest: _Test, alarms: list[_Test]) -> tuple[Floats, list[_Variable]]:
    """One step towards a Cox model of the process, on the variables that add to the stronger ones."""
    residuals = strongest.residuals
    martingale = residuals.observed - residuals.expected
    basis: list[Floats] = []  # orthonormal in the expected counts
    used = []
    for test in sorted(alarms, key=lambda test: (test.p, -test.statistic)):
        for column in map(residuals.centred, test.columns):
            rest = column - sum((residuals.expected * each) @ column * each for each in basis)
            size = residuals.expected @ rest**2
            if size <= 1e-6 * residuals.expected @ column**2:
                continue
            if test is strongest or chdtrc(1, residuals.trend(rest)) < FALSE_ALARM_RATE / len(alarms):
                basis.append(rest / np.sqrt(size))
                used.append(test.variable)
    rate = sum((martingale @ each * each for each in basis), np.zeros(len(martingale)))
    return rate.round(9), used or [strongest.variable]


def _crossed(groups: Codes, levels: Codes) -> Codes:
    """Each group's parts by level. Small parts are pooled, and if still too few, join the group's largest."""
    width = int(levels.max()) + 2

    def sizes(parts: Codes) -> Codes:
        return np.bincount(groups * width + parts, minlength=(groups.max() + 1) * width).reshape(-1, width)

    parts = np.where(sizes(levels)[groups, levels] < SMALLEST_GROUP, width - 1, levels)
    counts = sizes(parts)
    parts = np.where(counts[groups, parts] < SMALLEST_GROUP, counts.argmax(axis=1)[groups], parts)
    return np.unique(groups * width + parts, return_inverse=True)[1]
