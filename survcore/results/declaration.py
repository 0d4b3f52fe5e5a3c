"""What a table holds. Its one declaration checks it, documents it, and says whether it may be shared."""

import warnings
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_COLUMNS = frozenset({"sample", "id"})  # a table with a row for each sample names it in one of these

# What a table's rows are, where `disclosure` must do more than round counts and blank estimates from a few.
Masking = Literal[
    "rows",  # each stands alone
    "withheld",  # no masking would make it safe
    "flow",  # steps that each leave some out
    "design",  # counts and weights in one column
    "curves",  # a height at each time
    "shapes",  # a ratio at each value of a variable
    "at_risk",  # a count at each time
    "hits",  # chosen for their ratios
    "leading",  # all the rows of the features that were chosen for their ratios
    "sensitivity",  # refits of those, each with a `detail`
    "medians",  # empty where they are not reached
    "splits",  # counts that add up to a known total
    "metrics",  # scores of a model
]


@dataclass(frozen=True)
class ResultTable:
    """Lists of columns are separated by spaces. A table that is no result, such as a shard, needs only its name."""

    name: str  # with an ending, such as model.json, it is a file of text
    holds: str = ""  # for the manual
    columns: str = ""  # those that it always has
    keys: str = ""  # those that together name a row
    optional: str = ""  # those that only some settings give; * stands for any letters
    annotated: bool = False  # the assay's annotations follow
    decided_by: str = ""  # the column by which `diff` tells whether a row is significant
    shared: bool = False  # it may go into the workbook and a default bundle
    masking: Masking = "rows"  # how it is shared under `disclosure`

    def __post_init__(self) -> None:
        if self.shared and not SAMPLE_COLUMNS.isdisjoint(f"{self.columns} {self.optional}".split()):
            raise ValueError(f"The table {self.name} names samples, so it cannot be shared.")

    @property
    def is_text(self) -> bool:
        return "." in self.name

    def check(self, frame: "pd.DataFrame | str") -> None:
        """A column that nobody declared could be private, so it stops the job. A repeated key only goes in its log."""
        if isinstance(frame, str) or not self.columns or frame.empty:
            return
        required = self.columns.split()
        lacking = [column for column in required if column not in frame]
        if lacking:
            raise ValueError(f"The table {self.name} lacks the columns {lacking}.")
        allowed = [*self.optional.split(), *(["symbol"] if "feature" in required else [])]
        extra = [column for column in frame if column not in required and not self.annotated]
        undeclared = [column for column in extra if not any(fnmatchcase(column, each) for each in allowed)]
        if undeclared:
            raise ValueError(f"The table {self.name} has the undeclared columns {undeclared}.")
        if self.keys and frame.duplicated(self.keys.split()).any():
            warnings.warn(f"Rows of the table {self.name} have the same {self.keys}.", stacklevel=2)
