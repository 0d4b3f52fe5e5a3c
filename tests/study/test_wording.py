import pytest

from survcore.study.wording import spelling


@pytest.mark.parametrize(("one", "other"), [("New  York.", "ｎｅｗ york"), ("1.00", "1"), ("-2,0", "-2")])
def test_spellings_of_one_code_are_alike(one, other):
    assert spelling(one) == spelling(other)


@pytest.mark.parametrize(("one", "other"), [("1,000", "1"), ("10", "1"), ("007", "7"), (".", "")])
def test_other_codes_stay_apart(one, other):
    assert spelling(one) != spelling(other)
