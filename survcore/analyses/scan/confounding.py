"""Whether a scan's hits hold under the fuller adjustments that its own data call for.

The fits here use the first imputation and a marker's last value, since only their change is judged.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtrc

from survcore.analyses.checks import CONFOUNDING, Check
from survcore.analyses.task import Task
from survcore.arrays import Floats
from survcore.cohort.assays.features import CleanedBlock
from survcore.cohort.quality.batch_checks import log_rank
from survcore.errors import InputError
from survcore.estimators import confounding
from survcore.estimators.associations import Estimates
from survcore.estimators.confounding import Adjustment
from survcore.estimators.counting_process import Stretches
from survcore.estimators.multiplicity import corrections
from survcore.estimators.sample import Sample
from survcore.estimators.scanner import FeatureBlock, Options, Scanner
from survcore.estimators.wald import two_sided
from survcore.results.pieces import smallest
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT, LEVEL

MOST_HITS = 500
MOST_CELLS = 2**23  # hits times samples
LEAST_EXPLAINED = 0.1  # the share of the hits
GAP_LEVEL = 0.01


@dataclass(frozen=True)
class Loss:
    """What one adjustment does to some hits."""

    condition: str
    advice: str
    hits: int
    lost: int
    explained: int  # those of the lost whose ratios moved, so that a loss of power is not the reason

    @property
    def is_confounding(self) -> bool:
        return self.explained / self.hits >= LEAST_EXPLAINED

    @property
    def is_beyond_chance(self) -> bool:
        """Each ratio may move by chance, so one among several proves nothing."""
        return self.is_confounding and bool(bdtrc(self.explained - 1, self.hits, LEVEL / 2) < LEVEL)

    @property
    def is_fatal(self) -> bool:
        return self.is_beyond_chance and self.lost > self.hits / 2


class Recheck:
    """For one model and cause. Each of its fits raises InputError if the samples cannot bear it."""

    def __init__(self, task: Task, model: str, cause: str) -> None:
        self.task = task
        self.model = model
        self.cause = cause
        self._modifier = getattr(task.analysis, "interaction", None)

    @cached_property
    def _visits(self) -> Stretches:
        return Stretches(self.task.sample, self.task.time_varying)

    @property
    def sample(self) -> Sample:
        return self._visits.sample if self.task.analysis.scanned_markers else self.task.stretches

    @cached_property
    def adjustments(self) -> list[Adjustment]:
        found = list(confounding.without_unknown(self.sample))
        with suppress(InputError):
            bending = self._bending()
            if bending:
                found.append(confounding.with_curves(self.sample, bending, hasattr(self.task.analysis, "splines")))
        outcome = self.task.cohort.outcome
        follow_up = pd.DataFrame({"time": outcome.time, "status": outcome.codes})
        follow_up = follow_up if outcome.entry is None else follow_up.assign(entry=outcome.entry)
        # Any cause can move a cumulative incidence.
        causes = outcome.causes if self.model == "fine_gray" else [self.cause]
        for _, batches in self.task.cohort.batches.items():
            if any(log_rank(follow_up, outcome.code(cause), batches.to_numpy()) < LEVEL for cause in causes):
                found.append(confounding.within_batches(self.sample, batches))
        return found

    def _bending(self) -> list:
        """The covariates that are fitted as lines, though a curve is clearly better."""
        covariates = self.sample.covariates
        bending = []
        for name in confounding.straight_covariates(self.sample):
            deviates = self._of_columns(confounding.bends(covariates[name]).to_numpy()).deviate
            deviates = deviates[np.isfinite(deviates)]
            if len(deviates) and chdtrc(len(deviates), deviates @ deviates) < LEVEL:
                bending.append(name)
        return bending

    @cached_property
    def _plain(self) -> Scanner:
        return Scanner(self.sample, self.cause, self.model, self._options(None, 0))

    def _options(self, modifier: str | None, companions: int) -> Options:
        ties = self.task.analysis.ties
        return Options(ties, min_events=1, ph_test=False, interaction=modifier, min_carriers=1, companions=companions)

    def _of_columns(self, values: Floats) -> Estimates:
        return self._plain.estimate(FeatureBlock(values, pd.RangeIndex(values.shape[1])))

    def matrices(self, block: CleanedBlock) -> list[Floats]:
        """The block's features and then their partners, with the rows of `sample`."""
        if block.values is None:
            return [self._visits.carried(block.kept)[0]]
        return [frame.to_numpy(float)[self.sample.subject] for frame in (block.values, *(block.adjust or ()))]

    def estimate(self, matrices: Sequence[Floats], adjustment: Adjustment | None = None) -> Estimates:
        values, *partners = (matrix[adjustment.rows] if adjustment else matrix for matrix in matrices)
        sample = adjustment.sample if adjustment else self.sample
        scanner = Scanner(sample, self.cause, self.model, self._options(self._modifier, len(partners)))
        return scanner.estimate(FeatureBlock(values, pd.RangeIndex(values.shape[1]), partners))

    def widening(self, adjustment: Adjustment | None) -> float:
        return confounding.usual_widening(self.sample, adjustment, self.cause) if adjustment else 1.0

    def losses(self, hits: Sequence[str], tested: int) -> Iterator[Loss]:
        """`hits` come strongest first, and are among so many tests."""
        examined = hits[: max(1, min(MOST_HITS, MOST_CELLS // len(self.sample.outcome)))]
        if not (self.adjustments or self._may_have_gaps):
            return
        matrices = self.matrices(self.task.feature_source.named(examined))
        trials: list[tuple[str, str, list[Floats], Adjustment | None]] = []
        trials += [(each.condition, each.advice, matrices, each) for each in self.adjustments]
        filled = self._with_lowest(matrices[0])
        if filled is not None:
            advice = "Their gaps follow the outcome. If a gap means too little to detect, set the assay's `impute`."
            trials.append(("gaps count as low values", advice, [filled, *matrices[1:]], None))
        if not trials:
            return
        before = self.estimate(matrices)
        for condition, advice, values, adjustment in trials:
            with suppress(InputError):
                after = self.estimate(values, adjustment)
                yield Loss(condition, advice, *_lost(before, after, tested, self.widening(adjustment)))

    @property
    def _may_have_gaps(self) -> bool:
        """A genotype that was not called is no low value."""
        return any(not assay.store.genotypes for assay in self.task.feature_source.assays[:1])

    def _with_lowest(self, values: Floats) -> Floats | None:
        """The values with each feature's lowest in its gaps, where those follow the outcome; None if none do.

        Such gaps make an association if they also follow the value, as below a limit of detection.
        """
        gaps = np.isnan(values)
        gapped = np.flatnonzero(gaps.any(axis=0))
        if not (self._may_have_gaps and len(gapped)):
            return None
        follows = np.zeros(values.shape[1], bool)
        follows[gapped] = two_sided(self._of_columns(gaps[:, gapped].astype(float)).deviate) < GAP_LEVEL
        return np.where(gaps & follows, np.nanmin(values, axis=0), values) if follows.any() else None


def _lost(before: Estimates, after: Estimates, tested: int, widening: float) -> tuple[int, int, int]:
    """The `hits`, `lost` and `explained` of a `Loss`.

    A hit holds if it keeps its direction, and Benjamini and Hochberg's q among all tests stays small.
    """
    p = np.where(before.deviate * after.deviate > 0, two_sided(after.deviate), 1)
    lost = corrections(p)[0] * tested / len(p) >= FALSE_DISCOVERY_RATE
    explained = lost & confounding.moved(before.beta[0], before.se[0], after.beta[0], after.se[0], widening)
    return len(p), int(lost.sum()), int(explained.sum())


def worst_loss(task: Task, fit: tuple[str, str], hits: Sequence[str], tested: int) -> Loss | None:
    """`hits` come strongest first. None if the data call for no fuller adjustment."""
    losses = []
    with suppress(InputError):
        losses = list(Recheck(task, *fit).losses(hits, tested))
    return max(losses, key=lambda loss: (loss.is_fatal, loss.is_confounding, loss.lost), default=None)


def confounding_checks(task: Task) -> Iterator[Check]:
    """For each cause, in its first model that has hits and loses them, or else in the first that has any."""
    summary = task.table("summary")
    for cause, fits in summary[summary["significant"] > 0].groupby("cause", sort=False):
        checks = []
        for fit in fits.itertuples():
            model = "fine_gray" if fit.model == "fine_gray" else "cause_specific"
            loss = worst_loss(task, (model, str(cause)), _hits(task, fit), int(fit.tested))
            if loss:
                checks.append(_verdict(loss, fit, is_of_interest=cause == task.cause))
        yield from sorted(checks, key=lambda check: (not check.fail, not check.caution))[:1]


def _hits(task: Task, fit: Any) -> list[str]:
    pieces = task.pieces("associations", ["feature", "model", "cause", "q", "neg_log10_p"])
    own = (rows[(rows["model"] == fit.model) & (rows["cause"] == fit.cause)] for rows in pieces)
    hits = smallest((rows[rows["q"] < FALSE_DISCOVERY_RATE] for rows in own), "neg_log10_p", MOST_HITS, falling=True)
    return hits["feature"].unique().tolist()


def _verdict(loss: Loss, fit: Any, *, is_of_interest: bool) -> Check:
    quantity = "cumulative incidence" if fit.model == "fine_gray" else "rate"
    which = "strongest " if loss.hits < fit.significant else ""
    plural = "s" if loss.hits > 1 else ""
    tally = f"{which}{loss.hits:,} hit{plural} for the {quantity} of {fit.cause}"
    if not loss.is_confounding:
        return Check(CONFOUNDING, False, f"Once {loss.condition}, no clear confounding shows in the {tally}.")
    lost = f"{loss.lost:,} of the {tally}" if loss.lost < loss.hits else f"the {tally}"
    message = f"Once {loss.condition}, {HIT_TEXT} is lost for {lost}. {loss.advice}"
    return Check(CONFOUNDING, True, message, fail=loss.is_fatal and is_of_interest)
