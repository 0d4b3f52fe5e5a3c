"""Read everything that an analysis names, and raise all the problems with it at once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survcore.arrays import Mask, Positions
from survcore.cohort.assays.clean_assay import CleanAssay
from survcore.cohort.assays.store import Store
from survcore.cohort.assays.visits import Visits
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.selection import passing
from survcore.cohort.columns import read_columns
from survcore.cohort.endpoints.follow_up import read_follow_up
from survcore.cohort.endpoints.onsets import read_onset, refuse_contradiction
from survcore.cohort.records.first_records import Found, by_set, find_records
from survcore.cohort.scores.stores import ScoreStore
from survcore.errors import Problems
from survcore.study.schema import Study


@dataclass(frozen=True)
class MarkersInUse:
    """Markers in use: those to scan, or one time-varying covariate."""

    visits: Visits
    values: pd.DataFrame
    covariate: str | None = None


class Inputs:
    """A fitted assay that is not among `stores` is skipped, so that a check can go on after failing to read it."""

    def __init__(
        self, study: Study, name: str, table: SampleTable, stores: Mapping[str, Store], found: Found | None = None
    ) -> None:
        """Without `found`, the endpoint's records are read here."""
        self.study = study
        self.name = name
        self.table = table
        self.key = f"analyses.{name}"
        self.analysis = study.analyses[name]
        self.covariates_key = f"{self.key}.{self.analysis.covariates_key}"
        self.endpoint = study.endpoints[self.analysis.endpoint]
        self.stores = {assay: stores[assay] for assay in study.fitted_assays_of(name) if assay in stores}
        self.problems = Problems()
        self.passes = pd.Series(True, table.ids, "boolean")  # missing where the filter cannot tell
        self.notes: list[str] = []
        self.used: dict[str, list[Positions]] = {assay: [] for assay in self.stores}
        self.measured: list[MarkersInUse] = []
        self.changing: dict[str, pd.Series] = {}  # by `role:variable`, what differs between a sample's start-stop rows

        if found is None:
            found = find_records(study.records, table, self.endpoint.searches.values())
        self.found = found
        if self.analysis.design.matched:
            table, found = by_set(table, found, self.analysis.design.matched)
            self.table = table
        for assay, features in study.feature_columns(name).items():
            with self.problems.collect(self.key):
                table = table.with_features(stores[assay], features)
                self.table = table
        self.problems.raise_if_any()
        with self.problems.collect(f"{self.key}.include"):
            self.passes = passing(self.analysis.include, table)
        rows = self.passes.fillna(False).to_numpy(bool)
        follow_up = None
        of_endpoint = Problems()
        with of_endpoint.collect(f"endpoints.{self.analysis.endpoint}"):
            follow_up = read_follow_up(table, self.endpoint, rows, found, self.analysis.followed_transitions)
        if follow_up:
            self.follow_up = follow_up
            if follow_up.intervals:
                with self.problems.collect(self.key):
                    self.table = follow_up.intervals.of_people(table, self._may_change.values())
                self.problems.raise_if_any()
            self._read_variables(rows & follow_up.included, follow_up.usable)
            self._read_course(rows & follow_up.included & follow_up.usable)
        elif not self.endpoint.interval_start:  # whose rows would differ
            self._read_variables(rows, rows)
        self._find_features()
        self.problems.found += of_endpoint.found
        if follow_up:
            self._read_markers()
        self.problems.raise_if_any()

    def _read_variables(self, rows: Mask, with_outcome: Mask) -> None:
        """A summary, such as a median, is learned from the samples with an outcome and with the assays."""
        eligible = rows & with_outcome
        for store in self.stores.values():
            eligible &= store.samples.get_indexer(self.table.people) >= 0
        variables = self.study.fitted_variables(self.name)
        if self.study.samples.learning(variables) and eligible.any():
            with self.problems.collect():
                # One that chose the samples keeps its meaning.
                settled = self.table.derived.learned(self.study.selecting_variables(self.name)).constants
                given = self.table.derived.given
                self.table = self.table.learning(replace(given, constants=settled | given.constants), eligible)
        self.columns = read_columns(self.study, self.name, self.table, rows, self.problems)
        if not self.problems.found:
            with self.problems.collect():
                self.table.derived.refuse_faults(variables, eligible)

    @property
    def _may_change(self) -> dict[str, str]:
        """The samples' variables that need not be known at the start, by `role:variable`."""
        analysis = self.analysis
        labels = {f"adjust:{name}": name for name in analysis.covariates if self.study.split(name)[0] is None}
        return labels | ({f"group_by:{analysis.group_by}": analysis.group_by} if analysis.group_by else {})

    def _read_course(self, rows: Mask) -> None:
        """Onsets, the columns that change between start-stop rows, and the path through any later states."""
        follow_up = self.follow_up
        for label, name in self._may_change.items():
            with self.problems.collect(self.key):
                if self.study.samples.onset(name):
                    times = read_onset(self.table, name, follow_up.clock, rows)
                    self.columns[f"onset:{name}"] = times
                    refuse_contradiction(self.table, name, times, follow_up.exits, rows)
                elif follow_up.intervals and label in self.columns:
                    values = follow_up.intervals.changing(
                        self.table, name, rows, as_factor=label.startswith("group_by")
                    )
                    if values is not None:
                        self.changing[label] = values
                        del self.columns[label]
        if follow_up.path is not None:
            self.columns = self.columns.join(follow_up.path)

    def _find_features(self) -> None:
        analysis = self.analysis
        stores = self.stores
        for assay, count in analysis.principal_components.items():
            if assay in stores:
                size = stores[assay].size
                self.used[assay].append(np.arange(size))
                if count > size:
                    self.problems.add(f"{self.key}.principal_components: {count} is more than the {size} features.")
        for covariate in analysis.covariates:
            source, feature = self.study.split(covariate)
            if source in stores:
                with self.problems.collect(f"{self.key}.{analysis.key_of(covariate)}"):
                    self.used[source].append(stores[source].find([feature]))
        others = [assay for assay in analysis.scanned_assays if assay not in analysis.features_by_assay]
        if set(analysis.scanned_assays) <= set(stores):
            for main, wanted in analysis.features_by_assay.items():
                with self.problems.collect(f"{self.key}.features"):
                    self._use_scanned(main, wanted, others)
        for assay, store in stores.items():
            if isinstance(store, ScoreStore):
                self.used[store.origin_name] += map(store.members_of, self.used[assay])
        for assay, found in self.used.items():
            with self.problems.collect():
                for rows in found:
                    self.assay(assay, self.table.ids[:0]).validate(rows)

    def _use_scanned(self, main: str, wanted: list[str] | None, others: list[str]) -> None:
        """The `wanted` features of an assay, or all, with those of the same names in the assays that adjust them."""
        store = self.stores[main]
        rows = store.find(wanted) if wanted else np.arange(store.size)
        self.used[main].append(rows)
        for other in others:
            partners = self.stores[other].as_partner_of(store).names.get_indexer(store.names[rows])
            self.used[other].append(partners[partners >= 0])
            if (partners < 0).all():
                self.problems.add(f"{self.key}.feature_adjust: {other!r} has none of the names in {main!r}.")

    def used_rows(self, assay: str) -> Positions:
        """Each once, in the store's order."""
        is_used = np.zeros(self.stores[assay].size, bool)
        for rows in self.used[assay]:
            is_used[rows] = True
        return np.flatnonzero(is_used)

    def assay(self, name: str, ids: pd.Index) -> CleanAssay:
        table = self.table
        people = ids if table.people is table.ids else table.people[table.ids.get_indexer(ids)]
        return CleanAssay(self.stores[name], self.study.assays[name], people)

    def _read_markers(self) -> None:
        for name in self.study.markers_of(self.name):
            with self.problems.collect(f"markers.{name}"):
                visits = Visits(name, self.study.markers[name], self.table, self.follow_up)
                if name == self.analysis.scanned_markers:
                    wanted = self.analysis.scanned_features
                    markers, text = (wanted, []) if wanted else visits.marker_names()
                    self.notes += [f"{visits.table.name}: {column!r} is text, so not a marker." for column in text]
                    self.measured.append(MarkersInUse(visits, visits.values(markers)))
                for covariate in self.analysis.covariates:
                    source, marker = self.study.split(covariate)
                    if source == name:
                        self.measured.append(MarkersInUse(visits, visits.values([marker]), covariate))
