"""All that the pipeline, the report and the audit know of a kind of analysis.

Every run reads this, so functions are named as "module:function", and only the job that calls one imports it.
"""

from dataclasses import dataclass
from functools import cached_property

from survcore.analyses import common_tables as common
from survcore.analyses.steps import Step
from survcore.results.declaration import ResultTable


@dataclass(frozen=True)
class Grid:
    """How the analyses of a grid are put together."""

    step: Step  # its function takes their `Cells`
    section: str  # a subclass of the report's `Grid`
    headline: str = ""


@dataclass(frozen=True)
class Kind:
    steps: tuple[Step, ...]  # each after those that it reads. The report needs INCIDENCE among them.
    section: str  # from its `Results` to its `Section` of the report
    about: str = ""  # introduces its tables in the manual
    headline: str = ""  # from its name, its folder and the settings, to the lines that end a run
    answers: str = ""  # from its `Results`, to the items of its checklist that it answers in another way
    grid: Grid | None = None

    @cached_property
    def results(self) -> dict[str, ResultTable]:
        """Whatever lies in the folder of such an analysis, except its figures."""
        own = (table for step in self.steps if not step.parts for table in step.writes)
        return {table.name: table for table in (*common.OF_COHORT, *own)}

    @property
    def check_tables(self) -> list[str]:
        return [name for name in self.results if name.endswith("checks")]

    def writer_of(self, table: str) -> Step:
        return next(step for step in self.steps if table in step.tables)


def hits_across(table: str) -> Grid:
    """The grid of a kind whose `table` has a test of each feature or term."""
    writes = (common.GRID_ASSOCIATIONS, common.OVERVIEW, common.HITS, common.LEADING)
    step = Step("grid", "survcore.analyses.grid:run", writes, reads=(table,))
    return Grid(step, "survcore.report.grid:AssociationGrid", "survcore.report.console:top_hits")
