import numpy as np
import pandas as pd
import pytest

import survcore as sc


def test_rounding_error_is_a_tie_at_any_scale():
    for unit in (1e-12, 1, 1e12):
        outcome = sc.Outcome(
            np.array([0.1 + 0.2, 0.3, 0.300001]) * unit, [1, 0, 1], censored=0, entry=[0, 0, 0.3 * unit]
        )
        assert outcome.time[0] == outcome.time[1] == outcome.entry[2] < outcome.time[2]


def test_start_delays_entry_and_takes_earlier_exits_out_of_risk():
    outcome = sc.Outcome([1, 2, 3, 5], ["a", "censored", "b", "a"], entry=[0, 0, 1, 4], start=2)
    assert outcome.at_risk.tolist() == [False, False, True, True]
    assert outcome.entry[2:].tolist() == [2, 4]
    assert (outcome.causes, outcome.codes.tolist()) == (("a", "b"), [1, 0, 2, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [0, 1]), "No status equals censored"),
        (([1, -2], [0, 1], 0), "negative.*the first is 1"),
        (([1, np.nan], [0, 1], 0), "not a finite number"),
        (([1, 2], [0, None], 0), "status is missing"),
        (([1, 2], [0, 1], 0, [0, 3]), "entry is after time"),
        (([1, 2], [0, 1, 1], 0), "one value for each sample"),
        ((pd.Series([1, 2]), pd.Series([0, 1], [1, 0]), 0), "different indexes"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(sc.InputError, match=message):
        sc.Outcome(*arguments)
