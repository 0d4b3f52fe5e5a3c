"""First guesses at why a table has several rows for a person: parameters, visits or coded records."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from survcore.readers import Table
from survcore.readers.expressions.columns import holds_dates

PERSON_NAME = re.compile(
    r"(?:.*[\W_])?(?:case|patient|subject|participant|person|record|sample)(?:s\.)?[\W_]?(?:submitter[\W_])?(?:id|barcode)?"
    r"|u?subjid|e?id|patid|f\.eid",
    re.IGNORECASE,
)
PARAMETER_NAME = re.compile(r"param(cd|eter)?|end_?point|outcome(_?(type|name))?", re.IGNORECASE)
VISIT_NAME = re.compile(
    r"visit|(follow.?up|fu).?(id|no|num|number|form)$|redcap_(event|repeat)|^follow_ups\.", re.IGNORECASE
)
_CODE_NAME = re.compile(r"icd|diag|code|^read|snomed|^oper|opcs|cause|(?<!type_)(?<!status_)concept_id", re.IGNORECASE)
_ICD_CODE = r"[A-Z]\d\d\.?\w{0,4}"
_VALUE_NAME = re.compile(r"(.*[\W_])?(value|result|npx|aval)(num|_as_number)?", re.IGNORECASE)
_KEY_NAME = re.compile(r"index|(^|[\W_])id$|key$", re.IGNORECASE)
_ENDING_NAME = re.compile(r"end|dis|stop", re.IGNORECASE)
_WIDEST_REGISTER = 10
MOST_COLUMNS = 100
MOST_CHOICES = 50


@dataclass(frozen=True)
class RecordLayout:
    id: str
    codes: list[str]  # the columns that may hold them, the likeliest first
    date: str | None
    dated_by: Path | None = None  # the table that holds the date, if another
    keys: tuple[str, ...] = ()  # the columns that the two share


def person_column(table: Table) -> str | None:
    names = (name for name in table.columns[:MOST_COLUMNS] if PERSON_NAME.fullmatch(name))
    return next((name for name in names if table.ids(name).notna().all()), None)


def differing(table: Table, id_column: str, columns: Sequence[str]) -> list[str]:
    """Those of the columns in which the rows of one ID disagree."""
    ids = table.ids(id_column)
    return [name for name in columns if table.has(name) and (table.text(name).groupby(ids).nunique() > 1).any()]


def choice_of_rows(table: Table, keys: Sequence[str]) -> tuple[str, list[str]] | None:
    """A column of few values, one of which picks one row for each key, and those values, the likeliest first."""
    rows = pd.DataFrame({name: table.ids(name) for name in keys})
    options = {}
    for name in (name for name in table.columns[:MOST_COLUMNS] if name not in keys):
        values = table.text(name)
        if 1 < values.nunique() <= MOST_CHOICES and not rows.assign(**{name: values}).duplicated().any():
            options[name] = values.value_counts(sort=False).sort_values(ascending=False, kind="stable").index.tolist()
    if not options:
        return None
    name = min(
        options, key=lambda name: (name.lower() != "paramcd", not PARAMETER_NAME.fullmatch(name), len(options[name]))
    )
    return name, sorted(options[name], key=lambda value: value.lower() != "os")


def date_columns(table: Table) -> list[str]:
    """A beginning before an end, and then the fullest first."""
    dated = [name for name in table.columns[:MOST_COLUMNS] if holds_dates(table, name)]
    return sorted(dated, key=lambda name: (bool(_ENDING_NAME.search(name)), -round(table.text(name).notna().mean(), 1)))


def record_layouts(tables: Mapping[Path, Table], clinical: Sequence[Path]) -> dict[Path, RecordLayout]:
    """The tables with a row for each code."""
    coded = {}
    for path, table in tables.items():
        person = person_column(table)
        codes = _code_columns(table, person) if person and len(table.columns) <= MOST_COLUMNS else []
        if not person or not codes:
            continue
        # With one code for each person it is a clinical table, unless it is a narrow one, such as a death register.
        if _mostly_differs(table, person, codes[0]) or (path not in clinical and _is_register(table, codes[0])):
            coded[path] = person, codes
    layouts = {}
    for path, (person, codes) in coded.items():
        own = date_columns(tables[path])
        if own:
            layouts[path] = RecordLayout(person, codes, own[0])
            continue
        partners = {other: _shared_keys(tables[path], table) for other, table in tables.items() if other not in coded}
        dated = [other for other, keys in partners.items() if keys and date_columns(tables[other])]
        if dated:
            # hesin_diag goes with hesin, and death_cause with death.
            best = max(dated, key=lambda other: (len(partners[other]), path.name.startswith(other.name.split(".")[0])))
            is_own = best not in clinical[:1]
            date = date_columns(tables[best])[0] if is_own else None
            layouts[path] = RecordLayout(person, codes, date, best if is_own else None, partners[best])
        elif _mostly_differs(tables[path], person, codes[0]):
            layouts[path] = RecordLayout(person, codes, None)
    return layouts


def _code_columns(table: Table, person: str) -> list[str]:
    if any(_VALUE_NAME.fullmatch(name) and table.is_numeric(name) for name in table.columns):
        return []  # a row for each test, with its result
    shares = {}
    for name in (name for name in table.columns if name != person):
        cells = table.text(name)
        is_icd = cells.count() and cells.dropna().str.fullmatch(_ICD_CODE).mean() > 0.8
        is_named = _CODE_NAME.search(name) and not holds_dates(table, name)
        if cells.nunique() > 2 and (is_named or (is_icd and not _KEY_NAME.search(name) and not cells.is_unique)):
            shares[name] = round(cells.notna().mean(), 1), bool(is_icd)
    return sorted(shares, key=shares.__getitem__, reverse=True)


def _is_register(table: Table, codes: str) -> bool:
    return len(table.columns) <= _WIDEST_REGISTER and bool(_CODE_NAME.search(codes.lower().replace("code", "")))


def _mostly_differs(table: Table, person: str, column: str) -> bool:
    rows = table.text(column).groupby(table.ids(person)).agg(["size", "nunique"])
    return bool((rows["nunique"][rows["size"] > 1] > 1).mean() > 0.5)


def _shared_keys(records: Table, other: Table) -> tuple[str, ...]:
    names = (name for name in records.columns if other.has(name))
    return tuple(name for name in names if PERSON_NAME.fullmatch(name) or _KEY_NAME.search(name))


def long_assay(table: Table, sample: str) -> tuple[str, str] | None:
    """The columns of names and of values, if a table has a row for each sample and feature."""
    others = [name for name in table.columns if name != sample]
    if len(others) > MOST_COLUMNS or table.ids(sample).is_unique:
        return None
    numeric = [name for name in others if table.is_numeric(name)]
    if not numeric or len(others) < 2:
        return None
    value = max(numeric, key=lambda name: (bool(_VALUE_NAME.fullmatch(name)), table.text(name).nunique()))
    pairs = {
        name: pd.DataFrame({"sample": table.ids(sample), "name": table.ids(name)}).duplicated().mean()
        for name in others
        if name != value and table.ids(name).nunique() <= len(table) / 2
    }
    feature = min(pairs, key=pairs.__getitem__, default=None)
    return (feature, value) if feature and pairs[feature] < 0.8 else None
