"""Finding the header among a file's first rows, below any title or comments."""

from collections.abc import Sequence
from itertools import pairwise

from survcore.readers.cells import MISSING_QUANTITY, is_number

JUDGED_COLUMNS = 100


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The position of the header among rows of trimmed cells, none of them empty."""
    body = [position for position, row in enumerate(rows) if not row[0].startswith("#")] or list(range(len(rows)))
    filled = [{column for column, cell in enumerate(row) if cell} for row in rows]
    used = set().union(*(filled[position] for position in body[len(body) // 2 :]))

    def names(position: int) -> int:
        """How many columns the row could name. That of row names may go without."""
        unnamed_corner = min(used) not in filled[position] and used - filled[position] == {min(used)}
        return len(filled[position]) + unnamed_corner

    header = next((position for position in body if names(position) > len(used) / 2), body[0])
    numbers_follow = any(_has_number(rows[position]) for position in body[len(body) // 2 :])
    for above, below in pairwise(body[body.index(header) :]):
        # Export details or group names: a fuller row of words follows, and the numbers start after it.
        if not (numbers_follow and names(above) < names(below) and _only_words(rows[below])):
            break
        header = below
    return header - 1 if _is_commented_header(rows[:header], rows[header], names(header)) else header


def _has_number(row: Sequence[str]) -> bool:
    return any(map(is_number, row))


def _only_words(row: Sequence[str]) -> bool:
    return not _has_number(row) and not any(cell and cell.lower() in MISSING_QUANTITY for cell in row)


def _is_commented_header(above: Sequence[Sequence[str]], row: Sequence[str], width: int) -> bool:
    """Whether the last row above is a header such as `#IID`, rather than prose or cBioPortal's four descriptions."""
    full = [other for other in above if other[0].startswith("#") and len(other) == len(row) and all(other[:width])]
    if len(full) != 1 or full[0] is not above[-1] or width < 2:
        return False
    comment = full[0]
    if _has_number(row):
        return True
    return not _has_number(comment) and not comment[0].startswith("# ")
