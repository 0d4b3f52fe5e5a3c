"""The `paper` section."""

from importlib.util import find_spec

from pydantic import Field

from survcore.errors import InputError
from survcore.study.section import StudySection


class Paper(StudySection):
    """The [files for a paper](report.md#files-for-a-paper)."""

    column_mm: float = Field(default=89, ge=80, le=130)
    """The width of a figure that takes one column."""
    page_mm: float = Field(default=183, ge=160, le=220)
    """The width of one that needs the whole page."""
    png: bool = False
    """Also write each figure as PNG, at 300 dots per inch."""
    p_values: bool = False
    """Write the test's p on the curves that compare a model's groups, or risk groups."""
    word: bool = False
    """Write `manuscript.docx`, with Table 1, the estimates and the methods. It needs the extra `word`."""

    def refuse_lacking_software(self) -> None:
        if self.word and not find_spec("docx"):
            raise InputError("paper.word: needs python-docx. Install it: pip install 'survcore[word]'")
