"""Cells as they are typed, and files as clinicians send them."""

import uuid
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata
from pydantic import ValidationError

from survcore.errors import InputError


def listed(values):
    return [None if pd.isna(value) else value for value in values]


def column_of(table, *cells, **keys):
    return table("id\tx\n" + "".join(f"p{at}\t{cell}\n" for at, cell in enumerate(cells)), **keys)


def test_missing_codes_and_recodes_hold_for_their_column_alone(table):
    rules = {"Nodes": {"missing": [98]}, "age": {"recode": {">89": 90.5, "": 0}}}
    read = table("id;nodes;age\na;098;98\nb;3;> 89\nc;98,0;61,5\nd;0;\n", columns=rules)
    assert listed(read.numbers("nodes")) == [None, 3, None, 0]
    assert listed(read.numbers("age")) == [98, 90.5, 61.5, 0]
    with pytest.raises(InputError, match=r"'>89' lies above a limit.*`recode` under `columns\.x`"):
        column_of(table, 50, 60, ">89").numbers("x")
    with pytest.raises(InputError, match="no column 'y'"):
        column_of(table, 1, columns={"y": {"missing": [1]}})


def test_one_unit_throughout_is_dropped(table):
    ages = [f"{age} years" for age in range(50, 70)]
    read = column_of(table, "1 year", "Unknown", "85+ years", *ages, columns={"x": {"recode": {"85+ years": 85}}})
    assert read.is_numeric("x") and read.unit("x") == "year"
    assert listed(read.numbers("x")) == [1, None, 85, *range(50, 70)]
    with pytest.raises(InputError, match=r"'85\+ years' is not a number"):
        column_of(table, *ages, "85+ years").numbers("x")
    for other in ("6 months", "6"):
        with pytest.raises(InputError, match="not a number"):
            column_of(table, *ages, other).numbers("x")


@pytest.mark.parametrize("cells", [("1a", "2a", "3a"), ("5 mg", "10 mg", "None"), ("1 Yes", "2 No", "1 Yes")])
def test_levels_are_not_taken_for_measurements(table, cells):
    assert not column_of(table, *cells).is_numeric("x")


@pytest.mark.parametrize(
    ("rule", "month", "year"),
    [
        ("first", "2008-02-01", "2008-01-01"),
        ("middle", "2008-02-15", "2008-07-01"),
        ("last", "2008-02-29", "2008-12-31"),
    ],
)
def test_partial_dates(table, rule, month, year):
    months = ["2008-02", "02/2008", "Feb 2008", "2008-02-UN", "00.02.2008", "UN-FEB-2008", "02/UN/2008", "FEB2008"]
    years = ["2008", "2008-UN-UN", "UN-UNK-2008"]
    read = column_of(table, *months, *years, "31/12/2008", partial_dates=rule)
    assert read.dates("x").astype(str).tolist() == [month] * len(months) + [year] * len(years) + ["2008-12-31"]
    assert "11 date(s)" in read.notes[0]
    with pytest.raises(InputError, match=r"line 2.*`partial_dates`"):
        column_of(table, "2008-02").dates("x")


BODY = "".join(f"p{at}\t{at + 50}\t{at * 30}\t{'MF'[at % 2]}\n" for at in range(9))


@pytest.mark.parametrize(
    ("top", "rows"),
    [
        ("barcode\tage_at_dx\tdays_to\tgender\nCDE_ID:2003301\tCDE_ID:2006657\tCDE_ID:\tCDE_ID:2200604\n", 9),
        ("\tyears\tdays\t\n", 9),
        ("q\trefused\trefused\t\n", 10),
        ("q\t>89\tpending\tM\n", 10),
        ("q\tunknown\tpending\t\n", 10),
    ],
)
def test_further_header_rows_are_skipped_but_no_person(table, top, rows):
    read = table("id\tage\tdays\tsex\n" + top + BODY)
    assert len(read) == rows and read.place(rows - 1).endswith(f"line {10 + top.count(chr(10))}")


