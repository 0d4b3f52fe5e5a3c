"""The parts of a joint analysis's section."""

from typing import Any

import pandas as pd

from survcore.estimators.outcome import CENSORED
from survcore.report.calibration import calibration_panel
from survcore.report.cohort import causes_of, time_label
from survcore.report.explorer import explorer
from survcore.report.forest import forest
from survcore.report.formats import capital, count, duration, number, p_value, ratio, ratio_text
from survcore.report.joint import plots
from survcore.report.joint.wording import JointWording, methods
from survcore.report.section import Block, Cell, Fold, Gallery, Note, PageTable, Part, Results, Section
from survcore.report.truncation import cut_note
from survcore.significance import FALSE_DISCOVERY_RATE, HIT_TEXT

MOST_FAILURES = 30
MOST_PANELS = 6
MOST_PARAMETERS = 100
RATIO = ["hr", "ci_low", "ci_high"]


def describe(results: Results) -> Section:
    wording = JointWording(results.analysis, results.endpoint)
    leading = results.table("leading")
    markers = results.table("parameters")["feature"].unique().tolist()
    first = leading[leading["feature"].isin(markers[:1]) & (leading["cause"] == results.analysis.cause)]
    hits = first[first["q"] < FALSE_DISCOVERY_RATE]
    findings = [wording.ratio(row, wording.step(row), wording.adjustment()) for row in hits.itertuples()]
    tally = " ".join(map(wording.tally, results.table("summary").itertuples()))
    parts = [_estimates(results, wording, leading)]
    if markers:
        parts += [_trajectories(results, markers), _contrasts(results), _calibration(results), _fits(results, markers)]
    return Section(
        question=wording.question(),
        estimand=wording.estimand(),
        findings=[tally, *findings],
        headline=" ".join([tally, *findings[:1]]),
        design=wording.design(),
        meanings=wording.readings(),
        parts=parts,
        methods=methods(results, wording),
    )


def _of(results: Results, table: str, marker: str) -> pd.DataFrame:
    return results.table(table)[results.table(table)["feature"] == marker]


def _last_value(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{name: rows[f"cox_{name}"] for name in RATIO})


def _estimates(results: Results, wording: JointWording, leading: pd.DataFrame) -> Part:
    panels = []
    for (cause, link), rows in leading.dropna(subset="hr").groupby(["cause", "link"], sort=False):
        series = [rows.assign(series="joint model")]
        if link == "value":  # the last value is on the scale of the current value alone
            series.append(_last_value(rows).assign(series="last value"))
        drawn = pd.concat(series).rename(columns={"feature": "label"})
        title = f"{cause}: {link}"
        per = "SD" if rows["per"].iloc[0] == "sd" else "unit"
        description = f"Forest plot of exp(α) for {cause}, by the {link} of each leading marker"
        panels.append(
            forest(
                f"Forest plot: {title}", description, drawn[["label", "series", *RATIO]], f"exp(α) per {per}", "leading"
            )
        )
    header = ["Marker", "Cause", "Link", "Subjects", capital(wording.measure("joint")), "α", "Last value"]
    rows_shown = [
        _estimate(*pair) for pair in zip(leading.itertuples(), _last_value(leading).itertuples(), strict=True)
    ]
    note = (
        f"With 95% intervals; bold marks {HIT_TEXT}. Ratios picked for being extreme tend to overstate the association."
    )
    everything = results.table("associations", ("feature", "cause", "status", "note"))
    failed = everything[(everything["cause"] == results.analysis.cause) & (everything["status"] != "ok")]
    reasons = failed.drop_duplicates("feature")[["feature", "note"]].fillna("").to_numpy().tolist()
    caption = f"Without an estimate for {results.analysis.cause}: {count(len(reasons))}"
    blocks: list[Block] = [
        Gallery(panels[:MOST_PANELS], cut_note(panels, MOST_PANELS, "plots")),
        PageTable("Leading markers", header, rows_shown, ["leading", "associations", "summary"], labels=3, note=note),
        PageTable(
            caption,
            ["Marker", "Reason"],
            reasons[:MOST_FAILURES],
            ["associations"],
            2,
            cut_note(reasons, MOST_FAILURES),
        ),
        explorer(results, wording),
    ]
    return Part("estimates", "Associations", blocks if panels else blocks[1:])


def _estimate(row: Any, cox: Any) -> list[str | Cell]:
    tests = f"p {p_value(row.p)} · q {p_value(row.q)} · PH p {p_value(row.ph_p)}"
    joint = (
        Cell(ratio_text(row), tests, row.q < FALSE_DISCOVERY_RATE)
        if row.status == "ok"
        else row.status.replace("_", " ")
    )
    return [
        Cell(row.feature, row.note if pd.notna(row.note) else ""),
        row.cause,
        row.link,
        Cell(count(row.n), f"{count(row.events)} events"),
        joint,
        Cell(number(row.beta), f"SE {number(row.se)}"),
        ratio_text(cox) if pd.notna(cox.hr) else cox.cox_status.replace("_", " "),
    ]


