"""Labels that would do nothing, since the data have no such variable or level."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from survcore.cohort.assays.store import Store
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.clinical.variables import factor
from survcore.errors import InputError
from survcore.study.schema import Study
from survcore.study.wording import spelling, suggestion

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def label_notes(study: Study, table: SampleTable, stores: Mapping[str, Store]) -> Iterator[str]:
    used = [name for analysis in study.analyses.values() for name in analysis.covariates]
    variables = [*table.columns, *study.samples.derive, *study.samples.onsets, *used]
    for name in study.labels.variables:
        source, feature = study.split(name)
        if source and source not in stores:  # markers are read with each analysis
            continue
        known = stores[source].features["feature"].tolist() if source else variables
        if spelling(feature) not in map(spelling, known) and spelling(name) not in map(spelling, used):
            yield f"labels.variables: the data have no {name!r}, so its label is not used. {suggestion(feature, known)}"
    yield from _level_notes(study, table)


def _level_notes(study: Study, table: SampleTable) -> Iterator[str]:
    """A feature's values, and an onset's, are numbers."""
    for section in ("variables", "assays"):
        for name, label in getattr(study.labels, section).items():
            known = _levels(table, name) if label.levels and section == "variables" else []
            for level in label.levels:
                start = f"labels.{section}.{name}.levels: {level!r} is no level, so its label is not used."
                if known and spelling(level) not in map(spelling, known):
                    yield f"{start} {suggestion(level, known)}"
                elif (section == "assays" or study.split(name)[0]) and not _NUMBER.fullmatch(level):
                    yield f"{start} A feature's values are numbers, such as 0 and 1."


def _levels(table: SampleTable, name: str) -> list[str]:
    if table.settings.onset(name):
        return ["0", "1"]
    with suppress(InputError):  # an analysis that uses it gives the reason
        return factor(table, name).cat.categories.tolist() if table.has(name) else []
    return []
