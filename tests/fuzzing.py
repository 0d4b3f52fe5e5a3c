"""What the property tests share. They are seeded and quick; FUZZ=100 tries a hundred times as many new examples."""

import os
from contextlib import contextmanager

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers

from survcore.errors import InputError

SCALE = int(os.environ.get("FUZZ", "1"))
# Hypothesis also draws constants from the project's imported modules, so examples would depend on what else had run.
assert hasattr(providers, "is_local_module_file")
providers.is_local_module_file = lambda _: False


def fuzz(examples, *strategies):
    quick = settings(
        max_examples=examples * SCALE,
        derandomize=SCALE == 1,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: quick(given(*strategies)(test))


@contextmanager
def or_refused(name, allowed=True):
    """The block passes, or ends in a message that names the file."""
    try:
        yield
    except InputError as error:
        assert allowed, error
        assert all(name in problem for problem in error.problems), error


@st.composite
def mangled(draw, text, pieces):
    """The text after a few slips: a stretch lost, doubled or overwritten, or the end cut off."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.randoms(use_true_random=True)).randrange(len(text) + 1)
        stop = start + draw(st.sampled_from([0, 0, 1, 1, 2, 5, 20, len(text)]))
        text = text[:start] + draw(st.sampled_from([text[:0], text[start:stop] * 2, *pieces])) + text[stop:]
    return text


def places(value, prefix=()):
    """The way to everything within nested lists and mappings."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*prefix, key)
        yield from places(inner, (*prefix, key))


LOST = object()


def replaced(value, place, new):
    """A copy with `new` at the place, or with nothing there if it is LOST."""
    copy, (key, *rest) = value.copy(), place
    if not rest and new is LOST:
        del copy[key]
    else:
        copy[key] = replaced(value[key], rest, new) if rest else new
    return copy
