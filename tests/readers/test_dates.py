import pandas as pd
import pytest

from survcore.errors import InputError


@pytest.fixture
def dates(table):
    return lambda cells, **keys: table("id\tday\n" + "".join(f"p\t{c}\n" for c in cells), **keys).dates("day")


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["2020-02-01", "2021-12-31"], {}),
        (["20200201", "2021/12/31"], {}),
        (["01/02/2020", "31/12/2021"], {}),
        (["2/1/2020", "12/31/2021 12:00 AM"], {}),
        (["01.02.2020", "31.12.2021 00:00"], {}),
        (["1 Feb 2020", "December 31st, 2021"], {}),
        (["01FEB2020", "2021-Dec-31"], {}),
        (["2020-02-01T05:30:00+05:30", "2021-12-31 00:00:00Z"], {}),
        (["01/02/2020", "2021-12-31"], {"date_order": "dmy"}),
        (["1-Feb-20", "12/31/21"], {"latest_year": 2025}),
        (["43862", "44561"], {"date_origin": "1899-12-30"}),
    ],
)
def test_spellings_of_dates(dates, cells, keys):
    found = dates([*cells, "NA"], **keys)
    assert found.tolist() == [pd.Timestamp("2020-02-01"), pd.Timestamp("2021-12-31"), pd.NaT]


def test_a_two_digit_year_never_lies_after_the_latest(dates):
    assert dates(["1-Jan-25", "1-Jan-26"], latest_year=2025).dt.year.tolist() == [2025, 1926]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/03/2020", "01/02/2020"], r"line 3.*`date_order` to dmy \(2020-02-01\) or mdy \(2020-01-02\)"),
        (["31/12/2020", "12/31/2020"], "line 3.*not a date in the order dmy"),
        (["12/31/20"], "`latest_year`"),
        (["43862"], "`date_origin`"),
        (["2020-02-30"], "line 2.*not a date"),
        (["2020-02"], "partial_dates"),
        (["Feb 2020"], "partial_dates"),
        (["2020-02-01+05:00"], "not a date"),
        (["1 Feb 2020 13:00 am"], "not a date"),
        (["soon"], "not a date"),
    ],
)
def test_doubtful_dates_are_refused(dates, cells, message):
    with pytest.raises(InputError, match=message):
        dates(cells)
