"""What happened in the risk groups of samples that the models had not seen."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from survcore.analyses.at_risk import numbers_at_risk
from survcore.analyses.risk import tables
from survcore.analyses.risk.predictor import Predictor
from survcore.analyses.tables import stacked
from survcore.cohort.cohort import Cohort
from survcore.estimators.comparisons import attempted
from survcore.estimators.grouping import EVERYONE
from survcore.estimators.incidence import curves_by_group, incidence_table
from survcore.estimators.prediction.model import CLINICAL, RiskModel
from survcore.estimators.validation.risk_groups import moves, risk_group_test
from survcore.study.endpoints import Endpoint
from survcore.study.risk import CROSS_VALIDATED
from survcore.text import STR

DECLARED = (
    tables.RISK_GROUPS,
    tables.RISK_GROUP_TESTS,
    tables.RISK_GROUP_INCIDENCE,
    tables.RISK_GROUP_AT_RISK,
    tables.RECLASSIFICATION,
)


def risk_groups(
    cohorts: Mapping[str, Cohort], predictions: pd.DataFrame, predictor: Predictor, endpoint: Endpoint
) -> dict[str, pd.DataFrame]:
    parts = defaultdict(list)
    for name, cohort in cohorts.items():
        clinical = None
        for model in predictor.models:
            if model.cut_points is None:
                continue
            labels = {"cohort": name, "model": model.model, "predictors": model.predictors, "cause": model.cause}
            horizon = model.cut_points.horizon
            wanted = labels | {"horizon": horizon}
            rows = predictions[(predictions[list(wanted)] == pd.Series(wanted)).all(axis=1)]
            rows = rows.set_index("sample").reindex(cohort.outcome.index)
            found = _described(cohort, model, rows, endpoint, folds=name == CROSS_VALIDATED)
            if model.predictors == CLINICAL:
                clinical = rows["group"]
            elif clinical is not None:
                found["reclassification"] = moves(clinical, rows["group"], cohort.outcome, model.cause, horizon)
            for table, piece in found.items():
                parts[table].append(piece.assign(**wanted))
    return {table.name: stacked(parts[table.name], table.columns.split()) for table in DECLARED}


def _described(
    cohort: Cohort, model: RiskModel, rows: pd.DataFrame, endpoint: Endpoint, *, folds: bool
) -> dict[str, pd.DataFrame]:
    """`rows` has each sample's group, and its risk by the horizon of the cut-points."""
    assert model.cut_points
    outcome = cohort.outcome
    cuts = model.cut_points
    curves = curves_by_group(outcome, rows["group"], cohort.weights, cohort.cluster)
    at_risk = numbers_at_risk(curves, endpoint)
    incidence = incidence_table(curves, [cuts.horizon])
    incidence = incidence[(incidence["cause"] == model.cause) & (incidence["group"] != EVERYONE)]

    weights = np.ones(len(rows)) if cohort.weights is None else pd.DataFrame(cohort.weights).iloc[:, 0].to_numpy(float)
    sums = pd.DataFrame({"weight": weights, "risk": weights * rows["risk"]}).groupby(rows["group"]).sum()
    counts = moves(rows["group"], rows["group"], outcome, model.cause, cuts.horizon).set_index("to_group")
    groups = pd.DataFrame({"above": [0, *cuts.risks], "up_to": [*cuts.risks, 1]}, range(1, len(cuts.risks) + 2))
    groups[["n", "events"]] = counts[["n", "events"]].reindex(groups.index, fill_value=0)
    groups["predicted"] = sums["risk"] / sums["weight"]
    observed = incidence[incidence["time"] == cuts.horizon].set_index("group")[["cif", "ci_low", "ci_high", "note"]]
    groups = groups.set_axis(groups.index.astype(STR)).join(observed.rename(columns={"cif": "observed"}))

    given = rows[["group", "fold"] if folds else ["group"]]
    test = attempted(
        partial(risk_group_test, outcome, given, cause=model.cause, weights=cohort.weights, cluster=cohort.cluster)
    )
    return {
        "risk_groups": groups.fillna({"note": ""}).rename_axis("group").reset_index(),
        "risk_group_tests": pd.DataFrame([test]),
        "risk_group_incidence": incidence,
        "risk_group_at_risk": at_risk[at_risk["group"] != EVERYONE],
    }
