"""Where a wide matrix keeps its sample IDs: in the header, or in one column."""

from collections.abc import Sequence

from survcore.errors import InputError
from survcore.readers.cells import fold
from survcore.readers.grid import CellGrid
from survcore.readers.matrix import IsSample
from survcore.study.sources import MatrixSource
from survcore.study.wording import examples

_ID_WORDS = {"id", "iid", "eid", "sample", "sampleid", "patient", "subject", "barcode"}
_CLEARLY = 5  # times the other side's share of matching IDs


def find_sample_column(grid: CellGrid, source: MatrixSource, columns: Sequence[int], is_sample: IsSample) -> int | None:
    """None if the samples are in the header."""
    if source.sample_column:
        return grid.find(source.sample_column)
    if source.orientation == "features_in_rows" or (source.feature_column and not source.orientation):
        return None
    others = [column for column in columns if not (grid.header[column] and is_sample(grid.header[column]))]
    if columns[0] not in others and _share(grid.head(columns[:1])[0], is_sample) > 0.5:
        raise InputError(f"{grid.name} starts with the sample {grid.label(columns[0])}. Add a header of feature names.")
    if source.orientation is None and len(others) < len(columns):
        return _either_way(grid, others[:1], 1 - len(others) / len(columns), is_sample)
    candidates = list(dict.fromkeys([*columns[:150], *columns[-50:]]))
    cells = dict(zip(candidates, grid.head(candidates), strict=True))
    # A column of counts matches some numbered samples by chance, so it must do better than that.
    likely = [
        column
        for column, wordy in zip(candidates, grid.wordy(candidates), strict=True)
        if wordy
        or column == columns[0]
        or _named_like_ids(grid.header[column])
        or _share(cells[column], is_sample) > 0.9
    ]
    found = _best(grid, {column: cells[column] for column in likely}, is_sample)
    if found is None:  # the study's samples may all lie further down
        whole = (column.to_pylist() for column in grid.text(likely[:10])[1])
        found = _best(grid, dict(zip(likely, whole, strict=False)), is_sample)
    if found is None and source.orientation is None:
        raise InputError(
            f"{grid.name} holds none of the study's sample IDs. Its header has {examples(grid.header[1:])}; its first "
            f"column has {examples(cells[columns[0]][:5])}. IDs are compared as text, so 007 is not 7, nor p1 P1."
        )
    return columns[0] if found is None else found


def _either_way(grid: CellGrid, first: list[int], header_share: float, is_sample: IsSample) -> int | None:
    """Numbered samples can match numbered features too."""
    column_share = _share(grid.head(first)[0], is_sample) if first else 0
    if header_share >= _CLEARLY * column_share:
        return None
    if column_share >= _CLEARLY * header_share:
        return first[0]
    raise InputError(
        f"{grid.name} has sample IDs both in its header and in column {grid.label(first[0])}. "
        "Set `orientation` to samples_in_rows or features_in_rows."
    )


def _best(grid: CellGrid, cells: dict[int, list[str]], is_sample: IsSample) -> int | None:
    shares = {column: _share(ids, is_sample) for column, ids in cells.items()}
    # Row numbers can match as many numbered samples as the IDs do, or more.
    rivals = [column for column, share in shares.items() if share and share >= max(shares.values()) / 2]
    rivals = [column for column in rivals if _named_like_ids(grid.header[column])] or rivals
    if any(cells[column] != cells[rivals[0]] for column in rivals):
        names = ", ".join(map(grid.label, rivals[:5]))
        raise InputError(f"{grid.name} has sample IDs in the columns {names}. Choose one with `sample_column`.")
    return rivals[0] if rivals else None


def _share(ids: list[str], is_sample: IsSample) -> float:
    return sum(1 for cell in set(ids) if cell and is_sample(cell)) / len(ids)


def _named_like_ids(name: str) -> bool:
    return not _ID_WORDS.isdisjoint(fold(name).split())
