"""What every format of genotypes provides."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from survcore.readers import limits
from survcore.readers.formats.base import Format
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.study.sources import MatrixSource

QUALITY = "imputation_quality"
ANNOTATIONS = ("chromosome", "position", "effect_allele", "other_allele", QUALITY)
PLACE = ("record", "allele", "offset")
LISTED_AT_ONCE = 20_000

Places = NDArray[np.int64]  # a row for each variant, with the columns of PLACE
Read = Callable[[Places], NDArray]  # gives variants × samples, negative or NaN where missing


class Variant(NamedTuple):
    """One counted allele of one of the file's records."""

    name: str
    annotations: tuple[str, str, str, str, str]  # as ANNOTATIONS
    place: tuple[int, int, int]  # as PLACE. The offset is in bytes, where a format needs one.
    left_out: str | None = None


class GenotypeFile(Format):
    has_quality: ClassVar[bool] = True
    precision: ClassVar[type] = np.float64  # of what it reads

    @cached_property
    def samples(self) -> list[str]:
        raise NotImplementedError

    @cached_property
    def notes(self) -> list[str]:
        """Complete once the variants have been listed."""
        return []

    @property
    def can_seek(self) -> bool:
        """Whether one variant can be read without all those before it."""
        return True

    def variants(self) -> Iterator[Variant]:
        raise NotImplementedError

    def opened(self, columns: NDArray[np.intp]) -> AbstractContextManager[Read]:
        """For the samples at these positions, which rise."""
        raise NotImplementedError

    def listing(self, size: int, with_quality: bool) -> Iterator[Block]:
        """Blocks with the variants' places, and no values."""
        variants = self.variants()
        while found := list(islice(variants, size)):
            names, annotations, places, left_out = zip(*found, strict=True)
            columns = dict(zip(ANNOTATIONS, zip(*annotations, strict=True), strict=True))
            if not with_quality:
                del columns[QUALITY]
            listed = block(list(names), np.empty((0, len(names))), columns, list(left_out))
            yield listed._replace(places=np.array(places, np.int64))

    def matrix(self, source: MatrixSource, is_sample: IsSample) -> Matrix:
        everyone = np.arange(len(self.samples))

        def blocks() -> Iterator[Block]:
            size = min(limits.per_block(len(everyone)), LISTED_AT_ONCE)
            with self.opened(everyone) as read:
                for listed in self.listing(size, self.has_quality):
                    assert listed.places is not None
                    yield listed._replace(values=with_gaps(read(listed.places)).T, places=None)

        return Matrix(self.samples, blocks, genotypes=True, notes=self.notes, files=[(self, everyone)])


def with_gaps(copies: NDArray) -> NDArray[np.float64]:
    """In double precision, with NaN where missing."""
    values = copies.astype(float)
    values[copies < 0] = np.nan
    return values


def allele_name(identifier: str, site: str, allele: str, alternatives: int) -> str:
    """`site` is the chromosome, position and reference allele, for a variant without an ID."""
    if identifier in ("", "."):
        return f"{site}:{allele}"
    return identifier if alternatives == 1 else f"{identifier}:{allele}"
