"""Sentences on what a joint model estimates, and on how it was fitted."""

from typing import Any

from survcore.report.formats import count, counted, listed, paragraph, sentences
from survcore.report.section import Results
from survcore.report.wording import Wording
from survcore.significance import HIT_TEXT

LINKS = {
    "value": "its current latent value",
    "slope": "its current latent slope",
    "value_slope": "its current latent value and slope",
    "area": "the area under its latent trajectory since time 0",
}
BASELINES = {"weibull": "Weibull", "piecewise": "piecewise constant", "spline": "a B-spline on the log scale"}


class JointWording(Wording):
    def model(self, model: str) -> str:
        return "Joint model"

    def question(self) -> str:
        joint = self.analysis
        return f"Which markers of {joint.markers} have trajectories associated with {joint.cause}{self.rivals}?"

    def adjustment(self) -> str:
        covariates = [*self.analysis.adjust, *self.components]
        return f"adjusted for {listed(covariates)}" if covariates else "with no covariates"

    def estimand(self) -> str:
        return (
            f"For each marker, the {self.measure('joint')} exp(α) for {LINKS[self.analysis.link]}, free of "
            f"the noise of measurement, {self.adjustment()}."
        )

    def trajectory(self) -> str:
        shape = self.analysis.trajectory
        terms = [
            "a straight line in time" if shape.time == "linear" else "a natural cubic spline in time",
            *shape.adjust,
            *(f"{name} by time" for name in shape.by_time),
        ]
        effects = "intercept and slope" if shape.random == "slope" else "intercept"
        return f"{listed(terms)}, with a random {effects}"

    def design(self) -> list[str]:
        return [f"Each marker has its own joint model. Its trajectory has {self.trajectory()}.", *self.setting()]

    def readings(self) -> dict[str, str]:
        return {
            "Joint model": self.meanings(["cause_specific"])["Joint model"]
            + " It is conditional on the subjects' latent trajectories.",
            "Last value": "The Cox model beside it carries each measurement forward. Noise, and values gone stale, "
            "tend to pull its ratio towards 1.",
        }

    def step(self, row: Any) -> str:
        unit = "standard deviation" if row.per == "sd" else "unit"
        return {
            "value": f"one {unit} more of latent {row.feature}",
            "slope": f"a slope of latent {row.feature} that is one {unit} higher for each unit of time",
            "area": f"one {unit} × {self.endpoint.unit} more of area under latent {row.feature}",
        }[row.link]

    def tally(self, row: Any) -> str:
        if not row.tested:
            return f"No marker could be tested for {row.cause}."
        noun = "tested association" if self.analysis.link == "value_slope" else "tested marker"
        return f"For the rate of {row.cause}, {HIT_TEXT} in {count(row.significant)} of {counted(row.tested, noun)}."


def methods(results: Results, wording: JointWording) -> list[str]:
    joint = results.analysis
    endpoint = results.endpoint
    fits = results.table("associations", ("feature", "random"))
    simpler = fits["feature"][fits["random"].notna() & (fits["random"] != joint.trajectory.random)].nunique()
    knots = f" with inner knots at {listed(f'{knot:g}' for knot in joint.knots)}" if joint.knots else ""
    sampled = joint.weights or joint.cluster or joint.design.case_cohort
    clustered = f", clustered by {joint.cluster}" if joint.cluster else ""
    model = paragraph(
        "Each marker and the outcome were modelled jointly [@wulfsohn1997] by maximum likelihood, with adaptive "
        "Gauss–Hermite quadrature over the random effects.",
        f"The marker followed a linear mixed model with {wording.trajectory()}.",
        simpler and f"For {counted(simpler, 'marker')}, the data supported only one random effect.",
        f"The hazard of each cause depended on the marker through {LINKS[joint.link]}, {wording.adjustment()}.",
        f"Each baseline hazard was {BASELINES[joint.baseline]}{knots}.",
        joint.baseline != "weibull" and joint.knots is None and "Knots lay at quantiles of the cause's event times.",
        joint.strata and f"Baseline hazards were stratified by {listed(joint.strata)}.",
        (endpoint.enters_late or endpoint.start is not None)
        and "The likelihood was conditional on being event-free at entry, except where a marker's note says otherwise.",
        joint.from_first_value is not False
        and "A subject was at risk only from its first value of the marker"
        + ("." if joint.from_first_value else ", except where a marker's note says that all follow-up counts."),
        joint.weights and f"Samples were weighted by {joint.weights}.",
        f"Standard errors and score tests used the sandwich variance{clustered}."
        if sampled
        else "Standard errors came from the observed information, and p-values from likelihood ratios.",
        "The false discovery rate was controlled within each cause [@benjamini1995].",
        f"Cox models [@cox1972] of the last value, with {joint.ties.title()} ties, served for comparison.",
    )
    derived = paragraph(
        len(results.table("contrasts"))
        and "Contrasts were conditional hazard ratios between latent trajectories, with intervals by the delta method.",
        len(results.table("calibration"))
        and "Dynamic predictions averaged over the random effects, given the measurements up to a landmark and no "
        "event by then. They were compared with Aalen–Johansen estimates in the same data.",
    )
    return sentences(model, derived)
