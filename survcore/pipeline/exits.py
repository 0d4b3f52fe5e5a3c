"""How a command ends on bad input."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from survcore.errors import InputError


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
