"""SomaScan's ADAT. Under ^TABLE_BEGIN, rows that describe the reagents stand above a row for each well."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from survcore.errors import InputError
from survcore.readers.cells import fold
from survcore.readers.filtered import rows_in_use
from survcore.readers.grid import CellGrid
from survcore.readers.layouts.wide import batch_column, value_blocks
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.readers.records import RecordGrid
from survcore.readers.unused_keys import refuse_keys
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples

_ANNOTATIONS = ("Target", "TargetFullName", "UniProt", "EntrezGeneID", "Organism", "Type", "Dilution", "ColCheck")
_CONTROLS = ("calibrator", "qc", "buffer", "blank")
_KEYS = ("sample_column", "annotation_columns", "qc_warnings")


def read(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    if not isinstance(grid, RecordGrid) or "^header" not in grid.top_labels:
        return None
    refuse_keys(source, "SomaScan's ADAT", _KEYS)
    reagents, columns = _open_table(grid)
    grid = rows_in_use(grid)
    described = {name: reagents[fold(name)] for name in _ANNOTATIONS if fold(name) in reagents}
    symbols = reagents.get("entrezgenesymbol") or reagents.get("target")
    if symbols:
        described = {"symbol": symbols} | described
    for name in source.annotation_columns:
        if fold(name) not in reagents:
            raise InputError(f"{grid.name} has no row {name!r} above its values. It has {examples(reagents, 20)}.")
        described[name] = reagents[fold(name)]
    left_out = _reasons(grid, reagents, source.qc_warnings == "drop")
    ids = grid.find(source.sample_column or "SampleId")
    kept = _study_wells(grid, source.qc_warnings == "drop")
    numbers, (cells,) = grid.text([ids])
    samples = cells.filter(kept).to_pylist()
    if "" in samples:
        raise InputError(f"{grid.place(numbers[kept][samples.index('')], ids)} has no sample ID. Add it.")

    def blocks() -> Iterator[Block]:
        for part, values in value_blocks(grid, columns):
            annotations = {name: cells[part] for name, cells in described.items()}
            yield block(reagents["seqid"][part], values[kept], annotations, left_out[part])

    batches = [batch for batch, stays in zip(batch_column(grid), kept, strict=False) if stays]
    return Matrix(samples, blocks, notes=grid.notes, batches=batches)


def _open_table(grid: RecordGrid) -> tuple[dict[str, list[str]], list[int]]:
    """Put the grid on the wells. Gives the rows that describe the reagents, by folded name, and their columns."""
    rows = grid.filled_rows()
    for _, cells in rows:
        if "^table_begin" in map(str.lower, cells[:5]):
            break
    reagents: dict[str, list[str]] = {}
    corner = None  # the column that names the reagents' rows
    for number, cells in rows:
        first = next(column for column, cell in enumerate(cells) if cell)
        corner = first if corner is None else corner
        if first >= corner:
            reagents[fold(cells[corner])] = cells[corner + 1 :]
            continue
        ids = reagents.get("seqid", [])
        count = len(list(filter(None, ids)))
        if not count or not all(ids[:count]):
            break
        of_wells = cells[:corner]
        padding = [""] * (corner + 1 - len(of_wells))
        grid.set_header([*of_wells, *padding, *ids[:count]], number + 1)
        padded = {name: [*cells, *[""] * count][:count] for name, cells in reagents.items()}
        return padded, list(range(corner + 1, corner + 1 + count))
    raise InputError(
        f"{grid.name} starts as an ADAT file, but has no table under ^TABLE_BEGIN with a SeqId for each reagent. "
        "Copy it again."
    )


def _reasons(grid: CellGrid, reagents: dict[str, list[str]], drop_flagged: bool) -> list[str | None]:
    blank = [""] * len(reagents["seqid"])
    organisms = [name.lower() for name in reagents.get("organism", blank)]
    for_humans = 2 * organisms.count("human") > len(organisms)
    flagged = [check.lower() == "flag" for check in reagents.get("colcheck", blank)]
    if any(flagged) and not drop_flagged:
        grid.notes.append(
            f"{grid.name}: {sum(flagged):,} reagent(s) whose ColCheck is FLAG are kept. "
            "To leave them out, set `qc_warnings: drop`."
        )
    reasons: list[str | None] = []
    for kind, organism, flag in zip(reagents.get("type", blank), organisms, flagged, strict=True):
        if kind.lower() not in ("", "protein"):
            reasons.append(f"A reagent of the type {kind}")
        elif for_humans and organism not in ("", "human"):
            reasons.append("Its target is not human")
        else:
            reasons.append("Its ColCheck is FLAG" if flag and drop_flagged else None)
    return reasons


def _study_wells(grid: CellGrid, drop_flagged: bool) -> np.ndarray:
    """A control is never a sample, even where its ID is a sample's."""
    names = [name for name in ("SampleType", "RowCheck") if grid.matches(name)]
    numbers, text = grid.text(list(map(grid.find, names)) or [0])
    cells = {
        name: np.array([cell.lower() for cell in found.to_pylist()]) for name, found in zip(names, text, strict=False)
    }
    kinds = cells.get("SampleType", np.full(len(numbers), ""))
    control = np.isin(kinds, _CONTROLS)
    if control.any():
        counts = ", ".join(f"{count:,} {kind}" for kind, count in Counter(kinds[control].tolist()).items())
        grid.notes.append(f"{grid.name}: the wells of controls are not samples ({counts}).")
    flagged = ~control & (cells.get("RowCheck", kinds) == "flag")
    if flagged.any():
        fate = "left out." if drop_flagged else "kept. To leave them out, set `qc_warnings: drop`."
        grid.notes.append(f"{grid.name}: {flagged.sum():,} sample(s) whose RowCheck is FLAG are {fate}")
    return ~control & ~(flagged & drop_flagged)
