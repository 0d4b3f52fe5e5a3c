"""Drive the block kernel over many features: in threads, and again with a safer method for the hard ones."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from survcore.engine import block
from survcore.engine.block import BlockPlan
from survcore.engine.fitting import fit_blocks
from survcore.engine.knots import with_knots
from survcore.engine.lanes import WIDTH, lane_array
from survcore.engine.loading import FeatureSource
from survcore.engine.newton import EXACT, FIRTH, QUICK
from survcore.engine.null_model import NullModel
from survcore.engine.risk_sets import Floats, Indices, Integers, RiskSets, indices
from survcore.engine.workspace import new_workspace

_CELLS_PER_TASK = 2**19


class Layout(NamedTuple):
    """How the rows of the risk sets read any features. See `FeatureSource`."""

    rows: Indices
    samples: Indices
    counted: Indices
    modifier: Floats


def layout_of(samples: Integers, modifier: Floats) -> Layout:
    """From the place among the features' samples of each row of the risk sets."""
    rows = np.argsort(samples, kind="stable")
    rising = samples[rows]
    counted = np.sort(rows[np.diff(rising, prepend=-1) > 0])
    return Layout(indices(rows), indices(rising), indices(counted), modifier)


def is_readable(values: NDArray) -> bool:
    """Whether `source_of` takes them as they are."""
    return values.dtype in (np.float32, np.float64) and values.flags.forc


def source_of(values: NDArray, features: Integers, layout: Layout) -> FeatureSource:
    """From samples by features by own columns."""
    sample, feature, column = (stride // values.itemsize for stride in values.strides)
    flat = values.ravel(order="K")
    doubles = flat if flat.dtype == np.float64 else np.zeros(0)
    singles = flat if flat.dtype == np.float32 else np.zeros(0, np.float32)
    return FeatureSource(
        doubles,
        singles,
        layout.rows,
        layout.samples,
        sample,
        feature,
        column,
        features,
        layout.counted,
        layout.modifier,
    )


def unfitted(plan: BlockPlan, count: int) -> Floats:
    """Results by field and feature, with every feature still to be fitted."""
    return np.full((block.CONTRASTS + 2 * len(plan.contrasts), count), float(block.NEEDS_QUICK))


def scan_features(
    sets: RiskSets,
    null: NullModel,
    plan: BlockPlan,
    fetch: Callable[[Integers], FeatureSource],
    threads: int,
    results: Floats,
) -> None:
    """Fill in the results of the features whose status is NEEDS_QUICK. `fetch` gives the values of those asked for."""
    _fit_waiting(sets, null, plan, fetch, threads, results)
    dependent = results[block.STATUS] == block.NEEDS_TILT
    if dependent.any():
        results[block.STATUS, dependent] = block.NEEDS_QUICK
        _fit_waiting(with_knots(sets), null, plan, fetch, threads, results)


def _fit_waiting(
    sets: RiskSets,
    null: NullModel,
    plan: BlockPlan,
    fetch: Callable[[Integers], FeatureSource],
    threads: int,
    results: Floats,
) -> None:
    own = plan.contrasts.shape[1]
    fields = len(results)
    local = threading.local()

    def fit(task: tuple[Integers, int]) -> None:
        features, method = task
        if not hasattr(local, "work"):
            local.work = new_workspace(sets, null.shared.shape[1], own)
        out = lane_array(-(-len(features) // WIDTH), fields)
        fit_blocks(sets, null, plan, fetch(features), method, local.work, out)
        found = out.floats.transpose(1, 0, 2).reshape(fields, -1)[:, : len(features)]
        if method == FIRTH:  # the score tests belong to the unpenalised fit
            for field in (block.SCORE, block.DEVIATE):
                found[field] = results[field, features]
        results[:, features] = found

    # Tasks depend on the data's size alone, so results are identical for any number of threads.
    size = WIDTH * max(_CELLS_PER_TASK // (WIDTH * len(sets.order)), 1)
    with ThreadPoolExecutor(threads) as pool:
        for method, waiting in ((QUICK, block.NEEDS_QUICK), (EXACT, block.NEEDS_EXACT), (FIRTH, block.NEEDS_FIRTH)):
            features = np.flatnonzero(results[block.STATUS] == waiting)
            tasks = [(features[start : start + size], method) for start in range(0, len(features), size)]
            list(pool.map(fit, tasks) if threads > 1 else map(fit, tasks))
