import pytest
from hypothesis import strategies as st

from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.selection import passing as passes
from survcore.errors import InputError
from tests.fuzzing import fuzz


@pytest.fixture
def passing(bench):
    bench.clinical(
        age=[40, 50, 60, None, 70, 45],
        er=["Positive", "positive", "Negative", "Negative", None, "Positive"],
        stage=["low", "mid", "high", "low", "mid", None],
        seen=[f"202{i}-01-01" for i in range(6)],
        **{"OS.time": range(6), "tumour site": "llrrlr"},
    )
    bench.samples["factors"] = {"stage": {"levels": ["low", "mid", "high"], "ordered": True}}
    table = SampleTable(bench.study().samples)
    return lambda text: "".join(table.ids[passes(text, table).fillna(False).to_numpy(bool)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age >= 50 and er == 'Positive'", "b"),
        ("45 <= AGE < 7e1", "bcf"),
        ("age != 50", "acef"),
        ("not age > 45", "af"),
        ("age > 55 or er = “negative”", "cde"),
        ("age < 45 | age > 45 & er != 'Positive'", "ac"),
        ("(age < 45 or age > 45) and er != 'Positive'", "c"),
        ("stage >= 'mid'", "bce"),
        ("stage not in ['low', 'high']", "be"),
        ("age in (40, 70)", "ae"),
        ("age is missing or stage is missing", "df"),
        ("er is not missing and `tumour site` == 'l'", "ab"),
        ("seen > '2023-01-01'", "ef"),
        ("OS.time < time and OS.time > -1", "abcdef"),
    ],
)
def test_filters(passing, text, expected):
    assert passing(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("er != 'Postive'", "Did you mean 'Positive'"),
        ("er == Positive", "put it in quotes"),
        ("agee > 1 and sitee == 'l'", "(?s)Did you mean 'age'.*'sitee'"),
        ("er > 'Negative'", "ordered: true"),
        ("age == 'old'", "holds numbers"),
        ("'tumour site' == 'l'", "backticks"),
        ("len(er) > 1", "character 1"),
        ("age % 1 > 2", "character 5"),
        pytest.param("(" * 5000, "nested more than 20", id="parentheses"),
        pytest.param("not " * 5000, "nested more than 20", id="negations"),
        pytest.param("x" * 100_001, "100,000 characters", id="length"),
    ],
)
def test_refusals(passing, text, message):
    with pytest.raises(InputError, match=message):
        passing(text)


OPERANDS = st.sampled_from(["age", "er", "stage", "seen", "id", "1", "'low'", "'2020-01-01'", "''", "true", "1e999"])
SIGNS = st.sampled_from(["==", "!=", "<", ">=", "in [", "]", "is missing", "and", "or not", "(", ")", ",", "'", "`"])


@fuzz(200, OPERANDS, st.lists(st.tuples(SIGNS, OPERANDS), min_size=1, max_size=3))
def test_any_filter_is_refused_or_disjoint_from_its_negation(passing, first, rest):
    text = " ".join([first, *(word for pair in rest for word in pair)])
    try:
        assert not set(passing(text)) & set(passing(f"not ({text})"))
    except InputError as error:
        assert error.problems
