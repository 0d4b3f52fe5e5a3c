"""The one error that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Problems that the user can fix. Each names its place, the offending value and the remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join(self.problems)


class Problems:
    """Collects problems, so that the user sees all of them at once."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, problem: str) -> None:
        if problem not in self.found:
            self.found.append(problem)

    @contextmanager
    def collect(self, key: str = "") -> Iterator[None]:
        """Record an InputError raised in the block, after the study file's `key` that led to it, and carry on."""
        try:
            yield
        except InputError as error:
            for problem in error.problems:
                self.add(f"{key}: {problem}" if key else problem)

    def raise_if_any(self) -> None:
        if self.found:
            raise InputError(*self.found)
