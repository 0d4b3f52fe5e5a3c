"""A cohort with the flaws of real data, in which no feature says anything of the outcome beyond its confounders."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from survcore.arrays import Floats

BATCHES = 8
SET_SIZE = 20
MARKERS = 3
DISEASES = 6
STAGE_EFFECTS = np.array([0.0, 0.1, 0.3, 1.8])


class NullCohort:
    """`tables` has the study's files by name. Each flaw has an endpoint and an assay of its own name."""

    def __init__(self, seed: int, n: int = 600, features: int = 400) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.n = n
        self.ids = pd.Index([f"s{number:05d}" for number in range(n)], name="sample")
        self.names = [f"g{number}" for number in range(features)]
        self.age = age = rng.standard_normal(n)
        self.bend = (age**2 - 1) / np.sqrt(2)
        self.stage = rng.integers(4, size=n)
        self.batch = rng.integers(BATCHES, size=n)
        batch_risk = np.linspace(-0.8, 0.8, BATCHES)[self.batch]
        usual = 0.4 * age
        self.samples = self._covariates()
        self.log_rates = {
            "plain": usual,
            "few": usual - 3.2,
            "curved": usual + 0.6 * self.bend.clip(max=3),
            "batched": usual + batch_risk,
            "staged": usual + STAGE_EFFECTS[self.stage] - 0.5,
            "waves": usual,
        }
        for name, log_rate in self.log_rates.items():
            follow_up = 2 + 1.5 * self.batch if name == "waves" else rng.uniform(2, 12, n)
            self._follow(name, log_rate, follow_up)
        self.tables = {"samples": self.samples} | self._assays() | {"labs": self._labs()} | self._diseases()

    def _covariates(self) -> pd.DataFrame:
        rng = self.rng
        n = self.n
        stages = np.array(["I", "II", "III", "IV"])[self.stage]
        histology = rng.choice(["ductal", "lobular", "mixed"], n, p=[0.7, 0.2, 0.1]).astype(object)
        histology[:3] = ["medullary", "mucinous", "tubular"]
        columns = {
            "age": (60 + 10 * self.age).round(1),
            "sex": rng.choice(["female", "male"], n),
            "stage": stages,
            "stage_number": self.stage + 1,
            "stage_reported": np.where(rng.uniform(size=n) < 0.4, "Unknown", stages),
            "histology": histology,
            "plate": [f"p{number}" for number in self.batch],
            "marker": (0.7 * self.bend + rng.standard_normal(n)).round(3),
            "marker_of_stage": (1.5 * (self.stage == 3) + rng.spawn(1)[0].standard_normal(n)).round(3),
            "count": np.exp(1.5 * rng.standard_normal(n)).round(3),
            **{f"x{number}": rng.standard_normal(n).round(3) for number in range(8)},
        }
        return pd.DataFrame(columns, self.ids)

    def _follow(self, name: str, log_rate: Floats, follow_up: Floats) -> None:
        rng = self.rng
        relapse = rng.exponential(size=self.n) / (0.09 * np.exp(log_rate))
        death = rng.exponential(size=self.n) / (0.06 * np.exp(0.5 * self.age))
        death = np.where(relapse < death, relapse + rng.exponential(4, self.n), death)
        times = np.array([follow_up, relapse, death])
        self.samples[f"{name}_time"] = times.min(axis=0).round(4) + 0.001
        self.samples[f"{name}_status"] = np.array(["censored", "relapse", "death"])[times.argmin(axis=0)]
        self.samples[f"{name}_end"] = np.minimum(follow_up, death).round(4) + 0.001
        for cause, time in (("relapse", relapse), ("death", death)):
            seen = time <= np.minimum(follow_up, death)
            self.samples[f"{name}_{cause}"] = np.where(seen, time.round(4) + 0.001, np.nan)

    def _noise(self) -> Floats:
        return self.rng.standard_normal((self.n, len(self.names)))

    def _following(self, confounder: Floats, strength: float) -> Floats:
        """Every other set of features follows the confounder."""
        follows = np.arange(len(self.names)) // SET_SIZE % 2 == 0
        loadings = strength * follows * self.rng.uniform(0.2, 1, len(self.names))
        return self._noise() + np.outer(confounder, loadings)

    def _assays(self) -> dict[str, pd.DataFrame]:
        rng = self.rng
        shape = self.n, len(self.names)
        relapsed = (self.samples["plain_status"] == "relapse").to_numpy()
        mistyped = rng.uniform(size=shape) < 1 / self.n
        sets = np.arange(len(self.names)) // SET_SIZE
        # Material of the ill is often poor, and then low values go undetected.
        limit = np.where(relapsed, -0.6, -2.0)[:, None]
        detected = self._noise()
        assays = {
            "skewed": np.exp(1.5 * self._noise()),
            "rare": rng.uniform(size=shape) < rng.uniform(0.003, 0.04, shape[1]),
            "outliers": self._noise() + 100 * mistyped,
            "correlated": self._noise() + rng.standard_normal((self.n, sets.max() + 1))[:, sets],
            "curved": self._following(self.bend, 0.8) + 0.5 * self.age[:, None],
            "clonal": rng.uniform(size=shape) < expit(-3 + 1.5 * self.age)[:, None],
            "batched": self._noise() + 0.7 * rng.standard_normal((BATCHES, shape[1]))[self.batch],
            "staged": self._following(self.stage == 3, 1.5),
            "failed": np.where(rng.uniform(size=shape) < 0.03 + 0.25 * relapsed[:, None], np.nan, self._noise()),
            "undetected": np.where(detected < limit, np.nan, detected),
        }
        self.samples["age_recorded"] = self.samples["age"].mask(rng.uniform(size=self.n) < 0.1 + 0.3 * relapsed)
        return {name: pd.DataFrame(np.round(1.0 * values, 3), self.ids, self.names) for name, values in assays.items()}

    def _labs(self) -> pd.DataFrame:
        """Yearly visits. The first marker follows the bend in age."""
        levels = self.rng.standard_normal((self.n, MARKERS))
        levels[:, 0] += self.bend
        visits = []
        for year in range(4):
            values = levels + 0.5 * self.rng.standard_normal(levels.shape)
            frame = pd.DataFrame(values.round(3), self.ids, [f"m{number}" for number in range(MARKERS)])
            visits.append(frame.assign(time=year))
        return pd.concat(visits)

    def _diseases(self) -> dict[str, pd.DataFrame]:
        """Coded records for an atlas. The rate of the first disease bends with age, and the last is rare."""
        log_rates = [self.log_rates["curved"], *[self.log_rates["plain"]] * (DISEASES - 2), self.log_rates["few"] + 1]
        codes = [f"D{10 + number}" for number in range(DISEASES)]
        records = []
        for code, log_rate in zip(codes, log_rates, strict=True):
            time = (self.rng.exponential(size=self.n) / (0.09 * np.exp(log_rate))).round(4) + 0.00105
            records.append(pd.DataFrame({"code": code, "time": time}, self.ids)[time < self.samples["plain_end"]])
        listing = pd.DataFrame({"codes": codes}, pd.Index([f"disease{code}" for code in codes], name="name"))
        return {"records": pd.concat(records), "diseases": listing}

    def gene_sets(self) -> str:
        starts = range(0, len(self.names), SET_SIZE)
        return "".join("\t".join([f"set{start}", "", *self.names[start : start + SET_SIZE]]) + "\n" for start in starts)

    def sections(self) -> dict[str, Any]:
        """The study file, but for its analyses."""
        causes = {"censored": ["censored"], "causes": {"relapse": ["relapse"], "death": ["death"]}}
        years = {"unit": "years", "horizons": [5]}
        endpoints: dict[str, Any] = {
            name: {"time": f"{name}_time", "status": f"{name}_status", **causes, **years} for name in self.log_rates
        }
        for name in ("plain", "curved"):
            first_of = {cause: {"time": f"{name}_{cause}"} for cause in ("relapse", "death")}
            endpoints[f"{name}_course"] = {"time": f"{name}_end", "first_of": first_of, "tie_order": list(first_of)}
        first_of = {"disease": {"records": ["hospital"]}, "death": {"time": "plain_death"}}  # type: ignore[dict-item]
        endpoints["diseases"] = {"for_each": "diseases.csv", "time": "plain_end", "first_of": first_of}
        files = self.tables.keys() - {"samples", "labs", "records", "diseases"}
        assays: dict[str, Any] = {name: {"path": f"{name}.csv"} for name in sorted(files)}
        assays["declared"] = {"path": "batched.csv", "batch": "plate"}
        return {
            "samples": {"path": "samples.csv", "id": "sample"},
            "records": {"hospital": {"path": "records.csv", "id": "sample", "code": "code", "date": "time"}},
            "endpoints": endpoints,
            "assays": assays,
            "markers": {"labs": {"path": "labs.csv", "id": "sample", "time": "time"}},
        }


