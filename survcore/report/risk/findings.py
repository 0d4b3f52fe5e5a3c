"""The sentences about a risk model on its card. They are of the first of `models`."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from survcore.report.formats import listed, paragraph, percent
from survcore.report.risk.wording import METRICS, RiskWording, estimate, figure, interval
from survcore.significance import LEVEL
from survcore.study.risk import APPARENT, CLINICAL, CROSS_VALIDATED, WITH_SIGNATURE

MANY_TESTS = ", given the number of tests"


def findings(words: RiskWording, table: Callable[[str], pd.DataFrame]) -> Iterator[str]:
    analysis = words.analysis

    def rows(name: str) -> pd.DataFrame:
        return table(name)[table(name)["model"] == analysis.models[0]]

    main = WITH_SIGNATURE if analysis.signature else CLINICAL
    performance = rows("performance").dropna(subset="estimate")
    performance = performance[performance["predictors"] == main]
    gains = rows("comparison").dropna(subset="ci_low")
    gains = gains[gains["metric"] == "auc"]
    held_out = _performance(words, performance, CROSS_VALIDATED)
    yield held_out or "The model could not be cross-validated at any horizon; the checks say why."
    yield gains_finding(words, gains[gains["cohort"] == CROSS_VALIDATED], "the cross-validated AUC")
    if analysis.risk_groups:
        yield groups_finding(words, rows("risk_groups"), rows("risk_group_tests"), gains)
    if analysis.validate_by:
        spread = rows("centre_spread")
        yield _centres(words, spread[spread["predictors"] == main])
    for name in analysis.external:
        found = _performance(words, performance, name) or f"No horizon could be judged in the external cohort {name}."
        yield paragraph(found, gains_finding(words, gains[gains["cohort"] == name], "the AUC there"))


def _performance(words: RiskWording, table: pd.DataFrame, cohort: str) -> str:
    """The last horizon that could be judged, which has the most events, and then the AUC at the others."""
    rows = table[table["cohort"] == cohort]
    if rows.empty:
        return ""
    last = rows["horizon"].max()
    at_last = {(row.cohort, row.metric): row for row in table[table["horizon"] == last].itertuples()}
    auc, ratio, slope = (stated(at_last.get((cohort, name))) for name in ("auc", "oe_ratio", "calibration_slope"))
    apparent = at_last.get((APPARENT, "auc")) if cohort == CROSS_VALIDATED else None
    earlier = rows[(rows["metric"] == "auc") & (rows["horizon"] < last)].sort_values("horizon")
    others = [f"{figure(row.estimate, 'auc')} at {words.when(row.horizon)}" for row in earlier.itertuples()]
    when = words.when(last)
    if words.further_predictors:
        when += " and with the signature" if words.analysis.signature else f" and with {words.reference}"
    held_out = cohort == CROSS_VALIDATED
    lead = f"At {when}, the cross-validated" if held_out else f"In the external cohort {cohort}, at {when}, the"
    return paragraph(
        f"{lead} AUC is {auc}, O/E {ratio} and the calibration slope {slope}.",
        apparent and f"The apparent AUC is {figure(apparent.estimate, 'auc')}.",
        others and f"Earlier, the {'cross-validated ' if held_out else ''}AUC is {listed(others)}.",
    )


def stated(row: Any) -> str:
    if row is None:
        return "unknown"
    return estimate(row) + (f" (95% CI {interval(row)})" if interval(row) else "")


def gains_finding(words: RiskWording, gains: pd.DataFrame, what: str) -> str:
    """For each further model, one verdict on all the horizons that could be judged."""
    verdicts = []
    for row in gains.itertuples():
        *earlier, last = row.horizons.split(", ")
        when = listed([*earlier, words.when(float(last))])
        lead = f"Averaged over {when}" if earlier else f"At {when}"
        who = "the signature" if row.predictors == WITH_SIGNATURE else f"{row.predictors} in place of {words.reference}"
        verb = "raises" if row.estimate > 0 else "lowers"
        if row.p_bonferroni >= LEVEL:
            verb = "does not clearly change"
        several = ", given the number of models compared" if row.p < LEVEL <= row.p_bonferroni else ""
        verdicts.append(f"{lead}, {who} {verb} {what}{several}: the difference is {stated(row)}.")
    return paragraph(*verdicts)


def unproven(words: RiskWording, gains: pd.DataFrame, cohort: str) -> list[str]:
    """The predictors that are no better than none at all, by the one test that covers every horizon and model.

    No other figure may credit them, or each would give noise a further chance.
    """
    if words.analysis.terms or words.analysis.strata:
        return []
    own = gains[(gains["cohort"] == cohort) & (gains["metric"] == "auc")]
    better = own.loc[(own["p_bonferroni"] < LEVEL) & (own["estimate"] > 0), "predictors"].tolist()
    return [name for name in words.further_predictors if name not in better]


def groups_finding(words: RiskWording, groups: pd.DataFrame, tests: pd.DataFrame, gains: pd.DataFrame) -> str:
    """Groups separate only if the highest has more events than the lowest, and the test holds among all the models."""
    groups = groups[groups["cohort"] == CROSS_VALIDATED].dropna(subset="observed")
    if groups.empty:
        return ""
    p = tests[tests["cohort"] == CROSS_VALIDATED].set_index("predictors")["p"]
    rising = []
    level = []
    caveat = ""
    barred = unproven(words, gains, CROSS_VALIDATED)
    with_signature = f"{words.reference} plus the signature" if words.analysis.terms else "the signature"
    for name in words.informed:
        risks = groups.loc[groups["predictors"] == name, "observed"].tolist()
        who = {CLINICAL: words.reference, WITH_SIGNATURE: with_signature}.get(name, name)
        rises = len(risks) > 1 and risks[-1] > risks[0] and p[name] < LEVEL
        if rises and p[name] < LEVEL / len(words.informed) and name not in barred:
            label = f" with {who}" if len(words.informed) > 1 else ""
            rising.append(f"from {percent(risks[0])} to {percent(risks[-1])}{label}")
        else:
            level.append(who)
            caveat = MANY_TESTS if rises else caveat
    if not rising:
        return f"The held-out risk groups do not clearly separate{caveat}."
    when = words.when(groups["horizon"].iloc[0])
    return paragraph(
        f"Across the held-out risk groups, the incidence by {when} rises {listed(rising)}.",
        level and f"The groups of {listed(level)} do not clearly separate{caveat}.",
    )


def _centres(words: RiskWording, spread: pd.DataFrame) -> str:
    """The range of small centres is mostly chance, so this gives what a new one can expect."""
    rows = spread[spread["centres"] > 1]
    last = rows["horizon"].max()
    found = [row for row in rows[rows["horizon"] == last].itertuples() if row.metric in ("auc", "oe_ratio")][::-1]
    if not found:
        return ""
    name = words.analysis.validate_by
    means = [f"{METRICS[row.metric]} is {stated(row)}" for row in found]
    ranges = [
        f"an {METRICS[row.metric]} of {figure(row.new_low, row.metric)} to {figure(row.new_high, row.metric)}"
        for row in found
        if pd.notna(row.new_low)
    ]
    return paragraph(
        f"With each {name} held out, at {words.when(last)}, the mean {listed(means)}.",
        ranges and f"A new {name} can expect {listed(ranges)}.",
    )
