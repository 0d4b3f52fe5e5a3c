"""A panel for each leading feature: its ratios, curves, residuals and calibration."""

from typing import Any

import pandas as pd

from survcore.analyses.scan.ranking import EXAMINED
from survcore.report.calibration import calibration_panels
from survcore.report.cohort import causes_of, curves
from survcore.report.drawing import Panel
from survcore.report.formats import (
    MISSING,
    capital,
    count,
    listed,
    number,
    p_text,
    p_value,
    paragraph,
    ratio_text,
    unit_of,
)
from survcore.report.scan import feature_plots
from survcore.report.scan.wording import ScanWording
from survcore.report.section import Block, Cell, Fold, Gallery, Note, PageTable, Part, Results
from survcore.report.truncation import cut_note
from survcore.significance import CHANGING_LEVEL, FALSE_DISCOVERY_RATE

MOST_CAUSES = 3


def features_part(results: Results, wording: ScanWording, leading: dict[str, pd.DataFrame]) -> Part:
    # Also those that the study names, whose residuals `disclosure` withholds.
    examined = {*results.table("schoenfeld")["feature"], *results.table("ph_tests")["feature"]}
    names = [name for place, name in enumerate(leading) if place < EXAMINED or name in examined]
    if not names:
        return Part("features", "Leading features", ["There is no fit to examine."])
    folds = [feature_fold(results, wording, name, leading[name], name == names[0]) for name in names]
    return Part("features", "Leading features", [features_guide(results, wording), *folds])


def features_guide(results: Results, wording: ScanWording) -> str:
    scan = results.analysis
    calibrated = len(results.table("calibration"))
    residuals = not results.study.study.disclosure
    return paragraph(
        len(results.table("feature_incidence"))
        and "The incidence curves are unadjusted, by thirds of the feature or by its two or three values, and end "
        "where few remain at risk.",
        len(results.table("feature_incidence")) and cut_note(causes_of(results), MOST_CAUSES, "causes"),
        residuals
        and f"Averaged Schoenfeld residuals trace the ratio for {scan.cause} over time; it should keep to the dotted "
        "line. Martingale residuals should stay near zero along the feature"
        + ("'s first measurement" if scan.markers else "")
        + ", and observed events near the expected ones.",
        calibrated
        and "Calibration sets each group's mean prediction against its Aalen–Johansen estimate. This is apparent "
        "calibration: the same data chose the features and fitted the models, so new samples may agree less.",
        not calibrated
        and not results.withheld
        and (
            "With time-varying values or gaps in follow-up, a model predicts no incidence, so there is no calibration."
            if wording.varying or results.varying or results.endpoint.horizons
            else "Set the endpoint's `horizons` to compare predicted with observed incidence."
        ),
    )


def feature_fold(results: Results, wording: ScanWording, feature: str, fits: pd.DataFrame, first: bool) -> Fold:
    def of(name: str) -> pd.DataFrame:
        return results.table(name)[results.table(name)["feature"] == feature]

    panels = _incidence(results, wording, fits, of("feature_incidence"), of("feature_at_risk"))
    rows = of("schoenfeld")
    if len(rows):
        panels.append(feature_plots.schoenfeld(feature, rows, wording))
    # A feature with two values has no shape to get wrong.
    rows = of("martingale")
    if len(rows) > 2:
        panels.append(feature_plots.martingale(feature, rows))
    rows = of("observed_expected")
    if len(rows):
        panels.append(feature_plots.observed_expected(feature, rows, wording))
    calibration = of("calibration")
    panels += calibration_panels("Apparent calibration", calibration, wording)
    remarks = calibration[calibration["note"].fillna("") != ""].drop_duplicates("note").itertuples()
    notes = [Note(str(row.note), f"risk group {row.group}" if row.n else "calibration") for row in remarks]

    chance = not wording.significant(fits)
    caveat = (
        chance
        and f"With q of {FALSE_DISCOVERY_RATE} or more, what follows may be chance among the many features tested."
    )
    lead = paragraph(caveat, *wording.findings(fits))
    blocks: list[Block] = [lead, wording.disagreement(fits), _ratios(fits, wording), Gallery(panels), *notes]
    return Fold(feature, blocks, open=first, name=feature, detail="not significant after correction" if chance else "")


def _incidence(
    results: Results, wording: ScanWording, fits: pd.DataFrame, rows: pd.DataFrame, at_risk: pd.DataFrame
) -> list[Panel]:
    if rows.empty:
        return []
    pens = feature_plots.level_pens(rows)
    ticks = at_risk["time"].unique().tolist()
    panels = []
    for cause in causes_of(results)[:MOST_CAUSES]:
        title = f"Incidence of {cause} by {rows['feature'].iloc[0]}"
        remark = paragraph(_cut_points(at_risk), results.study.paper.p_values and _test(wording, fits, cause))
        panels.append(
            curves(title, cause, rows, pens, ticks, results.endpoint, "feature_incidence", at_risk, remark=remark)
        )
    return panels


def _cut_points(at_risk: pd.DataFrame) -> str:
    cuts = at_risk["up_to"].dropna().unique()
    if not len(cuts):
        return ""
    return f"Cut at {listed(map(number, cuts))} {unit_of(next(at_risk.itertuples()))}".strip() + "."


def _test(wording: ScanWording, fits: pd.DataFrame, cause: str) -> str:
    """The scan's own, of the feature's whole range. Fine–Gray's comes first, since it is about the incidence."""
    rows = fits[(fits["cause"] == cause) & fits["p"].notna()].sort_values("model", ascending=False)
    if rows.empty or wording.analysis.interaction:
        return ""
    row = next(rows.itertuples())
    adjusted = "" if wording.adjustment.startswith("unadjusted") else ", adjusted"
    return f"{wording.model(str(row.model))} model{adjusted}, {wording.step(row)}: {p_text(row.p)}"


def _ratios(fits: pd.DataFrame, wording: ScanWording) -> PageTable:
    rows: list[list[str | Cell]] = [
        [
            str(row.cause),
            capital(wording.measure(str(row.model))),
            count(row.events),
            ratio_cell(row),
            *map(p_value, (row.p, row.q)),
            Cell(p_value(row.ph_p), flag="varies" if row.ph_p < CHANGING_LEVEL else ""),
        ]
        for row in fits.sort_values(
            "cause", key=lambda cause: cause != wording.analysis.cause, kind="stable"
        ).itertuples()
    ]
    return PageTable(
        "", ["Cause", "Measure", "Events", "Ratio (95% CI)", "p", "q", "PH p"], rows, ["leading"], labels=2
    )


def ratio_cell(row: Any, detail: str = "") -> Cell:
    if pd.isna(row.hr):
        return Cell(MISSING, row.status.replace("_", " "))
    return Cell(
        ratio_text(row), detail, strong=row.q < FALSE_DISCOVERY_RATE, flag="Firth" if row.status == "firth" else ""
    )
