"""The tables behind the checks that need no fit."""

from survcore.report.formats import number, p_value, paragraph, ratio
from survcore.report.section import Block, Fold, PageTable, Results
from survcore.report.truncation import cut_note

MOST_ROWS = 200


def censoring_tests(results: Results) -> list[Block]:
    rows = [
        [
            *(str(row.variable), str(row.process), "yes" if row.depends else "no"),
            *(ratio(row.rate_ratio), number(row.statistic), number(row.df), p_value(row.p)),
        ]
        for row in results.table("censoring").head(MOST_ROWS).itertuples()
    ]
    header = ["Variable", "Process", "Depends", "Highest over lowest rate", "χ²", "df", "p"]
    note = paragraph(
        "Dependence needs a p under 0.01 after Bonferroni's correction for the number of tests. A number is "
        "tested by its quartiles and by its trend, and has twice the smaller p.",
        cut_note(results.table("censoring"), MOST_ROWS),
    )
    table = PageTable("", header, rows, ["censoring"], labels=3, note=note)
    return [Fold("Tests of whether censoring depends on a covariate", [table])] if rows else []
