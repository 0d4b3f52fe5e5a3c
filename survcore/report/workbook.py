"""The tables behind the report, as one Excel workbook."""

from collections.abc import Mapping
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from survcore.results.pieces import read_pieces, smallest
from survcore.results.tables import count_rows, read_columns, read_table

# Writing takes about a second for 150,000 cells.
MOST_ROWS = 10_000
LONGEST_NAME = 31


def workbook(tables: Mapping[str, Path | str], title: str, stamp: str) -> bytes:
    """`tables` are named FOLDER/TABLE. Each has the file of its rows, or the reason why it gets no sheet."""
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # so that the same results give the same bytes
        bold = book.add_format({"bold": True, "bottom": 1})
        contents = book.add_worksheet("Contents")
        entries: list[tuple[str, str, str]] = []
        for table, source in tables.items():
            analysis, *_, name = table.split("/")
            if isinstance(source, str):
                entries.append(("", f"{table}.tsv", f"none: {source}"))
                continue
            frame, held = _rows(source)
            number = f"{len(book.worksheets())} "
            sheet = f"{number}{analysis[: max(LONGEST_NAME - len(number) - len(name) - 1, 3)]} {name}"[:LONGEST_NAME]
            _fill(book.add_worksheet(sheet), frame, bold)
            entries.append((sheet, f"{table}.tsv", held))
        _fill(contents, pd.DataFrame(entries, columns=["sheet", "file", "rows"]), bold)
        for row, text in enumerate([title, f"Settings hash {stamp}"], len(entries) + 2):
            contents.write_string(row, 0, text)
    return content.getvalue()


def _rows(path: Path) -> tuple[pd.DataFrame, str]:
    total = count_rows(path)
    if total <= MOST_ROWS:
        return read_table(path), f"all {total:,}"
    if "p" not in read_columns(path):
        rows = next(read_pieces([path]))[:MOST_ROWS]
        which = f"the first {MOST_ROWS:,}"
    else:
        rows = smallest(read_pieces([path]), "p", MOST_ROWS)
        which = f"the {MOST_ROWS:,} with the smallest p"
    return rows, f"{which}, of {total:,}; the file has them all"


def _fill(sheet: Any, frame: pd.DataFrame, bold: Any) -> None:
    """Text is written as text, so no name can become a formula, a link or a date."""
    for column, (name, values) in enumerate(frame.items()):
        sheet.write_string(0, column, str(name), bold)
        numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
        known = np.flatnonzero(values.notna())
        longest = 9
        for row, value in zip((known + 1).tolist(), values.iloc[known].tolist(), strict=True):
            if numeric and abs(value) < np.inf:
                sheet.write_number(row, column, value)
            elif str(value):
                text = str(value)
                # XlsxWriter copies text of this shape into the file as its own markup.
                sheet.write_string(row, column, f" {text}" if text.startswith("<r>") else text)
                longest = max(longest, len(text))
        sheet.set_column(column, column, min(max(longest, len(str(name)) + 2) + 2, 60))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), len(frame.columns) - 1)
