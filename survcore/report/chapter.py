"""One analysis on the page: its kind's section, and the parts that all kinds share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import pandas as pd

from survcore.analyses import KINDS
from survcore.analyses.checks import CONFOUNDING
from survcore.report import cohort, methods
from survcore.report.claims import no_claim, objections
from survcore.report.formats import duration, paragraph
from survcore.report.imputation import imputation_clause, imputation_parts
from survcore.report.landmarks import landmark_parts
from survcore.report.sampled_designs import design_clause
from survcore.report.section import Part, Results, Section, Topic
from survcore.report.time_varying import course_design, course_methods
from survcore.report.withholding import withheld_note

VERDICTS = ("fail", "caution", "pass")


@dataclass
class Chapter:
    results: Results
    section: Section

    @property
    def name(self) -> str:
        return self.results.name

    @cached_property
    def parts(self) -> dict[str, Part]:
        """By anchor, in the order that every analysis keeps. The verdicts head the first part on checks."""
        parts = [
            *cohort.shared_parts(self.results),
            *landmark_parts(self.results),
            *imputation_parts(self.results),
            *self.section.parts,
        ]
        if all(part.topic != "checks" for part in parts):
            parts.append(Part("checks", "Checks", []))
        found: dict[str, Part] = {}
        for part in sorted(parts, key=lambda part: get_args(Topic).index(part.topic)):
            earlier = sum(other.topic == part.topic for other in found.values())
            if not earlier:
                part = replace(part, blocks=[*withheld_note(self.results, part.topic), *part.blocks])
            found[f"{self.name}.{part.topic}{earlier + 1 if earlier else ''}"] = part
        return found

    @property
    def result_tables(self) -> list[str]:
        """The names of the tables that this analysis wrote. An output such as model.json is no table."""
        kind = KINDS[self.results.analysis.kind]
        analysis = self.results.analysis
        unasked = {table for step in kind.steps if not step.runs_in(analysis) for table in step.tables}
        return [name for name, table in kind.results.items() if not table.is_text and name not in unasked]

    @property
    def check_tables(self) -> list[str]:
        return KINDS[self.results.analysis.kind].check_tables

    @cached_property
    def checks(self) -> list[Any]:
        """The gravest first."""
        rows = pd.concat([self.results.table(name) for name in self.check_tables]).itertuples()
        return sorted(rows, key=lambda row: VERDICTS.index(row.verdict))

    @cached_property
    def objections(self) -> list[str]:
        return objections(self.results.analysis.kind, ((row.check, row.verdict) for row in self.checks))

    @property
    def findings(self) -> list[str]:
        return [no_claim(self.objections)] if self.objections else list(filter(None, self.section.findings))

    @property
    def headline(self) -> str:
        """For the summary of the whole study, where the checks have no room for their messages."""
        raised = [row for row in self.checks if row.verdict != "pass"]
        if self.objections:
            return paragraph(*self.findings, next(row.message for row in raised if row.check in self.objections))
        doubts = [row.message for row in raised if row.check == CONFOUNDING]
        return paragraph(self.section.headline or paragraph(*self.findings[:1]), *doubts[:1])

    @property
    def studied(self) -> dict[str, Any]:
        endpoint = self.results.endpoint
        start = "" if endpoint.start is None else f", event-free at {duration(endpoint.start, endpoint.unit)}"
        start += ", before any endpoint's cases and exclusions" if endpoint.for_each else ""
        after = f", after {endpoint.after}" if endpoint.after else ""
        return {
            "outcomes": list(cohort.outcomes_of(self.results).itertuples()),
            "population": methods.population(self.results)
            + design_clause(self.results)
            + after
            + start
            + imputation_clause(self.results),
            "follow_up": cohort.follow_up(self.results),
            "remarks": len(self.results.table(self.results.notes_table)),
        }

    @property
    def design(self) -> list[str]:
        return [*course_design(self.results), *self.section.design]

    @property
    def methods(self) -> list[str]:
        shared = [*methods.shared_methods(self.results), course_methods(self.results)]
        return [text for text in (*shared, *self.section.methods) if text]

    def places(self, topics: str) -> dict[str, str]:
        """The anchors and titles that answer an item of a checklist."""
        wanted = topics.split()
        found = {f"{self.name}.question": "Question"} if "question" in wanted else {}
        found |= {anchor: part.title for anchor, part in self.parts.items() if part.topic in wanted}
        return found | {topic: topic.capitalize() for topic in ("methods", "provenance") if topic in wanted}
