"""An atlas's hits, and its counts by endpoint and by feature."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survcore.analyses import incidence
from survcore.analyses.atlas import tables
from survcore.analyses.atlas.checks import atlas_checks
from survcore.analyses.checks import checks_table
from survcore.analyses.scan.diagnostics import are_binary
from survcore.analyses.scan.ranking import LISTED
from survcore.analyses.task import Task
from survcore.cohort.assays.store import find_names
from survcore.cohort.endpoints.follow_up import PREVALENT
from survcore.cohort.endpoints.for_each import read_listed
from survcore.results.pieces import Content, Pieces, joined, smallest
from survcore.significance import FALSE_DISCOVERY_RATE
from survcore.study.atlas import Atlas
from survcore.text import STR

PAIR = ["endpoint", "feature"]


def run(task: Task[Atlas]) -> dict[str, Content]:
    listed = read_listed(task.study, task.analysis.endpoint)
    labels = pd.DataFrame([(one.name, one.label, one.category) for one in listed], dtype=STR)
    labels.columns = pd.Index(["endpoint", "label", "category"])
    endpoints = _endpoints(task, labels)
    leading = _leading(task)
    described = incidence.run(task)
    outcomes = described["outcomes"]
    return {
        "endpoints": endpoints,
        "features": _features(task),
        "hits": _hits(task, labels),
        "leading": leading.assign(binary=are_binary(task, leading["feature"])),
        "checks": checks_table(atlas_checks(task, endpoints)),
        "outcomes": outcomes[outcomes["status"] != task.endpoint.listed_cause],
        "at_risk": described["at_risk"],
    }


def named_pairs(task: Task[Atlas]) -> list[tuple[str, str]]:
    names = task.feature_source.names
    wanted = task.analysis.examine.items()
    return [(endpoint, name) for endpoint, own in wanted for name in names[find_names(own, names, "The scan")]]


def _first_model(task: Task[Atlas]) -> str:
    return task.models_and_causes[0][0]


def _tests(task: Task[Atlas], columns: Sequence[str]) -> Pieces:
    """The tested pairs, for the cause of interest in the first model."""
    for piece in task.pieces("associations", [*PAIR, "model", "cause", "p", "neg_log10_p", "hr", "q_grid", *columns]):
        rows = piece[(piece["model"] == _first_model(task)) & (piece["cause"] == task.cause) & piece["p"].notna()]
        yield rows.assign(hit=rows["q_grid"] < FALSE_DISCOVERY_RATE)


def _strongest(rows: pd.DataFrame, key: str) -> pd.DataFrame:
    return rows.sort_values("neg_log10_p", ascending=False, kind="stable").drop_duplicates(key)


def _endpoints(task: Task[Atlas], labels: pd.DataFrame) -> pd.DataFrame:
    hits = []
    tops = []
    for rows in _tests(task, ["symbol"]):
        hits.append(rows.groupby("endpoint", as_index=False)["hit"].sum())
        tops.append(_strongest(rows, "endpoint"))
    top = _strongest(joined(tops), "endpoint").set_index("endpoint").filter(["feature", "symbol", "hr", "p"])
    summary = task.table("summary")
    flow = task.table("endpoint_flow")
    summary = summary[(summary["model"] == _first_model(task)) & (summary["cause"] == task.cause)]
    table = labels.set_index("endpoint").join(task.table("listing").set_index("endpoint"))
    prevalent = flow[flow["step"] == PREVALENT].set_index("endpoint")["excluded"]
    table["prevalent"] = prevalent.reindex(table.index, fill_value=0)
    table["excluded"] = flow.groupby("endpoint")["excluded"].sum()
    table["significant_grid"] = joined(hits).groupby("endpoint")["hit"].sum()
    table = table.join(summary.set_index("endpoint")[["tested", "significant", "inflation"]])
    table = table.join(top.add_prefix("top_"))
    counts = ["tested", "significant", "significant_grid"]
    table[counts] = table[counts].astype(float).fillna(0).astype(int)
    return table.reset_index().filter([*tables.ENDPOINTS.columns.split(), "top_symbol"])


def _features(task: Task[Atlas]) -> pd.DataFrame:
    """Those with the most diseases first."""
    names = task.feature_source.names[task.feature_source.rows]
    counts = {name: np.zeros(len(names), int) for name in ("tested", "diseases", "higher", "lower")}
    top: list[pd.DataFrame] = []
    for rows in _tests(task, []):
        places = names.get_indexer(rows["feature"])
        hit = rows["hit"].to_numpy()
        higher = rows["hr"].to_numpy() > 1
        np.add.at(counts["tested"], places, 1)
        np.add.at(counts["diseases"], places[hit], 1)
        np.add.at(counts["higher"], places[hit & higher], 1)
        np.add.at(counts["lower"], places[hit & ~higher], 1)
        top = [_strongest(joined([*top, rows]), "feature")]
    best = top[0].set_index("feature")[["endpoint", "hr", "p"]].add_prefix("top_")
    table = pd.DataFrame(counts, names.rename("feature")).join(best).reset_index()
    return table.sort_values(["diseases", "top_p"], ascending=[False, True], kind="stable")


def _hits(task: Task[Atlas], labels: pd.DataFrame) -> Pieces:
    for piece in task.pieces("associations"):
        rows = piece[piece["q_grid"] < FALSE_DISCOVERY_RATE]
        after_note = rows.iloc[:, list(rows).index("note") + 1 :]
        annotations = after_note.drop(columns=["q_grid", "p_bonferroni_grid"], errors="ignore")
        annotations = annotations.rename(columns={name: f"annotation_{name}" for name in labels})
        named = labels.set_index("endpoint").reindex(rows["endpoint"]).set_axis(rows.index)
        yield pd.concat([rows.assign(**named)[tables.HITS.columns.split()], annotations], axis=1)


def _leading(task: Task[Atlas]) -> pd.DataFrame:
    """Every row of the leading pairs, in their order, and then of those that the study names."""
    pieces = task.pieces("associations", [*PAIR, "cause", "status", "neg_log10_p"])
    fitted = (rows[(rows["cause"] == task.cause) & rows["status"].isin(("ok", "firth"))] for rows in pieces)
    best = smallest(fitted, "neg_log10_p", 2 * LISTED, falling=True)[PAIR].drop_duplicates()[:LISTED]
    pairs = pd.concat([best, pd.DataFrame(named_pairs(task), columns=PAIR)]).astype(STR).drop_duplicates()
    near = (rows[rows["endpoint"].isin(pairs["endpoint"])] for rows in task.pieces("associations"))
    rows = joined(rows[rows["feature"].isin(pairs["feature"])] for rows in near)
    return pairs.merge(rows.astype(dict.fromkeys(PAIR, STR)), on=PAIR)
