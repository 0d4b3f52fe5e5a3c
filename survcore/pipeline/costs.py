"""How long a job should take and how much memory it needs, from the size of its data.

The rates were fitted to `python -m benchmarks scale` and rounded up. They size requests and batches, never a result.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from survcore.pipeline.plan import Job
from survcore.pipeline.settings import Settings
from survcore.report.outline import IN_FULL

INTERPRETER_MB = 700  # with the scientific stack, and room to compile the kernels
BLOCKS_MB = 800  # a few copies of the largest block of features


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Size:
    samples: int
    features: int = 0
    covariates: int = 0
    fits: int = 1  # of each feature

    @property
    def cells(self) -> int:
        return self.samples * self.features

    @property
    def design(self) -> int:
        return self.samples * (self.covariates + 5)


def _fits(size: Size) -> Cost:
    seconds = size.fits * (size.cells * (25 + 4 * size.covariates) * 1e-9 + size.features * 5e-6)
    return Cost(0.3 + seconds, min(BLOCKS_MB, size.cells * 5e-5) + size.design * 6e-5)


def _tables(size: Size) -> Cost:
    rows = size.features * size.fits
    return Cost(0.2 + rows * 2e-6 + size.design * 1e-6, rows * 5e-4 + size.design * 3e-5)


def _refits(size: Size) -> Cost:
    rows = _tables(size)
    return Cost(rows.seconds + 0.5 + size.design * 2e-6, rows.megabytes + size.design * 1e-4)


def _joint_fits(size: Size) -> Cost:
    """One marker at a time, with a row for each subject and time node."""
    return Cost(1 + size.cells * size.fits * 5e-4, 200 + size.design * size.fits * 2e-3 + size.cells * 3e-4)


def _joint_refits(size: Size) -> Cost:
    return replace(_joint_fits(size), seconds=_joint_fits(replace(size, features=3)).seconds)


def _drawing(size: Size) -> Cost:
    rows = size.features * size.fits
    return Cost(3 + rows * 3e-6, rows * 4e-4)


def _unknown(size: Size) -> Cost:
    """Generous, since a step may resample, and hold all its features at once."""
    return Cost(1 + size.design * 5e-5 + size.cells * 2e-5, size.design * 2e-4 + size.cells * 3e-5)


BY_RULE: dict[str, Callable[[Size], Cost]] = {
    "ingest": lambda size: Cost(0.2 + size.cells * 4e-8, min(BLOCKS_MB, size.cells * 5e-5) + size.features * 3e-4),
    "clean": _tables,
    "draw": _drawing,
    "scan_fit": _fits,
    "scan_merge": _tables,
    "joint_fit": _joint_fits,
    "joint_merge": _tables,
    **dict.fromkeys(("joint_diagnostics", "joint_contrasts", "joint_prediction"), _joint_refits),
    "scan_diagnostics": _refits,
    "scan_calibration": _refits,
}


def estimate(job: Job, settings: Settings) -> Cost:
    cost = _own_cost(job, settings)
    return replace(cost, megabytes=cost.megabytes + INTERPRETER_MB)


def _own_cost(job: Job, settings: Settings) -> Cost:
    if name := job.wildcards.get("analysis"):
        size = _size(settings, name)
        if job.rule == "scan_sensitivity":
            refits, top = _refits(size), settings.all["analyses"][name]["sensitivity"]["top"]
            return replace(refits, seconds=0.2 + top * (0.1 + size.design * 3.5e-6))
        if job.rule == "risk_folds":  # a shard has some of the folds, and all of the features
            return _unknown(size)
        if job.rule.endswith("_incidence"):
            return _tables(Size(size.samples))
        if job.rule == "clean" and settings.study.analyses[name].principal_components:
            return _fits(size)
        return BY_RULE.get(job.rule, _unknown)(replace(size, features=-(-size.features // job.shard[1])))
    if job.rule == "ingest":
        return BY_RULE["ingest"](Size(*settings.sizes[job.wildcards["assay"]]))
    grid = settings.study.grids.get(job.wildcards.get("grid", ""))
    sizes = [_size(settings, name) for name in grid or settings.study.analyses]
    rows = [size.features * size.fits for size in sizes]
    drawing = IN_FULL * _drawing(sizes[0]).seconds if job.rule == "draw" else 0.5
    return Cost(drawing + sum(rows) * 1e-6 + len(sizes) * 0.02, max(rows) * 3e-4 + sum(rows) * 4e-5)


def _size(settings: Settings, name: str) -> Size:
    study, analysis = settings.study, settings.study.analyses[name]
    samples, features = settings.count_samples(name), settings.count_features(name)
    causes = len(study.endpoints[analysis.endpoint].cause_names)
    fits = causes * ("cause_specific" in analysis.models) + ("fine_gray" in analysis.models)
    return Size(samples, features, len(analysis.covariates) + sum(analysis.principal_components.values()), max(fits, 1))
