"""The saddlepoint test of an interaction, where every feature has a real main effect."""

import pytest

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
