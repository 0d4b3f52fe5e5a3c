"""The whole study file, and the references between its sections."""

import operator
import pkgutil
from collections.abc import Collection, Iterator
from functools import reduce
from typing import TYPE_CHECKING, Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from survcore.study.analyses import Analysis, Scan
from survcore.study.assays import AnyAssay, Assay, DerivedAssay, Markers
from survcore.study.atlas import Atlas
from survcore.study.disclosure import Disclosure
from survcore.study.endpoints import Endpoint
from survcore.study.expression import columns_of, learns
from survcore.study.grids import MOST_ANALYSES
from survcore.study.kinds import REGISTRY, has_grids
from survcore.study.labels import Labels
from survcore.study.paper import Paper
from survcore.study.parser import parse
from survcore.study.records import CodeSearch, Records, code_range
from survcore.study.risk import Risk
from survcore.study.samples import Samples, Withdrawn
from survcore.study.section import Named, StudySection, Text
from survcore.study.sources import Source
from survcore.study.wording import examples, suggestion

if TYPE_CHECKING:
    AnyAnalysis = Analysis
else:
    _SETTINGS = (pkgutil.resolve_name(settings) for settings, _ in REGISTRY.values())
    AnyAnalysis = Annotated[reduce(operator.or_, _SETTINGS), Field(discriminator="kind")]


class About(StudySection):
    """The study's title and seed."""

    title: Text = "Survival study"
    """The report's title."""
    seed: int = Field(default=1, ge=0, lt=2**32)
    """Seeds everything that is random."""
    show_samples: bool = False
    """List the excluded samples in the report, and put the tables with a row for each sample in the workbook."""
    disclosure: Disclosure | None = None
    """Hide small counts and event times in all that is meant to be shared."""

    def conflicts(self) -> Iterator[str]:
        if self.disclosure and self.show_samples:
            yield "show_samples: it lists people in the report, which `disclosure` forbids. Remove one of the two."


