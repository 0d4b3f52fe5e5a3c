"""The external cohorts and profiles of a risk analysis."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from survcore.cohort.build import Builder
from survcore.cohort.cohort import Cohort
from survcore.cohort.ingest import survey
from survcore.cohort.inputs import Inputs
from survcore.cohort.newcomers import Levels, level_meant, like_trained, raw_values, read_variables
from survcore.cohort.samples import SampleTable
from survcore.cohort.store import Positions, Store
from survcore.errors import InputError, Problems
from survcore.estimators.design import group_codes, refuse_late_strata
from survcore.study.risk import Risk
from survcore.study.samples import Samples
from survcore.study.schema import Study
from survcore.study.wording import examples

MOST_SIGNATURE_CELLS = 10**9


class _Unfitted(Builder):
    """No model is fitted to these samples, so neither the features' filters nor the design's rank apply."""

    def _feature_covariate(self, source: str, feature: str) -> pd.Series:
        values = raw_values(self.inputs.stores[source], [feature], self.inputs.table.ids[self.roster.kept])[0][feature]
        # Only whether there is a value matters here; the model's own constant fills a gap.
        return values if self.inputs.study.assays[source].impute == "none" else values.fillna(0)

    def _check_model(self, cohort: Cohort) -> None:
        pass


class ExternalCohort:
    """The study, with another cohort's files in place of its own. Of the signature's assay, `chosen` is read."""

    def __init__(self, study: Study, name: str, label: str, chosen: Sequence[str] = ()) -> None:
        analysis = study.analyses[name]
        assert isinstance(analysis, Risk)
        files, ours = analysis.external[label], study.samples
        if differing := set(files.assays) ^ set(study.assays_of(name)):
            raise InputError(
                f"assays: give a file for each assay that the model uses, and no other: {examples(differing)}."
            )
        inherited = {
            "id": files.samples.id or ours.id,
            "factors": ours.factors | files.samples.factors,
            "missing": [*ours.missing, *files.samples.missing],
        }
        self.table = SampleTable(Samples.model_validate(dict(files.samples) | inherited))
        design = {key: getattr(analysis, key) for key in ("weights", "cluster", "censoring_groups")}
        self.unused = [key for key, names in design.items() if names and not all(map(self._has, np.ravel(names)))]
        changes = {key: Risk.model_fields[key].default for key in (*self.unused, "group_by")}
        if analysis.signature:
            changes["signature"] = analysis.signature.model_copy(update={"features": list(chosen) or None})
        assays = {assay: like_trained(file, study.assays[assay]) for assay, file in files.assays.items()}
        parts = {"assays": study.assays | assays, "analyses": {name: analysis.model_copy(update=changes)}}
        self.name, self.study = name, study.model_copy(update=parts | {"samples": self.table.settings})
        terms = [study.split(term) for term in analysis.terms]
        self.stores = {
            assay: survey(self.study, assay, self.table, [*chosen, *(f for source, f in terms if source == assay)])
            for assay in assays
        }

    def _has(self, column: str) -> bool:
        declared = self.table.settings.factors.get(column)
        return self.table.has((declared and declared.column) or column)

    @cached_property
    def cohort(self) -> Cohort:
        try:
            return _Unfitted(Inputs(self.study, self.name, self.table, self.stores)).cohort(components=False)
        except InputError as error:
            raise InputError(*(problem.removeprefix(f"analyses.{self.name}.") for problem in error.problems)) from None

    def variables(self, trained: Cohort) -> pd.DataFrame:
        """The clinical terms and strata of the cohort's samples."""
        ids = self.cohort.outcome.index
        levels = {name: seen for name, seen in _levels(trained).items() if self.study.split(name)[0] is None}
        frame = read_variables(self.table, levels, self.table.ids.isin(ids)).loc[ids]
        _refuse_new_strata(frame, trained)
        return frame


def _levels(cohort: Cohort) -> Levels:
    frame = pd.concat([cohort.covariates, cohort.strata], axis=1)
    return {name: None if v.dtype.kind in "iuf" else v.cat.categories.tolist() for name, v in frame.items()}


