"""Decide who is in an analysis, and assemble its cohort."""

import pkgutil
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays.batches import without_batch
from survcore.cohort.assays.clean_assay import CleanAssay
from survcore.cohort.assays.components import principal_components
from survcore.cohort.assays.store import Store
from survcore.cohort.case_cohort import NOT_SAMPLED, CaseCohortSample
from survcore.cohort.clinical.derivation import derivation_table
from survcore.cohort.clinical.id_matching import count_lookalikes
from survcore.cohort.clinical.identifiers import Identifiers
from survcore.cohort.clinical.patients import extra_samples
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.units import units_behind
from survcore.cohort.cohort import Cohort
from survcore.cohort.columns import finish_columns
from survcore.cohort.endpoints.follow_up import UNDATED, UNFILTERED
from survcore.cohort.endpoints.onsets import onset_cautions, onset_notes
from survcore.cohort.flow import Roster
from survcore.cohort.inputs import Inputs
from survcore.cohort.matched_sets import MatchedSets
from survcore.cohort.missing_covariates import imputation_cautions, nothing_imputed
from survcore.cohort.quality.batch_checks import BatchCheck
from survcore.cohort.quality.cautions import (
    Caution,
    cautions_table,
    filter_on_outcome,
    groups_without_events,
    many_lost,
    selective_losses,
    undated_events,
)
from survcore.cohort.quality.covariate_notes import coding_notes, source_notes
from survcore.cohort.quality.description import assay_notes, describe_variables, histograms, tally
from survcore.cohort.quality.immortal_time import immortal_time
from survcore.cohort.quality.open_batches import open_batches
from survcore.cohort.records.code_counts import code_counts
from survcore.cohort.scores.coverage import coverage_table
from survcore.cohort.sharing import cleared_settings, shared_notes
from survcore.cohort.time_varying import described_values
from survcore.errors import InputError, Problems
from survcore.estimators.matched import signs_of_sampling
from survcore.study.schema import Study
from survcore.text import STR

# A sample stays without these.
_OPTIONAL_ROLES = ("describe", "onset", "arrival", "group_by", "variables", "sensitivity", "auxiliary")
_DESCRIPTIVE_ROLES = ("group_by", "weights", "cluster", "case_cohort", "arrival", "followed")


def build_cohort(study: Study, name: str, stores: Mapping[str, Store]) -> Cohort:
    return Builder(Inputs(study, name, SampleTable(study.samples), stores)).cohort()


