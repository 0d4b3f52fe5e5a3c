"""The clinical tables, joined by ID into one set of columns."""

import re
from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Mask
from survcore.cohort.assays.store import Store
from survcore.cohort.clinical.derived import Derived, Learned
from survcore.cohort.clinical.id_matching import extract, refuse_few_matches
from survcore.cohort.clinical.withdrawals import Withdrawals
from survcore.errors import InputError, Problems
from survcore.readers import Table, read_table
from survcore.readers.expressions.columns import AnyTable
from survcore.readers.frame import FrameTable
from survcore.readers.repeated_ids import MergedTable, one_row_each
from survcore.readers.table import HELD_COLUMNS
from survcore.study.samples import JoinedTable, Samples
from survcore.study.wording import spelling, suggestion
from survcore.text import STR

_PATIENT_COLUMN = re.compile(r"_?(patient|participant|subject)([ ._]?id)?|bcr_patient_barcode", re.IGNORECASE)
_TCGA_PATIENT = r"^(TCGA[-.]\w\w[-.]\w{4})[-.]\d\d"


class ColumnSource(AnyTable, Protocol):
    """A table that gives the samples some of their columns."""

    name: str
    columns: list[str]
    notes: list[str]

    def ids(self, column: str) -> pd.Series: ...
    def unit(self, column: str) -> str | None: ...
    def categories(self, column: str) -> pd.CategoricalDtype | None: ...


@dataclass(frozen=True)
class _Joined:
    table: ColumnSource
    rows: NDArray[np.intp] | None = None  # the table's row for each sample, or -1. None if they are the samples.
    prefix: str = ""
    only: frozenset[str] | None = None  # if it gives just these columns, and in place of any other table's
    recent: dict[tuple, pd.Series] = field(default_factory=dict)  # many endpoints read the same few columns

    def own_name(self, column: str) -> str | None:
        """The table's name for a column of the samples, or None if it does not give that column."""
        name = column[len(self.prefix) :]
        if self.only is not None and spelling(column) not in self.only:
            return None
        return name if column.casefold().startswith(self.prefix.casefold()) and self.table.has(name) else None


