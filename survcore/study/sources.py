"""Where a table or a matrix is, and the keys that settle what its file leaves ambiguous."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

import io
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from survcore.study.parser import Expression
from survcore.study.section import Many, Section, Text

Summary = Literal["min", "max", "first", "last", "mean", "sum", "count"]


def _known_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise ValueError("no such encoding. Usual ones are windows-1252, latin-1, utf-16 and gb18030") from None
    return name


class Source(Section):
    """Only `path` is needed for most files; a message asks for another key when the file is ambiguous."""

    path: Path = Field(description="The file, relative to the study file.")
    format: str | None = Field(None, description="The [format](formats.md), if the file's name does not show it.")
    sheet: str | None = Field(
        None, description="A workbook's sheet, by default the first with a table; or an R object."
    )
    encoding: Annotated[Text, AfterValidator(_known_encoding)] | None = Field(
        None, description="The encoding of the file's text, such as `windows-1252`, if it is not UTF-8."
    )
    separator: Literal["tab", "space", "\t", " ", ",", ";", "|"] | None = Field(
        None, description="What separates the fields of a text file."
    )
    header_line: int | None = Field(None, ge=1, le=1000, description="The line or sheet row of the column names.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark; the other then groups thousands.")
    missing: Many[str] = Field([], description="Words or numbers that mean missing, beside the usual spellings.")
    where: Expression | None = Field(None, description="The rows to read, such as `PARAMCD == 'OS'`.")


class ColumnRule(Section):
    """How one column's cells are read. A value matches in any case and spacing, and 98 matches 098."""

    missing: Many[str] = []
    """Values that mean missing in this column alone."""
    recode: dict[str, str | None] = {}
    """Values to replace, as in `{">89": 90}`. `""` is the empty cell."""


class TableSource(Source):
    """A table with named columns: clinical data, a sample map or repeated measurements."""

    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="How to read a date such as 01/02/2020.")
    latest_year: int | None = Field(
        None, ge=1900, le=2200, description="A two-digit year lies in the hundred years that end with this one."
    )
    date_origin: date | None = Field(None, description="Day zero of dates stored as numbers; Excel's is 1899-12-30.")
    partial_dates: Literal["first", "middle", "last"] | None = Field(
        None, description="The day to take when a date lacks its day or month. The middle is the 15th, or 1 July."
    )
    columns: dict[Text, ColumnRule] = Field({}, description="Missing codes and recodes, by column.")


class MatrixSource(Source):
    """One value for each sample and feature."""

    orientation: Literal["samples_in_rows", "features_in_rows"] | None = Field(
        None, description="Which way round the file is. By default, the way in which the sample IDs match."
    )
    sample_column: str | None = Field(None, description="The column of sample IDs, when samples are in rows.")
    feature_column: str | None = Field(None, description="The column of feature names, when features are in rows.")
    value_column: str | None = Field(None, description="The column of values, with a row per sample and feature.")
    measure: str | None = Field(None, description="A Firehose measure, an AnnData layer, or DS or GT of a VCF.")
    ignore_columns: Many[str] = Field([], description="Columns to leave unread.")
    annotation_columns: Many[str] = Field(
        [], description="Columns that describe features, beside those with usual names. They are shared with results."
    )
    qc_warnings: Literal["drop", "keep"] | None = Field(
        None, description="What to do with the values that an Olink export warns of. By default they are kept."
    )
