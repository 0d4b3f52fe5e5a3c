"""PLINK's genotypes as text: .raw with a row for each sample, and .traw with a row for each variant."""

import re
from collections.abc import Iterator
from dataclasses import replace

from survcore.readers.grid import CellGrid
from survcore.readers.layouts.wide import features_in_rows, ignored_columns, samples_in_rows
from survcore.readers.matrix import Block, IsSample, Matrix, block
from survcore.readers.unused_keys import refuse_keys
from survcore.study.sources import MatrixSource

_PEDIGREE = ("FID", "IID", "SID", "PAT", "MAT", "SEX", "PHENOTYPE")
_ENDS_IN_BASES = re.compile(r"_(?:[ACGT]+|HET)(?:\(/.+\))?$", re.IGNORECASE)
_TRAW_COLUMNS = ["CHR", "SNP", "(C)M", "POS", "COUNTED", "ALT"]
# The ID, which may end in both alleles; the counted allele; and the other, if PLINK was asked to include it.
_RAW_NAME = re.compile(r".+?(?:[:_]([ACGT]+)[:_]([ACGT]+))?_(?!HET$)([^_()]+)(?:\(/(.+)\))?")


def read_raw(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    if not any(name.upper() == "IID" for name in grid.header):
        return None
    variants = [column for column, name in enumerate(grid.header) if name and name.upper() not in _PEDIGREE]
    if 2 * sum(_names_variant(grid.header[column]) for column in variants) <= len(variants):
        return None
    refuse_keys(source, "PLINK's .raw", ["sample_column", "ignore_columns", "orientation"])
    ids = grid.find(source.sample_column or "IID")
    skipped = {ids, *ignored_columns(grid, source)}
    matrix = samples_in_rows(grid, ids, [column for column in variants if column not in skipped])

    def blocks() -> Iterator[Block]:
        for found in matrix.blocks():
            alleles = list(map(_alleles_in, found.features))
            columns = {"effect_allele": [pair[0] for pair in alleles], "other_allele": [pair[1] for pair in alleles]}
            yield block(found.features, found.values, columns)

    matrix.notes.append(f"{grid.name}: values are copies of the allele after each variant's ID.")
    return replace(matrix, blocks=blocks, genotypes=True)


def _names_variant(name: str) -> bool:
    """As `rs1_A` does, and `vitamin_A` does not."""
    return any(map(str.isdigit, name)) and bool(_ENDS_IN_BASES.search(name))


def _alleles_in(name: str) -> tuple[str, str]:
    """The counted and the other allele, or empty text where the name does not show one."""
    found = _RAW_NAME.fullmatch(name)
    if not found:
        return "", ""
    first, second, counted, other = found.groups()
    return counted, other or {first: second, second: first}.get(counted, "")


def read_traw(grid: CellGrid, source: MatrixSource, is_sample: IsSample) -> Matrix | None:
    if [name.upper() for name in grid.header[:6]] != _TRAW_COLUMNS:
        return None
    refuse_keys(source, "PLINK's .traw", ["feature_column", "ignore_columns", "orientation"])
    ignored = ignored_columns(grid, source)
    grid.header[_TRAW_COLUMNS.index("ALT")] = "other_allele"  # whatever is not counted, also if it is the reference
    samples = [column for column in range(6, len(grid.header)) if column not in ignored]
    ids = _sample_ids([grid.header[column] for column in samples], is_sample)
    annotations = [_TRAW_COLUMNS.index(name) for name in ("CHR", "POS", "COUNTED", "ALT")]
    matrix = features_in_rows(grid, grid.find(source.feature_column or "SNP"), annotations, samples, ids)
    matrix.notes.append(f"{grid.name}: values are copies of the COUNTED allele.")
    return replace(matrix, genotypes=True)


def _sample_ids(names: list[str], is_sample: IsSample) -> list[str]:
    """A name is the family's ID and the sample's, joined by an underscore that either may hold too."""
    parts = [name.split("_") for name in names]
    spellings = (
        ["_".join(words[1:]) for words in parts],
        ["_".join(words[len(words) // 2 :]) for words in parts],
        names,
    )
    return max(spellings, key=lambda ids: sum(map(is_sample, set(ids) - {""})))
