"""The keys of `kind: risk`."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from survcore.study.assays import AssayFile
from survcore.study.designs import SampledDesign
from survcore.study.parser import Expression
from survcore.study.records import Records
from survcore.study.samples import Samples
from survcore.study.section import Many, Named, StudySection, Text, one_message, repeats, stands_for
from survcore.study.sources import Source, as_file
from survcore.study.terms import Terms
from survcore.study.wording import examples, spelling

APPARENT = "apparent"
CROSS_VALIDATED = "cross_validated"
BY_CENTRE = "by_centre"
PROFILES = "profiles"
OWN_COHORTS = (APPARENT, CROSS_VALIDATED, BY_CENTRE, PROFILES)
CLINICAL = "clinical"
WITH_SIGNATURE = "clinical+signature"

Shares = Annotated[
    Many[Annotated[float, Field(gt=0, lt=1)]],
    Field(max_length=6),
    one_message("give up to 6 numbers between 0 and 1, as in [0.25, 0.5, 0.75]"),
]


def _list_stands_for(key: str) -> BeforeValidator:
    """A section may be written as just the list of this key, or its one item."""

    def expand(value: Any) -> Any:
        return {key: value} if isinstance(value, list | str | int | float) else value

    return BeforeValidator(expand)


class Signature(StudySection):
    """An elastic-net score from whole assays, beside the terms, which are not penalised."""

    assay: Many[Text] = Field(min_length=1, max_length=10)
    """The name of an assay, or several. Each gets its own penalty."""
    features: Many[Text] | None = Field(None, min_length=1)
    """Choose only among these features. With several assays, write `rna:GATA3`; one with none named offers all."""
    max_features: int | None = Field(None, ge=1, le=100)
    """Choose a panel of at most so many features, again in each training set."""
    shared_features: bool = False
    """Choose only among the features that every external cohort has. Otherwise one that lacks any is refused."""
    alpha: float = Field(0.5, ge=0.05, le=1)
    """The lasso's share of the penalty. The rest is ridge."""
    inner_folds: int = Field(5, ge=2, le=20)
    """The folds that choose the size of the penalty, within each training set."""

    def prefix(self, assay: str) -> str:
        """What stands before the name of a feature of this assay."""
        return f"{assay}:" if len(self.assay) > 1 else ""

    def by_assay(self, labels: Iterable[str]) -> dict[str, list[str]]:
        """The features that these labels name, for each assay that has any."""
        found: dict[str, list[str]] = {}
        for label in labels:
            if len(self.assay) > 1:
                assay, _, feature = label.partition(":")
            else:
                assay = self.assay[0]
                feature = label
            found.setdefault(assay, []).append(feature)
        return found

    def conflicts(self) -> Iterator[str]:
        for key in ("assay", "features"):
            twice = repeats(getattr(self, key) or [])
            if twice:
                yield f"{key}: {examples(twice)} stands twice."
        prefixes = tuple(map(self.prefix, self.assay))
        strays = [label for label in self.features or () if not label.startswith(prefixes)]
        if strays:
            yield f"features: say which assay {examples(strays)} is of, as in {prefixes[0]}NAME."


class RiskGroups(StudySection):
    """Groups of rising predicted risk, or just their `quantiles`."""

    quantiles: Shares = []
    """Cut at these quantiles of the training samples' risks."""
    risks: Shares = []
    """Instead, cut at these risks."""
    horizon: float | None = None
    """The one of the endpoint's `horizons` that the risks are for; by default the last."""

    def conflicts(self) -> Iterator[str]:
        if bool(self.quantiles) == bool(self.risks):
            yield "quantiles: give either quantiles or risks."
        for key in ("quantiles", "risks"):
            if any(low >= high for low, high in pairwise(getattr(self, key))):
                yield f"{key}: give them in rising order, each once."


class NewSamples(Samples):
    """Another cohort's clinical table, or just its path. The study's `factors`, `missing`, `columns` and `derive`
    apply too."""

    id: Text | None = None  # type: ignore[assignment]
    """The column of sample IDs; by default named as in the study."""


class NewAssay(AssayFile):
    """Another cohort's file of an assay, or just its path."""

    same_batches: bool = False
    """Whether a batch named as in training is that batch. By default each is new, and is estimated from its samples."""


class External(StudySection):
    """A cohort that the model is only tested on. Its columns are named and coded like the study's."""

    samples: Annotated[NewSamples, stands_for("path")]
    """Its clinical table."""
    assays: Named[Annotated[NewAssay, BeforeValidator(as_file)]] = {}
    """A file for each assay that the model uses. The values are cleaned with the constants learned in training."""
    include: Expression | None = None
    """A row filter, in place of the analysis's. With it, one file can hold the training samples and these."""
    records: Named[Records] = {}
    """Its own records, for each source that the endpoint uses."""
    design: SampledDesign = SampledDesign()
    """If it is a case-cohort sample. The study's own design does not apply to it."""

    def conflicts(self) -> Iterator[str]:
        yield from (f"samples.{conflict}" for conflict in self.samples.conflicts())
        yield from (f"design.{conflict}" for conflict in self.design.conflicts())
        if self.design.matched:
            yield "design: matched sets have no absolute risk to validate against."
        for assay, file in self.assays.items():
            yield from (f"assays.{assay}.{conflict}" for conflict in file.conflicts())