def _scan(assay: str, endpoint: str, *adjust: str, **keys: Any) -> dict[str, Any]:
    covariates = list(adjust or ("age", "sex"))
    return {"kind": "scan", "assay": assay, "endpoint": endpoint, "cause": "relapse", "adjust": covariates, **keys}


def _model(endpoint: str, *terms: str) -> dict[str, Any]:
    return {"kind": "model", "endpoint": endpoint, "cause": "relapse", "terms": list(terms)}


def _course(endpoint: str, *terms: str) -> dict[str, Any]:
    moves = {"start": ["relapse", "death"], "relapse": ["death"]}
    return {"kind": "multistate", "endpoint": f"{endpoint}_course", "transitions": moves, "terms": list(terms)}


NOISE = [f"x{number}" for number in range(8)]
ANALYSES = {
    "skewed": _scan("skewed", "plain"),
    "rare": _scan("rare", "plain"),
    "outliers": _scan("outliers", "plain"),
    "correlated": _scan("correlated", "plain", gene_sets="sets.gmt"),
    "thin_levels": _scan("skewed", "plain", "age", "histology"),
    "few_events": _scan("skewed", "few"),
    "few_events_rare": _scan("rare", "few"),
    "few_events_many_terms": _scan("correlated", "few", "age", "sex", *NOISE),
    "curved_age": _scan("curved", "curved", gene_sets="sets.gmt"),
    "curved_age_mutations": _scan("clonal", "curved"),
    "stage_as_number": _scan("staged", "staged", "age", "stage_number"),
    "stage_unknown": _scan("staged", "staged", "age", "stage_reported"),
    "batch_declared": _scan("declared", "batched"),
    "batch_undeclared": _scan("batched", "batched"),
    "batch_follow_up": _scan("batched", "waves"),
    "failed_assays": _scan("failed", "plain"),
    "undetected": _scan("undetected", "plain"),
    "covariate_gaps": _scan("curved", "plain", "age_recorded", "sex"),
    "atlas": _scan("curved", "diseases") | {"cause": "disease"},
    "grid": {
        "kind": "scan",
        "assay": "curved",
        "cause": "relapse",
        "adjust": ["age", "sex"],
        "grid": {"endpoint": ["plain", "curved"]},
    },
    "model_thin_levels": _model("plain", "age", "histology", "count"),
    "model_few_events": _model("few", "age", "histology", "count"),
    "model_curved_age": _model("curved", "age", "marker"),
    "model_stage_unknown": _model("staged", "stage_reported", "marker_of_stage"),
    "course_thin_levels": _course("plain", "sex", "histology", "count"),
    "course_curved_age": _course("curved", "age", "marker"),
    "joint_curved_age": {
        "kind": "joint",
        "markers": "labs",
        "endpoint": "curved",
        "cause": "relapse",
        "adjust": ["age"],
    },
}
