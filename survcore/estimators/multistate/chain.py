"""State probabilities from the chance of each move at each tick, and their derivatives."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from survcore.arrays import Floats
from survcore.estimators.multistate.course import Course
from survcore.estimators.product_limit import product_limit


def numbered_transitions(course: Course) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The number of the state that each transition leaves, and of the one that it enters."""
    source = [course.states.index(state) for state, _ in course.transitions]
    target = [course.states.index(state) for _, state in course.transitions]
    return np.array(source), np.array(target)


class MarkovChain:
    """`moving` is transitions x ticks, and `staying` states x ticks. Everyone begins in the first state."""

    def __init__(self, course: Course, moving: Floats, staying: Floats) -> None:
        self.source, self.target = numbered_transitions(course)
        self.moving = moving
        self.staying = staying

    @cached_property
    def probabilities(self) -> Floats:
        """States x the number of ticks that have passed. Without cycles, each state needs only those before it."""
        states, ticks = self.staying.shape
        found = np.zeros((states, ticks + 1))
        for state in range(states):
            into = self.target == state
            arriving = (found[self.source[into], :-1] * self.moving[into]).sum(axis=0)
            found[state] = product_limit(self.staying[state], arriving, initial=state == 0)
        return found.clip(max=1)

    def gains(self, state: int, weights: Floats) -> Floats:
        """Transitions x ticks: how `probabilities[state] @ weights` grows with the chance of that move at that tick.

        It is the probability of being there to move, times the difference in worth between the two states, where

            worth[s, t] = weights[t] if s is `state`  +  staying[s, t] worth[s, t + 1]  +  Σ moving worth[to, t + 1]

        The weights may stop before the last tick, and so then does the result.
        """
        ticks = len(weights) - 1
        worth = np.zeros((len(self.staying), ticks + 1))
        for own in range(state, -1, -1):
            out = self.source == own
            direct = weights * (own == state)
            onward = (self.moving[out, :ticks] * worth[self.target[out], 1:]).sum(axis=0)
            backwards = product_limit(self.staying[own, :ticks][::-1], (direct[:-1] + onward)[::-1], direct[-1])
            worth[own] = backwards[::-1]
        return self.probabilities[self.source, :ticks] * (worth[self.target, 1:] - worth[self.source, 1:])
