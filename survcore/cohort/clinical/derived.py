"""The variables of `samples.derive`, evaluated when they are first used."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from survcore.cohort.clinical.variables import column_behind, declaration, factor
from survcore.errors import InputError
from survcore.estimators.levels import means_unknown
from survcore.readers.expressions.columns import ExpressionColumns, Fault, Kind, Values
from survcore.readers.expressions.evaluator import Evaluator, refuse_faults
from survcore.readers.frame import FrameTable
from survcore.study.expression import ColumnName, Comparison, Constant, Membership, walk
from survcore.study.parser import parse
from survcore.study.samples import Samples
from survcore.study.wording import examples, spelling

if TYPE_CHECKING:
    from survcore.cohort.clinical.samples import Mask, SampleTable

MOST_LEARNED_LEVELS = 30


@dataclass(frozen=True)
class Learned:
    """All that derived variables take from the training samples."""

    constants: dict[str, dict[str, float]] = field(default_factory=dict)  # by variable, then as median(age)
    levels: dict[str, list[str]] = field(default_factory=dict)  # of the factors that are tested; [] if too many


@dataclass(frozen=True)
class _Evaluated:
    table: FrameTable
    faults: list[Fault]
    constants: dict[str, float]
    sources: dict[str, Values]


class Derived:
    def __init__(self, table: "SampleTable", learned: Learned | None = None, training: "Mask | None" = None) -> None:
        """What is not yet `learned` is learned from the `training` rows, which by default are all."""
        self.table = table
        self.given = learned or Learned()
        self.training = training
        self._evaluated: dict[str, _Evaluated] = {}

    def column(self, name: str) -> FrameTable:
        return self._of(name).table

    def faults(self, name: str) -> list[Fault]:
        return self._of(name).faults

    def refuse_faults(self, variables: Iterable[str], rows: "Mask") -> None:
        """Among `rows`, no value behind these variables may lie outside a function's domain."""
        derived = (self.table.settings.derived(column_behind(self.table, each)) for each in variables)
        for name in filter(None, derived):
            try:
                refuse_faults(self.faults(name), ExpressionColumns(self.table), rows)
            except InputError as error:
                raise InputError(f"samples.derive.{name}: {error}") from None

    def sources(self, variables: Iterable[str]) -> pd.DataFrame:
        """The numbers, dates and factors from which these variables can be derived again."""
        sources: dict[str, Values] = {}
        for name in self.table.settings.derived_behind(variables):
            for source, values in self._of(name).sources.items():
                if not isinstance(sources.get(source), pd.Categorical):  # a factor's levels may spell its numbers
                    sources[source] = values
        return pd.DataFrame(sources, self.table.ids)

    def learned(self, variables: Iterable[str]) -> Learned:
        variables = list(variables)
        constants = {name: self._of(name).constants for name in self.table.settings.derived_behind(variables)}
        return Learned(
            {name: own for name, own in constants.items() if own},
            tested_levels(self.table.settings, self.sources(variables), variables),
        )

    def _of(self, name: str) -> _Evaluated:
        if name not in self._evaluated:
            for earlier in self.table.settings.derived_behind([name], self._evaluated):
                self._evaluated[earlier] = self._evaluate(earlier)
        return self._evaluated[name]

    def _evaluate(self, name: str) -> _Evaluated:
        columns = SampleColumns(self.table, self.given.levels)
        evaluator = Evaluator(columns, self.given.constants.get(name), self.training)
        try:
            values = evaluator.values(parse(self.table.settings.derive[name]), evaluator.all_rows)
        except InputError as error:
            raise InputError(*(f"samples.derive.{name}: {problem}" for problem in error.problems)) from None
        table = FrameTable(pd.DataFrame({name: values}), "samples.derive")
        return _Evaluated(table, evaluator.faults, evaluator.constants, columns.sources)


def tested_levels(samples: Samples, sources: pd.DataFrame, variables: Iterable[str]) -> dict[str, list[str]]:
    """The levels of each source that an expression behind these variables compares with a constant."""
    levels = {}
    for node in (node for name in samples.derived_behind(variables) for node in walk(parse(samples.derive[name]))):
        match node:
            case Membership(ColumnName(name)) | Comparison(ColumnName(name), _, Constant()) if name in sources:
                if isinstance(sources[name].dtype, pd.CategoricalDtype):
                    known = sources[name].cat.categories.tolist()
                    levels[name] = known if len(known) <= MOST_LEARNED_LEVELS else []
    return levels


