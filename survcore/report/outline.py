"""How the page is divided. The planner reads this, so it imports nothing heavy."""

from survcore.analyses import KINDS
from survcore.study.schema import Study

IN_FULL = 2  # of a grid's analyses
# Shared among a study's searchable tables: every fit of 20,000 genes, in about 5 MB.
MOST_ROWS = 60_000
FEWEST_ROWS = 300
# Likewise, for the rows and the curves of features that are not significant. The page then stays under 15 MB.
MOST_BYTES = 11_000_000
ROW_BYTES = 85


def subjects(study: Study) -> dict[str, list[str]]:
    """What is drawn on its own, with the analyses that it covers: each grid, and each analysis outside a grid."""
    in_grids = {cell for cells in study.grids.values() for cell in cells}
    alone = {name: [name] for name in study.analyses if name not in in_grids}
    return {name: list(cells) for name, cells in study.grids.items()} | alone


def searchable_rows(study: Study) -> int:
    """The room in each searchable table."""
    kinds = {kind for kind in KINDS if "associations" in KINDS[kind].results}
    tables = sum(study.analyses[name].kind in kinds for names in subjects(study).values() for name in names[:IN_FULL])
    return max(MOST_ROWS // max(tables, 1), FEWEST_ROWS)


def curve_bytes(study: Study, rows: int) -> float:
    """The room that a searchable table of so many rows leaves."""
    return MOST_BYTES * searchable_rows(study) / MOST_ROWS - ROW_BYTES * rows
