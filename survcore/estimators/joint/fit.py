"""One marker's joint model, and what can be asked of it."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.calibration import COLUMNS, calibrate
from survcore.estimators.joint import inference, prediction, residuals
from survcore.estimators.joint.contrasts import Stated, contrast, typical, with_sentences
from survcore.estimators.joint.data import JointData
from survcore.estimators.joint.estimation import Estimation
from survcore.estimators.joint.model import HazardLayout
from survcore.estimators.joint.parameters import parameter_table
from survcore.estimators.outcome import Outcome
from survcore.estimators.risk import warn_of_short_strata
from survcore.estimators.sample import choose
from survcore.estimators.scanner import one_blas_thread

Times = Sequence[float] | np.ndarray | float


def joint_model(outcome: Outcome, visits: pd.DataFrame, marker: Hashable, **settings: Any) -> "JointFit":
    """Fit a marker's trajectory and every cause's hazard together, by maximum likelihood.

    `visits` has a row for each sample and time. The settings are `id` and `time` (columns of `visits`), `adjust`,
    `trajectory`, `link`, `baseline`, `knots`, `strata`, `weights`, `cluster`, `min_events` and `from_first_value`.
    A marker that cannot be fitted raises an InputError with the reason.
    """
    return JointFit(JointData(outcome, visits, **settings), marker)


class JointFit:
    """`random` is what was fitted: slope, correlated (one effect moves intercept and slope) or intercept.

    `causes` are those with enough events for an α.
    """

    def __init__(self, setting: JointData, marker: Hashable) -> None:
        fit = Estimation(setting, marker)
        self._fit = fit
        with one_blas_thread():
            fit.run()
            self._covariance = inference.covariance(fit)
        self.marker = marker
        self.loglik = fit.loglik
        self.random = fit.random
        self.notes = fit.notes
        self.causes = [
            setting.outcome.causes[code - 1] for code, hazard in fit.model.hazards.items() if len(hazard.alpha)
        ]
        self.n = len(fit.subjects)
        self.measurements = len(fit.marker.value)
        self.late_measurements = fit.late

    def __repr__(self) -> str:
        return f"JointFit({self.marker}: {self.n} subjects, {self.measurements} measurements, loglik {self.loglik:.2f})"

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """`estimate` and `se` by `part`, `cause`, `stratum` and `term`. The part `association` holds each α."""
        return parameter_table(self._fit, self._covariance)

    def typical(self, deviations: float = 0) -> Stated:
        """The line through the mean latent value plus some SDs, at the first entry and the upper quartile of exits."""
        return typical(self._fit, deviations)

    def contrast(
        self,
        numerator: Hashable | Stated,
        denominator: Hashable | Stated,
        times: Times,
        *,
        cause: Hashable | None = None,
        hold_covariates: bool = False,
        unit: str = "",
    ) -> pd.DataFrame:
        """The conditional hazard ratio at each time, with its sentence. Each side is a sample's ID or `Stated`."""
        table, differing = self._contrast((numerator, denominator), times, cause, hold_covariates)
        return with_sentences(self._fit, table, differing, unit)

    def _contrast(
        self, pair: tuple[Hashable | Stated, Hashable | Stated], times: Times, cause: Hashable | None, hold: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        times = prediction.checked_times(self._fit, "times", times)
        return contrast(self._fit, self._covariance, self._hazard(cause), pair, times, hold)

    def predict(
        self,
        landmark: float,
        horizons: Times,
        visits: pd.DataFrame | None = None,
        covariates: pd.DataFrame | None = None,
        *,
        random_effects: str = "average",
    ) -> pd.DataFrame:
        """Each cause's incidence by each horizon, given the measurements up to the landmark and no event by then.

        By default for the fitted subjects who are at risk and measured by then. For others, give their `visits`, and
        `covariates` indexed by ID with every variable of the model. The random effects are averaged over their
        posterior, or held at its `mode`.
        """
        choose("random_effects", random_effects, ("average", "mode"))
        fit = self._fit
        causes = self._fit.setting.outcome.causes
        prediction.checked_times(fit, "landmark", landmark, 0 if visits is None else fit.model.begin)
        horizons = prediction.checked_times(fit, "horizons", horizons, landmark)
        if visits is not None:
            ids, subjects, known = prediction.new_subjects(fit, visits, covariates)
            known = prediction.up_to(known, landmark)
        elif covariates is not None:
            raise InputError("covariates describe new subjects. Give their visits too.")
        else:
            subjects, known = prediction.at_landmark(fit, landmark)
            ids = fit.setting.outcome.index[subjects.position]
        nodes = prediction.NODES if random_effects == "average" else 1
        risks = prediction.incidence(fit, subjects, known, landmark, horizons, (nodes, nodes))
        warn_of_short_strata(int(np.isnan(risks).any(axis=(1, 2)).sum()))
        rows = pd.MultiIndex.from_product([ids, horizons, causes], names=["sample", "horizon", "cause"])
        table = rows.to_frame(index=False)
        table.insert(1, "landmark", float(landmark))
        return table.assign(
            risk=risks.ravel(),
            event_free=(1 - risks.sum(axis=2)).clip(0).repeat(len(causes)),
            measurements=np.bincount(known.subject, minlength=len(ids)).repeat(len(horizons) * len(causes)),
        )

    def calibration(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """`predict`'s risks for the fitted subjects, against Aalen-Johansen among those event-free at the landmark."""
        sample = self._fit.setting.sample
        tables = []
        for (landmark, cause, horizon), rows in predictions.groupby(["landmark", "cause", "horizon"], sort=False):
            places = sample.outcome.index.get_indexer(rows["sample"])
            if (places < 0).any():
                raise InputError(f"Sample {rows['sample'].iloc[places.argmin()]!r} has no outcome in this fit.")
            part = sample.take(places)
            part.outcome.entry = None  # all are at risk at the landmark
            design: dict[str, Any] = {"weights": part.weights, "cluster": part.cluster}
            table = calibrate(part.outcome, rows["risk"].to_numpy(), cause=cause, horizon=horizon, **design)
            tables.append(table.assign(landmark=landmark))
        return pd.concat(tables or [pd.DataFrame()], ignore_index=True).reindex(columns=["landmark", *COLUMNS])

    def diagnostics(self) -> dict[str, pd.DataFrame]:
        """Binned trajectories by outcome, binned residuals, their quantiles, and observed against expected events."""
        return residuals.summaries(self._fit)

    def _hazard(self, cause: Hashable | None) -> HazardLayout:
        fit = self._fit
        code = fit.setting.outcome.code(cause)
        hazard = fit.model.hazards.get(code)
        if hazard is None or not len(hazard.alpha):
            raise InputError(f"{cause} has {fit.events[code]} event(s), under min_events, so it has no α.")
        return hazard
