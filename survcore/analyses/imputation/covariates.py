"""Fill the gaps in a cohort's covariates. A derived covariate is made again from its imputed parts."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.analyses.multistate.course import cohort_course
from survcore.cohort.clinical.derivation import derived_among, rederive
from survcore.cohort.cohort import Cohort
from survcore.cohort.time_varying import described_values, summaries
from survcore.errors import InputError
from survcore.estimators.imputation.chained import Imputations
from survcore.estimators.imputation.covariates import impute_variables, modifying
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample
from survcore.study.schema import Study
from survcore.study.wording import spelling


def impute_cohort(study: Study, cohort: Cohort, count: int, knowing: pd.DataFrame | None = None) -> list[pd.DataFrame]:
    """`count` completed tables of the covariates. `knowing` has further predictors, such as a tested feature."""
    imputer = _Imputer(study, cohort, knowing)
    following = imputer.following_parts()
    while True:
        tables = imputer.tables(count, following)
        # Parts that are each plausible may together give no value, as in log(a - b). Such a covariate is drawn itself.
        unfilled = [name for name in following if any(table[name].isna().any() for table in tables)]
        if not unfilled:
            return tables
        following = [name for name in following if name not in unfilled]


class _Imputer:
    def __init__(self, study: Study, cohort: Cohort, knowing: pd.DataFrame | None) -> None:
        self.study = study
        self.cohort = cohort
        self.recorded = cohort.recorded_covariates
        self.incomplete = list(self.recorded.columns[self.recorded.isna().any()])
        self.others = cohort.auxiliary.join(summaries(cohort))
        if knowing is not None:
            self.others = self.others.join(knowing.rename(columns="({})".format))

    def _sources(self, covariate: str) -> list[str]:
        behind = set(map(spelling, self.study.samples.variables_behind([covariate])))
        return [name for name in self.cohort.sources if spelling(name) in behind]

    def following_parts(self) -> list[str]:
        """The derived covariates to make again. One whose only part serves nothing else is drawn on its own scale."""
        sources = {name: self._sources(name) for name in derived_among(self.study.samples, self.incomplete)}
        uses = Counter(map(spelling, [*self.recorded, *self.others]))
        uses.update(spelling(source) for own in sources.values() for source in own)
        dates = set(self.cohort.sources.select_dtypes("datetime"))
        return [
            name
            for name, own in sources.items()
            if sum(uses[spelling(source)] for source in own) > 1 and dates.isdisjoint(own)
        ]

    def tables(self, count: int, following: list[str]) -> list[pd.DataFrame]:
        cohort = self.cohort
        sources = cohort.sources[list(dict.fromkeys(name for each in following for name in self._sources(each)))]
        # A variable is imputed once, whatever its roles.
        parts: dict[str, pd.Series] = {}
        for frame in (self.recorded.drop(columns=following), sources, self.others):
            for name, values in frame.items():
                parts.setdefault(spelling(str(name)), values)
        sample = Sample.of(cohort.outcome, self.recorded, cohort.baselines, cohort.weights, allow_gaps=True)
        variables = pd.concat(list(parts.values()), axis=1)
        drawn = impute_variables(sample, variables, count, self.study.study.seed, self._modifiers(), self._later())
        donors = {spelling(str(name)): rows for name, rows in drawn.donors.items()}

        def completed(frame: pd.DataFrame) -> Imputations:
            keys = {name: spelling(name) for name in frame if name not in following}
            own = {name: donors[key] for name, key in keys.items() if key in donors}
            return Imputations(frame, own, count)

        tables = list(completed(self.recorded))
        for table, filled in zip(tables, completed(cohort.sources[sources.columns]), strict=True):
            for name in following:
                self._derive(table, name, filled)
        return tables

    def _later(self) -> list[Outcome]:
        """For a multi-state analysis, the outcome in each state after the first."""
        analysis = self.cohort.analysis
        if not analysis.followed_transitions:
            return []
        course = cohort_course(self.cohort, self.study.endpoints[analysis.endpoint])
        return [course.outcome(state) for state in course.destinations if state != course.states[0]]

    def _modifiers(self) -> pd.DataFrame:
        pairs = getattr(self.cohort.analysis, "interactions", ())
        return self.recorded.join(described_values(self.cohort)).filter(modifying(self.recorded, pairs))

    def _derive(self, table: pd.DataFrame, name: str, sources: pd.DataFrame) -> None:
        """Fill the gaps of a derived covariate, in place, from its imputed sources."""
        gaps = table[name].isna()
        with suppress(InputError):
            values = rederive(self.study.samples, sources[gaps], [name], self.cohort.learned)[0][name]
            if isinstance(table[name].dtype, pd.CategoricalDtype):
                values = values.astype("category").cat.set_categories(table[name].cat.categories)
            table.loc[gaps, name] = np.asarray(values)
