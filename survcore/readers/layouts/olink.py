"""Olink's NPX exports. OlinkID names a feature, because one protein can be on several panels."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from survcore.errors import InputError
from survcore.readers.cells import fold, tidy
from survcore.readers.grid import CellGrid, Rows
from survcore.readers.layouts import long
from survcore.readers.matrix import IsSample, Matrix
from survcore.readers.unused_keys import refuse_keys
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples

_COLUMNS = ("SampleID", "OlinkID", "NPX")
_MOST_COLUMNS = 200
_ANNOTATIONS = {"symbol": "Assay", "uniprot": "UniProt", "panel": "Panel"}
# Each product has its own names for the verdicts. A verdict is on the sample (0) or on the assay (1).
_VERDICTS = {"QC_Warning": 0, "SampleQC": 0, "Assay_Warning": 1, "AssayQC": 1, "AssayType": 1}
WARNED = "warn"
UNUSABLE = "fail|exclu|ctrl|control"


def read(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    """An export is known by its IDs or its verdicts, whichever columns hold the samples, features and values."""
    if len(grid.header) > _MOST_COLUMNS:
        return None
    quality = _Quality(grid, source.qc_warnings != "drop")
    names = [getattr(source, key) or _spelled(grid, usual) for key, usual in zip(long.KEYS, _COLUMNS, strict=True)]
    if not all(names) or not (quality.columns or _spelled(grid, "OlinkID")):
        return None
    refuse_keys(source, "an Olink export", (*long.KEYS, "qc_warnings"))
    sample, feature, value = map(grid.find, names)
    spelled = {name: _spelled(grid, column) for name, column in _ANNOTATIONS.items()}
    annotations = {name: grid.find(column) for name, column in spelled.items() if column}
    if source.qc_warnings and not quality.columns:
        raise InputError(f"`qc_warnings` has no meaning for {grid.name}, which has no QC column. Remove it.")
    matrix = long.pivot(grid, sample, feature, value, annotations, is_sample, quality)
    matrix.notes.extend(quality.notes())
    return matrix


def failed_rows(grid: CellGrid, sample: str, feature: str) -> np.ndarray:
    """The numbers of the rows that failed quality control, in an export that is read as a table of visits."""
    quality = _Quality(grid, keep_warned=True)
    if not quality.columns:
        return np.zeros(0, int)
    numbers, text = grid.text([grid.find(sample), grid.find(feature), *quality.columns])
    passing = quality.passes(Rows(numbers, text, np.zeros((len(numbers), 0))))
    grid.notes.extend(quality.notes(can_drop=False))
    return numbers[~passing]


def _spelled(grid: CellGrid, name: str) -> str:
    """The file's own spelling of one of Olink's columns, such as `Sample QC`. Empty if it has none."""
    return next((own for own in grid.header if fold(own).replace(" ", "") == fold(name).replace(" ", "")), "")


class _Quality:
    """Leaves out the values that failed Olink's quality control, and counts them and those with a warning."""

    def __init__(self, grid: CellGrid, keep_warned: bool) -> None:
        self._grid = grid
        self._keep_warned = keep_warned
        self._names = [name for name in _VERDICTS if _spelled(grid, name)]
        self.columns = [grid.find(_spelled(grid, name)) for name in self._names]
        # By column, word, and whether that is only a warning: how many values each sample or feature has.
        self.flagged: dict[tuple[str, str, bool], Counter[str]] = defaultdict(Counter)

    def passes(self, rows: Rows) -> np.ndarray:
        passing = np.ones(len(rows.numbers), bool)
        for name, cells in zip(self._names, rows.text[2:], strict=False):
            coded = cells.fill_null("").dictionary_encode()
            for pattern in (UNUSABLE, WARNED):
                for code in pc.indices_nonzero(pc.match_substring_regex(coded.dictionary, f"(?i){pattern}")):
                    flagged = coded.indices.to_numpy() == code.as_py()
                    warned = pattern == WARNED
                    word = coded.dictionary[code.as_py()].as_py().strip()
                    judged = rows.text[_VERDICTS[name]]  # the samples or the assays
                    self.flagged[name, word, warned].update(tidy(judged.filter(flagged)).to_pylist())
                    if not (warned and self._keep_warned):
                        passing &= ~flagged
        return passing

    def notes(self, can_drop: bool = True) -> Iterator[str]:
        for (name, word, warned), counts in self.flagged.items():
            fate = "kept" if warned and self._keep_warned else "read as missing"
            remedy = " To leave them out, set `qc_warnings: drop`." if fate == "kept" and can_drop else ""
            # Notes are shared with the report, so they name no sample.
            whose = f"the feature(s) {examples(counts, 20)}" if _VERDICTS[name] else f"{len(counts):,} sample(s)"
            yield (
                f"{self._grid.name}: {counts.total():,} value(s) whose {name} is {word!r} are {fate}. "
                f"They are of {whose}.{remedy}"
            )
