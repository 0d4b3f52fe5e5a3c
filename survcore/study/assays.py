"""The `assays` and `markers` sections."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, create_model, model_validator

from survcore.study.endpoints import Unit
from survcore.study.parser import Expression
from survcore.study.section import Many, Pattern, StudySection, Text
from survcore.study.sources import MatrixSource, Source, TableSource, as_file


class IdMap(TableSource):
    """A table that translates an assay's sample names into the IDs of `samples`."""

    name: Text
    """The column with the assay's names."""
    id: Text
    """The column with the IDs of `samples`."""


class AnnotationTable(TableSource):
    """A table with a row for each feature."""

    feature_column: Text | None = None
    """The column with the assay's feature names. By default, the one that holds most."""
    annotation_columns: Many[Text] = []
    """Columns to take, beside those with usual names. They are shared with results."""


class AssayFile(MatrixSource):
    """Where an assay's values are, and how its sample names become IDs."""

    id_pattern: Pattern | None = None
    """A regular expression whose one group takes the ID from a sample's name. Other names are left out."""
    id_map: IdMap | None = None
    """Translates sample names into IDs, after `id_pattern`."""
    min_matched: float = Field(0.5, ge=0, le=1)
    """Refuse the assay if fewer IDs match than this share of the assay or of `samples`, whichever is smaller."""
    repeated_samples: Literal["refuse", "first", "last", "mean", "max"] = "refuse"
    """What to do when several names give one ID. `first` and `last` go by the names' sorted order."""
    repeated_features: Literal["refuse", "number", "first", "highest_mean", "mean", "sum"] = "refuse"
    """What to do when features share a name. `number` keeps all, as `TP53`, `TP53#2` and so on."""
    flagged_features: Literal["drop", "keep"] = "drop"
    """What to do with features that the file rules out: a VCF's failed `FILTER`, decoys, contaminants and controls."""
    annotations: Annotated[AnnotationTable | None, BeforeValidator(as_file)] = None
    """A table that describes the features, such as each probe's symbol; or just its path."""

    def sources(self) -> list[Source]:
        """Every file that it names."""
        others = [self.id_map, self.annotations, self.profiled, self.panels]
        listed = [*self.further_paths, *(self.panels.further_paths if self.panels else ())]
        return [self, *listed, *(other for other in others if isinstance(other, Source))]

    def conflicts(self) -> Iterator[str]:
        if self.repeated_samples != "refuse" and not (self.id_pattern or self.id_map):
            yield "repeated_samples: applies only with id_pattern or id_map."


class Assay(AssayFile):
    """One value for each sample and feature, in either orientation."""

    transform: Literal["none", "log2", "log2p1", "log_cpm", "rank_normal"] = "none"
    """Applied to the values before fitting."""
    library_size: Literal["total", "tmm", "median_of_ratios"] = "total"
    """For `log_cpm`: the sum of a sample's counts, edgeR's TMM, or DESeq2's median of ratios."""
    within_batch: Literal["none", "centre", "standardise"] = "none"
    """After the transform, give each feature the same mean in every `batch`, or the same mean and SD."""
    include: Expression | None = None
    """Fit only features whose annotations pass this test, such as `gene_type == 'protein_coding'`."""
    per: Literal["auto", "sd", "unit"] = "auto"
    """What a hazard ratio is for. `auto` is `unit` for 0/1 features and genotypes, else `sd`."""
    max_missing: float = Field(0.2, ge=0, le=1)
    """A feature missing in a larger share of an analysis's samples is not fitted."""
    max_sample_missing: float | None = Field(None, ge=0, lt=1)
    """Leave out samples that lack a larger share of the assay's features."""
    min_count: float | None = Field(None, gt=0)
    """Fit only features that reach this value, before the transform, in `min_count_share` of the samples."""
    min_count_share: float | None = Field(None, gt=0, le=1)
    """The share of observed samples that must reach `min_count`; by default half."""
    min_carriers: int | None = Field(None, ge=1)
    """Fit only features that are non-zero in this many samples. For genotypes, carriers of the rarer allele.
    By default, a scan or signature leaves out a feature if under 5 samples differ from its lowest or highest value."""
    min_variance: float | None = Field(None, gt=0)
    """Fit only features with at least this variance after the transform and winsorising."""
    winsorise: float | None = Field(None, gt=0, lt=0.5)
    """Pull this share of each tail in to its quantile, after the transform."""
    impute: Literal["none", "mean", "median", "minimum"] = "none"
    """Fill a feature's gaps with this summary of its other values. With `none`, it is fitted where observed."""

    @property
    def holds_counts(self) -> bool:
        return self.transform == "log_cpm" or self.min_count is not None

    def conflicts(self) -> Iterator[str]:
        if self.min_count_share and not self.min_count:
            yield "min_count_share: needs min_count."
        if self.library_size != "total" and self.transform != "log_cpm":
            yield "library_size: needs transform: log_cpm."
        if self.within_batch != "none" and not self.batch:
            yield "within_batch: needs batch."
        yield from super().conflicts()


