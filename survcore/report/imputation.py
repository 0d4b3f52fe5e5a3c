"""What the page says of missing covariates: their pattern, who has them, what filled them, and what that changed."""

from typing import Any

import pandas as pd

from survcore.analyses.common_tables import OUTCOME
from survcore.report.drawing import BLUE, VERMILION, Panel, Pen
from survcore.report.formats import MISSING, count, listed, number, p_value, paragraph, percent, ratio_text, sentences
from survcore.report.lettering import text_height, wrapped_labels
from survcore.report.model.labels import adjusted_labels
from survcore.report.section import Block, Cell, Gallery, PageTable, Part, Results

MOST_ROWS = 60
MOST_PANELS = 6
PENS = {"observed": Pen(BLUE, marker="o"), "imputed": Pen(VERMILION, (5, 2), "s")}
LARGEST_MC_SHARE = 0.1  # of the standard error
BY_KIND = {
    "scan": "Each imputation also used the tested feature, so that no feature stood in for a covariate's gaps. "
    "P-values pooled each imputation's signed normal deviate. The leading features' residuals and calibration are "
    "those of one imputation, and their sensitivity analyses pooled five.",
    "atlas": "Each imputation also knew the tested feature.",
    "multistate": "The imputation used every transition. Several coefficients were tested together by the pooled "
    "Wald test [@li1991].",
    "model": "Several coefficients were tested together by the pooled Wald test [@li1991], and proportional hazards by "
    "pooling the chi-squares. Adjusted risks were pooled on the complementary log-log scale. Unadjusted curves and "
    "Table 1 used the recorded values.",
    "risk": "Coefficients and baselines were the imputations' means, and any signature was chosen in the first.",
    "joint": "Each marker had imputations of its own, which used its first, mean and last value. Residuals are those "
    "of one imputation.",
}


def imputation_parts(results: Results) -> list[Part]:
    if not _imputed_variables(results):
        return []
    blocks = [*_patterns(results), _who(results), *_values(results), *_beside_complete_cases(results)]
    return [Part("quality", "Missing covariates", blocks)]


def is_pooled(results: Results) -> bool:
    return results.analysis.missing_covariates == "multiple" and bool(_imputed_variables(results))


def _imputed_variables(results: Results) -> list[str]:
    if results.analysis.missing_covariates == "drop":
        return []
    return results.table("missing_values").query("group == 'imputed'")["variable"].unique().tolist()


def imputation_clause(results: Results) -> str:
    """To follow the number of samples."""
    names = _imputed_variables(results)
    return f", with gaps in {listed(names, 4)} imputed" if names else ""


def _share(results: Results) -> str:
    patterns = results.table("missing_patterns")
    lacking = patterns.loc[patterns["lacking"] != "(nothing)", "n"].sum()
    names = listed(_imputed_variables(results), 20)
    return f"There were gaps in {names}, in {count(lacking)} samples ({percent(lacking / patterns['n'].sum())})."


def _lacking(results: Results, names: str) -> str:
    return ", ".join(map(results.words.variable, names.split(", ")))


def _patterns(results: Results) -> list[Block]:
    patterns = results.table("missing_patterns")
    rows = [
        [_lacking(results, str(row.lacking)), count(row.n), percent(row.n / patterns["n"].sum()), count(row.events)]
        for row in patterns.itertuples()
    ]
    lead = (
        f"{_share(results)} These samples were kept, and their gaps imputed. That assumes that a value is missing at "
        "random: for reasons that the other variables and the outcome capture. The data cannot confirm it."
    )
    header = ["Lacking", "Samples", "Share", f"With {results.analysis.cause or 'an event'}"]
    width = len(header) if patterns["events"].any() else len(header) - 1  # an atlas has no single event
    return [lead, PageTable("The pattern of gaps", header[:width], [row[:width] for row in rows], ["missing_patterns"])]


def _compared(results: Results, groups: list[str]) -> list[list[str]]:
    """A line for each number or level, with a cell for each group."""
    values = results.table("missing_values")
    values = values[values["group"].isin(groups)].fillna({"level": ""})
    lines = []
    for (variable, level), own in values.groupby(["variable", "level"], sort=False):
        cells = {row.group: _summary(row) for row in own.itertuples()}
        name = "Outcome" if variable == OUTCOME else str(variable)
        lines.append([name, str(level), *(cells.get(group, MISSING) for group in groups)])
    return lines[:MOST_ROWS]


def _summary(row: Any) -> str:
    if row.level:
        return f"{count(row.n)} ({percent(row.share)})"
    return MISSING if pd.isna(row.median) else f"{number(row.median)} ({number(row.q1)} to {number(row.q3)})"


def _who(results: Results) -> PageTable:
    note = "Recorded values, as counts or as medians with quartiles. A difference makes the complete cases atypical."
    header = ["Variable", "Level", "Complete", "With a gap"]
    return PageTable(
        "Who has gaps", header, _compared(results, ["complete", "incomplete"]), ["missing_values"], 2, note
    )


def _values(results: Results) -> list[Block]:
    rows = results.table("missing_values").query("group in ['observed', 'imputed']")
    panels = [_panel(str(name), own) for name, own in list(rows.groupby("variable", sort=False))[:MOST_PANELS]]
    note = "They should differ only as far as those with gaps differ from the rest."
    header = ["Variable", "Level", "Observed", "Imputed"]
    lines = _compared(results, list(PENS))
    return [PageTable("Imputed against observed values", header, lines, ["missing_values"], 2, note), Gallery(panels)]


