import numpy as np
import pytest

from survcore.estimators.curve import Curve
from survcore.estimators.grouping import quantile_codes
from survcore.estimators.level_curves import UNKNOWN, LevelCurves, Levels
from survcore.estimators.outcome import Outcome


def features(random, n):
    """Smooth, tied, mostly zero, 0/1, genotypes with a rare value, constant; each also with gaps."""
    values = np.array(
        [
            random.normal(size=n),
            random.integers(0, 5, n),
            random.poisson(0.4, n) * random.integers(1, 4, n),
            -random.poisson(0.3, n) * random.integers(1, 4, n),
            random.random(n) < 0.2,
            random.binomial(2, 0.15, n),
            np.ones(n),
        ],
        float,
    )
    return np.vstack([values, np.where(random.random(values.shape) < 0.2, np.nan, values)])


@pytest.mark.parametrize("n", [7, 30, 31, 200])
def test_levels_are_those_of_one_feature_at_a_time(n):
    for seed in range(20):
        values = features(np.random.default_rng(seed), n)
        levels = Levels.of(values)
        parts = levels.codes, levels.sizes, levels.highest, levels.cuts
        for row, codes, sizes, highest, cuts in zip(values, *parts, strict=True):
            known = ~np.isnan(row)
            distinct, own = np.unique(row[known], return_inverse=True)
            expected = own if len(distinct) <= 3 else quantile_codes(row[known], 3)
            assert np.unique(codes[known], return_inverse=True)[1].tolist() == expected.tolist()
            assert (codes[~known] == UNKNOWN).all()
            assert sizes.tolist() == np.bincount(codes[known], minlength=3).tolist()
            tops = highest[np.flatnonzero(sizes)][:-1]
            halfway = [(top + row[row > top].min()) / 2 for top in tops]
            assert cuts[np.flatnonzero(sizes)] == pytest.approx([*halfway, np.nan], nan_ok=True)
            assert all(highest[code] == row[codes == code].max() for code in np.flatnonzero(sizes))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("delayed", [False, True])
def test_curves_equal_those_of_each_level_alone(weighted, delayed):
    random, n = np.random.default_rng(3), 240
    time = np.ceil(random.exponential(8, n)) - (not delayed)  # ties, also with the times asked for and with zero
    entry = np.floor(time * random.uniform(-0.5, 1, n)).clip(0) if delayed else None
    outcome = Outcome(time, random.choice(["censored", "a", "b"], n), entry=entry)
    weights = random.uniform(0.5, 3, n) if weighted else None
    levels, times = Levels.of(features(random, n)), np.arange(0, 40.0, 2)
    cif, at_risk = LevelCurves(outcome, weights, times).by(levels)
    for feature, level in zip(*np.nonzero(levels.sizes), strict=True):
        rows = np.flatnonzero(levels.codes[feature] == level)
        curve = Curve(outcome.take(rows), weights[rows] if weighted else None)
        expected = curve.at(times)["cif"].to_numpy().reshape(2, -1)
        shown = ~np.isnan(cif[feature, level])
        followed = (time[rows] >= times[:, None]).sum(axis=1) >= min(10, 1 + len(rows) // 5)
        assert (shown == followed & (times < curve.withheld_from)).all()
        assert cif[feature, level][shown] == pytest.approx(np.nan_to_num(expected[shown]), abs=1e-12)
        assert at_risk[feature, level, 0] == np.count_nonzero(curve.entries <= 0)
        assert at_risk[feature, level, 1:].tolist() == curve.at_risk(times[1:]).tolist()