# `from` is a keyword of Python, and so cannot be declared in a class.
_FROM: dict[str, Any] = {"from": (Text, Field(description="The name of the assay whose cleaned values are combined."))}
_HasOrigin: Any = create_model("_HasOrigin", __base__=StudySection, **_FROM)


Combine = Literal["mean_z", "sum", "any"]
USUAL_COMBINATION: dict[str, Combine] = {"sets": "mean_z", "weights": "sum"}
USUAL_COVERAGE = {"sets": 0.5, "weights": 0.75}


class DerivedAssay(_HasOrigin):
    """An entry of `assays` that holds [scores of another assay](files.md#derived-assays)."""

    sets: Annotated[Source | None, BeforeValidator(as_file)] = None
    """A GMT file. Each set gives a feature."""
    weights: Many[Annotated[TableSource, BeforeValidator(as_file)]] = Field([], max_length=1000)
    """Instead of `sets`, tables with the columns `score`, `feature` and `weight`, or the PGS Catalog's files."""
    combine: Combine | None = None
    """For `sets`: by default the mean of the members' z-scores; or their sum; or whether any is not zero."""
    min_coverage: float | None = Field(None, ge=0, le=1)
    """The share of its absolute weight that a score needs: by default 0.75 for `weights`, and 0.5 for `sets`."""
    include: Expression | None = None
    """Fit only scores that pass this test of `feature`, `listed`, `matched` and `coverage`."""
    transform: Literal["none", "rank_normal"] = "none"
    """Applied to the scores."""
    per: Literal["auto", "sd", "unit"] = "auto"
    """What a hazard ratio is for."""
    max_missing: float = Field(0.2, ge=0, le=1)
    """As for any assay."""
    min_carriers: int | None = Field(None, ge=1)
    """As for any assay."""
    winsorise: float | None = Field(None, gt=0, lt=0.5)
    """As for any assay."""
    impute: Literal["none", "mean", "median", "minimum"] = "none"
    """As for any assay."""

    @model_validator(mode="before")
    @classmethod
    def _has_no_file_of_values(cls, given: Any) -> Any:
        if isinstance(given, dict):
            keys = sorted(given.keys() & Assay.model_fields - cls.model_fields.keys())
            if keys:
                raise ValueError(
                    f"a derived assay takes no {', '.join(keys)}. Set that in the assay that it comes from"
                )
        return given

    @property
    def origin(self) -> str:
        return getattr(self, "from")

    @property
    def _source(self) -> str:
        return "sets" if self.sets else "weights"

    @property
    def combination(self) -> Combine:
        return self.combine or USUAL_COMBINATION[self._source]

    @property
    def least_coverage(self) -> float:
        return USUAL_COVERAGE[self._source] if self.min_coverage is None else self.min_coverage

    @property
    def cleaning(self) -> Assay:
        """How the scores are cleaned, as the settings of any assay."""
        return Assay(path=self.sources()[0].path, **{key: value for key, value in self if key in Assay.model_fields})

    def sources(self) -> list[Source]:
        return [self.sets] if self.sets else [*self.weights]

    def conflicts(self) -> Iterator[str]:
        if bool(self.sets) == bool(self.weights):
            yield "from: needs exactly one of sets and weights."
        elif self.combine and self.weights:
            yield "combine: applies only to sets. Weights give a weighted sum."


def _as_its_kind(given: Any) -> Any:
    """Validated here, so that a fault is not also reported for the other kind."""
    if isinstance(given, dict) and ("from" in given or ("path" not in given and {"sets", "weights"} & given.keys())):
        return DerivedAssay.model_validate(given)
    return given if isinstance(given, DerivedAssay) else Assay.model_validate(given)


AnyAssay = Annotated[Assay | DerivedAssay, BeforeValidator(_as_its_kind)]


class Markers(TableSource):
    """Repeated measurements: a row for each sample and time, and a column for each marker."""

    id: Text
    """The column of sample IDs."""
    time: Text
    """The column of measurement times, recorded like the endpoint's `time`: same zero, and dates if that is."""
    feature_column: Text | None = None
    """The column of marker names, if the table has a row for each sample, time and marker."""
    value_column: Text | None = None
    """The column of values in such a table."""
    recorded_in: Unit | None = None
    """The unit of `time`, if it differs from that of the endpoint's columns."""
    transform: Literal["none", "log2", "log2p1", "rank_normal"] = "none"
    """Applied to every marker's values."""
    per: Literal["auto", "sd", "unit"] = "unit"
    """What a hazard ratio is for."""
