"""The shape of an analysis kind. This module is read at every launch, so it imports nothing heavy."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from survcore.analyses import common_tables as common
from survcore.analyses import costs
from survcore.analyses.costs import Cost, Size
from survcore.results.declaration import ResultTable


@dataclass(frozen=True)
class Shards:
    """Splits a step by features. It depends on the data alone, so that any number of cores gives the same tables."""

    cells: int = 1 << 25  # samples times features, for about ten seconds of work
    features: int = 256  # at least, since setting up a scan costs about as much as fifty features

    def __call__(self, size: Size, asked: int | None) -> dict[str, tuple[int, int]]:
        """Each shard's name, with its number from 0 and the number of shards."""
        if asked:
            wanted = min(asked, size.features)
        else:
            wanted = min(math.ceil(size.cells / self.cells), size.features // self.features)
        count = max(1, wanted)
        return {f"{shard + 1}-of-{count}": (shard, count) for shard in range(count)}


@dataclass(frozen=True)
class Step:
    """One rule of a kind: a function from a `Task` to a DataFrame (or a text) for each table that it `writes`, by name.

    Every step may use the cohort's samples and features. Its result is taken to depend on every setting of the
    analysis, its endpoint and its assays except `ignores`, so that a new setting can never leave a stale result.
    """

    rule: str
    function: str  # "module:function", imported only by the job that runs it
    writes: tuple[ResultTable, ...]
    reads: tuple[str, ...] = ()  # tables of its other steps, and further ones of the cohort, such as "cohort/flow"
    ignores: tuple[str, ...] = ()  # keys such as "analysis.group_by", which cannot change its tables
    cost: Callable[[Size], Cost] = costs.unknown
    # Splits it into jobs, given the number of shards that the user asked for: each part's name, and what it stands
    # for in plain data. A part reruns when that changes. The tables of parts are not results.
    parts: Callable[[Size, int | None], dict[str, Any]] | None = None
    # Given the analysis's settings, what it reads of other analyses, as "ANALYSIS/TABLE" or "ANALYSIS/cohort/TABLE".
    borrows: Callable[[Any], Iterable[str]] = lambda analysis: ()
    asked_by: str = ""  # the key without which it has no job, and its tables are not written
    reads_files: bool = False  # it reads the analysis's own files or `for_each`, and so uses the settings of READING
    builds_cohorts: bool = False  # like `clean`, it reads the samples and records, and depends on whole assays

    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(table.name for table in self.writes)

    def runs_in(self, analysis: Any) -> bool:
        return not self.asked_by or bool(getattr(analysis, self.asked_by))


# What only decides who is in the cohort and with which values. Steps see its effect in the cohort's tables.
READING = ("samples", "records", "analysis.include", "assay.path", "markers.path")
ACCOUNTS = ("cohort/exclusions", "cohort/flow")
# What is only described or drawn, and so changes no fit.
DESCRIPTIVE = ("analysis.group_by", "endpoint.landmarks", "endpoint.horizons", "endpoint.time_axis")
# How the models are fitted, which changes neither who is in the cohort nor the descriptive curves.
FITTING = (
    "analysis.ties",
    "analysis.min_events",
    "analysis.screen",
    "analysis.causes",
    "analysis.models",
    "analysis.interaction",
    "analysis.constant_ratio",
    "analysis.replicate_in",
    *("analysis.per", "analysis.splines", "analysis.reference", "analysis.interactions", "analysis.windows"),
    *("analysis.link", "analysis.baseline", "analysis.knots", "analysis.landmarks", "analysis.contrasts"),
    "assay.per",
)
# Those of them that an imputation allows for, so that they do change a cohort whose gaps are filled.
IMPUTING = ("analysis.interaction", "analysis.interactions")

INCIDENCE = Step(
    "incidence",
    "survcore.analyses.incidence:run",
    (
        common.INCIDENCE,
        common.AT_RISK,
        common.OUTCOMES,
        common.INCIDENCE_CHECKS,
        common.LANDMARK_CURVES,
        common.LANDMARK_GROUPS,
    ),
    reads=("cohort/eligible",),
    ignores=(*FITTING, "analysis.describe", "analysis.gene_sets", "analysis.sensitivity", "analysis.examine"),
    cost=costs.curves,
)
