"""Refuse gaps in the outcome that would take nearly all the samples of one kind, such as every survivor."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.errors import InputError
from survcore.estimators.outcome import CENSORED
from survcore.study.endpoints import Endpoint
from survcore.study.wording import examples

FEWEST_LOST = 5
LARGE_SHARE = 0.1  # of all samples
LEAST_KEPT = 0.2  # the share of an outcome's samples that stay, over the share of the others that do
BIASED = "Leaving them out would bias every result."


def refuse_lost_outcome(table: SampleTable, endpoint: Endpoint, status: pd.Series, timeless: Mask, rows: Mask) -> None:
    """Among `rows`, which lack the samples whose status is declared to be unknown."""
    unknown = status.isna().to_numpy()
    lost = rows & (unknown | timeless)
    if lost.sum() < FEWEST_LOST:
        return
    _refuse_empty_status(table, endpoint, status, rows & unknown & ~timeless, rows)
    for label, members in _outcomes(table, endpoint, status, rows):
        own = lost[rows & members]
        others = lost[rows & ~members]
        if own.sum() < FEWEST_LOST or not len(others) or 1 - own.mean() > LEAST_KEPT * (1 - others.mean()):
            continue
        if others.all():  # nobody is left, which has its own message
            continue
        if (timeless & members & rows).sum() >= own.sum() / 2:
            lacking = f"no usable time in {examples(endpoint.time_columns)}"
            remedy = _time_remedy(endpoint)
        else:
            lacking = f"a gap in {examples(endpoint.status_columns)} that hides their outcome"
            remedy = _status_remedy(endpoint)
        raise InputError(
            f"{own.sum():,} of the {len(own):,} samples {label} have {lacking}, against {others.sum():,} of the "
            f"{len(others):,} others. {BIASED} {remedy}"
        )


def _outcomes(table: SampleTable, endpoint: Endpoint, status: pd.Series, rows: Mask) -> Iterator[tuple[str, Mask]]:
    """Each common value of a status column, which may be all that is known of an outcome, and then each outcome."""
    for column in endpoint.status_columns:
        values = table.text(column)
        counts = values[rows].value_counts()
        for value in counts.index[counts >= LARGE_SHARE * rows.sum()]:
            yield f"whose {column} is {value!r}", (values == value).to_numpy()
    for name in (CENSORED, *endpoint.cause_names):
        yield "that are censored" if name == CENSORED else f"with {name}", (status == name).to_numpy()


def _refuse_empty_status(table: SampleTable, endpoint: Endpoint, status: pd.Series, gaps: Mask, rows: Mask) -> None:
    """Many have a time but no status, and hardly anyone is censored: a cause of death is empty for the living."""
    censored = np.count_nonzero(rows & (status == CENSORED).to_numpy())
    events = np.count_nonzero(rows & status.notna().to_numpy()) - censored
    many = gaps.sum() >= max(FEWEST_LOST, LARGE_SHARE * rows.sum())
    if many and (censored <= LEAST_KEPT * gaps.sum() or not events):
        empty = [name for name in endpoint.status_columns if table.text(name)[gaps].isna().any()]
        raise InputError(
            f"{gaps.sum():,} samples have a time but a gap in {examples(empty)}, while {censored:,} are censored and "
            f"{events:,} have an event, so the gap seems to stand for an outcome. {BIASED} {_status_remedy(endpoint)}"
        )


def _time_remedy(endpoint: Endpoint) -> str:
    if endpoint.first_of:
        return "Name the column with the end of follow-up in time, or fill in the times."
    return (
        "If their time is in another column, list both, as in time: [days_to_death, days_to_last_follow_up]. "
        "If not, fill it in."
    )


def _status_remedy(endpoint: Endpoint) -> str:
    if endpoint.first_of:
        return "Fill in the gaps, or remove a cause's status if its time is filled in only where it happened."
    code = ", ".join(["VALUE"] * (len(endpoint.status) - 1) + ["null"])
    return f"Declare what the gap means by adding [{code}] to censored, to a cause, or to unknown."