class Risk(Terms):
    """A model of absolute risk, and its validation."""

    states_origin: ClassVar[bool] = True
    designs = ("case_cohort",)
    imputes = ("single", "multiple")
    imputes_in_training = True
    data_checks = ("survcore.cohort.risk:check_risk",)

    kind: Literal["risk"]
    """The kind of analysis."""
    compare: dict[Text, Annotated[Many[Text], Field(min_length=1, max_length=500)]] = Field({}, max_length=6)
    """Other models by name, each with all its terms. They are compared with that of `terms`, on the same samples and
    folds."""
    signature: Annotated[Signature, _list_stands_for("assay")] | None = None
    """Also fit a model with a penalised omics score, and measure what it adds."""
    risk_groups: Annotated[RiskGroups, _list_stands_for("quantiles")] | None = None
    """Cut each model's risks into groups, and show their incidence in samples that it has not seen."""
    folds: int = Field(10, ge=2, le=50)
    """The folds of the cross-validation."""
    validate_by: Text | None = None
    """A factor, such as the centre. Each level is also predicted by models that were trained on the others."""
    external: Named[External] = Field({}, max_length=20)
    """Cohorts to validate in, by name."""
    profiles: dict[Text, dict[Text, Text]] = Field({}, max_length=50)
    """Patients to draw curves for, by name, each with a value for every term and stratum.
    A feature's value is given as it is after the assay's `transform`."""

    @property
    def term_sets(self) -> dict[str, list[str]]:
        """The terms of each model without a signature, by the name of its `predictors`."""
        return {CLINICAL: self.terms, **self.compare}

    @property
    def covariates(self) -> list[str]:
        return list(dict.fromkeys(chain(self.terms, *self.compare.values())))

    @property
    def covariate_sets(self) -> dict[str, list[str]]:
        return {"terms": self.terms} | {f"compare.{name}": terms for name, terms in self.compare.items()}

    @property
    def centre_column(self) -> str | None:
        return self.validate_by

    @property
    def scanned_assays(self) -> list[str]:
        return self.signature.assay if self.signature else []

    @property
    def features_by_assay(self) -> dict[str, list[str] | None]:
        named = self.signature.by_assay(self.signature.features or ()) if self.signature else {}
        return {assay: named.get(assay) for assay in self.scanned_assays}

    @property
    def scanned_features(self) -> list[str] | None:
        return self.signature.features if self.signature else None

    @property
    def references(self) -> list[tuple[str, str | None, str]]:
        theirs = [
            (f"external.{n}.assays", assay, "assays") for n, each in self.external.items() for assay in each.assays
        ]
        return [*super().references, *(("signature.assay", assay, "assays") for assay in self.scanned_assays), *theirs]

    @property
    def own_sources(self) -> list[Source]:
        sources: list[Source] = []
        for _, cohort in sorted(self.external.items()):
            assays = [assay for _, assay in sorted(cohort.assays.items())]
            sources += [*cohort.samples.tables(), *(source for assay in assays for source in assay.sources())]
            sources += [table for _, records in sorted(cohort.records.items()) for table in records.tables()]
        return sources

    def conflicts(self) -> Iterator[str]:
        # Here censoring_groups also serve the validation, whatever the models.
        yield from (conflict for conflict in super().conflicts() if not conflict.startswith("censoring_groups: only"))
        if not self.terms and not self.signature:
            yield "terms: name at least one, or give a signature."
        if self.principal_components:
            yield "principal_components: they describe one cohort, so new samples have none. Use a signature."
        for key in ("signature", "risk_groups"):
            section = getattr(self, key)
            if section:
                yield from (f"{key}.{conflict}" for conflict in section.conflicts())
        for name, terms in self.compare.items():
            if name.lower() in (CLINICAL, WITH_SIGNATURE) or name.lower().split()[0] == "gain":
                yield f"compare: {name!r} already has a meaning in the results. Choose another name."
            if set(terms) == set(self.terms):
                yield f"compare.{name}: these are the same as terms, so there is nothing to compare."
        if self.validate_by and spelling(self.validate_by) in map(spelling, [*self.covariates, *self.strata]):
            yield (
                f"validate_by: {self.validate_by!r} is a term or in strata, so a model that has not seen one of its "
                "levels cannot predict it. Take it out there."
            )
        if self.signature and self.signature.shared_features and not self.external:
            yield "signature.shared_features: applies only with external."
        for name, cohort in self.external.items():
            if name.lower() in OWN_COHORTS:
                yield f"external: {name!r} already names a cohort in the results. Choose another name."
            yield from (f"external.{name}.{conflict}" for conflict in cohort.conflicts())
        yield from self.profile_conflicts(self.profiles)
