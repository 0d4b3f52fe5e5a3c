"""Who is in a case-cohort sample, and how many of the cohort each stands for."""

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.variables import factor
from survcore.cohort.endpoints.follow_up import PREVALENT
from survcore.cohort.inputs import Inputs
from survcore.errors import InputError
from survcore.estimators.grouping import EVERYONE
from survcore.estimators.subcohort import DRAWN, FEWEST_DRAWN, STRATUM, WEIGHT, design_weights, sampled_causes
from survcore.study.designs import CaseCohort
from survcore.study.wording import examples, spelling
from survcore.text import NO, STR, YES

NOT_SAMPLED = "Neither a case nor in the subcohort"


class CaseCohortSample:
    """The weights come from the whole table, so that a filter chooses a part of the cohort and changes none."""

    def __init__(self, design: CaseCohort, inputs: Inputs) -> None:
        table = inputs.table
        causes = inputs.endpoint.cause_names
        status = inputs.follow_up.frame["status"]
        # Prevalent events are seldom all taken. Those in the subcohort stand for the rest, as any other member does.
        prevalent = inputs.follow_up.not_at_risk.get(PREVALENT)
        if prevalent is not None:
            status = status.mask(prevalent)
        self.member = _members(table, design.subcohort)
        sizes = design.cohort_size if isinstance(design.cohort_size, dict) else {EVERYONE: design.cohort_size}
        self.sizes = pd.Series(sizes)
        stratum = pd.Series(EVERYONE, table.ids, STR)
        if design.strata:
            stratum = _strata(table, design.strata, self.sizes.index, self.member | status.isin(causes).to_numpy())
        known = stratum.notna().to_numpy()
        self.causes = design.cases
        if self.causes is None:  # a table of the whole cohort has every event, but only the sampled were measured
            measured = status.where(_measured(inputs))[known]
            sampled = sampled_causes(measured, causes, self.member[known], stratum[known], self.sizes)
            self.causes = list(map(str, sampled))
        self.case = status.isin(self.causes).to_numpy()
        weights = design_weights(self.case[known], self.member[known], stratum[known], self.sizes)
        self.weights = weights.reindex(table.ids).fillna({WEIGHT: 0.0, DRAWN: 0})
        self.unlisted = int(self.sizes.sum()) - len(table) - len(table.withdrawals.samples)

    @property
    def sampled(self) -> Mask:
        return self.case | self.member

    def allow_for_losses(self, eligible: Mask, kept: Mask) -> None:
        """If more of the cases have an assay than of the others, the cohort's share of cases must not rise with it."""
        weights = self.weights
        drawn = (weights[DRAWN] > 0).to_numpy()
        if (eligible == kept).all() or not (kept & self.case).any():
            return
        before = pd.Series(eligible & drawn, weights.index).groupby(weights[STRATUM]).sum()
        after = pd.Series(kept & drawn, weights.index).groupby(weights[STRATUM]).sum()
        emptied = before.index[after < before.clip(upper=FEWEST_DRAWN)]
        if len(emptied):
            raise InputError(
                f"Under {FEWEST_DRAWN} of the subcohort's members in {examples(emptied)} have all the data, too few to "
                "stand for the rest. Merge strata, or impute the covariates."
            )
        others_kept = weights[STRATUM].map((after / before).fillna(1.0)).where(drawn, 1.0)
        cases_kept = (kept & self.case).sum() / (eligible & self.case).sum()
        weights.loc[drawn, WEIGHT] *= cases_kept / others_kept[drawn]
        weights[DRAWN] *= others_kept

    def described(self, kept: Mask) -> pd.DataFrame:
        """For each stratum, the cohort as it was sampled and as it is analysed."""
        drawn = (self.weights[DRAWN] > 0).to_numpy()
        rows = {
            "subcohort": self.member,
            "cases": self.case,
            "cases_analysed": self.case & kept,
            "others_analysed": drawn & kept,
        }
        table = pd.DataFrame(rows, self.weights.index).groupby(self.weights[STRATUM]).sum()
        table = table.reindex(self.sizes.index, fill_value=0)
        table.insert(0, "cohort", self.sizes)
        table["weight"] = self.weights[drawn].groupby(STRATUM)[WEIGHT].max()
        long = table.astype(float).stack().rename_axis(["stratum", "measure"]).reset_index(name="value")
        causes = pd.DataFrame({"stratum": self.causes, "measure": "cause_of_cases", "value": 1.0})
        return pd.concat([long, causes], ignore_index=True)


def _measured(inputs: Inputs) -> Mask:
    """Who is in every assay or, if there is none, has every covariate."""
    if inputs.stores:
        return np.all([inputs.table.people.isin(store.samples) for store in inputs.stores.values()], axis=0)
    return inputs.columns.filter(regex="^adjust:").notna().all(axis=1).to_numpy()


def _members(table: SampleTable, column: str) -> Mask:
    """An empty cell is no member: a case outside the subcohort often has one."""
    marks = factor(table, column).astype(STR).str.lower()
    wrong = (marks.notna() & ~marks.isin([*YES, *NO])).to_numpy()
    remedy = "Mark the subcohort with 1 and 0, or yes and no. A test in samples.derive can make such a column."
    table.refuse(wrong, table.settings.column_of(column), "is neither 1 nor 0", remedy)
    return marks.isin(YES).to_numpy()


def _strata(table: SampleTable, column: str, levels: pd.Index, needed: Mask) -> pd.Series:
    stated = {spelling(level): level for level in levels}
    given = factor(table, column, needed, spared=list(levels))
    stratum = given.astype(STR).map(lambda level: stated.get(spelling(level)), na_action="ignore").astype(STR)
    remedy = f"Every case and member needs one of {examples(levels, 20)}."
    wrong = needed & stratum.isna().to_numpy()
    table.refuse(wrong, table.settings.column_of(column), "is not a stratum of cohort_size", remedy)
    return stratum
