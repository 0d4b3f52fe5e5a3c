"""The false discovery rate across all the analyses of a grid, and an overview of them."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from survcore.analyses.cells import Cells
from survcore.estimators.multiplicity import FALSE_DISCOVERY_RATE, adjust_p, corrections

LISTED, KEPT_BELOW = 25, 0.1
ESTIMATES = ["feature", "model", "cause", "n", "events", "beta", "se", "hr", "ci_low", "ci_high", "p", "q"]


def run(cells: Cells) -> dict[str, pd.DataFrame]:
    def tests(name: str) -> pd.DataFrame:
        return tests_of(cells.table(name, cells.reads[0]), cells.study.analyses[name].cause)

    return summarise_grid(cells.labels, tests)


def tests_of(table: pd.DataFrame, cause: str | None) -> pd.DataFrame:
    """The tests that count: of the cause of interest, in `associations` or in multivariable `coefficients`."""
    # A scan's annotations follow its `note`.
    scanned = "note" in table and "term" not in table and "link" not in table
    annotations = list(table.columns[table.columns.get_loc("note") + 1 :]) if scanned else []
    if "term" in table:
        # One coefficient of a spline means nothing alone.
        table = table[(table["fit"] == "multivariable") & ~table["spline"].astype(bool)]
        table = adjust_p(table.rename(columns={"term": "feature", "p_wald": "p"}))
    if "link" in table and table["link"].nunique() > 1:
        table = table.assign(feature=table["feature"] + " (" + table["link"] + ")")
    return table.loc[table["cause"] == cause].reindex(columns=[*ESTIMATES, *annotations])


def summarise_grid(
    cells: Mapping[str, Mapping[str, str]], read: Callable[[str], pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """`cells` holds each analysis's labels, and `read` gives its tests. Only their p-values are held all at once."""
    p: dict[str, dict[str, np.ndarray]] = {}
    for name in cells:
        for model, rows in read(name).groupby("model", sort=False):
            p.setdefault(str(model), {})[name] = rows["p"].to_numpy(float, copy=True)
    q = {model: _across(by_cell) for model, by_cell in p.items()}
    overview, hits, best = [], [], []
    for name, labels in cells.items():
        place = {"analysis": name, **{f"grid_{key}": label for key, label in labels.items()}}
        tests = read(name)
        annotations = [column for column in tests if column not in (*place, *ESTIMATES, "q_grid")]
        shown = ["feature", "hr", "p", "q_grid", *["symbol"] * ("symbol" in annotations)]
        for model, rows in tests.groupby("model", sort=False):
            rows = rows.assign(**place, q_grid=q[str(model)][name])[[*place, *ESTIMATES, "q_grid", *annotations]]
            top = _ranked([rows.dropna(subset="p").nsmallest(LISTED, "p", keep="all")])[:LISTED]
            counts = {
                "model": model,
                "cause": rows["cause"].iloc[0],
                "n": rows["n"].max(),
                "events": rows["events"].max(),
                "tested": rows["p"].count(),
                "significant": (rows["q"] < FALSE_DISCOVERY_RATE).sum(),
                "significant_grid": (rows["q_grid"] < FALSE_DISCOVERY_RATE).sum(),
            }
            first = top.iloc[0] if len(top) else {}
            overview.append(place | counts | {f"top_{key}": first.get(key) for key in shown})
            hits.append(rows[rows["q_grid"] < KEPT_BELOW])
            best.append(top)
    if not overview:  # such as models of a spline alone
        none = pd.DataFrame(columns=[*place, *ESTIMATES, "q_grid"])
        return {"overview": pd.DataFrame(columns=[*place, "model", "top_p"]), "hits": none, "leading": none}
    return {"overview": pd.DataFrame(overview), "hits": _ranked(hits), "leading": _ranked(best)[:LISTED]}


def _across(p: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    q, _ = corrections(np.concatenate(list(p.values())))
    return dict(zip(p, np.split(q, np.cumsum([len(part) for part in p.values()])[:-1]), strict=True))


def _ranked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """p underflows for the strongest associations, which their z-scores still rank."""
    rows = pd.concat(tables, ignore_index=True)
    return rows.iloc[np.lexsort([-(rows["beta"] / rows["se"]).abs().to_numpy(float), rows["p"]])].reset_index(drop=True)
