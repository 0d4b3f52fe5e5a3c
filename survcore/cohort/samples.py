"""The clinical tables, joined by ID into one set of columns."""

import re
from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.cohort.feature_table import FeatureTable
from survcore.cohort.matching import extract, refuse_few_matches, unique_ids
from survcore.cohort.store import Store
from survcore.errors import InputError, Problems
from survcore.readers import Table, read_table
from survcore.study.samples import JoinedTable, Samples
from survcore.study.wording import spelling, suggestion

Mask = NDArray[np.bool_]
_PATIENT_COLUMN = re.compile(r"_?(patient|participant|subject)([ ._]?id)?|bcr_patient_barcode", re.IGNORECASE)
_TCGA_PATIENT = r"^(TCGA[-.]\w\w[-.]\w{4})[-.]\d\d"


@dataclass(frozen=True)
class _Part:
    table: Table | FeatureTable
    rows: NDArray[np.intp]  # the table's row for each sample, or -1
    prefix: str = ""

    def own_name(self, column: str) -> str | None:
        name = column[len(self.prefix) :]
        return name if column.casefold().startswith(self.prefix.casefold()) and self.table.has(name) else None


class SampleTable:
    """Every column as a Series with a value for each sample, in the order of `ids`."""

    def __init__(self, settings: Samples) -> None:
        self.settings = settings
        table = read_table(settings)
        self.ids = unique_ids(table, settings.id, "Remove the extra rows, or name the column of sample IDs.")
        if self.ids.empty:
            raise InputError(f"{table.name} has no samples.")
        self._parts = [_Part(table, np.arange(len(table)))]
        self.notes: list[str] = []
        problems = Problems()
        for source in settings.join:
            with problems.collect():
                self._parts.append(self._joined(source))
        problems.raise_if_any()

    def __len__(self) -> int:
        return len(self.ids)

    def with_features(self, store: Store, features: Mapping[str, str]) -> Self:
        """A copy with a further column for each of these features. A sample that the assay lacks has no value."""
        wider = copy(self)
        wider._parts = [*self._parts, _Part(FeatureTable(store, features), store.samples.get_indexer(self.ids))]
        return wider

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(part.prefix + column for part in self._parts for column in part.table.columns))

    @property
    def reading_notes(self) -> list[str]:
        return [*(note for part in self._parts for note in part.table.notes), *self.notes]

    def has(self, column: str) -> bool:
        return any(part.own_name(column) for part in self._parts)

    def is_numeric(self, column: str) -> bool:
        part, name = self._find(column)
        return part.table.is_numeric(name)

    def unit(self, column: str) -> str | None:
        part, name = self._find(column)
        return part.table.unit(name) if isinstance(part.table, Table) else None

    def numbers(self, column: str) -> pd.Series:
        part, name = self._find(column)
        return self._aligned(part, part.table.numbers(name))

    def dates(self, column: str) -> pd.Series:
        part, name = self._find(column)
        return self._aligned(part, part.table.dates(name))

    def labels(self, column: str) -> pd.Series:
        """A column of IDs, in which only an empty cell is missing."""
        part, name = self._find(column)
        return self._aligned(part, part.table.ids(name))

    def text(self, column: str, declared: Collection[str] = ()) -> pd.Series:
        """A `declared` value is data even if, like None or NA, it usually means missing."""
        part, name = self._find(column)
        text = self._aligned(part, part.table.text(name))
        if not declared:
            return text
        raw, wanted = self.labels(column), set(map(spelling, declared))
        rescued = [value for value in raw[text.isna()].dropna().unique() if spelling(value) in wanted]
        return text.mask(raw.isin(rescued), raw)

    def place(self, row: int, column: str | None = None) -> str:
        part, name = self._find(column or self.settings.id)
        cell = part.table.place(int(part.rows[row]), name) if part.rows[row] >= 0 else part.table.name
        return f"{cell} (sample {self.ids[row]!r})"

    def refuse(self, wrong: Mask, column: str, problem: str, remedy: str) -> None:
        """Name the first wrong cell of a column, if there is one."""
        if wrong.any():
            row, others = int(wrong.argmax()), int(wrong.sum()) - 1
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
        patients = pd.Series(extract(settings.patient_pattern or _TCGA_PATIENT, self.ids.tolist()), self.ids, "str")
        if settings.patient_pattern:
            self.refuse(patients.isna().to_numpy(), settings.id, "does not match patient_pattern", "Widen the pattern.")
        return patients

    def _joined(self, source: JoinedTable) -> _Part:
        table = read_table(source)
        theirs = unique_ids(table, source.id, "A joined table has one row for each ID.")
        if source.by or self.has(source.id):
            ours = self.labels(source.by or source.id)
        elif self.settings.patient or self.settings.patient_pattern:
            ours = self.patients
        else:
            ours = self.ids.to_series()
        remedy = "In samples.join, set `by` to the samples' column that holds these IDs."
        refuse_few_matches(theirs.tolist(), ours.dropna().unique().tolist(), 0.5, table.name, remedy)
        rows = theirs.get_indexer(ours)
        absent, unused = int((rows < 0).sum()), len(theirs) - len(np.unique(rows[rows >= 0]))
        if absent or unused:
            self.notes.append(f"{table.name} has no row for {absent} sample(s), and {unused} row(s) for no sample.")
        return _Part(table, rows, source.prefix)

    def _aligned(self, part: _Part, values: pd.Series) -> pd.Series:
        return values.reindex(part.rows).set_axis(self.ids)

    def _find(self, column: str) -> tuple[_Part, str]:
        found = [(part, name) for part in self._parts if (name := part.own_name(column))]
        if not found:
            files = " or ".join(part.table.name for part in self._parts)
            hint = suggestion(column, [*self.columns, *(name for name in self.settings.factors if name != column)])
            raise InputError(f"There is no column {column!r} in {files}. {hint}")
        first, own = found[0]
        for part, name in found[1:]:
            ours, theirs = self._aligned(first, first.table.text(own)), self._aligned(part, part.table.text(name))
            if (theirs.notna() & (ours != theirs)).any():
                raise InputError(
                    f"The column {column!r} is in both {first.table.name} and {part.table.name}, with different "
                    "values. Give the joined table a prefix, to tell them apart."
                )
        return first, own
