"""The `samples` section."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

from collections.abc import Container, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated

from pydantic import Field

from survcore.study.expression import columns_of, learns
from survcore.study.parser import Expression, parse
from survcore.study.section import Many, Pattern, StudySection, Text, repeats, stands_for
from survcore.study.sources import ColumnRule, Summary, TableSource
from survcore.study.wording import examples, spelling


class Factor(StudySection):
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
        twice = repeats([*(level for level in self.levels if level not in self.merge), *merged, *self.missing])
        if twice:
            yield f"levels: {examples(twice)} must stand only once in levels, merge and missing."
        absent = [level for level in self.merge if self.levels and level not in self.levels]
        if absent:
            yield f"levels: add {examples(absent)}, which merge makes."


class JoinedTable(TableSource):
    """A further clinical table, whose columns are added to the samples."""

    id: Text
    """This table's ID column."""
    by: Text | None = None
    """The samples' column that holds these IDs. By default the column named as `id`, else the patient's ID."""
    prefix: str = ""
    """Put before this table's column names, to tell them from those of the other tables."""
    summarise: dict[Text, Summary] = {}
    """Columns that differ between the rows of one ID, each with the way to combine them."""


class Withdrawn(TableSource):
    """The IDs of people who withdrew, one a line."""

    id: Text | None = None
    """The column of IDs, if the file is a table. By default named as that of `samples`."""
    by: Text | None = None
    """The samples' column that holds these IDs. By default those of both samples and patients."""


class Choice(StudySection):
    """Which of a patient's samples to keep. Ties go to the sample whose ID sorts first."""

    lowest: Text | None = None
    """Keep the sample with the lowest number, date or factor level in this column."""
    highest: Text | None = None
    """Keep the sample with the highest."""


class Samples(TableSource):
    """The clinical table. Rows with one ID are merged."""

    id: Text
    """The column of sample IDs. They are text: `007` is not `7`."""
    summarise: dict[Text, Summary] = {}
    """Columns that differ between the rows of one ID, each with the way to combine them."""
    withdrawn: Annotated[Withdrawn, stands_for("path")] | None = None
    """A file with the IDs of people who withdrew, one a line. They are only counted."""
    derive: dict[Text, Expression] = Field({}, max_length=1000)
    """New variables, each with its [expression](#expressions). One may use another."""
    onsets: dict[Text, Text] = Field({}, max_length=100)
    """[Treatments or events during follow-up](course.md#onsets), each with its column of times, recorded like the
    endpoint's `time`. The variable is 0 up to that time and 1 strictly after. An empty cell means never."""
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
        return [self, *self.join, *filter(None, [self.withdrawn])]

    def column_rules(self) -> dict[str, ColumnRule]:
        """Those of every clinical table, by the names that the samples' columns have."""
        return self.columns | {table.prefix + name: rule for table in self.join for name, rule in table.columns.items()}

    def factor(self, name: str) -> Factor | None:
        return self.factors.get(_key_meant(name, self.factors) or "")

    def derived(self, name: str) -> str | None:
        """The derived variable of this name, as `derive` spells it."""
        return _key_meant(name, self.derive)

    def onset(self, name: str) -> str | None:
        """The column with the times of the onset of this name."""
        return self.onsets.get(_key_meant(name, self.onsets) or "")

    def column_of(self, variable: str) -> str:
        factor = self.factor(variable)
        return (factor and factor.column) or variable

    def derived_behind(self, variables: Iterable[str], known: Container[str] = ()) -> list[str]:
        """The derived variables that these need, each after those that it uses. The `known` are not followed."""

        def derived_among(names: Iterable[str]) -> list[str]:
            return [name for name in map(self.derived, names) if name and name not in known]

        uses: dict[str, list[str]] = {}
        waiting = derived_among(name for variable in variables for name in (variable, self.column_of(variable)))
        while waiting:
            name = waiting.pop(0)
            if name not in uses:
                uses[name] = derived_among(map(self.column_of, columns_of(parse(self.derive[name]))))
                waiting += uses[name]
        return list(TopologicalSorter(uses).static_order())

    def variables_behind(self, variables: Iterable[str]) -> list[str]:
        """These variables, and all that they are derived from."""
        variables = list(variables)
        used = (name for derived in self.derived_behind(variables) for name in columns_of(parse(self.derive[derived])))
        return list(dict.fromkeys([*variables, *used]))

    def learning(self, variables: Iterable[str]) -> list[str]:
        """The derived variables behind these that take a summary, such as a median, from the data."""
        return [name for name in self.derived_behind(variables) if learns(parse(self.derive[name]))]

    def conflicts(self) -> Iterator[str]:
        if self.patient and self.patient_pattern:
            yield "patient: give either patient or patient_pattern."
        if self.one_per_patient and bool(self.one_per_patient.lowest) == bool(self.one_per_patient.highest):
            yield "one_per_patient: give either lowest or highest."
        for name, factor in self.factors.items():
            yield from (f"factors.{name}.{conflict}" for conflict in factor.conflicts())
        for name in self.onsets:
            if self.derived(name) or self.factor(name):
                yield f"onsets.{name}: a factor or a derived variable has that name. Choose another."
        twice = repeats(map(spelling, self.derive))
        if twice:
            yield f"derive: {examples(twice)} stands twice, ignoring case."
        try:
            self.derived_behind(self.derive)
        except CycleError as error:
            yield f"derive.{error.args[1][0]}: is derived from itself. A new variable needs a new name."


def _key_meant(name: str, keys: Mapping[str, object]) -> str | None:
    """The key that is this name, exactly or in another spelling."""
    if name in keys:
        return name
    return next((key for key in keys if spelling(key) == spelling(name)), None)
