"""Reading users' files: tables by column name, and matrices in blocks of features."""

from pathlib import Path

from survcore.readers.formats import format_of
from survcore.readers.matrix import Block, IsSample, Matrix
from survcore.readers.table import Table
from survcore.readers.vetting import vetted
from survcore.study.sources import MatrixSource, Source, TableSource

__all__ = ["Block", "Matrix", "Table", "open_matrix", "read_table", "source_files"]


def read_table(source: TableSource) -> Table:
    return Table(format_of(source).grid(), source)


def open_matrix(source: MatrixSource, is_sample: IsSample) -> Matrix:
    """`is_sample` recognises the study's sample IDs, which settles the matrix's orientation."""
    return vetted(format_of(source).matrix(source, is_sample), source, is_sample)


def source_files(source: Source) -> list[Path]:
    """Every file whose content decides what is read."""
    return format_of(source).files()
