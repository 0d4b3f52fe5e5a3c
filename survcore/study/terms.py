"""The keys of an analysis that fits one model of named terms."""
# ruff: noqa: RUF012  (pydantic copies these defaults)

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from survcore.study.analyses import Analysis, Splines
from survcore.study.section import Many, Text, one_message, repeats
from survcore.study.wording import examples, suggestion


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_pairs(value: Any) -> Any:
    """One pair may stand alone, and a pair may be written a*b."""
    if value is None:
        return []
    items = value if isinstance(value, list) else [value]
    if items and all(isinstance(item, str) and "*" not in item for item in items):
        return [items]
    return [item.split("*") if isinstance(item, str) else item for item in items]


Per = Annotated[
    Literal["sd", "unit"] | Annotated[float, Field(gt=0)],
    BeforeValidator(_lower),
    one_message("give sd, unit or a positive number"),
]
Pair = Annotated[list[Text], Field(min_length=2, max_length=2), one_message("give two terms, as in [grade, age]")]


class Terms(Analysis):
    """One model of named terms."""

    covariates_key: ClassVar[str] = "terms"

    terms: Many[Text] = Field([], max_length=500)
    """Columns of `samples`, or features such as `rna:GATA3`. Except for a risk, also onsets and markers."""
    per: dict[Text, Per] = {}
    """Numeric terms, each with the step that its ratio is for: a number of units, `sd` or `unit`.
    The default is one unit, and for a feature or marker its source's `per`."""
    reference: dict[Text, Text] = {}
    """Factors, each with the level that the others are compared with. The default is the first."""
    splines: Splines = {}
    """Numeric terms to fit as restricted cubic splines, each with its number of knots or their places.
    A list of terms gives each four knots."""
    interactions: Annotated[list[Pair], BeforeValidator(_as_pairs, list[list[str]])] = Field([], max_length=100)
    """Pairs of terms."""
    min_events: int = Field(5, ge=1)
    """A cause with fewer events gets no coefficients, and enters risks through its covariate-free hazard."""

    @property
    def covariates(self) -> list[str]:
        return self.terms

    def profile_conflicts(self, profiles: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
        needed = [*self.terms, *self.strata]
        for name, profile in profiles.items():
            strays = [key for key in profile if key not in needed]
            for key in strays:
                yield f"profiles.{name}: {key!r} is neither a term nor in strata. {suggestion(key, needed)}"
            absent = [key for key in needed if key not in profile]
            if not strays and absent:
                yield f"profiles.{name}: give a value for {examples(absent, 20)}."

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        for key, terms in self.covariate_sets.items():
            twice = repeats(terms)
            if twice:
                yield f"{key}: {examples(twice)} stands twice."
            both = [name for name in terms if name in self.strata]
            if both:
                yield f"{key}: {examples(both)} is also in strata, which already adjust for it. Keep one."
        named = [(key, getattr(self, key)) for key in ("per", "reference", "splines")]
        for key, names in (*named, *(("interactions", pair) for pair in self.interactions)):
            for name in names:
                if name not in self.covariates:
                    yield f"{key}: {name!r} is not among the terms. {suggestion(name, self.covariates)}"
        for pair in repeats(map(frozenset, self.interactions)):
            yield f"interactions: {examples(sorted(pair))} stands twice."
        for first, second in self.interactions:
            if first == second:
                yield f"interactions: {first!r} is paired with itself. For a curve, use splines."
            together = any({first, second} <= set(terms) for terms in self.covariate_sets.values())
            if {first, second} <= set(self.covariates) and not together:
                yield f"interactions: no model has both {first!r} and {second!r}."
