"""From a frame of covariates to numbered columns. A design is kept, so that new data get the same columns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.errors import InputError

MOST_COLUMNS = 500
_COLLINEAR = 1e-9  # the share of a column's variance that the columns before it must leave


@dataclass(frozen=True)
class Term:
    """A numeric variable, or a factor whose first level is the reference."""

    variable: Hashable
    levels: tuple[Hashable, ...] | None = None

    @property
    def names(self) -> list[str]:
        if self.levels is None:
            return [str(self.variable)]
        return [f"{self.variable}={level}" for level in self.levels[1:]]

    def columns(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        if self.variable not in frame:
            raise InputError(f"The covariates lack {self.variable!r}, which the model uses.")
        values = frame[self.variable]
        if self.levels is None:
            numeric = values if values.dtype.kind in "iuf" else pd.to_numeric(values, errors="coerce")
            numbers = np.asarray(numeric, float)
            self._refuse(values, ~np.isfinite(numbers), "not a finite number")
            return numbers[:, None]
        codes = pd.Index(self.levels).get_indexer(values)
        self._refuse(values, codes < 0, f"not one of the fitted levels {list(self.levels)}")
        return (codes[:, None] == np.arange(1, len(self.levels))).astype(float)

    def _refuse(self, values: pd.Series, wrong: NDArray[np.bool_], why: str) -> None:
        if wrong.any():
            first = int(wrong.argmax())
            found = "missing" if pd.isna(values.iloc[first]) else f"'{values.iloc[first]}', {why},"
            raise InputError(
                f"Covariate {self.variable!r} is {found} for sample {values.index[first]} "
                f"({wrong.sum()} such). Correct these samples or leave them out."
            )


@dataclass(frozen=True)
class Design:
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """Numeric columns stay as they are; any other is a factor, with its used categories or sorted values."""
        if frame.columns.has_duplicates:
            raise InputError(f"Covariate {frame.columns[frame.columns.duplicated()][0]!r} is given twice. Keep one.")
        design = cls(tuple(Term(name, _levels(frame[name])) for name in frame))
        if len(design.names) > MOST_COLUMNS:
            widest = max(design.terms, key=lambda term: len(term.names))
            raise InputError(
                f"The covariates need {len(design.names)} coefficients, over the limit of {MOST_COLUMNS}; "
                f"{widest.variable!r} needs {len(widest.names)}. Merge its levels, or use it as strata."
            )
        return design

    @property
    def names(self) -> list[str]:
        return [name for term in self.terms for name in term.names]

    @property
    def places(self) -> dict[str, NDArray[np.int64]]:
        """The columns of each variable."""
        owner = np.repeat(np.arange(len(self.terms)), [len(term.names) for term in self.terms])
        return {str(term.variable): np.flatnonzero(owner == index) for index, term in enumerate(self.terms)}

    def matrix(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        return np.vstack([np.zeros((0, len(frame))), *(term.columns(frame).T for term in self.terms)]).T


def _levels(values: pd.Series) -> tuple[Hashable, ...] | None:
    if values.dtype.kind in "mM":
        raise InputError(f"Covariate {values.name!r} holds dates or durations. Give it as a number or a factor.")
    if values.dtype.kind in "iuf" or values.infer_objects().dtype.kind in "iuf":
        return None
    return tuple(values.astype("category").cat.remove_unused_categories().cat.categories.tolist())


def group_codes(groups: pd.DataFrame | ArrayLike, name: str = "strata") -> NDArray[np.int64]:
    """Number the distinct rows from 0, in sorted order."""
    frame = pd.DataFrame(groups)
    codes = np.zeros(len(frame), np.int64)
    for _, values in frame.items():
        own, levels = pd.factorize(values, sort=True)
        if (own < 0).any():
            raise InputError(f"{name} is missing for sample {frame.index[own.argmin()]}. Fill it in or leave it out.")
        codes = np.unique(codes * len(levels) + own, return_inverse=True)[1]
    return codes


def check_rank(
    frame: pd.DataFrame, strata: pd.DataFrame | ArrayLike | None = None
) -> tuple[Design, NDArray[np.float64]]:
    """The design and its matrix, unless a covariate is constant or the strata and other covariates determine it."""
    design = Design.of(frame)
    names, matrix = design.names, design.matrix(frame)
    span = np.ptp(matrix, axis=0)
    constant = [str(term.variable) for term in design.terms if not term.names]
    constant += [name for name, width in zip(names, span, strict=True) if width == 0]
    if constant:
        raise InputError(*(f"Covariate {name!r} is the same for every sample. Leave it out." for name in constant))
    unit = (matrix - matrix.mean(axis=0)) / span
    unit /= np.linalg.norm(unit, axis=0)
    if strata is not None and names:
        unit -= pd.DataFrame(unit).groupby(group_codes(strata)).transform("mean").to_numpy()
    products = unit.T @ unit
    kept: list[int] = []
    problems = []
    for column, name in enumerate(names):
        slopes = np.linalg.solve(products[np.ix_(kept, kept)], products[kept, column])
        if products[column, column] - slopes @ products[kept, column] > _COLLINEAR:
            kept.append(column)
            continue
        partners = [repr(names[other]) for other, slope in zip(kept, slopes, strict=True) if abs(slope) > 1e-4]
        problems.append(f"Covariate {name!r} is collinear with {', '.join(partners) or 'the strata'}. Leave one out.")
    if problems:
        raise InputError(*problems)
    return design, matrix
