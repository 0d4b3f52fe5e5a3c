"""The data files of Stata, SPSS, SAS and R, through pyreadstat and rdata."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from survcore.errors import InputError
from survcore.readers import limits
from survcore.readers.cells import tidy_name
from survcore.readers.files import import_extra, reading, suffix
from survcore.readers.formats.base import Format
from survcore.readers.formats.parquet import ParquetGrid
from survcore.readers.grid import TEXT, CellGrid
from survcore.readers.unused_keys import LAYOUT_KEYS, TABLE_KEYS
from survcore.study.sources import Source
from survcore.study.wording import examples
from survcore.text import STR

Labels = Mapping[Any, str]  # by code
_KEYS = ("encoding", *LAYOUT_KEYS, *TABLE_KEYS)
_R_TIME_UNITS = {"secs": "s", "mins": "min", "hours": "h", "days": "D", "weeks": "W"}


class _LabelledGrid(ParquetGrid):
    """Typed columns pass through Parquet in memory, so that they are read by the same rules."""

    def __init__(self, source: Source, frame: pd.DataFrame, labels: Mapping[str, Labels]) -> None:
        arrays = [_array(frame.iloc[:, position]) for position in range(frame.shape[1])]
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table(arrays, list(map(str, frame))), sink, compression="none", use_dictionary=False)
        super().__init__(source, sink.getvalue())
        self._labels = {tidy_name(name): own for name, own in labels.items()}

    def labels(self, column: int) -> dict[str, str]:
        own = self._labels.get(self.header[column], {})
        return {_code(code): tidy_name(label) for code, label in own.items() if label.strip()}


def _array(values: pd.Series) -> pa.Array:
    """These programs hold IDs and codes as floating-point numbers, which would be written as 1e+10."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(STR)
    array = pa.array(values, from_pandas=True)
    if pa.types.is_floating(array.type):
        known = array.drop_null().to_numpy()
        if (np.abs(known) < 2**53).all() and (known % 1 == 0).all():
            return array.cast(pa.int64())
    return array


def _code(code: Any) -> str:
    """As the cell that holds it is written."""
    return tidy_name(code) if isinstance(code, str) else _array(pd.Series([code])).cast(TEXT)[0].as_py() or ""


class _ReadStat(Format):
    """Values that the file declares as missing, such as Stata's .a or SPSS's user-missing codes, are missing."""

    keys = _KEYS

    def options(self) -> dict[str, Any]:
        # iconv, unlike Python, does not know the spelling latin-1.
        return {"encoding": self.source.encoding and self.source.encoding.lower().replace("latin-", "latin")}

    def grid(self) -> CellGrid:
        pyreadstat = import_extra("pyreadstat", "statistical", self.path)
        kind = suffix(self.path) if suffix(self.path) in self.suffixes else self.suffixes[0]
        read = getattr(pyreadstat, {".zsav": "read_sav", ".xpt": "read_xport"}.get(kind, f"read_{kind[1:]}"))
        faults = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, ValueError)
        with reading(self.path, f"a {self.name} file", *faults), warnings.catch_warnings(action="ignore"):
            try:
                size = read(str(self.path), metadataonly=True, **self.options())[1]
                cells = (size.number_rows or 0) * size.number_columns
                limits.enforce(self.path.name, "cells in a table", cells, limits.TABLE_CELLS, "Keep those needed.")
                frame, about = read(str(self.path), **self.options())
            except pyreadstat.ReadstatError as error:
                if "encoding" not in str(error):
                    raise
                raise InputError(f"{self.path.name}: {error}. Set `encoding`, such as windows-1252.") from None
        single = [name for name, stored in about.readstat_variable_types.items() if stored == "float"]
        return _LabelledGrid(self.source, frame.astype(dict.fromkeys(single, np.float32)), self.labels(about))

    def labels(self, about: Any) -> Mapping[str, Labels]:
        return about.variable_value_labels


class Stata(_ReadStat):
    name = "stata"
    suffixes = (".dta",)


class Spss(_ReadStat):
    name = "spss"
    suffixes = (".sav", ".zsav")


