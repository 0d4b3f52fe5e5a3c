"""An analysis's samples, with their outcome, covariates and design."""

from collections.abc import Callable
from functools import cache, cached_property

import pandas as pd

from survcore.cohort import TABLES, VISIT_ID, VISIT_TIME
from survcore.cohort.clinical.derived import Learned, tested_levels
from survcore.cohort.imputed_values import completed_tables
from survcore.estimators.design import group_codes
from survcore.estimators.intervals import Intervals
from survcore.estimators.matched import MATCHED, signs_of_sampling
from survcore.estimators.outcome import CENSORED, Outcome
from survcore.study.analyses import Analysis
from survcore.study.schema import Study


class Cohort:
    """A view of the cohort's tables. In `samples`, a column beyond the outcome is named `role:variable`."""

    def __init__(self, study: Study, name: str, read: Callable[[str], pd.DataFrame]) -> None:
        self._study = study
        self._name = name
        self._read = cache(read)
        self._roles: dict[str, pd.DataFrame] = {}

    @property
    def analysis(self) -> Analysis:
        return self._study.analyses[self._name]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: self._read(name) for name in TABLES}

    @cached_property
    def eligible(self) -> "Cohort":
        """With the samples that left only for lack of a measurement, whose absence would hide early events."""
        samples = self._read("eligible")
        if samples.empty:
            return self
        return Cohort(self._study, self._name, lambda name: samples if name == "samples" else self._read(name))

    @cached_property
    def _samples(self) -> pd.DataFrame:
        return self._read("samples").set_index("sample")

    @cached_property
    def outcome(self) -> Outcome:
        samples = self._samples
        endpoint = self._study.endpoints[self.analysis.endpoint]
        time = samples["time"]
        status = samples["status"]
        entry = samples.get("entry")
        start = None if self.analysis.design.matched else endpoint.start
        outcome = Outcome(time, status, CENSORED, entry, start=start, causes=endpoint.cause_names, gaps=self._gaps())
        if self.analysis.design.matched:
            outcome.withheld = MATCHED
        else:
            strata = None if self.strata is None else group_codes(self.strata)
            outcome.withheld = signs_of_sampling(outcome, strata, weighted=self.weights is not None)
        return outcome

    @cached_property
    def _intervals(self) -> pd.DataFrame:
        """The samples' start-stop rows. A further column is named `role:variable`, and differs between them."""
        if not self._study.endpoints[self.analysis.endpoint].interval_start:
            return pd.DataFrame()
        rows = self._read("intervals")
        return rows[rows["sample"].isin(self._samples.index)]

    def _gaps(self) -> pd.DataFrame | None:
        rows = self._intervals
        if rows.empty:
            return None
        person, people = pd.factorize(rows["sample"])
        return Intervals(person, rows["start"].to_numpy(), rows["stop"].to_numpy()).gaps(people)

    def _changes(self, role: str) -> pd.DataFrame | None:
        """As visits: each interval's values hold from its start."""
        names = {label: label.partition(":")[2] for label in self._intervals if label.startswith(f"{role}:")}
        columns = {"sample": VISIT_ID, "start": VISIT_TIME} | names
        return self._intervals[list(columns)].rename(columns=columns) if names else None

    @property
    def path(self) -> tuple[pd.DataFrame, pd.Series]:
        """With `followed_transitions`: when each state was reached, if it was, and when follow-up ended."""
        return self._role("arrival"), self._samples["followed:until"]

    @property
    def whole_follow_up(self) -> Outcome:
        """The outcome or, with `followed_transitions`, the time to a final state."""
        transitions = self.analysis.followed_transitions
        if not transitions:
            return self.outcome
        arrivals, until = self.path
        ended = arrivals.drop(columns=list(transitions), errors="ignore").notna().any(axis=1)
        return Outcome(until, ended, censored=False, entry=self.outcome.entry, causes=[True])

    @cached_property
    def people(self) -> pd.Index:
        """The sample behind each row, as the assays name it. Only in matched sets does one stand twice."""
        return pd.Index(self._samples.get("matched:person", self._samples.index))

    def _role(self, role: str) -> pd.DataFrame:
        """The samples' columns `role:variable`, named by the variable alone."""
        if role not in self._roles:
            columns = [name for name in self._samples if name.startswith(f"{role}:")]
            self._roles[role] = self._samples[columns].rename(columns=lambda name: name.partition(":")[2])
        return self._roles[role].copy(deep=False)

    def _single(self, role: str) -> pd.Series | None:
        frame = self._role(role)
        return None if frame.empty else frame.iloc[:, 0]

    @property
    def covariates(self) -> pd.DataFrame:
        """In the order of the study file, and then any principal components."""
        frame = self._role("adjust")
        named = self.analysis.covariates
        ordered = dict.fromkeys([*named, *frame])
        return frame[[name for name in ordered if name in frame]]

    @property
    def recorded_covariates(self) -> pd.DataFrame:
        """With their gaps, which in `covariates` the first imputation fills."""
        return self.covariates.assign(**{str(name): values for name, values in self._role("recorded").items()})

    @cached_property
    def incomplete(self) -> list[str]:
        """The covariates that were recorded with gaps."""
        return [str(name) for name, values in self.recorded_covariates.items() if values.hasnans]

    @property
    def is_pooled(self) -> bool:
        return self.analysis.pools and bool(self.incomplete)

    @property
    def auxiliary(self) -> pd.DataFrame:
        return self._role("auxiliary")

    @cached_property
    def imputations(self) -> list[pd.DataFrame]:
        """The covariates as each imputation completes them."""
        if not self.is_pooled:
            return [self.covariates]
        return completed_tables(self.recorded_covariates, self._read("imputations"))

    def with_covariates(self, covariates: pd.DataFrame) -> "Cohort":
        """As another imputation completes it."""
        samples = self._samples.assign(**{f"adjust:{name}": covariates[name] for name in self.incomplete})
        other = self._with({"samples": samples.reset_index()})
        other.outcome = self.outcome
        return other

    def complete_cases(self) -> "Cohort":
        return self.among(self.recorded_covariates.dropna())

    def among(self, recorded: pd.DataFrame) -> "Cohort":
        """Only these samples, with these covariates, and nothing imputed."""
        samples = self._samples.loc[recorded.index].drop(columns=self._samples.filter(regex="^recorded:").columns)
        samples = samples.assign(**{f"adjust:{name}": values for name, values in recorded.items()})
        samples = samples.rename_axis("sample")
        visits = self._read("visits")
        return self._with({"samples": samples.reset_index(), "visits": visits[visits[VISIT_ID].isin(samples.index)]})

    def _with(self, tables: dict[str, pd.DataFrame]) -> "Cohort":
        return Cohort(self._study, self._name, lambda name: tables[name] if name in tables else self._read(name))

    @property
    def other_covariates(self) -> pd.DataFrame:
        """Those of the sensitivity analyses alone, which may be missing."""
        return self._role("sensitivity")

    @property
    def batches(self) -> pd.DataFrame:
        """Codes of the batches that a scan's model does not allow for."""
        return self._role("batch")

    @property
    def described(self) -> pd.DataFrame:
        """The variables that were chosen for Table 1, which may be missing."""
        return self._role("describe")

    @property
    def sources(self) -> pd.DataFrame:
        """What the derived covariates and strata are made from. `rederive` makes them again."""
        return self._role("source")

    @cached_property
    def learned(self) -> Learned:
        """What the derived covariates and strata took from the samples."""
        variables = [*self.analysis.covariates, *self.analysis.strata]
        rows = self._read("derived").dropna(subset="summary")
        rows = rows[rows["variable"].isin(self._study.samples.derived_behind(variables))]
        constants = {str(name): own.set_index("summary")["value"].to_dict() for name, own in rows.groupby("variable")}
        return Learned(constants, tested_levels(self._study.samples, self.sources, variables))

    @cached_property
    def scanned_variables(self) -> pd.DataFrame:
        """Numbers. A factor has a 0/1 column for each level but the first, named as `stage=II`."""
        columns = {}
        for name, values in self._role("variables").items():
            if name not in self.scanned_factors:
                columns[name] = values
            for code, column in enumerate(self.scanned_factors.get(str(name), ()), 1):
                columns[column] = (values.cat.codes == code).astype(float).mask(values.isna())
        return pd.DataFrame(columns, self._samples.index)

    @cached_property
    def scanned_factors(self) -> dict[str, list[str]]:
        """Each with its columns of `scanned_variables`."""
        factors = self._role("variables").select_dtypes("category")
        return {
            str(name): [f"{name}={level}" for level in values.cat.categories[1:]] for name, values in factors.items()
        }

    def other_levels(self, column: str) -> pd.DataFrame:
        """The columns that share a model with this one of `scanned_variables`, since they are of one factor."""
        siblings = next((columns for columns in self.scanned_factors.values() if column in columns), [])
        return self.scanned_variables[[name for name in siblings if name != column]]

    @property
    def strata(self) -> pd.DataFrame | None:
        frame = self._role("strata")
        return None if frame.empty else frame

    @property
    def baselines(self) -> pd.DataFrame | None:
        """What the fits are stratified by: the matched sets, or else the strata."""
        return self._role("matched")[["set"]] if self.analysis.design.matched else self.strata

    @property
    def weights(self) -> pd.Series | pd.DataFrame | None:
        """A case-cohort sample's come with its design, as the estimators take them."""
        return self._role("case_cohort") if self.analysis.design.case_cohort else self._single("weights")

    @property
    def cluster(self) -> pd.Series | None:
        return self._single("cluster")

    @property
    def censoring_groups(self) -> pd.Series | None:
        return self._single("censoring_groups")

    @property
    def groups(self) -> pd.Series | None:
        """The levels of `group_by`, which may be missing."""
        return self._single("group_by")

    @property
    def centres(self) -> pd.Series | None:
        return self._single("validate_by")

    @property
    def changing_groups(self) -> pd.DataFrame | None:
        """In place of `groups`, if `group_by` changes during follow-up: its visits, or an onset's one column."""
        name = self.analysis.group_by
        return self._role("onset")[[name]] if name in self.onset_names else self._changes("group_by")

    @property
    def onset_names(self) -> list[str]:
        return list(self._role("onset"))

    @property
    def onsets(self) -> pd.DataFrame:
        """The times of those that are covariates. NaN is never."""
        return self._role("onset").filter(self.analysis.covariates)

    @cached_property
    def visits(self) -> pd.DataFrame | None:
        """A row for each sample and time, with the scanned markers and the time-varying covariates."""
        markers = self._read("visits") if self._study.markers_of(self._name) else None
        changes = self._changes("adjust")
        if markers is None or changes is None:
            return changes if markers is None else markers
        return pd.concat([markers, changes], ignore_index=True)

    @property
    def time_varying(self) -> list[str]:
        """The columns of `visits` that are covariates."""
        study = self._study
        return [
            name
            for name in self.analysis.covariates
            if study.split(name)[0] in study.markers or f"adjust:{name}" in self._intervals
        ]

    @property
    def varying(self) -> list[str]:
        """The covariates that change during follow-up, which `covariates` lacks."""
        changing = {*self.time_varying, *self.onsets}
        return [name for name in self.analysis.covariates if name in changing]

    @property
    def exclusions(self) -> pd.DataFrame:
        return self._read("exclusions")

    @property
    def flow(self) -> pd.DataFrame:
        return self._read("flow")

    @property
    def cautions(self) -> list[str]:
        return self._read("cohort_checks")["message"].tolist()

    @property
    def notes(self) -> pd.DataFrame:
        return self._read("notes")
