"""The hits of a grid or an atlas. Here a grid's analyses are its endpoints."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from survcore.report.fit_rows import MIRRORED, PAIR, fit_rows, mirrors, strongest_first
from survcore.report.formats import count, counted, paragraph
from survcore.report.lettering import distinct_labels
from survcore.results.pieces import Pieces, joined
from survcore.significance import FALSE_DISCOVERY_RATE

MOST_HITS = 250_000  # about 20 MB of the page
MOST_FITS = 150_000  # a pair's other fits are added only up to here
LONGEST_LABEL = 80  # characters, in two lines of the heat map


def hit_fits(pieces: Callable[[], Pieces]) -> tuple[pd.DataFrame, int]:
    """The hits, strongest first and with their pairs' other fits, and how many hits there are in all.

    The pieces have `of_interest` and `q_grid`, which becomes `q`. If the hits are too many, each endpoint keeps its
    strongest.
    """
    total = 0
    kept = []
    for piece in pieces():
        kept.append(piece[piece["q_grid"] < FALSE_DISCOVERY_RATE])
        total += len(kept[-1])
        if sum(map(len, kept)) > 2 * MOST_HITS:
            kept = [in_turn(joined(kept))[:MOST_HITS]]
    hits = in_turn(joined(kept))[:MOST_HITS]
    pairs = hits[PAIR].drop_duplicates().reset_index(names="place")
    others = (
        pairs.merge(piece[~(piece["q_grid"] < FALSE_DISCOVERY_RATE).fillna(False)], on=PAIR) for piece in pieces()
    )
    rows = joined([hits, joined(others).sort_values("place").drop(columns="place")]) if total else hits
    rows = rows.assign(mirrors=mirrors(rows, rows["of_interest"]), q=rows["q_grid"])
    return strongest_first(rows[: max(len(hits), MOST_FITS)]), total


def in_turn(hits: pd.DataFrame) -> pd.DataFrame:
    """Every endpoint's strongest, then every endpoint's second, and so on."""
    hits = strongest_first(hits)
    return hits.iloc[np.argsort(hits.groupby("endpoint").cumcount().to_numpy(), kind="stable")].reset_index(drop=True)


def features_in_turn(hits: pd.DataFrame, most: int) -> list[str]:
    """Those that lead an endpoint come first, and among them the ones with the most hits."""
    ranks = hits.assign(rank=hits.groupby("endpoint").cumcount()).groupby("feature", sort=False)["rank"]
    order = ranks.agg(["min", "size"]).sort_values(["min", "size"], ascending=[True, False], kind="stable")
    return order.index[:most].tolist()


def hits_content(rows: pd.DataFrame, endpoints: pd.DataFrame, measure: str, across: str) -> dict[str, Any]:
    """`rows` are from `hit_fits`. `endpoints` has endpoint, label and category, and `across` heads their column."""
    content = fit_rows(rows, measure)
    content["columns"]["endpoint"] = pd.Index(endpoints["endpoint"]).get_indexer(rows["endpoint"]).tolist()
    about = endpoints[["endpoint", "label", "category"]].fillna("").rename(columns={"endpoint": "name"})
    about["short"] = distinct_labels(about["label"], LONGEST_LABEL)
    return content | {"endpoints": about.to_dict("records"), "across": across}


def hit_places(rows: pd.DataFrame, endpoints: Iterable[str]) -> dict[str, dict[str, int]]:
    """For each endpoint, its features with their numbers on the page, strongest first."""
    numbered = rows.assign(place=pd.factorize(rows["feature"])[0]).drop_duplicates(PAIR)
    numbered = numbered[numbered["endpoint"].isin(list(endpoints))]
    return {
        str(name): dict(zip(own["feature"], own["place"], strict=True)) for name, own in numbered.groupby("endpoint")
    }


def hits_note(rows: pd.DataFrame, total: int) -> str:
    shown = (rows["q"] < FALSE_DISCOVERY_RATE).sum()
    held = f"All {counted(total, 'hit')}" if shown == total else f"The {count(shown)} strongest of {count(total)} hits"
    return paragraph(
        f"{held}, with q across all endpoints.",
        rows.loc[rows["q"] < FALSE_DISCOVERY_RATE, "model"].nunique() > 1 and "A pair counts once for each model.",
        "Open one to see more. The table of associations has every test.",
        rows["mirrors"].any() and MIRRORED,
    )
