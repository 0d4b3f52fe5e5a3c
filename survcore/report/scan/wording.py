"""Sentences that say what a scan estimates and what it found. None is causal, and none calls a ratio a risk."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survcore.report.formats import count, counted, listed, ratio, ratio_with_interval
from survcore.study.analyses import Scan
from survcore.study.endpoints import Endpoint


@dataclass(frozen=True)
class Wording:
    scan: Scan
    endpoint: Endpoint

    @property
    def competing(self) -> list[str]:
        return [cause for cause in self.endpoint.cause_names if cause != self.scan.cause]

    def model(self, model: str) -> str:
        return "Fine–Gray" if model == "fine_gray" else "Cause-specific" if self.competing else "Cox"

    def measure(self, model: str) -> str:
        kind = "subdistribution " if model == "fine_gray" else "cause-specific " if self.competing else ""
        return f"ratio of {kind}hazard ratios" if self.scan.interaction else f"{kind}hazard ratio"

    def question(self) -> str:
        subject = f"features of {self.scan.assay}" if self.scan.assay else "clinical variables"
        subject = f"markers of {self.scan.markers}" if self.scan.markers else subject
        rivals = f", with {listed(self.competing)} as {self._rivals}" if self.competing else ""
        if self.scan.interaction:
            association = f"the association with {self.scan.cause}"
            return f"For which {subject} does {association} vary with {self.scan.interaction}{rivals}?"
        return f"Which {subject} are associated with {self.scan.cause}{rivals}?"

    @property
    def _rivals(self) -> str:
        return "a competing event" if len(self.competing) == 1 else "competing events"

    def adjustment(self) -> str:
        scan = self.scan
        adjustment = [
            *scan.adjust,
            *(f"the same feature in {assay}" for assay in scan.feature_adjust),
            *(f"{counted(k, 'principal component')} of {assay}" for assay, k in scan.principal_components.items()),
        ]
        adjusted = f"adjusted for {listed(adjustment)}" if adjustment else "with no covariates"
        return f"Each feature has its own model, {adjusted}."

    def design(self) -> list[str]:
        scan, endpoint = self.scan, self.endpoint
        sentences = [
            self.adjustment(),
            scan.strata and f"Each stratum of {listed(scan.strata)} has its own baseline hazard.",
            scan.markers and "At each time a marker has its last value measured strictly before then.",
            scan.interaction
            and (
                f"The estimate is the factor by which a feature's hazard ratio changes with {scan.interaction}: "
                "from the first level to the second, or for one unit of a number."
            ),
            f"Time is in {endpoint.unit} since {endpoint.origin}.",
            (endpoint.entry or endpoint.entry_age) and "A sample is at risk only after its entry.",
            endpoint.start is not None
            and f"Results describe those still event-free at {endpoint.start:g} {endpoint.unit}.",
            scan.weights and f"Samples are weighted by {scan.weights}.",
            scan.cluster and f"Standard errors allow for clustering by {scan.cluster}.",
            scan.censoring_groups and f"Censoring weights are estimated within {listed(scan.censoring_groups)}.",
            scan.screen and f"Only features that pass a score test at p < {scan.screen:g} have an estimate.",
            "The results are associations; they do not show that changing a feature would change the outcome.",
        ]
        return [sentence for sentence in sentences if isinstance(sentence, str) and sentence]

    def estimand(self, model: str) -> str:
        cause = self.scan.cause
        if not self.competing:
            if model == "fine_gray":
                return "With no competing event this is the Cox model, with Breslow ties and a sandwich variance."
            return (
                f"A hazard ratio compares rates of {cause} among those who have not yet had it. It is not a risk ratio."
            )
        if model == "cause_specific":
            return (
                "A cause-specific hazard ratio compares rates of one event among those still free of every event. "
                f"It is not a risk ratio, and alone it does not tell how many will have {cause}: "
                f"that also depends on the rate of {listed(self.competing)}."
            )
        return (
            f"A subdistribution hazard ratio above 1 goes with a higher cumulative incidence of {cause}, and one below "
            "1 with a lower. It is neither a risk ratio nor a rate among the event-free: even a feature that is "
            f"associated with {listed(self.competing)} alone moves it from 1."
        )

    def tally(self, row: Any) -> str:
        """From a row of the summary table."""
        fit = f"{self.model(row.model)}, {row.cause}"
        if not row.tested:
            return f"{fit}: no feature could be tested."
        return f"{fit}: {count(row.significant)} of {counted(row.tested, 'tested feature')} with q < 0.05."

    def finding(self, row: Any) -> str:
        """From a row of the associations table that has an estimate."""
        step = f"one {'standard deviation' if row.per == 'sd' else 'unit'}"
        hr, low, high = ratio_with_interval(row)
        interval = f"95% CI {low} to {high}{', with a Firth penalty' if row.status == 'firth' else ''}"
        if self.scan.interaction:
            return (
                f"For {step} of {row.feature} and {row.cause}, the {self.measure(row.model)} is {hr} "
                f"({interval}). The hazard ratio itself is {self.subgroups(row)}."
            )
        if row.model == "cause_specific":
            return (
                f"Among those still event-free, {step} more of {row.feature} goes with {hr} times "
                f"the rate of {row.cause} ({interval})."
            )
        direction = "a higher" if row.ci_low > 1 else "a lower" if row.ci_high < 1 else "no clear difference in the"
        return (
            f"More of {row.feature} goes with {direction} cumulative incidence of {row.cause}: the subdistribution "
            f"hazard ratio for {step} is {hr} ({interval})."
        )

    def subgroups(self, row: Any) -> str:
        with np.errstate(over="ignore"):
            first, second = map(ratio, np.exp([row.beta_0, row.beta_1]))
        return f"{first} at {self.scan.interaction} = {row.level_0} and {second} at {row.level_1}"

    def headline(self, associations: pd.DataFrame) -> list[str]:
        """The findings for the cause of interest, given the leading feature's rows, if it is significant."""
        rows = associations[(associations["cause"] == self.scan.cause) & associations["hr"].notna()]
        return [self.finding(row) for row in rows.itertuples()] if (rows["q"] < 0.05).any() else []
