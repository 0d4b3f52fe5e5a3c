"""The keys of `kind: model`."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from survcore.study.section import Many, Text, repeats
from survcore.study.terms import Terms
from survcore.study.wording import examples


class ModelAnalysis(Terms):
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
    describe: Many[Text] = Field([], max_length=200)
    """The variables of Table 1: columns, or features such as `mutations:TP53`. A sample stays if it lacks one.
    By default they are the terms and strata."""
    constant_ratio: bool = False
    """For the adjusted curves, give the groups of `group_by` one baseline hazard and a ratio that never changes.
    By default each has its own baseline."""

    @property
    def described_variables(self) -> list[str]:
        return self.describe

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        twice = repeats(self.describe)
        if twice:
            yield f"describe: {examples(twice)} stands twice."
        if not self.terms:
            yield "terms: is empty. Name at least one column or feature."
        if self.constant_ratio and (not self.group_by or self.group_by in self.strata):
            yield "constant_ratio: needs a group_by that is not among the strata, whose baselines are their own."
