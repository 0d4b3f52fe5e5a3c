"""Fits one marker, falling back to a simpler model where the data ask for one."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survcore.arrays import Codes, Floats, Mask
from survcore.errors import InputError
from survcore.estimators.curve import just_after
from survcore.estimators.design import group_codes
from survcore.estimators.joint.baseline import Spline
from survcore.estimators.joint.data import JointData, Measurements, Subjects
from survcore.estimators.joint.model import (
    INTERCEPT_SD,
    LOG_NOISE,
    OWN_SLOPE,
    SHARED_SLOPE,
    VARIANCE_SIZE,
    JointDesign,
    SampleBlock,
)
from survcore.estimators.joint.newton import Maximum, climb_on, inverse, maximise
from survcore.estimators.joint.posterior import predictor
from survcore.estimators.joint.start import mixed_model, two_stage
from survcore.estimators.sample import FEWEST_CLUSTERS
from survcore.estimators.wald import Z_95

FEWEST_REPEATED = 5
_AT_ZERO = 0.05  # in standard errors
_LEAST_START = 0.05  # zero is a stationary point of a standard deviation, so no search may begin there
_LEAST_NOISE = 1e-5  # as a share of the marker's SD
_RUNAWAY = 25.0  # the SD of the log hazard between subjects
UNBOUNDED = 5.0  # the standard error of log σ, or of γ for one SD of a covariate
_IDENTIFIED = 1e-6
_SHOWN = 6.0  # a likelihood-ratio statistic of the mixed model, which pure noise seldom reaches
_HEAVY_TAILS = 10.0  # a kurtosis; normal values have 3
_PROMPTED = 0.05  # the share of events that come with their subject's first value, if events prompt a measurement
# The entries of Λ that each choice of random effects holds at zero.
_HELD_AT_ZERO = {
    "slope": [],
    "correlated": [OWN_SLOPE],
    "intercept": [SHARED_SLOPE, OWN_SLOPE],
    "none": [INTERCEPT_SD, SHARED_SLOPE, OWN_SLOPE],
}
_FROM_ENTRY = "{} events came with a first value, so early events were measured too, and all follow-up counts."
_UNCONDITIONED = "Conditioning on survival to entry did not converge, so the random effects describe those who entered."


class NoEstimate(InputError):
    """The marker has no joint model, for a reason that `status` classifies."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class _Attempt:
    mixed: Maximum
    joint: Maximum
    failure: str | None = None


