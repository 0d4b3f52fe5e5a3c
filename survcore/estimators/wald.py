"""What follows from an estimate and its standard error."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_ndtr, ndtr, ndtri, stdtrit

Z_95 = float(ndtri(0.975))

Floats = NDArray[np.float64]


def two_sided(deviate: Floats) -> Floats:
    return 2 * ndtr(-np.abs(deviate))


def normal_interval(estimate: ArrayLike, se: ArrayLike, *, logged: bool = False) -> tuple[Floats, Floats]:
    """The 95% interval. With `logged` it is symmetric in the logarithm, and an estimate of 0 has none."""
    estimate, margin = np.asarray(estimate, float), Z_95 * np.asarray(se, float)
    if not logged:
        return estimate - margin, estimate + margin
    with np.errstate(all="ignore"):
        factor = np.exp(margin / estimate)
        return estimate / factor, estimate * factor


def ratio_columns(beta: Floats, se: Floats, freedom: Floats | None = None) -> dict[str, Floats]:
    """With degrees of `freedom`, the interval allows for the noise in a sandwich standard error."""
    margin = se * (Z_95 if freedom is None else stdtrit(freedom, 0.975))
    with np.errstate(over="ignore"):
        low, ratio, high = np.exp([beta - margin, beta, beta + margin])
    return {"beta": beta, "se": se, "hr": ratio, "ci_low": low, "ci_high": high}


def neg_log10_two_sided(deviate: Floats) -> Floats:
    """For a deviate of at least 0. It stays finite where the p-value underflows."""
    return np.maximum((log_ndtr(-deviate) + np.log(2)) / -np.log(10), 0)
