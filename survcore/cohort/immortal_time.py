"""Finds baseline variables that seem to say what happened later: whoever has one had to live until then."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.cohort.cautions import Caution
from survcore.cohort.clock import later
from survcore.cohort.endpoints import FollowUp
from survcore.cohort.samples import Mask, SampleTable
from survcore.errors import InputError
from survcore.study.endpoints import Endpoint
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


def immortal_time(
    table: SampleTable, endpoint: Endpoint, follow_up: FollowUp, variables: pd.DataFrame, kept: Mask
) -> Iterator[Caution]:
    """`variables` are the kept samples' values, all taken as known from the start."""
    two_valued = {str(name).partition("=")[0]: values for name, values in variables.items() if values.nunique() == 2}
    if not two_valued:
        return
    own = set(map(spelling, table.settings.variables_behind(endpoint.own_columns)))
    declared = list(table.settings.onsets.values())
    columns = [name for name in (*declared, *filter(_names_a_time, table.columns)) if spelling(name) not in own]
    for name, values in two_valued.items():
        behind = [table.settings.column_of(each) for each in table.settings.variables_behind([name])]
        for place, column in enumerate(dict.fromkeys(columns)):
            related = any(_share_a_stem(each, column) for each in behind)
            if not related and place >= MOST_UNRELATED:
                continue
            if count := _later_count(table, column, follow_up, values, kept, related):
                message = (
                    f"{name!r} looks like something that happened during follow-up: {column!r} dates it after the "
                    f"start for {count:,} samples. They had to stay event-free until then, so as a baseline variable "
                    f"it will seem protective even if it does nothing. If so, declare it in samples.onsets, as "
                    f"{{{name}: {column}}}."
                )
                yield Caution("Immortal time", message)
                break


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
            count = np.count_nonzero(dated & member)
            only_theirs = count >= LEAST_AGREEMENT * dated.sum()
            if (
                only_theirs
                and (related or filled_alike)
                and count >= max(FEWEST_LATER, LEAST_SHARE_LATER * member.sum())
            ):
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
