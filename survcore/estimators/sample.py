"""The rows of a fit: an outcome with its covariates, strata, weights and clusters, matched up and checked."""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.arrays import Codes
from survcore.engine.risk_sets import CENSORED, COMPETING, EVENT, RiskSets, build_risk_sets
from survcore.errors import InputError
from survcore.estimators.censoring import CensoringGroups, find_censoring_groups
from survcore.estimators.design import Design, group_codes
from survcore.estimators.grouping import FEWEST_CLUSTERS, MOST_CENSORING_GROUPS
from survcore.estimators.matched import signs_of_sampling
from survcore.estimators.outcome import Outcome
from survcore.estimators.subcohort import Subcohort, cohort_sd
from survcore.estimators.terms import USUAL_KNOTS, Term

MODELS = ("cause_specific", "fine_gray")
TIES = ("efron", "breslow")


def choose(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}. Choose one of {', '.join(choices)}.")


def refuse_fine_gray(model: str) -> None:
    if model == "fine_gray":
        raise InputError(
            "fine_gray cannot use values measured during follow-up: its risk sets keep samples after a competing "
            "event, when such a value no longer exists. Use cause_specific."
        )


def positions(outcome: Outcome, values: Any, name: str) -> Codes:
    """Where each of the outcome's samples is in `values`: by label if both have labels, else in order."""
    index = getattr(values, "index", None)
    if not (outcome.labelled and isinstance(index, pd.Index)) or index.equals(outcome.index):
        if len(values) != len(outcome):
            raise InputError(f"{name} has {len(values)} rows and the outcome {len(outcome)}. Give a row to a sample.")
        return np.arange(len(outcome))
    if index.has_duplicates:
        raise InputError(f"{name} has sample {index[index.duplicated()][0]} twice. Keep one row for each sample.")
    found = index.get_indexer(outcome.index)
    if (found < 0).any():
        raise InputError(
            f"{name} lacks {(found < 0).sum()} of the outcome's samples, such as {outcome.index[found < 0][0]!r}; "
            f"its own are like {index[:3].tolist()}. Give both the same index, or pass arrays to match by position."
        )
    return found


def aligned(outcome: Outcome, values: Any, name: str) -> pd.DataFrame:
    """A frame with a row for each of the outcome's samples."""
    if values is None:
        return pd.DataFrame(index=outcome.index)
    if np.isscalar(values):
        raise InputError(f"{name} is {values!r}. Give the column itself, with a value for each sample.")
    frame = named_columns(values)
    return frame.iloc[positions(outcome, values if hasattr(values, "shape") else frame, name)].set_axis(outcome.index)


def named_columns(values: Any) -> pd.DataFrame:
    """Unnamed columns are x1, x2, and so on."""
    frame = pd.DataFrame(values)
    if isinstance(frame.columns, pd.RangeIndex):
        return frame.rename(columns=lambda number: f"x{number + 1}")
    return frame


