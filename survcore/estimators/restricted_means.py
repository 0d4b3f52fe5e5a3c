"""Areas under the unadjusted curves: the time spent free of events, and the time lost to each cause."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survcore.arrays import Floats
from survcore.errors import InputError
from survcore.estimators.curve import Curve, just_after
from survcore.estimators.design import refuse_late_strata
from survcore.estimators.grouping import EVERYONE, FEWEST_EVENTS_COMPARED, group_label
from survcore.estimators.incidence import checked_horizons, samples_by_group
from survcore.estimators.jackknife import area_under
from survcore.estimators.levels import usual_reference
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample
from survcore.estimators.wald import normal_interval, two_sided

ESTIMATES = ["estimate", "se", "ci_low", "ci_high", "p"]
COLUMNS = ["measure", "group", "reference", "cause", "horizon", *ESTIMATES, "note"]
FEW_EVENTS = f"A difference has no interval where a group has had under {FEWEST_EVENTS_COMPARED} of its events."


class TimeLost(NamedTuple):
    """The time that one group loses by one horizon: to one cause or state, or to all."""

    value: float
    influence: Floats  # of each cluster, or else each sample, of the whole cohort
    events: int
    note: str


def restricted_means(
    outcome: Outcome,
    groups: Any = None,
    *,
    horizons: ArrayLike,
    reference: Hashable | None = None,
    weights: Any = None,
    cluster: Any = None,
) -> pd.DataFrame:
    """The `restricted_mean` event-free time and each cause's `time_lost`, for `all` and each group, by horizon.

    They add up to the time from the first entry to the horizon. The measures that end in `_difference` are against
    the `reference` group, by default the first. `se` is the infinitesimal jackknife, summed within clusters.
    """
    samples = samples_by_group(outcome, groups, weights, cluster)
    times = np.unique(checked_horizons(horizons, samples[EVERYONE].outcome.time.max()))
    curves = {label: Curve.of(part) for label, part in samples.items()}

    def lost(label: str, horizon: float) -> dict[Hashable, TimeLost]:
        return dict(_lost(curves[label], samples[label], horizon, samples[EVERYONE]))

    return area_table(lost, {label: part.outcome for label, part in samples.items()}, groups, reference, times)


def area_table(
    time_lost: Callable[[str, float], Mapping[Hashable, TimeLost]],
    outcomes: Mapping[str, Outcome],
    groups: Any,
    reference: Hashable | None,
    horizons: Floats,
) -> pd.DataFrame:
    """`time_lost` gives a group's by a horizon, to each cause. `outcomes` are the groups' first events."""
    begin = outcomes[EVERYONE].first_entry
    labels = [label for label in outcomes if label != EVERYONE]
    usual = labels[usual_reference(labels, groups)] if labels else None
    base = usual if reference is None else group_label(reference)
    if reference is not None and base not in labels:
        raise InputError(f"reference is {reference!r}. Choose one of the groups: {labels[:20]}.")
    late = _late_entry([outcomes[label] for label in labels if len(outcomes[label])])
    rows = []
    for horizon in horizons:
        lost = {label: _with_total(time_lost(label, horizon)) for label in outcomes}
        for label in outcomes:
            for cause, own in lost[label].items():
                about = {"group": label, "cause": cause, "horizon": horizon}
                if late and label != EVERYONE:
                    own = own._replace(value=np.nan, note=late)
                rows.append(about | _level(own, horizon - begin if cause is None else None))
                if base is not None and label not in (EVERYONE, base):
                    rows.append(about | {"reference": base} | _difference(own, lost[base][cause], free=cause is None))
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(["horizon", *ESTIMATES], float))
    table.loc[table["estimate"].isna(), ESTIMATES] = np.nan
    return table


def _with_total(each: Mapping[Hashable, TimeLost]) -> dict[Hashable | None, TimeLost]:
    """The time lost to any event comes first, under the key None."""
    values, influences, events, notes = zip(*each.values(), strict=True)
    return {None: TimeLost(sum(values), np.sum(influences, axis=0), sum(events), notes[0]), **each}


def _late_entry(groups: list[Outcome]) -> str:
    """Why the groups cannot be compared, if one of them enters after many of the events."""
    if not groups or groups[0].entry is None:
        return ""
    time, codes, entry = (np.concatenate([getattr(each, key) for each in groups]) for key in ("time", "codes", "entry"))
    together = Outcome(time, codes > 0, False, entry, causes=[True])
    group_numbers = np.repeat(np.arange(len(groups)), [len(each) for each in groups])
    try:
        refuse_late_strata(together, group_numbers, "groups")
    except InputError as error:
        return str(error)
    return ""


def _lost(curve: Curve, sample: Sample, horizon: float, everyone: Sample) -> Iterator[tuple[Hashable, TimeLost]]:
    notes, unknown = curve.notes(np.array([horizon]))
    rows = np.searchsorted(everyone.subject, sample.subject)
    ended = sample.outcome.time <= just_after(horizon)
    counts = np.bincount(sample.outcome.codes[ended], minlength=len(curve.causes) + 1)
    for column, cause in enumerate(curve.causes):
        area, influence = area_under(curve.counts, column, horizon)
        by_unit = everyone.independent(np.bincount(rows, influence, len(everyone.subject)).astype(float))
        by_unit = by_unit if curve.has_errors else by_unit * np.nan
        yield cause, TimeLost(np.nan if unknown[0] else area, by_unit, counts[column + 1], notes[0])


def _level(lost: TimeLost, span: float | None) -> dict[str, Any]:
    """The time lost or, given the `span` of follow-up, what is left of it. The interval is on the log of the loss."""
    se = np.linalg.norm(lost.influence)
    low, high = normal_interval(lost.value, se, logged=True)
    note = lost.note or ("" if lost.events else "Before the first such event, a time has no interval.")
    if span is None:
        return {"measure": "time_lost", "estimate": lost.value, "se": se, "ci_low": low, "ci_high": high, "note": note}
    limits = {"ci_low": np.maximum(span - high, 0), "ci_high": span - low}
    return {"measure": "restricted_mean", "estimate": span - lost.value, "se": se, **limits, "note": note}


def _difference(own: TimeLost, base: TimeLost, *, free: bool) -> dict[str, Any]:
    """In the time lost or, with `free`, in the time without events."""
    estimate = base.value - own.value if free else own.value - base.value
    se = np.linalg.norm(own.influence - base.influence)
    row = {"measure": "restricted_mean_difference" if free else "time_lost_difference", "estimate": estimate, "se": se}
    note = own.note or base.note
    if min(own.events, base.events) < FEWEST_EVENTS_COMPARED or not se:
        return row | {"note": note or FEW_EVENTS}
    low, high = normal_interval(estimate, se)
    return row | {"ci_low": low, "ci_high": high, "p": two_sided(estimate / se), "note": note}
