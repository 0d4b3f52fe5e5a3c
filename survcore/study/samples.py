"""The `samples` section."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

from collections.abc import Iterator

from pydantic import Field

from survcore.study.section import Many, Pattern, Section, Text, repeats
from survcore.study.sources import TableSource
from survcore.study.wording import examples


class Factor(Section):
    """A categorical variable. Text columns are factors without being declared."""

    levels: Many[Text] = []
    """Every level, the reference first. Any other value is refused. By default, the values in sorted order."""
    ordered: bool = False
    """Whether the levels have an order, so that `include` can compare them with `<` and `>`."""
    merge: dict[Text, Many[Text]] = {}
    """New levels, each with the values that it stands for."""
    missing: Many[Text] = []
    """Values that mean missing in this variable, such as `GX`."""
    column: Text | None = None
    """The column to read, when the factor has a name of its own."""

    def conflicts(self) -> Iterator[str]:
        merged = [value for values in self.merge.values() for value in values]
        if twice := repeats([*(level for level in self.levels if level not in self.merge), *merged, *self.missing]):
            yield f"levels: {examples(twice)} must stand only once in levels, merge and missing."
        if absent := [level for level in self.merge if self.levels and level not in self.levels]:
            yield f"levels: add {examples(absent)}, which merge makes."


class JoinedTable(TableSource):
    """A further clinical table, whose columns are added to the samples."""

    id: Text
    """This table's ID column. Each ID stands once."""
    by: Text | None = None
    """The samples' column that holds these IDs. By default the column named as `id`, else the patient's ID."""
    prefix: str = ""
    """Put before this table's column names, to tell them from those of the other tables."""


class Choice(Section):
    """Which of a patient's samples to keep. Ties go to the sample whose ID sorts first."""

    lowest: Text | None = None
    """Keep the sample with the lowest number, date or factor level in this column."""
    highest: Text | None = None
    """Keep the sample with the highest."""


class Samples(TableSource):
    """The clinical table, with one row for each sample."""

    id: Text
    """The column of sample IDs. They are text: `007` is not `7`."""
    factors: dict[Text, Factor] = {}
    """Categorical variables by name."""
    join: Many[JoinedTable] = Field([], max_length=50)
    """Further clinical tables."""
    patient: Text | None = None
    """The column of patient IDs. By default a column with a usual name, such as `patient_id`, or the patient
    in a TCGA barcode."""
    patient_pattern: Pattern | None = None
    """A regular expression whose one group takes the patient's ID from the sample's."""
    one_per_patient: Choice | None = None
    """How to choose among a patient's samples. Without it, or a `cluster`, two samples of a patient are refused."""

    def tables(self) -> list[TableSource]:
        return [self, *self.join]

    def conflicts(self) -> Iterator[str]:
        if self.patient and self.patient_pattern:
            yield "patient: give either patient or patient_pattern."
        if self.one_per_patient and bool(self.one_per_patient.lowest) == bool(self.one_per_patient.highest):
            yield "one_per_patient: give either lowest or highest."
        for name, factor in self.factors.items():
            yield from (f"factors.{name}.{conflict}" for conflict in factor.conflicts())