class Builder:
    describes_gaps = True

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.analysis = inputs.analysis
        self.key = inputs.key
        self.roster = Roster(inputs.table.ids, inputs.table.withdrawals)
        self.problems = Problems()
        self.columns = inputs.columns.copy()
        self.notes = list(inputs.notes)
        self.identifiers = Identifiers(inputs.table)
        self.follow_up = inputs.follow_up
        self.case_cohort: CaseCohortSample | None = None
        self.sets: MatchedSets | None = None
        design = self.analysis.design
        with self.problems.collect(f"{self.key}.design"):
            if design.case_cohort:
                self.case_cohort = CaseCohortSample(design.case_cohort, inputs)
            if design.matched:
                self.sets = MatchedSets(inputs.table, design.matched, self.follow_up)
                self.follow_up = self.sets.follow_up
        self.problems.raise_if_any()

    def cohort(self, *, components: bool = True) -> Cohort:
        """Without `components`, the stores need only the values of the features that are covariates."""
        cohort = self.bare_cohort(components=components)
        self._describe(cohort, with_features=components)
        return cohort

    def bare_cohort(self, *, components: bool = True) -> Cohort:
        """With what its fits need, but not the tables that describe it."""
        self._missing = self._select()
        kept = self.roster.kept
        columns = finish_columns(self.columns[kept], self.key, self.analysis.covariates_key, self.problems)
        columns = self._screened(columns)
        ids = columns.index  # a join compares every ID, unless both tables have the very same index
        assays = {name: self.inputs.assay(name, ids) for name in self.inputs.stores}
        self._assays = assays
        if components:
            for name, count in sorted(self.analysis.principal_components.items()):
                scores = principal_components(assays[name], count, self.inputs.study.study.seed)
                labels = [f"adjust:{name}:PC{number}" for number in range(1, count + 1)]
                columns = columns.join(pd.DataFrame(scores, ids, labels))
        columns = columns.join(self._sources().loc[kept].set_axis(ids).add_prefix("source:"))
        columns = columns.join(open_batches(self.inputs, assays, ids).add_prefix("batch:"))
        if self.sets:
            columns["matched:set"] = self.sets.codes[kept]
            columns["matched:person"] = self.sets.people[kept]
        visits = self._visits()
        tables = {"samples": self._samples(columns, kept), "eligible": self._eligible(), "visits": visits}
        self._tables = tables
        tables["intervals"] = self._intervals()
        tables["derived"] = derivation_table(self.inputs.table, self.inputs.study.variables_of(self.inputs.name))
        tables["codes"] = code_counts(self.inputs.endpoint, self.inputs.found)
        sampling = self.case_cohort or self.sets
        tables["design"] = (
            sampling.described(kept) if sampling else pd.DataFrame(columns=["stratum", "measure", "value"])
        )
        tables["exclusions"] = self.roster.exclusions()
        tables |= self._imputed(tables, in_full=components)
        cohort = Cohort(self.inputs.study, self.inputs.name, tables.__getitem__)
        if self.case_cohort and signs_of_sampling(cohort.outcome, None, weighted=False):
            self.problems.add(
                f"{self.key}.design: the cases enter just before their event, but here each weighs 1 throughout its "
                "follow-up. Give the endpoint their true entry, or none."
            )
        self._check_model(cohort)
        self.problems.raise_if_any()
        return cohort

    def _screened(self, columns: pd.DataFrame) -> pd.DataFrame:
        """The columns with no level that names a person."""
        return self.identifiers.screened(columns, self.key, self.problems)

    def _describe(self, cohort: Cohort, *, with_features: bool) -> None:
        tables = self._tables
        assays = self._assays
        missing = self._missing
        batches = self._batch_checks(assays, with_features)
        from_files = {name: assay for name, assay in assays.items() if name in self.inputs.study.measured_assays}
        tables["flow"] = self.roster.flow()
        tables["qc"] = histograms(from_files, batches)
        tables["coverage"] = coverage_table(assays, self.inputs.used)
        described = describe_variables(cohort.recorded_covariates.join(described_values(cohort)), missing)
        tables["variables"] = described.assign(varies=described["variable"].isin(cohort.varying))
        notes = [*self._notes(cohort, assays), *(note for check in batches.values() for note in check.notes())]
        tables["notes"] = pd.DataFrame({"message": notes}, dtype=STR)
        tables["shared_notes"] = shared_notes(notes, self.inputs, cohort)
        tables["cleared_settings"] = cleared_settings(self.inputs, self.identifiers)
        units = units_behind(self.inputs.table, self.analysis.covariates)
        tables["units"] = pd.DataFrame({"column": list(units), "unit": list(units.values())}, dtype=STR)
        adjusted = [*self.analysis.covariates, *self.analysis.strata]
        on_batches = [caution for check in batches.values() for caution in check.cautions(adjusted)]
        baseline = pd.concat([cohort.covariates, cohort.strata, cohort.groups, cohort.scanned_variables], axis=1)
        on_later = immortal_time(self.inputs, baseline, self.roster.kept)
        tables["cohort_checks"] = cautions_table([*self.cautions(cohort), *on_later, *on_batches])

    def _imputed(self, tables: dict[str, pd.DataFrame], *, in_full: bool) -> dict[str, pd.DataFrame]:
        """The tables of the imputations. Unless `in_full`, only one is drawn."""
        study = self.inputs.study
        analysis = self.analysis
        cohort = Cohort(study, self.inputs.name, tables.__getitem__)
        found = nothing_imputed()
        if analysis.imputer and cohort.incomplete and not self.problems.found:
            count = analysis.imputations if analysis.pools and in_full else 1
            with self.problems.collect(f"{self.key}.missing_covariates"):
                impute = pkgutil.resolve_name(analysis.imputer)
                found |= impute(study, cohort, tables["samples"], count, described=self.describes_gaps)
            self.problems.raise_if_any()
        return found

    def _batch_checks(self, assays: Mapping[str, CleanAssay], with_features: bool) -> dict[str, BatchCheck]:
        follow_up = self.follow_up.frame[self.roster.kept]
        causes = self.inputs.endpoint.cause_names
        checks = {
            name: BatchCheck(name, each, follow_up, causes) for name, each in assays.items() if each.settings.batch
        }
        if with_features:
            for check in checks.values():
                check.read_features()
        return checks

    def _sources(self) -> pd.DataFrame:
        """What the model's own variables are derived from, so that a step can derive them again."""
        return self.inputs.table.derived.sources([*self.analysis.covariates, *self.analysis.strata])

    def _samples(self, columns: pd.DataFrame, rows: Mask) -> pd.DataFrame:
        """`columns` has those `rows`. Picking them by place is far quicker than by ID."""
        return self.follow_up.frame[rows].set_axis(columns.index).join(columns).rename_axis("sample").reset_index()

    def _intervals(self) -> pd.DataFrame:
        """The start-stop rows of the kept and the unmeasured samples."""
        if not self.follow_up.intervals:
            return pd.DataFrame({"sample": self.inputs.table.ids[:0], "start": np.nan, "stop": np.nan})
        rows = self.follow_up.intervals.table(self.inputs.changing, self.roster.kept | self.unmeasured)
        rows = finish_columns(rows, self.key, self.analysis.covariates_key, self.problems)
        return self.identifiers.screened(rows, self.key, self.problems).rename_axis("sample").reset_index()

    def _eligible(self) -> pd.DataFrame:
        """The kept samples and the unmeasured ones, for the descriptive curves. Empty if none is unmeasured."""
        unmeasured = self.unmeasured.copy()
        patients = self.inputs.table.patients
        if unmeasured.any() and not self.analysis.cluster:
            again = patients.isin(patients[self.roster.kept]) | patients.where(unmeasured).duplicated()
            unmeasured &= ~(again & patients.notna()).to_numpy()
        roles = [label for label in self.columns if label.startswith(_DESCRIPTIVE_ROLES)]
        rows = self.roster.kept | unmeasured if unmeasured.any() else np.zeros_like(unmeasured)
        columns = finish_columns(self.columns.loc[rows, roles], self.key, "", Problems())
        return self._samples(self.identifiers.screened(columns, self.key, self.problems), rows)

    def _select(self) -> dict[str, int]:
        """Drop samples step by step. Returns how many of the otherwise eligible lack each covariate."""
        roster = self.roster
        self._drop_without_outcome()
        self.with_outcome = roster.kept
        for name in self.inputs.stores:
            if name in self.inputs.study.measured_assays:
                self._drop_without_assay(name)
        missing = self._drop_without_covariates()
        self._settle_weights()
        self.before_markers = roster.kept
        self.lost_at_baseline = dict(roster.lost)
        missing |= self._drop_unmeasured()
        self.unmeasured = self.before_markers & ~roster.kept
        with self.problems.collect(self.key):
            cluster = self.columns.get(f"cluster:{self.analysis.cluster}")
            extra = extra_samples(self.inputs.table, roster.kept, cluster)
            roster.drop(extra, "Another sample of the patient was chosen")
        if self.sets:
            with self.problems.collect(f"{self.key}.design"):
                self.sets.drop_incomplete(roster)
        if roster.kept.sum() < 2:
            steps = "; ".join(f"{row.step}: {row.excluded}" for row in roster.flow()[1:].itertuples())
            raise InputError(*self.problems.found, f"{self.key}: {roster.kept.sum()} sample(s) are left. {steps}")
        return missing

    def _drop_without_outcome(self) -> None:
        roster = self.roster
        if self.case_cohort:
            roster.unlisted["Not sampled from the cohort"] = self.case_cohort.unlisted
            roster.drop(~self.case_cohort.sampled, NOT_SAMPLED)
        roster.drop(~self.inputs.passes.fillna(True), "Fails the include filter")
        roster.lose(self.inputs.passes.isna(), UNFILTERED)
        for reason, mask in self.follow_up.lacking.items():
            roster.lose(mask, reason)
        for reason, mask in self.follow_up.not_at_risk.items():
            roster.drop(mask, reason)

    def _drop_without_assay(self, name: str) -> None:
        roster = self.roster
        ids = self.inputs.table.people
        store = self.inputs.stores[name]
        roster.add_outsiders(store.strays, f"In {name}, but not in the samples")
        roster.add_outsiders(store.unchosen, f"In {name}, but another sample with that ID was chosen")
        roster.lose(store.samples.get_indexer(ids) < 0, f"Not in {name}")
        for reason, unfit in self._without_batch(name).items():
            roster.lose(ids.isin(unfit), reason)
        limit = self.inputs.study.measured_assays[name].max_sample_missing
        if limit is not None:
            sparse = store.samples[store.missing_shares > limit]
            roster.lose(sparse.get_indexer(ids) >= 0, f"Lacks more than {100 * limit:g}% of the features of {name}")

    def _drop_without_covariates(self) -> dict[str, int]:
        roster = self.roster
        for covariate in self.analysis.covariates:
            source, feature = self.inputs.study.split(covariate)
            if source in self.inputs.stores and roster.kept.any():
                self.columns[f"adjust:{covariate}"] = self._feature_covariate(source, feature)
        labels = [label for label in self.columns if not label.startswith(_OPTIONAL_ROLES)]
        required = {label: self.columns[label].isna().to_numpy() for label in labels}
        missing = {label.partition(":")[2]: int(gaps[roster.kept].sum()) for label, gaps in required.items()}
        imputed = {f"adjust:{name}" for name in self.analysis.imputed_covariates}
        for label, gaps in required.items():
            if label not in imputed:
                roster.lose(gaps, f"Missing {label.partition(':')[2]}")
        return missing

    def _settle_weights(self) -> None:
        roster = self.roster
        if self.analysis.weights:
            roster.drop(self.columns[f"weights:{self.analysis.weights}"] == 0, "Weight of zero")
        if self.case_cohort:
            with self.problems.collect(f"{self.key}.design"):
                self.case_cohort.allow_for_losses(self.with_outcome, roster.kept)
            self.columns = self.columns.join(self.case_cohort.weights.add_prefix("case_cohort:"))

    def _drop_unmeasured(self) -> dict[str, int]:
        """Those with no value of a marker, or of a covariate of start-stop rows, before their follow-up ended."""
        roster = self.roster
        missing = {}
        for part in self.inputs.measured:
            roster.add_outsiders(part.visits.strays, f"In {part.visits.key}, but not in the samples")
            what = part.covariate or "any marker"
            measured = part.visits.measured(part.values, self.analysis.uses_visits_at_exit)
            roster.lose(~measured, f"No value of {what} before follow-up ended")
        for label, values in self.inputs.changing.items():
            role, _, name = label.partition(":")
            if role == "adjust" and self.follow_up.intervals:
                known = self.follow_up.intervals.known(values, self.follow_up.frame["time"].to_numpy())
                missing[name] = int((roster.kept & ~known).sum())
                roster.lose(~known, f"No value of {name} before follow-up ended")
        return missing

    def _without_batch(self, assay: str) -> dict[str, pd.Index]:
        return without_batch(self.inputs.stores[assay], self.inputs.study.measured_assays[assay], assay)

    def _feature_covariate(self, source: str, feature: str) -> pd.Series:
        ids = self.inputs.table.ids[self.roster.kept]
        values, verdicts, _ = self.inputs.assay(source, ids).read(self.inputs.stores[source].find([feature]))
        if not verdicts.kept[0]:
            self.problems.add(
                f"{self.inputs.covariates_key}: {source}:{feature} fails its assay's filters. {verdicts.reason[0]}."
            )
        return pd.Series(values[0], ids)

    def _visits(self) -> pd.DataFrame:
        frames = []
        for part in self.inputs.measured:
            with self.problems.collect():
                frame, notes = part.visits.cleaned(part.values, self.before_markers, self.roster.kept)
                frames.append(frame.set_axis([part.covariate], axis=1) if part.covariate else frame)
                self.notes += notes
                if part.covariate and frame.iloc[:, 0].nunique() < 2:
                    raise InputError(f"{self.inputs.covariates_key}: {part.covariate!r} is constant. Remove it.")
        if not frames:
            return pd.DataFrame({VISIT_ID: pd.Series(dtype=STR), VISIT_TIME: pd.Series(dtype=float)})
        visits = pd.concat(frames, axis=1, sort=True)
        return pd.concat([visits.index.to_frame(), visits], axis=1).reset_index(drop=True)

    def _check_model(self, cohort: Cohort) -> None:
        for check in self.analysis.design_checks:
            pkgutil.resolve_name(check)(self.inputs, cohort, self.problems)

    def cautions(self, cohort: Cohort) -> Iterator[Caution]:
        inputs = self.inputs
        kept = self.roster.kept
        follow_up = self.follow_up
        yield from follow_up.cautions
        if self.sets:
            yield from self.sets.cautions(kept)
        elif cohort.outcome.withheld:
            yield Caution("Undeclared design", cohort.outcome.withheld)
        yield from many_lost(self.roster.lost, kept, [] if self.analysis.imputer else self.analysis.covariates)
        yield from imputation_cautions(cohort)
        # Waiting for a first visit loses early events, but is delayed entry, which the models allow for.
        lost = dict(self.lost_at_baseline)
        lost.pop(UNFILTERED, None)  # many would have failed the filter, and so differ from the kept by design
        undated = lost.pop(UNDATED, None)
        if undated is not None:
            yield undated_events(int(undated.sum()), inputs.endpoint)
        if not (self.case_cohort or self.sets):  # whose weights, or sets, allow for losses that follow the outcome
            yield from selective_losses(lost, kept, follow_up.frame)
        dropped = ~inputs.passes.fillna(False).to_numpy(bool) & follow_up.usable
        yield from filter_on_outcome(self.analysis.include, inputs.endpoint, inputs.study.samples, dropped)
        yield from filter_on_outcome(
            inputs.endpoint.include, inputs.endpoint, inputs.study.samples, ~follow_up.included
        )
        variables = pd.concat([cohort.covariates, cohort.strata, cohort.groups], axis=1)
        yield from groups_without_events(inputs.table, variables, follow_up.frame[kept], str(self.analysis.cause))
        for name in cohort.onset_names:
            yield from onset_cautions(inputs.table, name, self.columns[f"onset:{name}"].to_numpy(), kept)

    def _notes(self, cohort: Cohort, assays: Mapping[str, CleanAssay]) -> list[str]:
        status = self.follow_up.frame["status"]
        causes = self.inputs.endpoint.shared_causes
        kept = self.roster.kept
        notes = [*self.inputs.table.reading_notes, *self.follow_up.notes, *self.notes]
        lost = self.with_outcome & ~kept
        if lost.any():
            notes.append(
                f"{lost.sum()} of the {self.with_outcome.sum()} samples with an outcome were left out: "
                f"{tally(status[lost], causes)}."
            )
        if self.follow_up.intervals:
            notes.append(self.follow_up.intervals.note(kept))
        for name in cohort.onset_names:
            followed = self.follow_up.frame.assign(time=self.follow_up.exits)[kept]
            notes += onset_notes(name, self.columns[f"onset:{name}"].to_numpy()[kept], followed)
        ungrouped = cohort.groups.isna().sum() if cohort.groups is not None else 0
        if ungrouped:
            notes.append(f"{ungrouped} sample(s) have no {self.analysis.group_by}, so they are in no group's curve.")
        variables = pd.concat([cohort.covariates, cohort.strata, cohort.groups], axis=1)
        is_clinical = [self.inputs.study.split(name)[0] is None for name in variables]
        notes += coding_notes(variables.loc[:, is_clinical])
        notes += source_notes(self.inputs.table, list(variables), kept)
        for name, assay in assays.items():
            notes += assay_notes(assay, self.inputs.used_rows(name))
            count = count_lookalikes(assay.store.strays, self.inputs.table.people.difference(assay.store.samples))
            if count:
                notes.append(
                    f"{assay.store.file}: {count} unmatched ID(s) differ from a sample's only in case, punctuation or "
                    "leading zeros. IDs must match exactly; the exclusions table lists them."
                )
        return list(dict.fromkeys(notes))
