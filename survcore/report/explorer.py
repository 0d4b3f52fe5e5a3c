"""The associations as rows that the page's script can search, sort and filter."""

from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.report.formats import count, counted
from survcore.report.outline import searchable_rows
from survcore.report.section import Explorer, Results
from survcore.report.wording import Wording
from survcore.results.pieces import joined, read_pieces, smallest
from survcore.results.tables import count_rows, read_columns


def explorer(results: Results, wording: Wording | None = None) -> Explorer:
    wording = wording or Wording(results.analysis, results.endpoint)
    path = results.path("associations")
    features_in_all = int(results.table("summary")["features"].max())
    if "link" in read_columns(path):  # a joint model's summary counts each link of a marker
        features_in_all = results.table("associations", ("feature",))["feature"].nunique()
    room = searchable_rows(results.study) * features_in_all // max(count_rows(path), 1)
    # So many rows hold at least as many features as there is room for.
    ranked = smallest(read_pieces([path], ["feature", "p"]), "p", searchable_rows(results.study))
    kept = ranked["feature"].drop_duplicates()[:room]
    rows = results.shown(joined(piece[piece["feature"].isin(kept)] for piece in read_pieces([path])))

    fits, labels = pd.MultiIndex.from_frame(
        rows[[key for key in ("model", "cause", "link") if key in rows]]
    ).factorize()
    # The script sorts by p through this order, which holds even where p underflows.
    evidence = rows["neg_log10_p"] if "neg_log10_p" in rows else -rows["p"]
    order = np.argsort(-evidence.to_numpy(float), kind="stable")
    rows, fits = rows.iloc[order], fits[order]
    features, _ = pd.factorize(rows["feature"])
    statuses, status_names = pd.factorize(rows["status"])
    first = rows.drop_duplicates("feature")
    content = {
        "features": first["feature"].tolist(),
        "symbols": first["symbol"].fillna("").tolist() if "symbol" in first else [],
        "fits": [", ".join([wording.model(model), *rest]) for model, *rest in labels],
        "statuses": [status.replace("_", " ") for status in status_names],
        "columns": {"feature": features.tolist(), "fit": fits.tolist(), "status": statuses.tolist()}
        | {"sd": (rows["per"] == "sd").astype(int).tolist()}
        | rounded_estimates(rows),
        "measure": "Ratio of ratios" if getattr(results.analysis, "interaction", None) else "Hazard ratio",
    }
    held = f"the {count(room)} features with the smallest p, of {count(features_in_all)}; the file has them all"
    return Explorer(content, f"Every fit of {held if room < features_in_all else counted(features_in_all, 'feature')}.")


def rounded_estimates(rows: pd.DataFrame) -> dict[str, list[Any]]:
    """Two digits more than the page shows, which for a ratio depends on the width of its interval."""
    width = (rows["ci_high"] - rows["ci_low"]).fillna(1).clip(1e-9, 0.1).to_numpy(float)
    digits = 4 - np.floor(np.log10(width)).astype(int)
    columns = {name: _rounded(rows[name], digits) for name in ("hr", "ci_low", "ci_high")}
    columns |= {name: _rounded(rows[name], np.full(len(rows), 4)) for name in ("p", "q", "ph_p") if name in rows}
    return columns | {name: [None if pd.isna(n) else int(n) for n in rows[name].tolist()] for name in ("n", "events")}


def _rounded(values: pd.Series, digits: NDArray[np.int_]) -> list[float | None]:
    """A number that rounding would put on a tie or a threshold stays whole, so that page and file agree."""
    short: list[float | None] = []
    for value, size in zip(values.to_numpy(float, na_value=np.nan).tolist(), digits.tolist(), strict=True):
        text = f"{value:.{size - 1}e}"
        borderline = text.partition("e")[0].rstrip("0.").endswith("5") or text.startswith("1.00")
        short.append((value if borderline else float(text)) if isfinite(value) else None)
    return short
