"""The validation of predicted risks at one horizon, as in van Geloven and others (BMJ 2022;377:e069249)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survcore.arrays import Codes, Floats
from survcore.errors import InputError
from survcore.estimators.design import group_codes
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, aligned
from survcore.estimators.validation.curves import Curves
from survcore.estimators.validation.groups import grouped_for_validation
from survcore.estimators.validation.ipcw import Estimate
from survcore.estimators.validation.ranking import auc_pairs, c_index_pairs, concordant_share
from survcore.estimators.validation.recalibration import cloglog
from survcore.estimators.validation.stability import Stability, known_shifts, of_order, shift_column
from survcore.estimators.wald import Z_95, two_sided

RANGES = {
    "oe_ratio": (0, np.inf),
    "calibration_intercept": (-np.inf, np.inf),
    "calibration_slope": (-np.inf, np.inf),
    "c_index": (0, 1),
    "auc": (0, 1),
    "brier": (0, 1),
    "scaled_brier": (-np.inf, 1),
}
COMPARED = ("c_index", "auc", "brier", "scaled_brier")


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
    `cross_validate` does, the figures allow for the risks' coming from several models, and the intervals for how much
    those differ. Without that table's `shift_` columns, they are taken to differ as models of noise do. Unless
    `censoring_groups` is given, the censoring weights follow the risk if censoring or entry depends on it.
    """
    sample = Sample.of(outcome, None, None, weights, cluster, censoring_groups)
    given = aligned(outcome, risk, "risk")
    fold = group_codes(given[["fold"]], "fold")[sample.subject] if "fold" in given else None
    name = shift_column(horizon)
    shift = _numbers(given[name])[sample.subject] if name in given else None
    given = given[[horizon]] if horizon in given else given.drop(columns=["fold", "group", name], errors="ignore")
    if given.shape[1] != 1:
        raise InputError(f"risk has {given.shape[1]} columns. Give the one for the horizon {horizon}.")
    values = _numbers(given.iloc[:, 0])[sample.subject]
    wrong = ~((values >= 0) & (values <= 1))
    if wrong.any():
        raise InputError(
            f"risk must lie between 0 and 1, but sample {sample.outcome.index[wrong][0]} has {values[wrong][0]} "
            f"({wrong.sum()} such). Give probabilities, and leave out samples that have none."
        )
    return Validation(sample, Risks(values, fold, shift), cause, horizon)


def _numbers(column: pd.Series) -> Floats:
    return pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)


@dataclass(frozen=True)
class Risks:
    """If they are cross-validated, `fold` says which came from the same model, and `shift` how the models differ."""

    values: Floats
    fold: Codes | None = None
    shift: Floats | None = None


