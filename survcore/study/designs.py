"""The key `design`: samples that were chosen by their outcome."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from survcore.study.section import Many, StudySection, Text, one_message

Size = Annotated[int, Field(ge=1, le=10**10)]


class CaseCohort(StudySection):
    """All of a cohort's cases, and a random subcohort that stands for everyone else."""

    subcohort: Text
    """A column that is 1, yes or true for the subcohort's members."""
    cohort_size: Annotated[Size | dict[Text, Size], one_message("give a whole number, or one for each stratum")]
    """How many people the whole cohort has, before any filter. With `strata`, the number in each."""
    strata: Text | None = None
    """A factor within whose levels the subcohort was drawn."""
    cases: Many[Text] | None = None
    """The causes whose every event was taken. By default, those with events outside the subcohort."""

    def conflicts(self) -> Iterator[str]:
        if self.strata and not isinstance(self.cohort_size, dict):
            yield f"cohort_size: give the cohort's size in each level of {self.strata!r}, as in {{a: 9000, b: 1000}}."
        if not self.strata and isinstance(self.cohort_size, dict):
            yield "strata: name the column whose levels cohort_size lists."


class SampledDesign(StudySection):
    """How the samples were chosen, if by their outcome."""

    case_cohort: CaseCohort | None = None
    """A case-cohort sample."""
    matched: Text | None = None
    """A column of matched sets. The table has a row for each set and person, and a set's earliest event is its case."""

    @property
    def columns(self) -> list[str]:
        drawn = [self.case_cohort.subcohort, self.case_cohort.strata] if self.case_cohort else []
        return [name for name in (self.matched, *drawn) if name]

    def conflicts(self) -> Iterator[str]:
        if self.case_cohort and self.matched:
            yield "matched: give either this or case_cohort."
        if self.case_cohort:
            yield from (f"case_cohort.{conflict}" for conflict in self.case_cohort.conflicts())
