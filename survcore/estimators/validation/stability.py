"""How much the dependence between folds adds to the variance of a cross-validated figure.

Influence functions take each fold's model as fixed. But fold k trains the model that is tested on fold l, and l the
one tested on k, so a chance pattern that they share improves both. Write a model as its mean over training sets plus
an error. The mean gives independent terms. The error gives a degenerate U-statistic in pairs of samples, and each pair
counts in both orders. So the variance is that of the influence functions, plus the error's part in them once more:
nothing more for a stable model, and twice as much for one that has learned only noise.

The error shows in how the folds' models differ. Two of K models differ by one fold each, so their difference times
sqrt((K - 1) / 2) varies as one model's error does, as in the jackknife. That is a sample's `shift`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survcore.arrays import Codes, Floats

_TIED = 1e-9


def shift_column(horizon: float) -> str:
    return f"shift_{horizon:g}"


def shift_weights(fold: Codes, left_out: int, folds: int) -> Floats:
    """What the risks from the model without the fold `left_out` count in each sample's shift.

    A sample's shift compares the models of the next two folds. Both have seen it, so its own pull on them cancels.
    """
    ahead = (left_out - fold) % folds
    sign = (ahead == 1).astype(float) - (ahead == 2 % folds)
    return np.sqrt((folds - 1) / 2) * sign


@dataclass(frozen=True)
class Stability:
    """Each sample's part in a figure, and the part of that which is its model's error. Both are linear in the risks."""

    whole: Floats
    unstable: Floats

    def __sub__(self, other: "Stability") -> "Stability":
        return Stability(self.whole - other.whole, self.unstable - other.unstable)

    @property
    def inflation(self) -> float:
        """The factor on the variance: 1 + q / (1 + q), where q is unstable / whole in sums of squares.

        That is 1 + q for a nearly stable model. It stays under 2, since the jackknife overstates the error of a model
        that jumps, as selection does (Efron and Stein 1981).
        """
        unstable = float(self.unstable @ self.unstable)
        if not unstable:
            return 1.0
        return 1 + unstable / (float(self.whole @ self.whole) + unstable)


def known_shifts(risk: Floats, shift: Floats | None, fold: Codes) -> Floats:
    """Where a shift is unknown, the risk's distance from its fold's mean is taken for noise."""
    noise = _centred(risk, fold)
    return noise if shift is None else np.where(np.isfinite(shift), shift, noise)


def of_order(risk: Floats, shift: Floats, fold: Codes) -> Stability:
    """For a figure that neither the level nor the scale of a fold's risks decides."""
    distance = _centred(risk, fold)
    spread = np.linalg.norm(distance)
    if spread < _TIED:
        return Stability(np.zeros(len(risk)), np.zeros(len(risk)))
    return Stability(distance / spread, _centred(shift, fold) / spread)


def _centred(values: Floats, fold: Codes) -> Floats:
    return values - pd.Series(values).groupby(fold).transform("mean").to_numpy()
