"""Olink's wide export: rows that describe the assays, a row for each sample, and rows of limits.

To the right of the assays, each panel has its own columns for the plate and the verdict of quality control.
"""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from survcore.errors import InputError
from survcore.readers.cells import fold
from survcore.readers.grid import CellGrid
from survcore.readers.layouts.olink import UNUSABLE, WARNED
from survcore.readers.layouts.wide import value_blocks
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.readers.records import RecordGrid
from survcore.readers.unused_keys import LAYOUT_KEYS, refuse_keys
from survcore.study.sources import MatrixSource

_ANNOTATIONS = {"symbol": "assay", "uniprot": "uniprotid", "panel": "panel", "unit": "unit"}
_LABELS = {
    *("panel", "assay", "uniprotid", "olinkid", "unit", "lod", "maxlod", "platelod", "missingdatafreq"),
    *("normalization", "assaywarning", "lloq", "uloq", "lowestquantifiablelevel"),
}
_CONTROL = re.compile(r"\b(ctrl|control)\b", re.IGNORECASE)
Row = list[str]


def read(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    if not isinstance(grid, RecordGrid) or not {"assay", "olinkid"} <= set(map(_key, grid.top_labels)):
        return None
    refuse_keys(source, "Olink's wide export", ["qc_warnings"], (*LAYOUT_KEYS, "where"))
    sheet = _Sheet(grid)
    ids = sheet.described("olinkid")
    columns = [column for column, name in enumerate(ids) if name and column > sheet.corner]
    if not columns or not sheet.wells:
        raise InputError(f"{grid.name} is laid out as Olink's wide export, but has no assays or no samples.")
    header = [name or "-" for name in ids]  # a row may end in any column that has a heading
    grid.set_header(header[: sheet.width], min(sheet.wells), max(sheet.wells))
    grid.source = source.model_copy(update={"missing": [*source.missing, "No Data"]})
    usable = _usable(grid, sheet, columns, source.qc_warnings != "drop")
    described = {
        name: [sheet.described(label)[column] for column in columns]
        for name, label in _ANNOTATIONS.items()
        if label in sheet.labelled
    }
    left_out = ["An internal control" if _CONTROL.search(name) else None for name in described["symbol"]]

    def blocks() -> Iterator[Block]:
        for part, values in value_blocks(grid, columns):
            annotations = {name: cells[part] for name, cells in described.items()}
            names = [ids[column] for column in columns[part]]
            yield block(names, np.where(usable[:, part], values, np.nan), annotations, left_out[part])

    batches = []
    if source.batch and _key(source.batch) == "plateid":
        plates = sheet.side_columns("plateid").values()
        batches = [" + ".join(dict.fromkeys(filter(None, (row[c] for c in plates)))) for row in sheet.wells.values()]
    return Matrix([row[sheet.corner] for row in sheet.wells.values()], blocks, notes=grid.notes, batches=batches)


def _key(label: str) -> str:
    return fold(label).replace(" ", "")


class _Sheet:
    """The rows by their role."""

    def __init__(self, grid: RecordGrid) -> None:
        self.labelled: dict[str, list[Row]] = {}
        self.wells: dict[int, Row] = {}
        self.corner = self.width = 0
        ended = False
        for number, cells in grid.filled_rows():
            first = next(column for column, cell in enumerate(cells) if cell)
            label = _key(cells[first])
            is_footnote = ended and sum(map(bool, cells)) == 1
            if label in _LABELS:
                self.labelled.setdefault(label, []).append(cells)
                self.corner = first
                self.width = max(self.width, *(column for column, cell in enumerate(cells, 1) if cell))
                ended = bool(self.wells)
            elif "olinkid" in self.labelled and not is_footnote:
                if ended or first != self.corner:
                    cause = "stands below the rows of limits. Move it up" if ended else "has no sample ID. Add it"
                    raise InputError(f"{grid.place(number)} {cause}, or delete the row.")
                grid.refuse_summary_row(number, cells[first])
                self.wells[number] = cells
        for row in (*self.wells.values(), *(row for rows in self.labelled.values() for row in rows)):
            row += [""] * (self.width - len(row))

    def described(self, label: str) -> Row:
        return self.labelled.get(label, [[""] * self.width])[0]

    def side_columns(self, name: str) -> dict[str, int]:
        """The columns with this heading, by panel."""
        headings = zip(self.described("assay"), self.described("panel"), strict=False)
        return {fold(panel): column for column, (heading, panel) in enumerate(headings) if _key(heading) == name}


def _usable(grid: CellGrid, sheet: _Sheet, columns: list[int], keep_warned: bool) -> np.ndarray:
    """Samples × assays. A sample's verdict holds for one panel, and an assay's for one plate."""
    panels = np.array([fold(sheet.described("panel")[column]) for column in columns])
    wells = list(sheet.wells.values())
    usable = np.ones((len(wells), len(columns)), bool)
    counts: Counter[tuple[str, bool]] = Counter()

    def judge(what: str, word: str, rows: np.ndarray, assays: np.ndarray) -> None:
        failed = bool(re.search(UNUSABLE, word, re.IGNORECASE))
        if failed or re.search(WARNED, word, re.IGNORECASE):
            kept = keep_warned and not failed
            usable[np.ix_(rows, assays)] &= kept
            counts[f"{what} is {word!r}", kept] += int(rows.sum() * assays.sum())

    verdicts = sheet.side_columns("qcwarning")
    for panel, column in verdicts.items():
        if len(verdicts) > 1 and panel not in panels:
            raise InputError(f"{grid.name}: the QC Warning in column {column + 1} is of no panel. Name its Panel.")
        words = np.array([row[column] for row in wells])
        for word in dict.fromkeys(words.tolist()):
            judge("QC Warning", word, words == word, (panels == panel) | (len(verdicts) == 1 and panel not in panels))
    plates = sheet.side_columns("plateid")
    for row in sheet.labelled.get("assaywarning", ()):
        words = np.array([row[column] for column in columns])
        for panel in dict.fromkeys(panels.tolist()):
            plate = plates.get(panel)
            on_plate = np.array([plate is None or row[plate] in ("", well[plate]) for well in wells])
            for word in dict.fromkeys(words.tolist()):
                judge("Assay warning", word, on_plate, (words == word) & (panels == panel))
    for (what, kept), count in (+counts).items():
        fate = "kept. To leave them out, set `qc_warnings: drop`." if kept else "read as missing."
        grid.notes.append(f"{grid.name}: {count:,} value(s) whose {what} are {fate}")
    return usable
