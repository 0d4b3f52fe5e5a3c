"""The sentences about a model on the first screen."""

from typing import Any

import pandas as pd

from survcore.analyses.model.checks import LEVEL, failing
from survcore.report.formats import duration, listed, p_value, paragraph, percent, sentences
from survcore.report.model.labels import is_adjusted, misfit, points, step_of, whole_tests
from survcore.report.section import Results, of_fit
from survcore.report.wording import Wording
from survcore.study.wording import spelling

QUOTED = 2
MOST_PRODUCTS = 3


def findings(results: Results, wording: Wording) -> list[str]:
    """From the first model of the cause of interest."""
    cause = results.analysis.cause
    fitted = results.table("fits").dropna(subset="loglik")
    fit = next(fitted[fitted["cause"] == cause].itertuples(), None)
    if fit is None:
        return [f"No model of {cause} could be fitted; the checks say why."]
    tests = whole_tests(of_fit(results.table("tests"), fit))
    products = tests[tests["test"] == "interaction"].dropna(subset="p").sort_values("p")
    clear = tests[(tests["test"] != "interaction") & (tests["p"] < LEVEL)].sort_values("p")["term"].tolist()
    changing = failing(of_fit(results.table("tests"), fit), "ph")
    model = wording.model(str(fit.model)).replace("Cause", "cause")
    tally = paragraph(
        f"In the {model} model, {listed(clear, 8) or 'no term'} {'have' if clear[1:] else 'has'} p < {LEVEL}.",
        *(f"The interaction {row.term} has p = {p_value(row.p)}." for row in products[:MOST_PRODUCTS].itertuples()),
        len(products) > MOST_PRODUCTS and f"These are the smallest of {len(products)}.",
    )
    risks = misfit(results, of_fit(results.table("tests"), fit)) or _risks(results, fit)
    return sentences(*_ratios(results, wording, fit, clear, changing), risks, tally)


def _ratios(results: Results, wording: Wording, fit: Any, clear: list[str], changing: list[str]) -> list[str]:
    """The groups' ratio, and then the clearest. A term that is a spline or interacts has no one ratio to quote."""
    analysis, rows = results.analysis, of_fit(results.table("coefficients"), fit).query("fit == 'multivariable'")
    grouping = [term for term in analysis.terms if spelling(term) == spelling(analysis.group_by or "")]
    adjusted = rows["variable"].nunique() > 1 and "adjusted for the other terms"
    rows = rows[~rows["spline"] & rows["variable"].isin(set(rows["variable"]).difference(*analysis.interactions))]
    plain = {row.variable: row for row in rows.sort_values("p_wald").drop_duplicates("variable").itertuples()}
    return [
        wording.ratio(row, step_of(row), "; ".join(sentences(adjusted, name in changing and "an average over time")))
        for name in dict.fromkeys([*grouping, *clear])
        if (row := plain.get(name))
    ][:QUOTED]


def _risks(results: Results, fit: Any) -> str:
    """The last group against the reference, at the last horizon at which they can be compared."""
    rows = of_fit(results.table("contrasts"), fit).query("measure == 'risk_difference'").dropna(subset="ci_low")
    if rows.empty:
        return ""
    row, curves = rows.iloc[-1], of_fit(results.table("adjusted"), fit)
    risks: pd.Series = curves[curves["time"] == row["horizon"]].set_index("group")["cif"]
    difference, low, high = map(points, row[["estimate", "ci_low", "ci_high"]])
    by = results.analysis.group_by
    adjusted = "adjusted " if is_adjusted(results) else ""
    return (
        f"At {duration(row['horizon'], results.endpoint.unit)}, the {adjusted}risk of {fit.cause} is "
        f"{percent(risks[row['group']])} with {by} {row['group']} and "
        f"{percent(risks[row['reference']])} with {row['reference']}: a difference of {difference} percentage points "
        f"(95% CI {low} to {high})."
    )
