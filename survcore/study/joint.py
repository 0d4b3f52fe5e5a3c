"""The keys of `kind: joint`."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from survcore.study.analyses import Analysis
from survcore.study.section import Many, Named, StudySection, Text, repeats
from survcore.study.wording import examples

Time = Annotated[float, Field(ge=0)]


class TrajectorySettings(StudySection):
    """The mixed model of each marker."""

    time: Literal["linear", "spline"] = "linear"
    """The shape of the mean over time. The spline is natural and cubic, with up to two inner knots."""
    random: Literal["intercept", "slope"] = "slope"
    """What differs between subjects: the intercept alone, or the intercept and a linear slope."""
    adjust: Many[Text] = Field(default=[], max_length=20)
    """Covariates that shift the trajectory."""
    by_time: Many[Text] = Field(default=[], max_length=20)
    """Covariates whose product with time enters the trajectory. For a difference at time 0 too, also list them in
    `adjust`."""


class Side(StudySection):
    """A subject, or the stated trajectory intercept + slope·t on the marker's scale after `transform`."""

    sample: Text | None = None
    """A subject's ID. Results call the numerator's A and the denominator's B."""
    intercept: float | None = None
    """Instead of `sample`, the latent value at time 0."""
    slope: float = 0
    """The change for each unit of time."""
    covariates: dict[Text, Text] = {}
    """Values of the hazard's covariates. One that is not given equals the other side's."""

    def conflicts(self) -> Iterator[str]:
        if (self.sample is None) == (self.intercept is None):
            yield "sample: give exactly one of sample and intercept."
        elif self.sample is not None and (self.slope or self.covariates):
            yield f"{'slope' if self.slope else 'covariates'}: belongs to a stated trajectory. A sample has its own."


class Contrast(StudySection):
    """A conditional hazard ratio between two subjects or trajectories."""

    numerator: Side
    """The side whose hazard is divided."""
    denominator: Side
    """The side that it is compared with."""
    times: Many[Time] = Field(default=[], max_length=20)
    """When to state the ratio. By default, at the endpoint's horizons."""
    hold_covariates: bool = False
    """Compare two subjects as if their covariates and strata were equal."""
    features: Many[Text] = Field([], max_length=10)
    """The markers to compare by. By default the leading ones; stated trajectories need one, since they have a unit."""

    @property
    def sides(self) -> dict[str, Side]:
        return {"numerator": self.numerator, "denominator": self.denominator}

    def conflicts(self) -> Iterator[str]:
        yield from (f"{role}.{conflict}" for role, side in self.sides.items() for conflict in side.conflicts())
        if self.numerator == self.denominator:
            yield "denominator: is the same as the numerator."
        if self.hold_covariates and (self.numerator.covariates or self.denominator.covariates):
            yield "hold_covariates: contradicts the covariates that are stated. Remove one or the other."


class Joint(Analysis):
    """One joint model of trajectory and hazards for each marker."""

    uses_visits_at_exit: ClassVar[bool] = True
    designs = ("case_cohort",)
    imputes = ("single", "multiple")
    design_checks = ("survcore.cohort.terms:check_intervals", "survcore.cohort.joint:check_joint")

    kind: Literal["joint"]
    """The kind of analysis."""
    markers: Text
    """The name of the markers to scan."""
    features: Many[Text] | None = Field(None, min_length=1)
    """Scan only these markers."""
    models: Many[Literal["cause_specific", "fine_gray"]] = Field(["cause_specific"], min_length=1)
    """The hazards of a joint model are cause-specific, so `fine_gray` is refused."""
    adjust: Many[Text] = Field([], max_length=100)
    """Baseline covariates of the hazards: columns of `samples`, or features such as `rna:GATA3`."""
    trajectory: TrajectorySettings = TrajectorySettings()
    """The mixed model of each marker."""
    link: Literal["value", "slope", "value_slope", "area"] = "value"
    """What of the latent trajectory enters the hazards. The area is its integral from time 0."""
    baseline: Literal["weibull", "piecewise", "spline"] = "spline"
    """The form of each cause's baseline hazard."""
    knots: Many[Annotated[float, Field(gt=0)]] | None = Field(None, max_length=30)
    """The baseline's inner knots. By default, quantiles of each cause's event times."""
    min_events: int = Field(5, ge=1)
    """With fewer events, a cause gets a constant hazard and no estimate."""
    from_first_value: bool | None = None
    """Whether a subject is at risk only from its first value of the marker. By default it is, unless events seem to
    prompt a measurement. False suits a study in which even a subject with an early event was sure to be measured."""
    landmarks: Many[Time] = Field([], max_length=10)
    """Times from which risks are predicted to each later horizon. By default, half way to the first horizon."""
    contrasts: Named[Contrast] = Field({}, max_length=20)
    """Contrasts by name. By default, a trajectory one SD above the mean is compared with the mean."""

    @property
    def covariates(self) -> list[str]:
        return list(dict.fromkeys([*self.adjust, *self.trajectory.adjust, *self.trajectory.by_time]))

    @property
    def scanned_markers(self) -> str | None:
        return self.markers

    @property
    def scanned_features(self) -> list[str] | None:
        return self.features

    @property
    def references(self) -> list[tuple[str, str | None, str]]:
        return [*super().references, ("markers", self.markers, "markers")]

    def conflicts(self) -> Iterator[str]:
        yield from (conflict for conflict in super().conflicts() if not conflict.startswith("censoring_groups:"))
        if self.censoring_groups:
            yield "censoring_groups: a joint model's likelihood has no censoring weights. Remove them."
        if "fine_gray" in self.models:
            yield (
                "models: fine_gray cannot use a marker measured during follow-up, which is undefined after a "
                "competing event. Remove it: a joint model's hazards are cause-specific."
            )
        lists: dict[str, list] = {key: getattr(self, key) or [] for key in ("adjust", "features", "knots", "landmarks")}
        lists |= {f"trajectory.{key}": getattr(self.trajectory, key) for key in ("adjust", "by_time")}
        for key, each in lists.items():
            twice = repeats(each)
            if twice:
                yield f"{key}: {examples(twice)} stands twice."
        both = [name for name in self.adjust if name in self.strata]
        if both:
            yield f"adjust: {examples(both)} is also in strata, which already adjust for it. Keep one."
        if "slope" in self.link and self.trajectory.random != "slope":
            yield f"link: {self.link} needs slopes that differ between subjects. Set trajectory.random to slope."
        if self.knots is not None and self.baseline == "weibull":
            yield "knots: a weibull baseline has none. Remove them, or choose piecewise or spline."
        for name, contrast in self.contrasts.items():
            yield from (f"contrasts.{name}.{conflict}" for conflict in contrast.conflicts())
            stated = any(side.sample is None for side in contrast.sides.values())
            if stated and len(contrast.features or self.features or []) != 1:
                yield f"contrasts.{name}.features: name the one marker in whose unit the trajectory is stated."
