"""The saddlepoint test of an interaction, where every feature has a real main effect."""

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from validation.interactions import null_rates


@pytest.mark.parametrize(
    ("design", "model", "kind", "effect"),
    [
        ("weights", "cause_specific", "8% carriers", 0.5),
        ("weights", "cause_specific", "normal", 1.0),
        ("weights", "fine_gray", "8% carriers", 0.5),
        ("clusters", "cause_specific", "skewed", 0.5),
        ("case-cohort", "cause_specific", "skewed", 0.5),
    ],
)
def test_a_main_effect_neither_makes_nor_hides_an_interaction(design, model, kind, effect):
    rates = null_rates(design, model, kind, effect, studies=16, count=200)
    assert 0.8 < rates["λ"] < 1.2
    assert 0.6 < rates["at 0.05"] < 1.3


def test_a_chance_main_effect_of_a_rare_feature_makes_no_interaction():
    """Some of these null features have few events among their carriers, and so look strongly protective."""
    rng = np.random.default_rng(2)
    size = 4000
    covariates = pd.DataFrame({"treated": rng.integers(0, 2, size), "age": rng.standard_normal(size)})
    event = rng.exponential(1 / (0.05 * np.exp(0.5 * covariates["age"])))
    death = rng.exponential(3, size)
    time = np.min([event, death, rng.uniform(0, 2, size)], axis=0)
    status = np.select([time == event, time == death], [1, 2], 0)
    subcohort = rng.random(size) < 0.1
    kept = subcohort | (status == 1)
    outcome = sc.Outcome(time[kept], status[kept], censored=0)
    carriers = (rng.random((kept.sum(), 1200)) < 0.02).astype(float)
    weights = sc.case_cohort(outcome, subcohort[kept], size)
    design = {"adjust": covariates[kept].reset_index(drop=True), "weights": weights}
    p = sc.scan(outcome, carriers, cause=1, interaction="treated", ph_test=False, **design)["p"].dropna()
    assert len(p) > 300 and p.min() > 0.01 / len(p)
