"""The `endpoints` section."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from survcore.study.expression import columns_of
from survcore.study.parser import Expression, parse
from survcore.study.records import CodeList, CodeSearch
from survcore.study.section import Many, StudySection, Text, one_message, repeats
from survcore.study.sources import TableSource, as_file
from survcore.study.wording import examples, spelling, suggestion

MIN_CASES = 20
DAYS_IN = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
Unit = Literal["hours", "days", "weeks", "months", "years"]
Status = Annotated[str | None, AfterValidator(lambda value: (value or "").strip() or None)]  # None is the empty cell
Codes = Many[Many[Status]]  # each code has a value for every status column


def days_in(unit: str) -> float | None:
    return DAYS_IN.get(unit.lower().removesuffix("s") + "s")


class CauseColumns(StudySection):
    """One cause's own time and indicator, or its codes in records."""

    time: Text | None = None
    """The column with the time of the event or, without one, of the last assessment."""
    status: Text | None = None
    """The indicator column. Without it, the event happened wherever `time` is filled in."""
    event: Many[Status] = []
    """The values of `status` that mean the event happened."""
    censored: Many[Status] = []
    """The values that mean it did not."""
    records: Many[Text] = []
    """Instead of `time`, the records to search. The event is the earliest match in any."""
    codes: Annotated[CodeList | dict[Text, CodeList], one_message("give a list, or one for each source")] = []
    """Codes, or ranges such as `I60-I64`. For sources that are coded differently, a list under the name of each."""

    @property
    def codes_by_source(self) -> dict[str, list[str]]:
        return self.codes if isinstance(self.codes, dict) else dict.fromkeys(self.records, self.codes)

    def conflicts(self, *, listed: bool = False) -> Iterator[str]:
        """A cause that is `listed` gets its codes from `for_each`."""
        if bool(self.time) == bool(self.records or self.codes) or (self.status and not self.time):
            yield "time: give either time, or records and codes."
        elif not (self.time or listed) and not (self.codes_by_source and all(self.codes_by_source.values())):
            yield "codes: give both records and the codes to find in them."
        elif self.records and set(self.codes_by_source) != set(self.records):
            yield f"codes: give a list for each of {examples(self.records)}, and for no other."
        if bool(self.status) != bool(self.event) or (self.censored and not self.status):
            yield "status: give status with its event and censored values, or none of the three."
        both = {spelling(v or "") for v in self.event} & {spelling(v or "") for v in self.censored}
        if both:
            yield f"event: {examples(sorted(both))} cannot also mean censored."


