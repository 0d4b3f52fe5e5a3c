"""One column of a table, read as IDs, text, numbers or dates. Each distinct cell is read once."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.estimators.levels import means_unknown
from survcore.readers.cells import MISSING, MISSING_QUANTITY, PLAIN, is_number, numeric_codes, spelled_as
from survcore.readers.dates import parse_dates
from survcore.readers.grid import TEXT
from survcore.readers.numbers import NumberParser, not_a_number
from survcore.study.sources import ColumnRule, TableSource
from survcore.study.wording import examples, spelling
from survcore.text import STR

# A number with a unit, a currency, a bound or an accountant's sign: 51 kg, <0.1, (4.5), 12%.
DECORATED = re.compile(r"[<>≤≥~$€£(]?\s*[-+−]?\d[\d.,]*(?:\+?\s+[^\d\s]\S*|[%)€+-]|[^\W\d_]{1,6})?")
# Without a space, only a known unit is one: 1a and 17p are levels.
_WITH_UNIT = re.compile(
    r"((?:[<>≤≥]=?\s*)?[-+−]?\d(?:[\d.,]*\d)?)"
    r"(?:\s+([^\W\d_][^\s,;]*|%)|(%|y|yrs?|years?|mos?|months?|wks?|weeks?|d|days?|[mk]?g|[cm]m|ml))",
    re.IGNORECASE,
)
_MOST_LEVELS = 10  # more distinct decorated numbers than this are measurements, not levels such as 2a


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray  # of each distinct cell
    unread: np.ndarray  # the positions of those that are neither numbers nor missing
    unit: str | None = None


@dataclass(frozen=True)
class Column:
    name: str
    distinct: pa.Array  # tidy cells, in order of appearance
    codes: np.ndarray  # each row's position in `distinct`
    place: Callable[[int], str]  # of a row
    source: TableSource
    usual_mark: Callable[[pa.Array], str | None]
    note: Callable[[str], None]
    rule: ColumnRule = field(default_factory=ColumnRule)
    labels: Mapping[str, str] = field(default_factory=dict)  # the file's own words for its codes, in order
    stored_unit: str | None = None
    whole: pa.Array | None = None  # the distinct cells before any were left out, which may settle the order of dates

    def take(self, rows: np.ndarray) -> Self:
        """These rows, of which -1 is an empty cell. What the others hold no longer matters."""
        distinct = pa.concat_arrays([self.distinct, pa.array([""], TEXT)])
        codes = np.append(self.codes, np.int32(len(self.distinct)))[rows]
        used = np.zeros(len(distinct), bool)
        used[codes] = True
        if not used[:-1].all():
            codes = (np.cumsum(used, dtype=np.int32) - 1)[codes]
        return replace(
            self,
            distinct=distinct.filter(used),
            codes=codes,
            place=lambda row: self.place(max(rows[row], 0)),
            whole=self._whole,
        )

    def only(self, rows: np.ndarray) -> Self:
        """With every cell emptied whose value is in none of these rows. The codes stay."""
        if rows.all():
            return self
        used = np.zeros(len(self.distinct), bool)
        used[self.codes[rows]] = True
        return replace(self, distinct=pc.if_else(used, self.distinct, ""), whole=self._whole)

    def each_value(self) -> Self:
        """A row for each distinct cell, placed where that first stands."""
        return replace(self, codes=np.arange(len(self.distinct)), place=self._place_of_value)

    def ids(self) -> pd.Series:
        """Opaque text: only an empty cell is missing."""
        return self._series(pc.if_else(pc.equal(self._cells, ""), None, self._cells))

    def text(self, declared: Collection[str] = ()) -> pd.Series:
        """A `declared` value is data even if it usually means missing, as NA does, or is the code behind a label."""
        shown = self._without(self._labelled, MISSING)
        wanted = set(map(spelling, declared)) - {""}
        candidates = np.arange(len(shown)) if self.labels else np.flatnonzero(shown.is_null())
        if wanted and len(candidates):
            texts = shown.to_pylist()
            for position in candidates.tolist():
                options = (self._labelled[position].as_py(), self._cells[position].as_py())
                texts[position] = next((text for text in options if spelling(text) in wanted), texts[position])
            shown = pa.array(texts, TEXT)
        return self._series(shown)

    def numbers(self) -> pd.Series:
        read = self._numbers
        if len(read.unread):
            first = int(read.unread[0])
            cell = self._cells[first].as_py()
            others = int(self._counts[read.unread].sum()) - 1
            recode = f" To give it a value, use `recode` under `columns.{self.name}`."
            if len(self.distinct) <= _MOST_LEVELS:
                recode += " If the values are groups, declare the column in `samples.factors`."
            with_unit = _WITH_UNIT.fullmatch(cell) if read.unit else None
            if with_unit:
                cell = with_unit[1]
            raise not_a_number(self._place_of_value(first), cell, others, "" if is_number(cell) else recode)
        if read.unit:
            self.note(f"{self.name!r} is read without its unit.")
        if self.labels and not self._is_labelled_throughout:
            self._note_labels()
        return pd.Series(read.values[self.codes], name=self.name)

    def dates(self) -> pd.Series:
        return pd.Series(self._dates[self.codes], name=self.name)

    def categories(self) -> pd.CategoricalDtype | None:
        """The order in which the file lists the column's labels."""
        return pd.CategoricalDtype(list(dict.fromkeys(self.labels.values()))) if self.labels else None

    def unit(self) -> str | None:
        """The unit that the file stores, or that follows each of the numbers as in 61 years."""
        if self.stored_unit or not self._has_letters:
            return self.stored_unit
        return self._numbers.unit

    def is_numeric(self) -> bool:
        """Whether the column is meant to hold numbers. A stray word does not change that: `numbers` names it."""
        if self._is_labelled_throughout:
            return False
        read = self._numbers
        known = ~np.isnan(read.values)
        numbers = int(self._counts[known].sum())
        unread = int(self._counts[read.unread].sum())
        distinct = len(np.unique(read.values[known]))
        if read.unit and distinct <= _MOST_LEVELS:
            # Beside 5 mg and 10 mg, "None" is a third level and no gap.
            return bool((known | self._without(self._cells, MISSING).is_null().to_numpy(False)).all())
        if numbers >= unread:
            return bool(numbers)
        counts = dict(zip(self._cells.take(read.unread).to_pylist(), self._counts[read.unread], strict=True))
        meant = {word for word in counts if is_number(word)}
        decorated = set(filter(DECORATED.fullmatch, counts))
        if len(decorated) + distinct > _MOST_LEVELS:
            meant |= decorated
        # Many different numbers beside one frequent word, such as "<LOD", are measurements too.
        if distinct > _MOST_LEVELS and distinct > len(counts):
            return True
        return bool(2 * (numbers + sum(counts[word] for word in meant)) >= numbers + unread)

    def _series(self, cells: pa.Array) -> pd.Series:
        return pd.Series(cells.take(self.codes), dtype=STR, name=self.name)

    def _place_of_value(self, position: int) -> str:
        return self.place(int(np.argmax(self.codes == position)))

    @property
    def _whole(self) -> pa.Array:
        return self.distinct if self.whole is None else self.whole

    @cached_property
    def _has_letters(self) -> bool:
        return bool(pc.any(pc.match_substring_regex(self._cells, r"\d\s*[\pL%]")).as_py())

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.distinct))

    @cached_property
    def _recoded(self) -> dict[int, str]:
        """The cells that the column's rule replaces, by position. It may name a code or its label."""
        rule = dict.fromkeys(self.rule.missing, "") | self.rule.recode
        replacements = {_value(old): new or "" for old, new in rule.items()}
        recoded = {}
        for position, cell in enumerate(self.distinct.to_pylist() if replacements else ()):
            for value in map(_value, (self.labels.get(cell, cell), cell)):
                if value in replacements:
                    recoded[position] = replacements[value]
        return recoded

    @cached_property
    def _cells(self) -> pa.Array:
        if not self._recoded:
            return self.distinct
        return pa.array([self._recoded.get(at, cell) for at, cell in enumerate(self.distinct.to_pylist())], TEXT)

    @cached_property
    def _labelled(self) -> pa.Array:
        if not self.labels:
            return self._cells
        cells = self._without(self._cells, ()).fill_null("").to_pylist()
        return pa.array([self.labels.get(cell, cell) for cell in cells], TEXT)

    @cached_property
    def _is_labelled_throughout(self) -> bool:
        return bool(self.labels) and set(self._without(self._cells, MISSING).drop_null().to_pylist()) <= {*self.labels}

    def _note_labels(self) -> None:
        cells = zip(self._cells.to_pylist(), self._numbers.values, strict=True)
        labelled = [self.labels[cell] for cell, value in cells if cell in self.labels and not np.isnan(value)]
        if labelled:
            self.note(
                f"{self.name!r} is read as numbers, though some have labels, such as {examples(labelled, 3)}. "
                "List any that is no measurement under `columns`, as `missing`."
            )

    def _without(self, cells: pa.Array, missing: tuple[str, ...]) -> pa.Array:
        """The cells with null for each of these words for missing, and for those that the study file declares."""
        absent = spelled_as(cells, (*missing, *self.source.missing))
        codes = numeric_codes(self.source.missing)
        if codes:
            plain = pc.if_else(pc.match_substring_regex(cells, f"^{PLAIN}$"), cells, None)
            absent |= np.isin(plain.cast(pa.float64()).to_numpy(zero_copy_only=False), codes)
        return pc.if_else(absent, None, cells)

    @cached_property
    def _numbers(self) -> Numbers:
        # The study file's own numbers have a decimal point and no unit, whatever the column's have.
        given = {at: float(cell) for at, cell in self._recoded.items() if re.fullmatch(PLAIN, cell)}
        if self.labels and not self._is_labelled_throughout:
            labels = self._labelled.to_pylist()
            given |= {at: np.nan for at, label in enumerate(labels) if not label or means_unknown(label, ())}
        cells = self._cells
        if given:
            cells = pc.if_else(np.isin(np.arange(len(cells)), list(given)), "", cells)
        values, unread = self._parse(cells)
        unit = None
        if len(unread) and np.isnan(values).all():
            cells, unit = _without_unit(cells)
            if unit:
                values, unread = self._parse(cells)
        if given:
            values = values.copy()
            values[list(given)] = list(given.values())
        return Numbers(values, unread, unit)

    def _parse(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        return NumberParser(self.source, lambda distinct: self.usual_mark(distinct.take(self.codes))).parse(cells)

    @cached_property
    def _dates(self) -> np.ndarray:
        cells = self._without(self._cells, MISSING_QUANTITY)
        moments, partial = parse_dates(cells, self.source, self._place_of_value, self._whole)
        if partial.any():
            self.note(
                f"{self._counts[partial].sum():,} date(s) in {self.name!r} lack the day or the month, "
                f"and are taken at the {self.source.partial_dates} day of their month or year."
            )
        return moments


def _value(cell: str) -> str | float:
    """What two spellings of a value share, as 098 and 98.0 do."""
    spelled = spelling(cell).replace(" ", "")
    return float(spelled) if re.fullmatch(PLAIN, spelled) else spelled


def _without_unit(cells: pa.Array) -> tuple[pa.Array, str | None]:
    """The cells without their unit, if all the numbers have the same. 1 year and 2 years do."""
    if not pc.any(pc.match_substring_regex(cells, r"^[-+−]?\d")).as_py():
        return cells, None
    texts = cells.to_pylist()
    matches = list(map(_WITH_UNIT.fullmatch, texts))
    units = Counter(re.sub(r"\(?s\)?$", "", (match[2] or match[3]).lower()) for match in matches if match)
    if len(units) != 1:
        return cells, None
    bare = [match[1] if match else text for match, text in zip(matches, texts, strict=True)]
    (unit,) = units
    return pa.array(bare, TEXT), unit or "s"  # the s of seconds was taken off as a plural's
