"""Groups of rising predicted risk, with cut-points that are fixed in training."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from survcore.arrays import Floats
from survcore.errors import InputError

MOST_CUT_POINTS = 6
_DECIMALS = 12  # so that samples with the same covariates stay in one group


@dataclass(frozen=True)
class CutPoints:
    """A sample is above a cut-point if its risk by `horizon` exceeds it."""

    horizon: float
    risks: tuple[float, ...]

    def groups(self, risks: pd.Series) -> pd.Series:
        """From 1 for the lowest; missing where the risk is."""
        numbers = 1 + np.searchsorted(self.risks, risks.round(_DECIMALS), side="left")
        return pd.Series(numbers, risks.index, "Int64", name="group").mask(risks.isna())


@dataclass(frozen=True)
class Grouping:
    """How to find the cut-points: `shares` are quantiles of the training samples' risks, or else the risks."""

    horizon: float
    shares: Sequence[float]
    quantiles: bool = True

    def __post_init__(self) -> None:
        bounded = [0, *self.shares, 1]
        if not 1 <= len(self.shares) <= MOST_CUT_POINTS or any(low >= high for low, high in pairwise(bounded)):
            raise InputError(f"risk_groups: give 1 to {MOST_CUT_POINTS} rising numbers between 0 and 1.")

    def cut_points(self, risks: Floats, weights: Floats | None) -> CutPoints | None:
        """None if no training sample has a risk."""
        if not self.quantiles:
            return CutPoints(float(self.horizon), tuple(map(float, self.shares)))
        known = np.isfinite(risks)
        if not known.any():
            return None
        own = None if weights is None else weights[known]
        risks = risks[known].round(_DECIMALS)
        cuts = np.quantile(risks, self.shares, method="inverted_cdf", weights=own)
        # Where many share the highest risk, as with a score of few categories, a cut there would part nobody.
        two_highest = np.unique(risks)[-2:]
        cuts = cuts.clip(max=two_highest.min())
        return CutPoints(float(self.horizon), tuple(cuts.tolist()))