def _trajectories(results: Results, markers: list[str]) -> Part:
    statuses = [*causes_of(results), CENSORED]
    binned = {marker: _of(results, "trajectories", marker) for marker in markers}
    panels = [
        plots.trajectories(marker, bins, statuses, results.endpoint) for marker, bins in binned.items() if len(bins)
    ]
    text = (
        "Subjects are grouped by how their follow-up ended. Points are means of the measurements, and lines the means "
        "of the subjects' fitted values at the same visits. Later points hold only those still followed."
    )
    return Part("trajectories", "Trajectories by outcome", [text, Gallery(panels)] if panels else [])


def _contrasts(results: Results) -> Part:
    stated, curves = (results.table(name) for name in ("contrasts", "contrast_curves"))
    if results.study.study.disclosure:
        return Part("curves", "Contrasts", [])
    blocks: list[Block] = [
        "A contrast compares two latent trajectories at one time, among those still event-free. In a shaded period, a "
        "subject's follow-up had ended, so its trajectory is extrapolated."
    ]
    if not results.analysis.contrasts:
        blocks.append(
            Note("This one sets a trajectory one SD above the mean against the mean. `contrasts` states others.")
        )
    header = ["Marker", "Time", "Numerator's value", "Denominator's value", "Marker's share", "Covariates' share"]
    for name, rows in stated[stated["cause"] == results.analysis.cause].groupby("contrast", sort=False):
        own = curves[(curves["contrast"] == name) & (curves["cause"] == results.analysis.cause)]
        panels = [plots.contrast(str(m), curve, results.endpoint) for m, curve in own.groupby("feature", sort=False)]
        cells = [_contrast_row(row) for row in rows.itertuples()]
        table = PageTable(
            f"{name}: {results.analysis.cause}", [*header, "Conditional hazard ratio"], cells, ["contrasts"]
        )
        gallery = Gallery(panels[:MOST_PANELS], cut_note(panels, MOST_PANELS, "plots"))
        blocks.append(Fold(str(name), [gallery, table, *rows["sentence"]], open=True, name=str(name)))
    return Part("curves", "Contrasts", blocks)


def _contrast_row(row: Any) -> list[str | Cell]:
    values = map(number, (row.time, row.value_numerator, row.value_denominator))
    whole = Cell(ratio_text(row), flag="extrapolated" if row.extrapolated else "")
    return [
        row.feature,
        *values,
        ratio(row.marker_hr),
        "held equal" if row.covariates_equal else ratio(row.covariate_hr),
        whole,
    ]


def _calibration(results: Results) -> Part:
    table = results.table("calibration")
    unit = results.endpoint.unit
    if table.empty:
        text = (
            "There are no predictions. They need a landmark by which some subjects were measured, and a later horizon."
        )
        return Part("calibration", "Dynamic prediction", [text])
    pens = plots.cause_pens(causes_of(results))
    known = table.dropna(subset=["predicted", "observed"]).groupby(["feature", "landmark", "horizon"], sort=False)
    panels = [
        calibration_panel(f"{marker}, from {landmark:g} to {duration(horizon, unit)}", groups, groups["cause"], pens)
        for (marker, landmark, horizon), groups in list(known)[: 2 * MOST_PANELS]
    ]
    text = (
        "Each subject who is event-free at a landmark gets an incidence of each cause, from its measurements so far. "
        "Groups of similar prediction are set against their Aalen–Johansen estimate and its 95% interval."
    )
    caveat = Note(
        "The same data chose the markers and fitted the models, so new subjects may agree less well.", "apparent"
    )
    notes = map(Note, table["note"][table["note"].fillna("") != ""].unique())
    return Part(
        "calibration",
        "Dynamic prediction",
        [text, caveat, Gallery(panels, cut_note(known, 2 * MOST_PANELS, "plots")), *notes],
    )


def _fits(results: Results, markers: list[str]) -> Part:
    endpoint = results.endpoint
    blocks = list[Block]()
    for marker in markers:
        bins = _of(results, "residuals", marker)
        panels = []
        by_time = bins[bins["by"] == "time"]
        by_level = bins[bins["by"] == "fitted"]
        if len(by_level):
            panels += [
                plots.fitted_observed(marker, by_level),
                plots.residuals(marker, by_level, "fitted", "Fitted value"),
            ]
        if not results.study.study.disclosure:
            panels += [
                plots.residuals(marker, by_time, "time", time_label(endpoint)),
                plots.normality(marker, _of(results, "residual_quantiles", marker)),
                plots.events(marker, _of(results, "observed_expected", marker), causes_of(results), endpoint),
            ]
        rows = [
            [
                row.part,
                ", ".join(filter(pd.notna, (row.cause, row.stratum))),
                row.term,
                number(row.estimate),
                number(row.se),
            ]
            for row in _of(results, "parameters", marker).dropna(subset="se").itertuples()
        ]
        header = ["Part", "Cause", "Term", "Estimate", "SE"]
        cut = cut_note(rows, MOST_PARAMETERS)
        table = PageTable(f"Parameters for {marker}", header, rows[:MOST_PARAMETERS], ["parameters"], 3, cut)
        blocks.append(Fold(marker, [Gallery(panels), table], open=not blocks, name=marker))
    text = (
        "Residuals are measurements less their subject's fitted trajectory, divided by their SD under the model. They "
        "should have mean 0 and SD 1 throughout. Observed events should keep near the expected ones."
    )
    return Part(
        "assumptions", "Residuals and parameters", blocks if results.study.study.disclosure else [text, *blocks]
    )
