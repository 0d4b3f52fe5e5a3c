"""Check a study against its data before any fit, and say what would be analysed."""

import pkgutil
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from survcore.cohort import VISIT_ID, VISIT_TIME
from survcore.cohort.assays.ingest import survey, survey_whole
from survcore.cohort.assays.store import Store
from survcore.cohort.atlas import described_endpoints
from survcore.cohort.build import Builder
from survcore.cohort.clinical.identifiers import Identifiers
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.variables import factor
from survcore.cohort.cohort import Cohort
from survcore.cohort.endpoints.clock import later
from survcore.cohort.endpoints.follow_up import read_follow_up
from survcore.cohort.endpoints.for_each import listed_searches
from survcore.cohort.inputs import Inputs
from survcore.cohort.quality.description import level_counts, tally
from survcore.cohort.quality.label_notes import label_notes
from survcore.cohort.quality.overlap import refuse_shared_people
from survcore.cohort.records.code_counts import code_counts
from survcore.cohort.records.first_records import Found, by_set, find_records
from survcore.cohort.scores.coverage import coverage_lines
from survcore.cohort.scores.definition import Definition
from survcore.cohort.scores.stores import OwnScores
from survcore.cohort.time_varying import described_values
from survcore.errors import InputError, Problems
from survcore.study.analyses import Scan
from survcore.study.endpoints import Endpoint
from survcore.study.grids import folded
from survcore.study.load import InvalidStudy
from survcore.study.patterns import is_pattern
from survcore.study.schema import Study
from survcore.study.wording import examples


def check_study(study: Study) -> str:
    """Read every cell and build every cohort, as a run would. Raises an InputError with all the problems."""
    study.paper.refuse_lacking_software()
    problems = Problems()
    with problems.collect():
        table = SampleTable(study.samples)
    if problems.found:
        paths = [source.path for source in study.sources()[len(study.samples.tables()) :]]
        absent = [path for path in paths if not path.exists() and not is_pattern(path)]
        raise InputError(*problems.found, *(f"{path} does not exist." for path in absent))
    found: Found | None = None
    with problems.collect():
        searches = (search for endpoint in study.endpoints.values() for search in endpoint.searches.values())
        listed = (search for name in study.endpoints for search in listed_searches(study, name))
        found = find_records(study.records, table, [*searches, *listed])
    lines = check_samples(study, table, problems, found)

    stores = _survey_assays(study, table, problems, lines)
    lines += [f"Note: {note}" for note in label_notes(study, table, stores)]
    cohorts: dict[str, pd.Index] = {}
    for name in study.analyses:
        if not set(study.feature_columns(name)) <= set(stores):
            continue
        if found is None and study.endpoints[study.analyses[name].endpoint].searches:
            continue
        with problems.collect():
            inputs = Inputs(study, name, table, stores, found or {})
            if set(study.assays_of(name)) <= set(stores):
                cohort = Builder(inputs).cohort(components=False)
                lines += _described(study, name, cohort)
                lines += _kinds_checks(inputs, cohort, stores)
                lines += described_endpoints(inputs) if inputs.endpoint.for_each else ()
                cohorts[name] = cohort.people
    for name, analysis in study.analyses.items():
        others = getattr(analysis, "replicate_in", ())
        if others:
            with problems.collect(f"analyses.{name}.replicate_in"):
                refuse_shared_people({each: cohorts[each] for each in (name, *others) if each in cohorts}, table)
    if problems.found:
        raise InputError(*folded(problems.found, study.grids))
    return "\n".join(lines)


def _survey_assays(study: Study, table: SampleTable, problems: Problems, lines: list[str]) -> dict[str, Store]:
    """A store for each assay that can be read. Each adds its line of the summary to `lines`."""
    stores: dict[str, Store] = {}
    named = _named_features(study)
    origins = {assay.origin for assay in study.derived_assays.values()}
    for name in study.measured_assays:
        with problems.collect():
            wanted = [feature for source, feature in named if source == name]
            store = survey_whole(study, name, table) if name in origins else survey(study, name, table, wanted)
            lines.append(f"Assay {name}: {store.size} features, {len(store.samples)} matched samples")
            if store.strays:
                lines[-1] += f"; {len(store.strays)} unmatched, such as {examples(store.strays, 3)}"
            stores[name] = store
    for name, assay in study.derived_assays.items():
        with problems.collect():
            origin = stores.get(assay.origin)
            if origin:
                stores[name] = OwnScores(study, name, Definition.of(study, name, origin), origin)
                lines.append(f"Assay {name}: {len(stores[name].names)} scores of {assay.origin}")
    return stores