def _panel(name: str, rows: pd.DataFrame) -> Panel:
    title = f"{name}, observed and imputed"
    levels = rows["level"].dropna().unique().tolist()
    labels = wrapped_labels(levels or PENS, 1.5)
    height = 0.6 + len(labels) * (0.16 + max(map(text_height, labels)))
    description = f"The values of {title}, as in the table."
    panel = Panel(title, description, PENS, data=rows, source="missing_values", height=height)
    with panel.draw("Share" if levels else "Median and quartiles", "") as axes:
        for place, (group, pen) in enumerate(PENS.items()):
            own = rows[rows["group"] == group]
            if levels:
                axes.barh(own["level"].map(levels.index) + 0.4 * place - 0.2, own["share"], 0.4, color=pen.colour)
            else:
                axes.hlines([place] * len(own), own["q1"], own["q3"], color=pen.colour)
                axes.plot(own["median"], [place] * len(own), **pen.line)
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.4, -0.6)
    return panel


def _main_ratios(rows: pd.DataFrame, cause: str | None) -> pd.DataFrame:
    """Those of the cause of interest in any kind's table, each with its `feature`, its `p` and how it was `fitted`."""
    if "fmi" not in rows:
        return rows[:0]
    wanted = {"cause": cause, "predictors": "clinical", "fit": "multivariable", "spline": False}
    for column in rows.columns.intersection(list(wanted)):
        rows = rows[rows[column] == wanted[column]]
    rows = rows[rows["hr"].notna()]
    if rows.empty:
        return rows
    if "term" in rows:
        rows = rows.assign(feature=rows["term"].map(adjusted_labels(rows)), p=rows["p_wald"])
    if "endpoint" in rows:
        rows = rows.assign(feature=rows["feature"] + ", " + rows["endpoint"])
    if "from" in rows:
        return rows.assign(fitted=rows["from"] + " → " + rows["to"])
    models = rows["model"].map({"cause_specific": "Cox", "fine_gray": "Fine–Gray"})
    return rows.assign(fitted="Joint, " + rows["link"] if "link" in rows else models)


def _beside_complete_cases(results: Results) -> list[Block]:
    if not is_pooled(results):
        return []
    source = "leading" if results.analysis.kind in ("scan", "joint", "atlas") else "coefficients"
    rows = _main_ratios(results.table(source), results.analysis.cause).head(MOST_ROWS)
    if rows.empty:
        return []
    complete = rows.filter(regex="^complete_").rename(columns=lambda name: name.removeprefix("complete_"))
    lines: list[list[str | Cell]] = [
        [
            str(pooled.feature),
            str(pooled.fitted),
            *(Cell(ratio_text(row), f"p {p_value(row.p)} · n {count(row.n)}") for row in (pooled, alone)),
            percent(pooled.fmi),
            percent(pooled.mc_error / pooled.se),
        ]
        for pooled, alone in zip(rows.itertuples(), complete.itertuples(), strict=True)
    ]
    note = paragraph(
        "The Monte Carlo error is how far another seed would move the estimate, as a share of its standard error.",
        (rows["mc_error"] > LARGEST_MC_SHARE * rows["se"]).any()
        and f"Some are over {LARGEST_MC_SHARE:.0%}: raise `imputations` for the final run.",
    )
    cause = results.analysis.cause
    header = ["Ratio of", "Model", "Pooled", "Complete cases", "Missing information", "Monte Carlo error"]
    return [
        PageTable(
            f"Pooled ratios{f' for {cause}' if cause else ''}, beside the complete cases",
            header,
            lines,
            [source],
            2,
            note,
        )
    ]


def imputation_methods(results: Results) -> str:
    analysis = results.analysis
    if not _imputed_variables(results):
        return ""
    times = "once" if analysis.missing_covariates == "single" else f"{analysis.imputations} times"
    known = sentences(
        "the other covariates",
        *analysis.auxiliary,
        analysis.strata and "the strata",
        results.endpoint.enters_late and "the entry times",
        (analysis.weights or analysis.design.case_cohort) and "the weights",
        "each cause's indicator and cumulative hazard [@white2009]",
    )
    return paragraph(
        _share(results),
        f"Taking them as missing at random, we filled them {times} "
        f"by chained equations (seed {results.study.study.seed}): numbers by predictive mean matching, and levels by "
        f"logistic regressions. The predictors were {listed(known, 30)}.",
        analysis.kind == "atlas" and "Each endpoint had imputations of its own.",
        "Derived variables, splines and interactions were made from the completed values.",
        "Estimates were pooled by Rubin's rules, with small-sample degrees of freedom [@barnard1999], and compared "
        f"with those of the complete cases. {BY_KIND.get(analysis.kind, '')}"
        if is_pooled(results)
        else "The filled values were then treated as known. That ignores their uncertainty, so intervals are too "
        "narrow, and ignores what a tested feature says of the gaps, so one that follows an incomplete covariate "
        "stays partly confounded.",
        analysis.imputes_in_training
        and "The imputation was repeated within each training set. A sample with a gap, whether held out, external or "
        "new, had the mean risk over 20 values, drawn from the training set's regressions on the other terms and the "
        "stratum. Those used no outcome.",
    )
