"""The spacing of round times, for ticks and for grids."""

import numpy as np


def round_step(least: float, *, whole: int = 1, slack: float = 0.0) -> float:
    """The smallest of 1, 2 or 5 × a power of ten × `whole` that reaches `least`, or misses it by the share `slack`."""
    steps = whole * 10 ** np.floor(np.log10(least / whole)) * np.array([1, 2, 5, 10])
    return steps[steps >= least * (1 - slack)][0]
