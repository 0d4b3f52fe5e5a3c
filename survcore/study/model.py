"""The keys of `kind: model`."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from survcore.study.section import Many
from survcore.study.terms import Terms


class Model(Terms):
    """One model, studied in depth."""

    takes_varying = True
    designs = ("case_cohort", "matched")
    imputes = ("single", "multiple")
    design_checks = (*Terms.design_checks, "survcore.cohort.terms:check_windows")

    kind: Literal["model"]
    """The kind of analysis."""
    windows: Many[float] = Field([], max_length=9)
    """Times that cut follow-up into windows, in each of which every term gets its own ratio.
    By default only terms that fail the test of proportional hazards do, in windows with equal numbers of events."""
    constant_ratio: bool = False
    """For the adjusted curves, give the groups of `group_by` one baseline hazard and a ratio that never changes.
    By default each has its own baseline."""

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if not self.terms:
            yield "terms: is empty. Name at least one column or feature."
        if self.constant_ratio and (not self.group_by or self.group_by in self.strata):
            yield "constant_ratio: needs a group_by that is not among the strata, whose baselines are their own."
