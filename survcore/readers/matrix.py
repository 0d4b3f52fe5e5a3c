"""A matrix of samples and features, streamed in blocks of features."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survcore.readers.cells import fold

IsSample = Callable[[str], bool]

# Folded column names that describe features even when they hold numbers, and the name that each gets in results.
_STANDARD = {
    "symbol": ("symbol", "gene symbol", "genesymbol", "hugo symbol", "hgnc symbol", "gene name", "pr gene symbol"),
    "chromosome": ("chromosome", "chrom", "chr", "seqnames", "chromosome name"),
    "position": ("position", "pos", "bp", "start", "start position", "mapinfo", "genomic coordinate"),
}
_STANDARD_NAMES = {alias: name for name, aliases in _STANDARD.items() for alias in aliases}
ANNOTATION_NAMES = {
    *_STANDARD_NAMES,
    *("entrez gene id", "entrez", "entrez id", "entrezid", "gene id", "geneid", "locus id", "description"),
    *("end", "end position", "stop", "strand", "length", "gene length", "width", "mz", "m/z", "rt"),
}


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
    """A block whose annotations are text, but for `position`, under standard names where they have one."""
    columns: dict[str, Any] = {}
    for name, cells in (annotations or {}).items():
        standard = _STANDARD_NAMES.get(fold(name), name)
        column = pd.Series(cells, dtype="str").replace(["", "NA", "."], None)
        if standard in ("chromosome", "position"):
            column = column.str.replace(";.*", "", regex=True)  # of a list, as of a gene's exons, the first
        if standard == "position" and standard not in columns:
            position = pd.to_numeric(column, errors="coerce").astype(float)
            column = position.where((position % 1 == 0) & (position.abs() < 2**53)).astype("Int64")
        columns.setdefault(name if standard in columns else standard, column)
    return Block(features, values, pd.DataFrame(columns, index=pd.RangeIndex(len(features))))
