"""How long a job should take and how much memory it needs, from the size of its data.

The rates were fitted to `python -m benchmarks scale` and rounded up. They size requests and groups, never a result.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

BLOCKS_MB = 800  # a few copies of the largest block of features
LISTED_MB = 2e-4  # for each feature of a store, if a job holds its whole list


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # beyond those of the interpreter


@dataclass(frozen=True)
class Size:
    samples: int
    features: int = 0
    covariates: int = 0
    fits: int = 1  # of each feature
    analysis: Any = None  # its settings
    parts: int = 1  # the jobs that share the step
    endpoints: Sequence[Any] = ()  # of an atlas, each as plain data
    finished: Sequence[Any] = ()  # likewise, the parts that earlier runs finished with the same settings

    @property
    def cells(self) -> int:
        return self.samples * self.features

    @property
    def design(self) -> int:
        return self.samples * (self.covariates + 5) * max(1, self.imputations // 4)

    @property
    def imputations(self) -> int:
        return self.analysis.imputations if self.analysis and self.analysis.missing_covariates == "multiple" else 1

    @property
    def rows(self) -> int:
        return self.features * self.fits

    @property
    def shard(self) -> "Size":
        return replace(self, features=math.ceil(self.features / self.parts))


def ingestion(size: Size) -> Cost:
    return Cost(0.2 + size.cells * 4e-8, min(BLOCKS_MB, size.cells * 5e-5) + size.features * LISTED_MB)


def with_scores(cost: Cost, origins: Sequence[Size]) -> Cost:
    """For a job that may make derived assays from the whole of these."""
    seconds = sum(size.cells * 2e-8 + size.features * 1e-5 for size in origins)
    megabytes = sum(min(BLOCKS_MB / 2, size.cells * 5e-5) + size.features * 1e-3 for size in origins)
    return Cost(cost.seconds + seconds, cost.megabytes + megabytes)


def records(file_bytes: Sequence[int]) -> Cost:
    """For plain text. A compressed file of the same size holds about four times as much, which a retry allows for."""
    return Cost(0.5 + sum(file_bytes) * 1e-8, 300 + sum(file_bytes) * 3e-6)


def cleaning(size: Size) -> Cost:
    if size.analysis.principal_components:
        return fits(size)
    return Cost(tables(size).seconds + size.cells * 1e-8, max(tables(size).megabytes, fits(size).megabytes))


def fits(size: Size) -> Cost:
    listed = size.features * LISTED_MB
    size = size.shard
    seconds = size.fits * (size.cells * (25 + 4 * size.covariates) * 1e-9 + size.features * 5e-6)
    megabytes = min(BLOCKS_MB, size.cells * 5e-5) + size.design * 6e-5 + listed
    return Cost(0.3 + seconds * max(1, size.imputations / 2), megabytes)


def tables(size: Size) -> Cost:
    return Cost(0.2 + size.rows * 2e-6 + size.design * 1e-6, size.rows * 2e-4 + size.design * 3e-5)


def atlas_tables(size: Size) -> Cost:
    rows = size.rows * len(size.endpoints)
    return Cost(1 + rows * 2e-5 + len(size.endpoints) * size.fits * 0.05, 300 + rows * 4e-5 + size.design * 3e-5)


def curves(size: Size) -> Cost:
    return tables(Size(size.samples))


def refits(size: Size) -> Cost:
    seconds, megabytes = tables(size)
    return Cost(seconds + 0.5 + size.design * 2e-6, megabytes + size.design * 1e-4)


def sensitivity(size: Size) -> Cost:
    return Cost(0.2 + size.analysis.sensitivity.top * (0.1 + size.design * 3.5e-6), refits(size).megabytes)


def gene_sets(size: Size) -> Cost:
    """For about ten thousand sets."""
    return Cost(2 + size.fits * (2 + size.cells * 3e-8), 300 + size.fits * 100 + fits(size).megabytes)


def replication(size: Size) -> Cost:
    rows = size.rows * (1 + len(size.analysis.replicate_in))
    return Cost(0.5 + rows * 1e-5, rows * 1e-3)


def joint_fits(size: Size) -> Cost:
    """One marker at a time, with a row for each subject and time node."""
    size = size.shard
    return Cost(
        1 + size.cells * size.fits * size.imputations * 5e-4, 200 + size.design * size.fits * 2e-3 + size.cells * 3e-4
    )


def joint_refits(size: Size) -> Cost:
    return Cost(joint_fits(replace(size, features=3)).seconds, joint_fits(size).megabytes)


def unknown(size: Size) -> Cost:
    """Generous, since a step may resample, and hold all its features at once."""
    return Cost(1 + size.design * 5e-5 + size.cells * 2e-5, size.design * 2e-4 + size.cells * 3e-5)


def summary(sizes: Sequence[Size]) -> Cost:
    rows = [size.rows for size in sizes]
    return Cost(0.5 + sum(rows) * 1e-6 + len(sizes) * 0.02, max(rows) * 3e-4 + sum(rows) * 4e-5)


def drawing(sizes: Sequence[Size], most_in_full: int) -> Cost:
    seconds, megabytes = summary(sizes)
    curves = max((min(size.features, 10_000) * 0.04 for size in sizes), default=0)  # of each feature's view
    return Cost(seconds + sum(2.5 + size.rows * 2e-6 for size in sizes[:most_in_full]), megabytes + curves)
