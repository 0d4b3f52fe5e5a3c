"""The shape of an analysis kind. This module is read at every launch, so it imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    """One step of a kind: a function from a `Task` to a DataFrame for each of `tables`, by name.

    Every step may use the analysis's cohort and features. Its result is taken to depend on every setting of the
    analysis, its endpoint, samples and assay except `ignores`, so that a new setting can never leave a stale result.
    """

    name: str
    function: str  # "module:function", imported only by the job that runs it
    tables: tuple[str, ...]  # a name with a suffix, such as model.json, is a text file, given as a string
    reads: tuple[str, ...] = ()  # the earlier steps whose tables it uses
    ignores: tuple[str, ...] = ()  # keys such as "analysis.group_by", which cannot change its tables
    sharded: bool = False  # one job for each shard of the features; its tables are not results
    # Samples times features for about ten seconds of work, against the second or two that a job takes to start.
    shard_cells: int = 1 << 25
    shard_features: int = 256  # at least, since setting up a scan costs about as much as fifty features

    def count_shards(self, samples: int, features: int) -> int:
        """Depends on the data alone, so that any number of cores gives the same tables."""
        return max(1, min(-(-samples * features // self.shard_cells), features // self.shard_features))


# What is only described or drawn, and so changes no fit.
DESCRIPTIVE = ("analysis.group_by", "endpoint.horizons")
# How the models are fitted, which changes neither who is in the cohort nor the descriptive curves.
FITTING = (
    "analysis.ties",
    "analysis.min_events",
    "analysis.screen",
    "analysis.models",
    "analysis.interaction",
    "analysis.constant_ratio",
    *("analysis.per", "analysis.splines", "analysis.reference", "analysis.interactions", "analysis.windows"),
    *("analysis.link", "analysis.baseline", "analysis.knots", "analysis.landmarks", "analysis.contrasts"),
    "assay.per",
)

INCIDENCE = Step(
    "incidence",
    "survcore.analyses.incidence:run",
    ("incidence", "at_risk", "outcomes", "incidence_checks"),
    ignores=(*FITTING, "analysis.sensitivity"),
)
