"""One table of all the analyses of a grid, the false discovery rate across them, and an overview."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from survcore.analyses.grid_cells import GridCells
from survcore.analyses.model.tables import THIN_LEVEL
from survcore.estimators.multiplicity import Family, adjust_p
from survcore.results.pieces import Content, Pieces, joined
from survcore.significance import FALSE_DISCOVERY_RATE

LISTED = 25
KEPT_BELOW = 0.1
ESTIMATES = ["feature", "model", "cause", "n", "events", "beta", "se", "hr", "ci_low", "ci_high", "p", "q"]


def run(cells: GridCells) -> dict[str, Content]:
    """The tables are read a piece at a time, and only the p-values are held all at once."""
    families = _families(cells)

    def corrected(name: str) -> Pieces:
        place = _grid_labels(cells, name)
        for rows in _rows(cells, name):
            q = np.full(len(rows), np.nan)
            for model, family in families.items():
                own = ((rows["model"] == model) & (rows["cause"] == _cause(cells, name))).to_numpy()
                q[own] = family.q(rows["p"].to_numpy(float)[own])
            rows = rows.drop(columns=[*place, "q_grid"], errors="ignore")
            columns = list(rows.columns.insert(list(rows).index("q") + 1, "q_grid"))
            yield rows.assign(**place, q_grid=q)[[*place, *columns]]

    overview = []
    hits = []
    best = []
    for name in cells.labels:
        tests = (tests_of(rows, _cause(cells, name), _grid_labels(cells, name)) for rows in corrected(name))
        for row, own_hits, top in _by_model(tests):
            overview.append(_grid_labels(cells, name) | row)
            hits.append(own_hits)
            best.append(top)
    whole = {"associations": (rows for name in cells.labels for rows in corrected(name))}
    if not overview:  # such as models of a spline alone
        place = _grid_labels(cells, next(iter(cells.labels)))
        none = pd.DataFrame(columns=[*place, *ESTIMATES, "q_grid"])
        return {**whole, "overview": pd.DataFrame(columns=[*place, "model", "top_p"]), "hits": none, "leading": none}
    return {**whole, "overview": pd.DataFrame(overview), "hits": ranked(hits), "leading": ranked(best)[:LISTED]}


def _families(cells: GridCells) -> dict[str, Family]:
    """For each model, the tests of the cause of interest in all the analyses."""
    p: dict[str, list[np.ndarray]] = defaultdict(list)
    for name in cells.labels:
        for rows in _rows(cells, name):
            for model, own in rows.loc[rows["cause"] == _cause(cells, name), ["model", "p"]].groupby("model"):
                p[str(model)].append(own["p"].to_numpy(float, copy=True))
    return {model: Family(np.concatenate(p.pop(model))) for model in list(p)}


def _cause(cells: GridCells, name: str) -> str | None:
    return cells.study.analyses[name].cause


def _grid_labels(cells: GridCells, name: str) -> dict[str, str]:
    return {"analysis": name, **{f"grid_{key}": label for key, label in cells.labels[name].items()}}


def _rows(cells: GridCells, name: str) -> Pieces:
    """An analysis's `associations`, or its multivariable `coefficients` in the same form."""
    if cells.reads[0] == "associations":
        yield from cells.pieces(name, "associations")
        return
    table = cells.table(name, cells.reads[0])
    # One coefficient of a spline means nothing alone.
    table = table[(table["fit"] == "multivariable") & ~table["spline"].astype(bool)]
    # As in a scan, a few people make no test.
    table = table.assign(p_wald=table["p_wald"].mask(table["note"] == THIN_LEVEL))
    yield adjust_p(table.rename(columns={"term": "feature", "p_wald": "p"})).reindex(columns=ESTIMATES)


def tests_of(rows: pd.DataFrame, cause: str | None, place: Iterable[str] = ()) -> pd.DataFrame:
    """The tests that count, which are those of the cause of interest, with their main columns."""
    # A scan's annotations follow its `note`.
    annotations = list(rows)[list(rows).index("note") + 1 :] if "note" in rows and "link" not in rows else []
    if "link" in rows and rows["link"].nunique() > 1:
        rows = rows.assign(feature=rows["feature"] + " (" + rows["link"] + ")")
    return rows.loc[rows["cause"] == cause].reindex(columns=[*place, *ESTIMATES, "q_grid", *annotations])


def _by_model(tests: Iterable[pd.DataFrame]) -> Iterator[tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]]:
    """For each model of an analysis: its row of the overview, its hits and its leading tests."""
    counts = defaultdict(list)
    hits = defaultdict(list)
    best: dict[Any, list[pd.DataFrame]] = defaultdict(list)
    for piece in tests:
        for model, rows in piece.groupby("model", sort=False):
            counts[model].append(
                {
                    "cause": rows["cause"].iloc[0],
                    "n": rows["n"].max(),
                    "events": rows["events"].max(),
                    "tested": rows["p"].count(),
                    "significant": (rows["q"] < FALSE_DISCOVERY_RATE).sum(),
                    "significant_grid": (rows["q_grid"] < FALSE_DISCOVERY_RATE).sum(),
                }
            )
            hits[model].append(rows[rows["q_grid"] < KEPT_BELOW])
            candidates = rows.dropna(subset="p").nsmallest(LISTED, "p", keep="all")
            best[model] = [ranked([*best[model], candidates])[:LISTED]]
    for model, (top,) in best.items():
        own = pd.DataFrame(counts[model])
        row = {"model": model, "cause": own["cause"].iloc[0], "n": own["n"].max(), "events": own["events"].max()}
        row |= {name: own[name].sum() for name in ("tested", "significant", "significant_grid")}
        first = top.iloc[0] if len(top) else {}
        shown = ["feature", "hr", "p", "q_grid"]
        if "symbol" in top:
            shown.append("symbol")
        yield row | {f"top_{key}": first.get(key) for key in shown}, joined(hits[model]), top


def ranked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all the tables by rising p. Where that underflows, the z-scores still rank them."""
    rows = pd.concat(tables, ignore_index=True)
    z = (rows["beta"] / rows["se"]).abs().to_numpy(float)
    return rows.iloc[np.lexsort([-z, rows["p"]])].reset_index(drop=True)
