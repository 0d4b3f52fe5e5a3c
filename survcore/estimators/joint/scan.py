"""One joint model for each of many markers."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from survcore.errors import InputError
from survcore.estimators.joint import inference
from survcore.estimators.joint.data import JointData
from survcore.estimators.joint.estimation import Estimation, NoEstimate
from survcore.estimators.markers import scan_markers
from survcore.estimators.multiplicity import adjust_p
from survcore.estimators.outcome import Outcome
from survcore.estimators.sample import TIES, choose
from survcore.estimators.scanner import one_blas_thread
from survcore.estimators.subcohort import cohort_sd
from survcore.estimators.wald import neg_log10_two_sided, ratio_columns, two_sided
from survcore.text import STR

BESIDE = ("status", "beta", "se", "hr", "ci_low", "ci_high", "p")
_TEXTS = ("model", "link", "status", "per", "p_method", "random", "note")
_COUNTS = ("n", "events", "measurements", "late_measurements")
_NUMBERS = ("scale", "beta", "se", "loglik", "deviate", "trend", "freedom")
COLUMNS = [
    *("feature", "model", "cause", "link", "status", "n", "events", "per", "scale", "beta", "se", "hr", "ci_low"),
    *("ci_high", "p", "neg_log10_p", "p_method", "p_wald", "q", "p_bonferroni", "ph_p", "loglik", "random"),
    *("measurements", "late_measurements", *(f"cox_{name}" for name in BESIDE), "note"),
]


def scan_joint(
    outcome: Outcome,
    visits: pd.DataFrame,
    *,
    cause: Hashable | None = None,
    features: Sequence[Hashable] | None = None,
    per: str = "unit",
    ties: str = "efron",
    ph_test: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """The associations table, with a row for each cause, marker and link. The settings are `joint_model`'s.

    All causes are fitted together; `cause` keeps the rows of one. The `cox_` columns are the Cox model of the last
    value, to which `ties` applies.
    """
    choose("per", per, ("auto", "sd", "unit"))
    choose("ties", ties, TIES)
    setting = JointData(outcome, visits, **settings)
    names = [name for name in visits if name not in (setting.id, setting.time)] if features is None else list(features)
    names = list(dict.fromkeys(names))
    causes = outcome.causes if cause is None else (cause,)
    codes = [outcome.code(each) for each in causes]
    with one_blas_thread():
        rows = [row for name in names for row in _rows(Estimation(setting, name), codes, per, ph_test)]
    rows.sort(key=lambda row: causes.index(row["cause"]))
    table = pd.DataFrame(rows, columns=["feature", "cause", *_TEXTS, *_COUNTS, *_NUMBERS])
    table = table.astype(dict.fromkeys(_NUMBERS, float) | dict.fromkeys(_COUNTS, int))
    beta, se, deviate, trend, freedom = table[["beta", "se", "deviate", "trend", "freedom"]].to_numpy().T
    table = table.assign(**ratio_columns(beta, se, freedom), p=two_sided(deviate), p_wald=two_sided(beta / se))
    table = table.assign(ph_p=two_sided(trend), neg_log10_p=neg_log10_two_sided(deviate))
    beside = _last_value_cox(outcome, setting, settings, causes, ties, names)
    beside = beside.reindex(pd.MultiIndex.from_frame(table[["cause", "feature"]])).set_axis(table.index)
    scale = table["scale"] / beside["scale"].astype(float)
    with np.errstate(over="ignore"):
        ratios = {name: beside[name].astype(float) ** scale for name in ("hr", "ci_low", "ci_high")}
    ratios |= {name: beside[name].astype(float) * scale for name in ("beta", "se")}
    table = table.join(beside[["status", "p"]].fillna({"status": "too_missing"}).assign(**ratios).add_prefix("cox_"))
    return adjust_p(table).reindex(columns=COLUMNS).astype(dict.fromkeys([*_TEXTS, "cox_status"], STR))


def _rows(fit: Estimation, codes: Sequence[int], per: str, ph_test: bool) -> Iterator[dict[str, Any]]:
    setting = fit.setting
    values = fit.marker.value
    if per == "auto":
        per = "unit" if np.isin(values, (0, 1, 2)).all() else "sd"
    weights = fit.mean_weight * fit.subjects.weight[fit.marker.subject] if setting.sample.subcohort else None
    scale = float(cohort_sd(values[:, None], weights)[0]) if per == "sd" and len(values) > 1 else 1.0
    common = {"feature": fit.name, "model": "joint", "n": len(fit.subjects), "per": per, "scale": scale}
    common |= {"measurements": len(values), "late_measurements": fit.late}
    failure = None
    try:
        fit.run()
    except NoEstimate as error:
        failure = {"status": error.status, "note": str(error)}
    else:
        se = np.sqrt(inference.covariance(fit).diagonal())
        trends = inference.trend_deviates(fit) if ph_test else {}
    for code in codes:
        for index, link in enumerate(setting.links):
            row = common | {"cause": setting.outcome.causes[code - 1], "link": link, "events": fit.events[code]}
            if failure:
                yield row | failure
            elif fit.events[code] < setting.min_events:
                yield row | {"status": "too_few_events", "note": f"It has {fit.events[code]} event(s) of this cause."}
            elif not fit.free[fit.model.hazards[code].alpha[index]]:
                yield row | {"status": "constant", "note": " ".join(fit.notes)}
            else:
                place = fit.model.hazards[code].alpha[index]
                unit = scale / fit.model.spread
                row |= {"status": "ok", "beta": fit.theta[place] * unit, "se": se[place] * unit}
                row |= {"loglik": fit.loglik, "random": fit.random, "trend": trends.get(place)}
                row["freedom"] = inference.freedom(fit, place)
                yield row | _test(fit, place, se[place])


def _test(fit: Estimation, place: int, se: float) -> dict[str, Any]:
    deviate = inference.association_deviate(fit, place)
    notes = fit.notes
    method = "sandwich_score" if fit.setting.sample.sampled else "likelihood_ratio"
    if np.isnan(deviate):
        deviate = abs(fit.theta[place]) / se
        method = "wald"
        notes = [*notes, "The model without this α did not converge, so p is Wald's."]
    return {"deviate": deviate, "p_method": method, "note": " ".join(notes) or None}


def _last_value_cox(
    outcome: Outcome, setting: JointData, settings: dict[str, Any], causes: Sequence, ties: str, names: list[Hashable]
) -> pd.DataFrame:
    shared = ("id", "time", "adjust", "strata", "weights", "cluster", "min_events")
    options = {key: value for key, value in settings.items() if key in shared}
    visits = setting.visits.groupby([setting.id, setting.time], as_index=False, observed=True)[names].mean()
    tables = [pd.DataFrame()]
    with suppress(InputError):  # no value is from before an exit
        tables = [
            scan_markers(outcome, visits, cause=cause, ties=ties, per="sd", ph_test=False, **options)
            for cause in causes
        ]
    table = pd.concat(tables).reindex(columns=["cause", "feature", "scale", *BESIDE])
    return table.astype({"status": STR}).set_index(["cause", "feature"])
