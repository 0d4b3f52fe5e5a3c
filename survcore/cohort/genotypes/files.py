"""An assay's files of genotypes, as one matrix of variants and matched samples."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Positions
from survcore.cohort.assays.held import HeldRows
from survcore.readers import limits
from survcore.readers.genotypes.file import PLACE, GenotypeFile, Places, Read
from survcore.results.digests import Digests, hash_of

ADDRESS = ("file", *PLACE)


class SamplePositions(NamedTuple):
    """Where some samples are in one file."""

    in_file: Positions  # rising, as the readers need
    present: Positions  # which of the samples the file has
    order: NDArray[np.uint32]  # each of those among `in_file`


class FilePiece(NamedTuple):
    rows: slice  # among the variants that were asked for
    copies: NDArray  # as the file gives them, for `columns.in_file`
    columns: SamplePositions


def contents(file: GenotypeFile, digests: Digests) -> str:
    """One checksum for a file of genotypes and the files that go with it."""
    return hash_of([digests.sha256(path) for path in file.files()])


class SampleSelection:
    """Some samples of the files. `maps` has, for each file, every matched sample's position there, or -1."""

    def __init__(
        self,
        files: Sequence[GenotypeFile],
        maps: Sequence[NDArray],
        samples: Positions,
        check: Callable[[int], None] | None = None,
        held: HeldRows | None = None,
    ) -> None:
        """`check` gets a file's number before and after it is read."""
        self._check = check or (lambda number: None)
        self._held = held
        self._files = files
        self._maps = maps
        self._samples = samples
        self._known: dict[int, SamplePositions] = {}  # files with the same samples share one map

    def pieces(self, addresses: Places) -> Iterator[FilePiece]:
        """The variants in the order given, a few at a time. None comes from a file that has none of the samples."""
        numbers = addresses[:, 0]
        for first, stop in pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)), len(numbers)]):
            columns = self._columns(self._maps[numbers[first]])
            if not len(columns.in_file):
                continue
            file = self._files[numbers[first]]
            step = limits.per_block(len(file.samples))
            self._check(numbers[first])
            with self._opened(numbers[first], columns) as read:
                for start in range(first, stop, step):
                    rows = slice(start, min(start + step, stop))
                    yield FilePiece(rows, read(addresses[rows, 1:]), columns)
            self._check(numbers[first])

    def _opened(self, number: int, columns: SamplePositions) -> AbstractContextManager[Read]:
        file = self._files[number]
        held = self._held
        if held is None:
            return file.opened(columns.in_file)
        positions = self._maps[number]
        matched = np.flatnonzero(np.bincount(positions[positions >= 0]))
        own = np.searchsorted(matched, columns.in_file)

        def read_held(places: Places) -> NDArray:
            def read_file(new: Positions, samples: Positions) -> NDArray:
                with file.opened(matched[samples]) as read:
                    return read(places[new])

            assay = id(self._maps)  # the same for every copy of a store
            keys = [(assay, number, *place) for place in places.tolist()]
            return held.take(keys, own, read_file, len(matched), file.precision)

        return nullcontext(read_held)

    def _columns(self, positions: NDArray) -> SamplePositions:
        if id(positions) not in self._known:
            own = positions[self._samples]
            present = np.flatnonzero(own >= 0)
            in_file, order = np.unique(own[present], return_inverse=True)
            self._known[id(positions)] = SamplePositions(in_file.astype(np.intp), present, order.astype(np.uint32))
        return self._known[id(positions)]
