"""Intervals for Firth's estimates that agree with their p-values.

Under separation the log likelihood is far from a parabola, so Wald's interval can hold 1 where p is tiny. It is about
that of d events, as for carriers who have only the penalty's half. At a distance x from the estimate, towards 1,

    deviance(x) = 2 d (exp(x) - 1 - x)

Here d is set so that the deviance at a ratio of 1 is the square of the test's deviate.
"""

import numpy as np
from scipy.special import lambertw

from survcore.arrays import Floats
from survcore.estimators.wald import Z_95

_MOST_EXCESS = 700.0  # beyond it, exp underflows


def separated_interval(beta: Floats, se: Floats, deviate: Floats) -> tuple[Floats, Floats]:
    """The ratio's 95% limits. They leave out 1 just where the deviate passes 1.96."""
    size = np.abs(beta)
    with np.errstate(all="ignore"):
        events = deviate**2 / (2 * (np.expm1(size) - size))
        # Close to a ratio of 1 the test says little of the shape, and may not make the interval narrower.
        events = np.where(np.abs(deviate) > Z_95, events, np.fmin(events, se**-2.0))
        # The two roots of exp(x) - 1 - x = excess are -1 - excess - W(-exp(-1 - excess)).
        excess = Z_95**2 / (2 * events)
        argument = -np.exp(-1 - np.minimum(excess, _MOST_EXCESS))
        near = np.log(-lambertw(argument, -1).real) + np.log(np.maximum(excess / _MOST_EXCESS, 1))
        far = 1 + excess + lambertw(argument).real
        is_raised = beta > 0
        return np.exp(beta - np.where(is_raised, near, far)), np.exp(beta + np.where(is_raised, far, near))
