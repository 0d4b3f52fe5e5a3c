"""Sentences that say what a scan estimates and what it found."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from survcore.report.disagreement import disagreement
from survcore.report.fit_rows import mirrors
from survcore.report.formats import (
    carriers_text,
    count,
    counted,
    listed,
    ratio,
    ratio_with_interval,
    sentences,
    singular,
    unit_of,
)
from survcore.report.section import Results
from survcore.report.wording import Wording
from survcore.significance import CHANGING_LEVEL, FALSE_DISCOVERY_RATE, HIT_TEXT

NAMED = 5
_PLURAL = re.compile(r"(?:[a-z]{3,}[^\Wacisou]|snp)s$", re.IGNORECASE)  # proteins, but not proteomics or gwas


@dataclass(frozen=True)
class ScanWording(Wording):
    varying: bool = False  # whether a marker is scanned or is a covariate
    factors: tuple[str, ...] = ()  # the covariates that have levels
    contrast: str = ""  # the study's words for a feature's 1 against its 0

    @classmethod
    def of(cls, results: Results) -> Self:
        factors = tuple(results.table("variables").dropna(subset="level")["variable"].unique())
        levels = results.words.feature_levels()
        contrast = f"{levels['1']} against {levels['0']}" if levels.keys() == {"0", "1"} else ""
        return cls(results.analysis, results.endpoint, bool(results.study.markers_of(results.name)), factors, contrast)

    def measure(self, model: str) -> str:
        return f"ratio of {super().measure(model)}s" if self.analysis.interaction else super().measure(model)

    @property
    def any_measure(self) -> str:
        """For both models at once."""
        return "ratio of hazard ratios" if self.analysis.interaction else "hazard ratio"

    @property
    def subject(self) -> str:
        scan = self.analysis
        if scan.markers:
            return f"markers of {scan.markers}"
        if scan.assay and _PLURAL.search(scan.assay):
            return str(scan.assay)
        return f"{scan.assay} features" if scan.assay else "clinical variables"

    def question(self) -> str:
        scan = self.analysis
        if scan.interaction:
            association = f"the association with {scan.cause}"
            return f"For which {self.subject} does {association} vary with {scan.interaction}{self.rivals}?"
        return f"Which {self.subject} are associated with {scan.cause}{self.rivals}?"

    @property
    def adjustment(self) -> str:
        scan = self.analysis
        names = [*scan.adjust, *(f"the same feature in {assay}" for assay in scan.feature_adjust), *self.components]
        adjusted = f"adjusted for {listed(names)}" if names else "unadjusted"
        return adjusted + (f", within strata of {listed(scan.strata)}" if scan.strata else "")

    def scale(self, pers: Sequence[str]) -> str:
        if self.contrast and set(pers) == {"unit"}:
            return f"per unit ({self.contrast})"
        if len(set(pers)) == 1:
            return f"per {'standard deviation' if pers[0] == 'sd' else 'unit'}"
        return "per standard deviation or unit"

    def estimand(self, pers: Sequence[str]) -> str:
        """`pers` holds the units that the fits used."""
        measures = " and the ".join(dict.fromkeys(map(self.measure, self.analysis.models)))
        return f"The {measures} {self.scale(pers)} of each feature in turn, {self.adjustment}."

    def design(self) -> list[str]:
        scan = self.analysis
        return sentences(
            f"Each feature has its own model, {self.adjustment}.",
            self.varying and "At each time a marker has its last value measured strictly before then.",
            self.varying and "A sample joins the fits at its first measurement.",
            scan.interaction
            and (
                f"The estimate is the factor by which a feature's ratio changes with {scan.interaction}: "
                "from the first level to the second, or for one unit of a number."
            ),
            scan.screen and f"Features that a screen showed to have p > {scan.screen:g} have approximate estimates.",
            *self.setting(),
        )

    def tally(self, fits: Sequence[Any]) -> str:
        """From the rows of the summary table."""
        tested = [fit for fit in fits if fit.tested]
        if not tested:
            return "No feature could be tested."
        even = len({fit.tested for fit in tested}) == 1
        modifier = self.analysis.interaction
        found: list[str] = []
        for fit in tested:
            share = count(fit.significant) if fit.significant else "none"
            if not even:
                share += f" of {count(fit.tested)}"
            if found:  # only the first clause has the verb
                verb = ""
            elif modifier:
                verb = f" interact with {modifier}" if fit.significant > 1 else f" interacts with {modifier}"
            else:
                verb = " are associated" if fit.significant > 1 else " is associated"
            quantity = "cumulative incidence" if fit.model == "fine_gray" else "rate"
            quantity = "odds" if self.analysis.design.matched else quantity
            found.append(f"{share}{verb} {'for' if modifier else 'with'} the {quantity} of {fit.cause}")
        among = counted(tested[0].tested, "feature") if even else "the features"
        return f"Of {among} tested, {listed(found)} ({HIT_TEXT})."

    def significant(self, rows: pd.DataFrame) -> bool:
        """For the cause of interest in either model, given one feature's rows."""
        return bool((rows.loc[rows["cause"] == self.analysis.cause, "q"] < FALSE_DISCOVERY_RATE).any())

    def headlines(self, leading: Mapping[str, pd.DataFrame]) -> list[str]:
        """The strongest features, the first one's ratios, and the first on which the models disagree."""
        hits = {name: rows for name, rows in leading.items() if self.significant(rows)}
        names = list(hits)[:NAMED]
        if not names:
            return []
        return sentences(
            len(names) > 1 and f"The strongest for {self.analysis.cause} are {listed(names)}.",
            *self.findings(hits[names[0]]),
            next(filter(None, (self.disagreement(hits[name]) for name in names)), ""),
        )

    def mirrored(self, leading: Mapping[str, pd.DataFrame]) -> str:
        """Which of the features that `headlines` names are there only through a competing cause."""
        hits = [(name, rows) for name, rows in leading.items() if self.significant(rows)][:NAMED]
        names = [name for name, rows in hits if mirrors(rows, rows["cause"] == self.analysis.cause).any()]
        return f"For {listed(names)}, that only mirrors a competing cause." if names else ""

    def is_indicator(self, row: Any) -> bool:
        """Whether a leading feature's ratio compares those who have it with those who do not."""
        return row.per == "unit" and bool(row.binary)

    def step(self, row: Any) -> str:
        """What a leading feature's ratio is for."""
        if not self.is_indicator(row):
            return f"per {'SD' if row.per == 'sd' else singular(unit_of(row)) or 'unit'}"
        is_level = bool(self.analysis.variables) and "=" in row.feature
        return "against its reference level" if is_level else getattr(row, "contrast", "1 against 0")

    def basis(self, row: Any) -> str:
        basis = f"{self.step(row)}, n\u00a0=\u00a0{count(row.n)}"
        return basis if pd.isna(row.carriers) else f"{basis}, {carriers_text(row)}"

    def finding(self, row: Any) -> str:
        """From a row of the table `leading` that has an estimate."""
        step = f"one {'standard deviation' if row.per == 'sd' else 'unit'}"
        if not self.analysis.interaction:
            change = f"{row.feature} ({self.step(row)})" if self.is_indicator(row) else f"{step} more of {row.feature}"
            average = getattr(row, "ph_p", 1) < CHANGING_LEVEL and "an average over time"
            return self.ratio(row, change, "; ".join(sentences(self.adjustment, average)))
        return (
            f"For {step} of {row.feature} and {row.cause}, the {self.measure(row.model)} {self._change(row)} is "
            f"{ratio_with_interval(row)[0]} ({self.interval(row, self.adjustment)}). "
            f"The {super().measure(row.model)} itself is {self.subgroups(row)}."
        )

    def _change(self, row: Any) -> str:
        """A number's subgroups are two of its values, but its ratio of ratios is for one unit."""
        levels = pd.to_numeric(pd.Series([row.level_0, row.level_1]), errors="coerce")
        if levels.notna().all() and self.analysis.interaction not in self.factors:
            return f"for each unit of {self.analysis.interaction}"
        return f"for {row.level_1} against {row.level_0}"

    def subgroups(self, row: Any) -> str:
        with np.errstate(over="ignore"):
            first, second = map(ratio, np.exp([row.beta_0, row.beta_1]))
        return f"{first} at {self.analysis.interaction} = {row.level_0} and {second} at {row.level_1}"

    def findings(self, rows: pd.DataFrame) -> list[str]:
        """For the cause of interest, given one feature's rows."""
        own = rows[(rows["cause"] == self.analysis.cause) & rows["hr"].notna()]
        return [self.finding(row) for row in own.itertuples()]

    def disagreement(self, rows: pd.DataFrame) -> str:
        if self.analysis.interaction or not self.significant(rows):
            return ""
        name = f"{rows['feature'].iloc[0]}, {self.scale(rows['per'].dropna().tolist())}"
        return disagreement(rows, self.analysis.cause, name)

    def count_features(self, total: int) -> str:
        return "one feature" if total == 1 else f"{count(total)} {self.subject}, each in its own model"
