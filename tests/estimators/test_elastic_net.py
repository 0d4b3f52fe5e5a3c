from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survcore as sc

REFERENCE = Path(__file__).parents[2] / "validation/reference/risk"
DATA = pd.read_csv(REFERENCE / "data.csv")
GENES, OUTCOME = DATA.filter(regex=r"^g\d"), sc.Outcome(DATA.time, DATA.status, 0)
CASES = {
    "efron": {},
    "breslow": {"ties": "breslow"},
    "lasso": {"alpha": 1},
    "weights": {"weights": DATA.weight},
    "strata": {"strata": DATA.centre},
    "entry": {},
}


@pytest.mark.parametrize("case", CASES)
def test_coefficients_are_glmnets(case):
    expected = pd.read_csv(REFERENCE / "glmnet.csv", index_col=["case", "penalty"]).loc[case]
    outcome = sc.Outcome(DATA.time, DATA.status, 0, DATA.entry if case == "entry" else None)
    found = sc.elastic_net(outcome, GENES, cause=1, adjust=DATA[["age"]], penalties=expected.index, **CASES[case])
    np.testing.assert_allclose(found.reindex(columns=expected.columns, fill_value=0), expected, atol=2e-4)


@pytest.mark.parametrize("alpha", [0.5, 1])
def test_fine_grays_path_is_optimal_with_more_features_than_samples(alpha):
    random, size = np.random.default_rng(4), 80
    x = random.normal(size=(size, 300)) + random.normal(size=(size, 1))
    x[:, 7] = x[:, 0]
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    times = random.exponential(1 / np.array([np.full(size, 0.4), np.exp(x[:, 0]), np.full(size, 0.5)]))
    time, status = times.min(axis=0), times.argmin(axis=0)
    path = sc.elastic_net(sc.Outcome(time, status, 0), x, cause=1, model="fine_gray", alpha=alpha)
    assert len(path) == 100 and not path.iloc[0].any() and path.iloc[1].any()

    order = np.argsort(time)
    uncensored = np.append(1, np.cumprod(1 - (status[order] == 0) / np.arange(size, 0, -1)))[np.argsort(order)]
    cases = status == 1
    weights = np.where(time >= time[cases, None], 1, (status == 2) * uncensored[cases, None] / uncensored)
    for penalty, row in path.reindex(columns=[f"x{j + 1}" for j in range(300)], fill_value=0).iterrows():
        beta = row.to_numpy()
        sets = weights * np.exp(x @ beta)
        score = (cases - (sets / sets.sum(axis=1, keepdims=True)).sum(axis=0)) @ x / size
        slope = (score - penalty * (1 - alpha) * beta) / (penalty * alpha)
        assert np.where(beta == 0, np.abs(slope) - 1, np.abs(slope - np.sign(beta))).max() < 1e-3


def test_units_gaps_and_constants_change_nothing_else():
    gapped = GENES.assign(g1=GENES.g1.mask(DATA.index < 5))
    plain = sc.elastic_net(OUTCOME, gapped.fillna(gapped.mean()), cause=1, penalties=[0.05])
    moved = sc.elastic_net(OUTCOME, (1e6 * gapped + 1e9).assign(flat=0.1, empty=np.nan), cause=1, penalties=[0.05])
    pd.testing.assert_frame_equal(moved * 1e6, plain, rtol=1e-5)


def test_a_term_that_separates_is_held_at_firths_estimate():
    spared = pd.DataFrame({"spared": ((DATA.status != 1) & (DATA.index < 40)).astype(float)})
    path = sc.elastic_net(OUTCOME, GENES, cause=1, adjust=spared)
    np.testing.assert_allclose(path.spared, sc.cox(OUTCOME, spared, cause=1).beta[0])
    assert path.g1.iloc[-1] > 0