class Study(StudySection):
    """A survcore study file. Paths are relative to it."""

    study: About = About()
    """The study's title and seed."""
    samples: Samples
    """The clinical table."""
    records: Named[Records] = Field({}, max_length=100)
    """Tables of coded records by name."""
    endpoints: Named[Endpoint] = Field(max_length=5000)
    """Outcomes by name."""
    assays: Named[AnyAssay] = Field({}, max_length=100)
    """Omics matrices, and scores derived from them, by name."""
    markers: Named[Markers] = Field({}, max_length=100)
    """Tables of repeated measurements by name."""
    analyses: Named[AnyAnalysis] = Field(max_length=MOST_ANALYSES)
    """Analyses by name. Each gets a folder of results."""
    labels: Labels = Labels()
    """The reader's words for what this file names."""
    paper: Paper = Paper()
    """The figures' widths and formats, and the Word file."""
    grids: SkipJsonSchema[Named[dict[Text, dict[Text, Text]]]] = Field({})
    """Filled in on loading: each grid's analyses, with the label of each key that varies."""

    def sources(self) -> list[Source]:
        """Every file that the study names."""
        assays = [source for assay in self.assays.values() for source in assay.sources()]
        records = [table for source in self.records.values() for table in source.tables()]
        own = [source for analysis in self.analyses.values() for source in analysis.own_sources]
        lists = [endpoint.for_each for endpoint in self.endpoints.values() if endpoint.for_each]
        return [*self.samples.tables(), *assays, *self.markers.values(), *records, *own, *lists]

    @property
    def measured_assays(self) -> dict[str, Assay]:
        return {name: assay for name, assay in self.assays.items() if isinstance(assay, Assay)}

    @property
    def derived_assays(self) -> dict[str, DerivedAssay]:
        return {name: assay for name, assay in self.assays.items() if isinstance(assay, DerivedAssay)}

    def _with_origins(self, assays: list[str]) -> list[str]:
        origins = [assay.origin for assay in map(self.assays.get, assays) if isinstance(assay, DerivedAssay)]
        return list(dict.fromkeys([*assays, *origins]))

    def searches(self) -> list[CodeSearch]:
        """What the analyses' endpoints look for in the records."""
        endpoints = {analysis.endpoint for analysis in self.analyses.values()}
        return sorted({search for name in endpoints for search in self.endpoints[name].searches.values()})

    def withdraws_anyone(self) -> bool:
        return any(isinstance(source, Withdrawn) for source in self.sources())

    def split(self, covariate: str) -> tuple[str | None, str]:
        """A covariate's assay or markers (None for a column of samples), and its name there."""
        source, colon, name = covariate.partition(":")
        return (source, name.strip()) if colon and source in self.assays | self.markers else (None, covariate)

    def assays_of(self, analysis: str) -> list[str]:
        """Every assay that an analysis reads, the scanned one first."""
        return self._with_origins([*self.fitted_assays_of(analysis), *self.feature_columns(analysis)])

    def selecting_variables(self, analysis: str) -> list[str]:
        """The variables that decide who is in an analysis."""
        settings = self.analyses[analysis]
        endpoint = self.endpoints.get(settings.endpoint)
        choice = self.samples.one_per_patient
        chosen_by = filter(None, [choice.lowest, choice.highest] if choice else ())
        filtered = columns_of(parse(settings.include)) if settings.include else []
        censoring = filter(None, map(self.samples.onset, endpoint.censor_at if endpoint else ()))
        return [*filtered, *(endpoint.columns if endpoint else ()), *censoring, *chosen_by]

    def fitted_variables(self, analysis: str) -> list[str]:
        """The variables of the samples that an analysis's models and tables use."""
        settings = self.analyses[analysis]
        named = [*(name for name in settings.covariates if self.split(name)[0] is None), *settings.design_columns]
        return [self.samples.onset(name) or name for name in named]

    def variables_of(self, analysis: str) -> list[str]:
        return [*self.fitted_variables(analysis), *self.selecting_variables(analysis)]

    def feature_columns(self, analysis: str) -> dict[str, dict[str, str]]:
        """By assay, the features that an analysis reads as if they were columns of samples, by the column's name."""
        return self.features_behind(self.variables_of(analysis))

    def features_behind(self, variables: list[str]) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for column in map(self.samples.column_of, self.samples.variables_behind(variables) if self.assays else ()):
            source, feature = self.split(column)
            if source and source in self.assays:
                found.setdefault(source, {})[column] = feature
        return found

    def fitted_assays_of(self, analysis: str) -> list[str]:
        """The assays whose cleaned values enter an analysis's models, the scanned one first."""
        settings = self.analyses[analysis]
        named = [
            *settings.scanned_assays,
            *self._sources(settings, self.assays),
            *sorted(settings.principal_components),
        ]
        return self._with_origins(named)

    def markers_of(self, analysis: str) -> list[str]:
        """Every table of markers that an analysis reads, the scanned one first."""
        settings = self.analyses[analysis]
        return list(dict.fromkeys(filter(None, [settings.scanned_markers, *self._sources(settings, self.markers)])))

    def varying_covariates(self, analysis: str) -> list[str]:
        """Its onsets and markers. Of start-stop rows, only the data say which columns vary."""
        covariates = self.analyses[analysis].covariates
        return [name for name in covariates if self.samples.onset(name) or self.split(name)[0] in self.markers]

    def _sources(self, analysis: Analysis, among: Collection[str]) -> list[str]:
        return [source for source, _ in map(self.split, analysis.covariates) if source and source in among]

    def broken_references(self, name: str) -> Iterator[str]:
        """What an analysis asks of the other sections and cannot have, each starting with a key."""
        analysis = self.analyses[name]
        for key, value, section in analysis.references:
            known = getattr(self, section)
            if value is not None and value not in known:
                yield f"{key}: {value!r} is not defined. {suggestion(value, known)}"
        endpoint = self.endpoints.get(analysis.endpoint)
        if endpoint and endpoint.cause_names:
            yield from analysis.endpoint_conflicts(endpoint)
            if isinstance(analysis, Scan):
                yield from self._broken_causes(analysis, endpoint)
            elif endpoint.for_each:
                yield f"endpoint: {analysis.endpoint!r} has for_each, which only a scan takes. Define one endpoint."
        is_in_grid = any(name in cells for cells in self.grids.values())
        if is_in_grid and not has_grids(analysis.kind):
            yield f"grid: kind {analysis.kind} cannot be in a grid: no table compares those. Write each analysis out."
        drawn = analysis.design.case_cohort
        causes = endpoint.cause_names if endpoint else []
        if drawn and endpoint:
            unknown = [cause for cause in drawn.cases or () if cause not in causes]
            if unknown:
                yield f"design.case_cohort.cases: {unknown[0]!r} is not a cause. {suggestion(unknown[0], causes)}"
        varying = self.varying_covariates(name)
        in_time = endpoint and (endpoint.interval_start or endpoint.censor_at)
        grouped_by_onset = analysis.group_by and self.samples.onset(analysis.group_by)
        if analysis.followed_transitions and grouped_by_onset:
            yield f"group_by: the onset {analysis.group_by!r} is not known at the start. Make it a state, or a term."
        if analysis.design.matched and (varying or self.markers_of(name) or in_time or grouped_by_onset):
            yield (
                "design: matched sets take no markers, onsets or start–stop rows. "
                "Give each row the value at its set's time, as a column."
            )
        outside = [column for column in analysis.other_covariates if self.split(column)[0]]
        if outside:
            yield f"sensitivity: {examples(outside)} is neither a column of samples nor in adjust. Use `kind: model`."
        if isinstance(analysis, Risk):
            yield from self._not_for_new_samples(name, analysis)
        if varying or self.markers_of(name):
            yield from analysis.varying_conflicts(varying)
        yield from self._misplaced_onsets(analysis)

    def _misplaced_onsets(self, analysis: Analysis) -> Iterator[str]:
        """An onset may be a covariate or the group_by, but no other column, and no source of a derived variable."""
        fixed = analysis.design_columns
        if analysis.group_by:
            fixed.remove(analysis.group_by)
        named = [*analysis.covariates, *analysis.design_columns]
        sources = [each for name in named for each in self.samples.variables_behind([name])[1:]]
        onsets = [name for name in (*fixed, *sources) if self.samples.onset(name)]
        if onsets:
            yield (
                f"{analysis.covariates_key}: the onset {onsets[0]!r} is not known at the start, so it can only be a "
                "covariate, an interaction or the group_by. Nothing can be stratified by it, or derived from it."
            )

    def _broken_causes(self, scan: Scan, endpoint: Endpoint) -> Iterator[str]:
        causes = endpoint.cause_names
        unknown = [cause for cause in scan.causes if cause not in causes]
        if unknown:
            yield f"causes: {unknown[0]!r} is not a cause of that endpoint. {suggestion(unknown[0], causes)}"
        elif scan.causes and scan.cause in causes and scan.cause not in scan.causes:
            yield f"causes: add {scan.cause!r}, the cause of interest."
        if isinstance(scan, Atlas) and not endpoint.for_each:
            yield "kind: an atlas needs an endpoint with for_each. Use `kind: scan`."
        elif endpoint.for_each and scan.cause in causes and scan.cause != endpoint.listed_cause:
            yield f"cause: must be {endpoint.listed_cause!r}, whose codes for_each lists."

    def _not_for_new_samples(self, name: str, analysis: Risk) -> Iterator[str]:
        selecting = self.selecting_variables(name)
        columns = map(self.samples.column_of, self.variables_of(name))
        assays = [source for source, _ in map(self.split, columns) if source in self.assays]
        derived = [assay for assay in self.feature_columns(name) if assay in self.derived_assays]
        if assays:
            yield (
                f"kind: a risk model reads {examples(dict.fromkeys(assays))} only through `terms`, `signature` and "
                "derived variables. To filter, stratify or group by a feature, give it a name in samples.derive."
            )
        elif derived:
            yield (
                f"kind: a derived variable reads {examples(derived)} with the constants of all samples, also of those "
                "that a risk model holds out. Name the score in `terms`, `compare` or `signature`."
            )
        endpoint = self.endpoints.get(analysis.endpoint)
        filters = filter(None, [analysis.include, endpoint and endpoint.include])
        if self.samples.learning(selecting) or any(learns(parse(text)) for text in filters):
            yield (
                "include: a summary such as a median decides who is in this risk model, so its validation would have "
                "learned from the held-out samples. Write the number."
            )
        if endpoint:
            for label, cohort in analysis.external.items():
                differing = set(cohort.records) ^ set(self.endpoints[analysis.endpoint].record_sources)
                if differing:
                    yield f"external.{label}.records: give exactly those that the endpoint uses: {examples(differing)}."

    def broken_origin(self, assay: DerivedAssay) -> Iterator[str]:
        if assay.origin in self.derived_assays:
            yield f"from: {assay.origin!r} is derived itself. Name an assay that has a file."
        elif assay.origin not in self.assays:
            yield f"from: {assay.origin!r} is not defined. {suggestion(assay.origin, self.measured_assays)}"

    def unfit_replications(self, name: str, faulty: Collection[str]) -> Iterator[str]:
        """What keeps a scan from being combined with those that it names. The `faulty` have their own messages."""
        scan = self.analyses[name]
        assert isinstance(scan, Scan)
        scans = {other: each for other, each in self.analyses.items() if isinstance(each, Scan) and other != name}
        for other in (other for other in scan.replicate_in if other not in faulty):
            if other not in scans:
                yield f"{other!r} is not another scan of this study. {suggestion(other, scans)}"
            elif isinstance(scans[other], Atlas):
                yield f"{other!r} has many endpoints. Name a scan of one."
            elif scans[other].interaction != scan.interaction:
                yield f"{other!r} has another `interaction`, and so tests another term. Make them the same."
            elif scans[other].cause != scan.cause or set(scans[other].models).isdisjoint(scan.models):
                yield f"{other!r} must have the cause {scan.cause!r} too, and one of the same models."

    def broken_searches(self, name: str) -> Iterator[str]:
        """What an endpoint asks of the records or the onsets and cannot have, each starting with a key."""
        for onset in self.endpoints[name].censor_at:
            if not self.samples.onset(onset):
                yield f"censor_at: {onset!r} is not among samples.onsets. {suggestion(onset, self.samples.onsets)}"
        for cause, columns in self.endpoints[name].first_of.items():
            for source, codes in columns.codes_by_source.items():
                digits = [code for code in codes if code_range(code).low.isdigit()]
                if source not in self.records:
                    yield f"first_of.{cause}.records: {source!r} is not defined. {suggestion(source, self.records)}"
                elif not self.records[source].match and digits:
                    yield (
                        f"first_of.{cause}.codes: {examples(digits)} is all digits. Set records.{source}.match to "
                        "prefix if a code covers those that start with it (ICD-9), or to exact (SNOMED, OMOP)."
                    )
