"""A gene x transplant scan beside a loop of agreg.fit, and state probabilities beside survfit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import survcore as sc
from benchmarks.options import Options
from benchmarks.peers import follow_up, in_r
from benchmarks.studies import make_study
from benchmarks.timing import in_own_process, peak_mib, seconds

PATIENTS, FEATURES, TIMED_IN_R = 1500, 20_000, 400
ILLNESS = {"start": ["transplant", "relapse", "death"], "transplant": ["relapse", "death"], "relapse": ["death"]}
PATIENCE = 600


def onset_scans(options: Options) -> Iterator[dict[str, Any]]:
    """R fits each model once, from the covariate-only estimates. We also fit it without the product, for its p."""
    for case, covariates in (("expression", 2), ("mutations", 2), ("expression, 8 covariates", 8)):
        if options.wants(case):
            yield {"features": case} | _onset_scan(covariates, case == "mutations", options.seed)


def _onset_scan(covariates: int, binary: bool, seed: int) -> dict[str, Any]:
    study, random = make_study(PATIENTS, covariates, FEATURES, seed), np.random.default_rng(seed)
    features = (study.features > random.uniform(0.5, 1.7, FEATURES)).astype(float) if binary else study.features
    planned = np.where(random.uniform(size=PATIENTS) < 0.6, random.gamma(4, 0.03, PATIENTS), np.inf)
    grafted = np.flatnonzero(planned < study.time)
    onsets = pd.DataFrame({"transplant": np.where(planned < study.time, planned, np.nan)})

    def scan() -> pd.DataFrame:
        terms = {"adjust": study.terms, "onsets": onsets, "interaction": "transplant"}
        return sc.scan(study.outcome, features, cause=1, per="unit", ph_test=False, **terms)

    ours = scan()
    rows = np.concatenate([np.arange(PATIENTS), grafted])
    after = np.arange(len(rows)) >= PATIENTS
    time = np.concatenate([np.minimum(study.time, planned), study.time[grafted]])
    status = np.concatenate([np.where(planned < study.time, 0, study.status), study.status[grafted]])
    terms = np.column_stack([study.covariates[rows], after])
    split = follow_up(time, status, z=terms, x=features[rows, :TIMED_IN_R]).assign(
        entry=np.where(after, planned[rows], 0)
    )
    peer = in_r("product_loop", split)
    fitted = (ours["status"] == "ok")[:TIMED_IN_R]
    spent, theirs = seconds(scan), peer.seconds * FEATURES / TIMED_IN_R
    difference = np.abs((ours["beta"][:TIMED_IN_R] - peer.answers) / ours["se"][:TIMED_IN_R])[fitted].max()
    return {
        "rows": len(rows),
        "ours, s": spent,
        "agreg.fit, s": theirs,
        "ratio": theirs / spent,
        "difference, SE": difference,
    }


def occupancy(options: Options) -> Iterator[dict[str, Any]]:
    """With times in whole days, and with every time distinct. survfit is stopped after ten minutes."""
    cases = [(100_000, True, True), (100_000, False, True), (1_000_000, False, False)]
    for people, in_days, with_peer in cases[: 1 if options.sizes == ("small",) else None]:
        spent, memory, last = in_own_process(_our_occupancy, people, in_days, options.seed)
        row = {"people": people, "times": "days" if in_days else "distinct", "ours, s": spent, "added MiB": memory}
        if with_peer:
            course = make_course(people, in_days, options.seed)
            columns = {"id": course.subject, "from": course.state, "to": course.to.clip(0)}
            peer = in_r(
                "occupancy",
                pd.DataFrame(columns | {"entry": course.entry.clip(0), "time": course.time}),
                patience=PATIENCE,
            )
            row |= {"survfit, s": peer.seconds, "ratio": peer.seconds / spent, "stopped": "yes" if peer.stopped else ""}
            row["difference in SE"] = None if peer.stopped else np.abs(last / peer.answers - 1).max()
        yield row


def _our_occupancy(people: int, in_days: bool, seed: int) -> tuple[float, float, np.ndarray]:
    sc.state_occupancy(make_course(100, in_days, seed))
    course = make_course(people, in_days, seed)
    before = peak_mib()
    spent = seconds(lambda: sc.state_occupancy(course), repeats=2)
    memory = peak_mib() - before
    return spent, memory, sc.state_occupancy(course).groupby("state", sort=False)["se"].last().to_numpy()


def make_course(people: int, in_days: bool, seed: int) -> "sc.Course":
    """Ten years of follow-up through transplant, relapse and death."""
    waits = np.random.default_rng(seed).exponential([1000, 2500, 4000, 500, 4000], (people, 5))
    transplant, relapse, death, survival, leaving = (np.ceil(waits) if in_days else waits).T
    # survfit takes no empty stay, so no two events share a day.
    transplant[transplant == relapse] = np.inf
    death = np.minimum(np.where((death == relapse) | (death == transplant), np.inf, death), relapse + survival)
    followed = np.minimum(np.minimum(leaving, 3652), death)
    followed += (followed == transplant) | (followed == relapse)
    events = pd.DataFrame({"transplant": transplant, "relapse": relapse, "death": death})
    events = events.where(events.le(followed, axis=0))
    return sc.Course.from_events(events, followed, ILLNESS)
