"""Each design and option beyond the plain kinds, in CPU seconds: its call in the library, and its whole run."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import survcore as sc
from benchmarks.kinds import whole_runs
from benchmarks.options import Options
from benchmarks.studies import HORIZON, Study, make_study, write_study
from benchmarks.timing import seconds

SET_SIZE = 30
MATCHED_SET = 4
TRANSITIONS = {"start": ["treated", "relapse", "death"], "treated": ["relapse", "death"]}


@dataclass(frozen=True)
class Feature:
    study: Study
    analysis: dict[str, Any]
    library: Callable[[], Any]
    columns: dict[str, Any] = field(default_factory=dict)  # of the samples, beside those of any study
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)  # further keys of the study file
    files: dict[str, str] = field(default_factory=dict)


def _scan_of(study: Study, **keys: Any) -> dict[str, Any]:
    return {"kind": "scan", "assay": "x", "adjust": list(study.terms), **keys}


def _scanned(study: Study, features: Any = None, **keywords: Any) -> pd.DataFrame:
    features = study.features if features is None else features
    return sc.scan(study.outcome, features, cause=1, adjust=study.terms, **keywords)


def _with_gaps(study: Study) -> Study:
    covariates = study.covariates.copy()
    covariates[:, :2][np.random.default_rng(3).random((len(covariates), 2)) < 0.2] = np.nan
    return replace(study, covariates=covariates)


def _treated(study: Study) -> pd.Series:
    """The time of a treatment that about a third live to get."""
    planned = pd.Series(np.random.default_rng(4).exponential(size=len(study.time)), name="treated")
    return planned.where(planned < study.time)


def _sets(study: Study) -> tuple[dict[str, list[str]], str]:
    """One for every ten features, and their GMT file."""
    rng = np.random.default_rng(5)
    count = study.features.shape[1]
    sets = {f"set{k}": [f"x{at}" for at in rng.choice(count, SET_SIZE, replace=False)] for k in range(count // 10)}
    return sets, "".join("\t".join([name, "-", *members]) + "\n" for name, members in sets.items())


def _genes(study: Study) -> pd.DataFrame:
    return pd.DataFrame(study.features).add_prefix("x")


def _imputed_scan(study: Study) -> Feature:
    study = _with_gaps(study)
    keys = {"missing_covariates": "multiple"}
    return Feature(study, _scan_of(study, **keys), lambda: _scanned(study, **keys))


def _imputed_model(study: Study) -> Feature:
    study = _with_gaps(study)
    keys = {"missing_covariates": "multiple"}
    analysis = {"kind": "model", "terms": list(study.terms), **keys}
    return Feature(study, analysis, lambda: sc.cox(study.outcome, study.terms, cause=1, **keys))


def _case_cohort(study: Study) -> Feature:
    """Every case is taken, with a subcohort of a tenth."""
    subcohort = (study.status != 1) | (np.arange(len(study.time)) % 10 == 0)
    size = 10 * int(subcohort.sum())
    analysis = _scan_of(study, design={"case_cohort": {"subcohort": "drawn", "cohort_size": size}})

    def library() -> pd.DataFrame:
        return _scanned(study, weights=sc.case_cohort(study.outcome, subcohort, size))

    return Feature(study, analysis, library, {"drawn": subcohort.astype(int)})


def _matched(study: Study) -> Feature:
    sets, place = np.divmod(np.arange(len(study.time)), MATCHED_SET)
    study = replace(study, time=1.0 + place, status=(place == 0).astype(int))

    def library() -> pd.DataFrame:
        return sc.scan(sc.matched_outcome(study.outcome, sets), study.features, adjust=study.terms, strata=sets)

    return Feature(study, _scan_of(study, design={"matched": "set"}), library, {"set": sets})


def _onset(study: Study) -> Feature:
    treated = _treated(study)
    analysis = _scan_of(study, adjust=[*study.terms, "treated"], interaction="treated", models=["cause_specific"])

    def library() -> pd.DataFrame:
        return _scanned(study, onsets=treated, interaction="treated")

    return Feature(
        study, analysis, library, {"treated_at": treated}, {"samples": {"onsets": {"treated": "treated_at"}}}
    )


def _multistate(study: Study) -> Feature:
    time = pd.Series(study.time)
    events = {"treated": _treated(study), "relapse": time[study.status == 1], "death": time[study.status == 2]}
    events = pd.DataFrame(events, time.index)
    first_of = {state: {"time": f"{state}_at"} for state in events}
    endpoint = {"time": "time", "first_of": first_of, "tie_order": list(events), "horizons": [HORIZON]}
    analysis = {"kind": "multistate", "endpoint": "course", "terms": list(study.terms), "transitions": TRANSITIONS}

    def library() -> Any:
        course = sc.Course.from_events(events, time, TRANSITIONS)
        return sc.state_occupancy(course), sc.multistate(course, study.terms)

    columns = dict(events.add_suffix("_at"))
    return Feature(study, analysis | {"cause": None}, library, columns, {"endpoints": {"course": endpoint}})


def _gene_sets(study: Study) -> Feature:
    sets, text = _sets(study)
    genes = _genes(study)

    def library() -> pd.DataFrame:
        return sc.gene_set_test(study.outcome, genes, sets, cause=1, adjust=study.terms)

    return Feature(study, _scan_of(study, gene_sets="sets.gmt"), library, files={"sets.gmt": text})


def _scores(study: Study) -> Feature:
    sets, text = _sets(study)
    genes = _genes(study)

    def library() -> pd.DataFrame:
        return _scanned(study, sc.scores(genes, sets=sets))

    sections = {"assays": {"pathways": {"from": "x", "sets": "sets.gmt"}}}
    return Feature(study, _scan_of(study, assay="pathways"), library, sections=sections, files={"sets.gmt": text})


def _compared(study: Study) -> Feature:
    terms = list(study.terms)
    keys = {"compare": {"more": terms}, "risk_groups": [0.25, 0.5, 0.75], "validate_by": "centre"}

    def validated(names: list[str]) -> Any:
        risk = sc.cross_validate(study.outcome, study.terms[names], cause=1, horizons=[HORIZON], risk_groups=[0.5])
        return sc.validate(study.outcome, risk, cause=1, horizon=HORIZON)

    def library() -> pd.DataFrame:
        return validated(terms).gain_over(validated(terms[:2]))

    centres = [f"centre{row % 5}" for row in range(len(study.time))]
    return Feature(study, {"kind": "risk", "terms": terms[:2], **keys}, library, {"centre": centres})


def _panel(study: Study) -> Feature:
    analysis = {"kind": "risk", "terms": list(study.terms), "signature": {"assay": "x", "max_features": 10}}

    def library() -> Any:
        return sc.risk_model(study.outcome, study.terms, cause=1, features=study.features, max_features=10)

    return Feature(study, analysis, library)


def _disclosure(study: Study) -> Feature:
    return Feature(
        study, _scan_of(study), lambda: _scanned(study), sections={"study": {"disclosure": {"min_count": 5}}}
    )


# Samples, covariates and features, for a small and a large study.
SCAN = {"small": (400, 4, 800), "large": (5_000, 8, 6_000)}
MODEL = {"small": (500, 5, 0), "large": (30_000, 8, 0)}
FEATURES = {
    "imputed-scan": (_imputed_scan, SCAN),
    "imputed-model": (_imputed_model, MODEL),
    "case-cohort": (_case_cohort, SCAN),
    "matched": (_matched, SCAN),
    "onset": (_onset, SCAN),
    "multistate": (_multistate, MODEL),
    "gene-sets": (_gene_sets, SCAN),
    "scores": (_scores, SCAN),
    "compared": (_compared, MODEL),
    "panel": (_panel, {"small": (300, 3, 400), "large": (1_000, 4, 5_000)}),
    "disclosure": (_disclosure, SCAN),
}


def features(options: Options) -> Iterator[dict[str, Any]]:
    for name in filter(options.wants, FEATURES):
        prepare, shapes = FEATURES[name]
        prepare(make_study(*shapes["small"])).library()  # compiles, or loads the kernels
        for size in options.sizes:
            shape = options.vary(name, *shapes[size])
            feature = prepare(make_study(*shape, options.seed))
            folder = options.new_folder(f"{name}-{size}")
            row = {
                "feature": name,
                "samples × covariates × features": " × ".join(f"{count:,}" for count in shape if count),
                "library": seconds(feature.library, repeats=3 if size == "small" else 1),
            }
            yield row | whole_runs(_written(feature, folder), size)
            shutil.rmtree(folder)


def _written(feature: Feature, folder: Path) -> Path:
    file = write_study(folder, feature.study, {"analysis": feature.analysis})
    samples = pd.read_csv(folder / "samples.csv")
    samples.assign(**feature.columns).to_csv(folder / "samples.csv", index=False)
    for name, text in feature.files.items():
        (folder / name).write_text(text)
    settings = json.loads(file.read_text())
    for section, keys in feature.sections.items():
        settings[section] = settings.get(section, {}) | keys
    file.write_text(json.dumps(settings))
    return file
