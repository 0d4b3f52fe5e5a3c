"""The keys of `kind: model`."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from survcore.study.section import Many
from survcore.study.terms import Terms


class Model(Terms):
    """One model, studied in depth."""

    kind: Literal["model"]
    """The kind of analysis."""
    windows: Many[float] = Field([], max_length=9)
    """Times that cut follow-up into windows, in each of which every term gets its own ratio.
    By default only terms that fail the test of proportional hazards do, in windows with equal numbers of events."""

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if not self.terms:
            yield "terms: is empty. Name at least one column or feature."
