"""Match the sample names of one file to the IDs of another."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers import Table, read_table
from survcore.readers.paths import label_of
from survcore.study.assays import Assay, IdMap
from survcore.study.wording import examples

_R_WORDS = ("NA", "NaN", "Inf", "NULL", "TRUE", "FALSE", "if", "else", "for", "in", "while", "next", "break")


def unique_ids(table: Table, column: str, remedy: str) -> pd.Index:
    ids = table.ids(column)
    if ids.isna().any():
        raise InputError(f"{table.place(int(ids.isna().argmax()), column)}: the ID is empty. Fill it in.")
    repeated = ids.duplicated()
    if repeated.any():
        raise InputError(
            f"{table.place(int(repeated.argmax()), column)}: each ID must stand once, "
            f"but {examples(ids[repeated].unique())} is repeated. {remedy}"
        )
    return pd.Index(ids.array)


def extract(pattern: str, names: Sequence[str]) -> list[str | None]:
    """The pattern's group in each name. Arrow's RE2 takes linear time, so no pattern can hang."""
    text = pa.array(names, pa.string())
    whole = f"^.*?(?:{pattern}).*$"
    try:
        found = pc.match_substring_regex(text, whole)
        groups = pc.replace_substring_regex(text, whole, r"\1", max_replacements=1)
    except pa.ArrowInvalid:
        raise InputError(f"The pattern {pattern!r} is not in RE2's syntax, which has no look-around.") from None
    return [group or None for group in pc.if_else(found, groups, None).to_pylist()]


def refuse_few_matches(theirs: Collection[str], ours: Collection[str], share: float, file: str, remedy: str) -> None:
    common = set(theirs) & set(ours)
    if common and len(common) >= share * min(len(theirs), len(ours)):
        return
    raise InputError(
        f"{file}: only {len(common)} of its {len(theirs)} IDs match the {len(ours)} of the samples. "
        f"It has {examples(name for name in theirs if name not in common)}; "
        f"the samples have {examples(name for name in ours if name not in common)}. {remedy}"
    )


def count_lookalikes(strays: Collection[str], absent: Collection[str]) -> int:
    """How many unmatched IDs have a counterpart that differs only as spreadsheets and R alter names."""

    def loose(name: str) -> str:
        return re.sub(r"^x(?=\d)|[\W_]", "", name.casefold()).lstrip("0")

    return len(set(map(loose, strays)) & set(map(loose, absent))) if strays else 0


def r_name(name: str) -> str:
    """The name as R's `make.names` changes it, which `read.table` does to a header."""
    name = re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}")
    return f"{name}." if name in _R_WORDS else name


def _by_r_name(names: Iterable[str]) -> dict[str, list[str]]:
    """The names that R changes, by what they become."""
    found = defaultdict(list)
    for name in names:
        changed = r_name(name)
        if changed != name:
            found[changed].append(name)
    return dict(found)


@dataclass(frozen=True)
class Match:
    columns: dict[str, list[int]]  # the matrix's samples behind each ID
    strays: list[str]  # names that give no ID of the samples
    unchosen: list[str]  # names that lost to another with the same ID
    notes: list[str]

    @cached_property
    def first_columns(self) -> np.ndarray:
        return np.array([found[0] for found in self.columns.values()])

    @cached_property
    def replicates(self) -> dict[int, list[int]]:
        """The columns to combine, by the position of their ID."""
        return {position: found for position, found in enumerate(self.columns.values()) if len(found) > 1}