class Endpoint(StudySection):
    """When follow-up ended, and why. Give `time`, `status` and `causes`, or give `first_of`."""

    time: Many[Text] = []
    """The column with the time of the event or censoring. Of several, the first that is filled in.
    With `first_of`, the end of follow-up."""
    status: Many[Text] = []
    """The status column, or several whose combinations are then the status values."""
    censored: Codes = []
    """The status values that mean no event. `""` is the empty cell, and `I*` any value that starts so."""
    causes: dict[Text, Codes] = {}
    """Each cause with its status values. A single cause is ordinary survival."""
    unknown: Codes = []
    """Status values that mean the outcome is not known. Those samples are left out."""
    first_of: dict[Text, CauseColumns] = {}
    """Causes that each have their own columns. The first event is the outcome."""
    tie_order: Many[Text] = []
    """The causes of `first_of`, with the winner of a tie first. Needed only if there are ties."""
    after_gap: Literal["count", "censor"] | None = None
    """What to do with an event of `first_of` that comes after `time`, or after another cause's last assessment:
    `count` it if that was a last visit, or `censor` there if it was the end of linkage.
    Unless this is set, an event after `time` is refused."""
    for_each: Annotated[TableSource | None, BeforeValidator(as_file)] = None
    """A table of [many endpoints](scans.md#an-atlas-of-many-diseases), with the columns `name` and `codes`. Each row
    gives the codes of the cause in `first_of` that has only `records`."""
    min_cases: int = Field(MIN_CASES, ge=1)
    """With `for_each`, an endpoint with fewer cases is listed, and not fitted."""
    after: Text | None = None
    """A cause of `first_of`. Those who had it first are at risk of the others
    [from then on](course.md#after-an-event)."""
    clock: Literal["origin", "reset"] = "origin"
    """With `after`: keep the origin, with delayed entry, or count time from that event."""
    interval_start: Text | None = None
    """The column of starts, if a sample has [a row for each interval](course.md#start-stop-rows) (start, `time`]."""
    entry: Text | None = None
    """The column of delayed entry. A sample is at risk on (entry, time]."""
    entry_age: Text | None = None
    """A column of ages, in `unit`, at the recorded time zero. Age then becomes the time scale, with entry there."""
    start: float | None = None
    """Condition on being event-free at this time: an age, a landmark or a wash-out. The clock is not reset."""
    end: float | None = None
    """Censor everyone who is still followed at this time."""
    censor_at: Many[Text] = []
    """Onsets at which to censor. An event on that day still counts."""
    origin_date: Text | None = None
    """The column with each sample's date of time zero. All the time columns are then dates."""
    end_date: date | None = None
    """Censor everyone who is still followed on this date. Needs `origin_date`."""
    exclude_prevalent: bool = False
    """Leave out samples whose event came at or before entry, or time zero."""
    include: Expression | None = None
    """Who is at risk of this endpoint, such as `sex == 'Male'`."""
    recorded_in: Unit | None = None
    """The unit of the time columns, to convert them to `unit`. A year is 365.25 days, a month a twelfth of it."""
    unit: Text = "time units"
    """The unit of `start`, `end`, `horizons` and all results."""
    origin: Text = "the time origin"
    """What time zero is, in words, for the report."""
    horizons: Many[float] = []
    """The times at which risks are reported and checked."""
    time_axis: Many[float] = Field([], max_length=30)
    """The times at which curves show their numbers at risk. The last ends the axis. By default they are round times,
    up to the horizons and while a tenth are still at risk."""
    landmarks: Many[float] = Field([], max_length=5)
    """Where the curves begin when `group_by` is an onset. By default at its median time."""

    @model_validator(mode="before")
    @classmethod
    def _a_reset_clock_starts_at_its_event(cls, given: Any) -> Any:
        resets = isinstance(given, dict) and given.get("clock") == "reset" and isinstance(given.get("after"), str)
        return given | {"origin": given["after"]} if resets else given

    @property
    def cause_names(self) -> list[str]:
        return [cause for cause in self.causes or self.first_of if cause != self.after]

    @property
    def enters_late(self) -> bool:
        return bool(self.entry or self.entry_age or (self.after and self.clock == "origin"))

    def has_last_visit(self, causes: Iterable[str]) -> bool:
        """Whether it says how long those without any of these causes of `first_of` were followed."""
        return bool(self.time) or any(self.first_of[cause].status for cause in causes)

    @property
    def _without_codes(self) -> list[str]:
        return [cause for cause, columns in self.first_of.items() if columns.records and not columns.codes]

    @property
    def listed_cause(self) -> str | None:
        """The cause whose codes `for_each` lists. Until it is given some, nobody has it."""
        return next(iter(self._without_codes), None) if self.for_each else None

    @property
    def shared_causes(self) -> list[str]:
        """All but the listed one."""
        return [cause for cause in self.cause_names if cause != self.listed_cause]

    def with_codes(self, codes: dict[str, list[str]], include: str | None) -> Self:
        """The endpoint of one row of `for_each`."""
        first_of = self.first_of | {str(self.listed_cause): CauseColumns(records=list(codes), codes=codes)}
        include = f"({self.include}) and ({include})" if self.include and include else self.include or include
        return self.model_copy(update={"first_of": first_of, "include": include, "for_each": None})

    @property
    def searches(self) -> dict[str, CodeSearch]:
        """The causes that are found in records."""
        return {
            cause: CodeSearch(
                tuple((source, tuple(codes)) for source, codes in sorted(columns.codes_by_source.items())),
                dated=bool(self.origin_date),
            )
            for cause, columns in self.first_of.items()
            if not columns.time
        }

    @property
    def record_sources(self) -> list[str]:
        return sorted({source for search in self.searches.values() for source, _ in search.codes})

    def time_of(self, cause: str) -> str:
        """The column with a cause's time. One that is found in records gets a column of this name."""
        return self.first_of[cause].time or f"first record of {cause}"

    @property
    def time_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.time, *map(self.time_of, self.first_of)]))

    @property
    def own_columns(self) -> list[str]:
        """Those of the times and the status."""
        beginnings = [self.entry, self.entry_age, self.origin_date, self.interval_start]
        return [*self.time_columns, *self.status_columns, *filter(None, beginnings)]

    @property
    def columns(self) -> list[str]:
        return [*self.own_columns, *(columns_of(parse(self.include)) if self.include else ())]

    @property
    def status_columns(self) -> list[str]:
        return self.status or [columns.status for columns in self.first_of.values() if columns.status]

    @property
    def outcome_columns(self) -> list[str]:
        """Those that say what happened, or when. With `first_of`, `time` may be a date that was fixed beforehand."""
        if not self.first_of:
            return [*self.time, *self.status]
        causes = self.cause_names  # the event that follow-up begins with is known by then
        return [*map(self.time_of, causes), *filter(None, (self.first_of[cause].status for cause in causes))]

    def conflicts(self) -> Iterator[str]:
        yield from self._first_of_conflicts() if self.first_of else self._status_conflicts()
        if self.for_each and len(self._without_codes) != 1:
            yield "for_each: exactly one cause of first_of must have records and no codes, which the table then gives."
        if self.min_cases != MIN_CASES and not self.for_each:
            yield "min_cases: applies only with for_each."
        if "censored" in self.cause_names:
            yield "causes: 'censored' cannot name a cause. List its values under the endpoint's own key censored."
        if (self.origin_date or self.recorded_in) and not days_in(self.unit):
            yield f"unit: times cannot be converted to {self.unit!r}. Choose from {examples(DAYS_IN)}."
        if self.origin_date and self.recorded_in:
            yield "recorded_in: with origin_date the times are dates, which have no unit. Remove one of the two."
        if self.end_date and not self.origin_date:
            yield "end_date: needs origin_date. For a time, use end."
        if self.entry and self.entry_age:
            yield "entry_age: it sets the entry, so remove either it or entry."
        yield from self._course_conflicts()
        begins = self.start or 0
        if self.end is not None and self.end <= begins:
            yield f"end: {self.end:g} must be after {begins:g}, where follow-up starts."
        for horizon in self.horizons:
            if horizon <= begins:
                yield f"horizons: {horizon:g} must be after {begins:g}, where follow-up starts."
        if self.time_axis and max(self.time_axis) <= begins:
            yield f"time_axis: must reach past {begins:g}, where follow-up starts."
        twice = repeats(self.horizons)
        if twice:
            yield f"horizons: {twice[0]:g} stands twice."

    def _course_conflicts(self) -> Iterator[str]:
        if self.clock == "reset" and not self.after:
            yield "clock: needs `after`, the event to count time from."
        if self.after and not self.first_of:
            yield "after: needs `first_of`, which gives each event its own time."
        elif self.after and self.after not in self.first_of:
            yield f"after: {self.after!r} is not a cause of first_of. {suggestion(self.after, self.first_of)}"
        elif self.after and not self.cause_names:
            yield f"after: first_of has no other cause that could follow {self.after}."
        elif self.after and not self.has_last_visit(self.cause_names):
            yield f"time: name the column with the end of follow-up, for those with no event after {self.after}."
        if self.after and self.for_each:
            yield "after: does not apply with for_each. Define one endpoint."
        if self.interval_start and self.first_of:
            yield "interval_start: needs `time`, `status` and `causes`, which say how each row ends."
        if self.interval_start and self.entry:
            yield "entry: with interval_start, a sample enters at the start of its first row. Remove it."
        early = [time for time in self.landmarks if time < (self.start or 0)]
        if early:
            yield f"landmarks: {early[0]:g} is before {self.start or 0:g}, where follow-up starts."

    def _status_conflicts(self) -> Iterator[str]:
        for key in ("time", "status", "causes"):
            if not getattr(self, key):
                yield f"{key}: is missing. An endpoint needs time, status and causes, or else first_of."
        if self.tie_order or self.after_gap == "censor":  # manifests hold `count` for every endpoint
            yield f"{'tie_order' if self.tie_order else 'after_gap'}: applies only with first_of."
        for cause, values in self.causes.items():
            if not values:
                yield f"causes.{cause}: list the status values that mean this cause."
        codes = [*self.censored, *self.unknown, *(code for values in self.causes.values() for code in values)]
        wrong = [code for code in codes if len(code) != len(self.status)]
        if self.status and wrong:
            yield (
                f"status: with {len(self.status)} column(s), each status value is a list with an item for each, "
                f"as in censored: [[{', '.join('0' * len(self.status))}]]; found {wrong[0]}."
            )
        for code in repeats(tuple(value and spelling(value) for value in code) for code in codes):
            yield f"causes: the status value {examples(code)} is declared twice. Case and spaces do not count."

    def _first_of_conflicts(self) -> Iterator[str]:
        for key in ("status", "causes", "censored", "unknown"):
            if getattr(self, key):
                yield f"{key}: with first_of, each cause has its own columns and values. Remove it."
        for cause, columns in self.first_of.items():
            conflicts = columns.conflicts(listed=bool(self.for_each and columns.records))
            yield from (f"first_of.{cause}.{conflict}" for conflict in conflicts)
        if not self.has_last_visit(self.first_of):
            yield "time: name the column with the end of follow-up, for the samples without an event."
        if self.tie_order and sorted(self.tie_order) != sorted(self.first_of):
            yield f"tie_order: list each of {examples(self.first_of, 20)} once."