class SampleColumns(ExpressionColumns):
    """The samples as an expression sees them: with their declared factors, and IDs as text."""

    table: "SampleTable"

    def __init__(self, table: "SampleTable", trained_levels: dict[str, list[str]] | None = None) -> None:
        super().__init__(table)
        self.sources: dict[str, Values] = {}  # what was read, other than derived variables
        self._trained_levels = trained_levels or {}
        self._unseen: dict[str, Fault] = {}
        self._named: dict[str, list[str]] = {}

    def has(self, name: str) -> bool:
        return self.table.has(column_behind(self.table, name))

    def kind(self, name: str) -> Kind:
        is_text = self._is_id(name) or declaration(self.table, name) or name in self._trained_levels
        return "text" if is_text else super().kind(name)

    def numbers(self, name: str) -> np.ndarray:
        return self._noted(name, super().numbers(column_behind(self.table, name)))

    def dates(self, name: str) -> np.ndarray:
        return self._noted(name, super().dates(column_behind(self.table, name)))

    def text(self, name: str, named: Sequence[str] = ()) -> pd.Categorical:
        trained = self._trained_levels.get(name, [])
        self._named.setdefault(name, list(trained)).extend(named)
        if self._is_id(name):
            values = pd.Categorical(self.table.ids)
        else:
            values = factor(self.table, name, spared=self._named[name]).array
        if trained:
            values = self._as_trained(name, values, trained)
        elif name in self._trained_levels:  # new samples need not have each value that is tested for
            present = set(map(spelling, values.categories))
            values = values.add_categories([x for x in dict.fromkeys(named) if spelling(x) not in present])
        return self._noted(name, values)

    def ranked(self, name: str) -> pd.Categorical | None:
        settings = declaration(self.table, name)
        own_order = self.table.categories(column_behind(self.table, name))
        if not (settings.ordered if settings else own_order and own_order.ordered):
            return None
        values = self.text(name)
        levels = values.categories.tolist()
        declared = settings and settings.levels
        return values if declared else values.remove_categories([x for x in levels if means_unknown(x, levels)])

    def gaps(self, name: str) -> np.ndarray:
        if declaration(self.table, name):
            return self.text(name).isna()
        if name not in self.sources:
            # Reading it notes it as a source. A cell that cannot be read is no gap, and matters only if it is used.
            with suppress(InputError):
                kind = self.kind(name)
                read = {"number": self.numbers, "date": self.dates}.get(kind, self.text)
                read(name)
        return super().gaps(name)

    def faults(self, name: str) -> list[Fault]:
        derived = self.table.settings.derived(column_behind(self.table, name))
        faults = list(self.table.derived.faults(derived)) if derived else []
        if name in self._unseen:
            faults.append(self._unseen[name])
        return faults

    def _is_id(self, name: str) -> bool:
        return spelling(name) == spelling(self.table.settings.id) and not declaration(self.table, name)

    def _is_source(self, name: str) -> bool:
        return not self.table.settings.derived(column_behind(self.table, name))

    def _noted(self, name: str, values: Values) -> Values:
        """The values unchanged, which are kept among the `sources` unless they are derived."""
        if self._is_source(name):
            self.sources[name] = values
        return values

    def _as_trained(self, name: str, values: pd.Categorical, levels: list[str]) -> pd.Categorical:
        """New samples may lack a level. But `pos` must not silently fail a test for `Positive`."""
        by_spelling = {spelling(level): at for at, level in enumerate(levels)}
        places = [levels.index(x) if x in levels else by_spelling.get(spelling(x), -1) for x in values.categories]
        codes = np.array([*places, -1])[values.codes]
        problem = f"{name} is {{}}, but the model has seen only {examples(levels, 20)}. Recode it, or leave it out."
        self._unseen[name] = Fault((codes < 0) & ~values.isna(), problem, values)
        return pd.Categorical.from_codes(codes, levels, values.ordered)
