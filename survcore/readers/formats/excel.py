"""Excel workbooks, through calamine."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from typing import Any

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import fold
from survcore.readers.files import import_extra, reading
from survcore.readers.formats.base import Format
from survcore.readers.grid import CellGrid
from survcore.readers.records import ListGrid, RecordGrid
from survcore.readers.unused_keys import LAYOUT_KEYS, TABLE_KEYS
from survcore.study.wording import examples

_CELL = re.compile(rb'c\s[^<>]*?\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>')  # one with content
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
_REMEDY = "Delete stray cells far from the table, or save the sheet as CSV."


class Excel(Format):
    name = "excel"
    suffixes = (".xlsx", ".xlsm", ".xls")
    keys = ("sheet", "header_line", "decimal", *LAYOUT_KEYS, *TABLE_KEYS)

    def grid(self) -> CellGrid:
        calamine = import_extra("python_calamine", "excel", self.path)
        with reading(self.path, "a workbook", calamine.CalamineError, *_ZIP_FAULTS):
            self._enforce_limits()
            with calamine.CalamineWorkbook.from_path(self.path) as book:
                if self.source.sheet is None:
                    visible = calamine.SheetVisibleEnum.Visible
                    return self._first_table(book, [s.name for s in book.sheets_metadata if s.visible == visible])
                for name in sorted(book.sheet_names, key=lambda name: name != self.source.sheet):
                    if fold(name) == fold(self.source.sheet):
                        return self._grid(name, _sheet(book, name))
                sheets = examples(book.sheet_names, 20)
        raise InputError(f"{self.path.name} has no `sheet` {self.source.sheet!r}. Its sheets are {sheets}.")

    def _first_table(self, book: Any, names: list[str]) -> CellGrid:
        if len(names) == 1:
            return self._grid(names[0], _sheet(book, names[0]))
        sheets = ((name, _sheet(book, name)) for name in names)
        tables = ((name, sheet) for name, sheet in sheets if sheet.width > 1 and sheet.height > 1)
        first = next((self._grid(name, sheet) for name, sheet in tables), None)
        if first is None:
            raise InputError(f"No sheet of {self.path.name} holds a table. Its sheets are {examples(names, 20)}.")
        for name, sheet in tables:
            header = None
            with suppress(InputError):  # a fault in a sheet that is not read
                header = self._grid(name, sheet).header
            if header == first.header:
                raise InputError(f"{first.name} and sheet {name!r} have the same columns. Choose one with `sheet`.")
        first.hint += f" To read another of the sheets {examples(names, 20)}, set `sheet`."
        first.notes.append(f"{first.name} was read, as the first of {len(names)} sheets to hold a table.")
        return first

    def _grid(self, name: str, sheet: Any) -> CellGrid:
        limits.enforce(self.path.name, "cells in a sheet", sheet.width * sheet.height, limits.SHEET_CELLS, _REMEDY)

        rows = (list(map(self._text, row)) for row in (_merged_downwards(sheet) if sheet.height else ()))
        grid = ListGrid(self.source, rows, f"{self.path.name}, sheet {name!r}")
        grid.notes += _merge_notes(grid, sheet)
        return grid

    def _text(self, value: object) -> str:
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", self.source.decimal or ".")
        if isinstance(value, bool):
            return str(value).upper()
        return str(value.date() if isinstance(value, datetime) and value.time() == time() else value)

    def _enforce_limits(self) -> None:
        """Calamine lays a sheet out in full, from its first cell to its furthest, so measure that first."""
        if not zipfile.is_zipfile(self.path):
            return  # the old format cannot pass 65,536 rows by 256 columns
        with zipfile.ZipFile(self.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.enforce(self.path.name, "bytes unpacked", size, limits.WORKBOOK_BYTES, "Save the sheet as CSV.")
            for member in archive.infolist():
                if "worksheets/" in member.filename:
                    with archive.open(member) as sheet:
                        limits.enforce(self.path.name, "cells in a sheet", _area(sheet), limits.SHEET_CELLS, _REMEDY)


def _sheet(book: Any, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=True)


def _merged_downwards(sheet: Any) -> Iterator[list[object]]:
    """The rows, each with the value of a cell that spans it. The file holds that value only in the top row."""
    starting = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if bottom > top and 0 <= left - sheet.start[1] < sheet.width:
            starting[top].append((left - sheet.start[1], bottom))  # rows come from the sheet's first filled column
    spanning: dict[int, tuple[int, object]] = {}  # by column: the last row, and the value
    for number, row in enumerate(sheet.iter_rows(preserve_errors=True)):
        spanning = {column: span for column, span in spanning.items() if span[0] >= number}
        # A row with nothing of its own only makes the one above taller.
        if spanning and any(cell != "" for cell in row):
            for column, (_, value) in spanning.items():
                row[column] = value
        spanning |= {column: (bottom, row[column]) for column, bottom in starting.get(number, ())}
        yield row


def _merge_notes(grid: RecordGrid, sheet: Any) -> Iterator[str]:
    """A value across several columns is a remark more often than it is the value of each."""
    below = [(first, last) for first, last in sheet.merged_cell_ranges if first[0] >= grid.header_number]
    tops = [first[0] + 1 for first, last in below if last[0] > first[0]]
    if tops:
        yield f"{grid.place(min(tops))}: {len(tops):,} cell(s) are merged over rows. Each row gets the cell's value."
    tops = [first[0] + 1 for first, last in below if last[1] > first[1]]
    if tops:
        yield (
            f"{grid.place(min(tops))}: {len(tops):,} cell(s) are merged over columns. "
            "The first column gets the cell's value, and it is missing in the others."
        )


def _area(sheet: Any) -> int:
    """The number of cells from A1 to the furthest filled row and column of a sheet's XML."""
    letters = {b""}
    height = 0
    tail = b""
    while piece := sheet.read(2**22):
        cells = _CELL.findall(tail + piece)
        if cells:
            columns, rows = zip(*cells, strict=True)
            letters.update(columns)
            height = max(height, *map(int, set(rows)))
        tail = piece[-200:]
    last = max(letters, key=lambda name: (len(name), name))
    width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(last)))
    return height * width