def test_where_hides_what_the_other_rows_hold(table, matrix):
    text = "id,code,value,visit\nS1,OS,77,0\nS1,BOR,CR,1\nS2,os ,12,0\nS2,BOR,PD,\n"
    read = table(text, where="code == 'OS'")
    assert listed(read.numbers("value")) == [77, 12] and read.place(1, "value").endswith("line 4, column 'value'")
    long = matrix(text, where="visit == 0", sample_column="id", feature_column="visit", value_column="value")
    assert long.values["0"].to_dict() == {"S1": 77, "S2": 12} and "keeps 2 of its 4 rows" in long.notes
    wide = matrix("id,visit,a,b\nS1,first,1,2\nS1,last,3,4\nS2,last,5,6\n", where="visit == 'last'")
    assert wide.values.to_numpy().tolist() == [[3, 4], [5, 6]]
    for where, message in [("code == 'PFS'", "never has the value"), ("visit > 5", "no row"), ("cod == 1", "'code'")]:
        with pytest.raises(InputError, match=message):
            table(text, where=where)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_an_encoding_is_stated_and_never_guessed(table, save, encoding):
    path = save("id;Klinik\na;Zürich\nb;Orléans\n".encode(encoding))
    assert table(path, encoding=encoding).text("Klinik").tolist() == ["Zürich", "Orléans"]
    with pytest.raises(InputError, match="`encoding`"):
        table(path)
    with pytest.raises(ValidationError, match="no such encoding"):
        table(path, encoding="zip")


CLINIC = pd.DataFrame(
    {
        "id": [12345678901.0, 12345678902.0, 12345678903.0],
        "sex": [1.0, 2.0, 1.0],
        "age": [61.3, 999.0, np.nan],
        "seen": [date(2020, 1, 31), None, date(1955, 5, 5)],
    }
)
LABELS = {"sex": {1: "Male", 2: "Female"}, "age": {999: "Refused"}}


@pytest.mark.parametrize("name", ["a.dta", "a.sav", "a.xpt"])
def test_the_files_of_statistical_packages(table, tmp_path, name):
    path = tmp_path / name
    if name == "a.xpt":
        pyreadstat.write_xport(CLINIC, path)
    else:
        getattr(pyreadstat, f"write_{name[2:]}")(CLINIC, path, variable_value_labels=LABELS)
    read = table(path)
    assert read.ids("id")[0] == "12345678901"
    assert listed(read.dates("seen").dt.date) == [date(2020, 1, 31), None, date(1955, 5, 5)]
    assert listed(read.numbers("sex")) == [1, 2, 1]
    if name != "a.xpt":
        assert not read.is_numeric("sex") and list(read.categories("sex").categories) == ["Male", "Female"]
        assert listed(read.text("sex")) == ["Male", "Female", "Male"]
        assert listed(read.text("sex", ["1", "Female"])) == ["1", "Female", "1"]
        assert read.is_numeric("age") and listed(read.numbers("age")) == [61.3, None, None]
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        table(path)


def test_values_that_spss_declares_missing_are(table, tmp_path):
    pyreadstat.write_sav(CLINIC, tmp_path / "a.sav", missing_ranges={"age": [{"lo": 900, "hi": 999}]})
    assert listed(table(tmp_path / "a.sav").numbers("age")) == [61.3, None, None]


def test_r_data_frames(table, tmp_path):
    frame = pd.DataFrame({"grade": pd.Categorical(["3", "1", None], ["3", "1"]), "age": [1.5, np.nan, 3]})
    rdata.write_rda(tmp_path / "a.RData", {"clinic": frame, "other": frame, "note": "text"})
    with pytest.raises(InputError, match="`sheet`"):
        table(tmp_path / "a.RData")
    read = table(tmp_path / "a.RData", sheet="clinic")
    assert listed(read.numbers("age")) == [1.5, None, 3]
    assert not read.is_numeric("grade") and list(read.categories("grade").categories) == ["3", "1"]


def test_a_parquet_index_and_uuids_are_columns(table, tmp_path):
    pd.DataFrame({"x": [5.0, 6.0]}, pd.RangeIndex(101, 103, name="eid")).to_parquet(tmp_path / "a.parquet")
    assert table(tmp_path / "a.parquet").ids("eid").tolist() == ["101", "102"]
    keys = [uuid.UUID(int=7), uuid.UUID(int=2**127)]
    pq.write_table(pa.table({"id": pa.array([key.bytes for key in keys], pa.uuid())}), tmp_path / "b.parquet")
    assert table(tmp_path / "b.parquet").ids("id").tolist() == list(map(str, keys))
