"""A risk analysis's profiles and candidate features, and its settings checked against its cohorts."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from survcore.arrays import Positions
from survcore.cohort.assays.store import Store
from survcore.cohort.clinical.new_samples import level_meant
from survcore.cohort.cohort import Cohort
from survcore.cohort.endpoints.clock import later
from survcore.cohort.external import ExternalCohort, levels_of, refuse_new_strata
from survcore.cohort.risk_origin import refuse_late_beginning, refuse_unknown_beginning
from survcore.cohort.scores.opening import learn_scorings
from survcore.errors import InputError, Problems
from survcore.estimators.design import group_codes, refuse_late_strata
from survcore.study.risk import Risk
from survcore.study.schema import Study
from survcore.study.wording import examples

MOST_SIGNATURE_CELLS = 10**9


def read_profiles(profiles: Mapping[str, Mapping[str, str]], cohort: Cohort) -> pd.DataFrame:
    """A row for each profile."""
    frame = pd.DataFrame.from_dict(dict(profiles), orient="index")
    problems = Problems()
    known = levels_of(cohort)
    for name, given in frame.items():
        levels = known[str(name)]
        if levels is None:
            frame[name] = pd.to_numeric(given, errors="coerce").astype(float).where(np.isfinite)
        else:
            frame[name] = [level_meant(value, levels) for value in given]
        remedy = "Give a number." if levels is None else f"Choose one of {examples(levels, 20)}."
        for profile, value in given[frame[name].isna()].items():
            problems.add(f"profiles.{profile}: {name} is {value!r}, which the model does not know. {remedy}")
    problems.raise_if_any()
    if profiles:
        with problems.collect("profiles"):
            refuse_new_strata(frame, cohort)
    problems.raise_if_any()
    return frame


def candidate_rows(
    analysis: Risk, assay: str, stores: Mapping[str, Store], others: Iterable[Mapping[str, Store]]
) -> Positions:
    """The features that the signature may choose. With `shared_features`, those that the `others` have too."""
    assert analysis.signature
    store = stores[assay]
    wanted = analysis.features_by_assay[assay]
    rows = pd.unique(store.find(wanted)) if wanted else np.arange(len(store.names))
    if analysis.signature.shared_features:
        for theirs in others:
            other = theirs[assay]
            observed = other.names[other.features["missing"] < 1]
            rows = rows[store.names[rows].isin(observed)]
    if not len(rows):
        raise InputError(f"signature: no feature of {store.file} is in every external cohort under the same name.")
    return rows


def check_risk(study: Study, name: str, cohort: Cohort, stores: Mapping[str, Store]) -> Iterator[str]:
    """Lines for the summary of a check, or an InputError with all that stands in the way."""
    analysis = study.analyses[name]
    outcome = cohort.outcome
    problems = Problems()
    key = f"analyses.{name}"
    assert isinstance(analysis, Risk)
    if outcome.withheld:
        raise InputError(f"{key}: {outcome.withheld}")
    horizons = study.endpoints[analysis.endpoint].horizons
    if not horizons:
        problems.add(
            f"endpoints.{analysis.endpoint}.horizons: {key} needs the times to predict for. Give at least one."
        )
    with problems.collect(key):
        if horizons:
            refuse_unknown_beginning(outcome, horizons)
            yield from _check_follow_up(cohort, horizons, "the study")
    for problem in (*_setting_problems(analysis, cohort, horizons), *_fold_problems(analysis, cohort)):
        problems.add(f"{key}.{problem}")
    with problems.collect(f"{key}.strata"):
        refuse_late_strata(outcome, None if cohort.strata is None else group_codes(cohort.strata))
    with problems.collect(key):
        read_profiles(analysis.profiles, cohort)
    others = {}
    scorings = learn_scorings(study, name, stores, outcome.index) if analysis.external else {}
    for label in analysis.external:
        with problems.collect(f"{key}.external.{label}"):
            external = ExternalCohort(study, name, label, stores, learned=cohort.learned, scorings=scorings)
            yield from _check_external(label, external, cohort, horizons)
            others[label] = external.stores
    problems.raise_if_any()
    yield from _check_signature(analysis, key, stores, others, len(outcome))


def _check_external(label: str, external: ExternalCohort, ours: Cohort, horizons: Sequence[float]) -> Iterator[str]:
    yield f"  external  {label}: {len(external.variables(ours))} samples"
    theirs = external.cohort.outcome
    if theirs.withheld:
        raise InputError(theirs.withheld)
    yield from (f"  caution   In {label}: {message}" for message in external.cohort.cautions)
    yield from (f"  note      In {label}: {message}" for message in external.cohort.notes["message"])
    yield from (f"  note      In {label}: {note}" for note in external.notes)
    for unused in external.unused:
        yield f"  note      {label} lacks the column for {unused}, so its validation does without."
    if not horizons:
        return
    refuse_late_beginning(ours.outcome, theirs.first_entry, min(horizons), "this cohort")
    refuse_late_beginning(theirs, ours.outcome.first_entry, min(horizons), "the study itself")
    yield from _check_follow_up(external.cohort, horizons, label)
    end = theirs.time.max()
    if later(np.array(max(horizons)), end):
        yield f"  note      {label} is followed only to {end:g}, so later risks are not validated."


def _check_signature(
    analysis: Risk, key: str, stores: Mapping[str, Store], others: Mapping[str, Mapping[str, Store]], samples: int
) -> Iterator[str]:
    """`others` are the external cohorts' stores."""
    problems = Problems()
    features = 0
    for assay in analysis.scanned_assays:
        store = stores[assay]
        rows = candidate_rows(analysis, assay, stores, others.values())
        features += len(rows)
        yield f"  signature {assay}: {len(rows)} candidate features"
        for label, own in others.items():
            is_not_repeat = store.features["into"].to_numpy()[rows] == rows
            candidates = store.names[rows[is_not_repeat]].tolist()
            yield from (f"  note      {note}" for note in own[assay].alignment_notes(candidates))
            try:
                own[assay].find(candidates)
            except InputError as error:
                problems.add(f"{key}.external.{label}: {error} To do without, set signature.shared_features: true.")
    if features * samples > MOST_SIGNATURE_CELLS:
        problems.add(
            f"{key}.signature: {features:,} features of {samples:,} samples are over the limit of "
            f"{MOST_SIGNATURE_CELLS:,} cells. List fewer in signature.features."
        )
    problems.raise_if_any()