def _named_features(study: Study) -> list[tuple[str | None, str]]:
    """The source and name of every covariate, and of every feature that is read as a column of the samples."""
    named = [study.split(name) for analysis in study.analyses.values() for name in analysis.covariates]
    for name in study.analyses:
        for columns in study.feature_columns(name).values():
            named += map(study.split, columns)
    return named


def check_samples(study: Study, table: SampleTable, problems: Problems, found: Found | None = None) -> list[str]:
    """What can be checked without the assays, as lines of the summary."""
    people = len(table)
    set_columns = [each.design.matched for each in study.analyses.values() if each.design.matched]
    if set_columns:
        table, found = by_set(table, found, set_columns[0])  # a person's rows may differ from set to set
    starts = [each.interval_start for each in study.endpoints.values() if each.interval_start]
    rows = table
    with problems.collect("interval_start"):
        rows = table.by_row(starts[0])[0] if starts else table  # or from interval to interval
    for name, column in study.samples.onsets.items():
        with problems.collect(f"samples.onsets.{name}"):
            if not study.features_behind([column]):
                table.is_numeric(column)
    for name in study.samples.derive:
        with problems.collect():
            if not study.features_behind([name]):
                rows.is_numeric(name)
    for name in study.samples.factors:
        with problems.collect(f"samples.factors.{name}"):
            if not study.features_behind([name]):
                factor(rows, name, np.zeros(len(rows), bool))
    with problems.collect("samples.patient"):
        patients = table.patients.nunique()
    lines = [study.study.title, "", f"Samples: {people}"]
    if not problems.found:
        if 0 < patients < table.patients[~table.people.duplicated()].count():
            lines[-1] += f", of {patients} patients"
        if study.samples.withdrawn:
            lines[-1] += f"; {len(table.withdrawals.samples)} more withdrew"
        with problems.collect():
            Identifiers(table).refuse_labels(study)
    for name, endpoint in study.endpoints.items():
        with problems.collect(f"endpoints.{name}"):
            if not study.features_behind(endpoint.columns):
                lines.append(_check_endpoint(study, name, table, found))
            if found:
                for row in code_counts(endpoint, found).itertuples():
                    lines.append(f"  {row.cause}: {row.n} with {row.code} in {row.records}")
    return lines


def checked_cohort(inputs: Inputs, stores: Mapping[str, Store]) -> Cohort:
    cohort = Builder(inputs).cohort()
    _kinds_checks(inputs, cohort, stores)
    return cohort


def _kinds_checks(inputs: Inputs, cohort: Cohort, stores: Mapping[str, Store]) -> list[str]:
    checks = map(pkgutil.resolve_name, inputs.analysis.data_checks)
    return [line for check in checks for line in check(inputs.study, inputs.name, cohort, stores)]


def with_data_problems(error: InvalidStudy) -> InputError:
    """The problems of a study file, followed by those that its sound part has with the data."""
    problems = Problems()
    if error.rest is not None:
        with problems.collect():
            check_study(error.rest)
    return InputError(*error.problems, *problems.found)


def _check_endpoint(study: Study, name: str, table: SampleTable, found: Found | None) -> str:
    endpoint = study.endpoints[name]
    # Wrong cells are for each analysis to refuse, since its filter may leave them out.
    graphs = (each.followed_transitions for each in study.analyses.values() if each.endpoint == name)
    transitions = next(filter(None, graphs), None)
    nobody = np.zeros(len(table), bool)
    follow_up = read_follow_up(table, endpoint, nobody, found, transitions)
    frame = follow_up.frame[follow_up.usable]
    longest = pd.Series(follow_up.exits[follow_up.usable]).max()
    beyond = [f"{horizon:g}" for horizon in endpoint.horizons if later(np.array(horizon), longest)]
    if beyond:
        raise InputError(
            f"horizons: {', '.join(beyond)} is past the end of follow-up, {longest:g} {endpoint.unit}. "
            "Risks are not extrapolated, so choose an earlier time."
        )
    return (
        f"Endpoint {name}{_aside(endpoint)}: {tally(frame['status'], endpoint.shared_causes)}, "
        f"{len(table) - len(frame)} without a usable outcome; follow-up to {longest:.5g} {endpoint.unit}"
    )


def _aside(endpoint: Endpoint) -> str:
    return ", before any row's codes" if endpoint.for_each else ""


