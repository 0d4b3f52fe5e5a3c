"""The stores of derived assays, beside those of their origins."""

from collections.abc import Collection, Mapping

import pandas as pd

from survcore.cohort.assays.ingest import survey, survey_whole
from survcore.cohort.assays.store import Store
from survcore.cohort.clinical.samples import SampleTable
from survcore.cohort.scores.scoring import Scoring
from survcore.cohort.scores.stores import FrozenScores, OwnScores
from survcore.study.schema import Study


def learn_scorings(
    study: Study, name: str, stores: Mapping[str, Store], ids: pd.Index, chosen: Mapping[str, list[str]] | None = None
) -> dict[str, Scoring]:
    """For an analysis's terms, and the `chosen` features of its signature: by default, all that it may choose."""
    analysis = study.analyses[name]
    scorings = {}
    for assay in study.fitted_assays_of(name):
        store = stores.get(assay)
        if isinstance(store, OwnScores):
            wanted = [feature for source, feature in map(study.split, analysis.covariates) if source == assay]
            if chosen is not None:
                wanted += chosen.get(assay, [])
            elif assay in analysis.scanned_assays:
                named = analysis.features_by_assay[assay]
                wanted += (store.names[store.find(named)] if named else store.names).tolist()
            scorings[assay] = store.scoring(wanted, ids)
    return scorings


def survey_new_samples(
    study: Study,
    table: SampleTable,
    wanted: Mapping[str, Collection[str]],
    variants: Mapping[str, pd.DataFrame],
    scorings: Mapping[str, Scoring],
    same_batches: Mapping[str, bool],
) -> dict[str, Store]:
    """Each file's `wanted` features, aligned with the model's `variants` of it, and the scores that it gives."""
    stores: dict[str, Store] = {}
    for assay, features in wanted.items():
        derived = {name: scoring for name, scoring in scorings.items() if scoring.origin == assay}
        if not derived:
            stores[assay] = survey(study, assay, table, features, variants.get(assay))
            continue
        whole = survey_whole(study, assay, table)
        stores[assay] = whole.aligned_with(variants[assay]) if assay in variants else whole
        stores |= {name: FrozenScores(name, scoring, whole, same_batches[assay]) for name, scoring in derived.items()}
    return stores
