"""The `paper` section."""

from collections.abc import Iterator
from importlib.util import find_spec

from pydantic import Field

from survcore.study.section import Section

WORD_EXTRA = "pip install 'survcore[word]'"


class Paper(Section):
    """The [files for a paper](report.md#files-for-a-paper)."""

    column_mm: float = Field(default=89, ge=80, le=130)
    """The width of a figure that takes one column."""
    page_mm: float = Field(default=183, ge=160, le=220)
    """The width of one that needs the whole page."""
    png: bool = False
    """Also write each figure as PNG, at 300 dots per inch."""
    p_values: bool = False
    """Write the test's p on the curves that compare groups."""
    word: bool = False
    """Write `manuscript.docx`, with Table 1, the estimates and the methods. It needs the extra `word`."""

    def lacking_software(self) -> Iterator[str]:
        if self.word and not find_spec("docx"):
            yield f"paper.word: needs python-docx. Install it: {WORD_EXTRA}"
