"""The keys of `kind: risk`."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from survcore.study.assays import AssayFile
from survcore.study.designs import SampledDesign
from survcore.study.records import Records
from survcore.study.samples import Samples
from survcore.study.section import Many, Named, Section, Text, repeats, stands_for
from survcore.study.sources import Source, as_file
from survcore.study.terms import Terms
from survcore.study.wording import examples, suggestion

APPARENT, CROSS_VALIDATED, PROFILES = OWN_COHORTS = "apparent", "cross_validated", "profiles"


class Signature(Section):
    """An elastic-net score from a whole assay, beside the terms, which are not penalised."""

    assay: Text
    """The name of the assay."""
    features: Many[Text] | None = Field(None, min_length=1)
    """Choose only among these features."""
    shared_features: bool = False
    """Choose only among the features that every external cohort has. Otherwise one that lacks any is refused."""
    alpha: float = Field(0.5, ge=0.05, le=1)
    """The lasso's share of the penalty. The rest is ridge."""
    inner_folds: int = Field(5, ge=2, le=20)
    """The folds that choose the size of the penalty, within each training set."""


class NewSamples(Samples):
    """Another cohort's clinical table, or just its path. The study's `factors`, `missing`, `columns` and `derive`
    apply too."""

    id: Text | None = None  # type: ignore[assignment]
    """The column of sample IDs; by default named as in the study."""


class NewAssay(AssayFile):
    """Another cohort's file of an assay, or just its path."""

    same_batches: bool = False
    """Whether a batch named as in training is that batch. By default each is new, and is estimated from its samples."""


class External(Section):
    """A cohort that the model is only tested on. Its columns are named and coded like the study's."""

    samples: Annotated[NewSamples, stands_for("path")]
    """Its clinical table."""
    assays: Named[Annotated[NewAssay, BeforeValidator(as_file)]] = {}
    """A file for each assay that the model uses. The values are cleaned with the constants learned in training."""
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
    data_checks = ("survcore.cohort.risk:check_risk",)

    kind: Literal["risk"]
    """The kind of analysis."""
    signature: Annotated[Signature, stands_for("assay")] | None = None
    """Also fit a model with a penalised omics score, and measure what it adds."""
    folds: int = Field(10, ge=2, le=50)
    """The folds of the cross-validation."""
    external: Named[External] = Field({}, max_length=20)
    """Cohorts to validate in, by name."""
    profiles: dict[Text, dict[Text, Text]] = Field({}, max_length=50)
    """Patients to draw curves for, by name, each with a value for every term and stratum.
    A feature's value is given as it is after the assay's `transform`."""

    @property
    def scanned_assays(self) -> list[str]:
        return [self.signature.assay] if self.signature else []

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
        if self.signature and (twice := repeats(self.signature.features or [])):
            yield f"signature.features: {examples(twice)} stands twice."
        if self.signature and self.signature.shared_features and not self.external:
            yield "signature.shared_features: applies only with external."
        for name, cohort in self.external.items():
            if name.lower() in OWN_COHORTS:
                yield f"external: {name!r} already names a cohort in the results. Choose another name."
            yield from (f"external.{name}.{conflict}" for conflict in cohort.conflicts())
        needed = [*self.terms, *self.strata]
        for name, profile in self.profiles.items():
            for key in (strays := [key for key in profile if key not in needed]):
                yield f"profiles.{name}: {key!r} is neither a term nor in strata. {suggestion(key, needed)}"
            if not strays and (absent := [key for key in needed if key not in profile]):
                yield f"profiles.{name}: give a value for {examples(absent, 20)}."
