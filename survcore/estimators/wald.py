"""What follows from an estimate and its standard error."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_ndtr, ndtr, ndtri, stdtrit

from survcore.arrays import Floats

Z_95 = float(ndtri(0.975))
LEAST_FREEDOM = 0.05  # here an interval already spans every ratio


def two_sided(deviate: Floats | np.floating) -> Floats:
    return 2 * ndtr(-np.abs(deviate))


def normal_interval(estimate: ArrayLike, se: ArrayLike, *, logged: bool = False) -> tuple[Floats, Floats]:
    """The 95% interval. With `logged` it is symmetric in the logarithm, and an estimate of 0 has none."""
    estimate = np.asarray(estimate, float)
    margin = Z_95 * np.asarray(se, float)
    if not logged:
        return estimate - margin, estimate + margin
    with np.errstate(all="ignore"):
        factor = np.exp(margin / estimate)
        return estimate / factor, estimate * factor


def sandwich_bias(freedom: Floats) -> Floats:
    """The factor that a sandwich standard error lacks, since its freedom + 1 residuals are made to sum to 0."""
    return np.sqrt(1 + 1 / freedom)


def ratio_columns(beta: Floats, se: Floats, freedom: Floats | None = None) -> dict[str, Floats]:
    """With degrees of `freedom`, the interval allows for the noise and the bias in a sandwich standard error."""
    with np.errstate(over="ignore"):
        margin = se * Z_95
        if freedom is not None:
            freedom = np.maximum(freedom, LEAST_FREEDOM)
            margin = se * sandwich_bias(freedom) * stdtrit(freedom, 0.975)
        low, ratio, high = np.exp([beta - margin, beta, beta + margin])
    return {"beta": beta, "se": se, "hr": ratio, "ci_low": low, "ci_high": high}


def held_at_one(ratios: dict[str, Floats], contrary: NDArray[np.bool_]) -> dict[str, Floats]:
    """A penalty may shrink a ratio to 1. Where it went past, against the data, the interval is open on their side."""
    beta = ratios["beta"]
    return ratios | {
        "beta": np.where(contrary, 0.0, beta),
        "hr": np.where(contrary, 1.0, ratios["hr"]),
        "ci_low": np.where(contrary & (beta > 0), 0.0, ratios["ci_low"]),
        "ci_high": np.where(contrary & (beta < 0), np.inf, ratios["ci_high"]),
    }


def neg_log10_two_sided(deviate: Floats) -> Floats:
    """For a deviate of at least 0. It stays finite where the p-value underflows."""
    return np.maximum((log_ndtr(-deviate) + np.log(2)) / -np.log(10), 0)