class SampleTable:
    """Every column as a Series with a value for each sample, in the order of `ids`."""

    def __init__(
        self, settings: Samples, frame: pd.DataFrame | None = None, optional_rules: Collection[str] = ()
    ) -> None:
        """A `frame` stands for the files. The `optional_rules` of `columns` may be about columns that they lack."""
        self.settings = settings
        self.withdrawals = Withdrawals()
        self.notes: list[str] = []
        if frame is None:
            self._read_files()
            for name in settings.columns:
                if name not in optional_rules and not self.has_recorded(name):
                    raise InputError(f"samples.columns: there is no column {name!r}. {suggestion(name, self.columns)}")
        else:
            self.people = self.ids = frame.index
            self._use([_Joined(FrameTable(frame, "the samples"))])

    def __len__(self) -> int:
        return len(self.ids)

    def with_columns(self, table: ColumnSource, rows: NDArray[np.intp] | None = None) -> Self:
        wider = copy(self)
        wider._use([*self._parts, _Joined(table, rows)], self.derived.given, self.derived.training)
        return wider

    def by_set(self, column: str) -> Self:
        """A copy with a row for each person and set. `people` has their IDs, and `ids` tells their rows apart."""
        first, *others = self._parts
        name = first.own_name(column)
        if not (isinstance(first.table, MergedTable) and name):
            return self
        whole = first.table.whole
        pairs = pd.DataFrame({"person": whole.ids(self.settings.id), "set": whole.ids(name).fillna("")})
        groups = pairs.groupby(["person", "set"], sort=False).ngroup().to_numpy()
        pairs = pairs.drop_duplicates()
        labels = pairs["person"] + " (set " + pairs["set"] + ")"
        finer = copy(self)
        finer.__dict__.pop("patients", None)
        finer.people = pd.Index(pairs["person"].array)
        finer.ids = pd.Index(labels.where(finer.people.duplicated(keep=False), pairs["person"]).array)
        person = self.ids.get_indexer(finer.people)
        joined = (
            _Joined(part.table, person if part.rows is None else part.rows[person], part.prefix) for part in others
        )
        rows = _Joined(MergedTable(whole, groups, self.settings.id, self.settings.summarise))
        finer._use([rows, *joined], self.derived.given)
        return finer

    def by_row(self, column: str) -> tuple[Self, NDArray[np.intp]]:
        """A copy with every row of the table that has this column, and each row's sample. IDs then repeat."""
        owner = self._owner(column)
        if not isinstance(owner.table, MergedTable):
            return self, np.arange(len(self))
        ours = pd.DataFrame({"group": np.arange(len(self)) if owner.rows is None else owner.rows})
        theirs = pd.DataFrame({"group": owner.table.groups})
        pairs = ours.reset_index(names="sample").merge(theirs.reset_index(names="row"), how="left")
        sample = pairs["sample"].to_numpy()
        whole = _Joined(owner.table.whole, pairs["row"].fillna(-1).to_numpy(int), owner.prefix)
        finer = copy(self)
        finer.__dict__.pop("patients", None)
        finer.people = finer.ids = self.ids[sample]
        parts = []
        for part in self._parts:
            rows = sample if part.rows is None else part.rows[sample]
            parts.append(whole if part is owner else replace(part, rows=rows, recent={}))
        finer._use(parts, self.derived.given)
        return finer, sample

    def with_chosen_rows(self, column: str, finer: Self, rows: NDArray[np.intp], columns: Iterable[str]) -> Self:
        """A copy that takes some columns from one of each sample's rows in `finer`, which is `by_row(column)`."""
        owner = finer._owner(column)
        only = frozenset(map(spelling, columns))
        chosen = _Joined(owner.table, rows if owner.rows is None else owner.rows[rows], owner.prefix, only)
        other = copy(self)
        other._use([*self._parts, chosen], self.derived.given, self.derived.training)
        return other

    def _owner(self, column: str) -> _Joined:
        """The table with a column, or with the first that it is derived from."""
        recorded = (name for name in self.settings.variables_behind([column]) if not self.settings.derived(name))
        return self._find(next(recorded, column))[0]

    def with_features(self, store: Store, features: Mapping[str, str]) -> Self:
        """A copy with a column for each of these features, as recorded. A sample that the assay lacks has no value."""
        values = store.read(store.find(list(features.values())), np.arange(len(store.samples)))
        table = FrameTable(pd.DataFrame(values.T, columns=list(features)), store.file)
        return self.with_columns(table, store.samples.get_indexer(self.people))

    def learning(self, learned: Learned, training: Mask | None = None) -> Self:
        """A copy whose derived variables keep what was `learned`, and learn the rest from the `training` rows."""
        other = copy(self)
        other._use(self._parts, learned, training)
        return other

    @property
    def columns(self) -> list[str]:
        """Without the derived ones."""
        return list(dict.fromkeys(part.prefix + column for part in self._parts for column in part.table.columns))

    @property
    def reading_notes(self) -> list[str]:
        return [*(note for part in self._parts for note in part.table.notes), *self.notes]

    def has(self, column: str) -> bool:
        return bool(self.settings.derived(column)) or self.has_recorded(column)

    def has_recorded(self, column: str) -> bool:
        return any(part.own_name(column) for part in self._parts)

    def is_numeric(self, column: str) -> bool:
        part, name = self._find(column)
        return part.table.is_numeric(name)

    def unit(self, column: str) -> str | None:
        part, name = self._find(column)
        return part.table.unit(name)

    def categories(self, column: str) -> pd.CategoricalDtype | None:
        part, name = self._find(column)
        return part.table.categories(name)

    def numbers(self, column: str) -> pd.Series:
        return self._read("numbers", *self._find(column))

    def dates(self, column: str) -> pd.Series:
        return self._read("dates", *self._find(column))

    def labels(self, column: str) -> pd.Series:
        """A column of IDs, in which only an empty cell is missing."""
        return self._read("ids", *self._find(column))

    def text(self, column: str, declared: Collection[str] = ()) -> pd.Series:
        """A `declared` value is data even if, like None or NA, it usually means missing."""
        return self._read("text", *self._find(column), frozenset(declared))

    def place(self, row: int, column: str | None = None) -> str:
        part, name = self._find(column) if column else (self._parts[0], None)
        own_row = row if part.rows is None else int(part.rows[row])
        cell = part.table.place(own_row, name) if own_row >= 0 else part.table.name
        return f"{cell} (sample {self.ids[row]!r})"

    def last_is_not_latest(self, column: str, time: str) -> Mask:
        """The samples for which the summary `last` would change, if their rows were sorted by this time."""
        part, name = self._find(column)
        own_time = part.own_name(time)
        if not (isinstance(part.table, MergedTable) and own_time and part.table.summary(name) == "last"):
            return np.zeros(len(self), bool)
        differs = part.table.differs_when_sorted(name, own_time)
        return differs if part.rows is None else np.append(differs, False)[part.rows]

    def refuse(self, wrong: Mask, column: str, problem: str, remedy: str) -> None:
        """Name the first wrong cell of a column, if there is one."""
        if wrong.any():
            row = int(wrong.argmax())
            others = int(wrong.sum()) - 1
            also = f", as in {others} other sample(s)" if others else ""
            raise InputError(f"{self.place(row, column)}: {self.labels(column).iloc[row]!r} {problem}{also}. {remedy}")

    @cached_property
    def patients(self) -> pd.Series:
        """Each sample's patient; missing where that is not known."""
        settings = self.settings
        if settings.patient:
            return self.text(settings.patient)
        usual = [column for column in self.columns if _PATIENT_COLUMN.fullmatch(column)]
        if usual and not settings.patient_pattern:
            return self.text(usual[0])
        patients = pd.Series(extract(settings.patient_pattern or _TCGA_PATIENT, self.people.tolist()), self.ids, STR)
        if settings.patient_pattern:
            self.refuse(patients.isna().to_numpy(), settings.id, "does not match patient_pattern", "Widen the pattern.")
        return patients

    def _use(self, parts: Iterable[_Joined], learned: Learned | None = None, training: Mask | None = None) -> None:
        self._parts = list(parts)
        self._find = lru_cache(HELD_COLUMNS)(self._search)
        self.derived = Derived(self, learned, training)

    def _read_files(self) -> None:
        settings = self.settings
        # A rule under `columns` holds for whichever table has that column.
        table = read_table(settings.model_copy(update={"columns": {}}), settings.columns)
        others = []
        problems = Problems()
        for source in settings.join:
            with problems.collect():
                own = {
                    name[len(source.prefix) :]: rule
                    for name, rule in settings.columns.items()
                    if name.startswith(source.prefix)
                }
                others.append(read_table(source, own))
        problems.raise_if_any()
        self._join(table, others)
        if settings.withdrawn:
            self.withdrawals = Withdrawals.among(self)
            self.__dict__.pop("patients", None)
            self._join(table.take(np.flatnonzero(~table.ids(settings.id).isin(self.withdrawals.samples))), others)

    def _join(self, table: Table, others: list[Table]) -> None:
        table, self.ids = one_row_each(table, self.settings.id, self.settings.summarise)
        self.people = self.ids
        if self.ids.empty:
            raise InputError(f"{table.name} has no samples.")
        self.notes = []
        self._use([_Joined(table)])
        problems = Problems()
        for source, other in zip(self.settings.join, others, strict=True):
            with problems.collect():
                self._use([*self._parts, self._joined(source, other)])
        problems.raise_if_any()

    def _joined(self, source: JoinedTable, table: Table) -> _Joined:
        if source.by or self.has(source.id):
            ours = self.labels(source.by or source.id)
        elif self.settings.patient or self.settings.patient_pattern:
            ours = self.patients
        else:
            ours = self.ids.to_series()
        theirs = table.ids(source.id)
        remedy = "In samples.join, set `by` to the samples' column that holds these IDs."
        refuse_few_matches(theirs.dropna().unique().tolist(), ours.dropna().unique().tolist(), 0.5, table.name, remedy)
        unused = (theirs.notna() & ~theirs.isin(ours)).to_numpy()
        if self.withdrawals.ids:
            table = table.take(np.flatnonzero(~unused))
        table, ids = one_row_each(table, source.id, source.summarise)
        rows = ids.get_indexer(ours)
        if (rows < 0).any():
            self.notes.append(f"{table.name} has no row for {(rows < 0).sum():,} sample(s).")
        if unused.any():
            self.notes.append(f"{table.name} has {unused.sum():,} row(s) whose ID is no sample's.")
        return _Joined(table, rows, source.prefix)

    def _read(self, method: str, part: _Joined, name: str, *arguments: frozenset[str]) -> pd.Series:
        """A part's column, by one of its methods, with a value for each sample."""
        key = (method, name, *arguments)
        if key not in part.recent:
            values = getattr(part.table, method)(name, *arguments)
            if part.rows is not None:
                values = values.reindex(part.rows)
                if isinstance(part.table, MergedTable) and part.table.is_count(name):
                    values = values.fillna(0.0 if method == "numbers" else "0")
            if len(part.recent) >= HELD_COLUMNS:
                part.recent.clear()
            part.recent[key] = values.set_axis(self.ids)
        return part.recent[key].copy(deep=False)

    def _search(self, column: str) -> tuple[_Joined, str]:
        """The table that has a column, and its name there. `_find` remembers the answers."""
        derived = self.settings.derived(column)
        if derived:
            if self.has_recorded(column):
                raise InputError(f"samples.derive.{derived}: a table has a column of that name. Choose another.")
            return _Joined(self.derived.column(derived)), derived
        own_names = ((part, part.own_name(column)) for part in self._parts)
        found = [(part, name) for part, name in own_names if name]
        if not found:
            files = " or ".join(dict.fromkeys(part.table.name for part in self._parts))
            hint = suggestion(
                column,
                [*self.columns, *self.settings.derive, *(name for name in self.settings.factors if name != column)],
            )
            raise InputError(f"There is no column {column!r} in {files}. {hint}")
        if found[-1][0].only:
            return found[-1]
        first, own = found[0]
        for part, name in found[1:]:
            ours = self._read("text", first, own)
            theirs = self._read("text", part, name)
            if (theirs.notna() & (ours != theirs)).any():
                raise InputError(
                    f"The column {column!r} is in both {first.table.name} and {part.table.name}, with different "
                    "values. Give the joined table a prefix, to tell them apart."
                )
        return first, own
