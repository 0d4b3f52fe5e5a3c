"""Cohorts that replicate each other must be of different people."""

from collections.abc import Mapping
from itertools import combinations

import pandas as pd

from survcore.cohort.clinical.samples import SampleTable
from survcore.errors import InputError


def refuse_shared_people(cohorts: Mapping[str, pd.Index], table: SampleTable) -> None:
    """`cohorts` holds each analysis's `people`."""
    patients = {name: pd.Index(table.patients.reindex(ids).dropna()) for name, ids in cohorts.items()}
    for noun, members in (("sample", cohorts), ("patient", patients)):
        for first, second in combinations(members, 2):
            shared = len(members[first].intersection(members[second]))
            if shared:
                raise InputError(
                    f"{first} and {second} share {shared:,} {noun}(s), so one cannot replicate the other. "
                    "Part them with `include`."
                )
