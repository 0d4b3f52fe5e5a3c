"""Keep one sample of each patient, since two would count one outcome twice."""

import numpy as np
import pandas as pd

from survcore.arrays import Mask
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.variables import declaration, factor
from survcore.errors import InputError
from survcore.readers.expressions.columns import holds_dates
from survcore.study.wording import examples


def extra_samples(table: SampleTable, kept: Mask, cluster: pd.Series | None) -> Mask:
    """The samples to drop in favour of another of the same patient."""
    once = np.zeros(len(table), bool)
    once[kept] = ~table.people[kept].duplicated()  # one sample may stand in several matched sets
    patients = table.patients[once].dropna()
    choice = table.settings.one_per_patient
    if choice:
        if table.patients.isna().all():
            raise InputError("samples.one_per_patient needs to know the patients. Set samples.patient.")
        rank = _rank(table, choice.lowest or choice.highest or "")[patients.index].sort_index()
        order = rank.sort_values(ascending=bool(choice.lowest), kind="stable").index
        passed_over = order[patients[order].duplicated()]
        return table.people.isin(table.people[table.ids.isin(passed_over)])
    shared = patients[patients.duplicated(keep=False)]
    if cluster is not None:
        shared = shared[cluster[shared.index].groupby(shared).transform("nunique") > 1]
    if not shared.empty:
        first = shared.iloc[0]
        raise InputError(
            f"{shared.nunique()} patient(s) have more than one sample; {first!r} has "
            f"{examples(shared.index[shared == first])}. Choose among them with include or samples.one_per_patient, "
            "or keep all with a cluster that holds each patient whole. "
            "If these are not patients, name the right column in samples.patient."
        )
    return np.zeros(len(table), bool)


def _rank(table: SampleTable, column: str) -> pd.Series:
    if declaration(table, column):
        return factor(table, column)
    if table.is_numeric(column):
        return table.numbers(column)
    return table.dates(column) if holds_dates(table, column) else table.text(column)
