"""What the fits of a block of features are asked for, and what they give."""

from dataclasses import dataclass

from survcore.engine.bundle import Bundle
from survcore.engine.risk_sets import Floats

STATUSES = (
    *("ok", "firth", "constant", "collinear", "too_missing", "too_few_events"),
    *("filtered", "not_converged", "screened_out"),
)
OK, PENALISED, CONSTANT, COLLINEAR, TOO_MISSING, TOO_FEW_EVENTS, FILTERED, NOT_CONVERGED, SCREENED_OUT = range(9)
# A feature that waits for one of `newton`'s methods, or for weights that follow it; or has an infinite value.
NEEDS_QUICK, NEEDS_EXACT, NEEDS_FIRTH, NEEDS_TILT, INFINITE = range(-5, 0)

# The results of a block. After these come an estimate and its variance for each contrast.
STATUS, COUNT, EVENTS, SD, GENOTYPE, CARRIERS, CARRIER_EVENTS, TILTED = range(8)
# The score test's deviate, the saddlepoint's or screen's, twice the log likelihood ratio, Wald's deviate, the test of
# proportional hazards, and the sandwich's degrees of freedom.
SCORE, DEVIATE, RATIO, WALD, TREND, FREEDOM, CONTRASTS = range(8, 15)


@dataclass(frozen=True)
class BlockPlan(Bundle):
    contrasts: Floats  # combinations of the own columns' coefficients to report; the first is the tested one
    feature: int  # which own column is the feature itself
    fewest_samples: float
    fewest_events: float
    fewest_carriers: float
    dosages: bool  # whether a value counts as its nearest genotype
    sandwich: bool
    sampled: bool  # whether intervals allow for the sandwich's own error
    trend: bool
    screen: float  # features with a smaller deviate are not fitted
