"""Rubin's rules for a table that each imputation gave: of ratios, risks, curves or metrics."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from survcore.arrays import Floats
from survcore.estimators.imputation.pooling import pool, pool_chi_squared, pool_deviates
from survcore.estimators.wald import Z_95, neg_log10_two_sided, two_sided

_SMALLEST_P = 1e-300
_CONTRAST_KEYS = ["model", "measure", "group", "cause", "horizon"]


class Scale(NamedTuple):
    """One on which an estimate is about normal."""

    to: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


LINEAR = Scale(np.asarray, np.asarray)
LOG = Scale(np.log, np.exp)
RISK = Scale(lambda risk: np.log(-np.log1p(-risk)), lambda value: -np.expm1(-np.exp(value)))
SURVIVAL = Scale(lambda share: -np.log(-np.log(share)), lambda value: np.exp(-np.exp(-value)))


class TableStack:
    """The rows that every imputation has. `table` starts as the first's, and each method pools some of its columns.

    A number that one imputation lacks is missing in the pooled table too, and that imputation's `note` says why.
    """

    def __init__(self, tables: Sequence[pd.DataFrame], keys: Sequence[str]) -> None:
        labels = [pd.MultiIndex.from_frame(each[list(keys)].astype(str).fillna("")) for each in tables]
        places = np.array([each.get_indexer(labels[0]) for each in labels])
        places = places[:, (places >= 0).all(axis=0)]
        self._tables = [each.iloc[own].reset_index(drop=True) for each, own in zip(tables, places, strict=True)]
        self.table = self._tables[0].copy()
        if "note" in self.table:
            for other in self._tables[1:]:
                self.table["note"] = self.table["note"].mask(self.table["note"].fillna("") == "", other["note"])

    def __getitem__(self, column: str) -> Floats:
        """Imputations x rows."""
        return np.array([each[column].to_numpy(float, na_value=np.nan) for each in self._tables])

    def average(self, *columns: str) -> None:
        for column in columns:
            self.table[column] = self[column].mean(axis=0)

    def worst_status(self) -> None:
        """Give each row the first of its imputations' statuses that is not `ok`."""
        for other in self._tables[1:]:
            self.table["status"] = self.table["status"].mask(self.table["status"] == "ok", other["status"])

    def estimate(self, column: str, se: str = "se") -> None:
        pooled = pool(self[column], self[se])
        self.table[column] = pooled.estimate
        self.table[se] = pooled.se

    def interval(self, column: str, scale: Scale = LINEAR, low: str = "ci_low", high: str = "ci_high") -> Floats:
        """The estimate is the plain mean, so that risks still add up. Returns the p of the value `scale.back(0)`."""
        self.average(column, low, high)
        with np.errstate(all="ignore"):
            # An interval's own width has any allowance for few clusters, which a standard error lacks.
            pooled = pool(scale.to(self[column]), (scale.to(self[high]) - scale.to(self[low])) / (2 * Z_95))
            centre = scale.to(self.table[column].to_numpy())
            usable = np.isfinite(pooled.margin)  # as it is not around a risk of 0
            self.table[low] = self.table[low].mask(usable, scale.back(centre - pooled.margin))
            self.table[high] = self.table[high].mask(usable, scale.back(centre + pooled.margin))
            return 2 * scipy.special.stdtr(pooled.freedom, -np.abs(centre / pooled.se))

    def ratios(self, prefix: str = "") -> None:
        """Pool `beta`, `se`, `hr`, its interval, and any `p_wald`."""
        beta, se, hr, low, high = (prefix + name for name in ("beta", "se", "hr", "ci_low", "ci_high"))
        self.estimate(beta, se)
        with np.errstate(all="ignore"):
            margin = pool(self[beta], np.log(self[high] / self[low]) / (2 * Z_95)).margin
            self.table[hr] = np.exp(self.table[beta])
            self.table[low] = np.where(np.isfinite(margin), self.table[hr] / np.exp(margin), self[low].min(axis=0))
            self.table[high] = np.where(np.isfinite(margin), self.table[hr] * np.exp(margin), self[high].max(axis=0))
        if f"{prefix}p_wald" in self.table:
            self.signed_test(f"{prefix}p_wald", beta)

    def signed_test(self, column: str, estimate: str = "beta") -> None:
        """A two-sided test of one coefficient, through its deviates, which keeps it right in the tails."""
        deviates = -np.sign(self[estimate]) * scipy.special.ndtri(self[column].clip(_SMALLEST_P) / 2)
        pooled = pool_deviates(deviates)
        self.table[column] = two_sided(pooled)
        if column == "p" and "neg_log10_p" in self.table:
            self.table["neg_log10_p"] = neg_log10_two_sided(np.abs(pooled))

    def unsigned_test(self, column: str, size: int) -> Floats:
        """The pooled p of a chi-squared test of `size` coefficients."""
        return np.array([pool_p(each, size) for each in self[column].T])


def pool_p(p: Floats, size: int) -> float:
    if len(p) == 1:
        return float(p[0])
    return pool_chi_squared(scipy.special.chdtri(size, p.clip(_SMALLEST_P)), size)[2]


def pooled_ratios(tables: Sequence[pd.DataFrame], keys: Sequence[str]) -> pd.DataFrame:
    stack = TableStack(tables, keys)
    stack.ratios()
    stack.worst_status()
    return stack.table


def pooled_over_time(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    stack = TableStack(tables, ["term", "time"])
    stack.interval("beta")
    stack.average("overall")
    return stack.table


def pooled_concordance(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    pooled = pool(*np.array([[row["c_index"], row["se"]] for row in rows]).T)
    index = float(pooled.estimate)
    margin = float(pooled.margin)
    low, high = np.clip([index - margin, index + margin], 0, 1)
    return {"c_index": index, "se": float(pooled.se), "ci_low": low, "ci_high": high}


def pooled_curves(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Pool each imputation's curves from `adjusted_curves`, which must have a column `model`."""
    stack = TableStack(tables, ["model", "group", "cause", "time"])
    stack.estimate("cif")
    stack.interval("cif", RISK)
    stack.interval("event_free", SURVIVAL, "event_free_low", "event_free_high")
    return stack.table


def pooled_contrasts(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """As `pooled_curves`, for their contrasts."""
    parts = []
    for scale, measures in (LOG, ["risk_ratio", "time_lost"]), (LINEAR, ["risk_difference", "time_lost_difference"]):
        stack = TableStack([each[each["measure"].isin(measures)] for each in tables], _CONTRAST_KEYS)
        stack.estimate("estimate")
        p = stack.interval("estimate", scale)
        parts.append(stack.table.assign(p=np.where(stack.table["measure"] == "time_lost", np.nan, p)))
    return tables[0][_CONTRAST_KEYS].merge(pd.concat(parts))[tables[0].columns]


def pooled_calibration(tables: Sequence[pd.DataFrame], keys: Sequence[str]) -> pd.DataFrame:
    """Each imputation has its own groups of rising risk, which are pooled by their number."""
    stack = TableStack(tables, [*keys, "cause", "horizon", "group"])
    stack.average("predicted", "n")
    stack.interval("observed", RISK)
    return stack.table.assign(n=stack.table["n"].round().astype(int))
