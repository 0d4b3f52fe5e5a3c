"""Verdicts on who is in a cohort: whom it has lost, and who in it seems never to be at risk."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.variables import factor
from survcore.errors import InputError
from survcore.estimators.grouping import level_label
from survcore.estimators.jackknife import EventCounts, running_sum
from survcore.estimators.outcome import CENSORED
from survcore.study.endpoints import Endpoint
from survcore.study.expression import columns_of
from survcore.study.parser import parse
from survcore.study.samples import Samples
from survcore.study.wording import examples, spelling
from survcore.text import STR

LARGEST_SHARE_LOST = 0.1
# A difference in outcomes must pass both.
LEVEL = 0.01
LARGEST_RATIO = 1.25
EVENTS_AFTER_GAP = "Events after a gap"
FAILURES = (EVENTS_AFTER_GAP,)  # these bias every result, so that none can be used
_SEX = re.compile(r"(\w+\.)?(sex|gender)", re.IGNORECASE)


class Caution(NamedTuple):
    check: str
    message: str


class _Tally(NamedTuple):
    """How often some samples have one outcome, beside those analysed."""

    outcome: str
    observed: int
    expected: float  # their share of `total`, were they like the others
    total: int

    @property
    def p(self) -> float:
        share = min(self.expected / self.total, 1)
        return 2 * min(
            scipy.special.bdtr(self.observed, self.total, share),
            scipy.special.bdtrc(self.observed - 1, self.total, share),
        )

    @property
    def usual(self) -> float:
        """How many they would have at the rate of the others."""
        return self.expected * (self.total - self.observed) / (self.total - self.expected)


def cautions_table(cautions: list[Caution]) -> pd.DataFrame:
    rows = [(check, "fail" if check in FAILURES else "caution", message) for check, message in cautions]
    return pd.DataFrame(rows, columns=["check", "verdict", "message"], dtype=STR)


def many_lost(lost: Mapping[str, Mask], kept: Mask, covariates: list[str]) -> Iterator[Caution]:
    """`lost` has the samples that left for want of data, by reason."""
    counts = pd.Series({reason: mask.sum() for reason, mask in lost.items()}, dtype=int)
    total = counts.sum() + kept.sum()
    share = counts.sum() / total
    if share > LARGEST_SHARE_LOST:
        reasons = "; ".join(f"{reason}: {n:,}" for reason, n in counts.nlargest(3).items())
        others = "; and others" if len(counts) > 3 else ""
        message = (
            f"{counts.sum():,} of {total:,} samples ({share:.0%}) were left out for want of data ({reasons}{others}). "
            "The results hold for all of them only if these are like the rest."
        )
        if any(f"Missing {name}" in lost for name in covariates):
            message += " `missing_covariates: multiple` keeps those who lack a covariate."
        yield Caution("Samples lost", message)


def undated_events(count: int, endpoint: Endpoint) -> Caution:
    message = (
        f"{count:,} event(s) have no time in {endpoint.time[0]!r}, only that of a last visit, and were left out. "
        "So the risks are too low. The table of exclusions names them: fill in their times if you can."
    )
    return Caution("Events without a time", message)


def selective_losses(lost: Mapping[str, Mask], kept: Mask, follow_up: pd.DataFrame) -> Iterator[Caution]:
    """A caution for each reason whose samples have other outcomes than those analysed."""
    tallies = {reason: list(_tallies(mask, kept, follow_up)) for reason, mask in lost.items()}
    tests = sum(map(len, tallies.values()))
    for reason, own in tallies.items():
        clear = [each for each in own if each.p < LEVEL / tests and _far_apart(each.observed, each.usual)]
        if clear:
            worst = min(clear, key=lambda each: each.p)
            had = "were censored" if worst.outcome == CENSORED else f"had {worst.outcome}"
            message = (
                f'Of the {lost[reason].sum():,} samples left out as "{reason}", {worst.observed:,} {had}, where the '
                f"samples analysed suggest {worst.usual:,.0f}. So the risks here are not those of the whole cohort, "
                "and ratios may be biased."
            )
            if any(each.observed == 0 and each.outcome != CENSORED for each in clear):
                message += " If every case was taken on purpose, as in a case-cohort sample, declare the `design`."
            yield Caution("Selective losses", message)


def _far_apart(first: float, second: float) -> bool:
    return max(first, second) > LARGEST_RATIO * min(first, second)


def _tallies(lost: Mask, kept: Mask, follow_up: pd.DataFrame) -> Iterator[_Tally]:
    """As in a log-rank test of each cause or, where the lost have no time, by each outcome's share."""
    both = (lost & follow_up["status"].notna().to_numpy()) | kept
    frame = follow_up[both]
    members = lost[both]
    timed = not frame.isna().any(axis=None)
    if not members.any():
        return
    for outcome, total in frame["status"].value_counts().items():
        has_it = (frame["status"] == outcome).to_numpy()
        if timed and outcome == CENSORED:
            continue
        expected = expected_events(frame, has_it)[members].sum() if timed else total * members.mean()
        if 0 < expected < total:
            yield _Tally(str(outcome), int((has_it & members).sum()), expected, total)


