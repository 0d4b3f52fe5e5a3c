"""The `analyses` section. A kind of analysis is a subclass of `Analysis`."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from survcore.study.designs import SampledDesign
from survcore.study.endpoints import Endpoint
from survcore.study.parser import Expression
from survcore.study.section import Many, StudySection, Text, one_message, repeats
from survcore.study.sources import Source, as_file
from survcore.study.wording import examples, suggestion


def _with_usual_knots(value: Any) -> Any:
    if value is None:
        return {}
    names = [value] if isinstance(value, str) else value
    return {str(name): 4 for name in names} if isinstance(names, list) else value


Knots = Annotated[
    Annotated[int, Field(ge=3, le=7)] | Annotated[list[float], Field(min_length=3, max_length=7)],
    one_message("give a number of knots from 3 to 7, or a list of their places"),
]
Splines = Annotated[dict[Text, Knots], BeforeValidator(_with_usual_knots, dict[str, int | list[float]] | list[str])]


class Analysis(StudySection):
    """Each entry of `analyses` has a `kind` and these keys, and gets a folder of results under its name."""

    covariates_key: ClassVar[str] = "adjust"  # the key that lists them, for messages
    states_origin: ClassVar[bool] = False  # whether its result files hold the endpoint's `origin`
    has_cause: ClassVar[bool] = True  # whether it is about one cause of its endpoint
    takes_varying: ClassVar[bool] = False  # whether its covariates may change, and its follow-up have gaps
    designs: ClassVar[tuple[str, ...]] = ()  # the keys of `design` that it can allow for
    imputes: ClassVar[tuple[str, ...]] = ("single",)  # the values of `missing_covariates` that it can allow for
    imputes_in_training: ClassVar[bool] = False  # each training set draws its own imputations
    # As "module:function". The first kind take the `Inputs`, the new cohort and `Problems`. The second also read other
    # files, so they come last: they take the study, the analysis's name, its cohort and the stores, and give lines.
    design_checks: ClassVar[tuple[str, ...]] = ("survcore.cohort.terms:check_design",)
    data_checks: ClassVar[tuple[str, ...]] = ()
    uses_visits_at_exit: ClassVar[bool] = False  # a last value counts only after its visit

    kind: str
    """The kind of analysis, which decides its other keys."""
    endpoint: Text
    """The name of an endpoint."""
    cause: Text | None = None
    """The cause of interest. It may be left out if the endpoint has only one."""
    models: Many[Literal["cause_specific", "fine_gray"]] = Field(["cause_specific", "fine_gray"], min_length=1)
    """`cause_specific` is fitted for every cause, `fine_gray` for the cause of interest.
    With markers, onsets, start–stop rows or matched sets, the default is `cause_specific` alone."""
    include: Expression | None = None
    """A row filter, such as `age >= 50 and er == 'Positive'`."""
    strata: Many[Text] = []
    """Columns, or features such as `mutations:TP53`, whose combinations each get their own baseline hazard."""
    ties: Literal["efron", "breslow"] = "efron"
    """How cause-specific models treat tied times. Fine–Gray always uses Breslow's method."""
    weights: Text | None = None
    """A column of case weights. Standard errors are then sandwich estimates."""
    cluster: Text | None = None
    """A column, such as family, for sandwich standard errors. At least 30 clusters are needed."""
    design: SampledDesign = SampledDesign()
    """For a [case-cohort or matched sample](#sampled-cohorts)."""
    missing_covariates: Literal["drop", "single", "multiple"] = "drop"
    """Leave out the samples that lack a covariate, or [impute](#missing-covariates) it once or many times."""
    imputations: int = Field(20, ge=5, le=200)
    """How many times `multiple` fills the gaps."""
    auxiliary: Many[Text] = Field([], max_length=100)
    """Further columns or features that help to impute the covariates. They may have gaps themselves."""
    censoring_groups: Many[Text] | None = None
    """By default the censoring weights follow the covariates, strata and tested feature that censoring or entry
    depends on. With a list they follow only these columns, a continuous one by its quartiles. `[]` pools everyone."""
    group_by: Text | None = None
    """A factor, an onset, or a feature such as `mutations:TP53`, for the descriptive curves. It does not change who is
    fitted."""
    principal_components: dict[Text, Annotated[int, Field(ge=1, le=50)]] = {}
    """Assays, each with the number of its leading principal components to adjust for."""
    grid: dict[Text, Any] | None = {}
    """Keys to vary, each with a list of choices or with labelled choices. Every combination becomes an analysis."""

    @property
    def covariates(self) -> list[str]:
        """Columns, and features written as `source:name`, that every sample must have."""
        return []

    @property
    def covariate_sets(self) -> dict[str, list[str]]:
        """Those that share a model, by the key that lists them."""
        return {self.covariates_key: self.covariates}

    def key_of(self, covariate: str) -> str:
        return next(key for key, names in self.covariate_sets.items() if covariate in names)

    @property
    def pools(self) -> bool:
        """Whether its fits are made in each of several imputations."""
        return self.missing_covariates == "multiple" and not self.imputes_in_training

    @property
    def imputer(self) -> str:
        """What fills its cohort's gaps, as "module:function". It needs the engine, which a check otherwise spares."""
        return "" if self.missing_covariates == "drop" else "survcore.analyses.imputation.cohort:imputed_tables"

    @property
    def imputed_covariates(self) -> list[str]:
        """Those that a sample may lack."""
        return [] if self.missing_covariates == "drop" else self.covariates

    @property
    def imputed_from(self) -> list[str]:
        """The auxiliary variables in use."""
        used = [] if self.missing_covariates == "drop" else self.auxiliary
        return [name for name in used if name not in self.covariates]

    @property
    def centre_column(self) -> str | None:
        """A factor whose levels are held out in turn."""
        return None

    @property
    def scanned_assays(self) -> list[str]:
        """The assays whose features are fitted in turn, the main one first."""
        return []

    @property
    def features_by_assay(self) -> dict[str, list[str] | None]:
        """Those of `scanned_assays` that do not just adjust another, each with its features if they are named."""
        return dict.fromkeys(self.scanned_assays[:1], self.scanned_features)

    @property
    def scanned_markers(self) -> str | None:
        return None

    @property
    def scanned_features(self) -> list[str] | None:
        return None

    @property
    def scanned_variables(self) -> list[str]:
        return []

    @property
    def other_covariates(self) -> list[str]:
        """Columns that only some fits use, so that a sample stays without them."""
        return []

    @property
    def described_variables(self) -> list[str]:
        """Those that are only tabulated."""
        return []

    @property
    def design_columns(self) -> list[str]:
        """The other columns that the analysis names, apart from those in its filter."""
        named = [*self.scanned_variables, *self.other_covariates, *self.strata, *(self.censoring_groups or ())]
        return [
            *named,
            *self.imputed_from,
            *self.described_variables,
            *self.design.columns,
            *filter(None, [self.group_by, self.weights, self.cluster, self.centre_column]),
        ]

    @property
    def references(self) -> list[tuple[str, str | None, str]]:
        """Each key that names an entry of another section, with its value and that section."""
        components = [("principal_components", assay, "assays") for assay in self.principal_components]
        return [("endpoint", self.endpoint, "endpoints"), *components]

    @property
    def own_sources(self) -> list[Source]:
        """The files that only this analysis reads."""
        return []

    @property
    def followed_transitions(self) -> dict[str, list[str]]:
        """To follow samples past their first event: each state, with the causes of `first_of` that it leads to."""
        return {}

    def endpoint_conflicts(self, endpoint: Endpoint) -> Iterator[str]:
        causes = endpoint.cause_names
        if self.cause is None:
            yield f"cause: is missing. Choose from {examples(causes, 20)}."
        elif self.cause not in causes:
            yield f"cause: {self.cause!r} is not a cause of that endpoint. {suggestion(self.cause, causes)}"

    def varying_conflicts(self, varying: list[str]) -> Iterator[str]:
        """What rules out an analysis of values that change during follow-up. `varying` lists such covariates."""
        if varying and not self.takes_varying:
            yield (
                f"{self.key_of(varying[0])}: {varying[0]!r} varies in time, and this kind predicts from the start, "
                "when its future is not known. Use its value at a landmark, with the endpoint's `start`."
            )
        if self.takes_varying and "fine_gray" in self.models:
            yield (
                f"models: fine_gray cannot use the time-varying values of {self.scanned_markers or varying[0]!r}: it "
                "keeps a sample in the risk set after a competing event, when they are no longer defined. "
                "Set models: [cause_specific]."
            )

    def conflicts(self) -> Iterator[str]:
        for key in ("models", "strata", "censoring_groups", "auxiliary"):
            twice = repeats(getattr(self, key) or [])
            if twice:
                yield f"{key}: {examples(twice)} stands twice."
        if self.censoring_groups and "fine_gray" not in self.models:
            yield "censoring_groups: only fine_gray uses them, and it is not among the models."
        if self.missing_covariates not in ("drop", *self.imputes):
            choices = " or ".join(("drop", *self.imputes))
            yield f"missing_covariates: kind {self.kind} cannot take {self.missing_covariates}. Choose {choices}."
        yield from (f"design.{conflict}" for conflict in self.design.conflicts())
        yield from self._design_conflicts()

    def _design_conflicts(self) -> Iterator[str]:
        for key, given in self.design:
            if given and key not in self.designs:
                why = "matched sets give no absolute risk" if key == "matched" else "its variance is not the design's"
                yield f"design.{key}: kind {self.kind} cannot take it, since {why}. Use `kind: model` or a scan."
                return
        if self.design.case_cohort:
            if self.weights:
                yield "weights: a case-cohort design makes its own. Remove them."
            if self.cluster:
                yield "cluster: a case-cohort design's variance takes its people for independent. Remove one."
        if self.design.matched:
            if "fine_gray" in self.models:
                yield "models: matched sets give no cumulative incidence, so fine_gray has no meaning. Remove it."
            if self.strata:
                yield "strata: the matched sets are the strata. Remove them, or make them covariates."
            if self.weights:
                yield "weights: a set's case and controls are compared unweighted. Remove them."


