"""Delimited text, which covers CSV, TSV, R's write.table, cBioPortal and UCSC Xena."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice, repeat
from pathlib import Path

import pyarrow as pa

from survcore.errors import InputError
from survcore.readers.batches import Batch, Line, batched, unbatched
from survcore.readers.files import read_batches, read_lines, suffix
from survcore.readers.formats.base import Format
from survcore.readers.keys import DATE_KEYS, LAYOUT_KEYS, TEXT_KEYS
from survcore.readers.numbers import points_may_group
from survcore.readers.records import JOINT, RecordGrid
from survcore.study.sources import Source

_SEPARATORS = "\t;,| "  # of two that fit equally well, the first
_QUOTED_CELL = re.compile(rf'(?<![^{_SEPARATORS}\n])"(?:[^"]++|"")*+"')
_EXPORTS = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z"), "Unpack it, and name the file inside."),
    **dict.fromkeys((".rds", ".rdata", ".rda", ".sav", ".dta", ".sas7bdat"), "Export it as CSV or Parquet."),
    **dict.fromkeys((".ods", ".xlsb", ".numbers"), "Save it as .xlsx or CSV."),
    **dict.fromkeys((".pgen", ".bgen", ".bcf"), "Convert it to VCF or to PLINK's .bed."),
}


class Text(Format):
    name = "text"
    keys = (*TEXT_KEYS, *LAYOUT_KEYS, *DATE_KEYS)

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if advice := _EXPORTS.get(suffix(path)):
            raise InputError(f"{path.name} is in a format that is not read. {advice}")
        return True

    def grid(self) -> "TextGrid":
        named = {"tab": "\t", "space": " "}.get(self.source.separator or "", self.source.separator)
        return TextGrid(self.source, named or _find_separator(self.path))


class TextGrid(RecordGrid):
    row_word = "line"

    def __init__(
        self,
        source: Source,
        separator: str,
        lines: Callable[[Path], Iterator[Batch]] = read_batches,
        header_line: int | None = None,
    ) -> None:
        self._separator = separator
        super().__init__(source, lambda: _records(source.path, lines(source.path), separator), None, header_line)

    def usual_mark(self, cells: pa.Array) -> str | None:
        # Spreadsheets write semicolons where a point groups thousands.
        return None if self._separator == ";" or points_may_group(cells) else super().usual_mark(cells)


def _records(path: Path, batches: Iterator[Batch], separator: str) -> Iterator[Batch]:
    on_top = True
    for numbers, lines in batches:
        if (records := _all_at_once(lines, separator)) is None:
            # A quoted cell may run on into the next batch, so the rest goes line by line.
            yield from batched(_line_by_line(path, unbatched(chain([(numbers, lines)], batches)), separator, on_top))
            return
        on_top = on_top and all(map(_may_be_comment, lines))
        yield numbers, records


def _may_be_comment(line: str) -> bool:
    return not line or line[0] == "#"


def _all_at_once(lines: list[str], separator: str) -> list[str] | None:
    """None unless every quote can simply be dropped: it surrounds a whole cell, which needs none."""
    if separator == " ":
        return None
    if '"' in (text := "\n".join(["", *lines, ""])):
        parts, ends = text.split('"'), repeat((separator, "\n"))
        outside, inside = parts[::2], "".join(parts[1::2])
        if separator in inside or "\n" in inside:
            return None
        if not (all(map(str.endswith, outside, ends)) and all(map(str.startswith, outside, ends))):
            return None
        lines = "".join(parts).split("\n")[1:-1]
    return list(map(str.replace, lines, repeat(separator), repeat(JOINT)))


def _line_by_line(path: Path, lines: Iterator[Line], separator: str, on_top: bool) -> Iterator[Line]:
    """A comment `on_top` of the file may hold a stray quote. Further down, such a line is a row, as with #N/A."""
    for number, line in lines:
        on_top = on_top and _may_be_comment(line)
        if '"' not in line or (on_top and line.count('"') % 2):
            yield number, _plain(line, separator)
            continue
        if separator == " ":
            line = line.replace("\t", " ").strip()
        try:
            yield number, _unquoted(line, lines, separator)
        except csv.Error as error:
            raise InputError(
                f"{path.name}, line {number} has a quote that does not close where its cell ends ({error}). "
                'Remove the quote, or write it as "" within a quoted cell.'
            ) from None


def _unquoted(line: str, lines: Iterator[Line], separator: str) -> str:
    """Quotes mostly surround only a row's name, so the numbers after the last one skip the slow parser."""
    cut = line.find(separator, line.rfind('"')) if line.count('"') % 2 == 0 else -1
    quoted, rest = (line, "") if cut < 0 else (line[:cut], line[cut:])
    if '" ' in quoted and separator != " ":
        quoted = re.sub(f"({_QUOTED_CELL.pattern}) *", r"\1", quoted)
    following = (text + "\n" for _, text in lines) if cut < 0 else ()
    reader = csv.reader(chain([quoted + "\n"], following), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        if reader.line_num > 1 or line.count('"') % 2:
            raise
        # Quotes within a cell, as in: "triple negative" tumour. The line's other cells must still lose theirs.
        return JOINT.join(map(bare, _plain(line, separator).split(JOINT)))
    # Two stray quotes, such as ditto marks, enclose exactly one row's separators for each line between them.
    if reader.line_num > 1 and any(0 < cell.count(separator) == cell.count("\n") * (len(cells) - 1) for cell in cells):
        raise csv.Error("it would swallow the rows below")
    return JOINT.join([*cells, _plain(rest[1:], separator)] if rest else cells)


def bare(cell: str) -> str:
    """The cell without the quotes around it."""
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _plain(line: str, separator: str) -> str:
    return JOINT.join(line.split()) if separator == " " else line.replace(separator, JOINT)


def _find_separator(path: Path) -> str:
    """The one that splits most of the first lines into the same number of fields."""
    size, top = 0, []
    for line in islice((text for _, text in islice(read_lines(path), 2000) if text.strip() and text[0] != "#"), 60):
        top.append(line)
        size += len(line)
        if size > 2**22 and len(top) > 3:
            break
    lines = _QUOTED_CELL.sub("x", "\n".join(top)).split("\n")
    counts = {separator: [line.count(separator) for line in lines] for separator in _SEPARATORS}
    counts[" "] = [len(line.split()) - 1 if " " in line else 0 for line in lines]

    def fit(separator: str) -> float:
        tally = Counter(count for count in counts[separator] if count)
        # R's header is one field short.
        agreeing = max((often + min(tally[count - 1], 1) / 2 for count, often in tally.items()), default=0)
        # Tabs are rare within cells: even uneven ones are the separator.
        return tally.total() if separator == "\t" else agreeing

    return max(_SEPARATORS, key=fit)
