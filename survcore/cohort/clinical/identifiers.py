"""Tells the values that name people from those that name groups."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pandas as pd

from survcore.cohort.clinical.samples import SampleTable
from survcore.errors import InputError, Problems
from survcore.study.labels import Label, Labels
from survcore.study.schema import Study
from survcore.study.sharing import sections, texts_in

_WORD = re.compile(r"[^\W_]+")
# A shorter ID, or one without a digit, cannot be told from a word, a year or a count.
_DISTINCTIVE = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{4,}|.*\d.{5,}")
_SERIAL_NUMBER = re.compile(r"\d{5}")
FEW_PEOPLE = 5
FEW_LEVELS = 5
_SHOWN_ROLES = ("adjust", "describe", "variables", "sensitivity", "group_by", "validate_by")
_NUMBERED_ROLES = ("strata", "censoring_groups")


def _shown_texts(section: object, key: str, value: Any) -> list[str]:
    """What the report shows of one setting: a label, a title, or the names that the user gave to its entries."""
    if isinstance(section, Labels | Label):
        return list(texts_in(value))
    if key in ("title", "origin", "unit"):
        return [value]
    return list(value) if isinstance(value, dict) and key not in ("per", "splines", "recode") else []


class Identifiers:
    def __init__(self, table: SampleTable) -> None:
        self.table = table

    @cached_property
    def people(self) -> pd.Series:
        """The person behind each sample."""
        return self.table.patients.fillna(self.table.people.to_series(self.table.ids))

    @cached_property
    def _known(self) -> set[tuple[str, ...]]:
        names = {*self.table.people, *self.people}
        return {tuple(_WORD.findall(name.casefold())) for name in names if _DISTINCTIVE.fullmatch(name)}

    @cached_property
    def _lengths(self) -> set[int]:
        return set(map(len, self._known))

    def are_in(self, text: str) -> bool:
        """Whether the text holds the ID of a sample or a patient, in any case and with any punctuation."""
        if not re.search(r"\d", text):
            return False
        words = tuple(_WORD.findall(text.casefold()))
        return any(words[at : at + size] in self._known for size in self._lengths for at in range(len(words)))

    def blanked(self, cells: pd.Series) -> pd.Series:
        """An annotation without the remarks that name a sample. A lone word stays, as a gene may be called S100."""
        if not pd.api.types.is_string_dtype(cells):
            return cells
        remarks = cells[cells.str.contains(r"\d.*[\s;,]|[\s;,].*\d", na=False)]
        return cells.mask(cells.isin([text for text in remarks.unique() if self.are_in(text)]))

    def holds_groups(self, values: pd.Series) -> bool:
        """Whether a column's values are groups: of 3 people on average, or of 5 if there are over 30 values."""
        people = self.people[values.dropna().index].nunique()
        return values.nunique() <= min(people / 3, max(30, people / FEW_PEOPLE))

    def personal(self, values: pd.Series, texts: Iterable[str]) -> list[str]:
        """Those of the texts that hold a known ID, or a long number that few people share in this column."""
        return [
            text
            for text in texts
            if (_SERIAL_NUMBER.search(text) or self.are_in(text))
            and self.people[values.index[values == text]].nunique() < FEW_PEOPLE
        ]

    def screened(self, columns: pd.DataFrame, key: str, problems: Problems) -> pd.DataFrame:
        """A cohort's columns with no level that names people. Strata are numbered, and other factors refused."""
        columns = columns.copy()
        for label, values in columns.select_dtypes("category").items():
            role, _, name = str(label).partition(":")
            levels = values.cat.categories
            personal = self.personal(values, levels)
            if len(levels) > FEW_LEVELS and not self.holds_groups(values):
                personal = list(levels)
            if personal and role in _NUMBERED_ROLES:
                columns[label] = values.cat.rename_categories([f"set {number + 1}" for number in range(len(levels))])
            elif personal and role in _SHOWN_ROLES:
                problems.add(
                    f"{key}: {name!r} has {len(personal)} level(s) that stand for single people, such as "
                    f"{personal[0]!r}, and the report would show them. Merge them or list them as missing in "
                    "samples.factors, or use the column as strata or cluster."
                )
        return columns

    def refuse_labels(self, study: Study) -> None:
        """Titles and names stand in the report and in the names of its files."""
        self.table.withdrawals.refuse_mentions(study)
        problems = []
        for place, section in sections(study):
            for key, value in section:
                where = f"{place}.{key}".lstrip(".")
                problems += [
                    f"{where}: {label!r} holds a sample's ID, and the report would show it. Reword it."
                    for label in _shown_texts(section, key, value)
                    if self.are_in(label)
                ]
        if problems:
            raise InputError(*problems)
