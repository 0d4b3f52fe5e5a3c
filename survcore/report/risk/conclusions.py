"""The sentence that ends each part on performance. Like the findings, it is of the first of `models`."""

from typing import Any

import pandas as pd

from survcore.report.formats import capital, paragraph
from survcore.report.risk.findings import MANY_TESTS, gains_finding, groups_finding, stated, unproven
from survcore.report.risk.wording import RiskWording
from survcore.report.section import Note, Results
from survcore.study.risk import CLINICAL, CROSS_VALIDATED, WITH_SIGNATURE

FLAG = "Conclusion"


def conclusions(results: Results, words: RiskWording) -> dict[str, Note]:
    """For performance, calibration, centres and groups."""
    analysis = words.analysis

    def rows(name: str) -> pd.DataFrame:
        return results.table(name)[results.table(name)["model"] == analysis.models[0]]

    main = WITH_SIGNATURE if analysis.signature else CLINICAL
    performance = rows("performance").dropna(subset="ci_low")
    gains = rows("comparison").dropna(subset="ci_low")
    who = words.reference if analysis.compare else "the model"
    who = "the model with the signature" if analysis.signature else who
    ranking = []
    agreement = []
    for cohort in words.unseen:
        own = performance[(performance["cohort"] == cohort) & (performance["predictors"] == main)]
        last = {row.metric: row for row in own[own["horizon"] == own["horizon"].max()].itertuples()}
        if not last:
            continue
        where = "in cross-validation" if cohort == CROSS_VALIDATED else f"in the external cohort {cohort}"
        where = capital(f"{where}, at {words.when(own['horizon'].max())},")
        own_gains = gains[(gains["cohort"] == cohort) & (gains["metric"] == "auc")]
        ranking.append(_ranking(f"{where} {who}", last.get("auc"), barred=main in unproven(words, gains, cohort)))
        ranking.append(gains_finding(words, own_gains, "the AUC"))
        agreement.append(
            _agreement(f"{where} the risks from {who}", last.get("oe_ratio"), last.get("calibration_slope"))
        )
    texts = {"performance": paragraph(*ranking), "calibration": paragraph(*agreement)}
    if analysis.validate_by:
        spread = rows("centre_spread").query("predictors == @main and centres > 1 and metric == 'auc'")
        mean = next(spread.dropna(subset="ci_low").sort_values("horizon", ascending=False).itertuples(), None)
        lead = mean and f"On average, in a {analysis.validate_by} that it has not seen, at {words.when(mean.horizon)},"
        texts["centres"] = _ranking(f"{lead} {who}", mean, barred=main in unproven(words, gains, CROSS_VALIDATED))
    if analysis.risk_groups:
        texts["groups"] = groups_finding(words, rows("risk_groups"), rows("risk_group_tests"), gains)
    return {part: Note(text or "Too little could be judged for a conclusion.", FLAG) for part, text in texts.items()}


def _ranking(subject: str, auc: Any, *, barred: bool) -> str:
    if auc is None:
        return ""
    verdict = "not clearly better than chance"
    if auc.ci_low > 0.5:
        verdict = verdict + MANY_TESTS if barred else "better than chance"
    elif auc.ci_high < 0.5:
        verdict = "worse than chance"
    return f"{subject} ranks risks {verdict}: the AUC is {stated(auc)}."


def _agreement(subject: str, ratio: Any, slope: Any) -> str:
    def verdict(row: Any, above: str, below: str) -> str:
        if row.ci_low > 1:
            return above
        return below if row.ci_high < 1 else ""

    if ratio is None or slope is None:
        return ""
    faults = [verdict(ratio, "too low on average", "too high on average"), verdict(slope, "too alike", "too extreme")]
    found = " and ".join(filter(None, faults)) or "not clearly off, within these intervals"
    return f"{subject} are {found}: O/E is {stated(ratio)}, and the slope {stated(slope)}."
