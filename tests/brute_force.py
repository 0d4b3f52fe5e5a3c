"""Both models straight from their definitions, with a dense matrix of risk sets. Shares no code with the engine."""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.optimize import minimize


@dataclass
class Data:
    time: np.ndarray
    status: np.ndarray  # 0 censored, 1 the cause of interest, 2 competing
    entry: np.ndarray
    strata: np.ndarray
    weights: np.ndarray
    cluster: np.ndarray
    groups: np.ndarray

    def take(self, rows):
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)})

    def at_risk(self, t):
        return (self.entry < t) & (t <= self.time)

    def staying(self, t):
        return (self.entry < t) & (t < self.time)


def chance_of_observation(data, member, t):
    """G(t-) H(t-) in a censoring group, up to a constant. An emptied risk set counts as the lightest sample."""
    w, floor, chance = data.weights * member, data.weights.min(), 1.0
    if not (w * data.at_risk(t)).any():
        return 0.0
    for u in np.unique(np.concatenate([data.time[member], data.entry[member]])):
        if u < t:
            at_risk, censored = w @ data.at_risk(u), w @ ((data.time == u) & (data.status == 0))
            staying, entering = w @ data.staying(u), w @ (data.entry == u)
            chance *= max(at_risk - censored, floor) / max(at_risk, floor)
            chance *= max(staying + entering, floor) / max(staying, floor)
    return chance


class Model:
    """`matrix[e, i]` is sample i's weight, without its case weight, in the term of event e."""

    def __init__(self, data, x, fine_gray=False, efron=True):
        self.data, self.x, self.fine_gray = data, x - x.mean(axis=0), fine_gray
        self.events = events = np.flatnonzero(data.status == 1)
        self.times = data.time[events]
        same = data.strata[events, None] == data.strata
        self.matrix = (data.at_risk(self.times[:, None]) & same).astype(float)
        self.retained = np.zeros_like(self.matrix)
        self.tied = same[:, events] & (self.times[:, None] == self.times)
        self.term = data.weights[events].copy()
        if fine_gray:
            for group in np.unique(data.groups):
                member = data.groups == group
                now = np.array([chance_of_observation(data, member, t) for t in self.times])
                for i in np.flatnonzero(member & (data.status == 2)):
                    later = same[:, i] & (self.times > data.time[i])
                    self.retained[:, i] = later * now / chance_of_observation(data, member, data.time[i])
            self.matrix += self.retained
        elif efron:
            for e, tied in enumerate(self.tied):
                self.matrix[e, events[tied]] -= tied[:e].sum() / tied.sum()
                self.term[e] = data.weights[events[tied]].mean()

    def shares(self, beta):
        risk = self.matrix * self.data.weights * np.exp(self.x @ beta)
        return risk / risk.sum(axis=1, keepdims=True)

    def loglik(self, beta):
        totals = self.matrix @ (self.data.weights * np.exp(self.x @ beta))
        return self.data.weights[self.events] @ self.x[self.events] @ beta - self.term @ np.log(totals)

    def parts(self, beta, columns=None):
        """For columns by event and sample: score residuals by sample, and the information."""
        shares = self.shares(beta)
        columns = np.broadcast_to(self.x, (len(shares), *self.x.shape)) if columns is None else columns
        means = np.einsum("ei,eik->ek", shares, columns)
        centred = columns - means[:, None]
        compensator = (self.term[:, None] * shares)[:, :, None] * centred
        residuals = -compensator.sum(axis=0)
        own = columns[np.arange(len(means)), self.events] - self.tied @ means / self.tied.sum(axis=1, keepdims=True)
        residuals[self.events] += self.data.weights[self.events, None] * own
        return residuals, np.einsum("eik,eil->kl", compensator, centred), compensator * (self.retained > 0)[:, :, None]

    def fit(self, free=None):
        beta = np.zeros(self.x.shape[1])
        free = len(beta) if free is None else free
        for _ in range(60):
            residuals, information, _ = self.parts(beta)
            step = np.linalg.solve(information[:free, :free], residuals.sum(axis=0)[:free])
            beta[:free] += step / max(1, np.abs(self.x[:, :free] @ step).max() / 2)
            if np.abs(step).max(initial=0) < 1e-11:
                return beta
        raise AssertionError("no finite maximum")

    def penalised_fit(self, free):
        def pad(values):
            return np.append(values, np.zeros(self.x.shape[1] - free))

        def loss(values):
            return -self.loglik(pad(values)) - np.linalg.slogdet(self.parts(pad(values))[1])[1] / 2

        best = minimize(loss, np.zeros(free), method="BFGS", jac="3-point", options={"gtol": 1e-8})
        return pad(best.x), -best.fun

    def meat(self, residuals, retained):
        residuals = residuals + (self.weight_residuals(retained) if self.fine_gray else 0)
        sums = (np.unique(self.data.cluster)[:, None] == self.data.cluster) @ residuals
        return sums.T @ sums

    def weight_residuals(self, retained):
        data, out = self.data, np.zeros(retained.shape[1:])
        for group in np.unique(data.groups):
            member = data.groups == group
            w = data.weights * member
            for u in np.unique(data.time[member & (data.status == 0)]):
                q = retained[self.times >= u][:, member & (data.time < u)].sum(axis=(0, 1))
                at_risk, censored = w * data.at_risk(u), w * (data.time == u) * (data.status == 0)
                out += np.outer(censored - at_risk * censored.sum() / at_risk.sum(), q / at_risk.sum())
            for u in np.unique(data.entry[member]):
                q = retained[self.times > u][:, member & (data.time <= u)].sum(axis=(0, 1))
                staying, entering = w * data.staying(u), w * (data.entry == u)
                change = entering - (staying * entering.sum() / staying.sum() if staying.any() else 0)
                out -= np.outer(change, q / (staying + entering).sum())
        return out

    def covariance(self, beta, sandwich):
        residuals, information, retained = self.parts(beta)
        inverse = np.linalg.inv(information)
        return inverse @ self.meat(residuals, retained) @ inverse if sandwich else inverse

    def clock(self):
        data, event_free, incidence, before = self.data, 1.0, 0.0, {}
        ends = data.status > 0 if self.fine_gray else data.status == 1
        for t in np.unique(data.time[ends]):
            before[t], each = incidence, event_free / data.at_risk(t).sum()
            incidence += each * ((data.time == t) & (data.status == 1)).sum()
            event_free -= each * ((data.time == t) & ends).sum()
        return np.array([before[t] for t in self.times])

    def ph_statistic(self, beta, tested, sandwich):
        """The score test for adding the tested columns times the clock."""
        p, fixed = len(beta), np.broadcast_to(self.x, (len(self.events), *self.x.shape))
        columns = np.concatenate([fixed, self.clock()[:, None, None] * fixed[:, :, tested]], axis=2)
        residuals, information, retained = self.parts(beta, columns)
        efficient = np.vstack([-np.linalg.solve(information[:p, :p], information[:p, p:]), np.eye(len(tested))])
        score = residuals.sum(axis=0) @ efficient
        variance = efficient.T @ (self.meat(residuals, retained) if sandwich else information) @ efficient
        return score @ np.linalg.solve(variance, score)
