"""How often the censoring check raises a false alarm, and how often it finds a real dependence."""

import numpy as np
import pandas as pd

from survcore import Outcome
from survcore.estimators.censoring import find_censoring_groups

RUNS = 1000


def named(seed: int, size: int, culprit: str | None) -> set[str]:
    """Age drives the event; frailty goes along with age. The culprit doubles the censoring rate."""
    random = np.random.default_rng(seed)
    age, site = random.normal(size=size), random.integers(0, 3, size)
    variables = pd.DataFrame({"age": age, "site": site, "frailty": 0.6 * age + 0.8 * random.normal(size=size)})
    censoring = random.exponential(0.5 ** {None: 0, "age": age, "site": site == 0}[culprit], size).clip(max=2)
    times = np.array([censoring, random.exponential(np.exp(-age)), random.exponential(2, size)])
    tests = find_censoring_groups(Outcome(times.min(axis=0), times.argmin(axis=0), 0), variables).table
    return set(tests.loc[tests["depends"], "variable"])


if __name__ == "__main__":
    for size in (300, 3000):
        rates = {"false alarms": np.mean([bool(named(seed, size, None)) for seed in range(RUNS)])}
        for culprit in ("age", "site"):
            rates[f"{culprit} found"] = np.mean([culprit in named(seed, size, culprit) for seed in range(RUNS // 5)])
        print(f"{size} samples:", ", ".join(f"{name} {rate:.1%}" for name, rate in rates.items()))
