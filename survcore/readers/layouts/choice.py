"""Which layout a grid has."""

from survcore.readers.filtered import rows_in_use
from survcore.readers.grid import CellGrid
from survcore.readers.layouts import (
    featurecounts,
    firehose,
    long,
    maf,
    maxquant,
    olink,
    olink_wide,
    plink,
    somascan,
    wide,
)
from survcore.readers.matrix import IsSample, Matrix
from survcore.study.sources import MatrixSource

# Each gives a matrix, or None if the grid is not its kind.
LAYOUTS = (
    maf.read,
    olink.read,
    long.read,
    maxquant.read,
    featurecounts.read,
    firehose.read,
    plink.read_raw,
    plink.read_traw,
    long.read_plain,
)


def matrix_of(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix:
    # These two first find their table among the file's other rows.
    matrix = somascan.read(grid, source, is_sample) or olink_wide.read(grid, source, is_sample)
    if matrix:
        return matrix
    grid = rows_in_use(grid)
    for layout in LAYOUTS:
        matrix = layout(grid, source, is_sample)
        if matrix:
            return matrix
    return wide.read(grid, source, is_sample)
