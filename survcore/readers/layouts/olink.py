"""Olink's NPX exports. OlinkID names a feature, because one protein can be on several panels."""

from survcore.readers.grid import Grid
from survcore.readers.keys import refuse_keys
from survcore.readers.layouts import long
from survcore.readers.matrix import IsSample, Matrix
from survcore.study.sources import MatrixSource

_COLUMNS = ("SampleID", "OlinkID", "NPX")
_ANNOTATIONS = {"symbol": "Assay", "uniprot": "UniProt", "panel": "Panel"}


def read(grid: Grid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    if len(grid.header) > 200 or not all(map(grid.matches, _COLUMNS)):
        return None
    refuse_keys(source, "an Olink export", long.KEYS)
    names = (getattr(source, key) or usual for key, usual in zip(long.KEYS, _COLUMNS, strict=True))
    sample, feature, value = map(grid.find, names)
    annotations = {name: grid.find(column) for name, column in _ANNOTATIONS.items() if grid.matches(column)}
    return long.pivot(grid, sample, feature, value, annotations, is_sample)