class Matcher:
    """Turns an assay's sample names into IDs."""

    def __init__(self, assay: Assay, ids: pd.Index, key: str) -> None:
        self.assay = assay
        self.key = key
        self.file = label_of(assay)
        self.known = dict.fromkeys(ids.tolist())
        self.mapping = self._read_map(assay.id_map) if assay.id_map else None

    @staticmethod
    def _read_map(source: IdMap) -> dict[str | None, str]:
        table = read_table(source)
        names = unique_ids(table, source.name, "Give each name one ID.")
        ids = table.ids(source.id)
        return dict(zip(names[ids.notna()], ids.dropna(), strict=True))

    def ids_of(self, names: Sequence[str]) -> Sequence[str | None]:
        return self._translated(names)[0]

    def _translated(self, names: Sequence[str]) -> tuple[Sequence[str | None], int]:
        """The IDs, and how many of them were found by undoing R's changes."""
        found = self._extracted(names)
        changed = [at for at, name in enumerate(found) if name in self._r_names and name not in self._spelled]
        written = set(found) if changed else set()
        restored = 0
        for at in changed:
            meant = self._r_names[str(found[at])]
            if len(meant) > 1:
                self._refuse_clash(str(found[at]), meant)
            if meant[0] not in written:
                found[at] = meant[0]
                restored += 1
        # Where R changed the names, A.1 may be the sample A.1 or the sample A-1.
        if restored:
            for name in written.intersection(self._r_names, self._spelled):
                self._refuse_clash(str(name), [str(name), *self._r_names[str(name)]])
        return (found if self.mapping is None else [self.mapping.get(name) for name in found]), restored

    @property
    def _spelled(self) -> Collection[str | None]:
        """The names that need no change to be matched."""
        return self.known if self.mapping is None else self.mapping

    @cached_property
    def _r_names(self) -> dict[str, list[str]]:
        return _by_r_name(filter(None, self._spelled))

    def _refuse_clash(self, name: str, meant: list[str]) -> None:
        raise InputError(
            f"{self.file} seems to have been through R, which gives the name {name!r} to each of {examples(meant)}. "
            f"Save it with check.names = FALSE, or say who is who with id_map in {self.key}."
        )

    def is_sample(self, name: str) -> bool:
        """Whether the name, as it is spelled, gives an ID of the samples."""
        (found,) = self._extracted([name])
        return (found if self.mapping is None else self.mapping.get(found)) in self.known

    def is_changed_by_r(self, name: str) -> bool:
        return self._extracted([name])[0] in self._r_names

    def _extracted(self, names: Sequence[str]) -> list[str | None]:
        """A pattern that is written for TCGA-A1-0001-01 also takes the ID from R's TCGA.A1.0001.01."""
        pattern = self.assay.id_pattern
        if not pattern:
            return list(names)
        found = extract(pattern, names)
        dotted = [at for at, name in enumerate(names) if found[at] is None and "." in name and r_name(name) == name]
        dashed = [re.sub(r"^X(?=\d)", "", names[at]).replace(".", "-") for at in dotted]
        for at, meant in zip(dotted, extract(pattern, dashed) if dashed else (), strict=True):
            if meant and meant in self._spelled:
                found[at] = r_name(meant)
        return found

    def refuse_few(self, names: Sequence[str]) -> None:
        refuse_few_matches(
            dict.fromkeys(filter(None, self.ids_of(names))) or names,
            self.known,
            self.assay.min_matched,
            self.file,
            f"Set id_pattern or id_map in {self.key} or, if the overlap really is small, lower its min_matched.",
        )

    def match(self, names: Sequence[str], plain_ids: Sequence[str] = ()) -> Match:
        """`plain_ids` are further samples, after the named ones, that need no translating."""
        ids, restored = self._translated(names)
        ids = [*ids, *plain_ids]
        names = [*names, *plain_ids]
        columns = defaultdict(list)
        strays = []
        for position, (name, sample) in enumerate(zip(names, ids, strict=True)):
            if sample in self.known:
                columns[str(sample)].append(position)
            else:
                strays.append(name)
        rule = self.assay.repeated_samples
        unchosen = []
        shared = {sample: sorted(found, key=names.__getitem__) for sample, found in columns.items() if len(found) > 1}
        for sample, found in shared.items():
            if rule == "refuse":
                raise InputError(
                    f"{self.file}: {len(shared)} ID(s) have more than one sample; {sample!r} has "
                    f"{examples(names[i] for i in found)}. In {self.key}, narrow id_pattern to the kind of sample "
                    "that you want, or set repeated_samples to first, last, mean or max."
                )
            if rule in ("first", "last"):
                columns[sample] = [found.pop(0 if rule == "first" else -1)]
                unchosen += [names[i] for i in found]
        note = f"{self.file}: {restored:,} sample name(s) were matched in the form that R's make.names gives them."
        return Match(dict(columns), strays, unchosen, [note] if restored else [])
