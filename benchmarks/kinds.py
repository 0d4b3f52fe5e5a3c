"""Each kind of analysis, in CPU seconds.

The library and its peer do the kind's central fits. A run does the whole analysis, from the files to the report.
"""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import survcore as sc
from benchmarks import model, scan
from benchmarks.commands import SNAKEFILE, seconds_by_job
from benchmarks.options import Options
from benchmarks.peers import Peer, follow_up, in_r
from benchmarks.studies import HORIZON, Study, make_study, make_visits, write_study
from benchmarks.timing import SURVCORE, seconds, usage

PATIENCE = 20  # a peer is stopped when it has taken this many times as long as we did
MIXED_MODELS = 2  # the peer fits only the first markers


@dataclass(frozen=True)
class Work:
    analysis: dict[str, Any]
    library: Callable[[], Any]
    peer: str
    run_peer: Callable[[float], Peer]  # given our seconds
    visits: pd.DataFrame | None = None


def _scan(study: Study) -> Work:
    fits = [(1, "cause_specific"), (2, "cause_specific"), (1, "fine_gray")]

    def library() -> None:
        for cause, name in fits:
            sc.scan(study.outcome, study.features, cause=cause, model=name, adjust=study.terms, ph_test=False)

    def peer(ours: float) -> Peer:
        cox, fine_gray = scan.coxph_fit(study), scan.comprisk(study)
        return cox._replace(seconds=(2 * cox.seconds + fine_gray.seconds) * study.features.shape[1])

    return Work({"kind": "scan", "assay": "x", "adjust": list(study.terms)}, library, "coxph.fit, comprisk", peer)


def _markers(study: Study) -> Work:
    visits = make_visits(study, study.features.shape[1])

    def library() -> pd.DataFrame:
        return sc.scan_markers(study.outcome, visits, cause=1, adjust=study.terms, ph_test=False)

    def peer(ours: float) -> Peer:
        subject, ends = visits["sample"].to_numpy(), visits.groupby("sample")["time"].shift(-1)
        time, status = ends.fillna(pd.Series(study.time[subject])), study.status[subject] * ends.isna()
        markers = visits.filter(like="x").to_numpy()[:, :20]
        found = in_r(
            "warm_loop", follow_up(time, status, z=study.covariates[subject], x=markers).assign(entry=visits["time"])
        )
        scan.require_agreement(library(), found.answers)
        return found._replace(seconds=found.seconds * study.features.shape[1] / markers.shape[1])

    return Work({"kind": "scan", "markers": "x", "adjust": list(study.terms)}, library, "agreg.fit", peer, visits)


def _model(study: Study) -> Work:
    data = follow_up(study.time, study.status, z=study.covariates)
    analysis = {"kind": "model", "terms": list(study.terms)}
    return Work(analysis, lambda: model.ph_statistic(data), "coxph, cox.zph", lambda ours: in_r("fit", data))


def _risk(study: Study) -> Work:
    def library() -> pd.DataFrame:
        risk = sc.cross_validate(study.outcome, study.terms, cause=1, horizons=[HORIZON], folds=10)
        return sc.validate(study.outcome, risk, cause=1, horizon=HORIZON).performance

    def peer(ours: float) -> Peer:
        data = follow_up(study.time, study.status, z=study.covariates)
        return in_r("cross_validation", data, HORIZON, PATIENCE * ours)

    return Work({"kind": "risk", "terms": list(study.terms)}, library, "CSC, Score", peer)


def _signature(study: Study) -> Work:
    def library() -> Any:
        return sc.risk_model(study.outcome, study.terms, cause=1, features=study.features)

    def peer(ours: float) -> Peer:
        data = follow_up(study.time, study.status, z=study.covariates, x=study.features)
        return in_r("signature", data, 0.5, PATIENCE * ours)

    return Work({"kind": "risk", "terms": list(study.terms), "signature": {"assay": "x"}}, library, "cv.glmnet", peer)


def _joint(study: Study) -> Work:
    visits = make_visits(study, study.features.shape[1])

    def peer(ours: float) -> Peer:
        found = in_r("mixed_model", visits.iloc[:, : 2 + MIXED_MODELS].rename(columns={"sample": "subject"}))
        return found._replace(seconds=found.seconds * study.features.shape[1] / MIXED_MODELS)

    analysis = {"kind": "joint", "markers": "x", "adjust": list(study.terms)}
    return Work(analysis, lambda: sc.scan_joint(study.outcome, visits, adjust=study.terms), "lme alone", peer, visits)


# Samples, covariates and features, for a small and a large study.
KINDS = {
    "scan": (_scan, {"small": (400, 4, 800), "large": (6_000, 8, 9_000)}),
    "markers": (_markers, {"small": (400, 3, 30), "large": (8_000, 6, 400)}),
    "model": (_model, {"small": (500, 5, 0), "large": (60_000, 10, 0)}),
    "risk": (_risk, {"small": (500, 5, 0), "large": (40_000, 10, 0)}),
    "signature": (_signature, {"small": (300, 3, 400), "large": (1_000, 4, 5_000)}),
    "joint": (_joint, {"small": (300, 2, 4), "large": (4_000, 4, 12)}),
}


def kinds(options: Options) -> Iterator[dict[str, Any]]:
    for name in filter(options.wants, KINDS):
        prepare, shapes = KINDS[name]
        prepare(make_study(*shapes["small"])).library()  # compiles, or loads the kernels
        for size in options.sizes:
            shape = options.vary(name, *shapes[size])
            study, folder = make_study(*shape, options.seed), options.new_folder(f"{name}-{size}")
            work = prepare(study)
            ours = seconds(work.library, repeats=3 if size == "small" else 1)
            peer = work.run_peer(ours)
            yield {
                "kind": name,
                "samples × covariates × features": " × ".join(f"{count:,}" for count in shape if count),
                "library": ours,
                "peer": work.peer,
                "its seconds": "stopped" if peer.stopped else peer.seconds,
                "ratio": f"over {PATIENCE}" if peer.stopped else peer.seconds / ours,
            } | whole_runs(write_study(folder, study, {name: work.analysis}, work.visits), size)
            shutil.rmtree(folder)


def whole_runs(study: Path, size: str) -> dict[str, Any]:
    run = usage([SURVCORE, "run", study, "--cores", "1"], study.parent)
    by_job = seconds_by_job(study.parent / "results")
    longest = max(by_job, key=by_job.get)
    row = {"survcore run": run.cpu, "peak MiB": run.peak, "longest job": f"{longest} {by_job[longest]:.1f}"}
    if size == "small":  # the two differ only in how they start
        shutil.rmtree(study.parent / "results")
        command = [SURVCORE.with_name("snakemake"), "--snakefile", SNAKEFILE, "--cores", "1", "--configfile", study]
        row["snakemake"] = usage(command, study.parent).cpu
    return row
