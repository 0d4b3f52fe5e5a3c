"""Where a table or a matrix is, and the keys that settle what its file leaves ambiguous."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

import io
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from survcore.study.parser import Expression
from survcore.study.section import Many, StudySection, Text

Summary = Literal["min", "max", "first", "last", "mean", "sum", "count"]
_PATH = "The file, relative to the study file. An assay or its `panels` may have a pattern, or a list."


def known_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise ValueError("no such encoding. Usual ones are windows-1252, latin-1, utf-16 and gb18030") from None
    return name


class Source(StudySection):
    """Only `path` is needed for most files; a message asks for another key when the file is ambiguous."""

    path: Path = Field(description=_PATH)
    format: str | None = Field(None, description="The [format](files.md#formats), if the file's name does not show it.")
    sheet: str | None = Field(
        None, description="A workbook's sheet, by default the first with a table; or an R object."
    )
    encoding: Annotated[Text, AfterValidator(known_encoding)] | None = Field(
        None, description="The encoding of the file's text, such as `windows-1252`, if it is not UTF-8."
    )
    separator: Literal["tab", "space", "\t", " ", ",", ";", "|"] | None = Field(
        None, description="What separates the fields of a text file."
    )
    header_line: int | None = Field(None, ge=1, le=1000, description="The line or sheet row of the column names.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark; the other then groups thousands.")
    missing: Many[str] = Field([], description="Words or numbers that mean missing, beside the usual spellings.")
    below_limit: Literal["half", "limit", "missing"] | None = Field(
        None, description="What a value such as `<0.5` becomes: half its limit, the limit, or missing."
    )
    above_limit: Literal["limit", "missing"] | None = Field(None, description="What a value such as `>100` becomes.")
    where: Expression | None = Field(None, description="The rows to read, such as `PARAMCD == 'OS'`.")

    @property
    def holds_counts(self) -> bool:
        """Whether the study says so. Then 25.838 is as likely to be 25,838."""
        return False


class ColumnRule(StudySection):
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


class FileSet(Source):
    """One file, or several."""

    path: Annotated[Path, WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})] = Field(
        description=_PATH
    )
    # A list's later entries are files in their own right, so that whatever moves or hashes files meets them too.
    further_paths: SkipJsonSchema[list["FileSet"]] = []

    @model_validator(mode="before")
    @classmethod
    def _split_list(cls, given: Any) -> Any:
        paths = given.get("path") if isinstance(given, dict) else None
        if isinstance(paths, list) and paths:
            return given | {"path": paths[0], "further_paths": [{"path": path} for path in paths[1:]]}
        return given

    @property
    def paths(self) -> list[Path]:
        return [self.path, *(further.path for further in self.further_paths)]

    def move_to(self, paths: list[Path]) -> None:
        self.path = paths[0]
        self.further_paths = [FileSet.model_validate({"path": path}) for path in paths[1:]]

    def for_file(self, path: Path) -> Self:
        return self.model_copy(update={"path": path, "further_paths": []})


class ProfiledSamples(TableSource):
    """Who was sequenced: a list of IDs, a cBioPortal case list or panel matrix, or a table."""

    id: Text | None = Field(None, description="The column of IDs, in a table.")
    panel: Text | None = Field(
        None, description="The column of each sample's panel. Without one, it was not sequenced."
    )


def as_file(given: Any) -> Any:
    """A path stands for a file's section."""
    return {"path": given} if isinstance(given, str | Path | list) else given


def _all_or_file(given: Any) -> Any:
    """Validated here, so that a fault is not also reported for not being `all`."""
    if isinstance(given, str) and given.strip().lower() == "all":
        return "all"
    return given if given is None else ProfiledSamples.model_validate(as_file(given))


class MatrixSource(FileSet):
    """One value for each sample and feature."""

    orientation: Literal["samples_in_rows", "features_in_rows"] | None = Field(
        None, description="Which way round the file is. By default, the way in which the sample IDs match."
    )
    sample_column: str | None = Field(None, description="The column of sample IDs, when samples are in rows.")
    feature_column: str | None = Field(None, description="The column of feature names, when features are in rows.")
    value_column: str | None = Field(None, description="The column of values, in a long table or a file of one sample.")
    measure: str | None = Field(
        None, description="A measure of Firehose or MaxQuant, an AnnData layer, or DS or GT of a VCF."
    )
    ignore_columns: Many[str] = Field([], description="Columns to leave unread.")
    annotation_columns: Many[str] = Field(
        [], description="Columns that describe features, beside those with usual names. They are shared with results."
    )
    qc_warnings: Literal["drop", "keep"] | None = Field(
        None, description="What to do with the values that Olink or SomaScan warn of. By default they are kept."
    )
    differing_features: Literal["drop", "keep"] | None = Field(
        None, description="What to do with features that only some samples' files list. By default, files must agree."
    )
    batch: Text | None = Field(None, description="The column of each sample's batch, in this file or in `samples`.")
    variant_classes: Many[Text] = Field(
        [], description="The classes that count in a mutation list, or `all`. By default, those that change a protein."
    )
    profiled: Annotated[Literal["all"] | ProfiledSamples | None, BeforeValidator(_all_or_file)] = Field(
        None, description="For a mutation list, who was sequenced: every sample, or those in a file."
    )
    panels: Annotated[FileSet | None, BeforeValidator(as_file)] = Field(
        None, description="For a mutation list, the [genes that were sequenced](files.md#mutation-lists)."
    )
