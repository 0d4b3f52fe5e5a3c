import json

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

from survcore.errors import InputError
from survcore.estimators.design import Design, check_rank
from survcore.estimators.terms import spline_basis

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"age": RANDOM.normal(60, 9, 90), "grade": np.tile(["a", "b", "c"], 30), "dose": RANDOM.integers(0, 3, 90)}
)


def test_a_design_survives_json_and_keeps_what_it_learnt():
    options = {"per": {"age": "sd", "dose": "auto"}, "splines": ["age"], "reference": {"grade": "b"}}
    design = Design.of(FRAME, **options, interactions=[("grade", "dose")])
    assert design.names == ["age", "age'", "age''", "grade=a", "grade=c", "dose", "grade=a*dose", "grade=c*dose"]
    saved = Design.from_dict(json.loads(json.dumps(design.to_dict())))
    assert saved == design
    np.testing.assert_array_equal(saved.matrix(FRAME[:2]), design.matrix(FRAME)[:2])
    expected = [FRAME.age / FRAME.age.std(), FRAME.dose, FRAME.dose * (FRAME.grade == "c")]
    np.testing.assert_allclose(saved.matrix(FRAME)[:, [0, 5, 7]].T, expected)


def test_the_spline_is_natural_inside_its_knots_and_straight_beyond():
    knots = 1e6 + np.array([0, 1, 2.5, 7, 8])
    natural = CubicSpline(knots, spline_basis(knots, knots), bc_type="natural")
    inside, far = 1e6 + np.linspace(0, 8, 30), np.array([1.0, 1e7])
    np.testing.assert_allclose(spline_basis(inside, knots), natural(inside), atol=1e-8)
    line = natural(knots[-1]) + far[:, None] * natural(knots[-1], 1)
    np.testing.assert_allclose(spline_basis(knots[-1] + far, knots), line, rtol=1e-8)


def test_knots_stay_apart_where_most_values_are_equal():
    frame = pd.DataFrame({"nodes": np.r_[np.zeros(80), np.arange(1, 21)]})
    check_rank(frame, design=Design.of(frame, splines=["nodes"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per": {"grade": 2}}, "'grade' is a factor"),
        ({"per": {"age": -1}}, "positive number"),
        ({"per": {"size": 2}}, "'size' is not among"),
        ({"per": "sd"}, "Give a mapping"),
        ({"splines": ["dose"]}, "3 distinct values"),
        ({"splines": {"age": 2}}, "from 3 to 7"),
        ({"splines": {"age": [0, 50, 60]}}, "pass its range"),
        ({"reference": {"grade": "z"}}, "no sample has 'z'"),
        ({"reference": {"age": 1}}, "is a number"),
        ({"interactions": ["age", "grade"]}, "not a new pair"),
        ({"interactions": [("age", "grade"), ("grade", "age")]}, "not a new pair"),
    ],
)
def test_a_wrong_option_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        Design.of(FRAME, **options)


def test_an_empty_cell_of_an_interaction_is_named():
    frame = FRAME.assign(dose=FRAME.dose * (FRAME.grade != "c"))
    with pytest.raises(InputError, match=r"No sample has 'grade=c\*dose'"):
        check_rank(frame, design=Design.of(frame, interactions=[("grade", "dose")]))
