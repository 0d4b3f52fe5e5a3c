"""From a frame of covariates to numbered columns. A design is kept, so that new data get the same columns."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from survcore.errors import InputError
from survcore.estimators.grouping import has_more_values
from survcore.estimators.outcome import Outcome
from survcore.estimators.terms import USUAL_KNOTS, Term

MOST_COLUMNS = 500
LARGEST_SHARE_MISSED = 0.05  # of all events, before a stratum's first entry
_COLLINEAR = 1e-9  # the share of a column's variance that the columns before it must leave


@dataclass(frozen=True)
class Design:
    """Plain data: the terms, and the pairs of their variables whose columns are multiplied."""

    terms: tuple[Term, ...]
    interactions: tuple[tuple[Hashable, Hashable], ...] = ()

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        *,
        per: Mapping[Any, Any] | None = None,
        splines: Mapping[Any, Any] | Sequence[Any] | None = None,
        reference: Mapping[Any, Any] | None = None,
        interactions: Iterable[Sequence[Any]] = (),
    ) -> Self:
        """A term for each column. Standard deviations and knots are those of this frame."""
        if frame.columns.has_duplicates:
            raise InputError(f"Covariate {frame.columns[frame.columns.duplicated()][0]!r} is given twice. Keep one.")
        design = cls(cls.terms_of(dict(frame.items()), per, splines, reference), _pairs(interactions))
        for pair in design.interactions:
            _refuse_absent("interactions", pair, list(frame))
        if len(design.names) > MOST_COLUMNS:
            widest, places = max(design.places.items(), key=lambda item: len(item[1]))
            raise InputError(
                f"The covariates need {len(design.names)} coefficients, over the limit of {MOST_COLUMNS}; "
                f"{widest!r} needs {len(places)}. Merge its levels, or use it as strata."
            )
        return design

    @staticmethod
    def terms_of(columns: Mapping[Any, pd.Series], per: Any, splines: Any, reference: Any) -> tuple[Term, ...]:
        if not isinstance(splines, Mapping):
            splines = dict.fromkeys([splines] if isinstance(splines, str) else splines or (), USUAL_KNOTS)
        shapes = {"per": per or {}, "splines": splines, "reference": reference or {}}
        for key, given in shapes.items():
            if not isinstance(given, Mapping):
                raise InputError(f"{key} is {given!r}. Give a mapping from covariates to values.")
            _refuse_absent(key, given, list(columns))
        return tuple(
            Term.of(values, shapes["per"].get(name), shapes["splines"].get(name), shapes["reference"].get(name))
            for name, values in columns.items()
        )

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        def frozen(value: Any) -> Any:
            return tuple(value) if isinstance(value, list) else value

        terms = (Term(**{key: frozen(value) for key, value in term.items()}) for term in saved["terms"])
        return cls(tuple(terms), _pairs(saved["interactions"]))

    def term(self, variable: Hashable) -> Term:
        for term in self.terms:
            if term.variable == variable:
                return term
        raise InputError(f"{variable!r} is not in the model. Choose one of {[term.variable for term in self.terms]}.")

    def without(self, variable: Hashable) -> Self:
        """The design without a variable and its interactions."""
        terms = tuple(term for term in self.terms if term.variable != variable)
        interactions = tuple(pair for pair in self.interactions if variable not in pair)
        return replace(self, terms=terms, interactions=interactions)

    def with_term(self, new: Term) -> Self:
        """With `new` in place of its variable's term, or else last."""
        terms = {term.variable: term for term in self.terms}
        terms[new.variable] = new
        return replace(self, terms=tuple(terms.values()))

    @property
    def _blocks(self) -> list[tuple[str, list[str]]]:
        """Each variable and then each interaction, with the names of its columns."""
        products = [
            (f"{a}*{b}", [f"{left}*{right}" for left in self.term(a).names for right in self.term(b).names])
            for a, b in self.interactions
        ]
        return [(str(term.variable), term.names) for term in self.terms] + products

    @property
    def names(self) -> list[str]:
        return [name for _, names in self._blocks for name in names]

    @property
    def places(self) -> dict[str, NDArray[np.int64]]:
        """The columns of each variable, and then of each interaction, as `a*b`."""
        ends = np.cumsum([len(names) for _, names in self._blocks])
        return {key: np.arange(end - len(names), end) for (key, names), end in zip(self._blocks, ends, strict=True)}

    def matrix(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        own = {term.variable: term.columns(frame).T for term in self.terms}
        products = (left * own[b] for a, b in self.interactions for left in own[a])
        return np.vstack([np.zeros((0, len(frame))), *own.values(), *products]).T


def _refuse_absent(key: str, names: Iterable[Hashable], covariates: list[Hashable]) -> None:
    absent = [name for name in names if name not in covariates]
    if absent:
        raise InputError(f"{key}: {absent[0]!r} is not among the covariates {covariates[:20]}.")


def _pairs(interactions: Iterable[Sequence[Any]]) -> tuple[tuple[Hashable, Hashable], ...]:
    pairs: dict[frozenset[Hashable], tuple[Hashable, Hashable]] = {}
    for pair in interactions:
        if not isinstance(pair, list | tuple) or len(pair) != 2 or pair[0] == pair[1] or frozenset(pair) in pairs:
            raise InputError(f"interactions: {pair!r} is not a new pair of two covariates. Write [(a, b), (a, c)].")
        pairs[frozenset(pair)] = (pair[0], pair[1])
    return tuple(pairs.values())


def varying(frame: pd.DataFrame, kept: Collection[Hashable] = ()) -> pd.DataFrame:
    """The frame without the covariates that are constant, as they can be in a part of the samples."""
    return frame[[name for name, values in frame.items() if name in kept or has_more_values(values, 1)]]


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
    frame: pd.DataFrame, strata: pd.DataFrame | ArrayLike | None = None, design: Design | None = None
) -> tuple[Design, NDArray[np.float64]]:
    """The design and its matrix, unless a covariate is constant or the strata and other covariates determine it."""
    design = design or Design.of(frame)
    names = design.names
    matrix = design.matrix(frame)
    span = np.ptp(matrix, axis=0)
    constant = [str(term.variable) for term in design.terms if not term.names]
    main = sum(len(term.names) for term in design.terms)
    constant += [names[column] for column in np.flatnonzero(span[:main] == 0)]
    if constant:
        raise InputError(*(f"Covariate {name!r} is the same for every sample. Leave it out." for name in constant))
    if not span.all():
        raise InputError(f"No sample has {names[span.argmin()]!r}. Merge levels, or leave the interaction out.")
    unit = (matrix - matrix.mean(axis=0)) / span
    unit /= np.linalg.norm(unit, axis=0)
    if strata is not None and names:
        unit -= pd.DataFrame(unit).groupby(group_codes(strata)).transform("mean").to_numpy()
    _refuse_collinear(unit, names)
    return design, matrix


def _refuse_collinear(unit: NDArray[np.float64], names: list[str]) -> None:
    """Regress each standardised column on those kept before it, and name every one that they leave nothing of."""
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


def refuse_late_strata(outcome: Outcome, strata: NDArray[np.int64] | None, called: str = "strata") -> None:
    """A stratum has no hazard before its first entry, as with birth cohorts on an age scale, so risks would be low.

    Nor does an outcome whose risks are `withheld` give any.
    """
    if outcome.withheld:
        raise InputError(outcome.withheld)
    if strata is None or outcome.entry is None:
        return
    latest = pd.Series(outcome.entry).groupby(strata).min().max()
    events = outcome.time[outcome.codes > 0]
    missed = np.count_nonzero(events <= latest)
    if missed > LARGEST_SHARE_MISSED * len(events):
        raise InputError(
            f"Nobody in one of the {called} is at risk before {latest:g}, by when the others have {missed:,} events, "
            "so absolute risks cannot be estimated. Cause-specific ratios are not affected. "
            f"For risks, set `start` to {latest:g} or later, or merge {called}."
        )
