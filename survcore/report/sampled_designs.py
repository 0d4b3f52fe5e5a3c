"""What the page says of a case-cohort or matched sample."""

import pandas as pd

from survcore.report.formats import count, counted, listed, number, paragraph
from survcore.report.section import Block, PageTable, Results

_CASE_COHORT = {
    "cohort": "Cohort",
    "subcohort": "Subcohort",
    "cases": "Cases",
    "cases_analysed": "Cases analysed",
    "others_analysed": "Others analysed",
}


def _measures(results: Results) -> pd.DataFrame:
    """Strata x measures."""
    rows = results.table("design").query("measure != 'cause_of_cases'")
    return rows.pivot(index="stratum", columns="measure", values="value").loc[rows["stratum"].unique()]


def design_clause(results: Results) -> str:
    """To follow the number of samples."""
    design = results.analysis.design
    if design.case_cohort:
        return f" in a case-cohort sample of {count(_measures(results)['cohort'].sum())} people"
    return f" in {counted(_measures(results)['sets'].sum(), 'matched set')}" if design.matched else ""


def design_blocks(results: Results) -> list[Block]:
    design = results.analysis.design
    if not design.case_cohort:
        return [_matched(results)] if design.matched else []
    rows = [
        [str(stratum), *(count(own[name]) for name in _CASE_COHORT), number(own["weight"])]
        for stratum, own in _measures(results).iterrows()
    ]
    header = [design.case_cohort.strata or "Stratum", *_CASE_COHORT.values(), "Weight of the others"]
    note = "The subcohort includes its own cases. The first three counts are from before any exclusion."
    return [_case_cohort(results), PageTable("The case-cohort sample", header, rows, ["design"], note=note)]


def _case_cohort(results: Results) -> str:
    totals = _measures(results).sum()
    strata = results.analysis.design.case_cohort.strata
    causes = results.table("design").query("measure == 'cause_of_cases'")["stratum"].tolist()
    return paragraph(
        f"From a cohort of {count(totals['cohort'])}, a subcohort of {count(totals['subcohort'])} was drawn"
        + (f" within strata of {strata}." if strata else "."),
        f"Everyone with {listed(causes)} was taken as a case, and weighed 1." if causes else "No case was added.",
        "The subcohort's other members were weighted to stand for the rest of the cohort, also where more of them "
        "than of the cases lacked data.",
        "So incidence, risks and standard deviations describe the whole cohort, and counts describe the sample.",
    )


def _matched(results: Results) -> str:
    own = _measures(results).iloc[0]
    fewest = own["fewest_controls"]
    most = own["most_controls"]
    controls = counted(most, "control")
    if fewest < most:
        controls = f"{count(fewest)} to {controls}"
    return paragraph(
        f"Each of {counted(own['sets'], 'set')} had its earliest event as the case, and {controls}.",
        bool(own["controls_with_later_event"])
        and f"{counted(own['controls_with_later_event'], 'control')} had an event later, and stayed in that role.",
        bool(own["in_several_sets"])
        and f"Of the {count(own['people'])} people, {count(own['in_several_sets'])} stood in several sets, and count "
        "as a sample in each.",
    )


def design_methods(results: Results) -> str:
    design = results.analysis.design
    if not design.case_cohort:
        return _matched(results) if design.matched else ""
    source = "[@lin1993] [@borgan2000]" if design.case_cohort.strata else "[@lin1993]"
    return (
        f"{_case_cohort(results)} Standard errors were those of the case-cohort design {source}: the sandwich, less "
        "a term for the subcohort's fixed size."
    )
