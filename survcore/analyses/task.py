"""What a step is given: its analysis, the cohort, the features and the tables of earlier steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

import pandas as pd

from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays.features import Features
from survcore.cohort.assays.store import Store
from survcore.cohort.cohort import Cohort
from survcore.cohort.records.first_records import Found
from survcore.cohort.terms import term_options
from survcore.estimators.carriers import MIN_CARRIERS
from survcore.estimators.counting_process import TimeVarying, stretched
from survcore.estimators.sample import Sample
from survcore.results.pieces import Pieces
from survcore.study.analyses import Analysis, Scan
from survcore.study.endpoints import Endpoint
from survcore.study.schema import Study

A = TypeVar("A", bound=Analysis, covariant=True)


def sample_of(cohort: Cohort) -> Sample:
    groups = [] if cohort.analysis.censoring_groups == [] else cohort.censoring_groups
    return Sample.of(
        cohort.outcome, cohort.covariates, cohort.baselines, cohort.weights, cohort.cluster, groups, allow_gaps=True
    )


@dataclass
class Task(Generic[A]):
    """A kind's steps take it with the class of their settings, as in `Task[Scan]`."""

    study: Study
    name: str
    stores: Mapping[str, Store]
    cohort_table: Callable[[str], pd.DataFrame]
    table: Callable[[str], pd.DataFrame]  # by name, among those that the step reads; parts are joined in order
    part: Any = None  # what this job's part of the step stands for
    threads: int = 1
    read_pieces: Callable[[str, Sequence[str] | None], Pieces] | None = None  # if the tables are on disk
    records: Found = field(default_factory=dict)  # for a step that builds cohorts

    def pieces(self, name: str, columns: Sequence[str] | None = None) -> Pieces:
        """As `table`, for one that may be too large to hold."""
        if self.read_pieces:
            return self.read_pieces(name, columns)
        return iter([self.table(name) if columns is None else self.table(name).filter(columns)])

    @property
    def analysis(self) -> A:
        return cast(A, self.study.analyses[self.name])

    @property
    def cause(self) -> str:
        """The cause of interest, which loading the study fills in."""
        assert self.analysis.cause
        return self.analysis.cause

    @property
    def endpoint(self) -> Endpoint:
        return self.study.endpoints[self.analysis.endpoint]

    @property
    def shard(self) -> tuple[int, int]:
        """Of a step that `Shards` splits: this job's number from 0, and how many there are."""
        return self.part or (0, 1)

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort(self.study, self.name, self.cohort_table)

    @cached_property
    def sample(self) -> Sample:
        """The cohort as the estimators take it, with a row for each sample and the covariates known at the start."""
        # A model's terms have a design of their own.
        return sample_of(self.cohort).with_splines(self.analysis.splines if isinstance(self.analysis, Scan) else None)

    @cached_property
    def time_varying(self) -> TimeVarying:
        cohort = self.cohort
        return TimeVarying(cohort.visits, cohort.time_varying, VISIT_ID, VISIT_TIME, cohort.onsets)

    @cached_property
    def stretches(self) -> Sample:
        """With every covariate, and a row for each stretch of follow-up in which none changes."""
        return self.in_order(stretched(self.sample, self.time_varying))

    def in_order(self, sample: Sample) -> Sample:
        """With the covariates as the study file lists them."""
        if not sample.varying:
            return sample
        names = dict.fromkeys([*self.analysis.covariates, *sample.covariates])
        return replace(sample, covariates=sample.covariates[list(names)])

    @property
    def models_and_causes(self) -> list[tuple[str, str]]:
        """The fits to make, in the order of the results: the cause of interest comes first."""
        cause = self.cause
        wanted = self.analysis.causes if isinstance(self.analysis, Scan) else []
        causes = [each for each in self.endpoint.cause_names if each in wanted or not wanted]
        causes = sorted(causes, key=lambda other: other != cause)
        if self.analysis.design.matched:  # a cause that no set was drawn for is only something that befalls controls
            outcome = self.cohort.outcome
            causes = [each for each in causes if each == cause or outcome.code(each) in outcome.codes]
        fits = []
        if "cause_specific" in self.analysis.models:
            fits += [("cause_specific", each) for each in causes]
        if "fine_gray" in self.analysis.models:
            fits.append(("fine_gray", cause))
        return fits

    @property
    def min_carriers(self) -> int:
        """For the features that are scanned, or that a signature chooses from."""
        assays = [self.study.assays[name] for name in self.analysis.scanned_assays[:1]]
        return next((assay.min_carriers for assay in assays if assay.min_carriers), MIN_CARRIERS)

    @property
    def term_options(self) -> dict[str, Any]:
        """The keywords of `Design.of`, `cox` and `fine_gray` that shape the cohort's covariates."""
        return term_options(self.study, self.name, self.stores)

    @cached_property
    def feature_source(self) -> Features:
        return Features(self.study, self.name, self.cohort, self.stores)

    def with_symbols(self, table: Any) -> Any:
        """A table that names the scanned features, with their symbols if the assay has any."""
        if isinstance(table, Iterator):
            return map(self.with_symbols, table)
        if not (isinstance(table, pd.DataFrame) and self.analysis.scanned_assays) or "symbol" in table:
            return table
        store = self.stores.get(self.analysis.scanned_assays[0])
        if "feature" not in table or store is None or store.symbols is None:
            return table
        return table.assign(symbol=store.symbols.reindex(table["feature"]).array)

    def features(self, names: Sequence[str]) -> pd.DataFrame:
        """Cleaned values for the cohort's samples, before the scaling of `per`."""
        return self.feature_source.named(names).values
