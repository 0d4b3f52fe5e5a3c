"""Gathers what the scan's template shows."""

from typing import Any

import pandas as pd

from survcore.analyses.scan.ranking import EXAMINED
from survcore.report.cohort import Tables
from survcore.report.drawing import Panel
from survcore.report.scan import feature_plots, overview_plots
from survcore.report.scan.wording import Wording
from survcore.study.analyses import Scan
from survcore.study.endpoints import Endpoint


def describe_scan(tables: Tables, scan: Scan, endpoint: Endpoint) -> dict[str, Any]:
    wording = Wording(scan, endpoint)
    associations = tables("associations", ("model", "cause", "feature", "beta", "neg_log10_p", "q"))
    # The cause of interest first, and the subdistribution ratio last.
    fits = sorted(tables("summary").itertuples(), key=lambda fit: (fit.model == "fine_gray", fit.cause != scan.cause))
    rows = {str(feature): table for feature, table in tables("leading").groupby("feature", sort=False)}
    top = list(rows)

    volcanoes, qqs = [], []
    for fit in fits:
        title, pen = f"{wording.model(str(fit.model))}, {fit.cause}", feature_plots.MODEL_PENS[str(fit.model)]
        if fit.tested:
            estimates = _select(associations, fit)
            volcanoes.append(overview_plots.volcano(title, wording.measure(str(fit.model)), estimates, pen))
            qqs.append(overview_plots.qq(title, fit.inflation, _select(tables("qq"), fit), pen))
    return {
        "wording": wording,
        "question": wording.question(),
        "adjustment": wording.adjustment(),
        "tallies": [wording.tally(fit) for fit in fits],
        "findings": wording.headline(rows[top[0]]) if top else [],
        "fits": fits,
        "volcanoes": volcanoes,
        "qqs": qqs,
        "top": {feature: [next(_select(rows[feature], fit).itertuples()) for fit in fits] for feature in top},
        "examined": {feature: _examine(tables, feature, wording) for feature in top[:EXAMINED]},
        **{name: tables(name) for name in ("status_counts", "censoring", "fine_gray_weights", "calibration")},
    }


def _select(table: pd.DataFrame, fit: Any) -> pd.DataFrame:
    return table[(table["model"] == fit.model) & (table["cause"] == fit.cause)]


def _examine(tables: Tables, feature: str, wording: Wording) -> dict[str, list[Panel]]:
    def of(name: str) -> pd.DataFrame:
        return tables(name)[tables(name)["feature"] == feature]

    residuals = []
    if len(rows := of("schoenfeld")):
        residuals.append(feature_plots.schoenfeld(feature, rows, wording))
    # A feature with two values has no shape to get wrong.
    if len(rows := of("martingale")) > 2:
        residuals.append(feature_plots.martingale(feature, rows))
    if len(rows := of("observed_expected")):
        residuals.append(feature_plots.observed_expected(feature, rows, wording))
    known = of("calibration").dropna(subset=["predicted", "observed"])
    horizons = known["horizon"].unique()
    return {
        "residuals": residuals,
        "calibration": [feature_plots.calibration(feature, h, known[known["horizon"] == h], wording) for h in horizons],
    }
