"""Curves by something that happens during follow-up, which credit nobody with the time spent waiting for it.

Both begin at a landmark, among those who are event-free then. A landmark curve keeps each person in the group that
they were in at the landmark. Simon and Makuch's moves them when their group changes.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.comparisons import attempted
from survcore.estimators.counting_process import TimeVarying, stretched
from survcore.estimators.curve import Curve, just_after, with_horizons
from survcore.estimators.grouping import group_label
from survcore.estimators.incidence import checked_horizons
from survcore.estimators.outcome import Outcome
from survcore.estimators.rank_tests import logrank_of
from survcore.estimators.sample import Sample

CURVE_COLUMNS = [
    "method",
    "landmark",
    "group",
    "cause",
    "time",
    "cif",
    "se",
    "ci_low",
    "ci_high",
    "event_free",
    "at_risk",
    "note",
]
GROUP_COLUMNS = ["method", "landmark", "cause", "group", "n", "events", "statistic", "df", "p", "note"]


def landmark_curves(
    outcome: Outcome,
    onset: Any,
    landmarks: ArrayLike | None = None,
    *,
    horizons: ArrayLike = (),
    weights: Any = None,
    cluster: Any = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By an `onset`'s times, which are NaN for never: the curves, and each group's counts with the log-rank test.

    The `method` is `landmark`, for each of the landmarks, or `simon_makuch`, from the first. The default landmark is
    the median time of onset.
    """
    varying = TimeVarying.of(outcome, None, onset)
    if len(varying.names) != 1:
        raise InputError(f"onset has {len(varying.names)} columns. Give one, with a time for each sample.")
    rows = stretched(Sample.of(outcome, weights=weights, cluster=cluster, allow_gaps=True), varying)
    return curves_from_landmarks(rows, varying.names[0], landmarks, checked_horizons(horizons, outcome.time.max()))


def curves_from_landmarks(
    rows: Sample, variable: Hashable, landmarks: ArrayLike | None, horizons: Floats
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`variable` is a covariate of these stretches of follow-up."""
    groups = rows.covariates[variable].astype("category")
    rows = replace(rows, covariates=groups.to_frame("group"))
    times = np.unique(checked_horizons(usual_landmark(rows) if landmarks is None else landmarks, np.inf))
    curves = []
    counts = []
    for method, landmark, sample in _comparisons(rows, times):
        about = {"method": method, "landmark": landmark}
        outcome = sample.outcome
        groups = sample.covariates["group"]
        tests = {cause: attempted(partial(logrank_of, sample, cause)) for cause in outcome.causes}
        for code, level in enumerate(groups.cat.categories):
            part = sample.take(np.flatnonzero(groups.cat.codes == code))
            curve = Curve.of(part)
            table = _curve_from(curve, landmark, horizons)
            curves.append(table.assign(group=group_label(level), **about))
            for cause, test in tests.items():
                sizes = {"n": len(np.unique(part.subject)), "events": np.sum(part.outcome.codes == outcome.code(cause))}
                doubt = test.note or curve.withholding() or curve.thin_beginning()
                counts.append(
                    test._asdict() | about | sizes | {"cause": cause, "group": group_label(level), "note": doubt}
                )
    return pd.concat(curves, ignore_index=True)[CURVE_COLUMNS], pd.DataFrame(counts, columns=GROUP_COLUMNS)


def _curve_from(curve: Curve, landmark: float, horizons: Floats) -> pd.DataFrame:
    """Cause by cause: the curve at the landmark, and at its events and the later horizons."""
    opening = curve.at(np.array([landmark])).assign(at_risk=np.count_nonzero(curve.entries <= landmark))
    rest = curve.at(with_horizons(curve.counts.times, np.unique(horizons[horizons > landmark])))
    table = pd.concat([opening, rest])
    return table.sort_values("cause", key=lambda causes: causes.map(curve.causes.index), kind="stable")


def usual_landmark(rows: Sample) -> float:
    """The median time at which people first change group, to two digits."""
    assert rows.outcome.entry is not None
    changed = (np.diff(rows.subject) == 0) & (np.diff(rows.covariates["group"].cat.codes) != 0)
    firsts = pd.Series(rows.outcome.entry[1:][changed]).groupby(rows.subject[1:][changed]).min()
    if firsts.empty:
        return rows.outcome.first_entry
    rounded = float(f"{firsts.median():.2g}")
    return rounded if firsts.min() <= rounded <= firsts.max() else float(firsts.median())


def _comparisons(rows: Sample, landmarks: Floats) -> Iterator[tuple[str, float, Sample]]:
    """Each method and landmark, with the follow-up that it compares."""
    for landmark in landmarks:
        after = rows.take(np.flatnonzero(rows.outcome.time > just_after(landmark)))
        assert after.outcome.entry is not None
        present = after.outcome.entry <= just_after(landmark)
        if not present.any():
            raise InputError(f"Nobody is under observation just after the landmark {landmark:g}. Choose another.")
        after.outcome.entry = np.where(present, landmark, after.outcome.entry)
        if landmark == landmarks[0]:
            yield "simon_makuch", landmark, _with_groups(after, after.covariates["group"])
        then = after.covariates["group"][present].set_axis(after.subject[present])
        fixed = after.take(np.flatnonzero(np.isin(after.subject, then.index)))
        yield "landmark", landmark, _with_groups(fixed, then.loc[fixed.subject])


def _with_groups(sample: Sample, groups: pd.Series) -> Sample:
    covariates = pd.DataFrame({"group": groups.cat.remove_unused_categories().array}, sample.outcome.index)
    return replace(sample, covariates=covariates)