def expected_events(frame: pd.DataFrame, event: Mask) -> np.ndarray:
    """The Nelson–Aalen hazard that each sample has been exposed to."""
    entry = frame["entry"].to_numpy() if "entry" in frame else np.full(len(frame), -np.inf)
    time = frame["time"].to_numpy()
    counts = EventCounts(entry.clip(max=time), time, (event & (entry < time)).astype(np.int64), np.ones(len(frame)), 1)
    hazard = running_sum(counts.hazards[:, 0])
    return hazard[counts.stop] - hazard[counts.first]


def filter_on_outcome(include: str | None, endpoint: Endpoint, samples: Samples, dropped: Mask) -> Iterator[Caution]:
    """`dropped` are the samples with an outcome that the filter leaves out."""
    outcome = set(map(spelling, endpoint.outcome_columns))
    read = samples.variables_behind(columns_of(parse(include)) if include else ())
    named = [name for name in read if spelling(name) in outcome]
    if named and dropped.any():
        message = (
            f"`include` reads {examples(dict.fromkeys(named))}, which is part of the outcome. Choosing samples by what "
            "happened later biases risks and ratios. For a landmark use the endpoint's `start`, and for another "
            "event a competing cause."
        )
        yield Caution("Filter on the outcome", message)


def _has_levels(values: pd.Series) -> bool:
    """Whether it is a factor, or a number with two values. The first rows rule out most numbers quickly."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return True
    return values.iloc[:100].nunique() <= 2 and values.nunique() == 2


def groups_without_events(
    table: SampleTable, variables: pd.DataFrame, follow_up: pd.DataFrame, cause: str
) -> Iterator[Caution]:
    """Among the levels of the analysis's `variables`, and of sex, which dilutes a risk even where no model has it."""
    event = (follow_up["status"] == cause).to_numpy()
    if not event.any():
        return
    shares = pd.Series(expected_events(follow_up, event) / event.sum(), follow_up.index)
    factors = {}
    for name in filter(_SEX.fullmatch, table.columns):
        with suppress(InputError):  # an analysis that uses it gives the reason
            factors[spelling(name)] = factor(table, name)
    factors |= {spelling(str(name)): values for name, values in variables.items() if _has_levels(values)}
    for values in factors.values():
        rows = pd.DataFrame({"share": shares, "events": event, "n": 1})
        levels = rows.groupby(values.reindex(follow_up.index), observed=True).sum()
        by_chance = (1 - levels["share"]) ** event.sum()
        empty = levels[(levels["events"] == 0) & (by_chance < LEVEL / max(len(levels), 1))]
        if len(empty):
            message = (
                f"None of the {empty['n'].sum():,} samples whose {values.name} is "
                f"{examples(map(level_label, empty.index))} had {cause}. If they cannot have it, they dilute every "
                "risk and flatter a model's discrimination: leave them out with `include`."
            )
            yield Caution("A group without events", message)
