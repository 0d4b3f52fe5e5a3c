"""The curves of a validation: ROC, calibration and net benefit. Their intervals take the risks as fixed."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.calibration import calibrate
from survcore.estimators.curve import cloglog_interval
from survcore.estimators.sample import Sample
from survcore.estimators.terms import spline_basis
from survcore.estimators.validation.ipcw import Estimate, InverseWeights, by_cluster
from survcore.estimators.validation.recalibration import Recalibration, cloglog, inverse_cloglog
from survcore.estimators.wald import Z_95

ROC_POINTS = 100
MOST_GROUPS = 10
CURVE_POINTS = 50
EVENTS_PER_KNOT = 40


class Curves:
    """Of the `risk` of each row of `sample`. All have one, and enter before the horizon."""

    def __init__(self, sample: Sample, risk: Floats, cause: Hashable, horizon: float) -> None:
        self.sample = sample
        self.risk = risk
        self.cause = cause
        self.code = sample.outcome.code(cause)
        self.horizon = horizon
        self.ipcw = InverseWeights(sample, self.code, horizon)
        self.events = int(self.ipcw.case.sum())

    @cached_property
    def _recalibration(self) -> Recalibration:
        return Recalibration(self.ipcw)

    def roc_curve(self) -> pd.DataFrame:
        """The shares of the cases by the horizon, and of the others, whose risk is above each threshold."""
        ipcw = self.ipcw
        thresholds = np.unique(np.append(0, np.quantile(self.risk, np.linspace(0, 1, ROC_POINTS + 1))))[::-1]
        passed = np.searchsorted(-thresholds, -self.risk, side="right")  # the first threshold that it exceeds

        def share_above(members: np.ndarray) -> Floats:
            above = np.bincount(passed, ipcw.mass * members, len(thresholds) + 1).cumsum()
            return above[:-1] / above[-1]

        shares = {"sensitivity": share_above(ipcw.case), "false_positive_rate": share_above(~ipcw.case)}
        return pd.DataFrame({"threshold": thresholds, **shares})

    def calibration(self) -> pd.DataFrame:
        """Mean predicted risk against Aalen-Johansen, in up to ten risk groups.

        With censoring groups, a risk group's incidence is weighted as in the other figures.
        """
        sample = self.sample
        ipcw = self.ipcw
        design: dict[str, Any] = {"weights": sample.weights, "cluster": sample.cluster, "most_groups": MOST_GROUPS}
        represents = ipcw.mass if ipcw.delayed else None
        table = calibrate(
            sample.outcome, self.risk, cause=self.cause, horizon=self.horizon, represents=represents, **design
        )
        if ipcw.shape[0] == 1:
            return table
        rank = np.argsort(np.argsort(self.risk))
        group = np.repeat(table.index, table["n"])[rank]
        rows = {}
        for number in table.index:
            members = group == number
            if ipcw.mass[members].any():
                rows[number] = (ipcw.mean(members & ipcw.case) / ipcw.mean(members)).row(sample.cluster)
        found = pd.DataFrame.from_dict(rows, orient="index").reindex(table.index)
        low, high = cloglog_interval(found["estimate"].to_numpy(), found["se"].to_numpy())
        note = np.where(np.isnan(low), "Nobody's status at the horizon is known.", "")
        return table.assign(observed=found["estimate"], ci_low=low, ci_high=high, note=note)

    def calibration_curve(self) -> pd.DataFrame:
        """Observed risk as a natural spline of the predicted, over its central 98%; empty if none can be fitted."""
        predictor = cloglog(self.risk)
        low, high = np.quantile(self.risk, [0.01, 0.99])
        grid = np.linspace(low, high, CURVE_POINTS)
        most_knots = int(np.clip(2 + self.events // EVENTS_PER_KNOT, 3, 5))
        for count in range(most_knots, 1, -1):
            knots = np.unique(np.quantile(predictor, np.linspace(0.05, 0.95, count)))
            fit = self._recalibration.fit(predictor, _spline(predictor, knots)) if len(knots) > 1 else None
            if fit:
                parts = np.array([by_cluster(estimate.influence, self.sample.cluster) for estimate in fit])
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
        table = pd.DataFrame([self._net_benefit(cut).row(self.sample.cluster) for cut in cuts])
        table.insert(0, "threshold", cuts)
        observed = self.ipcw.mass @ self.ipcw.case
        return table.rename(columns={"estimate": "net_benefit"}).assign(treat_all=(observed - cuts) / (1 - cuts))

    def _net_benefit(self, threshold: float) -> Estimate:
        """The mean of treated x (case - t) / (1 - t). Where it can, it takes the incidence among the treated alone."""
        ipcw = self.ipcw
        treated = self.risk > threshold
        if treated.any() and not ipcw.delayed and ipcw.shape[0] == 1:
            try:
                among = InverseWeights(self.sample.take(np.flatnonzero(treated)), self.code, self.horizon)
            except InputError:
                pass  # none of the treated is followed to the horizon, so the others' censoring must stand in
            else:
                each = among.mean((among.case - threshold) / (1 - threshold))
                parts = ipcw.weights / ipcw.weights.sum()
                share = float(parts @ treated)
                influence = each.value * parts * (treated - share)
                influence[treated] += share * each.influence
                return Estimate(share * each.value, influence)
        return ipcw.mean(treated * (ipcw.case - threshold) / (1 - threshold))


def _spline(values: Floats, knots: Floats) -> Floats:
    """Columns x values, with an intercept. Two knots give a straight line."""
    return np.vstack([np.ones(len(values)), spline_basis(values - knots.mean(), (knots - knots.mean()).tolist()).T])
