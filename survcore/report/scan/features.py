"""A panel for each leading feature: its ratios, curves, residuals, calibration and sensitivity."""

from typing import Any

import pandas as pd

from survcore.analyses.scan.ranking import EXAMINED
from survcore.report.calibration import calibration_panels
from survcore.report.cohort import causes_of, curves
from survcore.report.drawing import Panel
from survcore.report.formats import MISSING, capital, count, listed, p_value, paragraph, ratio_text
from survcore.report.scan import feature_plots
from survcore.report.scan.sensitivity import labelled
from survcore.report.scan.wording import ScanWording
from survcore.report.section import Block, Cell, Fold, Gallery, Note, Part, Results, Table

MOST_CAUSES = 3
SHAKEN = ("lost", "reversed", "weakened", "appears")


def features_part(results: Results, wording: ScanWording, leading: dict[str, pd.DataFrame]) -> Part:
    scan = results.analysis
    names = list(dict.fromkeys([*list(leading)[:EXAMINED], *results.table("sensitivity")["feature"]]))
    if not names:
        return Part("features", "Leading features", ["There is no fit to examine."])
    calibrated = len(results.table("calibration"))
    guide = paragraph(
        len(results.table("feature_incidence"))
        and "The incidence curves are unadjusted, by thirds of the feature, and end where few remain at risk.",
        f"Averaged Schoenfeld residuals trace the ratio for {scan.cause} over time; it should keep to the dotted line.",
        "Martingale residuals should stay near zero along the feature"
        + ("'s first measurement" if scan.markers else "")
        + ", and observed events near the expected ones.",
        calibrated
        and "Calibration sets each group's mean prediction against its Aalen–Johansen estimate. This is apparent "
        "calibration: the same data chose the features and fitted the models, so new samples may agree less.",
        not calibrated
        and (
            "With time-varying values, a model predicts no incidence, so there is no calibration."
            if results.endpoint.horizons
            else "Set the endpoint's `horizons` to compare predicted with observed incidence."
        ),
    )
    folds = [_fold(results, wording, name, leading.get(name), name == names[0]) for name in names]
    return Part("features", "Leading features", [guide, *folds])


def _fold(results: Results, wording: ScanWording, feature: str, fits: pd.DataFrame | None, first: bool) -> Fold:
    def of(name: str) -> pd.DataFrame:
        return results.table(name)[results.table(name)["feature"] == feature]

    panels = _incidence(results, of("feature_incidence"))
    if len(rows := of("schoenfeld")):
        panels.append(feature_plots.schoenfeld(feature, rows, wording))
    # A feature with two values has no shape to get wrong.
    if len(rows := of("martingale")) > 2:
        panels.append(feature_plots.martingale(feature, rows))
    if len(rows := of("observed_expected")):
        panels.append(feature_plots.observed_expected(feature, rows, wording))
    calibration = of("calibration")
    panels += calibration_panels("Apparent calibration", calibration, wording)
    remarks = calibration[calibration["note"].fillna("") != ""].drop_duplicates("note").head(4).itertuples()
    notes = [Note(str(row.note), f"risk group {row.group}" if row.n else "calibration") for row in remarks]

    variants = labelled(of("sensitivity"))
    blocks: list[Block] = [Gallery(panels), *notes, _sensitivity(variants, wording)]
    chance = fits is not None and not wording.significant(fits)
    if fits is not None:
        caveat = chance and "With q of 0.05 or more, what follows may be chance among the many features tested."
        blocks[:0] = [paragraph(caveat, *wording.findings(fits)), wording.disagreement(fits), _ratios(fits, wording)]
    detail = "not significant after correction" if chance else _robustness(variants)
    return Fold(feature, blocks, open=first, name=feature, detail=detail)


def _incidence(results: Results, rows: pd.DataFrame) -> list[Panel]:
    if rows.empty:
        return []
    pens = {group: feature_plots.LEVEL_PENS[group] for group in rows["group"].unique()}
    ticks = results.table("at_risk")["time"].unique().tolist()
    return [
        curves(f"Incidence of {cause}", cause, rows, pens, ticks, results.endpoint, "feature_incidence")
        for cause in causes_of(results)[:MOST_CAUSES]
    ]


def _ratios(fits: pd.DataFrame, wording: ScanWording) -> Table:
    rows: list[list[str | Cell]] = [
        [
            str(row.cause),
            capital(wording.measure(str(row.model))),
            count(row.events),
            ratio_cell(row),
            *map(p_value, (row.p, row.q)),
            Cell(p_value(row.ph_p), flag="varies" if row.ph_p < 0.01 else ""),
        ]
        for row in fits.sort_values(
            "cause", key=lambda cause: cause != wording.analysis.cause, kind="stable"
        ).itertuples()
    ]
    return Table("", ["Cause", "Measure", "Events", "Ratio (95% CI)", "p", "q", "PH p"], rows, ["leading"], labels=2)


def ratio_cell(row: Any, detail: str = "") -> Cell:
    if pd.isna(row.hr):
        return Cell(MISSING, row.status.replace("_", " "))
    return Cell(ratio_text(row), detail, strong=row.q < 0.05, flag="Firth" if row.status == "firth" else "")


def _sensitivity(variants: pd.DataFrame, wording: ScanWording) -> Table:
    models = variants["model"].unique().tolist()
    rows: list[list[str | Cell]] = []
    for label, group in variants.groupby("label", sort=False):
        cells, first = {row.model: _variant_cell(row) for row in group.itertuples()}, group.iloc[0]
        detail = f"to {first['detail']} {wording.endpoint.unit}; " if first["variant"] == "without_early" else ""
        name = Cell(str(label), f"{detail}n\u00a0=\u00a0{count(first['n'])}")
        rows.append([name, *(cells.get(model, MISSING) for model in models)])
    header = ["Analysis", *(capital(wording.measure(model)) for model in models)]
    note = paragraph(
        (variants["variant"] == "spline").any()
        and "A spline's ratio is its mean slope between the quartiles, and its p is for the whole curve.",
        variants["verdict"].isin(SHAKEN).any()
        and "Lost has p ≥ 0.05, weakened under half the log ratio, reversed the other sign, and appears has p < 0.05 "
        "only here.",
    )
    return Table(f"Sensitivity, for {wording.analysis.cause}", header, rows, ["sensitivity"], note=note)


def _variant_cell(row: Any) -> Cell:
    if row.verdict == "not_fitted":
        return Cell(MISSING, row.note or "not fitted")
    linearity = "" if pd.isna(row.p_linearity) else f" · linearity p {p_value(row.p_linearity)}"
    return Cell(ratio_text(row), f"p {p_value(row.p)}{linearity}", flag=row.verdict * (row.verdict in SHAKEN))


def _robustness(variants: pd.DataFrame) -> str:
    others = variants[(variants["variant"] != "main") & (variants["verdict"] != "not_fitted")]
    total = others["label"].nunique()
    if not total or (others["verdict"] == "no_association").all():
        return ""
    shaken = others[others["verdict"].isin(SHAKEN)]
    if shaken.empty:
        return f"holds in {'the one other analysis' if total == 1 else f'all {total} other analyses'}"
    return f"{listed(shaken['verdict'].unique())} in {shaken['label'].nunique()} of {total} other analyses"
