"""What the report shows of a scan's replication in other scans of the study."""

from typing import Any

import numpy as np
import pandas as pd

from survcore.report.formats import MISSING, count, listed, p_value, percent, ratio, ratio_text
from survcore.report.replication import discovery_against_replication
from survcore.report.scan.wording import ScanWording
from survcore.report.section import Cell, Gallery, PageTable, Part, Results, feature_labels, of_fit
from survcore.results.tables import read_table
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT, RATE_TEXT

MOST_ROWS = 15


def replication_part(results: Results, fits: list[Any], wording: ScanWording) -> Part:
    combined = results.shown(read_table(results.path("meta_analysis")))
    shared = [fit for fit in fits if of_fit(results.table("agreement"), fit)["shared"].any()]
    titles = [f"{wording.model(fit.model)}, {fit.cause}" for fit in shared]
    counts = [
        [title, *map(count, (row.shared, row.discoveries, row.retested, row.same_sign, row.replicated))]
        for title, fit in zip(titles, shared, strict=True)
        for row in of_fit(results.table("agreement"), fit).itertuples()
    ]
    header = ["Model and cause", "In two or more", "Discoveries", "Tested again", "Same sign", "Replicated"]
    panels = [
        discovery_against_replication(title, of_fit(combined, fit)) for title, fit in zip(titles, shared, strict=True)
    ]
    lead = (
        f"The discoveries of this scan ({HIT_TEXT}), tested again in {listed(results.analysis.replicate_in)}. One "
        f"replicates if its one-sided test there passes, "
        f"at a false discovery rate of {RATE_TEXT} among the discoveries."
    )
    leading = [_leading(of_fit(combined, fit), title) for title, fit in zip(titles[:1], shared, strict=False)]
    return Part(
        "estimates", "Replication", [lead, PageTable("", header, counts, ["agreement"]), Gallery(panels), *leading]
    )


def replication_finding(results: Results, fit: Any) -> str:
    row = of_fit(results.table("agreement"), fit).iloc[0]
    others = listed(results.analysis.replicate_in, 4)
    if not row["retested"]:
        return f"No discovery for {fit.cause} was tested again in {others}."
    return f"Replicated in {others}: {count(row['replicated'])} of the {count(row['retested'])} tested again."


def replication_methods(results: Results) -> str:
    return (
        f"The scan was combined with {listed(results.analysis.replicate_in)}, in other people, by inverse-variance "
        "fixed-effect meta-analysis. A discovery was called replicated if its one-sided test in the other cohorts "
        f"together passed at a false discovery rate of {RATE_TEXT} among the discoveries."
    )


def _leading(combined: pd.DataFrame, title: str) -> PageTable:
    hits = combined[combined["discovery_q"] < FALSE_DISCOVERY_RATE].sort_values("discovery_q", kind="stable")
    shown = hits[:MOST_ROWS]
    names = feature_labels(shown["feature"], shown["symbol"]) if "symbol" in shown else shown["feature"]
    rows = [
        [
            Cell(name, "" if pd.isna(row.note) else str(row.note)),
            Cell(ratio(np.exp(row.discovery_beta)), f"q\u00a0{p_value(row.discovery_q)}"),
            MISSING
            if pd.isna(row.replicated)
            else Cell(ratio(np.exp(row.replication_beta)), f"p\u00a0{p_value(row.replication_p)}", row.replicated),
            ratio_text(row),
            percent(row.i2),
        ]
        for name, row in zip(names, shown.itertuples(), strict=True)
    ]
    note = (
        f"{count(len(shown))} of {count(len(hits))}; bold marks those that replicate. A pooled ratio includes the "
        "cohort that picked the feature, and so overstates it."
    )
    header = ["Feature", "Discovery", "Replication", "Pooled (95% interval)", "I²"]
    return PageTable(f"Discoveries: {title}", header, rows, ["meta_analysis"], note=note)