def _setting_problems(analysis: Risk, cohort: Cohort, horizons: Sequence[float]) -> Iterator[str]:
    groups = analysis.risk_groups
    if groups and horizons and groups.horizon not in (None, *horizons):
        known = ", ".join(f"{horizon:g}" for horizon in horizons)
        yield f"risk_groups.horizon: choose one of the endpoint's horizons, {known}, or add it there."
    events = np.count_nonzero(cohort.outcome.codes == cohort.outcome.code(analysis.cause))
    if events < max(analysis.min_events, 2):
        yield f"cause: {analysis.cause!r} has {events} event(s), too few for a model; see min_events."


def _fold_problems(analysis: Risk, cohort: Cohort) -> Iterator[str]:
    split = _split_clusters(cohort)
    if split:
        yield (
            f"validate_by: {split} of the clusters of {analysis.cluster!r} lie in more than one "
            f"{analysis.validate_by}, so a model would have seen a part of what it predicts. Give each cluster one."
        )
    units = len(cohort.outcome) if cohort.cluster is None else cohort.cluster.nunique()
    trained = units - math.ceil(units / analysis.folds)
    if analysis.folds > units // 2:
        yield (
            f"folds: {analysis.folds} is too many for {units} independent samples or clusters, since risks are "
            f"compared within a fold. Choose at most {units // 2}."
        )
    elif analysis.signature and analysis.signature.inner_folds > trained:
        yield f"signature.inner_folds: a training set has only {trained} samples or clusters. Choose fewer folds."


def _split_clusters(cohort: Cohort) -> int:
    if cohort.centres is None or cohort.cluster is None:
        return 0
    return int((cohort.centres.groupby(cohort.cluster, observed=True).nunique() > 1).sum())


def _check_follow_up(cohort: Cohort, horizons: Sequence[float], label: str) -> Iterator[str]:
    """The validation weights each censoring group by itself, so each must be followed from beginning to horizon."""
    outcome = cohort.outcome
    groups = cohort.censoring_groups
    if groups is None:
        return
    if outcome.entry is not None:
        firsts = pd.Series(outcome.entry, outcome.index).groupby(groups, observed=True).min()
        refuse_late_beginning(outcome, firsts.max(), min(horizons), f"the censoring group {firsts.idxmax()!r}")
    ends = pd.Series(outcome.time, outcome.index).groupby(groups, observed=True).max()
    if later(np.array(max(horizons)), ends.min()):
        yield (
            f"  note      The censoring group {ends.idxmin()!r} of {label} is followed only to {ends.min():g}, "
            "so later risks may not be validated."
        )
