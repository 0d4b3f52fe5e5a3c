"""The validation of predicted risks at one horizon, as in van Geloven and others (BMJ 2022;377:e069249)."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.calibration import calibrate
from survcore.estimators.curve import cloglog_interval
from survcore.estimators.design import group_codes
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Codes, Sample, aligned
from survcore.estimators.terms import spline_basis
from survcore.estimators.validation.groups import grouped_for_validation
from survcore.estimators.validation.ipcw import Estimate, InverseWeights
from survcore.estimators.validation.ranking import auc_pairs, c_index_pairs, concordant_share
from survcore.estimators.validation.recalibration import Recalibration, cloglog, inverse_cloglog
from survcore.estimators.wald import Z_95, Floats, two_sided

RANGES = {
    "oe_ratio": (0, np.inf),
    "calibration_intercept": (-np.inf, np.inf),
    "calibration_slope": (-np.inf, np.inf),
    "c_index": (0, 1),
    "auc": (0, 1),
    "brier": (0, 1),
    "scaled_brier": (-np.inf, 1),
}
# A chance pattern that two folds share helps each to predict the other. That multiplies a gain's variance by between
# 1, if the models are stable, and 2, if they learn only noise. These factors cover both in validation/risk.py.
# A rank measure needs less, since the influence function counts the noise of single pairs twice.
FOLD_INFLATION = {"c_index": 1.4, "auc": 1.4, "brier": 1.7, "scaled_brier": 1.7}
ROC_POINTS = 100
MOST_GROUPS = 10
CURVE_POINTS = 50
EVENTS_PER_KNOT = 40


def validate(
    outcome: Outcome,
    risk: Any,
    *,
    horizon: float,
    cause: Hashable | None = None,
    weights: Any = None,
    cluster: Any = None,
    censoring_groups: Any = None,
) -> "Validation":
    """Compare each sample's predicted probability of `cause` by `horizon` with what happened.

    `risk` is one column, or a table with a column for the horizon. If it has a column `fold`, as that of
    `cross_validate` does, the figures allow for the risks' coming from several models. Unless `censoring_groups` is
    given, the censoring weights follow the risk if censoring or entry depends on it.
    """
    sample = Sample.of(outcome, None, None, weights, cluster, censoring_groups)
    given = aligned(outcome, risk, "risk")
    fold = group_codes(given[["fold"]], "fold")[sample.subject] if "fold" in given else None
    given = given[[horizon]] if horizon in given else given.drop(columns=["fold", "group"], errors="ignore")
    if given.shape[1] != 1:
        raise InputError(f"risk has {given.shape[1]} columns. Give the one for the horizon {horizon}.")
    values = pd.to_numeric(given.iloc[:, 0], errors="coerce").to_numpy(float, na_value=np.nan)[sample.subject]
    wrong = ~((values >= 0) & (values <= 1))
    if wrong.any():
        raise InputError(
            f"risk must lie between 0 and 1, but sample {sample.outcome.index[wrong][0]} has {values[wrong][0]} "
            f"({wrong.sum()} such). Give probabilities, and leave out samples that have none."
        )
    return Validation(sample, values, cause, horizon, fold)


class Validation:
    """Samples with no risk, and those that enter after the horizon, take no part. Intervals are 95%.

    `fold` says, for cross-validated risks, which samples were predicted by the same model. `rivals` holds the risks of
    all the models to be compared, so that they get the same censoring groups.
    """

    def __init__(
        self,
        sample: Sample,
        risk: Floats,
        cause: Hashable | None,
        horizon: float,
        fold: Codes | None = None,
        rivals: Floats | None = None,
    ) -> None:
        outcome = sample.outcome
        self._given = sample, risk, fold
        self.code = outcome.code(cause)
        self.horizon = horizon
        self.cause = outcome.causes[self.code - 1]
        used = np.flatnonzero(np.isfinite(risk) & (True if outcome.entry is None else outcome.entry < horizon))
        self.unfollowed = 0  # samples of censoring groups that the study did not follow to the horizon
        part = sample.take(used)
        if len(used):
            risks = (risk[:, None] if rivals is None else rivals)[used].round(12)
            candidates = pd.DataFrame(cloglog(risks), columns=["predicted risk"] * risks.shape[1])
            part, followed = grouped_for_validation(part, candidates, horizon)
            self.unfollowed = len(used) - len(followed)
            part = part.take(followed)
            used = used[followed]
        by_time = np.argsort(outcome.time[used], kind="stable")
        part = part.take(by_time)
        used = used[by_time]
        self._used = used
        self._index = outcome.index[used]
        self.fold = None if fold is None else fold[used]
        # Labels would only slow down every later subset.
        numbered = outcome.take(used)
        numbered.index = pd.RangeIndex(len(used))
        self.sample = replace(part, outcome=numbered, covariates=pd.DataFrame(index=numbered.index))
        # Rounding keeps samples with the same covariates tied.
        self.risk = risk[used].round(12)
        self.masses = InverseWeights(self.sample, self.code, horizon)
        self.n, self.events = len(used), int(self.masses.case.sum())
        if not self.events or not self.masses.mass[~self.masses.case].any():
            who = "Every sample whose status is known" if self.events else "No sample"
            raise InputError(f"{who} has had {self.cause!r} by {horizon:g}, so predictions cannot be judged there.")

    def __repr__(self) -> str:
        title = f"Risk of {self.cause} by {self.horizon:g}: {self.n} samples, {self.events} events"
        table = self.performance.to_string(index=False, float_format="{:.4g}".format)
        return f"{title}\n{table}\n{self.note}".strip()

    @property
    def note(self) -> str:
        """What the censoring weights follow, and whom that leaves out."""
        if self._given[0].censored_by is not None or not self.sample.censored_by:
            return ""
        note = f"The censoring weights follow {', '.join(self.sample.censored_by)}."
        if self.unfollowed:
            note += f" {self.unfollowed:,} samples are left out, since none like them was followed to the horizon."
        return note

    @cached_property
    def _recalibration(self) -> Recalibration:
        return Recalibration(self.masses)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        masses = self.masses
        risk = self.risk
        unknown = Estimate(np.nan, np.full(self.n, np.nan))
        observed = masses.mean(masses.case)
        brier = masses.mean((masses.case - risk) ** 2)
        mean_risk = Estimate(float(np.average(risk, weights=masses.weights)), np.zeros(self.n))
        expected = masses.mean(risk) if masses.delayed else mean_risk
        null = Estimate(observed.value * (1 - observed.value), observed.influence * (1 - 2 * observed.value))
        predictor = cloglog(risk)
        ones = np.ones(self.n)
        rank = np.unique(risk, return_inverse=True)[1]
        intercept = self._recalibration.fit(predictor, ones[None])
        slope = self._recalibration.fit(predictor, np.array([ones, predictor - predictor.mean()]))
        return {
            "oe_ratio": observed / expected if expected.value else unknown,
            "calibration_intercept": intercept[0] if intercept else unknown,
            "calibration_slope": replace(slope[1], value=1 + slope[1].value) if slope else unknown,
            "c_index": concordant_share(c_index_pairs, masses, rank, self.fold, self.sample.cluster),
            "auc": concordant_share(auc_pairs, masses, rank, self.fold, self.sample.cluster),
            "brier": brier,
            "scaled_brier": (null - brier) / null,
        }

    @property
    def performance(self) -> pd.DataFrame:
        """metric, estimate, se, ci_low, ci_high. The interval of `oe_ratio` is symmetric in its logarithm."""
        table = _table(self.sample, self.estimates)
        value, se, low, high = table[["estimate", "se", "ci_low", "ci_high"]].to_numpy(copy=True).T
        low[0], high[0] = value[0] * np.exp(np.array([-1, 1]) * Z_95 * se[0] / value[0])
        limits = np.array([RANGES[metric] for metric in self.estimates]).T
        return table.assign(ci_low=low.clip(*limits), ci_high=high.clip(*limits))

    def gain_over(self, other: "Validation") -> pd.DataFrame:
        """This model's figures less those of another on the same samples, with paired intervals."""
        return mean_gain([self], [other])

    @property
    def _groups(self) -> pd.Series:
        return pd.Series(self.masses.group, self._index)

    def _beside(self, other: "Validation", *, first: bool = True) -> "Validation":
        """Again, with censoring groups that follow both models' risks."""
        sample, risk, fold = self._given
        if len(risk) != len(other._given[1]):
            return self
        both = [risk, other._given[1]] if first else [other._given[1], risk]
        return Validation(sample, risk, self.cause, self.horizon, fold, np.column_stack(both))

    def _gains(self, other: "Validation") -> dict[str, Estimate]:
        """With an influence for every sample that was given, so that those of several horizons can be added."""
        ours = self
        theirs = other
        if self._given[0].censored_by is None and not self._groups.equals(other._groups):
            ours = self._beside(other)
            theirs = other._beside(self, first=False)
        if not ours._index.equals(theirs._index) or (self.cause, self.horizon) != (other.cause, other.horizon):
            raise InputError("A gain needs two validations of the same samples, cause and horizon.")
        if not np.array_equal(ours.fold, theirs.fold):  # type: ignore[arg-type]
            raise InputError("A gain needs two validations with the same folds. Use one seed, and keep `fold` in both.")
        gains = {}
        for name, inflation in FOLD_INFLATION.items():
            gain = ours.estimates[name] - theirs.estimates[name]
            influence = np.zeros(len(self._given[1]))
            influence[ours._used] = gain.influence * (1 if self.fold is None else np.sqrt(inflation))
            gains[name] = Estimate(gain.value, influence)
        return gains

    def roc_curve(self) -> pd.DataFrame:
        """The shares of the cases by the horizon, and of the others, whose risk is above each threshold."""
        masses = self.masses
        thresholds = np.unique(np.append(0, np.quantile(self.risk, np.linspace(0, 1, ROC_POINTS + 1))))[::-1]
        passed = np.searchsorted(-thresholds, -self.risk, side="right")  # the first threshold that it exceeds

        def share_above(members: np.ndarray) -> Floats:
            above = np.bincount(passed, masses.mass * members, len(thresholds) + 1).cumsum()
            return above[:-1] / above[-1]

        shares = {"sensitivity": share_above(masses.case), "false_positive_rate": share_above(~masses.case)}
        return pd.DataFrame({"threshold": thresholds, **shares})

    def calibration(self) -> pd.DataFrame:
        """Mean predicted risk against Aalen-Johansen, in up to ten risk groups.

        With censoring groups, a risk group's incidence is weighted as in the other figures.
        """
        sample = self.sample
        masses = self.masses
        design: dict[str, Any] = {"weights": sample.weights, "cluster": sample.cluster, "most_groups": MOST_GROUPS}
        represents = masses.mass if masses.delayed else None
        table = calibrate(
            sample.outcome, self.risk, cause=self.cause, horizon=self.horizon, represents=represents, **design
        )
        if masses.shape[0] == 1:
            return table
        group = np.repeat(table.index, table["n"])[np.argsort(np.argsort(self.risk))]
        rows = {
            number: _row(self.sample, masses.mean(members & masses.case) / masses.mean(members))
            for number in table.index
            if masses.mass[members := group == number].any()
        }
        found = pd.DataFrame.from_dict(rows, orient="index").reindex(table.index)
        low, high = cloglog_interval(found["estimate"].to_numpy(), found["se"].to_numpy())
        note = np.where(np.isnan(low), "Nobody's status at the horizon is known.", "")
        return table.assign(observed=found["estimate"], ci_low=low, ci_high=high, note=note)

    def calibration_curve(self) -> pd.DataFrame:
        """Observed risk as a natural spline of the predicted, over its central 98%; empty if none can be fitted."""
        predictor = cloglog(self.risk)
        low, high = np.quantile(self.risk, [0.01, 0.99])
        grid = np.linspace(low, high, CURVE_POINTS)
        for count in range(int(np.clip(2 + self.events // EVENTS_PER_KNOT, 3, 5)), 1, -1):
            knots = np.unique(np.quantile(predictor, np.linspace(0.05, 0.95, count)))
            if len(knots) > 1 and (fit := self._recalibration.fit(predictor, _spline(predictor, knots))):
                parts = np.array([_by_cluster(self.sample, estimate.influence) for estimate in fit])
                basis = _spline(cloglog(grid), knots)
                centre = cloglog(grid) + np.array([estimate.value for estimate in fit]) @ basis
                margin = Z_95 * np.sqrt(((parts @ parts.T @ basis) * basis).sum(axis=0))
                curves = {"observed": centre, "ci_low": centre - margin, "ci_high": centre + margin}
                return pd.DataFrame({"predicted": grid} | {name: inverse_cloglog(v) for name, v in curves.items()})
        return pd.DataFrame(columns=["predicted", "observed", "ci_low", "ci_high"], dtype=float)

    def decision_curve(self, thresholds: Any = None) -> pd.DataFrame:
        """The net benefit of treating those whose risk is above each threshold, beside that of treating all."""
        if thresholds is None:
            top = np.quantile(self.risk, 0.99)
            scale = 100 * 10 ** int(np.clip(-np.log10(max(top, 1e-9)), 0, 4))
            thresholds = np.arange(1, min(int(top * scale) + 2, 100)) / scale
        cuts = np.ravel(thresholds).astype(float)
        if not ((cuts > 0) & (cuts < 1)).all():
            raise InputError(f"thresholds is {thresholds!r}. Give probabilities between 0 and 1.")
        table = pd.DataFrame([_row(self.sample, self._net_benefit(cut)) for cut in cuts])
        table.insert(0, "threshold", cuts)
        observed = self.masses.mass @ self.masses.case
        return table.rename(columns={"estimate": "net_benefit"}).assign(treat_all=(observed - cuts) / (1 - cuts))

    def _net_benefit(self, threshold: float) -> Estimate:
        masses = self.masses
        treated = self.risk > threshold
        if treated.any() and not masses.delayed and masses.shape[0] == 1:
            try:
                among = InverseWeights(self.sample.take(np.flatnonzero(treated)), self.code, self.horizon)
            except InputError:
                pass  # none of the treated is followed to the horizon, so the others' censoring must stand in
            else:
                each = among.mean((among.case - threshold) / (1 - threshold))
                parts = masses.weights / masses.weights.sum()
                share = float(parts @ treated)
                influence = each.value * parts * (treated - share)
                influence[treated] += share * each.influence
                return Estimate(share * each.value, influence)
        return masses.mean(treated * (masses.case - threshold) / (1 - threshold))


def mean_gain(models: Sequence[Validation], references: Sequence[Validation]) -> pd.DataFrame:
    """One model's figures less another's, averaged over horizons: give each model's validation at each.

    This is one test where the horizons would be several. Columns: metric, estimate, se, ci_low, ci_high and p.
    """
    if len(models) != len(references) or len({len(each._given[1]) for each in models}) != 1:
        raise InputError("Give both models' validations of the same samples, at the same horizons.")
    gains = [model._gains(reference) for model, reference in zip(models, references, strict=True)]
    means = {
        name: Estimate(
            float(np.mean([each[name].value for each in gains])),
            np.mean([each[name].influence for each in gains], axis=0),
        )
        for name in FOLD_INFLATION
    }
    table = _table(models[0]._given[0], means)
    deviate = table["estimate"] / table["se"].where(table["se"] != 0, np.inf)
    return table.assign(p=two_sided(deviate.to_numpy()))


def _by_cluster(sample: Sample, influence: Floats) -> Floats:
    return influence if sample.cluster is None else np.bincount(sample.cluster, influence).astype(float)


def _row(sample: Sample, estimate: Estimate) -> dict[str, float]:
    value = estimate.value
    se = float(np.linalg.norm(_by_cluster(sample, estimate.influence)))
    return {"estimate": value, "se": se, "ci_low": value - Z_95 * se, "ci_high": value + Z_95 * se}


def _table(sample: Sample, estimates: dict[str, Estimate]) -> pd.DataFrame:
    return pd.DataFrame([{"metric": name, **_row(sample, estimate)} for name, estimate in estimates.items()])


def _spline(values: Floats, knots: Floats) -> Floats:
    """Columns x values, with an intercept. Two knots give a straight line."""
    return np.vstack([np.ones(len(values)), spline_basis(values - knots.mean(), (knots - knots.mean()).tolist()).T])