@dataclass(frozen=True)
class Sample:
    """A row is a sample or, with time-varying covariates, a stretch of one's follow-up."""

    outcome: Outcome
    covariates: pd.DataFrame
    subject: Codes  # each row's position in the outcome as it was given
    strata: Codes | None
    weights: NDArray[np.float64] | None
    cluster: Codes | None
    censoring_groups: Codes | None
    strata_values: pd.DataFrame | None = None  # as they were given, so `subject` finds a row's
    censored_by: tuple[str, ...] | None = ()  # the groups' variables; None leaves it to the data to choose them
    splines: tuple[Term, ...] = ()  # the covariates that are curves, wherever no design says otherwise
    subcohort: Subcohort | None = None  # if the weights are those of a case-cohort sample
    varying: tuple[Hashable, ...] = ()  # the covariates that change from one of a subject's rows to the next
    interrupted: bool = False  # whether a subject's rows may leave gaps

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        covariates: Any = None,
        strata: Any = None,
        weights: Any = None,
        cluster: Any = None,
        censoring_groups: Any = None,
        *,
        allow_gaps: bool = False,
    ) -> Self:
        """Keeps the samples that are at risk at some time. With `censoring_groups=[]` everyone is one group.

        A caller that sets `allow_gaps` must take the outcome's gaps out, with `stretched`.
        """
        if not isinstance(outcome, Outcome):
            raise InputError("The first argument must be a survcore.Outcome(time, status, censored=...).")
        if outcome.gaps is not None and not allow_gaps:
            raise InputError(f"This estimator needs unbroken follow-up, and sample {outcome.gaps.index[0]} has a gap.")

        def codes(values: Any, name: str) -> Codes | None:
            return None if values is None or not np.size(values) else group_codes(aligned(outcome, values, name), name)

        weighing = aligned(outcome, weights, "weights")
        stratum_codes = codes(strata, "strata")
        if not outcome.withheld:
            sign = signs_of_sampling(outcome, stratum_codes, weighted=weights is not None)
            if sign:
                outcome = copy(outcome)
                outcome.withheld = sign
        sample = cls(
            outcome,
            aligned(outcome, covariates, "The covariate table"),
            np.arange(len(outcome)),
            stratum_codes,
            None if weights is None else checked_weights(weighing.iloc[:, 0]),
            codes(cluster, "cluster"),
            codes(censoring_groups, "censoring_groups"),
            aligned(outcome, strata, "strata") if strata is not None and np.size(strata) else None,
            None if censoring_groups is None else tuple(map(str, pd.DataFrame(censoring_groups).columns)),
            subcohort=Subcohort.of(weighing),
        )
        if sample.subcohort and sample.cluster is not None:
            raise InputError("A case-cohort sample's variance takes its people for independent. Leave cluster out.")
        if not outcome.at_risk.any():
            raise InputError("No sample is ever at risk. Each needs a time after its entry, and after start.")
        sample = sample if outcome.at_risk.all() else sample.take(np.flatnonzero(outcome.at_risk))
        if sample.cluster is not None:
            count = len(np.unique(sample.cluster))
            if count < FEWEST_CLUSTERS:
                raise InputError(
                    f"cluster has {count} levels; a sandwich variance needs at least {FEWEST_CLUSTERS}. "
                    "Use it as strata."
                )
        groups = sample.censoring_groups
        count = int(groups.max()) + 1 if groups is not None else 1
        if count > MOST_CENSORING_GROUPS:
            raise InputError(
                f"censoring_groups has {count} levels, over the limit of {MOST_CENSORING_GROUPS}. Merge some."
            )
        return sample

    def with_splines(self, splines: Mapping[Any, Any] | Sequence[Any] | None) -> Self:
        """The knots are placed once, so that a part of the sample keeps them."""
        if not splines:
            return self
        names = [splines] if isinstance(splines, str) else list(splines)
        absent = [name for name in names if name not in self.covariates]
        if absent:
            raise InputError(f"splines: {absent[0]!r} is not among the covariates {list(self.covariates)[:20]}.")
        knots = splines if isinstance(splines, Mapping) else dict.fromkeys(names, USUAL_KNOTS)
        return replace(self, splines=tuple(Term.of(self.covariates[x].dropna(), spline=knots[x]) for x in names))

    def design(self, covariates: pd.DataFrame | None = None, **keywords: Any) -> Design:
        """For the sample's covariates or others, with its splines."""
        frame = self.covariates if covariates is None else covariates
        design = Design.of(frame, **keywords)
        if covariates is None and (self.varying or self.interrupted):  # SDs and knots are those of people, not rows
            shapes = {key: keywords.get(key) for key in ("per", "splines", "reference")}
            design = replace(design, terms=Design.terms_of({name: self.values(name) for name in frame}, **shapes))
        curves = {term.variable: term for term in self.splines}
        terms = (self._per_cohort_sd(term, frame) for term in design.terms)
        return replace(design, terms=tuple(curves.get(term.variable, term) for term in terms))

    def _per_cohort_sd(self, term: Term, frame: pd.DataFrame) -> Term:
        if self.design_weights is None or not term.per_sd:
            return term
        values = frame[[term.variable]].to_numpy(float)
        once = ~pd.DataFrame({"subject": self.subject, "value": values[:, 0]}).duplicated().to_numpy()
        return replace(term, per=float(cohort_sd(values[once], self.design_weights[once])[0]) or 1.0)

    def take(self, rows: Codes) -> Self:
        coded = {name: getattr(self, name) for name in ("subject", "strata", "weights", "cluster", "censoring_groups")}
        taken: dict[str, Any] = {name: None if values is None else values[rows] for name, values in coded.items()}
        taken["subcohort"] = self.subcohort and self.subcohort.take(rows)
        return replace(self, outcome=self.outcome.take(rows), covariates=self.covariates.iloc[rows], **taken)

    @property
    def sampled(self) -> bool:
        """Whether weights or clusters make the likelihood's own variance and ratio invalid."""
        return self.weights is not None or self.cluster is not None

    @property
    def units(self) -> Codes | None:
        """What is independent, if the rows are not: the clusters, or else the subjects."""
        split = self.cluster is None and (np.diff(self.subject) == 0).any()
        return self.subject if split else self.cluster

    def values(self, variable: Hashable) -> pd.Series:
        """A covariate with each subject's values once, however many rows hold them."""
        values = self.covariates[variable]
        if not (self.varying or self.interrupted):
            return values
        return values[~pd.DataFrame({"subject": self.subject, "value": values.array}).duplicated().to_numpy()]

    def refuse_risks(self) -> None:
        """Absolute risks are those of someone whose covariates are known from the start."""
        if self.interrupted:
            raise InputError("Some samples' follow-up has gaps, and a model's absolute risks need it unbroken.")
        if self.varying:
            raise InputError(
                f"{self.varying[0]!r} changes during follow-up, so it predicts no absolute risk from the start: that "
                "would need its future. Use a landmark, or a multi-state model."
            )

    @property
    def design_weights(self) -> NDArray[np.float64] | None:
        """The weights, if they say how many of a cohort each row stands for. Only such weights change an SD."""
        return self.weights if self.subcohort else None

    def independent(self, influence: NDArray[np.float64]) -> NDArray[np.float64]:
        """From each row's influence, the parts whose squares add up to the variance: by cluster, or else by sample."""
        subcohort = self.subcohort
        units = self.units
        if units is not None:
            sums = pd.DataFrame(influence).groupby(units).sum().to_numpy()
            influence = sums.reshape(len(sums), *influence.shape[1:])
            subcohort = subcohort and subcohort.take(np.unique(units, return_index=True)[1])
        return subcohort.centred(influence) if subcohort else influence

    @property
    def predictors(self) -> pd.DataFrame:
        """The covariates, and the strata as factors."""
        frame = self.covariates.reset_index(drop=True)
        if self.strata_values is None:
            return frame
        strata = self.strata_values.iloc[self.subject].reset_index(drop=True)
        return pd.concat([frame, strata.astype("category")], axis=1)

    @cached_property
    def weighting(self) -> CensoringGroups:
        """The groups within which Fine-Gray's weights are estimated."""
        return self.groups_following(pd.DataFrame())

    def groups_following(self, others: pd.DataFrame, until: float = np.inf) -> CensoringGroups:
        """The censoring groups that were given, or else those that the predictors and `others` call for."""
        if self.censored_by is not None:
            return CensoringGroups(self.censoring_groups, self.censored_by)
        variables = pd.concat([self.predictors, others], axis=1)
        return find_censoring_groups(self.outcome, variables, weights=self.weights, cluster=self.cluster, until=until)

    def within(self, groups: CensoringGroups) -> Self:
        return replace(self, censoring_groups=groups.codes, censored_by=groups.variables)

    def likelihood_holds(self, sets: RiskSets) -> bool:
        """Whether a likelihood ratio is a valid test. Fine-Gray's weights for delayed entry pass 1, and inflate it."""
        return not (self.sampled or (sets.fine_gray and len(sets.late.rows) and len(sets.weighted.rows)))

    def risk_sets(self, cause: Hashable | None, model: str, ties: str = "efron") -> RiskSets:
        choose("model", model, MODELS)
        choose("ties", ties, TIES)
        if self.varying:
            refuse_fine_gray(model)
        if self.interrupted and model == "fine_gray":
            raise InputError("fine_gray has no censoring weights for follow-up with gaps. Use cause_specific.")
        codes = self.outcome.codes
        code = self.outcome.code(cause)
        retains = model == "fine_gray" and ((codes != 0) & (codes != code)).any()
        return build_risk_sets(
            self.outcome.time,
            np.select([codes == 0, codes == code], [CENSORED, EVENT], COMPETING),
            fine_gray=model == "fine_gray",
            efron=ties == "efron",
            entry=self.outcome.entry,
            strata=self.strata,
            weights=self.weights,
            cluster=self.units,
            drawn=list(self.subcohort.members()) if self.subcohort else (),
            censoring_groups=self.weighting.codes if retains else None,
        )


def checked_weights(values: pd.Series) -> NDArray[np.float64]:
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = ~(np.isfinite(numbers) & (numbers > 0))
    if wrong.any():
        raise InputError(
            f"weights must be positive numbers, but sample {values.index[wrong][0]} has {values[wrong].iloc[0]}. "
            "Correct it or leave the sample out."
        )
    return numbers
