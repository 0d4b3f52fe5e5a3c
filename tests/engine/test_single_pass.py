from types import SimpleNamespace

import numpy as np
import pytest

from survcore.engine.moments import Moments
from survcore.engine.projection import EVENTS
from survcore.engine.single_pass import SinglePass


@pytest.mark.parametrize(("features", "rows", "missing"), [(1, 7, 0), (6, 1024, 0.9), (9, 2061, 0.02)])
def test_its_products_are_those_of_matrices(features, rows, missing):
    random = np.random.default_rng(rows)
    raw = random.integers(0, 3, (features, rows)).astype(float)
    raw[random.random(raw.shape) < missing] = np.nan
    linear, square, gap = (random.standard_normal((count, rows), np.float32) for count in (7, 3, 5))
    found = SinglePass(SimpleNamespace(linear=linear, square=square, gap=gap)).products(Moments(raw, dosages=False))

    span = np.nanmax(raw, axis=1) - np.nanmin(raw, axis=1)
    values = np.nan_to_num((raw.T - np.nanmean(raw, axis=1)) / span)
    carriers = np.array([square[0], linear[EVENTS]]) @ (np.nanmin(raw, axis=1) < raw.T)
    expected = linear @ values, square @ values**2, square[1:2] @ values**3, gap @ np.isnan(raw.T), carriers
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
