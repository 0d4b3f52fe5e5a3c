"""What the sections of a study file share."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

LONGEST_NAME = 120
WITHHELD = "(withheld: it may name samples)"


def _listed(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


def stands_for(key: str) -> BeforeValidator:
    """A section may be written as just the value of this key."""

    def expand(value: Any) -> Any:
        return {key: value} if isinstance(value, str | Path) else value

    return BeforeValidator(expand)


def _safe_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name) or len(name) > LONGEST_NAME or name.lower() == "logs":
        raise ValueError(
            f"a name becomes a folder, so use up to {LONGEST_NAME} letters, digits, _ and -, and not 'logs'"
        )
    return name


def one_message(remedy: str) -> WrapValidator:
    """Pydantic would list a fault for each member of a union. A reason that one of ours gives is kept."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError as error:
            ours = (fault["ctx"]["error"] for fault in error.errors() if fault["type"] == "value_error")
            raise ValueError(next(ours, remedy)) from None

    return WrapValidator(validate)


def _one_group(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except (re.error, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    if groups != 1:
        raise ValueError("put one pair of parentheses around the ID, as in '^(TCGA-..-....)'")
    return pattern


T = TypeVar("T")
Many = Annotated[list[T], BeforeValidator(_listed)]  # one value stands for a list of one
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[str, AfterValidator(_safe_name)]
Named = Annotated[dict[Name, T], BeforeValidator(lambda value: {} if value is None else value)]
Pattern = Annotated[str, StringConstraints(max_length=200), AfterValidator(_one_group)]


class StudySection(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
    published_keys: ClassVar[frozenset[str]] = frozenset()  # a kind's own additions to `sharing.PUBLISHED_KEYS`

    @model_validator(mode="before")
    @classmethod
    def _nothing_is_withheld(cls, given: Any) -> Any:
        """A bundle's study file must never run as if a withheld setting had not been there."""
        keys = [str(key) for key in given if given[key] == WITHHELD] if isinstance(given, dict) else []
        if keys:
            raise ValueError(f"a bundle withheld {', '.join(keys)}. Add the file of filters that came with the inputs")
        return given

    def conflicts(self) -> Iterator[str]:
        """The ways in which this section's keys contradict each other, each starting with a key."""
        return iter(())


def repeats(values: Iterable[Hashable]) -> list[Any]:
    return [value for value, count in Counter(values).items() if count > 1]
