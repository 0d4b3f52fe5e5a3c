"""Files that each hold some of the samples, joined by the features' names in bounded memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.matrix import Block
from survcore.readers.spill import Spill
from survcore.study.wording import examples

NOT_IN_EVERY_FILE = "Not in every file of the assay"


class _StoredPart(NamedTuple):
    start: int  # in the spill
    rows: np.ndarray  # the features' places in the whole, rising
    columns: slice  # the samples' places in the whole


class Join:
    """`absent` is the value of a feature that a sample's file does not list."""

    def __init__(self, sample_count: int, absent: float = np.nan) -> None:
        self._sample_count = sample_count
        self._absent = absent
        self._spill = Spill()
        self._stored: list[_StoredPart] = []
        self._places: dict[tuple[str, int], int] = {}  # by name, and how often the name stood earlier in its file
        self._described = pd.DataFrame()
        self._left_out: dict[int, str] = {}
        self._lists: list[tuple[str, np.ndarray]] = []  # each file's name and features

    def add(self, file: str, columns: slice, blocks: Iterator[Block]) -> None:
        earlier: Counter[str] = Counter()
        listed = []
        described = [self._described]
        for block in blocks:
            known = len(self._places)
            rows = np.empty(len(block.features), int)
            for position, name in enumerate(block.features):
                rows[position] = self._places.setdefault((name, earlier[name]), len(self._places))
                earlier[name] += 1
            self._refuse_other_alleles(file, block, rows, rows < known)
            if (rows >= known).any():
                described.append(block.annotations[rows >= known])
            reasons = zip(rows.tolist(), block.left_out or (), strict=False)
            self._left_out.update((row, reason) for row, reason in reasons if reason)
            order = np.argsort(rows)
            self._stored.append(_StoredPart(self._spill.append(block.values.T[order]), rows[order], columns))
            listed.append(rows)
        if len(described) > 1:
            self._described = pd.concat(described, ignore_index=True)
        self._lists.append((file, np.concatenate([np.zeros(0, int), *listed])))

    def add_like_first(self, file: str, column: int, values: np.ndarray) -> None:
        """One sample with the features of the first file, in their order."""
        rows = self._lists[0][1]
        self._stored.append(_StoredPart(self._spill.append(values), rows, slice(column, column + 1)))
        self._lists.append((file, rows))

    def _refuse_other_alleles(self, file: str, block: Block, rows: np.ndarray, known: np.ndarray) -> None:
        for column in ("effect_allele", "other_allele"):
            if column in block.annotations and column in self._described:
                ours = self._described[column].fillna("").to_numpy()[rows[known]]
                differing = ours != block.annotations[column].fillna("").to_numpy()[known]
                if differing.any():
                    names = examples(np.array(block.features)[known][differing].tolist())
                    raise InputError(
                        f"{file} has other alleles for {names} than the files before it, or has them in the other "
                        "order. Merge the files with a tool that aligns alleles, such as PLINK or bcftools."
                    )

    def differences(self) -> list[str]:
        """A sentence for each file whose features are not those of most files."""
        names = [name for name, _ in self._places]
        usual = 2 * self._files_listing() > len(self._lists)
        found = []
        for file, rows in self._lists:
            if len(rows) == usual.sum() and usual[rows].all():
                continue
            lacking = [names[row] for row in np.setdiff1d(np.flatnonzero(usual), rows)]
            added = [names[row] for row in rows[~usual[rows]]]
            parts = [f"lacks {len(lacking):,} ({examples(lacking)})"] if lacking else []
            parts += [f"adds {len(added):,} ({examples(added)})"] if added else []
            found.append(f"{file} {' and '.join(parts)}.")
        return found

    def _files_listing(self) -> np.ndarray:
        """For each feature, how many files list it."""
        counts = np.zeros(len(self._places), int)
        for _, rows in self._lists:
            if len(rows) == len(counts):
                counts += 1
            else:
                counts[rows] += 1
        return counts

    def incomplete(self) -> np.ndarray:
        """Which features are not in every file."""
        return self._files_listing() < len(self._lists)

    def blocks(self, only_shared: bool) -> Iterator[Block]:
        names = [name for name, _ in self._places]
        left_out: list[str | None] = [self._left_out.get(row) for row in range(len(names))]
        if only_shared:
            for row in np.flatnonzero(self.incomplete()):
                left_out[row] = NOT_IN_EVERY_FILE
        step = limits.per_block(self._sample_count)
        for first in range(0, len(names), step):
            part = slice(first, min(first + step, len(names)))
            annotations = self._described.iloc[part].reset_index(drop=True)
            yield Block(names[part], self._values(part), annotations, left_out[part])
        self._spill.close()

    def _values(self, part: slice) -> np.ndarray:
        values = np.full((self._sample_count, part.stop - part.start), self._absent)
        for stored in self._stored:
            begin, end = stored.rows.searchsorted([part.start, part.stop]).tolist()
            if end > begin:
                width = stored.columns.stop - stored.columns.start
                found = self._spill.read(stored.start, float, begin * width, end * width).reshape(-1, width)
                places = slice(None) if end - begin == values.shape[1] else stored.rows[begin:end] - part.start
                values[stored.columns, places] = found.T
        return values


def joined_blocks(join: Join, label: str, rule: str | None, notes: list[str]) -> Iterator[Block]:
    """The blocks, unless the files' features differ and `differing_features` does not say what to do."""
    incomplete = int(join.incomplete().sum())
    if incomplete:
        if rule is None:
            raise _differing(label, join.differences())
        fate = "left out" if rule == "drop" else "missing for the samples of the others"
        notes.append(f"{label}: {incomplete:,} feature(s) are not in every file, and are {fate}.")
    return join.blocks(only_shared=rule == "drop")


def _differing(label: str, differences: Sequence[str]) -> InputError:
    more = f" So do {len(differences) - 5:,} more files." if len(differences) > 5 else ""
    return InputError(
        f"Not all of {label} list the same features. Beside most of them, {' '.join(differences[:5])}{more} "
        "Was a file cut short, or made with another annotation? If this is as it should be, set `differing_features` "
        "to drop (use only those in every file) or keep (missing where a file lacks them)."
    )
