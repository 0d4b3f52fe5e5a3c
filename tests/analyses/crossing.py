"""Runs an analysis's steps in this process, so that settings can be crossed and their tables compared."""

import pkgutil
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from survcore.analyses import KINDS
from survcore.analyses.common_tables import OF_COHORT
from survcore.analyses.task import Task
from survcore.cohort.assays.ingest import ingest
from survcore.cohort.build import build_cohort
from survcore.cohort.check import check_study
from survcore.cohort.genotypes.store import open_store
from survcore.cohort.scores.definition import Definition
from survcore.cohort.scores.stores import OwnScores
from survcore.results.pieces import joined
from survcore.results.tables import write_table
from survcore.study.load import parse_study
from tests.report.pages import report_files

NAME = "crossed"


def example_data(n=240, seed=1):
    """`samples` with a column for every role, the assays `rna` and `copies`, and the markers `labs`. Times are tied.

    `status` has the causes relapse, death and other; `status2` counts other as death; `status1` has relapse alone.
    """
    random, ids = np.random.default_rng(seed), pd.Index([f"s{number:04d}" for number in range(n)], name="sample")
    rna = pd.DataFrame(random.normal(size=(n, 2)).round(3), ids, ["g1", "g2"])
    age, arm, grade = random.normal(60, 8, n).round(1), random.integers(0, 2, n), random.integers(0, 3, n)
    site = random.integers(0, 2, n)
    rates = [
        0.010 * np.exp(0.7 * site),
        0.020 * np.exp(0.6 * rna["g1"] + 0.02 * (age - 60) + 0.5 * arm + 0.2 * grade - 0.3 * site),
        0.010 * np.exp(0.04 * (age - 60) - 0.4 * arm),
        0.006 * np.exp(0.3 * rna["g2"]),
    ]
    times = np.column_stack([random.exponential(1 / np.asarray(rate)) for rate in rates])
    time, status = np.ceil(times.min(axis=1)), np.array(["censored", "relapse", "death", "other"])[times.argmin(axis=1)]
    columns = {
        "time": time,
        "status": status,
        "status2": np.where(status == "other", "death", status),
        "status1": np.where(status == "relapse", status, "censored"),
        "entry": np.floor(time * random.uniform(-1, 0.7, n).clip(0)),
        "age": age,
        "size": random.lognormal(size=n).round(2),
        "arm": np.array(["control", "treated"])[arm],
        "grade": np.array(["I", "II", "III"])[grade],
        "site": np.array(["north", "south"])[site],
        "weight": random.integers(1, 4, n),
        "family": [f"f{number}" for number in random.integers(0, n // 3, n)],
        # These change nothing as entry, as weights, as strata and as clusters.
        "zero": 0,
        "one": 1,
        "everyone": "all",
        "alone": ids,
    }
    visits = [(rna + random.normal(0, 0.5, rna.shape)).round(3).assign(time=day) for day in (0, 6.5, 20)]
    return {
        "samples": pd.DataFrame(columns, ids),
        "rna": rna,
        "copies": (rna + random.normal(size=rna.shape)).round(3),
        "labs": pd.concat(visits),
    }


def repeated(data, column="weight"):
    """Each sample as often as its weight says. The copies share `alone`, so that can be their cluster."""
    counts = data["samples"][column]

    def copies(table):
        parts = (table[counts[table.index].to_numpy() > copy] for copy in range(counts.max()))
        return pd.concat(part.set_axis(part.index + "x" * copy) for copy, part in enumerate(parts))

    return {name: copies(table) for name, table in data.items()}


def without(data, ids):
    return {name: table.drop(index=ids, errors="ignore") for name, table in data.items()}


def held_whole(tables):
    """A step's tables, also those that it gives in pieces."""
    return {
        name: ("".join if "." in name else joined)(content) if isinstance(content, Iterator) else content
        for name, content in tables.items()
    }


class Crossed:
    """One analysis of `data`, in a new folder under `parent`. A step runs when one of its tables is first asked for.

    `endpoint` adds to the endpoint's keys, and `sections` replaces whole sections of the study.
    """

    def __init__(self, parent, data, analysis, endpoint=None, **sections):
        self.folder, self._made = Path(tempfile.mkdtemp(dir=parent)), {}
        for name, table in data.items():
            table.to_csv(self.folder / f"{name}.csv")
        endpoint = {"time": "time", "status": "status2", "censored": ["censored"], "horizons": [24]} | (endpoint or {})
        seen = sorted(set(data["samples"][endpoint["status"]].dropna()) - {"censored"})
        mapping = {
            "samples": {"path": "samples.csv", "id": "sample"},
            "endpoints": {"first": {"causes": {cause: [cause] for cause in seen}} | endpoint},
            "assays": {name: {"path": f"{name}.csv"} for name in ("rna", "copies")},
            "markers": {"labs": {"path": "labs.csv", "id": "sample", "time": "time"}},
            "analyses": {NAME: {"endpoint": "first", "cause": "relapse"} | analysis},
        }
        self.study = parse_study(mapping | sections, self.folder)
        self.steps = KINDS[self.study.analyses[NAME].kind].steps

    def check(self):
        """What `survcore check` prints. It raises InputError for a refusal, as the constructor does."""
        return check_study(self.study)

    @cached_property
    def stores(self):
        return {name: self._store(name) for name in self.study.assays_of(NAME)}

    def _store(self, name):
        if derived := self.study.derived_assays.get(name):
            origin = self._store(derived.origin)
            return OwnScores(self.study, name, Definition.of(self.study, name, origin), origin)
        if not (path := self.folder / f"{name}.parquet").exists():
            ingest(self.study, name, path, "stamp")
        return open_store(path, self.study.assays[name])

    @cached_property
    def cohort(self):
        tables = build_cohort(self.study, NAME, self.stores).tables()
        for declared in OF_COHORT:
            declared.check(tables[declared.name])
        return tables

    def __getitem__(self, table):
        if table not in self._made:
            step = next(step for step in self.steps if table in step.tables)
            made = pkgutil.resolve_name(step.function)(
                Task(self.study, NAME, self.stores, self.cohort.get, self.__getitem__)
            )
            made = held_whole(made)
            assert set(made) == set(step.tables)
            for declared in () if step.parts else step.writes:
                declared.check(made[declared.name])
            self._made |= made
        return self._made[table]

    def tables(self):
        """Every table that is a result."""
        return {name: self[name] for step in self.steps if not step.parts for name in step.tables if "." not in name}

    def report(self):
        """The report's files by name, such as report.html and methods.txt."""
        for name, table in (self.cohort | self.tables()).items():
            write_table(table, self.folder / "results" / NAME / f"{name}.parquet", "stamp", twin=False)
        provenance = {"settings_hash": "stamp", "software": {}, "inputs": {}}
        return report_files(self.study, self.folder / "results", provenance)


def differences(first, second, rtol=1e-5):
    """Where two dicts of tables differ, as `table.column`, or as `table` if the rows or columns do."""
    found = set(first) ^ set(second)
    for name in set(first) & set(second):
        one, other = first[name], second[name]
        if one.shape != other.shape or set(one) != set(other):
            found.add(name)
        else:
            found |= {f"{name}.{column}" for column in one if not _same(one[column], other[column], rtol)}
    return found


def _same(one, other, rtol):
    if pd.api.types.is_numeric_dtype(one) and pd.api.types.is_numeric_dtype(other):
        numbers = (values.to_numpy(float, na_value=np.nan) for values in (one, other))
        return np.allclose(*numbers, rtol=rtol, atol=rtol / 10, equal_nan=True)
    return one.astype("str").fillna("").tolist() == other.astype("str").fillna("").tolist()
