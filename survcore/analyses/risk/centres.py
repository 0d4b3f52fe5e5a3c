"""Each centre's figures from the models of the others, and how they spread."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survcore.analyses.risk import tables
from survcore.analyses.risk.scoring import KEYS, gains, performance, validations
from survcore.analyses.tables import stacked
from survcore.estimators.sample import Sample
from survcore.estimators.validation.centres import spread

GAIN_OF = "gain_"  # begins the name of a metric's difference from the clinical model's


def by_centre(sample: Sample, centres: pd.Series | None, predictions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """`predictions` are those of the cause of interest, each made without its sample's centre."""
    pieces = []
    labels = pd.Series(dtype="category") if centres is None else centres.loc[sample.outcome.index]
    for centre in labels.cat.categories:
        part = sample.take(np.flatnonzero(labels == centre))
        if part.cluster is not None and not np.ptp(part.cluster):  # the clusters are the centres themselves
            part = replace(part, cluster=None)
        judged = list(validations(part, predictions[predictions["sample"].isin(part.outcome.index)]))
        figures = performance(judged)
        added = gains(judged)
        if len(added):
            added = added.merge(figures[[*KEYS, "metric", "n", "events", "note"]], on=[*KEYS, "metric"])
            added["metric"] = GAIN_OF + added["metric"]
        pieces += [figures.assign(centre=str(centre)), added.assign(centre=str(centre))]
    table = stacked(pieces, tables.CENTRES.columns.split())
    keys = [*KEYS, "metric"]
    rows = [
        dict(zip(keys, key, strict=True)) | spread(own["estimate"].to_numpy(float), own["se"].to_numpy(float), key[-1])
        for key, own in table.groupby(keys, sort=False)
    ]
    return {"centres": table, "centre_spread": stacked([pd.DataFrame(rows)], tables.CENTRE_SPREAD.columns.split())}
