"""Decide who is in an analysis, and assemble its cohort."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays import CleanAssay
from survcore.cohort.cohort import Cohort
from survcore.cohort.components import principal_components
from survcore.cohort.design import about, finish_columns, read_columns
from survcore.cohort.endpoints import FollowUp, read_follow_up
from survcore.cohort.flow import Roster
from survcore.cohort.matching import count_lookalikes
from survcore.cohort.patients import extra_samples
from survcore.cohort.quality import assay_notes, describe_variables, histograms, tally
from survcore.cohort.samples import SampleTable
from survcore.cohort.selection import evaluate
from survcore.cohort.store import Positions, Store
from survcore.cohort.suspects import code_notes
from survcore.cohort.visits import Visits
from survcore.errors import InputError, Problems
from survcore.estimators.design import check_rank
from survcore.study.row_filter import parse_filter
from survcore.study.schema import Study

_OPTIONAL_ROLES = ("group_by", "variables")  # a sample stays without these


def build_cohort(study: Study, name: str, stores: Mapping[str, Store]) -> Cohort:
    return Builder(study, name, SampleTable(study.samples), stores).cohort()


@dataclass(frozen=True)
class _Measured:
    """Markers in use: those to scan, or one time-varying covariate."""

    visits: Visits
    values: pd.DataFrame
    covariate: str | None = None


class Builder:
    """Reads what an analysis names, raising all the problems at once, and then selects its samples."""

    def __init__(self, study: Study, name: str, table: SampleTable, stores: Mapping[str, Store]) -> None:
        self.study, self.name, self.table, self.key = study, name, table, f"analyses.{name}"
        self.analysis = study.analyses[name]
        self.endpoint = study.endpoints[self.analysis.endpoint]
        self.stores = {assay: stores[assay] for assay in study.assays_of(name) if assay in stores}
        self.roster, self.problems = Roster(table.ids), Problems()
        self.notes: list[str] = []
        self.used: dict[str, list[Positions]] = {assay: [] for assay in self.stores}
        self.measured: list[_Measured] = []

        if self.analysis.include:
            with about(self.problems, f"{self.key}.include"):
                passes = evaluate(parse_filter(self.analysis.include), table)
                self.roster.drop(~passes.fillna(True), "Fails the include filter")
                self.roster.drop(passes.isna(), "Missing a value that the include filter needs")
        self.columns = read_columns(study, name, table, self.roster.kept, self.problems)
        self._find_features()
        with about(self.problems, f"endpoints.{self.analysis.endpoint}"):
            self.follow_up: FollowUp = read_follow_up(table, self.endpoint, self.roster.kept)
        if hasattr(self, "follow_up"):
            self._read_markers()

    def _find_features(self) -> None:
        analysis, stores = self.analysis, self.stores
        for assay, count in analysis.principal_components.items():
            if assay in stores:
                self.used[assay].append(np.arange(size := len(stores[assay].features)))
                if count > size:
                    self.problems.add(f"{self.key}.principal_components: {count} is more than the {size} features.")
        for source, feature in map(self.study.split, analysis.covariates):
            if source in stores:
                with about(self.problems, f"{self.key}.adjust"):
                    self.used[source].append(stores[source].find([feature]))
        if analysis.scanned_assays and set(analysis.scanned_assays) <= set(stores):
            main, *others = analysis.scanned_assays
            with about(self.problems, f"{self.key}.features"):
                wanted = analysis.scanned_features
                rows = stores[main].find(wanted) if wanted else np.arange(len(stores[main].features))
                self.used[main].append(rows)
                for other in others:
                    partners = stores[other].names.get_indexer(stores[main].names[rows])
                    self.used[other].append(partners[partners >= 0])
                    if (partners < 0).all():
                        self.problems.add(f"{self.key}.feature_adjust: {other!r} has none of the names in {main!r}.")
        for assay, found in self.used.items():
            with self.problems.collect():
                for rows in found:
                    self._assay(assay, self.table.ids[:0]).validate(rows)

    def _assay(self, name: str, ids: pd.Index) -> CleanAssay:
        return CleanAssay(self.stores[name], self.study.assays[name], ids)

    def _read_markers(self) -> None:
        for name in self.study.markers_of(self.name):
            with about(self.problems, f"markers.{name}"):
                visits = Visits(name, self.study.markers[name], self.table, self.follow_up)
                if name == self.analysis.scanned_markers:
                    markers, text = (
                        (wanted, []) if (wanted := self.analysis.scanned_features) else visits.marker_names()
                    )
                    self.notes += [f"{visits.table.name}: {column!r} is text, so not a marker." for column in text]
                    self.measured.append(_Measured(visits, visits.values(markers)))
                for covariate in self.analysis.covariates:
                    if (parts := self.study.split(covariate))[0] == name:
                        self.measured.append(_Measured(visits, visits.values([parts[1]]), covariate))

    def cohort(self, *, components: bool = True) -> Cohort:
        """Without `components`, the stores need only the values of the features that are covariates."""
        self.problems.raise_if_any()
        missing = self._select()
        kept = self.roster.kept
        ids = self.table.ids[kept]
        assays = {name: self._assay(name, ids) for name in self.stores}
        columns = finish_columns(self.columns[kept], self.key, self.problems)
        for name, count in sorted(self.analysis.principal_components.items()) if components else ():
            scores = principal_components(assays[name], count, self.study.study.seed)
            columns = columns.join(pd.DataFrame(scores, ids, [f"adjust:{name}:PC{i + 1}" for i in range(count)]))
        visits = self._visits()
        samples = self.follow_up.frame[kept].join(columns).rename_axis("sample").reset_index()
        tables = {"samples": samples, "visits": visits, "exclusions": self.roster.exclusions()}
        cohort = Cohort(self.study, self.name, tables.__getitem__)
        self._check_model(cohort)
        self.problems.raise_if_any()
        tables["flow"], tables["qc"] = self.roster.flow(), histograms(assays)
        tables["variables"] = describe_variables(cohort.covariates, missing)
        tables["notes"] = pd.DataFrame({"message": self._notes(cohort, assays)}, dtype="str")
        return cohort

    def _select(self) -> dict[str, int]:
        """Drop samples step by step. Returns how many of the otherwise eligible lack each covariate."""
        roster, ids = self.roster, self.table.ids
        for reason, mask in self.follow_up.unusable.items():
            roster.drop(mask, reason)
        self.with_outcome = roster.kept
        for name, store in self.stores.items():
            roster.add_outsiders(store.strays, f"In {name}, but not in the samples")
            roster.add_outsiders(store.unchosen, f"In {name}, but another sample with that ID was chosen")
            roster.drop(~ids.isin(store.samples), f"Not in {name}")
        for covariate in self.analysis.covariates:
            source, feature = self.study.split(covariate)
            if source in self.stores and roster.kept.any():
                self.columns[f"adjust:{covariate}"] = self._feature_covariate(source, feature)
        required = {k: v for k, v in self.columns.items() if not k.startswith(_OPTIONAL_ROLES)}
        missing = {label.partition(":")[2]: int(values[roster.kept].isna().sum()) for label, values in required.items()}
        for label, values in required.items():
            roster.drop(values.isna(), f"Missing {label.partition(':')[2]}")
        if self.analysis.weights:
            roster.drop(self.columns[f"weights:{self.analysis.weights}"] == 0, "Weight of zero")
        for part in self.measured:
            roster.add_outsiders(part.visits.strays, f"In {part.visits.key}, but not in the samples")
            what = part.covariate or "any marker"
            roster.drop(~part.visits.measured(part.values), f"No value of {what} before follow-up ended")
        with about(self.problems, self.key):
            cluster = self.columns.get(f"cluster:{self.analysis.cluster}")
            roster.drop(extra_samples(self.table, roster.kept, cluster), "Another sample of the patient was chosen")
        if roster.kept.sum() < 2:
            steps = "; ".join(f"{row.step}: {row.excluded}" for row in roster.flow()[1:].itertuples())
            raise InputError(*self.problems.found, f"{self.key}: {roster.kept.sum()} sample(s) are left. {steps}")
        return missing

    def _feature_covariate(self, source: str, feature: str) -> pd.Series:
        ids = self.table.ids[self.roster.kept]
        values, verdicts, _ = self._assay(source, ids).read(self.stores[source].find([feature]))
        if not verdicts.kept[0]:
            self.problems.add(f"{self.key}.adjust: {source}:{feature} fails its assay's filters. {verdicts.reason[0]}.")
        return pd.Series(values[0], ids)

    def _visits(self) -> pd.DataFrame:
        frames = []
        for part in self.measured:
            with self.problems.collect():
                frame, notes = part.visits.cleaned(part.values, self.roster.kept)
                frames.append(frame.set_axis([part.covariate], axis=1) if part.covariate else frame)
                self.notes += notes
                if part.covariate and frame.iloc[:, 0].nunique() < 2:
                    raise InputError(f"{self.key}.adjust: {part.covariate!r} is constant. Remove it.")
        if not frames:
            return pd.DataFrame({VISIT_ID: pd.Series(dtype="str"), VISIT_TIME: pd.Series(dtype=float)})
        visits = pd.concat(frames, axis=1, sort=True)
        return pd.concat([visits.index.to_frame(), visits], axis=1).reset_index(drop=True)

    def _check_model(self, cohort: Cohort) -> None:
        covariates = cohort.covariates
        if not covariates.empty and not self.problems.found:
            with about(self.problems, f"{self.key}.adjust"):
                check_rank(covariates, cohort.strata)
        values = covariates.get(self.analysis.interaction)
        if values is not None and isinstance(values.dtype, pd.CategoricalDtype) and values.nunique() > 2:
            self.problems.add(
                f"{self.key}.interaction: {values.name!r} has {values.nunique()} levels, and it needs a number or "
                "two levels. Use merge in samples.factors, or include."
            )

    def _notes(self, cohort: Cohort, assays: Mapping[str, CleanAssay]) -> list[str]:
        status, causes, kept = self.follow_up.frame["status"], self.endpoint.cause_names, self.roster.kept
        notes = [*self.table.reading_notes, *self.follow_up.notes, *self.notes]
        if kept.sum() < self.with_outcome.sum():
            notes.append(
                f"Of {self.with_outcome.sum()} samples with an outcome ({tally(status[self.with_outcome], causes)}), "
                f"{kept.sum()} have all that the analysis needs ({tally(status[kept], causes)})."
            )
        numbers = cohort.covariates.select_dtypes("number")
        numbers = numbers[[name for name in numbers if self.study.split(name)[0] is None]]
        notes += [f"{name}: {note}" for name, note in zip(numbers, code_notes(numbers, "samples"), strict=True) if note]
        for name, assay in assays.items():
            notes += assay_notes(assay, np.unique(np.concatenate(self.used[name])))
            if count := count_lookalikes(assay.store.strays, self.table.ids.difference(assay.store.samples)):
                notes.append(
                    f"{assay.store.file}: {count} unmatched ID(s) differ from a sample's only in case, punctuation or "
                    "leading zeros. IDs must match exactly; the exclusions table lists them."
                )
        return list(dict.fromkeys(notes))
