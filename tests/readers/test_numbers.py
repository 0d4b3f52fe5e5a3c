import numpy as np
import pytest

from survcore.errors import InputError


def column(cells, separator="\t"):
    return f"id{separator}x\n" + "".join(f"S{i}{separator}{cell}\n" for i, cell in enumerate(cells))


@pytest.fixture(params=["table", "matrix"])
def read(request, table, matrix):
    if request.param == "table":
        return lambda text, **keys: table(text, **keys).numbers("x")
    return lambda text, **keys: matrix(text, **keys).values["x"]


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        (["1.234", "2.345"], {}, [1.234, 2.345]),
        (["1,234", "0,5", "1,5E-3"], {}, [1.234, 0.5, 0.0015]),
        (["1,234.5", "2,000", "3"], {}, [1234.5, 2000, 3]),
        (["1.234,5", "2.000"], {}, [1234.5, 2000]),
        (["1\xa0234,5", "2 000"], {}, [1234.5, 2000]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["1,234", "5"], {"decimal": ","}, [1.234, 5]),
        (["−1.5", " +2 ", "１．２"], {}, [-1.5, 2, 1.2]),
        (["-100.0", "-Inf", "nd", "N/A", "1"], {"missing": [-100, "-inf", "ND"]}, [np.nan] * 4 + [1]),
    ],
)
def test_spellings_of_numbers(read, cells, keys, expected):
    np.testing.assert_array_equal(read(column(cells), **keys), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (column(["5", "1,234"]), "line 3.*thousands mark. Set `decimal`"),
        (column(["1,234", "2,345"]), "line 2.*thousands mark. Set `decimal`"),
        (column(["5", "1.234"], ";"), "line 3.*thousands mark. Set `decimal`"),
        (column(["950", "1.234", "12", "12.345", "7", "2.001"]), "line 3.*thousands mark. Set `decimal`"),
        (column(["12,5", "1.234"]), "line 3.*thousands mark. Set `decimal`"),
        (column(["1.5", "2.5", "3,5"]), "line 4.*another decimal mark"),
        (column(["1", "-Inf"]), "line 3.*not a finite number"),
        (column(["1", "1e999"]), "line 3.*not a finite number"),
        (column(["1", "<0.1"]), "line 3.*'<0.1' lies below a limit"),
        (column(["1", "10²"]), "line 3.*not a number"),
        (column(["1", "#3"]), "line 3.*not a number"),
    ],
)
def test_doubtful_numbers_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_other_columns_settle_the_decimal_mark_but_never_prove_thousands(table):
    found = table("id;a;b;c\np;1,234;0,5;1.234\n")
    assert found.numbers("a").tolist() == [1.234]
    with pytest.raises(InputError, match="`decimal`"):
        found.numbers("c")


def test_the_decimal_mark_may_first_show_in_a_late_block(matrix, small_blocks):
    assert matrix(column(["1"] * 400 + ["2,5"])).values["x"].sum() == 402.5


@pytest.mark.parametrize(
    ("rule", "expected"), [("half", [0.25, 0.1]), ("limit", [0.5, 0.2]), ("missing", [np.nan] * 2)]
)
@pytest.mark.parametrize("mark", ".,")
def test_a_value_below_a_limit(table, matrix, rule, expected, mark):
    text = "id;x\nS1;<0.5\nS2;≤ 0.2\nS3;3\nS4;>100\n".replace(".", mark)
    for found in (matrix, table):
        read = found(text, below_limit=rule, above_limit="limit")
        np.testing.assert_array_equal(read.values["x"] if found is matrix else read.numbers("x"), [*expected, 3, 100])


@pytest.mark.parametrize(
    ("cell", "keys", "message"),
    [
        ("<0.5", {}, r"line 3, column 'x': '<0.5' lies below a limit. Set `below_limit` to half .* drops the lowest"),
        (">9", {"below_limit": "half"}, "Set `above_limit` to limit"),
        ("<LOD", {"below_limit": "half"}, "does not state, so `below_limit` can only be missing"),
        ("<-1", {"below_limit": "half"}, "Set `below_limit` to limit"),
    ],
)
def test_a_limit_that_cannot_be_used_is_refused(matrix, cell, keys, message):
    with pytest.raises(InputError, match=message):
        matrix(f"id,x\nS1,1.5\nS2,{cell}\n", **keys)
