"""The external cohorts of a risk analysis."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survcore.cohort.assays.batches import without_batch
from survcore.cohort.assays.store import Store
from survcore.cohort.build import Builder
from survcore.cohort.clinical.derived import Learned
from survcore.cohort.clinical.new_samples import Levels, like_trained, raw_values, read_variables, table_like_trained
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.units import refuse_other_units, units_behind
from survcore.cohort.cohort import Cohort
from survcore.cohort.inputs import Inputs
from survcore.cohort.missing_covariates import nothing_imputed
from survcore.cohort.scores.opening import survey_new_samples
from survcore.cohort.scores.scoring import Scoring
from survcore.cohort.terms import check_intervals
from survcore.errors import InputError
from survcore.study.risk import External, Risk
from survcore.study.schema import Study
from survcore.study.wording import examples


class _Unfitted(Builder):
    """No model is fitted to these samples, so neither the features' filters nor the design's rank apply."""

    def __init__(self, inputs: Inputs, known: Mapping[str, Collection[str]]) -> None:
        """`known` are the batches of each assay whose constants come from training."""
        self.known = known
        super().__init__(inputs)

    def _feature_covariate(self, source: str, feature: str) -> pd.Series:
        values = raw_values(self.inputs.stores[source], [feature], self.inputs.table.ids[self.roster.kept])[feature]
        # Only whether there is a value matters here; the model's own constant fills a gap.
        return values if self.inputs.study.assays[source].impute == "none" else values.fillna(0)

    def _without_batch(self, assay: str) -> dict[str, pd.Index]:
        settings = self.inputs.study.measured_assays[assay]
        return without_batch(self.inputs.stores[assay], settings, assay, self.known[assay])

    def _imputed(self, tables: dict[str, pd.DataFrame], *, in_full: bool) -> dict[str, pd.DataFrame]:
        """The model's own imputer fills the gaps."""
        return nothing_imputed()

    def _check_model(self, cohort: Cohort) -> None:
        check_intervals(self.inputs, cohort, self.problems)


