"""Tables are written in many ways, and must read back as they were or be refused."""

import csv
import io
from datetime import datetime

import numpy as np
from hypothesis import strategies as st

from tests.fuzzing import fuzz, mangled, or_refused

NOTES = st.text("ab1é ,;\t|\"'#\n\x1f", max_size=6).map("n{}x".format) | st.sampled_from(['"a" b', 'a "b"', "", "low"])
VALUES = st.none() | st.integers(-99, 999) | st.integers(-9999, 9999).map(lambda hundredths: hundredths / 100)
TITLES = st.sampled_from(
    ["Cohort", "Table 1: patients, by arm", "Exported on{}2024-01-01", "# made by hand, twice", '5" plates', "#a{}b"]
)


@st.composite
def saved_tables(draw):
    """The text, the columns that it holds, and whether it is so plain that it must not be refused."""
    height, separator = draw(st.integers(1, 7)), draw(st.sampled_from(",;\t| "))
    columns = {"id": [draw(st.sampled_from(["p{}", "00{}", "{}"])).format(row) for row in range(height)]}
    for name in draw(st.lists(st.sampled_from(["x", "y 2", "z", "note", "arm"]), min_size=1, unique=True)):
        columns[name] = draw(st.lists(NOTES if name in ("note", "arm") else VALUES, min_size=height, max_size=height))
    columns = {name: columns[name] for name in draw(st.permutations(list(columns)))}
    gap, mark = draw(st.sampled_from(["NA", "#N/A", "" if separator != " " else "."])), draw(st.sampled_from(".,"))
    rows = [
        [
            cell or gap if isinstance(cell, str) else gap if cell is None else str(cell).replace(".", mark)
            for cell in row
        ]
        for row in (columns, *zip(*columns.values(), strict=True))
    ]
    left, right = (draw(st.integers(0, 2)) * (separator != " ") for _ in "lr")
    rows = [[""] * left + row + [""] * right for row in rows]
    for _ in range(draw(st.integers(0, 2))):
        rows.insert(draw(st.integers(0, len(rows))), [""] * len(rows[0]) * draw(st.booleans()))
    text, end = io.StringIO(), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    titles = draw(st.lists(TITLES, max_size=2))
    text.write(draw(st.sampled_from(["", "\ufeff"])) + "".join(title.format(separator) + end for title in titles))
    quoting = csv.QUOTE_ALL if separator == " " or draw(st.booleans()) else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    plain = not titles and not {"note", "arm"} & set(columns) and mark == "."
    return text.getvalue().replace("\n", end), columns, plain


@fuzz(120, saved_tables())
def test_a_saved_table_reads_back(table, small_blocks, saved):
    text, columns, plain = saved
    with or_refused("data.txt", not plain):
        found = table(text)
        for name, cells in columns.items():
            if name in ("id", "note", "arm"):
                assert [cell.split() for cell in found.text(name).fillna("")] == [cell.split() for cell in cells]
            else:
                np.testing.assert_array_equal(found.numbers(name), np.array(cells, float))


def test_a_row_that_starts_like_a_comment_may_hold_a_cell_of_two_lines(table, small_blocks):
    found = table('# says;"who\nz;id;note;;\n1;p1;a;;\n#N/A;p2;"b\n;c";;\n3;p3;d;;\n')
    assert found.ids("id").tolist() == ["p1", "p2", "p3"]
    assert found.text("note")[1].split() == ["b", ";c"]


@fuzz(60, mangled('id,x,day,note\np1,1.5,2020-01-31,"a, b"\np2,,1 Feb 2020,c\np3,7,,"d ""e"""\n', '",;\t\n#\0 .-1é'))
def test_a_mangled_table_is_read_or_refused(table, text):
    with or_refused("data.txt"):
        found = table(text)
        for name in found.columns:
            for read in (found.text, found.numbers, found.dates):
                with or_refused("data.txt"):
                    assert len(read(name)) == len(found)


def column(cells, separator="\t"):
    return f"id{separator}x\n" + "".join(f"S{row}{separator}{cell}\n" for row, cell in enumerate(cells))


AMOUNTS = st.tuples(st.integers(-999, 999) | st.integers(-(10**7), 10**7), st.integers(0, 4))
MARKS = st.sampled_from([(".", ""), (".", ","), (".", " "), (".", "'"), (",", ""), (",", "."), (",", "\xa0")])


@fuzz(100, st.lists(AMOUNTS, min_size=1, max_size=6), MARKS, st.sampled_from("\t;"), st.booleans(), st.booleans())
def test_numbers_in_any_locale(table, matrix, small_blocks, amounts, marks, separator, declared, as_assay):
    values = [float(f"{whole}e-{places}") for whole, places in amounts]
    swap = str.maketrans({".": marks[0], ",": marks[1]})
    cells = [f"{value:,.{places}f}".translate(swap) for value, (_, places) in zip(values, amounts, strict=True)]
    text, keys = column(cells, separator), {"decimal": marks[0]} if declared else {}
    with or_refused("data.txt", not declared):
        found = (matrix(text, **keys).values["x"] if as_assay else table(text, **keys).numbers("x")).tolist()
        # Between tabs, 1.234 alone is also the clean spelling of another number.
        assert found == values or (separator == "\t" and not declared and found == list(map(float, cells)))


@fuzz(100, st.lists(st.sampled_from([*"0159..,,+-e '_x−", "000", "inf", "nan"]), min_size=1, max_size=6).map("".join))
def test_a_cell_means_the_same_whatever_stands_beside_it(table, cell):
    def read(neighbour):
        with or_refused("data.txt"):
            return repr(table(column([cell, "0.5", neighbour])).numbers("x").tolist()[0])

    found = read("1")
    assert found == read(" unknown")  # the second takes the column off the fast path
    if found not in (None, "nan"):
        assert found == repr(float(cell.translate(str.maketrans("−", "-", ", '"))))


DAYS = {
    "dmy": ["%d/%m/%Y", "%d.%m.%y", "%d-%b-%y", "%d%b%Y", "%d %B %Y"],
    "mdy": ["%m/%d/%Y", "%m-%d-%y", "%B %d, %Y", "%b %d %y"],
    "ymd": ["%Y-%m-%d", "%Y/%m/%d", "%y/%m/%d", "%Y-%b-%d", "%y-%b-%d"],
}
SPELLINGS = st.sampled_from([(order, day) for order, days in DAYS.items() for day in days])
MOMENTS = st.datetimes(datetime(1930, 1, 1), datetime(2029, 12, 31))
CLOCKS = st.sampled_from(["", " %H:%M", "T%H:%M:%S", " %I:%M:%S %p", " %H:%M:%S.%f"])


@fuzz(100, st.lists(MOMENTS, min_size=1, max_size=4), SPELLINGS, CLOCKS, st.booleans())
def test_dates_in_any_spelling(table, moments, spelling, clock, declared):
    order, day = spelling
    cells, declared = [moment.strftime(day + clock) for moment in moments], declared or day == "%y-%b-%d"
    with or_refused("data.txt", not declared):
        found = table(column(cells), latest_year=2029, date_order=order if declared else None).dates("x")
        expected = [datetime.strptime(m.strftime("%Y%m%d" + clock), "%Y%m%d" + clock) for m in moments]
        assert found.tolist() == expected
