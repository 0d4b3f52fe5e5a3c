"""Match the sample names of one file to the IDs of another."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers import Table, read_table
from survcore.study.assays import Assay, IdMap
from survcore.study.wording import examples


def unique_ids(table: Table, column: str, remedy: str) -> pd.Index:
    ids = table.ids(column)
    if ids.isna().any():
        raise InputError(f"{table.place(int(ids.isna().argmax()), column)}: the ID is empty. Fill it in.")
    if (repeated := ids.duplicated()).any():
        raise InputError(
            f"{table.place(int(repeated.argmax()), column)}: each ID must stand once, "
            f"but {examples(ids[repeated].unique())} is repeated. {remedy}"
        )
    return pd.Index(ids.array)


def extract(pattern: str, names: Sequence[str]) -> list[str | None]:
    """The pattern's group in each name. Arrow's RE2 takes linear time, so no pattern can hang."""
    text, whole = pa.array(names, pa.string()), f"^.*?(?:{pattern}).*$"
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


@dataclass(frozen=True)
class Match:
    columns: dict[str, list[int]]  # the matrix's samples behind each ID
    strays: list[str]  # names that give no ID of the samples
    unchosen: list[str]  # names that lost to another with the same ID

    @cached_property
    def first_columns(self) -> np.ndarray:
        return np.array([found[0] for found in self.columns.values()])

    @cached_property
    def replicates(self) -> dict[int, list[int]]:
        """The columns to average, by the position of their ID."""
        return {position: found for position, found in enumerate(self.columns.values()) if len(found) > 1}


class Matcher:
    """Turns an assay's sample names into IDs."""

    def __init__(self, assay: Assay, ids: pd.Index, key: str) -> None:
        self.assay, self.key = assay, key
        self.known = dict.fromkeys(ids.tolist())
        self.mapping = self._read_map(assay.id_map) if assay.id_map else None

    @staticmethod
    def _read_map(source: IdMap) -> dict[str | None, str]:
        table = read_table(source)
        names, ids = unique_ids(table, source.name, "Give each name one ID."), table.ids(source.id)
        return dict(zip(names[ids.notna()], ids.dropna(), strict=True))

    def ids_of(self, names: Sequence[str]) -> Sequence[str | None]:
        ids = extract(self.assay.id_pattern, names) if self.assay.id_pattern else names
        return ids if self.mapping is None else [self.mapping.get(name) for name in ids]

    def is_sample(self, name: str) -> bool:
        return self.ids_of([name])[0] in self.known

    def match(self, names: Sequence[str]) -> Match:
        ids = self.ids_of(names)
        refuse_few_matches(
            dict.fromkeys(filter(None, ids)) or names,
            self.known,
            self.assay.min_matched,
            self.assay.path.name,
            f"Set id_pattern or id_map in {self.key} or, if the overlap really is small, lower its min_matched.",
        )
        columns, strays = defaultdict(list), []
        for position, (name, sample) in enumerate(zip(names, ids, strict=True)):
            if sample in self.known:
                columns[str(sample)].append(position)
            else:
                strays.append(name)
        rule, unchosen = self.assay.repeated_samples, []
        shared = {sample: sorted(found, key=names.__getitem__) for sample, found in columns.items() if len(found) > 1}
        for sample, found in shared.items():
            if rule == "refuse":
                raise InputError(
                    f"{self.assay.path.name}: {len(shared)} ID(s) have more than one sample; {sample!r} has "
                    f"{examples(names[i] for i in found)}. In {self.key}, narrow id_pattern to the kind of sample "
                    "that you want, or set repeated_samples to first, last or mean."
                )
            if rule != "mean":
                columns[sample] = [found.pop(0 if rule == "first" else -1)]
                unchosen += [names[i] for i in found]
        return Match(dict(columns), strays, unchosen)
