"""Sentences about ratios, for every kind of analysis. None is causal, and none calls a ratio a risk."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from survcore.report.formats import counted, duration, listed, ratio_with_interval, sentences
from survcore.study.endpoints import Endpoint


@dataclass(frozen=True)
class Wording:
    analysis: Any
    endpoint: Endpoint

    @property
    def competing(self) -> list[str]:
        """In matched sets nothing competes: a control stays one whatever befalls it."""
        causes = () if self.analysis.design.matched else self.endpoint.cause_names
        return [cause for cause in causes if cause != self.analysis.cause]

    @property
    def rivals(self) -> str:
        """A clause to follow the cause's name."""
        events = "a competing event" if len(self.competing) == 1 else "competing events"
        return f", with {listed(self.competing)} as {events}" if self.competing else ""

    @property
    def components(self) -> list[str]:
        chosen = self.analysis.principal_components
        return [f"{counted(k, 'principal component')} of {assay}" for assay, k in chosen.items()]

    def model(self, model: str) -> str:
        if self.analysis.design.matched:
            return "Conditional logistic"
        if model == "fine_gray":
            return "Fine–Gray"
        return "Cause-specific" if self.competing else "Cox"

    def measure(self, model: str) -> str:
        if self.analysis.design.matched:
            return "odds ratio"
        if model == "fine_gray":
            return "subdistribution hazard ratio"
        return "cause-specific hazard ratio" if self.competing else "hazard ratio"

    def setting(self) -> list[str]:
        analysis = self.analysis
        endpoint = self.endpoint
        return sentences(
            analysis.strata and f"Each stratum of {listed(analysis.strata)} has its own baseline hazard.",
            f"Time is in {endpoint.unit} since {endpoint.origin}.",
            endpoint.enters_late and "A sample is at risk only after its entry.",
            endpoint.start is not None
            and f"Results describe those still event-free at {duration(endpoint.start, endpoint.unit)}.",
            analysis.design.matched and "Each case is compared only with the controls of its own set.",
            analysis.design.case_cohort and "The subcohort is weighted, so that the results describe the whole cohort.",
            analysis.weights and f"Samples are weighted by {analysis.weights}.",
            analysis.cluster and f"Standard errors allow for clustering by {analysis.cluster}.",
            analysis.censoring_groups
            and f"Censoring weights are estimated within {listed(analysis.censoring_groups)}.",
            "The results are associations; they do not show that changing a variable would change the outcome.",
        )

    def meanings(self, models: Iterable[str]) -> dict[str, str]:
        return {self.model(model): self._meaning(model) for model in models}

    def _meaning(self, model: str) -> str:
        cause = self.analysis.cause
        if self.analysis.design.matched:
            return (
                f"An odds ratio compares a case of {cause} with the controls of its set. If those were drawn from "
                "everyone at risk at the case's time, it estimates the hazard ratio. It is not a risk ratio."
            )
        if not self.competing:
            if model == "fine_gray":
                return "With no competing event this is the Cox model, with Breslow ties and a sandwich variance."
            return (
                f"A hazard ratio compares rates of {cause} among those who have not yet had it. It is not a risk ratio."
            )
        if model == "fine_gray":
            return (
                f"A subdistribution hazard ratio above 1 goes with a higher cumulative incidence of {cause}, and one "
                "below 1 with a lower. It is neither a risk ratio nor a rate among the event-free: even a variable "
                f"that is associated with {listed(self.competing)} alone moves it from 1."
            )
        return (
            "A cause-specific hazard ratio compares rates of one event among those still free of every event. "
            f"It is not a risk ratio, and alone it does not tell how many will have {cause}: "
            f"that also depends on the rate of {listed(self.competing)}."
        )

    def interval(self, row: Any, adjustment: str = "") -> str:
        _, low, high = ratio_with_interval(row)
        penalty = getattr(row, "status", "") == "firth" and "with a Firth penalty"
        return "; ".join(sentences(f"95% CI {low} to {high}", adjustment, penalty))

    def ratio(self, row: Any, step: str, adjustment: str = "") -> str:
        """`row` has model, cause, hr, ci_low and ci_high. `step` is what differs, as in "one unit more of age"."""
        hr = ratio_with_interval(row)[0]
        interval = self.interval(row, adjustment)
        if self.analysis.design.matched:
            return f"Within a matched set, {step} goes with {hr} times the odds of {row.cause} ({interval})."
        if row.model != "fine_gray":
            return f"Among those still event-free, {step} goes with {hr} times the rate of {row.cause} ({interval})."
        if row.ci_low > 1:
            direction = "a higher"
        elif row.ci_high < 1:
            direction = "a lower"
        else:
            direction = "no clear difference in the"
        return (
            f"In the cohort as a whole, {step} goes with {direction} cumulative incidence of {row.cause}: "
            f"the subdistribution hazard ratio is {hr} ({interval})."
        )