class Validation(Curves):
    """Samples with no risk, and those that enter after the horizon, take no part. Intervals are 95%.

    `rivals` holds the risks of all the models to be compared, so that they get the same censoring groups.
    """

    def __init__(
        self, sample: Sample, given: Risks, cause: Hashable | None, horizon: float, rivals: Floats | None = None
    ) -> None:
        outcome = sample.outcome
        risk = given.values
        cause = outcome.causes[outcome.code(cause) - 1]
        self._whole = sample
        self._given = given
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
        self.fold = None if given.fold is None else given.fold[used]
        # Labels would only slow down every later subset.
        numbered = outcome.take(used)
        numbered.index = pd.RangeIndex(len(used))
        part = replace(part, outcome=numbered, covariates=pd.DataFrame(index=numbered.index))
        # Rounding keeps samples with the same covariates tied.
        super().__init__(part, risk[used].round(12), cause, horizon)
        self.n = len(used)
        if not self.events or not self.ipcw.mass[~self.ipcw.case].any():
            who = "Every sample whose status is known" if self.events else "No sample"
            raise InputError(f"{who} has had {self.cause!r} by {horizon:g}, so predictions cannot be judged there.")

    def __repr__(self) -> str:
        title = f"Risk of {self.cause} by {self.horizon:g}: {self.n} samples, {self.events} events"
        table = self.performance.to_string(index=False, float_format="{:.4g}".format)
        return f"{title}\n{table}\n{self.note}".strip()

    @property
    def note(self) -> str:
        """What the censoring weights follow, and whom that leaves out."""
        if self._whole.censored_by is not None or not self.sample.censored_by:
            return ""
        note = f"The censoring weights follow {', '.join(self.sample.censored_by)}."
        if self.unfollowed:
            note += f" {self.unfollowed:,} samples are left out, since none like them was followed to the horizon."
        return note

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        ipcw = self.ipcw
        risk = self.risk
        unknown = Estimate(np.nan, np.full(self.n, np.nan))
        observed = ipcw.mean(ipcw.case)
        brier = ipcw.mean((ipcw.case - risk) ** 2)
        mean_risk = Estimate(float(np.average(risk, weights=ipcw.weights)), np.zeros(self.n))
        expected = ipcw.mean(risk) if ipcw.delayed else mean_risk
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
            "c_index": concordant_share(c_index_pairs, ipcw, rank, self.fold, self.sample.cluster),
            "auc": concordant_share(auc_pairs, ipcw, rank, self.fold, self.sample.cluster),
            "brier": brier,
            "scaled_brier": (null - brier) / null,
        }

    @cached_property
    def _stabilities(self) -> dict[str, Stability]:
        """Of the figures in which the folds help each other. The level of the risks is not among them."""
        if self.fold is None:
            return {}
        given = self._given.shift
        shift = known_shifts(self.risk, None if given is None else given[self._used], self.fold)
        order = of_order(self.risk, shift, self.fold)
        ipcw = self.ipcw
        observed = ipcw.mass @ ipcw.case
        # The derivative of (case - risk)^2 in the risk, times the shift.
        of_brier = -2 * ipcw.mass * (ipcw.case - self.risk) * shift
        return {
            "calibration_slope": order,
            "c_index": order,
            "auc": order,
            "brier": Stability(self.estimates["brier"].influence, of_brier),
            "scaled_brier": Stability(self.estimates["scaled_brier"].influence, -of_brier / observed / (1 - observed)),
        }

    @property
    def performance(self) -> pd.DataFrame:
        """metric, estimate, se, ci_low, ci_high. The interval of `oe_ratio` is symmetric in its logarithm."""
        table = _table(self.sample, self.estimates, self._stabilities)
        value, se, low, high = table[["estimate", "se", "ci_low", "ci_high"]].to_numpy(copy=True).T
        ratio = list(self.estimates).index("oe_ratio")
        low[ratio], high[ratio] = value[ratio] * np.exp(np.array([-1, 1]) * Z_95 * se[ratio] / value[ratio])
        limits = np.array([RANGES[metric] for metric in self.estimates]).T
        return table.assign(ci_low=low.clip(*limits), ci_high=high.clip(*limits))

    def gain_over(self, other: "Validation") -> pd.DataFrame:
        """This model's figures less those of another on the same samples, with paired intervals."""
        return mean_gain([self], [other])

    @property
    def _groups(self) -> pd.Series:
        return pd.Series(self.ipcw.group, self._index)

    def _beside(self, other: "Validation", *, first: bool = True) -> "Validation":
        """Again, with censoring groups that follow both models' risks."""
        if len(self._given.values) != len(other._given.values):
            return self
        both = [self._given.values, other._given.values]
        rivals = np.column_stack(both if first else both[::-1])
        return Validation(self._whole, self._given, self.cause, self.horizon, rivals)

    def _paired_with(self, other: "Validation") -> tuple["Validation", "Validation"]:
        """Both, on the same samples with the same weights."""
        ours = self
        theirs = other
        if self._whole.censored_by is None and not self._groups.equals(other._groups):
            ours = self._beside(other)
            theirs = other._beside(self, first=False)
        if not ours._index.equals(theirs._index) or (self.cause, self.horizon) != (other.cause, other.horizon):
            raise InputError("A gain needs two validations of the same samples, cause and horizon.")
        if not np.array_equal(ours.fold, theirs.fold):  # type: ignore[arg-type]
            raise InputError("A gain needs two validations with the same folds. Use one seed, and keep `fold` in both.")
        return ours, theirs


def mean_gain(models: Sequence[Validation], references: Sequence[Validation]) -> pd.DataFrame:
    """One model's figures less another's, averaged over horizons: give each model's validation at each.

    This is one test where the horizons would be several. Columns: metric, estimate, se, ci_low, ci_high and p.
    """
    if len(models) != len(references) or len({len(each._given.values) for each in models}) != 1:
        raise InputError("Give both models' validations of the same samples, at the same horizons.")
    pairs = [model._paired_with(reference) for model, reference in zip(models, references, strict=True)]
    sample = models[0]._whole

    def mean(by_horizon: list[Floats]) -> Floats:
        """For every sample that was given, since the horizons may use different ones."""
        total = np.zeros(len(sample.outcome))
        for (ours, _), values in zip(pairs, by_horizon, strict=True):
            total[ours._used] += values
        return total / len(pairs)

    gains = {}
    stabilities = {}
    for name in COMPARED:
        each = [ours.estimates[name] - theirs.estimates[name] for ours, theirs in pairs]
        gains[name] = Estimate(float(np.mean([gain.value for gain in each])), mean([gain.influence for gain in each]))
        if all(ours.fold is not None for ours, _ in pairs):
            parts = [ours._stabilities[name] - theirs._stabilities[name] for ours, theirs in pairs]
            stabilities[name] = Stability(mean([part.whole for part in parts]), mean([part.unstable for part in parts]))
    table = _table(sample, gains, stabilities)
    deviate = table["estimate"] / table["se"].where(table["se"] != 0, np.inf)
    return table.assign(p=two_sided(deviate.to_numpy()))


def _table(sample: Sample, estimates: dict[str, Estimate], stabilities: dict[str, Stability]) -> pd.DataFrame:
    rows = []
    for name, estimate in estimates.items():
        inflation = stabilities[name].inflation if name in stabilities else 1.0
        rows.append({"metric": name, **estimate.row(sample.cluster, inflation)})
    return pd.DataFrame(rows)
