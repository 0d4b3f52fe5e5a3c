"""An atlas's searchable tables: its hits, its endpoints and its features."""

from typing import Any

import numpy as np
import pandas as pd

from survcore.report.explorer import carriers_step, measure_of
from survcore.report.feature_curves import packed_curves, stored_curves
from survcore.report.fit_rows import COLUMNS
from survcore.report.formats import count
from survcore.report.hits import hit_fits, hit_places, hits_content, hits_note
from survcore.report.section import Explorer, Results
from survcore.report.wording import Wording
from survcore.results.pieces import Pieces

MOST_FEATURES = 20_000


def atlas_hits(results: Results, wording: Wording) -> tuple[pd.DataFrame, int]:
    """As `hit_fits`. With one fit for each pair, the hits are all that there is to read."""
    table = "associations" if len(results.table("summary").groupby(["model", "cause"])) > 1 else "hits"

    def pieces() -> Pieces:
        for rows in results.pieces(table, COLUMNS):
            yield rows.assign(of_interest=rows["cause"] == results.analysis.cause)

    rows, total = hit_fits(pieces)
    return rows.assign(model_name=rows["model"].map(wording.model)), total


def hit_explorer(results: Results, rows: pd.DataFrame, total: int, endpoints: pd.DataFrame, about: str) -> Explorer:
    content = hits_content(rows, endpoints, measure_of(results.analysis), "Endpoint") | carriers_step(results)
    tables = dict(list(stored_curves(results).groupby("endpoint")))
    numbers = pd.Index(endpoints["endpoint"])
    curves = {
        numbers.get_loc(name): packed_curves(results, tables[name], places, places, 0)
        for name, places in hit_places(rows, map(str, tables)).items()
    }
    content |= {"scan": True, "folder": results.name, "drawable": not results.withheld, "curves": curves}
    return Explorer(content, hits_note(rows, total), ["hits"], "Search the hits", about)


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
        else:
            cells = values.fillna("").tolist()
            if any(cells):
                shown.append({"title": title, "numeric": False, "cells": cells})
    return {"listing": shown, "order": falling_by}
