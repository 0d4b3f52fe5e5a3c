"""Incidence by level of each feature that the report can open."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.analyses.at_risk import numbers_at_risk
from survcore.analyses.round_steps import round_step
from survcore.analyses.scan.ranking import named_features
from survcore.analyses.scan.residuals import THIRDS
from survcore.analyses.scan.tables import LEVEL_INCIDENCE
from survcore.analyses.task import Task
from survcore.estimators.curve import Curve
from survcore.estimators.grouping import EVERYONE
from survcore.estimators.level_curves import LevelCurves, Levels
from survcore.results.pieces import Pieces, smallest
from survcore.significance import FALSE_DISCOVERY_RATE
from survcore.study.analyses import Scan
from survcore.text import STR

# The most are about what the page has room for.
MOST_FEATURES = 10_000
STRONGEST = 100
# Samples times features: of a scan that is drawn whole, of the significant features, of a reading, and of a pass.
WHOLE = 2**25
SIGNIFICANT = 2**28
READ = 2**23
COMPUTED = 2**17
CELLS_OF_CURVES = 8000  # a feature's rows take as much memory as so many values
FEWEST_TIMES = 20
MOST_TIMES = 30


def level_incidence(task: Task[Scan], features: Collection[str] | None = None) -> Pieces:
    outcome = task.sample.outcome
    yield pd.DataFrame(columns=LEVEL_INCIDENCE.columns.split())
    # A marker's first value can postdate time zero, so curves by it would count time that had to be survived.
    if task.cohort.visits is not None or outcome.withheld or outcome.gaps is not None or not outcome.codes.any():
        return
    source = task.feature_source
    times = _times(task)
    rows = source.find(_chosen(task) if features is None else list(features))
    names = source.names_of(np.unique(rows))  # in the order in which they are stored
    per_reading = max(READ // (len(outcome) + CELLS_OF_CURVES), 1)
    for start in range(0, len(names), per_reading):
        values = task.features(names[start : start + per_reading].tolist())
        if not values.empty:
            yield _table(task, values.iloc[task.sample.subject], times)


def _chosen(task: Task[Scan]) -> list[str]:
    """Every tested feature or, of a large scan, the strongest, the significant and the named."""
    samples = len(task.cohort.outcome)
    pieces = task.pieces("associations", ["feature", "p", "q"])
    tests = smallest((rows.dropna(subset="p") for rows in pieces), "p", MOST_FEATURES * len(task.models_and_causes))
    chosen = tests["feature"].drop_duplicates().tolist()
    if len(task.feature_source.rows) > min(MOST_FEATURES, WHOLE // samples):
        significant = tests.loc[tests["q"] < FALSE_DISCOVERY_RATE, "feature"].drop_duplicates().tolist()
        chosen = [*chosen[:STRONGEST], *significant[: min(MOST_FEATURES, SIGNIFICANT // samples)]]
    return [*chosen, *named_features(task)]


def _times(task: Task[Scan]) -> NDArray[np.float64]:
    """Round times, with those at which the figures give the numbers at risk. None is a person's time of an event."""
    ticks = numbers_at_risk({EVERYONE: Curve.of(task.sample)}, task.endpoint)["time"].to_numpy()
    begin = ticks[0]
    end = ticks[-1]
    span = end - begin
    step = round_step(span / MOST_TIMES if span > 0 else 1.0)
    if span / step < FEWEST_TIMES:
        step /= 2
    multiples = step * np.arange(begin // step, end // step + 2)
    times = np.concatenate([ticks, task.endpoint.horizons, multiples]).round(12)
    return np.r_[begin, np.unique(times[(times > begin.round(12)) & (times <= end.round(12))])]


def _table(task: Task[Scan], values: pd.DataFrame, times: NDArray[np.float64]) -> pd.DataFrame:
    outcome = task.sample.outcome
    matrix = values.to_numpy(float).T
    estimator = LevelCurves(outcome, task.sample.weights, times)
    labels: list[list[str]] = []
    cuts = []
    curves = []
    counts = []
    for part in np.array_split(matrix, min(len(matrix), 1 + matrix.size // COMPUTED)):
        levels = Levels.of(np.ascontiguousarray(part))
        cif, at_risk = estimator.by(levels)
        curves.append(cif)
        counts.append(at_risk)
        labels += map(_labels, levels.sizes, levels.highest, levels.are_values)
        cuts.append(np.where(levels.are_values[:, None], np.nan, levels.cuts))
    cif = np.concatenate(curves)
    feature, level, cause, time = np.nonzero(~np.isnan(cif))
    return pd.DataFrame(
        {
            "feature": pd.array(values.columns, STR).take(feature),
            "group": pd.array(np.ravel(labels), STR).take(feature * cif.shape[1] + level),
            "up_to": np.concatenate(cuts)[feature, level],
            "cause": pd.array(list(map(str, outcome.causes)), STR).take(cause),
            "time": times[time],
            "cif": cif[feature, level, cause, time].round(5),
            "at_risk": np.concatenate(counts)[feature, level, time],
        }
    )


def _labels(sizes: NDArray[np.intp], highest: NDArray[np.float64], are_values: bool) -> list[str]:
    """One feature's. An empty level has none."""
    if are_values:
        return [f"{value:g}" if size else "" for size, value in zip(sizes, highest, strict=True)]
    thirds = iter(THIRDS[int(np.count_nonzero(sizes))])
    return [next(thirds) if size else "" for size in sizes]
