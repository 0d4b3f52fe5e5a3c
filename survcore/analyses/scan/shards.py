"""How a scan is split into jobs."""

from survcore.analyses.costs import Size
from survcore.analyses.steps import Shards

SCREENED_CELLS = 2**32  # about twenty seconds of PLINK's genotypes
MOST_FEATURES = 2**17  # since a job holds its rows


def scan_shards(size: Size, asked: int | None) -> dict[str, tuple[int, int]]:
    """A screen that is a matrix product is so quick that small shards would spend their time on setting up."""
    scan = size.analysis
    if scan.screen and scan.assay and not (scan.interaction or scan.feature_adjust or scan.pools):
        return Shards(cells=min(SCREENED_CELLS, MOST_FEATURES * size.samples))(size, asked)
    return Shards()(size, asked)
