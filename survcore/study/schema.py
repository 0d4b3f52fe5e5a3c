"""The whole study file, and the references between its sections."""

from collections.abc import Collection, Iterator
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from survcore.study.analyses import Analysis, Scan
from survcore.study.assays import Assay, Markers
from survcore.study.endpoints import Endpoint
from survcore.study.grids import MOST_ANALYSES
from survcore.study.joint import Joint
from survcore.study.model import Model
from survcore.study.risk import Risk
from survcore.study.row_filter import columns_of, parse_filter
from survcore.study.samples import Samples
from survcore.study.section import Named, Section, Text
from survcore.study.sources import Source
from survcore.study.wording import examples, spelling, suggestion

AnyAnalysis = Annotated[Scan | Model | Risk | Joint, Field(discriminator="kind")]


class About(Section):
    """The study's title and seed."""

    title: Text = "Survival study"
    """The report's title."""
    seed: int = Field(default=1, ge=0, lt=2**32)
    """Seeds everything that is random."""
    show_samples: bool = False
    """List the excluded samples in the report, and put the tables with a row for each sample in the workbook."""


class Study(Section):
    """A survcore study file. Paths are relative to it."""

    study: About = About()
    """The study's title and seed."""
    samples: Samples
    """The clinical table."""
    endpoints: Named[Endpoint] = Field(max_length=5000)
    """Outcomes by name."""
    assays: Named[Assay] = Field({}, max_length=100)
    """Omics matrices by name."""
    markers: Named[Markers] = Field({}, max_length=100)
    """Tables of repeated measurements by name."""
    analyses: Named[AnyAnalysis] = Field(max_length=MOST_ANALYSES)
    """Analyses by name. Each gets a folder of results."""
    grids: SkipJsonSchema[Named[dict[Text, dict[Text, Text]]]] = Field({})
    """Filled in on loading: each grid's analyses, with the label of each key that varies."""

    def sources(self) -> list[Source]:
        """Every file that the study names."""
        assays = [source for assay in self.assays.values() for source in assay.sources()]
        own = [source for analysis in self.analyses.values() for source in analysis.own_sources]
        return [*self.samples.tables(), *assays, *self.markers.values(), *own]

    def split(self, covariate: str) -> tuple[str | None, str]:
        """A covariate's assay or markers (None for a column of samples), and its name there."""
        source, colon, name = covariate.partition(":")
        return (source, name.strip()) if colon and source in self.assays | self.markers else (None, covariate)

    def assays_of(self, analysis: str) -> list[str]:
        """Every assay that an analysis reads, the scanned one first."""
        return list(dict.fromkeys([*self.fitted_assays_of(analysis), *self.feature_columns(analysis)]))

    def feature_columns(self, analysis: str) -> dict[str, dict[str, str]]:
        """By assay, the features that an analysis reads as if they were columns of samples, by the column's name."""
        settings, found = self.analyses[analysis], dict[str, dict[str, str]]()
        filtered = columns_of(parse_filter(settings.include)) if settings.include and self.assays else []
        covariates = [name for name in settings.covariates if self.split(name)[0] is None]
        named = [*covariates, *settings.scanned_variables, *settings.other_covariates, *filtered]
        behind = {spelling(name): factor.column for name, factor in self.samples.factors.items()}
        for name in filter(None, [*named, *settings.strata, *(settings.censoring_groups or ()), settings.group_by]):
            source, feature = self.split(column := behind.get(spelling(name)) or name)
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
        return list(dict.fromkeys(named))

    def markers_of(self, analysis: str) -> list[str]:
        """Every table of markers that an analysis reads, the scanned one first."""
        settings = self.analyses[analysis]
        return list(dict.fromkeys(filter(None, [settings.scanned_markers, *self._sources(settings, self.markers)])))

    def _sources(self, analysis: Analysis, among: Collection[str]) -> list[str]:
        return [source for source, _ in map(self.split, analysis.covariates) if source and source in among]

    def broken_references(self, name: str) -> Iterator[str]:
        """What an analysis asks of the other sections and cannot have, each starting with a key."""
        analysis = self.analyses[name]
        for key, value, section in analysis.references:
            if value is not None and value not in (known := getattr(self, section)):
                yield f"{key}: {value!r} is not defined. {suggestion(value, known)}"
        if (endpoint := self.endpoints.get(analysis.endpoint)) and (causes := endpoint.cause_names):
            if analysis.cause is None:
                yield f"cause: is missing. Choose from {examples(causes, 20)}."
            elif analysis.cause not in causes:
                yield f"cause: {analysis.cause!r} is not a cause of that endpoint. {suggestion(analysis.cause, causes)}"
        if outside := [column for column in analysis.other_covariates if self.split(column)[0]]:
            yield f"sensitivity: {examples(outside)} is neither a column of samples nor in adjust. Use `kind: model`."
        if isinstance(analysis, Risk) and (assays := self.feature_columns(name)):
            yield (
                f"kind: a risk model reads {examples(assays)} only through `terms` and `signature`, since it must be "
                "applied to new samples. To filter, stratify or group by a feature, make it a column of samples."
            )
        if self.markers_of(name):
            yield from analysis.varying_conflicts([c for c in analysis.covariates if self.split(c)[0] in self.markers])
