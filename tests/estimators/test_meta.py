import numpy as np
import pandas as pd
import pytest
from scipy import stats

import survcore as sc
from survcore.analyses.replication import rank_file
from survcore.estimators.meta import agreement


def scan(**estimates):
    table = pd.DataFrame(estimates, ["beta", "se"]).T.rename_axis("feature").reset_index()
    p = 2 * stats.norm.sf((table.beta / table.se).abs())
    return table.assign(model="cause_specific", cause="death", per="sd", q=p, neg_log10_p=-np.log10(p))


SCANS = {
    "first": scan(a=(1.0, 0.25), b=(0.9, 0.1), c=(0.1, 0.5), d=(1.0, 0.1)),
    "second": scan(b=(-0.5, 0.1), a=(2.0, 0.5), c=(np.nan, np.nan)),
    "third": scan(a=(0.0, 0.5)),
}


def test_a_meta_analysis_worked_by_hand():
    found = sc.meta_analysis(SCANS).set_index("feature")
    # Weights 16, 4 and 4: Q = 8, and tau^2 = (8 - 2) / (24 - 288 / 24).
    a = found.loc["a"]
    assert [a.beta, a.se, a.heterogeneity, a.tau2, a.i2] == pytest.approx([1, 24**-0.5, 8, 0.5, 0.75])
    assert a.heterogeneity_p == pytest.approx(np.exp(-4))
    se = np.sqrt((8 / 3) / 2 / (16 / 9 + 8 / 3))
    assert [a.beta_random, a.se_random, a.p_random] == pytest.approx([1, se, 2 * stats.t.sf(1 / se, 2)])
    assert found.signs.tolist() == ["++0", "+-?", "+??", "+??"]
    assert found.replicated.tolist() == [True, False, pd.NA, pd.NA]
    assert found.loc["d", ["beta", "cohorts"]].tolist() == [1, 1] and np.isnan(found.p_random["d"])
    summary = agreement(found.reset_index()).iloc[0]
    assert summary[["discoveries", "retested", "same_sign", "replicated", "sign_p"]].tolist() == [3, 2, 1, 1, 0.75]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (SCANS["first"], "same estimates"),
        (SCANS["third"].assign(per="unit"), "per unit"),
        (SCANS["third"].assign(cause="relapse"), "shares no"),
        (SCANS["third"].assign(interaction="sex"), "different terms"),
        (SCANS["third"].assign(link="area"), "`link` settings differ"),
        (pd.concat(SCANS["third"].assign(link=link) for link in ("value", "slope")), "single link"),
    ],
)
def test_scans_that_cannot_be_combined_are_refused(other, words):
    with pytest.raises(sc.InputError, match=words):
        sc.meta_analysis({"first": SCANS["first"], "other": other})


def test_the_ranked_list_is_signed_sorted_and_safe():
    table = scan(**{"down": (-3, 1), "=A1": (1, 1), "far": (5, 1), "failed": (np.nan, 1)})
    assert rank_file(table, "cause_specific", "death") == "far\t5\n'=A1\t1\ndown\t-3\n"
    assert sc.ranked_list(table.assign(neg_log10_p=1000.0))["far"] == pytest.approx(67.8, abs=0.1)
