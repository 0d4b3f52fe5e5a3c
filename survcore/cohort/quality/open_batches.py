"""The batches that a scan does not allow for: an assay's own, and columns that are named like one."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from survcore.cohort.assays.clean_assay import CleanAssay
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.inputs import Inputs
from survcore.errors import InputError
from survcore.study.analyses import Scan
from survcore.study.wording import spelling

_NAMES_BATCHES = re.compile(r"(?<![a-z])(?:batch|plate|chip|slide|flow_?cell|sentrix)(?:id|no|nr|num|number)?(?![a-z])")
FEWEST_PER_BATCH = 3  # on average


def open_batches(inputs: Inputs, assays: Mapping[str, CleanAssay], ids: pd.Index) -> pd.DataFrame:
    """Codes, by the name of each batch. The samples that have none share one."""
    scan = inputs.analysis
    if not (isinstance(scan, Scan) and scan.assay):
        return pd.DataFrame(index=ids)
    labels = dict(_named_as_batches(inputs.table, ids))
    handled = [*scan.covariates, *scan.strata]
    for assay in assays.values():
        name = assay.settings.batch
        if name and assay.settings.within_batch != "none":
            handled.append(name)
        elif name:
            labels[name] = assay.store.batches[assay.samples]
    spellings = set(map(spelling, handled))
    codes = {name: pd.factorize(own)[0] + 1 for name, own in labels.items() if spelling(name) not in spellings}
    frame = pd.DataFrame(codes, ids)
    return frame.loc[:, frame.nunique().between(2, len(ids) / FEWEST_PER_BATCH)]


def _named_as_batches(table: SampleTable, ids: pd.Index) -> Iterator[tuple[str, np.ndarray]]:
    for name in table.columns:
        words = _NAMES_BATCHES.findall(re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
        if not words:
            continue
        with suppress(InputError):  # the study does not ask for this column, so its faults must not stop a run
            labels = table.text(name)[ids]
            is_diagnosis = words == ["chip"] and labels.nunique() <= 2  # clonal haematopoiesis
            if not is_diagnosis:
                yield name, labels.to_numpy()
