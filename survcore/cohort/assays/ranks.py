"""The `rank_normal` transform among many subsets of the samples, from one sort."""

import numpy as np
from scipy.special import ndtri

from survcore.arrays import Floats


class Ranks:
    def __init__(self, values: Floats) -> None:
        """`values` has a row for each feature."""
        self._order = np.empty(values.shape, np.int32)
        # For each value, how many of its row are below it, and how many at most equal it. A gap has 0 of both.
        self._below = np.zeros(values.shape, np.int32)
        self._up_to = np.zeros(values.shape, np.int32)
        self._observed = (~np.isnan(values)).sum(axis=1)
        for feature, row in enumerate(values):
            self._order[feature] = np.argsort(row)
            order = self._order[feature, : self._observed[feature]]
            rising = row[order]
            self._below[feature, order] = np.searchsorted(rising, rising, "left")
            self._up_to[feature, order] = np.searchsorted(rising, rising, "right")

    def normal_scores(self, samples: np.ndarray) -> Floats:
        """Of these distinct samples, ranked among themselves. Ties share their mean rank."""
        features = len(self._order)
        size = np.size(self._order, axis=1)
        is_member = np.bincount(samples, minlength=size).astype(np.int32)
        scores = np.empty((features, len(samples)))
        complete = ndtri(np.arange(2 * len(samples) + 1) / (2 * len(samples)))
        members = np.zeros(size + 1, np.int32)  # how many are among the first k, in a feature's order
        for feature, out in enumerate(scores):
            np.cumsum(is_member.take(self._order[feature]), out=members[1:])
            # The mean rank less a half is (below + up to) / 2.
            twice = members.take(self._below[feature].take(samples)) + members.take(self._up_to[feature].take(samples))
            observed = members[self._observed[feature]]
            if observed == len(samples):
                complete.take(twice, out=out)
            else:
                out[:] = np.where(twice > 0, ndtri(twice / max(2 * observed, 1)), np.nan)
        return scores