class ExternalCohort:
    """The study, with another cohort's files in place of its own. Of the signature's features, `chosen` are read.

    Its variants are named and counted as in the study's own stores, `trained`. Its derived variables use what was
    `learned` in the study, and its derived assays the study's `scorings`.
    """

    def __init__(
        self,
        study: Study,
        name: str,
        label: str,
        trained: Mapping[str, Store],
        chosen: Sequence[str] = (),
        learned: Learned | None = None,
        scorings: Mapping[str, Scoring] | None = None,
    ) -> None:
        analysis = study.analyses[name]
        assert isinstance(analysis, Risk)
        files = analysis.external[label]
        scorings = scorings or {}
        assays = _assay_settings(study, name, files, scorings)
        self.name = name
        self.table = table_like_trained(files.samples, study.samples).learning(learned or Learned())
        if units_behind(self.table, analysis.covariates):
            refuse_other_units(self.table, units_behind(SampleTable(study.samples), analysis.covariates))
        design = {key: getattr(analysis, key) for key in ("weights", "cluster", "censoring_groups")}
        self.unused = [key for key, names in design.items() if names and not all(map(self._has, np.ravel(names)))]
        parts = {
            "samples": self.table.settings,
            "records": files.records,
            "assays": study.assays | assays,
            "analyses": {name: self._own_analysis(analysis, files, chosen)},
        }
        self.study = study.model_copy(update=parts)
        unread = set(self.study.assays_of(name)) - set(assays)
        if unread:
            raise InputError(f"include: it reads {examples(unread)}, which the model does not. Filter by a column.")
        self.same_batches = {assay: file.same_batches for assay, file in files.assays.items()}
        self._known = {assay: set(trained[assay].batches) if same else () for assay, same in self.same_batches.items()}
        self._wanted = {assay: self._features_read(analysis, assay, chosen) for assay in assays}
        of_files = {assay: self._wanted[assay] for assay in files.assays}
        by_name = [assay for assay, features in of_files.items() if features or assay in analysis.scanned_assays]
        variants = {assay: trained[assay].variants for assay in by_name}
        self.stores = survey_new_samples(self.study, self.table, of_files, variants, scorings, self.same_batches)

    def _own_analysis(self, analysis: Risk, files: External, chosen: Sequence[str]) -> Risk:
        """The settings that choose and weight this cohort's samples."""
        changes = {key: Risk.model_fields[key].default for key in (*self.unused, "group_by", "validate_by")}
        changes["include"] = files.include or analysis.include
        changes["design"] = files.design
        changes["auxiliary"] = []
        if files.design.case_cohort:
            changes |= {"weights": None, "cluster": None}
        elif analysis.design.case_cohort and self._has(analysis.design.case_cohort.subcohort):
            raise InputError(
                f"design: its table has {analysis.design.case_cohort.subcohort!r}, so it seems to be a case-cohort "
                "sample too. Give it a design of its own, with its cohort's size."
            )
        if analysis.signature:
            changes["signature"] = analysis.signature.model_copy(update={"features": list(chosen) or None})
        return analysis.model_copy(update=changes)

    def _features_read(self, analysis: Risk, assay: str, chosen: Sequence[str]) -> list[str]:
        features = [feature for source, feature in map(self.study.split, analysis.covariates) if source == assay]
        features += self.study.feature_columns(self.name).get(assay, {}).values()
        if analysis.signature:
            features += analysis.signature.by_assay(chosen).get(assay, [])
        return features

    @property
    def notes(self) -> list[str]:
        """On the alignment of the features that are read. They are shared, and a file's name may be a person's."""
        return [
            f"assays.{assay}{note.removeprefix(store.file)}"
            for assay, store in self.stores.items()
            for note in store.alignment_notes(self._wanted[assay])
        ]

    def _has(self, column: str) -> bool:
        return self.table.has(self.table.settings.column_of(column))

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs(self.study, self.name, self.table, self.stores)

    @cached_property
    def cohort(self) -> Cohort:
        try:
            return _Unfitted(self._inputs, self._known).cohort(components=False)
        except InputError as error:
            raise InputError(*(problem.removeprefix(f"analyses.{self.name}.") for problem in error.problems)) from None

    def variables(self, trained: Cohort) -> pd.DataFrame:
        """The clinical terms and strata of the cohort's samples."""
        ids = self.cohort.outcome.index
        levels = {name: seen for name, seen in levels_of(trained).items() if self.study.split(name)[0] is None}
        frame = read_variables(self._inputs.table, levels, self.table.ids.isin(ids)).loc[ids]
        refuse_new_strata(frame, trained)
        return frame


def _assay_settings(study: Study, name: str, files: External, derived: Collection[str]) -> dict[str, Any]:
    differing = set(files.assays) ^ (set(study.assays_of(name)) - set(study.derived_assays))
    if differing:
        hint = " A derived assay is made from the file of its origin." if derived else ""
        raise InputError(
            f"assays: give a file for each assay that the model uses, and no other: {examples(differing)}.{hint}"
        )
    assays: dict[str, Any] = {
        assay: like_trained(file, study.measured_assays[assay]) for assay, file in files.assays.items()
    }
    return assays | {assay: study.derived_assays[assay].model_copy(update={"include": None}) for assay in derived}


def levels_of(cohort: Cohort) -> Levels:
    """The levels of each covariate and stratum, or None for a number."""
    frame = pd.concat([cohort.covariates, cohort.strata], axis=1)
    return {name: None if own.dtype.kind in "iuf" else own.cat.categories.tolist() for name, own in frame.items()}


def refuse_new_strata(frame: pd.DataFrame, trained: Cohort) -> None:
    strata = trained.strata
    if strata is not None:
        given = pd.MultiIndex.from_frame(frame[strata.columns])
        new = given[~given.isin(pd.MultiIndex.from_frame(strata.astype(object)))]
        if len(new):
            where = ", ".join(f"{name}={level}" for name, level in zip(strata.columns, new[0], strict=True))
            raise InputError(f"No fitted sample is in the stratum {where}, so it has no baseline. Leave it out.")
