"""A matrix of samples and features, streamed in blocks of features."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survcore.readers.annotations import standard_annotations

IsSample = Callable[[str], bool]


class Block(NamedTuple):
    features: list[str]
    values: np.ndarray  # float64, samples × features, NaN where missing
    annotations: pd.DataFrame  # a row for each feature, and the same columns in every block


@dataclass(frozen=True)
class Matrix:
    """`samples` holds all of the file's samples, in order. `notes` is complete once `blocks()` has been read."""

    samples: list[str]
    blocks: Callable[[], Iterator[Block]]
    genotypes: bool = False
    notes: list[str] = field(default_factory=list)


def block(features: list[str], values: np.ndarray, annotations: Mapping[str, Any] | None = None) -> Block:
    return Block(features, values, standard_annotations(annotations or {}, len(features)))
