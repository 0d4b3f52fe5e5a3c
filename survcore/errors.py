"""The one error that bad input raises, and how a command ends on it."""

import sys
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


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """Print the problems and exit with status 1. Snakemake lets an exit through, where it would trace an error."""
    try:
        yield
    except InputError as error:
        if len(error.problems) == 1:
            sys.exit(f"Error: {error}")
        sys.exit("\n- ".join([f"{len(error.problems)} problems:", *error.problems]))
    except OSError as error:
        sys.exit(f"Error: {error}")


def printable(line: str) -> str:
    """Names from a stranger's files must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in line)
