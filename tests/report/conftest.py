"""Runs a small study's steps in this process, and draws its report."""

import pkgutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import survcore as sc
from survcore.analyses import KINDS, tables_of
from survcore.analyses.task import Task
from survcore.cohort.assays.ingest import ingest
from survcore.cohort.assays.store import Store
from survcore.cohort.build import build_cohort
from survcore.results.tables import write_table
from survcore.study.load import parse_study
from tests.analyses.crossing import held_whole
from tests.pdfs import real_pdfs
from tests.report.pages import report_files


def example_data():
    study, random = sc.simulate(500, 4, seed=2), np.random.default_rng(0)
    samples = study.samples.assign(
        entry=(study.samples.time * random.uniform(-1, 0.8, 500)).clip(0),
        weight=random.uniform(0.5, 2, 500),
        family=random.integers(0, 200, 500),
    )
    copies = pd.DataFrame(random.normal(size=(500, 4)), study.features.index, study.features.columns)
    visits = pd.concat([study.features.assign(time=0), (study.features + copies).assign(time=10)])
    return {"samples": samples, "rna": study.features, "copies": copies, "labs": visits.iloc[20:]}


@pytest.fixture
def data():
    return example_data()


@pytest.fixture
def analyse(tmp_path, data):
    return analyser(tmp_path, data)


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    """A finished report on features that have positions, and names that try to become code."""
    folder, data = tmp_path_factory.mktemp("hostile"), example_data()
    names = [
        "</script><img src=x onerror='window.injected=1'>&amp;\"",
        '=HYPERLINK("x")<!--<script>$\\x$ {{7*7}}',
        "../<svg onload=window.injected=1>",
    ]
    features = data["rna"].rename(columns=dict(zip(data["rna"].columns.drop("fading"), names, strict=True))).T
    features.insert(0, "position", [100, 5000, 70, 900])
    features.insert(0, "chromosome", ["1", "1", "2", "X"])
    data["rna"] = features.rename_axis(index="feature", columns=None)
    results = analyser(folder, data)(title=names[0], group_by="stage", include="sample != 'P00007'")
    with real_pdfs():
        results.page()
    results.folder, results.names = folder / "results", names
    return results


def analyser(tmp_path, data):
    def run(endpoint=None, title="A study", about=None, **settings):
        for name, table in data.items():
            table.to_csv(tmp_path / f"{name}.csv")
        causes = {cause: [cause] for cause in sorted(set(data["samples"].status) - {"censored"})}
        outcome = {"time": "time", "status": "status", "censored": ["censored"], "causes": causes, "horizons": [24]}
        scan = {"kind": "scan", "endpoint": "first", "cause": "relapse", "assay": "rna", "adjust": ["age", "sex"]}
        if settings.get("kind") == "model":
            del scan["assay"], scan["adjust"]
        mapping = {
            "study": {"title": title} | (about or {}),
            "samples": {"path": str(tmp_path / "samples.csv"), "id": "sample"},
            "endpoints": {"first": outcome | (endpoint or {})},
            "assays": {name: {"path": f"{name}.csv"} for name in ("rna", "copies")},
            "markers": {"labs": {"path": "labs.csv", "id": "sample", "time": "time"}},
            "analyses": {"scan": scan | settings},
        }
        study, stores = parse_study(mapping, tmp_path), {}
        for name in study.assays_of("scan"):
            ingest(study, name, tmp_path / f"{name}.parquet", "stamp")
            stores[name] = Store(tmp_path / f"{name}.parquet")
        cohort, tables = build_cohort(study, "scan", stores).tables(), {}
        for step in KINDS[study.analyses["scan"].kind].steps:
            made = held_whole(pkgutil.resolve_name(step.function)(Task(study, "scan", stores, cohort.get, tables.get)))
            assert set(made) == set(step.tables)
            for declared in step.writes:
                declared.check(made[declared.name])
            tables |= made

        def page():
            for name, table in (cohort | tables).items():
                if isinstance(table, pd.DataFrame):
                    is_result = name in cohort or name in tables_of(study, "scan")
                    write_table(table, tmp_path / "results" / "scan" / f"{name}.parquet", "stamp", twin=is_result)
            provenance = {"settings_hash": "stamp", "software": {}, "inputs": {str(tmp_path / "rna.csv"): "0" * 64}}
            for name, content in report_files(study, tmp_path / "results", provenance).items():
                (tmp_path / "results" / name).parent.mkdir(exist_ok=True)
                (tmp_path / "results" / name).write_bytes(content)
            return (tmp_path / "results/report.html").read_text(encoding="utf-8")

        return SimpleNamespace(**tables, page=page, study=study)

    return run
