"""Ratios that rest on a few people, though their own row counts many. A standard error would give the few away."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from survcore.disclosure.numbers import is_small
from survcore.results.pieces import joined, read_pieces
from survcore.results.tables import read_table

_FIT = ["analysis", "endpoint", "feature", "cause"]
_OF_CARRIERS = ["n", "events", "carriers", "carrier_events", "minor_allele_count"]


def few_carriers(rows: pd.DataFrame, min_count: int) -> pd.Series:
    """The rows with few carriers or carriers' events, or few without the feature.

    The last does not count for a genotype, whose ratio also comes from one copy against two.
    """
    few = pd.Series(False, rows.index)
    for part, whole in (("carriers", "n"), ("carrier_events", "events")):
        if part in rows:
            few |= is_small(rows[part], min_count)
        if part in rows and whole in rows and "minor_allele_count" not in rows:
            few |= is_small(rows[whole] - rows[part], min_count)
    return few


@dataclass
class RareRatios:
    """What the tables of one folder must withhold because of what other tables count."""

    min_count: int
    fits: pd.DataFrame  # the features, or a grid's terms, whose ratio for a cause is withheld
    indicators: Collection[str] = ()  # the variables that have levels, or only 0 and 1

    @classmethod
    def of(cls, folder: Path, min_count: int) -> "RareRatios":
        rare = cls(min_count, pd.DataFrame(columns=["feature", "cause"]))
        path = folder / "variables.parquet"
        if path.exists():
            rare.indicators = set(read_table(path).dropna(subset="level")["variable"])
        associations = folder / "associations.parquet"
        coefficients = folder / "coefficients.parquet"
        if associations.exists():
            pieces = read_pieces([associations], [*_FIT, *_OF_CARRIERS])
            rare.fits = joined(rows[few_carriers(rows, min_count)].filter(_FIT) for rows in pieces)
        elif coefficients.exists():
            rows = read_table(coefficients)
            rare.fits = rows[rare._levels(rows)].rename(columns={"term": "feature"}).filter(_FIT)
        return rare

    @classmethod
    def of_grid(cls, results: Path, analyses: Collection[str], min_count: int) -> "RareRatios":
        return cls(min_count, joined(cls.of(results / name, min_count).fits.assign(analysis=name) for name in analyses))

    def among(self, rows: pd.DataFrame) -> pd.Series:
        """Which rows hold such a ratio."""
        if not {"se", "hr"} <= set(rows):
            return pd.Series(False, rows.index)
        return self._levels(rows) if "term" in rows else self._listed(rows)

    def without_top(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A summary may name such a feature as its strongest, but gives no ratio."""
        if "top_hr" not in rows:
            return rows
        named = rows.rename(columns={"top_feature": "feature", "top_endpoint": "endpoint"})
        return rows.assign(top_hr=rows["top_hr"].mask(self._listed(named)))

    def _listed(self, rows: pd.DataFrame) -> pd.Series:
        keys = [key for key in self.fits if key in rows]
        if self.fits.empty or "feature" not in keys:
            return pd.Series(False, rows.index)
        listed = pd.MultiIndex.from_frame(self.fits[keys])
        return pd.Series(pd.MultiIndex.from_frame(rows[keys]).isin(listed), rows.index)

    def _levels(self, rows: pd.DataFrame) -> pd.Series:
        """The rows of levels that may have had only a few events.

        No table counts a level's events, but with k of them its Cox ratio has a variance of at least 1 / k.
        """
        terms = rows["term"]
        is_level = terms.str.contains("=", na=False) | terms.isin(list(self.indicators))
        is_interaction = terms.str.contains("*", regex=False, na=False)
        fewest_events = rows["se"] ** -2
        wide = is_level & ~is_interaction & (fewest_events <= self.min_count - 1)
        keys = [rows[key] for key in ("term", "cause", "from", "to", "subgroup") if key in rows]
        if "fit" in rows:  # other terms can widen a ratio that has events enough
            alone = rows["fit"] == "univariable"
            wide &= alone | ~alone.groupby(keys, dropna=False).transform("any")
        return wide.fillna(False).astype(bool).groupby(keys, dropna=False).transform("any").astype(bool)
