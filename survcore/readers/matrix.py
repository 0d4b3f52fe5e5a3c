"""A matrix of samples and features, streamed in blocks of features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from survcore.readers.annotations import standard_annotations

if TYPE_CHECKING:
    from survcore.readers.genotypes.file import GenotypeFile

IsSample = Callable[[str], bool]


class Block(NamedTuple):
    features: list[str]
    values: np.ndarray  # float64, samples × features, NaN where missing
    annotations: pd.DataFrame  # a row for each feature, and the same columns in every block
    left_out: list[str | None] | None = None  # for each feature, why the file says that it is not to be analysed
    places: np.ndarray | None = None  # of variants that are only listed: where their values lie

    def take(self, kept: np.ndarray) -> "Block":
        return Block(
            [self.features[row] for row in kept],
            self.values[:, kept],
            self.annotations.iloc[kept].reset_index(drop=True),
            self.left_out and [self.left_out[row] for row in kept],
        )


@dataclass(frozen=True)
class Matrix:
    """`samples` holds all of the file's samples, in order. `notes` is complete once `blocks()` has been read."""

    samples: list[str]
    blocks: Callable[[], Iterator[Block]]
    genotypes: bool = False
    notes: list[str] = field(default_factory=list)
    batches: list[str] = field(default_factory=list)  # for each sample, if the file has the column `batch`
    mutation_list: bool = False  # then `samples` holds only those with a variant
    sequenced: list[str] = field(default_factory=list)  # whom a mutation list says were sequenced
    # If it is all these files' variants in turn: each, with the positions of its samples among `samples`.
    files: Sequence[tuple["GenotypeFile", np.ndarray]] = ()


def block(
    features: list[str],
    values: np.ndarray,
    annotations: Mapping[str, Any] | None = None,
    left_out: list[str | None] | None = None,
) -> Block:
    return Block(features, values, standard_annotations(annotations or {}, len(features)), left_out)
