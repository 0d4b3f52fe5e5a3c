"""Labels that would do nothing, since the data have no such variable."""

from collections.abc import Iterator, Mapping

from survcore.cohort.assays.store import Store
from survcore.cohort.clinical.samples import SampleTable
from survcore.study.schema import Study
from survcore.study.wording import spelling, suggestion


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