def _described(study: Study, name: str, cohort: Cohort) -> Iterator[str]:
    analysis = study.analyses[name]
    outcome = cohort.outcome
    tables = cohort.tables()
    status = tables["samples"]["status"]
    unit = study.endpoints[analysis.endpoint].unit
    causes = study.endpoints[analysis.endpoint].shared_causes
    models = "" if analysis.kind == "joint" else f", by {' and '.join(analysis.models)}"
    about = f" for {analysis.cause}{models}" if analysis.cause else ""
    yield f"\nAnalysis {name}: {analysis.kind}{about}"
    for step in cohort.flow[1:].itertuples():
        yield f"  left out  {step.excluded}: {step.step}"
    yield f"  samples   {len(outcome)}{_aside(study.endpoints[analysis.endpoint])}: {tally(status, causes)}"
    if outcome.entry is not None:
        yield f"  entry     {outcome.entry.min():.4g} to {outcome.entry.max():.4g} {unit}"
    visits = cohort.visits
    if analysis.scanned_markers and visits is not None:
        markers = visits.columns.drop([VISIT_ID, VISIT_TIME, *cohort.time_varying])
        span = f"{visits[VISIT_TIME].min():.4g} to {visits[VISIT_TIME].max():.4g} {unit}"
        yield f"  markers   {examples(markers, 8)}, at {len(visits)} visits from {span}"
    roles = {"covariate": cohort.recorded_covariates, "strata": cohort.strata, "group_by": cohort.groups}
    for role, frame in roles.items():
        yield from (f"  {role:9} {variable}: {_values(values)}" for variable, values in pd.DataFrame(frame).items())
    yield from (f"  covariate {variable}: varies in time" for variable in cohort.time_varying)
    for variable, had in described_values(cohort)[cohort.onsets.columns].items():
        yield f"  covariate {variable}: an onset, during the follow-up of {had.sum():.0f}"
    if analysis.followed_transitions:
        yield f"  reached   {', '.join(f'{n} {state}' for state, n in cohort.path[0].count().items())}"
    yield from (f"  covariate {assay}: {n} principal components" for assay, n in analysis.principal_components.items())
    yield from (
        f"  imputed   {name}: {cohort.recorded_covariates[name].isna().sum()} missing" for name in cohort.incomplete
    )
    yield from _unused_settings(study, name, cohort)
    yield from (f"  score     {line}" for line in coverage_lines(tables["coverage"]))
    yield from (f"  caution   {message}" for message in cohort.cautions)
    yield from (f"  note      {message}" for message in cohort.notes["message"])
    yield from _absent_results(study, name, cohort)


def _unused_settings(study: Study, name: str, cohort: Cohort) -> Iterator[str]:
    analysis = study.analyses[name]
    if analysis.missing_covariates == "drop" and {"imputations", "auxiliary"} & analysis.model_fields_set:
        yield "  note      Nothing is imputed until missing_covariates says so."
    if analysis.missing_covariates == "single" and "imputations" in analysis.model_fields_set:
        yield "  note      imputations does not apply, since `single` fills the gaps once."
    if isinstance(analysis, Scan) and analysis.screen and _is_hard_to_screen(analysis, cohort):
        yield "  note      screen saves little or no time with this model, whose features may all be fitted exactly."
    if study.endpoints[analysis.endpoint].landmarks and cohort.changing_groups is None:
        yield "  note      landmarks does not apply, since no group_by changes. To begin at one, set `start`."


def _absent_results(study: Study, name: str, cohort: Cohort) -> Iterator[str]:
    """Notes on what the study file asks for, and the fits will not give."""
    analysis = study.analyses[name]
    status = cohort.tables()["samples"]["status"]
    if "ties" in analysis.model_fields_set and analysis.ties == "efron" and "cause_specific" not in analysis.models:
        yield "  note      ties: efron does not apply, since Fine–Gray always uses Breslow's method."
    if not analysis.followed_transitions:
        for cause in study.endpoints[analysis.endpoint].shared_causes:
            events = int((status == cause).sum())
            if events < getattr(analysis, "min_events", 0):
                yield f"  note      {cause} has {events} event(s), under min_events, so it gets no fits."
    longest = cohort.whole_follow_up.time.max()
    for horizon in study.endpoints[analysis.endpoint].horizons:
        if horizon > longest:
            yield f"  note      Follow-up ends at {longest:g} here, so {horizon:g} gets no risk."


def _is_hard_to_screen(scan: Scan, cohort: Cohort) -> bool:
    """The quick test takes one column for a feature and, with a sandwich or imputations, one row for a sample."""
    is_split = bool(cohort.varying) or cohort.outcome.gaps is not None
    needs_samples = cohort.is_pooled or cohort.weights is not None or cohort.cluster is not None
    return bool(scan.interaction or scan.feature_adjust) or (is_split and needs_samples)


def _values(values: pd.Series) -> str:
    counts = level_counts(values)
    if counts is None:
        return f"{values.min():g} to {values.max():g}"
    shown = ", ".join(f"{level!r} ({n})" for level, n in counts[:8].items())
    return f"{shown}, ..." if len(counts) > 8 else shown
