"""Reading users' files: tables by column name, and matrices in blocks of features."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from survcore.readers.file_table import FileTable
from survcore.readers.formats import format_of, with_companions
from survcore.readers.matrix import Block, IsSample, Matrix
from survcore.readers.matrix_checks import vetted
from survcore.readers.parts import read_parts
from survcore.readers.paths import has_many_files
from survcore.readers.table import Table
from survcore.study.patterns import is_pattern, matching_files
from survcore.study.sources import ColumnRule, FileSet, MatrixSource, Source, TableSource

__all__ = ["Block", "Matrix", "Table", "open_matrix", "read_table", "source_files"]


def read_table(source: TableSource, shared_rules: Mapping[str, ColumnRule] | None = None) -> Table:
    """The rows that pass `where`. Of the `shared_rules`, those apply whose columns the file has."""
    table = FileTable(format_of(source).grid(), source, shared_rules)
    return table.take(np.flatnonzero(table.passing(source.where))) if source.where else table


def open_matrix(source: MatrixSource, is_sample: IsSample) -> Matrix:
    """`is_sample` recognises the study's sample IDs, which settles the matrix's orientation."""
    matrix = read_parts(source, is_sample) if has_many_files(source) else format_of(source).read(source, is_sample)
    return vetted(matrix, source, is_sample)


def source_files(source: Source) -> list[Path]:
    """Every file whose content decides what is read for the source's own `path`."""
    if isinstance(source, FileSet) and is_pattern(source.path):
        found = (with_companions(source.for_file(path)) for path in matching_files(source.path))
        return list(dict.fromkeys(file for files in found for file in files))
    return format_of(source).files()
