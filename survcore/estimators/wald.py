"""What follows from an estimate and its standard error."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

Z_95 = float(ndtri(0.975))

Floats = NDArray[np.float64]


def two_sided(deviate: Floats) -> Floats:
    return 2 * ndtr(-np.abs(deviate))


def ratio_columns(beta: Floats, se: Floats) -> dict[str, Floats]:
    with np.errstate(over="ignore"):
        low, ratio, high = np.exp([beta - Z_95 * se, beta, beta + Z_95 * se])
    return {"beta": beta, "se": se, "hr": ratio, "ci_low": low, "ci_high": high}
