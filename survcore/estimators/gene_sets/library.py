"""The library's call for a scan's gene sets."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.gene_sets.competitive import GeneSets
from survcore.estimators.gene_sets.correlation import Directions, SetCorrelations
from survcore.estimators.meta import ranked_list
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import Sample, aligned
from survcore.estimators.scan import scan

_CELLS_AT_ONCE = 2**22


def gene_set_test(
    outcome: Outcome,
    features: Any,
    sets: Mapping[str, Collection[Hashable]],
    *,
    cause: Hashable | None = None,
    model: str = "cause_specific",
    adjust: Any = None,
    strata: Any = None,
    weights: Any = None,
    cluster: Any = None,
    ties: str = "efron",
    interaction: Hashable | None = None,
    seed: int = 1,
    **settings: Any,
) -> pd.DataFrame:
    """Scan the features (samples by features), and test whether each set's statistics differ from the others'.

    `sets` holds each set's members by name. Further `settings` go to `scan`.
    """
    if not isinstance(sets, Mapping) or any(isinstance(members, str) for members in sets.values()):
        raise InputError("sets must map each set's name to a list of its members. read_gene_sets reads a GMT file.")
    frame = aligned(outcome, features, "The feature table")
    listed = pd.DataFrame([(name, each) for name, own in sets.items() for each in own], columns=["set", "feature"])
    matched = GeneSets(listed, frame.columns)
    if not matched.membership.nnz:
        raise InputError(f"No member of any set is among the features, which are named like {list(frame)[:3]}.")

    design = {"adjust": adjust, "strata": strata, "weights": weights, "cluster": cluster, "ties": ties}
    settings = {"ph_test": False, "cause": cause, "model": model, "interaction": interaction, "seed": seed} | settings
    statistics = ranked_list(scan(outcome, frame, **design, **settings)).reindex(frame.columns).to_numpy(float)

    sample = Sample.of(outcome, adjust, strata, weights, cluster, []).with_splines(settings.get("splines"))
    directions = Directions(sample, cause, model, ties, interaction, seed)
    sums = SetCorrelations(len(matched.names), directions.dimensions)
    partners = settings.get("feature_adjust")
    partners = [partners] if isinstance(partners, pd.DataFrame | np.ndarray) else partners or []
    frames = [frame, *(aligned(outcome, each, "feature_adjust")[frame.columns] for each in partners)]
    tested = np.flatnonzero(np.isfinite(statistics))
    for rows in np.array_split(tested, 1 + len(tested) * len(frame) // _CELLS_AT_ONCE):
        values, *companions = (each.iloc[sample.subject, rows].to_numpy(float, na_value=np.nan).T for each in frames)
        sums.add(matched.among(rows), directions.of(values, companions))
    return matched.test(statistics, sums.correlations())
