"""People who withdrew. They are taken out as the files are read, so that nothing later can name them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import pandas as pd

from survcore.errors import InputError
from survcore.readers import read_table
from survcore.readers.cells import tidy_name
from survcore.readers.files import read_lines
from survcore.readers.formats import format_of
from survcore.study.samples import Withdrawn
from survcore.study.schema import Study
from survcore.study.sharing import sections, texts_in
from survcore.study.wording import examples
from survcore.text import STR

if TYPE_CHECKING:
    from survcore.cohort.clinical.samples import SampleTable

_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Withdrawals:
    samples: frozenset[str] = frozenset()  # of the clinical table
    ids: frozenset[str] = frozenset()  # those, their patients', and all that the file lists

    @classmethod
    def among(cls, table: "SampleTable") -> Self:
        """A person withdraws with all of their samples."""
        source = table.settings.withdrawn
        assert source
        listed = _listed(source, table.settings.id)
        samples = table.ids.to_series()
        people = table.patients.fillna(samples)
        candidates = [table.labels(source.by)] if source.by else [samples, people]
        if not source.by and (samples.isin(listed) & samples.isin(people) & (samples != people)).any():
            raise InputError(
                f"{source.path.name}: an ID is both a sample's and another sample's patient's. "
                "Name the column that is meant, in samples.withdrawn.by."
            )
        for ids in candidates:
            _refuse_lookalikes(listed, ids, source)
        named = pd.concat([ids.isin(listed) for ids in candidates], axis=1).any(axis=1)
        if not named.any():
            _refuse_another_kind(listed, pd.concat(candidates).dropna(), source)
        gone = people.isin(people[named])
        remaining = {*samples[~gone], *people[~gone]}
        return cls(frozenset(samples[gone]), frozenset({*listed, *samples[gone], *people[gone]} - remaining))

    def are_in(self, name: str | None) -> bool:
        """Whether a name holds a withdrawn ID, as a barcode or the name of a file may."""
        words = _words(name or "")
        return any(words[at : at + size] in self._as_words for size in self._lengths for at in range(len(words)))

    def without(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.are_in(name)] if self.ids else list(names)

    def refuse_mentions(self, study: Study) -> None:
        """The settings are stored with the results. A shorter ID cannot be told from a number."""
        if not self.ids:
            return
        for place, section in sections(study):
            for key in ("where", "include", "derive", "recode", "missing", "levels", "merge"):
                for text in texts_in(getattr(section, key, None)):
                    if any(len(word) > 4 and word in self.ids for word in re.findall(r"[\w.-]+", text)):
                        raise InputError(
                            f"{place}.{key}: names someone who withdrew. Remove the ID from the study file."
                        )

    @cached_property
    def _as_words(self) -> set[tuple[str, ...]]:
        return {_words(spelled) for name in self.ids for spelled in (name, f"X{name}")}  # R's name for a number

    @cached_property
    def _lengths(self) -> set[int]:
        return set(map(len, self._as_words))


def _words(name: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(name.casefold()))


def _listed(source: Withdrawn, usual_column: str) -> set[str]:
    """A plain list needs no header, since one is only an ID that nobody has."""
    if not source.id and not source.where and format_of(source).name == "text":
        lines = [tidy_name(line).rstrip(",;\t ").strip("\"'") for _, line in read_lines(source.path, source.encoding)]
        lines = [line for line in lines if line and not line.startswith("#")]
        if not any(re.search(r"[,;|\t]|\d\s+\S", line) for line in lines):
            return set(lines)
    table = read_table(source)
    if len(table.columns) == 1:
        return {*table.columns, *table.ids(table.columns[0]).dropna()}
    if not table.has(source.id or usual_column):
        raise InputError(
            f"{table.name} has the columns {examples(table.columns)}. Put one ID on each line, or name the column "
            "of IDs in samples.withdrawn.id."
        )
    return set(table.ids(source.id or usual_column).dropna())


def loose_ids(ids: pd.Series) -> pd.Series:
    """What IDs share with those that a spreadsheet, R or a typist made of them."""
    return ids.str.lower().str.replace(r"^0+|\.0+$", "", regex=True).str.replace(r"[-._ ]", "-", regex=True)


def _refuse_lookalikes(listed: Collection[str], ids: pd.Series, source: Withdrawn) -> None:
    """Such a person would silently stay in the study."""
    ids = ids.dropna()
    unmatched = pd.Series(list(listed), dtype=STR)
    unmatched = unmatched[~unmatched.isin(ids[ids.isin(listed)])].str.normalize("NFKC")
    spellings = pd.concat([unmatched, unmatched.map(_as_whole_number).astype(STR)])
    alike = loose_ids(ids[~ids.isin(listed)]).isin(loose_ids(spellings)).sum()
    if alike:
        raise InputError(
            f"{source.path.name}: {alike} ID(s) differ from a sample's only in case, punctuation or zeros. "
            "IDs must match exactly, so correct the list."
        )


def _as_whole_number(text: str) -> str:
    """1,003 and 1.003E+03 are how a spreadsheet may show 1003."""
    if re.fullmatch(r"\d[.,]\d+[eE]\+?\d\d?", text):
        return f"{float(text.replace(',', '.')):.0f}"
    return re.sub(r"(?<=\d)[,.\s'’](?=\d{3})", "", text)


def _refuse_another_kind(listed: Collection[str], ours: pd.Series, source: Withdrawn) -> None:
    """The tables may have lost these people already. But IDs of another form are from another list."""

    def forms(ids: pd.Series) -> set[str]:
        return set(ids.str.replace(r"\d", "9", regex=True).str.replace(r"[A-Za-z]", "a", regex=True).unique())

    numbered = pd.Series([name for name in listed if re.search(r"\d", name)], dtype=STR)
    if len(numbered) and forms(numbered).isdisjoint(forms(ours)):
        raise InputError(
            f"{source.path.name}: none of its IDs has the form of the samples', such as {examples(ours[:2])}. "
            "Name the samples' column that holds such IDs in samples.withdrawn.by."
        )
