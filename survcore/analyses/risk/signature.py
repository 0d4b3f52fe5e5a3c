"""The tables that describe the final models' scores."""

import numpy as np
import pandas as pd

from survcore.analyses.design_checks import described_predictors
from survcore.analyses.risk import tables
from survcore.analyses.risk.folds import failed, signatures
from survcore.analyses.risk.predictor import Predictor
from survcore.analyses.tables import stacked
from survcore.analyses.task import Task
from survcore.cohort.assays.clean_assay import CleanAssay
from survcore.estimators.prediction.training import Training
from survcore.study.risk import CROSS_VALIDATED, Risk
from survcore.text import STR


def signature_table(task: Task[Risk], predictor: Predictor, training: Training) -> pd.DataFrame:
    """Every feature that the final model or some fold chose. `beta` is the final model's, per SD."""
    keys = ["model", "cause", "feature"]
    fitted = task.analysis.folds - len(failed(task, CROSS_VALIDATED))
    counts = task.table("fold_signatures").groupby(keys).size().rename("folds").reset_index()
    final, counts = (part.astype(dict.fromkeys(keys, STR)) for part in (signatures(predictor), counts))
    table = final.merge(counts, "outer", keys).fillna({"beta": 0.0, "beta_unit": 0.0, "folds": 0})
    table = table.astype({"folds": int})
    table = table.assign(frequency=table["folds"] / max(fitted, 1), size=table["beta"].abs())
    order = table.sort_values([*keys[:2], "folds", "size"], ascending=[True, True, False, False], kind="stable")
    table = order.drop(columns="size")

    signature = task.analysis.signature
    dosages: list[str] = []
    annotations = []
    by_assay = signature.by_assay(table["feature"].unique()) if signature else {}
    for name, features in by_assay.items():
        assert signature
        assay = CleanAssay(task.stores[name], task.study.assays[name], training.sample.outcome.index)
        labels = [signature.prefix(name) + feature for feature in features]
        dosages += labels if assay.dosages else []
        annotations.append(assay.annotations(assay.store.find(features)).set_axis(labels))
    table = _with_carriers(table, training, set(dosages))
    if not annotations:
        return table
    described = pd.concat(annotations).reindex(table["feature"]).set_axis(table.index)
    return table.join(described.rename(columns={name: f"annotation_{name}" for name in table}))


def _with_carriers(signature: pd.DataFrame, training: Training, dosages: set[str]) -> pd.DataFrame:
    """For 0/1 features and genotypes, the samples that carry each, and their events of the row's cause."""
    outcome = training.sample.outcome
    features = training.features
    counts = []
    for feature, cause in zip(signature["feature"], signature["cause"], strict=True):
        values = None if features is None else features.get(feature)
        if values is None or not (feature in dosages or values.dropna().isin((0, 1, 2)).all()):
            counts.append((None, None))
            continue
        carries = (values.round() > values.round().min()).to_numpy()
        counts.append((carries.sum(), (outcome.codes[carries] == outcome.code(cause)).sum()))
    return signature.join(pd.DataFrame(counts, signature.index, ["carriers", "carrier_events"], "Int64"))


def score_tables(task: Task[Risk], predictor: Predictor) -> dict[str, pd.DataFrame]:
    """Fine strata get no baselines here, since those would give single people's outcomes."""
    coarse = set(task.analysis.strata) <= set(described_predictors(task))
    scores = []
    baselines = []
    for model in predictor.models:
        score, baseline = model.score_table(predictor.horizons if coarse else np.zeros(0))
        knots = {
            term.names[0]: ", ".join(f"{knot:.6g}" for knot in term.knots) for term in model.design.terms if term.knots
        }
        score["knots"] = score["term"].map(knots).where(score["part"] == "term").astype(STR)
        scores.append(score.assign(model=model.model, predictors=model.predictors))
        baselines.append(baseline.assign(model=model.model, predictors=model.predictors))
    return {
        "score": stacked(scores, tables.SCORE.columns.split()),
        "score_baselines": stacked(baselines, tables.SCORE_BASELINES.columns.split()),
    }