class Sensitivity(StudySection):
    """Other analyses of a scan's leading features, to see which conclusions survive."""

    top: int = Field(default=5, ge=0, le=50)
    """How many features to examine. In a grid the default is 1."""
    adjust: dict[Text, Many[Text]] = Field(default={}, max_length=10)
    """Other sets of covariates by name, each used instead of the scan's `adjust`: columns of `samples`, or covariates
    that the scan has. A sample that lacks one leaves only that set's fit."""
    early: float | None = Field(default=None, ge=0)
    """This much follow-up after each sample's entry is left out once. By default, enough to lose a tenth of events."""
    influential: float = Field(default=0.01, gt=0, le=0.2)
    """The share of samples that is left out once: those that move the feature's coefficient most."""


class Scan(Analysis):
    """One model for each feature, marker or clinical variable."""

    takes_varying = True
    designs = ("case_cohort", "matched")
    imputes = ("single", "multiple")
    design_checks = (
        *Analysis.design_checks,
        "survcore.cohort.terms:check_interaction",
        "survcore.cohort.endpoints.for_each:check_examined",
    )
    data_checks = ("survcore.analyses.scan.set_members:check_gene_sets",)

    kind: Literal["scan"]
    """The kind of analysis."""
    assay: Text | None = None
    """The name of the assay to scan."""
    markers: Text | None = None
    """Instead of `assay`, the markers to scan. At time t a marker has its last value strictly before t."""
    variables: Many[Text] = []
    """Instead of `assay`, variables of `samples` to scan: numbers, or factors, with a row for each level but the
    reference."""
    features: Many[Text] | None = Field(None, min_length=1)
    """Scan only these features or markers."""
    adjust: Many[Text] = Field([], max_length=500)
    """Covariates: columns of `samples`, features such as `rna:GATA3`, onsets, or markers such as `labs:albumin`."""
    splines: Splines = {}
    """Covariates of `adjust` to fit as restricted cubic splines, each with its number of knots or their places.
    A list gives each four knots."""
    causes: Many[Text] = []
    """Fit only these cause-specific hazards. By default, all."""
    feature_adjust: Many[Text] = []
    """Other assays. Each feature is adjusted for the feature of the same name in them."""
    interaction: Text | None = None
    """A numeric or two-level covariate of `adjust`. The scan then tests its product with each feature."""
    screen: float | None = Field(None, gt=0, le=1)
    """Fit exactly only the features whose score test has a p-value below this."""
    min_events: int = Field(5, ge=1)
    """With fewer events of a cause, a feature is not fitted for that cause."""
    examine: Many[Text] = Field([], max_length=20)
    """Features to examine and draw beside the five leading ones."""
    sensitivity: Sensitivity = Sensitivity()
    """How the leading features are analysed again."""
    gene_sets: Annotated[Source | None, BeforeValidator(as_file)] = None
    """A GMT file of [sets to test](scans.md#gene-sets), under each model and cause."""
    replicate_in: Many[Text] = Field([], max_length=100)
    """Other scans of this study, in other people, in which to [test its discoveries](scans.md#replication)."""

    @property
    def covariates(self) -> list[str]:
        return self.adjust

    @property
    def scanned_assays(self) -> list[str]:
        return [self.assay, *self.feature_adjust] if self.assay else []

    @property
    def scanned_markers(self) -> str | None:
        return self.markers

    @property
    def scanned_features(self) -> list[str] | None:
        return self.features

    @property
    def scanned_variables(self) -> list[str]:
        return self.variables

    @property
    def examined_features(self) -> list[str]:
        return self.examine

    @property
    def other_covariates(self) -> list[str]:
        named = (name for names in self.sensitivity.adjust.values() for name in names if name not in self.adjust)
        return list(dict.fromkeys(named))

    @property
    def references(self) -> list[tuple[str, str | None, str]]:
        partners = [("feature_adjust", assay, "assays") for assay in self.feature_adjust]
        return [*super().references, ("assay", self.assay, "assays"), ("markers", self.markers, "markers"), *partners]

    @property
    def own_sources(self) -> list[Source]:
        return [self.gene_sets] if self.gene_sets else []

    def varying_conflicts(self, varying: list[str]) -> Iterator[str]:
        yield from super().varying_conflicts(varying)
        if self.feature_adjust and self.markers:
            yield "feature_adjust: does not apply to a scan of markers. Name another marker in adjust."
        curved = [name for name in self.splines if name in varying]
        if curved:
            yield f"splines: {examples(curved)} varies in time. Choose a baseline covariate."

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if sum(map(bool, (self.assay, self.markers, self.variables))) != 1:
            yield "assay: a scan needs exactly one of assay, markers and variables."
        if self.variables and (self.features or self.feature_adjust):
            yield f"{'features' if self.features else 'feature_adjust'}: does not apply to a scan of variables."
        if self.gene_sets and not self.assay:
            yield "gene_sets: applies only to a scan of an assay."
        for key in ("adjust", "causes", "features", "feature_adjust", "variables", "replicate_in"):
            twice = repeats(getattr(self, key) or [])
            if twice:
                yield f"{key}: {examples(twice)} stands twice."
        both = [name for name in self.adjust if name in self.strata]
        if both:
            yield f"adjust: {examples(both)} is also in strata, which already adjust for it. Keep one."
        if not self.sensitivity.top and self.sensitivity != Sensitivity(top=0):
            yield "sensitivity: with top: 0 no feature is examined, so its other keys do nothing. Remove them."
        for name, names in self.sensitivity.adjust.items():
            twice = repeats([*names, *dict.fromkeys(self.strata)])
            if twice:
                yield f"sensitivity.adjust.{name}: {examples(twice)} stands twice, or is also in strata."
        if self.assay in self.feature_adjust:
            yield f"feature_adjust: {self.assay!r} is the assay that is scanned. Name another."
        absent = [name for name in self.splines if name not in self.adjust]
        if absent:
            yield f"splines: add {examples(absent)} to adjust."
        if self.interaction in self.splines:
            yield f"splines: {self.interaction!r} is the interaction's covariate, which must be linear."
        if self.interaction and self.interaction not in self.adjust:
            yield f"interaction: add {self.interaction!r} to adjust, because the model needs its main effect."
