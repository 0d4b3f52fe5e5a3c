"""Finds baseline variables that seem to say what happened later: whoever has one had to live until then."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.clock import later
from survcore.cohort.endpoints.follow_up import FollowUp
from survcore.cohort.inputs import Inputs
from survcore.cohort.quality.cautions import Caution
from survcore.errors import InputError
from survcore.study.expression import columns_of
from survcore.study.parser import parse
from survcore.study.wording import spelling

FEWEST_LATER = 5
LEAST_SHARE_LATER = 0.25  # of a level's samples, with a time inside their follow-up
LEAST_AGREEMENT = 0.95
MOST_UNRELATED = 20  # columns that are read although their name is unlike the variable's; a biobank has thousands
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_TIME = re.compile(r"time|date|days?|weeks?|months?|years?")
_SHORT_FOR_TIME = {"t", "tt", "d", "dt", "dy", "mo", "mos", "yr", "yrs", "when"}
_LENGTH = re.compile(r"pack|dur|since|before|birth|\bage\b|\bper\b")  # such as the years that someone has smoked
_FILLERS = {"to", "of", "at", "had", "has", "is", "ever", "any", "status", "stat", "s", "flag", "fl", "ind", "yn"}


def immortal_time(inputs: Inputs, variables: pd.DataFrame, kept: Mask) -> Iterator[Caution]:
    """`variables` are the kept samples' values, all taken as known from the start."""
    table = inputs.table
    own = set(map(spelling, table.settings.variables_behind(inputs.endpoint.own_columns)))
    timed = dict.fromkeys([*table.settings.onsets.values(), *filter(_names_a_time, table.columns)])
    columns = [name for name in timed if spelling(name) not in own]
    for label, values in variables.items():
        name = str(label).partition("=")[0]
        found = _dated(inputs, name, values, kept, columns, MOST_UNRELATED) if values.nunique() == 2 else None
        if found:
            column, seen = found
            remedy = f"declare it in samples.onsets, as {{{name}: {column}}}"
            yield Caution(
                "Immortal time", f"{seen}, so it will seem protective even if it does nothing. If so, {remedy}."
            )
    filtered = columns_of(parse(inputs.analysis.include)) if inputs.analysis.include else ()
    everyone = pd.Series(True, variables.index)
    for name in (name for name in dict.fromkeys(filtered) if not _names_a_time(name)):
        found = _dated(inputs, name, everyone, kept, columns, 0)
        if found:
            column, seen = found
            remedy = f"make {column!r} the endpoint's `entry`"
            yield Caution("Immortal time", f"{seen}, so choosing them by it makes risks too low. If so, {remedy}.")


def _dated(
    inputs: Inputs, name: str, values: pd.Series, kept: Mask, columns: list[str], unrelated: int
) -> tuple[str, str] | None:
    """The column that dates a variable, and a sentence on it. The first `unrelated` need no name like its own."""
    settings = inputs.table.settings
    behind = [settings.column_of(each) for each in settings.variables_behind([name])]
    for place, column in enumerate(columns):
        related = any(_share_a_stem(each, column) for each in behind)
        if not related and place >= unrelated:
            continue
        count = _later_count(inputs.table, column, inputs.follow_up, values, kept, related)
        if count:
            return column, (
                f"{name!r} looks like something that happened during follow-up: {column!r} dates it after the start "
                f"for {count:,} samples. They had to stay event-free until then"
            )
    return None


def _later_count(
    table: SampleTable, column: str, follow_up: FollowUp, values: pd.Series, kept: Mask, related: bool
) -> int:
    """How many samples of one level this column dates within follow-up. 0 if it is not that level's own time."""
    with suppress(InputError):  # it holds no times
        times = follow_up.clock.read(table, column)[kept]
        frame = follow_up.frame[kept]
        begins = frame["entry"].to_numpy() if "entry" in frame else 0.0
        exits = frame["time"].to_numpy()
        inside = later(times, begins) & later(exits, times)
        for level in values.dropna().unique():
            member = (values == level).to_numpy()
            filled_alike = np.mean(member == ~np.isnan(times)) >= LEAST_AGREEMENT
            # A column that is filled in for everyone gives the others their exit.
            dated = later(times, begins) & ~later(times, exits) if filled_alike else inside
            count = int((dated & member).sum())
            only_theirs = count >= LEAST_AGREEMENT * dated.sum()
            enough = count >= max(FEWEST_LATER, LEAST_SHARE_LATER * member.sum())
            if only_theirs and enough and (related or filled_alike):
                return count
    return 0


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def _names_a_time(column: str) -> bool:
    words = _words(column)
    text = " ".join(words)
    return bool(_TIME.search(text) or _SHORT_FOR_TIME.intersection(words)) and not _LENGTH.search(text)


def _stem(name: str) -> str:
    return _TIME.sub("", "".join(word for word in _words(name) if word not in _FILLERS | _SHORT_FOR_TIME))


def _share_a_stem(first: str, second: str) -> bool:
    shorter, longer = sorted((_stem(first), _stem(second)), key=len)
    return len(shorter) > 1 and shorter in longer
