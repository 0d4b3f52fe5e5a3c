"""The sentences about a risk model on the first screen. They are of the first model, with all its predictors."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from survcore.report.formats import duration, listed, paragraph
from survcore.report.risk.wording import RiskWording, figure, interval
from survcore.study.risk import APPARENT, CROSS_VALIDATED


def findings(words: RiskWording, performance: pd.DataFrame, gain: pd.DataFrame) -> Iterator[str]:
    analysis = words.analysis
    model, fullest = analysis.models[0], performance["predictors"].iloc[-1]
    rows = performance[(performance["model"] == model) & (performance["predictors"] == fullest)]
    rows = rows.dropna(subset="estimate")
    gains = gain[(gain["model"] == model) & (gain["metric"] == "auc")].dropna(subset="ci_low")
    held_out = _performance(words, rows, CROSS_VALIDATED)
    yield held_out or "The model could not be cross-validated at any horizon; the checks say why."
    yield _gain(words, gains[gains["cohort"] == CROSS_VALIDATED], "the cross-validated AUC")
    for name in analysis.external:
        found = _performance(words, rows, name) or f"No horizon could be judged in the external cohort {name}."
        added = _gain(words, gains[gains["cohort"] == name], "the AUC there")
        yield paragraph(found, added)


def _performance(words: RiskWording, table: pd.DataFrame, cohort: str) -> str:
    """The last horizon that could be judged, which has the most events, and then the AUC at the others."""
    rows = table[table["cohort"] == cohort]
    if rows.empty:
        return ""
    last = rows["horizon"].max()
    at_last = {(row.cohort, row.metric): row for row in table[table["horizon"] == last].itertuples()}
    auc, ratio, slope = (_stated(at_last.get((cohort, name))) for name in ("auc", "oe_ratio", "calibration_slope"))
    apparent = at_last.get((APPARENT, "auc")) if cohort == CROSS_VALIDATED else None
    earlier = rows[(rows["metric"] == "auc") & (rows["horizon"] < last)].sort_values("horizon")
    others = [f"{figure(row.estimate, 'auc')} at {words.when(row.horizon)}" for row in earlier.itertuples()]
    when = words.when(last) + (" and with the signature" if words.analysis.signature else "")
    held_out = cohort == CROSS_VALIDATED
    lead = f"At {when}, the cross-validated" if held_out else f"In the external cohort {cohort}, at {when}, the"
    return paragraph(
        f"{lead} AUC is {auc}, O/E {ratio} and the calibration slope {slope}.",
        apparent and f"The apparent AUC is {figure(apparent.estimate, 'auc')}.",
        others and f"Earlier, the {'cross-validated ' if held_out else ''}AUC is {listed(others)}.",
    )


def _stated(row: Any) -> str:
    if row is None:
        return "unknown"
    return figure(row.estimate, row.metric) + (f" (95% CI {interval(row)})" if interval(row) else "")


def _gain(words: RiskWording, gains: pd.DataFrame, what: str) -> str:
    """One verdict on every horizon that could be judged."""
    if gains.empty:
        return ""
    gains = gains.sort_values("horizon")
    horizons = {
        "raises": gains["horizon"][gains["ci_low"] > 0],
        "lowers": gains["horizon"][gains["ci_high"] < 0],
        "does not clearly change": gains["horizon"][(gains["ci_low"] <= 0) & (gains["ci_high"] >= 0)],
    }
    clauses: list[str] = []
    for verb, times in horizons.items():
        if len(times):
            when = listed([*(f"{time:g}" for time in times[:-1]), duration(times.iloc[-1], words.endpoint.unit)])
            clauses.append(f"{verb} {'it' if clauses else what} at {when}")
    last = next(gains[-1:].itertuples())
    return f"The signature {', and '.join(clauses)}. At {words.when(last.horizon)} the difference is {_stated(last)}."