class Sas(_ReadStat):
    name = "sas"
    suffixes = (".sas7bdat", ".xpt")

    def files(self) -> list[Path]:
        """SAS keeps value labels in a catalogue beside the data."""
        catalogues = (self.path.with_suffix(".sas7bcat"), self.path.with_name("formats.sas7bcat"))
        found = [path for path in catalogues if path.is_file()]
        return [self.path, *found[:1]]

    def labels(self, about: Any) -> Mapping[str, Labels]:
        pyreadstat = import_extra("pyreadstat", "statistical", self.path)
        _, *beside = self.files()
        if not beside:
            return {}
        (catalogue,) = beside
        with reading(catalogue, "a SAS catalogue", pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
            formats = pyreadstat.read_sas7bcat(str(catalogue), **self.options())[1].value_labels
        return {name: formats[used] for name, used in about.variable_to_label.items() if used in formats}


class R(Format):
    name = "r"
    suffixes = (".rds", ".rdata", ".rda")
    keys = ("sheet", *_KEYS)

    def grid(self) -> CellGrid:
        rdata = import_extra("rdata", "statistical", self.path)
        classes = {
            **rdata.conversion.DEFAULT_CLASS_MAP,
            "data.frame": _r_frame,
            "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D"),
            "POSIXct": _r_moments,
            "difftime": lambda values, about: pd.to_timedelta(_floats(values), _R_TIME_UNITS[about["units"][0]]),
            "haven_labelled": _r_labelled,
        }
        # The parser has no error class of its own, and warns of each class that it reads as a plainer one.
        with reading(self.path, "an R file", Exception), warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_data(self.path.read_bytes())
            encoding = self.source.encoding or "utf-8"
            objects = {
                name: rdata.conversion.convert(replace(parsed, object=each), classes, default_encoding=encoding)
                for name, each in _r_objects(parsed.object, self.path.stem)
                if any(key in ("row.names", "dim") for key, _ in _r_pairs(each.attributes))
            }
        frame = self._chosen(objects)
        limits.enforce(self.path.name, "cells in a table", frame.size, limits.TABLE_CELLS, "Keep those needed.")
        labels = dict(frame.attrs)
        for name, values in frame.select_dtypes("category").items():
            labels[name] = {str(level): str(level) for level in values.cat.categories}
        if not isinstance(frame.index, pd.RangeIndex):
            frame = frame.reset_index(names="", allow_duplicates=True)
        return _LabelledGrid(self.source, frame, labels)

    def _chosen(self, objects: Mapping[str, Any]) -> pd.DataFrame:
        tables = {str(name): each for name, each in objects.items() if getattr(each, "ndim", 0) == 2}
        names = [name for name in tables if self.source.sheet in (None, name)]
        if len(names) != 1:
            found = f"has the tables {examples(tables, 20)}. Choose one with `sheet`" if tables else "has no data frame"
            raise InputError(f"{self.path.name} {found}.")
        table = tables[names[0]]
        return table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table).__finalize__(table)


def _r_pairs(link: Any) -> Iterator[tuple[str, Any]]:
    """The names and members of one of R's linked lists."""
    while link is not None and link.info.type.name == "LIST":
        symbol = link.tag.referenced_object or link.tag
        yield symbol.value.value.decode(errors="replace"), link.value[0]
        link = link.value[1]


def _r_objects(top: Any, name: str) -> list[tuple[str, Any]]:
    """A workspace lists its objects, which may be functions or models. An .rds file holds one."""
    return list(_r_pairs(top)) or [(name, top)]


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values, float), np.nan)


def _r_moments(seconds: Any, about: Mapping[str, Any]) -> pd.DatetimeIndex:
    """As R shows them: midnight in the column's own zone is that day, and not the evening before."""
    zone = str(about.get("tzone", [""])[0]) or "UTC"
    return pd.to_datetime(_floats(seconds), unit="s", utc=True).tz_convert(zone).tz_localize(None)


def _r_vector(values: Any) -> pd.Series:
    if isinstance(values, np.ma.MaskedArray):
        return pd.Series(values.data).convert_dtypes().mask(np.ma.getmaskarray(values))
    return values if isinstance(values, pd.Series) else pd.Series(values)


def _r_labelled(codes: Any, about: Mapping[str, Any]) -> pd.Series:
    values = _r_vector(codes)
    absent = values.isin(list(about.get("na_values", [])))
    if "na_range" in about:
        absent |= values.between(*about["na_range"])
    labelled = values.mask(absent)
    labels = about.get("labels", ())
    if hasattr(labels, "to_series"):  # a named vector
        labelled.attrs["labels"] = {code: str(label) for label, code in labels.to_series().dropna().items()}
    return labelled


def _r_frame(columns: Mapping[str, Any], about: Mapping[str, Any]) -> pd.DataFrame:
    """Without columns that are lists or matrices. Its `attrs` are the value labels."""
    flat = {str(name): _r_vector(values) for name, values in columns.items() if getattr(values, "ndim", 0) == 1}
    frame = pd.DataFrame(flat)
    row_names = about["row.names"]
    if row_names.dtype.kind in "UO":
        frame.index = pd.Index(row_names)
    frame.attrs = {name: values.attrs["labels"] for name, values in flat.items() if values.attrs}
    return frame