def _refuse_new_strata(frame: pd.DataFrame, trained: Cohort) -> None:
    if (strata := trained.strata) is not None:
        given = pd.MultiIndex.from_frame(frame[strata.columns])
        if len(new := given[~given.isin(pd.MultiIndex.from_frame(strata.astype(object)))]):
            where = ", ".join(f"{name}={level}" for name, level in zip(strata.columns, new[0], strict=True))
            raise InputError(f"No fitted sample is in the stratum {where}, so it has no baseline. Leave it out.")


def read_profiles(analysis: Risk, cohort: Cohort) -> pd.DataFrame:
    """A row for each profile."""
    frame, problems = pd.DataFrame.from_dict(analysis.profiles, orient="index"), Problems()
    for name, levels in _levels(cohort).items() if analysis.profiles else ():
        given = frame[name]
        if levels is None:
            frame[name] = pd.to_numeric(given, errors="coerce").astype(float).where(np.isfinite)
        else:
            frame[name] = [level_meant(value, levels) for value in given]
        remedy = "Give a number." if levels is None else f"Choose one of {examples(levels, 20)}."
        for profile, value in given[frame[name].isna()].items():
            problems.add(f"profiles.{profile}: {name} is {value!r}, which the model does not know. {remedy}")
    problems.raise_if_any()
    if analysis.profiles:
        with problems.collect("profiles"):
            _refuse_new_strata(frame, cohort)
    problems.raise_if_any()
    return frame


def candidate_rows(analysis: Risk, store: Store, others: Sequence[Store]) -> Positions:
    """The features that the signature may choose. With `shared_features`, those that the `others` have too."""
    assert analysis.signature
    wanted = analysis.signature.features
    rows = pd.unique(store.find(wanted)) if wanted else np.arange(len(store.names))
    for other in others if analysis.signature.shared_features else ():
        rows = rows[store.names[rows].isin(other.names[other.features["missing"] < 1])]
    if not len(rows):
        raise InputError(f"signature: no feature of {store.file} is in every external cohort under the same name.")
    return rows


def check_risk(study: Study, name: str, cohort: Cohort, stores: Mapping[str, Store]) -> Iterator[str]:
    """Lines for the summary of a check, or an InputError with all that stands in the way."""
    analysis, outcome, problems, key = study.analyses[name], cohort.outcome, Problems(), f"analyses.{name}"
    assert isinstance(analysis, Risk)
    if not study.endpoints[analysis.endpoint].horizons:
        problems.add(
            f"endpoints.{analysis.endpoint}.horizons: {key} needs the times to predict for. Give at least one."
        )
    if (events := np.count_nonzero(outcome.codes == outcome.code(analysis.cause))) < max(analysis.min_events, 2):
        problems.add(f"{key}.cause: {analysis.cause!r} has {events} event(s), too few for a model; see min_events.")
    units = len(outcome) if cohort.cluster is None else cohort.cluster.nunique()
    if analysis.folds > units:
        problems.add(f"{key}.folds: {analysis.folds} is more than the {units} independent samples or clusters.")
    with problems.collect(f"{key}.strata"):
        refuse_late_strata(outcome, None if cohort.strata is None else group_codes(cohort.strata))
    with problems.collect(key):
        read_profiles(analysis, cohort)
    others = {}
    for label in analysis.external:
        with problems.collect(f"{key}.external.{label}"):
            external = ExternalCohort(study, name, label)
            yield f"  external  {label}: {len(external.variables(cohort))} samples"
            others[label] = external.stores
    problems.raise_if_any()
    for assay in analysis.scanned_assays:
        store = stores[assay]
        rows = candidate_rows(analysis, store, [theirs[assay] for theirs in others.values()])
        yield f"  signature {assay}: {len(rows)} candidate features"
        if len(rows) * len(outcome) > MOST_SIGNATURE_CELLS:
            problems.add(
                f"{key}.signature: {len(rows):,} features of {len(outcome):,} samples are over the limit of "
                f"{MOST_SIGNATURE_CELLS:,} cells. List fewer in signature.features."
            )
        for label, theirs in others.items():
            try:
                theirs[assay].find(store.names[rows[store.features["into"].to_numpy()[rows] == rows]].tolist())
            except InputError as error:
                problems.add(f"{key}.external.{label}: {error} To do without, set signature.shared_features: true.")
    problems.raise_if_any()
