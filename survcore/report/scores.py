"""What the report says of derived assays."""

from survcore.report.formats import count, paragraph, percent
from survcore.report.section import PageTable, Results
from survcore.report.truncation import cut_note
from survcore.study.assays import DerivedAssay

MOST_ROWS = 15
_OF_SETS = {
    "mean_z": "the mean of the z-scores of a set's observed members in {}",
    "sum": "the sum of a set's members in {}",
    "any": "whether any of a set's members in {} was not zero",
}


def score_methods(name: str, assay: DerivedAssay) -> str:
    what = _OF_SETS[assay.combination] if assay.sets else "a sum of the values of {}, with given weights"
    return paragraph(
        f"Each feature of {name} was {what.format(assay.origin)}.",
        assay.combination == "sum" and "A member's missing value counted as its mean.",
        f"A score needed {100 * assay.least_coverage:g}% of its members' absolute weight in the assay. A sample was "
        "scored if it had that share of the measured members' weight.",
        assay.transform == "rank_normal" and "The scores were replaced by the normal scores of their ranks.",
        assay.winsorise and f"They were winsorised at {100 * assay.winsorise:g}% in each tail.",
        assay.impute != "none" and f"A missing score was imputed by the {assay.impute}.",
    )


def coverage_block(results: Results) -> PageTable:
    table = results.table("coverage").sort_values("coverage", kind="stable")
    rows = [
        [
            f"{row.assay}:{row.score}",
            *map(count, (row.listed, row.matched, row.used)),
            percent(row.coverage),
            count(row.n),
        ]
        for row in table[:MOST_ROWS].itertuples()
    ]
    header = ["Score", "Members", "Found", "Pass the filters", "Share of the weight", "Samples scored"]
    return PageTable(
        "Coverage of the scores, lowest first", header, rows, ["coverage"], note=cut_note(table, MOST_ROWS)
    )
