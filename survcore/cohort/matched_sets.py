"""Matched sets: each row's part in its set, and the sets that can be analysed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.endpoints.follow_up import FollowUp
from survcore.cohort.flow import Roster
from survcore.cohort.quality.cautions import Caution
from survcore.errors import InputError
from survcore.estimators.grouping import EVERYONE
from survcore.estimators.matched import set_cases
from survcore.estimators.outcome import CENSORED

_MOST_SHARED = 0.1  # the share of sets that may have several cases
_ABOUT_TIME = ("Missing time", "Missing entry time")


class MatchedSets:
    """A set's case is settled before any row is left out, so that a control who fails later never takes its place."""

    def __init__(self, table: SampleTable, column: str, follow_up: FollowUp) -> None:
        self.people = table.people
        self.codes = pd.factorize(table.text(column), sort=True)[0]
        status = follow_up.frame["status"]
        event = (status.notna() & (status != CENSORED)).to_numpy()
        own_time = follow_up.frame["time"].to_numpy()
        # An event without a time may have been the earliest, and so may one past the endpoint's `end_date`.
        when = np.fmax(np.nan_to_num(own_time, nan=-np.inf), follow_up.past_closing)
        time, earliest = set_cases(self.codes, when, event | ~np.isnan(follow_up.past_closing))
        self.case = earliest & event
        self.fails_later = event & ~self.case
        self.left_before = ~self.case & (own_time < time)
        frame = pd.DataFrame(
            {"time": np.where(np.isfinite(time), time, 0), "status": status.mask(self.fails_later, CENSORED)}
        )
        lacking = {
            reason: mask & event if reason in _ABOUT_TIME else mask for reason, mask in follow_up.lacking.items()
        }
        self.follow_up = replace(follow_up, frame=frame, lacking={"In no set": self.codes < 0} | lacking)

    def drop_incomplete(self, roster: Roster) -> None:
        roster.lose(self._in_set(self.case & roster.kept) == 0, "Its set has no case")
        roster.lose(self._in_set(~self.case & roster.kept) == 0, "Its set has no control")
        cases = self._by_set(self.case, roster.kept)
        if (cases > 1).mean() > _MOST_SHARED:
            raise InputError(
                f"{(cases > 1).sum():,} of {len(cases):,} sets have several events at their earliest time, and a "
                "matched set has one case. Give each case a set of its own, with its controls."
            )

    def _in_set(self, rows: Mask) -> np.ndarray:
        """For each row, how many of these its set has."""
        sets = self.codes + 1  # a row in no set has the code -1
        return np.bincount(sets, rows)[sets]

    def _by_set(self, rows: Mask, kept: Mask) -> pd.Series:
        """For each set, how many of its kept rows are among these."""
        return pd.Series(rows[kept]).groupby(self.codes[kept]).sum()

    def cautions(self, kept: Mask) -> Iterator[Caution]:
        shared = (self._by_set(self.case, kept) > 1).sum()
        if shared:
            message = (
                f"{shared:,} set(s) have several cases at one time. They are treated as tied events, which only "
                "approximates the exact conditional likelihood."
            )
            yield Caution("Sets with several cases", message)
        early = (self.left_before & kept).sum()
        if early:
            message = (
                f"The follow-up of {early:,} control(s) ends before their case's event. They stay, but an odds ratio "
                "estimates the hazard ratio only if the controls were at risk then."
            )
            yield Caution("Controls not at risk", message)

    def described(self, kept: Mask) -> pd.DataFrame:
        controls = self._by_set(~self.case, kept)
        places = self.people[kept].value_counts()
        measures = {
            "sets": len(controls),
            "fewest_controls": controls.min(),
            "most_controls": controls.max(),
            "people": len(places),
            "in_several_sets": (places > 1).sum(),
            "controls_with_later_event": (self.fails_later & kept).sum(),
        }
        return pd.DataFrame(
            {"stratum": EVERYONE, "measure": list(measures), "value": list(map(float, measures.values()))}
        )
