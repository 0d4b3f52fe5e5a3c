"""Fits as the columns that the page's script searches, maps and opens."""

from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from survcore.significance import LEVEL

MIRRORED = "‡ marks a Fine–Gray ratio that only mirrors a competing cause."
PAIR = ["endpoint", "feature"]
OF_ONE_ENDPOINT = (
    *("feature", "symbol", "model", "cause", "link", "status", "n", "events", "per", "beta", "hr"),
    *("ci_low", "ci_high", "p", "neg_log10_p", "q", "q_grid", "ph_p", "carriers", "carrier_events", "note"),
)
COLUMNS = ("endpoint", *OF_ONE_ENDPOINT)


def mirrors(rows: pd.DataFrame, of_interest: pd.Series) -> NDArray[np.bool_]:
    """Which rows are Fine–Gray ratios that a competing cause's rate accounts for, while their own cause's does not.

    `rows` has every fit of each feature, or of each pair of feature and endpoint. `of_interest` marks the own cause.
    """
    keys = [key for key in PAIR if key in rows]
    pair = rows.groupby(keys, sort=False).ngroup().to_numpy()
    beta, p = (rows[name].to_numpy(float, na_value=np.nan) for name in ("beta", "p"))
    direction = np.where(p < LEVEL, np.sign(beta), 0)
    is_fine_gray = (rows["model"] == "fine_gray").to_numpy(bool)
    is_own = of_interest.to_numpy(bool)
    incidence = np.bincount(pair, direction * is_fine_gray)[pair]  # the direction of its pair's Fine–Gray ratio

    def in_pair(chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each row, whether its pair has a cause-specific fit among the chosen."""
        return np.bincount(pair, chosen & ~is_fine_gray)[pair] > 0

    unexplained = in_pair(is_own & ~np.isnan(p) & (direction != incidence))
    opposed_by_rival = in_pair(~is_own & (direction == -incidence))
    return is_fine_gray & (direction != 0) & unexplained & opposed_by_rival


def strongest_first(rows: pd.DataFrame) -> pd.DataFrame:
    """The script sorts by p through this order, which holds even where p underflows."""
    evidence = rows["neg_log10_p"] if "neg_log10_p" in rows else -rows["p"]
    return rows.iloc[np.argsort(-evidence.to_numpy(float, na_value=np.nan), kind="stable")]


def fit_rows(rows: pd.DataFrame, measure: str) -> dict[str, Any]:
    """`rows` come strongest first, with `of_interest`, `mirrors` and `model_name`, and what they have of COLUMNS."""
    about = rows[[key for key in ("model_name", "cause", "link", "of_interest") if key in rows]]
    fit = about.groupby(list(about), sort=False, dropna=False).ngroup().to_numpy()
    fits = about.drop_duplicates().to_numpy().tolist()
    features, _ = pd.factorize(rows["feature"])
    statuses, status_names = pd.factorize(rows["status"].fillna("ok") if "status" in rows else np.full(len(rows), "ok"))
    first = rows.drop_duplicates("feature")
    columns = {"feature": features, "fit": fit, "status": statuses}
    if "per" in rows:
        columns["sd"] = (rows["per"] == "sd").fillna(False).to_numpy(int)
    if rows["mirrors"].any():
        columns["mirrors"] = rows["mirrors"].to_numpy(int)
    notes = []
    if "note" in rows and rows["note"].notna().any():
        columns["note"], names = pd.factorize(rows["note"])
        notes = names.tolist()
    return {
        "features": first["feature"].tolist(),
        "symbols": first["symbol"].fillna("").tolist() if "symbol" in first else [],
        "fits": [", ".join(words) for *words, _ in fits],
        "models": [", ".join([model, *link]) for model, _, *link, _ in fits],
        "interest": [int(of_interest) for *_, of_interest in fits],
        "statuses": [name.replace("screened_out", "approximate").replace("_", " ") for name in status_names],
        "notes": notes,
        "columns": {name: values.tolist() for name, values in columns.items()} | _rounded_estimates(rows),
        "measure": measure,
    }


def _rounded_estimates(rows: pd.DataFrame) -> dict[str, list[Any]]:
    """Two digits more than the page shows, which for a ratio depends on the width of its interval."""
    width = (rows["ci_high"] - rows["ci_low"]).fillna(1).clip(1e-9, 0.1).to_numpy(float)
    digits = 4 - np.floor(np.log10(width)).astype(int)
    columns = {name: _rounded(rows[name], digits) for name in ("hr", "ci_low", "ci_high")}
    columns |= {name: _rounded(rows[name], np.full(len(rows), 4)) for name in ("p", "q", "ph_p") if name in rows}
    counts = ["n", "events", *(name for name in ("carriers", "carrier_events") if name in rows and rows[name].count())]
    return columns | {name: [None if pd.isna(n) else int(n) for n in rows[name].tolist()] for name in counts}


def _rounded(values: pd.Series, digits: NDArray[np.int_]) -> list[float | None]:
    """A number that rounding would put on a tie or a threshold stays whole, so that page and file agree."""
    short: list[float | None] = []
    for value, size in zip(values.to_numpy(float, na_value=np.nan).tolist(), digits.tolist(), strict=True):
        text = f"{value:.{size - 1}e}"
        borderline = text.partition("e")[0].rstrip("0.").endswith("5") or text.startswith(("1.00", "9.99"))
        rounded = value if borderline else float(text)
        short.append(rounded if isfinite(value) else None)
    return short
