"""Derived variables apart from their files: to derive them again in a training fold, or for new samples."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from survcore.cohort.clinical.derived import Learned
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.variables import variable
from survcore.study.samples import Factor, Samples
from survcore.text import STR


def derived_among(samples: Samples, variables: Iterable[str]) -> list[str]:
    """Those that are derived, or are a factor of one that is."""
    return [name for name in variables if samples.derived(samples.column_of(name))]


def rederive(
    samples: Samples, sources: pd.DataFrame, variables: Sequence[str], learned: Learned | None = None
) -> tuple[pd.DataFrame, Learned]:
    """The variables from a frame like `Cohort.sources`, and what they learned. With `learned`, they learn nothing."""
    # A source that is a factor has been merged and recoded already.
    factors = {
        name: factor if derived_among(samples, [name]) else Factor(levels=factor.levels, ordered=factor.ordered)
        for name, factor in samples.factors.items()
    }
    table = SampleTable(samples.model_copy(update={"factors": factors}), sources)
    table = table.learning(learned or Learned())
    frame = pd.DataFrame({name: variable(table, name) for name in variables}, sources.index)
    table.derived.refuse_faults(variables, np.ones(len(table), bool))
    return frame, table.derived.learned(variables)


def derivation_table(table: SampleTable, variables: Sequence[str]) -> pd.DataFrame:
    """A row for each derived variable behind these, or for each summary that it took from the samples."""
    constants = table.derived.learned(variables).constants
    rows = [
        (name, summary, value)
        for name in table.settings.derived_behind(variables)
        for summary, value in constants.get(name, {None: np.nan}).items()
    ]
    types = {"variable": STR, "summary": STR, "value": float}
    return pd.DataFrame(rows, columns=list(types)).astype(types)
