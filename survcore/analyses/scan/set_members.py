"""A scan's gene sets, matched to its assay."""

from collections.abc import Iterator, Mapping

import numpy as np

from survcore.cohort.assays.store import ANNOTATION, Store
from survcore.cohort.cohort import Cohort
from survcore.errors import InputError, Problems
from survcore.estimators.gene_sets.competitive import FEWEST_MEMBERS, GeneSets
from survcore.readers.gene_sets import list_members
from survcore.study.analyses import Scan
from survcore.study.schema import Study
from survcore.study.wording import examples


def check_gene_sets(study: Study, name: str, cohort: Cohort, stores: Mapping[str, Store]) -> Iterator[str]:
    analysis = study.analyses[name]
    assert isinstance(analysis, Scan)
    if analysis.gene_sets:
        sets, notes = matched_sets(name, analysis, stores)
        sizes = sets.membership.sum(axis=1)
        yield (
            f"  gene sets {len(sizes):,}, of which {np.count_nonzero(sizes >= FEWEST_MEMBERS):,} have "
            f"{FEWEST_MEMBERS} or more members in {analysis.assay}"
        )
        yield from (f"  note      {note}" for note in notes)


def matched_sets(name: str, analysis: Scan, stores: Mapping[str, Store]) -> tuple[GeneSets, list[str]]:
    assert analysis.gene_sets and analysis.assay
    store = stores[analysis.assay]
    problems = Problems()
    with problems.collect(f"analyses.{name}.gene_sets"):
        members, notes = list_members(analysis.gene_sets)
        sets = GeneSets(members, store.names, store.features.get(ANNOTATION + "symbol"))
        if sets.membership.sum(axis=1).max() < FEWEST_MEMBERS:
            raise InputError(
                f"no set has {FEWEST_MEMBERS} members in {store.file}. The sets list {examples(members['feature'][:3])}"
                f", and the features are {examples(store.names[:3])}. To match by symbol, give {store.key} its "
                "`annotations`."
            )
    problems.raise_if_any()
    return sets, notes
