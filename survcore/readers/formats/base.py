"""What a file format provides."""

from pathlib import Path
from typing import ClassVar

from survcore.errors import InputError
from survcore.readers.files import suffix
from survcore.readers.grid import CellGrid
from survcore.readers.layouts.choice import matrix_of
from survcore.readers.matrix import IsSample, Matrix
from survcore.study.sources import MatrixSource, Source


class Format:
    """A format gives a grid, whose layout is then worked out, or it builds its matrix itself."""

    name: ClassVar[str]  # the value of `format`
    suffixes: ClassVar[tuple[str, ...]] = ()
    keys: ClassVar[tuple[str, ...]] = ()  # those that mean something here; the rest are refused

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.path

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return suffix(path) in cls.suffixes

    def files(self) -> list[Path]:
        return [self.path]

    def grid(self) -> CellGrid:
        raise InputError(f"{self.path.name} ({self.name}) holds an assay, not a table. Name it under `assays`.")

    def matrix(self, source: MatrixSource, is_sample: IsSample) -> Matrix:
        return matrix_of(self.grid(), source, is_sample)

    def read(self, source: MatrixSource, is_sample: IsSample) -> Matrix:
        if source.where and type(self).matrix is not Format.matrix:
            raise InputError(f"`where` has no meaning for {self.path.name}, whose values stand in no table. Remove it.")
        return self.matrix(source, is_sample)
