"""The language of `include`, `where` and `derive`, against SQLite and by hand."""

import math
import sqlite3
from contextlib import closing
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

from survcore.errors import InputError
from survcore.readers.expressions import rows_passing
from survcore.readers.expressions.columns import ExpressionColumns
from survcore.readers.expressions.evaluator import Evaluator
from survcore.readers.frame import FrameTable
from survcore.study.parser import parse
from tests.fuzzing import fuzz, mangled

ROWS = list(product([-1.0, 0.0, 2.5, None], [0.0, 2.5, 4.0, None], ["a", "b", None]))
GRID = FrameTable(pd.DataFrame(ROWS, columns=["x", "y", "site"]), "grid")
PEOPLE = pd.DataFrame(
    {
        "age": [30, 40, 59.5, 60, None],
        "born": ["1950-03-01", "1960-01-01", "1970-01-01", None, "1980-01-01"],
        "seen": pd.to_datetime(["1950-03-31", "1961-01-01", "1969-12-31", "2000-01-01", None]),
        "digits": [20200228, 20200301, 20200101, 20200101, 20200101],
        "quality": ["0.9", "0.2", "NA", "1", "0.85"],
        "type": ["coding", "Coding", "lnc", None, "lnc"],
    },
    list("abcde"),
)


def evaluated(text, table=None, **keys):
    evaluator = Evaluator(ExpressionColumns(table or FrameTable(PEOPLE, "people")), **keys)
    values = evaluator.values(parse(text), evaluator.all_rows)
    return [None if pd.isna(value) else value for value in pd.Series(values)], evaluator


def both(ours, sql, *parts):
    return st.tuples(*parts).map(
        lambda pairs: (ours.format(*(pair[0] for pair in pairs)), sql.format(*(pair[1] for pair in pairs)))
    )


LEAF = st.sampled_from([(text, text) for text in ("x", "y", "x", "y", "2.0", "0.5", "-1.0", "0.0")])
COLUMN = st.sampled_from([("x", "x"), ("y", "y")])
SIGN = st.sampled_from([(sign, sign) for sign in "+-*/"])
ORDER = st.sampled_from([(sign, sign) for sign in ("<", "<=", "==", "!=", ">", ">=")])


def numbers_from(number):
    simple = st.one_of(
        both("{} {} {}", "{} {} {}", COLUMN, ORDER, number),
        both("{} {} {}", "{} {} {}", number, ORDER, COLUMN),
        both("x * {} is missing", "(x * {}) is null", number),
        st.just(("site != 'a'", "site != 'a'")),
    )
    test = simple | both("{} and not {} or {}", "{} and not {} or {}", simple, simple, simple)
    return st.one_of(
        both("{} {} {}", "{} {} {}", number, SIGN, number),  # without brackets, so that precedence is tested
        both("{} {} ({})", "{} {} ({})", number, SIGN, number),
        both("-({})", "-({})", number),
        both("-({})^2", "-square({})", number),
        *(both(name + "({})", name + "({})", number) for name in ("log", "sqrt", "abs")),
        *(both(name + "({}, {})", name + "({}, {})", number, number) for name in ("min", "max", "coalesce")),
        both("({})", "(1.0 * ({}))", test),
        both("if({0}, {1}, {2})", "(case when {0} then {1} when not ({0}) then {2} end)", test, number, number),
    )


EXPRESSIONS = st.recursive(LEAF, numbers_from, max_leaves=8)


@fuzz(300, EXPRESSIONS)
def test_generated_expressions_agree_with_sqlite(spellings):
    """Where we record a fault, SQL has no value either."""
    ours, sql = spellings
    with closing(sqlite3.connect(":memory:")) as base:
        base.create_function("log", 1, lambda x: math.log(x) if x is not None and x > 0 else None)
        base.create_function("sqrt", 1, lambda x: math.sqrt(x) if x is not None and x >= 0 else None)
        base.create_function("square", 1, lambda x: None if x is None else x * x)
        base.execute("create table t (x, y, site)").executemany("insert into t values (?, ?, ?)", ROWS)
        expected = [value for (value,) in base.execute(f"select {sql} from t")]
    np.testing.assert_allclose(np.array(evaluated(ours, GRID)[0], float), np.array(expected, float), rtol=1e-12)


