"""The associations as rows that the page's script can search, sort and filter."""

from typing import Any

import numpy as np
import pandas as pd

from survcore.report.formats import count, counted
from survcore.report.section import Explorer, Results
from survcore.report.wording import Wording
from survcore.results.tables import read_rows

# Shared among a study's analyses: every fit of 20,000 genes, in about 5 MB.
MOST_ROWS, FEWEST_ROWS = 60_000, 300
NUMBERS = ("hr", "ci_low", "ci_high", "neg_log10_p", "q", "ph_p", "n", "events")


def explorer(results: Results, wording: Wording | None = None) -> Explorer:
    wording = wording or Wording(results.analysis, results.endpoint)
    ranked = results.table("associations", ("feature", "p"))
    codes, names = pd.factorize(ranked["feature"])
    best = np.full(len(names), np.inf)
    np.fmin.at(best, codes, ranked["p"].to_numpy(float))
    room = max(MOST_ROWS // len(results.study.analyses), FEWEST_ROWS) * len(names) // max(len(ranked), 1)
    kept = np.zeros(len(names), bool)
    kept[np.argsort(best, kind="stable")[:room]] = True
    rows = read_rows(results.path("associations"), kept[codes])
    if "neg_log10_p" not in rows:
        rows["neg_log10_p"] = -np.log10(rows["p"].clip(lower=1e-300))

    fits, labels = pd.MultiIndex.from_frame(
        rows[[key for key in ("model", "cause", "link") if key in rows]]
    ).factorize()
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
        | {name: _short(rows[name], name) for name in NUMBERS if name in rows},
        "measure": "Ratio of ratios" if getattr(results.analysis, "interaction", None) else "Hazard ratio",
    }
    held = f"the {count(room)} features with the smallest p, of {count(len(names))}; the file has them all"
    return Explorer(content, f"It holds every fit of {held if room < len(names) else counted(len(names), 'feature')}.")


def _short(values: pd.Series, name: str) -> list[Any]:
    """Few digits, but enough for a ratio near 1, and never so few that a q crosses 0.05."""
    numbers = values.to_numpy(float, na_value=np.nan).tolist()
    if name in ("n", "events"):
        return [int(x) if x == x else None for x in numbers]
    near = {"q": 0.05, "ph_p": 0.01, "neg_log10_p": np.nan}.get(name, 1)
    digits = 5 if name == "neg_log10_p" else 3 if near != 1 else 4
    return [float(f"{x:.{9 if abs(x / near - 1) < 0.002 else digits}g}") if abs(x) < np.inf else None for x in numbers]
