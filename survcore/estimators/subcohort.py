"""The weights and the variance of a case-cohort sample, after Lin and Ying (1993) and Borgan and others (2000).

In each stratum, m of the N people who are not cases were drawn, and each weighs w = N/m. A sandwich Σu² of the weighted
influences u takes m for random. It is fixed, which takes back a share of the square of their sum:

    variance = Σ u² − Σ_strata k·(Σ_drawn u)²,   where k = (1 − 1/w) / m
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from survcore.arrays import Codes, Floats, Mask
from survcore.errors import InputError

WEIGHT = "weight"
STRATUM = "sampling_stratum"
DRAWN = "drawn"  # m, and 0 for a case
COLUMNS = [WEIGHT, STRATUM, DRAWN]
FEWEST_DRAWN = 2
_IMPLAUSIBLE = 1e-5


@dataclass(frozen=True)
class Subcohort:
    stratum: Codes  # by row
    drawn: Mask  # by row: whether it stands for others, as no case does
    weight: Floats  # w, by stratum
    rebate: Floats  # k, by stratum

    @classmethod
    def of(cls, weights: pd.DataFrame) -> Self | None:
        """From a table with COLUMNS. Ordinary weights have no subcohort."""
        if list(weights.columns) != COLUMNS:
            return None
        largest = weights.groupby(STRATUM, observed=True)[[WEIGHT, DRAWN]].max().astype(float)
        rebate = (1 - 1 / largest[WEIGHT]).clip(0) / largest[DRAWN].clip(1)
        stratum = largest.index.get_indexer(weights[STRATUM]).astype(np.int64)
        return cls(stratum, (weights[DRAWN] > 0).to_numpy(), largest[WEIGHT].to_numpy(), rebate.to_numpy())

    def take(self, rows: NDArray) -> Self:
        """Those left out still count among the m, with no influence."""
        return replace(self, stratum=self.stratum[rows], drawn=self.drawn[rows])

    def members(self) -> Iterator[tuple[NDArray[np.intp], float]]:
        """Each stratum's drawn rows, and its k."""
        for stratum in np.unique(self.stratum[self.drawn]):
            yield np.flatnonzero(self.drawn & (self.stratum == stratum)), float(self.rebate[stratum])

    def centred(self, influence: Floats) -> Floats:
        """Rows whose squares add up to the variance. Each of n loses c times their mean, where (1 − c)² = 1 − k·n."""
        centred = np.array(influence, float)
        for rows, rebate in self.members():
            centred[rows] -= (1 - np.sqrt(max(1 - rebate * len(rows), 0))) * centred[rows].mean(axis=0)
        return centred


def design_weights(case: Mask, in_subcohort: Mask, stratum: pd.Series, sizes: pd.Series) -> pd.DataFrame:
    """COLUMNS for each row of `stratum`; the weight is 0 for one that is neither a case nor in the subcohort.

    `sizes` has the cohort's size in each stratum.
    """
    drawn = in_subcohort & ~case
    rows = pd.DataFrame({"cases": case, "drawn": drawn, "rows": 1}, stratum.index)
    counts = rows.groupby(stratum, observed=True).sum().reindex(sizes.index, fill_value=0)
    for level, size in sizes.items():
        where = f" in the stratum {level!r}" if len(sizes) > 1 else ""
        own = counts.loc[level]
        if size < own["rows"]:
            raise InputError(
                f"cohort_size is {size:,}{where}, but {own['rows']:,} people are listed. "
                "Give the size of the whole cohort, from which the subcohort was drawn."
            )
        if own["drawn"] < min(FEWEST_DRAWN, size - own["cases"]):
            raise InputError(
                f"The subcohort has {own['drawn']} member(s) besides cases{where}, too few to stand for "
                f"{size - own['cases']:,} people. Check which column marks it, or merge strata."
            )
    place = sizes.index.get_indexer(stratum)
    weight = ((sizes - counts["cases"]) / counts["drawn"].clip(1)).to_numpy()[place]
    columns = {
        WEIGHT: np.select([case, drawn], [1.0, weight], 0.0),
        STRATUM: stratum,
        DRAWN: counts["drawn"].to_numpy()[place] * drawn,
    }
    return pd.DataFrame(columns, stratum.index)


def sampled_causes(
    status: pd.Series, causes: Sequence[Hashable], in_subcohort: Mask, stratum: pd.Series, sizes: pd.Series
) -> list[Hashable]:
    """The causes whose every event was taken, as its events outside the subcohort show."""
    drawn = pd.Series(in_subcohort, stratum.index).groupby(stratum, observed=True).sum()
    sampling_fraction = (drawn.reindex(sizes.index) / sizes).fillna(0).clip(upper=1)
    chance = sampling_fraction.to_numpy()[sizes.index.get_indexer(stratum)]
    sampled = []
    for cause in causes:
        event = (status == cause).to_numpy(bool)
        total = int(event.sum())
        inside = int((event & in_subcohort).sum())
        if inside == total:
            continue
        if scipy.special.bdtrc(inside - 1, total, chance[event].mean()) < _IMPLAUSIBLE:
            raise InputError(
                f"{inside:,} of the {total:,} events of {cause!r} are in the subcohort, where its share of the cohort "
                f"suggests {chance[event].sum():,.0f}. So some outside it seem to be absent. Check cohort_size and "
                "the strata, or list in `cases` the causes whose every event was taken."
            )
        sampled.append(cause)
    return sampled


def cohort_sd(values: NDArray, weights: Floats | None) -> Floats:
    """Of each column, without its gaps. With a sample's design weights, that of the cohort which it stands for."""
    if weights is None:
        return pd.DataFrame(values).std().to_numpy()
    seen = ~np.isnan(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        total = weights @ seen
        mean = weights @ np.where(seen, values, 0) / total
        return np.sqrt(weights @ np.where(seen, values - mean, 0) ** 2 / (total - 1))