@fuzz(300, EXPRESSIONS.flatmap(lambda pair: mangled(pair[0], [*"()[]'`<=,.^-e9 ", "cut(", "missing", "site", "sd("])))
def test_a_malformed_expression_gets_its_place(text):
    try:
        parse(text)
    except InputError as error:
        assert "at character" in str(error)
        return
    try:
        assert len(evaluated(text, GRID)[0]) == len(ROWS)
    except InputError as error:
        assert error.problems


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 ^ 3 ** 2 - age * 0", [512] * 4 + [None]),
        ("age ^ 0", [1] * 4 + [None]),
        ("if(age < 40, 'young', age < 60, missing, 'old')", ["young", None, None, "old", None]),
        ("cut(age, [40, 60])", ["<40", "40 to <60", "40 to <60", ">=60", None]),
        ("cut(age, [median(age)], ['low', 'high'])", ["low", "low", "high", "high", None]),
        ("cut(age, [40, 60]) >= '40 to <60'", [0, 1, 1, 1, None]),
        ("quantile_cut(min(age, 40), 2)", ["Q1"] * 4 + [None]),
        ("quantile_cut(age, 4)", ["Q1", "Q2", "Q3", "Q4", None]),
        ("coalesce(age, mean(age))", [30, 40, 59.5, 60, 47.375]),
        ("seen - born", [30, 366, -1, None, None]),
        ("years(born, seen + 0.25)", [30.25 / 365.25, 366.25 / 365.25, -0.75 / 365.25, None, None]),
        ("year(min(seen, '1965-06-30'))", [1950, 1961, 1965, 1965, None]),
        ("date(digits) - '2020-02-28'", [0, 2, -58, -58, -58]),
        ("born == '1960-01-01'", [0, 1, 0, None, 0]),
        ("type == ''", [0, 0, 0, 1, 0]),
    ],
)
def test_by_hand(text, expected):
    assert evaluated(text)[0] == expected


def test_a_summary_is_learned_from_the_training_rows_and_then_kept():
    values, evaluator = evaluated("age - median(age)", training=np.array([True, True, False, False, True]))
    assert values[:4] == [-5, 5, 24.5, 25] and evaluator.constants == {"median(age)": 35}
    assert evaluated("age - median(age)", constants={"median(age)": 30})[0][:2] == [0, 10]


def test_annotations_in_text_are_filtered_as_what_they_spell():
    passing = rows_passing("quality > 0.8 and type == 'coding'", FrameTable(PEOPLE, "people"))
    assert passing.tolist() == [True, False, False, False, False]


@pytest.mark.parametrize("text", ["age > 40 and log(age - 40) > 0", "if(age > 40, log(age - 40), 0) > 0"])
def test_a_row_that_a_test_rules_out_is_no_fault(text):
    assert rows_passing(text, FrameTable(PEOPLE, "people")).tolist() == [False, False, True, True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log(age - 40) > 0", r"'a' \(and 1 more\): log\(age - 40\) \(at character 1\) is undefined for -10"),
        ("1 / (age - 60) > 0", "'d'.* is undefined for 1 and 0"),
        ("lgo(age) > 1", "character 1 is no function. Did you mean 'log'"),
        ("1 + log(age, 2) > 0", "character 5.* needs 1 argument"),
        ("if(age > 1, 2) > 0", "one for the rest"),
        ("cut(age, [60, 40]) == 'a'", "rising order"),
        ("cut(age, [60], ['a']) == 'a'", "2 different labels"),
        ("born > 2015-01-01", "a date in quotes"),
        ("digits - 1 > 0", r"Write date\(digits\)"),
        ("born + seen > 0", "a date can be taken"),
        ("type * 2 > 0", "'coding' is not a number"),
        ("age", "is not a test"),
        ("__import__('os')", "no function"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        rows_passing(text, FrameTable(PEOPLE, "people"))