class Estimation:
    """`run` finds the maximum. Before it, only the subjects and their measurements are known."""

    def __init__(self, setting: JointData, marker: Hashable) -> None:
        self.setting = setting
        self.name = marker
        self.notes = list[str]()
        measured, self.late = setting.measurements(marker)
        subjects = self._at_risk_once(measured)
        rows = subjects.position
        self.marker = measured.of(rows)
        self.mean_weight = float(subjects.weight.mean()) if len(rows) else 1.0
        self.subjects = replace(subjects, weight=subjects.weight / self.mean_weight)
        self.events = np.bincount(subjects.code, minlength=len(setting.outcome.causes) + 1)

    def _at_risk_once(self, measured: Measurements) -> Subjects:
        """Only those who last until a measurement are here, so the time before their first could hold no event."""
        rows, first = np.unique(measured.subject, return_index=True)
        subjects = self.setting.subjects.take(rows)
        if self.setting.from_first_value is False:
            return subjects
        entry = np.maximum(subjects.entry, measured.time[first])
        never = (entry > subjects.entry) & (just_after(entry) >= subjects.exit)
        ended = subjects.code > 0
        if self.setting.from_first_value is None and (never & ended).sum() > _PROMPTED * ended.sum():
            self.notes.append(_FROM_ENTRY.format((never & ended).sum()))
            return subjects
        if never.any():
            self.notes.append(f"{never.sum()} subject(s) were first measured at their exit, and are left out.")
        return replace(subjects, entry=entry).take(~never)

    def run(self) -> None:
        self._refuse_uninformative()
        self._move_events_at_zero()
        self.model = JointDesign(self.setting, self.subjects, self.marker)
        self.estimable = self.model.estimable(self.subjects, self.marker)
        maxima = self.setting.maxima
        if maxima and self.name in maxima:
            self._resume(**maxima[self.name])
        else:
            self._find_maximum()
        self.theta = self.maximum.point.theta
        self.free = self.maximum.free
        if maxima is not None and self.maximum.origin is not None:
            place = {"origin": self.maximum.origin.tolist(), "free": self.free.tolist(), "grid": self.maximum.grid}
            maxima[self.name] = place | {"random": self.random, "notes": self.notes.copy()}
        self._note_simplifications()

    def _resume(self, origin: list[float], free: list[bool], grid: list[int], random: str, notes: list[str]) -> None:
        if _UNCONDITIONED in notes:
            self._ignore_entry()
        self.random = random
        self.notes = notes.copy()
        self.blocks = self.model.likelihood_blocks(self.subjects, self.marker)
        with np.errstate(all="ignore"):
            self.maximum = climb_on(self.blocks, np.array(origin), np.array(free), (grid[0], grid[1]))

    def _ignore_entry(self) -> None:
        self.subjects = replace(self.subjects, joined=np.full(len(self.subjects), self.model.begin))

    def _find_maximum(self) -> None:
        notes = self.notes.copy()
        try:
            self._search()
        except NoEstimate as failure:
            if failure.status != "not_converged" or not (self.subjects.joined > self.model.begin).any():
                raise
            # The selection of those who last until entry can mimic a skewed marker, and so let α grow without end.
            self._ignore_entry()
            self.notes = [*notes, _UNCONDITIONED]
            self._search()
        self.maximum = self._chosen.joint

    def _search(self) -> None:
        self.blocks = self.model.likelihood_blocks(self.subjects, self.marker)
        self._mixed_fits: dict[str, Maximum] = {}
        self._attempts: dict[str, _Attempt] = {}
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then refused
            self.random = self._choose()
        self._chosen = self._attempts[self.random]

    @property
    def loglik(self) -> float:
        """Of the marker in its own unit, where the fit was of the scaled one."""
        jacobian = self.subjects.weight[self.marker.subject].sum() * np.log(self.model.spread)
        return float((self.maximum.point.loglik - jacobian) * self.mean_weight)

    @cached_property
    def clusters(self) -> Codes:
        cluster = self.setting.sample.cluster
        return np.arange(len(self.subjects)) if cluster is None else group_codes(cluster[self.subjects.position])

    def start(self, free: Mask, mixed: Maximum | None = None) -> Floats:
        theta = (mixed or self._chosen.mixed).point.theta.copy()
        deviations = self.model.fixed + np.array([INTERCEPT_SD, OWN_SLOPE])
        theta[deviations] = np.copysign(np.maximum(np.abs(theta[deviations]), _LEAST_START), theta[deviations])
        return two_stage(self.model, self._at_risk, theta * free, free)

    @cached_property
    def _at_risk(self) -> list[SampleBlock]:
        delayed = np.ptp(self.subjects.entry) > 0
        return list(self.model.blocks(self.subjects, self.marker, from_entry=True)) if delayed else self.blocks

    def _choose(self) -> str:
        """The random effects that were asked for, or else the richest that the data bear."""
        asked = self.setting.trajectory.random
        # A random effect that the marker does not show would act as a frailty, with an α of any size.
        if not self._marker_shows(asked, beyond="none"):
            raise self._no_estimate(
                "constant", "The subjects differ by no more than the noise of measurement can explain."
            )
        if asked == "slope":
            try:
                return self._with_random_slope()
            except NoEstimate as why:
                self._give_up_slope(why)
        failure = self._attempt("intercept").failure
        if failure:
            raise NoEstimate("not_converged", f"The model {failure}.")
        return "intercept"

    def _with_random_slope(self) -> str:
        """`slope`, or `correlated` if the slope's own variance is zero but what it shares with the intercept is not."""
        if "slope" in self.model.links and not self._marker_shows("slope", beyond="intercept"):
            raise NoEstimate("constant", "The slopes differ by no more than noise can explain")
        full = self._attempt("slope")
        if full.failure:
            raise NoEstimate("not_converged", f"The model with a random slope {full.failure}")
        if not _at_zero(full.joint, self.model.fixed + OWN_SLOPE):
            return "slope"
        simple = self._attempt("intercept")
        slope_matters = simple.failure or _likelihood_ratio(full.joint, simple.joint) > Z_95**2
        if not slope_matters:
            raise NoEstimate("constant", "The slopes' variance is zero")
        failure = self._attempt("correlated").failure
        if failure:
            raise NoEstimate("not_converged", f"The model with a random slope {failure}")
        self.notes.append("Intercept and slope are perfectly correlated, so one random effect moves both.")
        return "correlated"

    def _give_up_slope(self, why: NoEstimate) -> None:
        if self.model.links == ("slope",):
            raise self._no_estimate(why.status, f"{why}, so slopes cannot be compared.")
        if not self._marker_shows("intercept", beyond="none"):
            raise self._no_estimate(why.status, f"{why}, and the levels differ by no more than noise can explain.")
        self.notes.append(f"{why}, so only the intercept is random.")

    def _marker_shows(self, random: str, *, beyond: str) -> bool:
        """Also if the ratio is NaN, since `_fit` then gives the better reason."""
        return not _likelihood_ratio(self._mixed_fit(random), self._mixed_fit(beyond)) < _SHOWN

    def _mixed_fit(self, random: str) -> Maximum:
        if random not in self._mixed_fits:
            self._mixed_fits[random] = mixed_model(self.model, self.blocks, self._free_under(random))
        return self._mixed_fits[random]

    def _attempt(self, random: str) -> _Attempt:
        if random not in self._attempts:
            self._attempts[random] = self._fit(self._mixed_fit(random), self._free_under(random))
        return self._attempts[random]

    def _free_under(self, random: str) -> Mask:
        """The parameters that this choice of random effects estimates."""
        model = self.model
        free = self.estimable.copy()
        free[[model.fixed + place for place in _HELD_AT_ZERO[random]]] = False
        if random == "intercept" and "slope" in model.links:  # with no random slope, its α has nothing to act on
            link = model.links.index("slope")
            free[[hazard.alpha[link] for hazard in model.hazards.values() if len(hazard.alpha)]] = False
        return free

    def _no_estimate(self, status: str, reason: str) -> NoEstimate:
        """The error with this reason, unless outliers make up the noise: then it says nothing about the subjects."""
        deviates = (self.marker.value - self.model.centre) / self.model.spread
        if np.mean(deviates**4) < _HEAVY_TAILS:
            return NoEstimate(status, reason)
        return NoEstimate(
            "not_converged",
            f"A few extreme values, up to {np.abs(deviates).max():.0f} SD from the mean, inflate the noise and hide "
            "any differences between subjects. Check them, or use a transform such as log2 or rank_normal.",
        )

    def _fit(self, mixed: Maximum, free: Mask) -> _Attempt:
        if not self._separates_noise(mixed):
            return _Attempt(mixed, mixed, "cannot tell the noise of measurement from the differences between subjects")
        joint = maximise(self.blocks, self.start(free, mixed), free, self._runaway)
        if self._runaway(joint.point.theta):
            return _Attempt(mixed, joint, "has no usable maximum: α grew until the marker alone decided each event")
        return _Attempt(mixed, joint, None if joint.converged else "did not converge")

    def _separates_noise(self, mixed: Maximum) -> bool:
        p = self.model.fixed
        noise = p + LOG_NOISE
        if not mixed.converged or np.exp(mixed.point.theta[noise]) < _LEAST_NOISE:
            return False
        variances = p + np.flatnonzero(mixed.free[p : p + VARIANCE_SIZE])
        identified = inverse(mixed.point.information[np.ix_(variances, variances)])[1] > _IDENTIFIED
        return bool(identified and mixed.covariance[noise, noise] < UNBOUNDED**2)

    def _runaway(self, theta: Floats) -> bool:
        """Whether α is so large that the random effects alone decide who has an event."""
        exposures = (exposure for block in self._at_risk for exposure in block.exposures if exposure.event.any())
        spreads = (np.hypot(*predictor(each, theta).loading[:, each.event > 0, -1]).mean() for each in exposures)
        return not max(spreads) < _RUNAWAY

    def _refuse_uninformative(self) -> None:
        marker = self.marker
        same = np.diff(self.marker.subject) == 0
        if not len(marker.value):
            raise NoEstimate("too_missing", "It was never measured before follow-up ended.")
        if np.ptp(marker.value) == 0:
            raise NoEstimate("constant", "All its measurements are equal.")
        if self.events[1:].max(initial=0) < self.setting.min_events:
            raise NoEstimate("too_few_events", f"No cause has {self.setting.min_events} events among those measured.")
        repeated = len(np.unique(marker.subject[1:][same]))
        if repeated < FEWEST_REPEATED:
            reason = f"{repeated} subject(s) were measured twice, and estimating the noise needs {FEWEST_REPEATED}."
            raise NoEstimate("too_missing", reason)
        if np.ptp(marker.time) == 0:
            raise NoEstimate("too_missing", "All its measurements were taken at one time.")
        if not np.diff(marker.value)[same].any():
            raise NoEstimate("constant", "It never changes within a subject. Scan it as a baseline variable.")
        count = self.clusters.max() + 1
        if self.setting.sample.cluster is not None and count < FEWEST_CLUSTERS:
            raise NoEstimate("too_missing", f"It was measured in {count} clusters, and needs {FEWEST_CLUSTERS}.")

    def _move_events_at_zero(self) -> None:
        """At time 0 a Weibull hazard is zero or infinite, and a first piece has no length."""
        exits = self.subjects.exit
        times = self.setting.subjects.exit
        instant = (exits == 0) & (self.subjects.code > 0)
        if instant.any():
            early = times[times > 0].min() / 2
            self.subjects = replace(self.subjects, exit=np.where(instant, early, exits))
            self.notes.append(f"{instant.sum()} event(s) at time 0 count at {early:.3g}, half the first time after it.")

    def _note_simplifications(self) -> None:
        aliased = (~self.estimable).sum()
        if aliased:
            self.notes.append(f"{aliased} coefficient(s) are not identified among those measured, and are left out.")
        asked = self.setting.knots
        variances = self.maximum.covariance.diagonal()
        for code, hazard in self.model.hazards.items():
            cause = self.setting.outcome.causes[code - 1]
            if (variances[hazard.gamma] > UNBOUNDED**2).any():
                self.notes.append(f"A covariate's coefficient for {cause} is unbounded, as when a level has no events.")
            kept = [len(baseline.knots) for baseline, _ in hazard.baselines.values() if isinstance(baseline, Spline)]
            if asked is not None and len(hazard.alpha) and min(kept) < len(asked):
                self.notes.append(f"{cause} keeps {min(kept)} of {len(asked)} knots, since each piece needs an event.")


def _at_zero(maximum: Maximum, place: int) -> bool:
    return abs(maximum.point.theta[place]) < _AT_ZERO * np.sqrt(maximum.covariance[place, place])


def _likelihood_ratio(larger: Maximum, smaller: Maximum) -> float:
    return 2 * (larger.point.loglik - smaller.point.loglik)
