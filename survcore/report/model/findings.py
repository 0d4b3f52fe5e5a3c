"""The sentences about a model on its card."""

from typing import Any

import pandas as pd

from survcore.analyses.model.checks import failing
from survcore.estimators.carriers import MIN_CARRIERS
from survcore.report.formats import duration, listed, p_value, paragraph, percent, ratio_text, sentences
from survcore.report.model.labels import is_adjusted, misfit, points, step_of, whole_tests
from survcore.report.section import Results, of_fit
from survcore.report.truncation import cut_note
from survcore.report.wording import Wording
from survcore.significance import LEVEL
from survcore.study.wording import spelling

MOST_TERMS = 15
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
    rows = of_fit(results.table("coefficients"), fit).query("fit == 'multivariable'")
    doubts = _doubts(rows)
    aside = [term for term in clear if term in doubts]
    clear = [term for term in clear if term not in doubts]
    changing = failing(of_fit(results.table("tests"), fit), "ph")
    model = wording.model(str(fit.model)).replace("Cause", "cause")
    verb = "have" if len(clear) > 1 else "has"
    opening = f"Leaving aside {listed(aside, 8)}, in" if aside else "In"
    tally = paragraph(
        f"{opening} the {model} model, {listed(clear, 8) or 'no term'} {verb} p < {LEVEL}.",
        *(f"The interaction {row.term} has p = {p_value(row.p)}." for row in products[:MOST_PRODUCTS].itertuples()),
        len(products) > MOST_PRODUCTS and f"These are the smallest of {len(products)}.",
    )
    risks = misfit(results, of_fit(results.table("tests"), fit))
    if not risks and spelling(results.analysis.group_by or "") not in map(spelling, doubts):
        risks = _risks(results, fit)
    return sentences(*_terms(results, wording, fit, tests, changing), risks, tally)


def _doubts(rows: pd.DataFrame) -> dict[str, str]:
    """The variables whose only ratios, or whose only clear ones, are no findings. Each has its reason."""
    doubts = {}
    for variable, own in rows.groupby("variable", sort=False):
        clear = own[own["p_wald"] < LEVEL]
        notes = (clear if len(clear) else own)["note"].fillna("")
        if (notes != "").all():
            doubts[str(variable)] = notes.iloc[0]
    return doubts


def _terms(results: Results, wording: Wording, fit: Any, tests: pd.DataFrame, changing: list[str]) -> list[str]:
    """A line for each term: first those that the model is about, and then the largest contrasts."""
    analysis = results.analysis
    rows = of_fit(results.table("coefficients"), fit).query("fit == 'multivariable'")
    present = set(map(spelling, analysis.terms))
    terms = [name for name in rows["variable"].unique() if spelling(name) in present]
    plain = rows[~rows["spline"] & rows["variable"].isin(set(terms).difference(*analysis.interactions))]
    doubts = _doubts(rows)
    plain = plain[(plain["note"].fillna("") == "") & ~plain["variable"].isin(doubts)]
    contrasts = _largest_first(plain.dropna(subset="hr")).drop_duplicates("variable")
    adjusted = rows["variable"].nunique() > 1 and "adjusted for the other terms"
    contrast_of = {row.variable: row for row in contrasts.itertuples()}
    subgroups = of_fit(results.table("subgroups"), fit)
    p = dict(zip(tests["term"], tests["p"], strict=True))
    subjects = _subjects(results)
    lines: list[str] = []
    for term in sorted(dict.fromkeys([*contrast_of, *terms]), key=lambda term: spelling(term) not in subjects):
        if term in contrast_of:
            row = contrast_of[term]
            average = term in changing and "an average over time"
            if lines:
                lines.append(f"For {step_of(row)}, the ratio is {', '.join(sentences(ratio_text(row), average))}.")
            else:
                lines.append(wording.ratio(row, step_of(row), "; ".join(sentences(adjusted, average))))
        elif term in doubts:
            lines.append(f"For {term}, no ratio is claimed. {doubts[term]}")
        else:
            own = rows[rows["variable"] == term]
            measure = "ratio" if lines else f"{wording.measure(fit.model)} for {fit.cause}"
            line = _without_one_ratio(term, own, subgroups[subgroups["term"].isin(own["term"])], p.get(term), measure)
            lines.append(paragraph(line, not lines and term in changing and "Its ratios change over time."))
    return [*lines[:MOST_TERMS], cut_note(lines, MOST_TERMS, "terms")]


def _subjects(results: Results) -> set[str]:
    """What the other terms are there to adjust: the features and markers among the terms, or else `group_by`."""
    analysis: Any = results.study.analyses[results.name]
    measured = [term for term in analysis.terms if results.study.split(term)[0]]
    return {spelling(results.words.variable(name)) for name in sentences(*(measured or [analysis.group_by]))}


def _largest_first(rows: pd.DataFrame) -> pd.DataFrame:
    """The clear ratios by their distance from 1, and then the others by p: a large unclear one is mostly noise."""
    size = rows["beta"].abs().where(rows["p_wald"] < LEVEL, 0)
    return rows.assign(size=size).sort_values(["size", "p_wald"], ascending=[False, True], kind="stable")


def _without_one_ratio(term: str, rows: pd.DataFrame, subgroups: pd.DataFrame, p: float | None, measure: str) -> str:
    test = "" if p is None or pd.isna(p) else f" (p = {p_value(p)} for the whole term)"
    if rows["spline"].any():
        return f"For {term}, the model has a curve, and so no one ratio{test}."
    known = subgroups.dropna(subset="hr")
    if known.empty:
        return f"For {term}, no one ratio holds{test}."
    largest = _largest_first(known).iloc[0]
    own = known[(known["term"] == largest["term"]) & (known["modifier"] == largest["modifier"])]
    ratios = (f"{ratio_text(row)} where {row.modifier} is {row.subgroup}" for row in own.itertuples())
    step = step_of(next(rows[rows["term"] == largest["term"]].itertuples()))
    return f"For {step}, the {measure} is {listed(ratios, 5)}."


def _risks(results: Results, fit: Any) -> str:
    """The group that differs most from the reference, at the last horizon at which they can be compared."""
    rows = of_fit(results.table("contrasts"), fit).query("measure == 'risk_difference'").dropna(subset="ci_low")
    sizes = results.table("at_risk").groupby("group")["at_risk"].max()
    thin = sizes.index[sizes < MIN_CARRIERS]
    rows = rows[~rows["group"].isin(thin) & ~rows["reference"].isin(thin)]
    if rows.empty:
        return ""
    rows = rows[rows["horizon"] == rows["horizon"].max()]
    size = rows["estimate"].abs().where(rows["p"] < LEVEL, 0)
    row = rows.assign(size=size).sort_values(["size", "p"], ascending=[False, True]).iloc[0]
    curves = of_fit(results.table("adjusted"), fit)
    risks: pd.Series = curves[curves["time"] == row["horizon"]].set_index("group")["cif"]
    limits = row["ci_low"], row["ci_high"]
    difference, low, high = (points(value, limits) for value in (row["estimate"], *limits))
    by = results.analysis.group_by
    adjusted = "adjusted " if is_adjusted(results) else ""
    return (
        f"At {duration(row['horizon'], results.endpoint.unit)}, the {adjusted}risk of {fit.cause} is "
        f"{percent(risks[row['group']])} with {by} {row['group']} and "
        f"{percent(risks[row['reference']])} with {row['reference']}: a difference of {difference} percentage points "
        f"(95% CI {low} to {high})."
    )
