"""Multiple imputation by chained equations."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from survcore.arrays import Codes, Floats
from survcore.errors import InputError
from survcore.estimators.design import MOST_COLUMNS
from survcore.estimators.imputation.regressions import LinearFit, LogisticFit, matched_donors

SWEEPS = 5
FEWEST_OBSERVED = 10


@dataclass(frozen=True)
class Imputations:
    """A table with gaps. For each incomplete variable, `donors` is imputations x gaps: the rows that fill them."""

    frame: pd.DataFrame
    donors: dict[Hashable, Codes]
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return map(self.completed, range(self.count))

    def completed(self, number: int) -> pd.DataFrame:
        frame = self.frame.copy()
        for name, donors in self.donors.items():
            rows = np.arange(len(frame))
            rows[self.frame[name].isna()] = donors[number]
            frame[name] = self.frame[name].array.take(rows)
        return frame


def impute_chained(frame: pd.DataFrame, known: Floats, count: int, seed: int) -> Imputations:
    """Fill the gaps `count` times, from the other columns and from the complete numbers in `known`.

    A number is drawn by predictive mean matching. Any variable of two values, or of levels, is drawn by a sequence of
    logistic regressions. The draws follow the rows' labels, so their order changes nothing.
    """
    order = np.argsort(frame.index.astype(str), kind="stable")
    chain = ChainedEquations(frame.iloc[order], known[order])
    randoms = np.random.default_rng(seed).spawn(count)
    drawn = [chain.run(random) for random in randoms]
    donors = {}
    for place, variable in enumerate(chain.incomplete):
        # Both the donors and the gaps go back to the frame's own order.
        rows = order[np.array([each[place] for each in drawn])]
        donors[variable.name] = rows[:, np.argsort(order[variable.gaps])]
    return Imputations(frame, donors, count)


class Variable:
    """One column of the table, as standardised numbers or as centred indicators of its levels."""

    def __init__(self, values: pd.Series, start: int) -> None:
        self.name = values.name
        missing = values.isna().to_numpy()
        self.gaps = np.flatnonzero(missing)
        self.seen = np.flatnonzero(~missing)
        if len(self.gaps) and len(self.seen) < FEWEST_OBSERVED:
            raise InputError(
                f"{self.name!r} is known for {len(self.seen)} sample(s), too few to impute it. Leave it out."
            )
        self.levels: Codes | None = None
        if values.dtype.kind in "iuf" and values.nunique() > 2:
            numbers = values.to_numpy(float, na_value=np.nan)
            if np.isinf(numbers).any():
                raise InputError(f"{self.name!r} has an infinite value. Correct it, or make it missing.")
            self.columns = ((numbers - np.nanmean(numbers)) / np.nanstd(numbers))[:, None]
        else:
            self.levels = _level_codes(values)
            indicators = self.levels[:, None] == np.arange(1, min(int(self.levels.max()), MOST_COLUMNS) + 1)
            self.columns = indicators - indicators[self.seen].mean(axis=0)
            codes, first_rows = np.unique(self.levels, return_index=True)
            self.examples = first_rows[codes >= 0]  # a row that has each level
        self.places = np.arange(start, start + self.columns.shape[1])


def _level_codes(values: pd.Series) -> Codes:
    """An ordered factor's levels are asked about in their order, and others from the commonest; -1 is missing."""
    factor = values.astype("category").cat.remove_unused_categories()
    codes = factor.cat.codes.to_numpy(np.int64)
    if factor.cat.ordered:
        return codes
    rank = np.argsort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"))
    return np.append(rank, -1)[codes]


class ChainedEquations:
    """The columns of all variables side by side, whose gaps are drawn again and again."""

    def __init__(self, frame: pd.DataFrame, known: Floats) -> None:
        spread = known.std(axis=0)
        known = (known - known.mean(axis=0))[:, spread > 0] / spread[spread > 0]
        self.variables: list[Variable] = []
        width = 1 + known.shape[1]
        for _, values in frame.items():
            self.variables.append(Variable(values, width))
            width += len(self.variables[-1].places)
            if width > MOST_COLUMNS:
                raise InputError(
                    f"With {values.name!r}, the imputation needs over {MOST_COLUMNS} columns. "
                    "Merge levels, or leave it out."
                )
        self.incomplete = sorted((each for each in self.variables if len(each.gaps)), key=lambda each: len(each.gaps))
        self.matrix = np.column_stack([np.ones(len(frame)), known, *(each.columns for each in self.variables)])
        self._logistic: dict[tuple[Hashable, int], Floats] = {}

    def run(self, random: np.random.Generator) -> list[Codes]:
        """For each incomplete variable, the rows whose values fill its gaps."""
        donors = [random.choice(variable.seen, len(variable.gaps)) for variable in self.incomplete]
        for variable, rows in zip(self.incomplete, donors, strict=True):
            self.matrix[np.ix_(variable.gaps, variable.places)] = variable.columns[rows]
        gram = self.matrix.T @ self.matrix
        for _ in range(SWEEPS if len(self.incomplete) > 1 else 1):
            for place, variable in enumerate(self.incomplete):
                wanted = self.matrix[variable.gaps]
                gram -= wanted.T @ wanted
                if variable.levels is None:
                    donors[place] = self._draw_number(variable, wanted, gram, random)
                else:
                    donors[place] = self._draw_level(variable, wanted, random)
                wanted[:, variable.places] = variable.columns[donors[place]]
                self.matrix[variable.gaps] = wanted
                gram += wanted.T @ wanted
        return donors

    def _others(self, variable: Variable) -> np.ndarray:
        used = np.ones(self.matrix.shape[1], bool)
        used[variable.places] = False
        return used

    def _draw_number(self, variable: Variable, wanted: Floats, gram: Floats, random: np.random.Generator) -> Codes:
        fit = LinearFit(gram, variable.places[0], self._others(variable))
        known = (self.matrix @ fit.beta)[variable.seen]
        # Noise within the fit's own error, so that samples with one prediction do not all share a few donors.
        known += fit.error * (random.random(len(known)) - 0.5) * 4
        return variable.seen[matched_donors(known, wanted @ fit.drawn(random), random)]

    def _draw_level(self, variable: Variable, wanted: Floats, random: np.random.Generator) -> Codes:
        """Each regression is of having one level, among those who have none of the levels before it."""
        assert variable.levels is not None
        used = self._others(variable)
        levels = variable.levels
        last = len(variable.examples) - 1
        drawn = np.full(len(wanted), last)
        for level in range(last):
            rows = np.flatnonzero(levels >= level)
            start = self._logistic.get((variable.name, level), np.zeros(len(used)))
            columns = self.matrix[rows]
            columns[:, variable.places] = 0
            fit = LogisticFit(columns, levels[rows] == level, start)
            self._logistic[variable.name, level] = fit.beta
            chance = expit(wanted @ (fit.drawn(random) * used))
            drawn[(drawn == last) & (random.random(len(wanted)) < chance)] = level
        return variable.examples[drawn]
