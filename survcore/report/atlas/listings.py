"""An atlas's searchable tables: its hits, its endpoints and its features."""

from typing import Any

import numpy as np
import pandas as pd

from survcore.report.explorer import rounded_estimates
from survcore.report.formats import count, counted
from survcore.report.section import Explorer, Results
from survcore.report.wording import Wording
from survcore.results.pieces import smallest

MOST_HITS, MOST_FEATURES = 250_000, 20_000  # about 15 MB of the page
SHOWN = (
    *("endpoint", "feature", "symbol", "status", "n", "events", "per"),
    *("hr", "ci_low", "ci_high", "p", "neg_log10_p", "q_grid", "ph_p"),
)


def hit_explorer(results: Results, wording: Wording, endpoints: pd.DataFrame) -> Explorer:
    rows = smallest(results.pieces("hits", SHOWN), "neg_log10_p", MOST_HITS, falling=True)
    features, _ = pd.factorize(rows["feature"])
    models, model_names = pd.factorize(rows["model"])
    statuses, status_names = pd.factorize(rows["status"])
    first = rows.drop_duplicates("feature")
    codes = {
        "feature": features,
        "endpoint": pd.Index(endpoints["endpoint"]).get_indexer(rows["endpoint"]),
        "fit": models,
        "status": statuses,
        "sd": (rows["per"] == "sd").astype(int),
    }
    content = {
        "features": first["feature"].tolist(),
        "symbols": first["symbol"].fillna("").tolist() if "symbol" in first else [],
        "endpoints": endpoints[["endpoint", "label", "category"]].to_numpy().tolist(),
        "fits": list(map(wording.model, model_names)),
        "statuses": [status.replace("screened_out", "approximate") for status in status_names],
        "columns": {name: values.tolist() for name, values in codes.items()}
        | rounded_estimates(rows.rename(columns={"q_grid": "q"})),
        "measure": "Ratio of ratios" if results.analysis.interaction else "Hazard ratio",
    }
    held = f"The {count(MOST_HITS)} strongest hits" if len(rows) == MOST_HITS else f"All {counted(len(rows), 'hit')}"
    note = f"{held}; q is corrected across all endpoints. The table of associations has every pair."
    return Explorer(content, note, ["hits"], "Search the hits")


def endpoint_listing(endpoints: pd.DataFrame) -> Explorer:
    columns = {
        "Endpoint": endpoints["label"],
        "Category": endpoints["category"],
        "Samples": endpoints["n"],
        "Cases": endpoints["cases"],
        "Prevalent": endpoints["prevalent"],
        "Left out": endpoints["excluded"],
        "λ": endpoints["inflation"].astype(float).round(2),
        "Hits": endpoints["significant_grid"],
        "Strongest": endpoints["top_feature"],
        "Note": endpoints["note"],
    }
    note = "Those left out include the prevalent cases; the flow gives every reason."
    return Explorer(_listing(columns, "Hits"), note, ["endpoints", "endpoint_flow"], "Every endpoint")


def feature_listing(features: pd.DataFrame, labels: dict[str, str]) -> Explorer:
    rows = features[:MOST_FEATURES]
    columns = {
        "Feature": rows["feature"],
        "Diseases": rows["diseases"],
        "Ratio above 1": rows["higher"],
        "Ratio below 1": rows["lower"],
        "Endpoints tested": rows["tested"],
        "Strongest": rows["top_endpoint"].map(labels),
    }
    note = f"The first {count(MOST_FEATURES)} features." if len(features) > MOST_FEATURES else ""
    return Explorer(_listing(columns, "Diseases"), note, ["features"], "Each feature's number of diseases")


def _listing(columns: dict[str, pd.Series], falling_by: str) -> dict[str, Any]:
    """A plain table for the page's script. A column of text with nothing in it is left out."""
    shown = []
    for title, values in columns.items():
        if pd.api.types.is_numeric_dtype(values):
            cells = [value if np.isfinite(value) else None for value in values.tolist()]
            shown.append({"title": title, "numeric": True, "cells": cells})
        elif any(cells := values.fillna("").tolist()):
            shown.append({"title": title, "numeric": False, "cells": cells})
    return {"listing": shown, "order": falling_by}
