"""Reading users' files: tables by column name, and matrices in blocks of features."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from survcore.errors import InputError
from survcore.readers.file_table import FileTable
from survcore.readers.formats import format_of
from survcore.readers.formats.base import Format
from survcore.readers.matrix import Block, IsSample, Matrix
from survcore.readers.table import Table
from survcore.readers.vetting import vetted
from survcore.study.sources import ColumnRule, MatrixSource, Source, TableSource

__all__ = ["Block", "Matrix", "Table", "open_matrix", "read_table", "source_files"]


def read_table(source: TableSource, shared_rules: Mapping[str, ColumnRule] | None = None) -> Table:
    """The rows that pass `where`. Of the `shared_rules`, those apply whose columns the file has."""
    table = FileTable(format_of(source).grid(), source, shared_rules)
    return table.take(np.flatnonzero(table.passing(source.where))) if source.where else table


def open_matrix(source: MatrixSource, is_sample: IsSample) -> Matrix:
    """`is_sample` recognises the study's sample IDs, which settles the matrix's orientation."""
    kind = format_of(source)
    if source.where and type(kind).matrix is not Format.matrix:
        raise InputError(f"`where` has no meaning for {source.path.name}, whose values stand in no table. Remove it.")
    return vetted(kind.matrix(source, is_sample), source, is_sample)


def source_files(source: Source) -> list[Path]:
    """Every file whose content decides what is read."""
    return format_of(source).files()
