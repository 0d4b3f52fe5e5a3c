"""How samples and features are arranged in a grid. A new layout is a module here, and its name in `LAYOUTS`."""

from survcore.readers.grid import Grid
from survcore.readers.layouts import featurecounts, firehose, long, olink, plink, wide
from survcore.readers.matrix import IsSample, Matrix
from survcore.study.sources import MatrixSource

# Each gives a matrix, or None if the grid is not its kind.
LAYOUTS = (
    olink.read,
    long.read,
    featurecounts.read,
    firehose.read,
    plink.read_raw,
    plink.read_traw,
)


def matrix_of(grid: Grid, source: MatrixSource, is_sample: IsSample) -> Matrix:
    for layout in LAYOUTS:
        if matrix := layout(grid, source, is_sample):
            return matrix
    return wide.read(grid, source, is_sample)
