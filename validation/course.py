"""How often multi-state intervals hold the truth, and how often the tests around an onset find what is not there.

python -m validation.course [REPEATS]
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import expm
from threadpoolctl import threadpool_limits

import survcore as sc

PEOPLE, HORIZONS = 500, (8.0, 20.0)
STATES = ["start", "recovery", "infection", "relapse", "death"]
RATES = np.array(
    [
        [0, 0.05, 0.03, 0.02, 0.015],
        [0, 0, 0.03, 0.02, 0.015],
        [0, 0, 0, 0.03, 0.04],
        [0, 0, 0, 0, 0.08],
        [0, 0, 0, 0, 0],
    ]
)
EFFECTS = np.array([0, -0.3, 0.3, 0.6, 0.3])  # of z, on each move into a state
TRANSITIONS = {STATES[j]: [STATES[k] for k in np.flatnonzero(row)] for j, row in enumerate(RATES[:-1])}


class Design(NamedTuple):
    entry: bool = False
    families: bool = False  # of four, who share a frailty, so that the process is not Markov
    days: bool = False


DESIGNS = {
    "Plain": Design(),
    "Delayed entry, into any state": Design(entry=True),
    "Whole days, with events on one day": Design(days=True),
    "Families with a frailty, and weights": Design(families=True),
}
FRAILTIES = (0.5, 1.5)


def generator(z: float, frailty: float) -> np.ndarray:
    rates = frailty * RATES * np.exp(EFFECTS * z)
    return rates - np.diag(rates.sum(axis=1))


def truth(design: Design, zs: tuple[float, ...], *, area: bool = False) -> np.ndarray:
    """States x horizons. The area under exp(Qt) is a block of the exponential of [[Q, I], [0, 0]]."""
    size = len(STATES)
    found = []
    for z in zs:
        for frailty in FRAILTIES if design.families else (1,):
            block = np.block([[generator(z, frailty), np.eye(size)], [np.zeros((size, 2 * size))]])
            found.append([expm(block * time)[0].reshape(2, size)[int(area)] for time in HORIZONS])
    return np.mean(found, axis=0).T


def simulate(design: Design, random: np.random.Generator) -> tuple["sc.Course", pd.DataFrame]:
    people = pd.DataFrame({"z": random.binomial(1, 0.5, PEOPLE), "family": np.arange(PEOPLE) // 4})
    people["weight"] = random.uniform(0.5, 2, PEOPLE)
    frailty = random.choice(FRAILTIES, PEOPLE // 4).repeat(4) if design.families else np.ones(PEOPLE)
    events, now, state = np.full((PEOPLE, len(STATES)), np.nan), np.zeros(PEOPLE), np.zeros(PEOPLE, int)
    for _ in STATES[1:]:
        rates = frailty[:, None] * RATES[state] * np.exp(np.outer(people.z, EFFECTS))
        with np.errstate(divide="ignore"):
            waits = random.exponential(size=rates.shape) / rates
        moving = np.flatnonzero(rates.any(axis=1))
        now[moving] += waits.min(axis=1)[moving]
        state[moving] = waits.argmin(axis=1)[moving]
        events[moving, state[moving]] = now[moving]
    entry = random.uniform(0, 10, PEOPLE) * random.binomial(1, 0.6, PEOPLE) if design.entry else np.zeros(PEOPLE)
    followed = entry + random.uniform(5, 60, PEOPLE)
    if design.days:
        events, followed = np.ceil(4 * events) / 4, np.ceil(4 * followed) / 4
    seen = pd.DataFrame(np.where(events <= followed[:, None], events, np.nan), columns=STATES)
    course = sc.Course.from_events(seen, followed, TRANSITIONS, entry=entry)
    return course, people.loc[course.index]


def covers(table: pd.DataFrame, time: str, true: np.ndarray) -> np.ndarray:
    table = table.set_index(["state", time]).loc[[(state, horizon) for state in STATES for horizon in HORIZONS]]
    return ((table.ci_low <= true.ravel()) & (true.ravel() <= table.ci_high)).to_numpy()


def one_study(design: Design, random: np.random.Generator) -> dict[str, np.ndarray]:
    course, people = simulate(design, random)
    sampling = {"weights": people.weight, "cluster": people.family} if design.families else {}
    occupancy = sc.state_occupancy(course, people.z, horizons=HORIZONS, **sampling)
    times = sc.time_in_state(course, people.z, horizons=HORIZONS, **sampling)
    difference = truth(design, (1,), area=True) - truth(design, (0,), area=True)
    found = {
        "probability": covers(occupancy.query("group == 'all'"), "time", truth(design, (0, 1))),
        "in a group": covers(occupancy.query("group == '1'"), "time", truth(design, (1,))),
        "time in state": covers(times.query("group == 'all'"), "horizon", truth(design, (0, 1), area=True)),
        "its difference": covers(times.query("measure == 'difference'"), "horizon", difference),
    }
    models = sc.multistate(course, people[["z"]], **sampling)
    found["Markov test rejects"] = (models.markov_tests().p < 0.05).to_numpy().mean(keepdims=True)
    if not design.families:
        ratios = models.coefficients
        true = np.exp(EFFECTS[ratios["to"].map(STATES.index)])
        found["ratio"] = ((ratios.ci_low <= true) & (true <= ratios.ci_high)).to_numpy().mean(keepdims=True)
        found["profile"] = covers(models.predict(pd.DataFrame({"z": [1]}), HORIZONS), "time", truth(design, (1,)))
    return found


def useless_transplant(repeats: int, random: np.random.Generator) -> pd.Series:
    """It is given to those who live long enough, and sooner to carriers of genes that do raise the rate."""
    rows = []
    for _ in range(repeats):
        genes = random.binomial(1, random.uniform(0.03, 0.4, 40), (800, 40)).astype(float)
        latent = random.exponential(size=(800, 3)) / np.exp(np.outer(genes[:, 0], [0, 0.5, 0])) * [40, 25, 80]
        time = np.ceil(latent.min(axis=1))
        outcome = sc.Outcome(time, latent.argmin(axis=1), 0)
        planned = np.ceil(random.gamma(3, 4, (800, 2)) / np.column_stack([np.ones(800), 1 + genes[:, 0]]))
        given = np.where(planned < time[:, None], planned, np.nan)
        unselected, selected = (pd.DataFrame({"transplant": own}) for own in given.T)
        tests = sc.landmark_curves(outcome, unselected)[1].query("cause == 1").groupby("method").p.first()
        scan = sc.scan(outcome, genes[:, 1:], cause=1, adjust=genes[:, :1], onsets=selected, interaction="transplant")
        naive = sc.logrank_test(outcome, unselected.notna(), cause=1).p
        rows.append(
            {
                "as known at the start": naive < 0.05,
                **(tests < 0.05),
                "gene × transplant": (scan.p.dropna() < 0.05).mean(),
            }
        )
    return pd.DataFrame(rows).mean()


def main(repeats: int) -> None:
    random, table = np.random.default_rng(1), {}
    for name, design in DESIGNS.items():
        studies = [one_study(design, random) for _ in range(repeats)]
        shares = {key: 100 * np.mean([study[key] for study in studies], axis=0) for key in studies[0]}
        table[name] = {
            key: f"{own.mean():.1f}" + (f" ({own.min():.1f}–{own.max():.1f})" if len(own) > 1 else "")
            for key, own in shares.items()
        }
    print("Per cent: the mean, and the range over five states and two horizons.")
    print(pd.DataFrame(table).T.to_string())
    print("\nPer cent with p < 0.05, for a transplant that does nothing:")
    print((100 * useless_transplant(repeats, random)).round(1).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main(int(sys.argv[1]) if sys.argv[1:] else 1000)
