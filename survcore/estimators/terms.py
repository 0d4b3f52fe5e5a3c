"""One variable of a model, and the columns that stand for it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.errors import InputError
from survcore.estimators.levels import usual_reference

USUAL_KNOTS = 4
OUTER_QUANTILE = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}  # by number of knots; the rest are evenly between


@dataclass(frozen=True)
class Term:
    """A number in steps of `per`, bent at `knots` if it has any, or a factor with `levels`."""

    variable: Hashable
    levels: tuple[Hashable, ...] | None = None
    reference: int = 0  # its place among the levels
    ordered: bool = False
    per: float = 1.0
    knots: tuple[float, ...] = ()
    per_sd: bool = False  # whether `per` is a standard deviation
    unexposed: tuple[int, ...] = ()  # the places of levels that have no ratio, and count as the reference

    @classmethod
    def of(cls, values: pd.Series, per: Any = None, spline: Any = None, reference: Hashable | None = None) -> Self:
        """Numeric values stay numbers; any others are a factor, with their used categories or sorted values."""
        name = values.name
        if values.dtype.kind in "mM":
            raise InputError(f"Covariate {name!r} holds dates or durations. Give it as a number or a factor.")
        if values.dtype.kind in "iuf" or values.infer_objects().dtype.kind in "iuf":
            if reference is not None:
                raise InputError(f"reference: {name!r} is a number, so it has no levels. Declare it as a factor.")
            if per is None and spline is None:
                return cls(name)
            numbers = cls(name).columns(values.to_frame(name))[:, 0]
            per_sd = per == "sd" or (per == "auto" and not np.isin(numbers, (0, 1, 2)).all())
            step = float(numbers.std(ddof=1)) if per_sd and np.ptp(numbers) else _units(name, per)
            return cls(name, per=step, knots=() if spline is None else _knots(name, numbers, spline), per_sd=per_sd)
        if per is not None or spline is not None:
            raise InputError(f"{'splines' if per is None else 'per'}: {name!r} is a factor, not a number. Remove it.")
        factor = values.astype("category").cat.remove_unused_categories()
        levels = tuple(factor.cat.categories.tolist())
        labels = list(map(str, levels))
        if reference is not None and str(reference) not in labels:
            raise InputError(f"reference: no sample has {reference!r} for {name!r}. Choose one of {labels[:20]}.")
        place = usual_reference(levels, values) if reference is None else labels.index(str(reference))
        return cls(name, levels, place, bool(factor.cat.ordered))

    @property
    def compared(self) -> list[int]:
        """The places of the levels that get a column."""
        return [place for place in range(len(self.levels or ())) if place not in (self.reference, *self.unexposed)]

    @property
    def names(self) -> list[str]:
        if self.levels is None:
            return [str(self.variable) + "'" * bends for bends in range(max(1, len(self.knots) - 1))]
        return [f"{self.variable}={self.levels[place]}" for place in self.compared]

    def columns(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        if self.variable not in frame:
            raise InputError(f"The covariates lack {self.variable!r}, which the model uses.")
        values = frame[self.variable]
        if self.levels is None:
            numeric = values if values.dtype.kind in "iuf" else pd.to_numeric(values, errors="coerce")
            numbers = numeric.to_numpy(float, na_value=np.nan)
            self._refuse(values, ~np.isfinite(numbers), "not a finite number")
            return spline_basis(numbers, self.knots) / self.per
        codes = self.codes(values)
        self._refuse(values, codes < 0, f"not one of the fitted levels {list(self.levels)}")
        return (codes[:, None] == np.array(self.compared, int)).astype(float)

    def codes(self, values: pd.Series) -> NDArray[np.intp]:
        """Each value's place among the levels, or -1."""
        factor = values.array if isinstance(values.array, pd.Categorical) else pd.Categorical(values)
        places = {level: place for place, level in enumerate(self.levels or ())}
        by_category = [places.get(level, -1) for level in factor.categories.tolist()]
        return np.array([*by_category, -1])[factor.codes]  # a missing value's code, -1, finds the last

    def _refuse(self, values: pd.Series, wrong: NDArray[np.bool_], why: str) -> None:
        if wrong.any():
            first = int(wrong.argmax())
            found = "missing" if pd.isna(values.iloc[first]) else f"'{values.iloc[first]}', {why},"
            raise InputError(
                f"Covariate {self.variable!r} is {found} for sample {values.index[first]} "
                f"({wrong.sum()} such). Correct these samples or leave them out."
            )


def spline_basis(values: NDArray[np.float64], knots: Sequence[float]) -> NDArray[np.float64]:
    """The values, then a column for each knot but the last two: cubic between the knots and linear outside them."""
    if not len(knots):
        return values[:, None]
    width = knots[-1] - knots[0]
    places = (np.asarray(knots) - knots[0]) / width
    reduced = (values[:, None] - knots[0]) / width
    # Beyond the last knot the cubes would cancel, so the straight line is written out.
    inside = (reduced.clip(max=1) - places).clip(0)
    cubes = inside**3 + 3 * inside**2 * (reduced - 1).clip(0)
    bends = cubes[:, :-2] - cubes[:, -2:-1] * (1 - places[:-2]) / (1 - places[-2])
    return np.column_stack([values, bends * width])


def quantile_knots(values: NDArray[np.float64], count: int = USUAL_KNOTS) -> tuple[float, ...]:
    """Knots at Harrell's quantiles. A value that would hold two of them, as a detection limit can, counts only once."""
    levels = np.linspace(OUTER_QUANTILE[count], 1 - OUTER_QUANTILE[count], count)
    knots = np.quantile(values, levels)
    while not np.diff(knots).all():
        repeated = knots[np.diff(knots).argmin()]
        crowded = values == repeated
        if crowded.sum() < 2:
            raise InputError(f"The values near {repeated:g} are too close together for a spline.")
        values = np.append(values[~crowded], repeated)
        knots = np.quantile(values, levels)
    return tuple(knots.tolist())


def _knots(name: Hashable, values: NDArray[np.float64], asked: Any) -> tuple[float, ...]:
    counted = isinstance(asked, Integral)
    knots = np.unique(pd.to_numeric(pd.Series(np.ravel(asked)), errors="coerce").to_numpy(float))
    count = int(asked) if counted else len(knots)
    if count not in OUTER_QUANTILE or not np.isfinite(knots).all():
        raise InputError(f"splines: {name!r} has {asked!r}. Give a number of knots from 3 to 7, or their places.")
    distinct = len(np.unique(values))
    if distinct <= count:
        raise InputError(f"splines: {name!r} has {distinct} distinct values, too few for {count} knots. Use a factor.")
    if counted:
        return quantile_knots(values, count)
    if knots[0] < values.min() or knots[-1] > values.max():
        raise InputError(
            f"splines: the knots {asked!r} of {name!r} pass its range, {values.min():g} to {values.max():g}. Move them."
        )
    return tuple(knots.tolist())


def _units(name: Hashable, per: Any) -> float:
    if per in (None, "unit", "auto", "sd"):
        return 1.0
    if not isinstance(per, Real) or not 0 < float(per) < np.inf:
        raise InputError(f"per: {name!r} has {per!r}. Give sd, unit or a positive number.")
    return float(per)
