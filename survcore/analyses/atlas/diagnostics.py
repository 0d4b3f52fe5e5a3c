"""Residuals, calibration and sensitivity of an atlas's leading pairs, and of those that the study names."""

import logging
from collections import defaultdict

import pandas as pd

from survcore.analyses.atlas import tables
from survcore.analyses.atlas.endpoints import scans_of
from survcore.analyses.atlas.summary import PAIR, named_pairs
from survcore.analyses.scan.calibration import calibration_tables
from survcore.analyses.scan.ranking import EXAMINED
from survcore.analyses.scan.refit import Refit, refits_of
from survcore.analyses.scan.residuals import residual_tables
from survcore.analyses.scan.sensitivity import sensitivity_tables
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.cohort.listed import read_listed
from survcore.errors import InputError
from survcore.study.atlas import Atlas

logger = logging.getLogger("survcore")


def run(task: Task[Atlas]) -> dict[str, pd.DataFrame]:
    leading, named = task.table("leading"), named_pairs(task)
    pairs = list(leading[PAIR].drop_duplicates().itertuples(index=False, name=None))
    top = task.analysis.sensitivity.top
    examined = [pair for pair in pairs if pair in (*pairs[:EXAMINED], *named)]
    varied = [pair for pair in pairs if top and pair in (*pairs[:top], *named)]
    wanted = {endpoint for endpoint, _ in (*examined, *varied)}
    listed = [one for one in read_listed(task.study, task.analysis.endpoint) if one.name in wanted]
    found = defaultdict(list)
    for one, _, scan in scans_of(task, listed):
        assert scan
        features = [feature for endpoint, feature in dict.fromkeys([*examined, *varied]) if endpoint == one.name]
        for refit in refits_of(scan, leading[leading["endpoint"] == one.name], features):
            own = _examined(refit) if (one.name, refit.feature) in examined else []
            if (one.name, refit.feature) in varied:
                own += [("sensitivity", table) for table in sensitivity_tables(refit)]
            for name, table in own:
                found[name].append(table.assign(endpoint=one.name))
    return {table.name: stacked(found[table.name], table.columns.split()) for table in tables.EXAMINED}


def _examined(refit: Refit) -> list[tuple[str, pd.DataFrame]]:
    found = [("calibration", table) for table in calibration_tables(refit)]
    try:
        found += [each for model in refit.models for each in residual_tables(refit, model).items()]
    except InputError as error:
        logger.warning("The residuals of %s could not be computed. %s", refit.feature, error)
    return found
