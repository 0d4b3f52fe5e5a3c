"""Residuals, calibration and sensitivity of an atlas's leading pairs, and of those that the study names."""

import logging
from collections import defaultdict

import numpy as np
import pandas as pd

from survcore.analyses.atlas import tables
from survcore.analyses.atlas.confounding import confounding_checks, endpoint_loss, richest_endpoints
from survcore.analyses.atlas.endpoints import scans_of
from survcore.analyses.atlas.summary import PAIR, named_pairs
from survcore.analyses.checks import checks_table
from survcore.analyses.scan.calibration import calibration_tables
from survcore.analyses.scan.level_incidence import MOST_FEATURES, WHOLE, level_incidence
from survcore.analyses.scan.ranking import EXAMINED
from survcore.analyses.scan.refit import Refit, refits_of
from survcore.analyses.scan.residuals import residual_tables
from survcore.analyses.scan.sensitivity import sensitivity_tables
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.cohort.endpoints.for_each import read_listed
from survcore.errors import InputError
from survcore.results.pieces import smallest
from survcore.study.atlas import Atlas

logger = logging.getLogger("survcore")

# Settling an endpoint costs about as much as so many curves.
MOST_ENDPOINTS = 50
FEATURES_PER_ENDPOINT = 100


def run(task: Task[Atlas]) -> dict[str, pd.DataFrame]:
    leading = task.table("leading")
    named = named_pairs(task)
    pairs = list(leading[PAIR].drop_duplicates().itertuples(index=False, name=None))
    top = task.analysis.sensitivity.top
    examined = [pair for pair in pairs if pair in (*pairs[:EXAMINED], *named)]
    varied = [pair for pair in pairs if top and pair in (*pairs[:top], *named)]
    viewed = [*examined, *_strongest_hits(task)]
    losses = dict.fromkeys(richest_endpoints(task))
    wanted = {*losses, *(endpoint for endpoint, _ in (*viewed, *varied))}
    listed = [one for one in read_listed(task.study, task.analysis.endpoint) if one.name in wanted]
    found: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for one, _, scan in scans_of(task, listed):
        assert scan
        if one.name in losses:
            losses[one.name] = endpoint_loss(task, one.name, scan)
        curves = level_incidence(scan, [feature for endpoint, feature in viewed if endpoint == one.name])
        found["level_incidence"] += [table.assign(endpoint=one.name) for table in curves]
        features = [feature for endpoint, feature in dict.fromkeys([*examined, *varied]) if endpoint == one.name]
        for refit in refits_of(scan, leading[leading["endpoint"] == one.name], features):
            own = _examined(refit) if (one.name, refit.feature) in examined else []
            if (one.name, refit.feature) in varied:
                own += [("sensitivity", table) for table in sensitivity_tables(refit)]
            for name, table in own:
                found[name].append(table.assign(endpoint=one.name))
    written = (*tables.EXAMINED, tables.LEVEL_INCIDENCE)
    results = {table.name: stacked(found[table.name], table.columns.split()) for table in written}
    return results | {"hit_checks": checks_table(confounding_checks(task, losses))}


def _strongest_hits(task: Task[Atlas]) -> list[tuple[str, str]]:
    """As many as can get curves in a few seconds, given that each further endpoint's samples must be settled again."""
    hits = smallest(task.pieces("hits", [*PAIR, "neg_log10_p"]), "neg_log10_p", MOST_FEATURES, falling=True)
    pairs = hits[PAIR].drop_duplicates()
    endpoints = (~pairs["endpoint"].duplicated()).cumsum()
    cells = (np.arange(len(pairs)) + FEATURES_PER_ENDPOINT * endpoints) * len(task.cohort.outcome)
    return list(pairs[(cells <= WHOLE) & (endpoints <= MOST_ENDPOINTS)].itertuples(index=False, name=None))


def _examined(refit: Refit) -> list[tuple[str, pd.DataFrame]]:
    found = []
    try:
        found += [each for model in refit.models for each in residual_tables(refit, model).items()]
    except InputError as error:
        logger.warning("The residuals of %s could not be computed. %s", refit.feature, error)
    return found + [("calibration", table) for table in calibration_tables(refit)]
