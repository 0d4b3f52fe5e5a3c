import pandas as pd
import pytest

from survcore.cohort.assays.features import Features
from survcore.cohort.assays.ingest import ingest
from survcore.cohort.build import build_cohort
from survcore.cohort.check import check_study
from survcore.cohort.cohort import Cohort
from survcore.cohort.genotypes.store import open_store
from survcore.results.tables import read_table, write_table
from survcore.study.load import parse_study

IDS = list("abcdef")


class Workbench:
    """A six-sample study, of which a test replaces the parts that it is about."""

    def __init__(self, folder):
        self.folder = folder
        self.samples = {"path": "samples.csv", "id": "id"}
        self.endpoint = {"time": "time", "status": "status", "censored": 0, "causes": {"relapse": 1, "death": 2}}
        self.assays = {"rna": {"path": "rna.csv"}}
        self.markers = {}
        self.records = {}
        self.analysis = {"kind": "scan", "endpoint": "e", "cause": "relapse", "assay": "rna"}
        self.clinical()
        self.assay(x=[1.5, 2, 3, 4, 5, 9])

    def write(self, name, **columns):
        pd.DataFrame({key: pd.Series(list(cells), dtype=object) for key, cells in columns.items()}).to_csv(
            self.folder / name, index=False
        )

    def clinical(self, **columns):
        self.write("samples.csv", **{"id": IDS, "time": range(1, 7), "status": [1, 2, 0, 1, 2, 0]} | columns)

    def assay(self, name="rna", ids=IDS, rows=(), **features):
        frame = pd.DataFrame([[feature, *cells] for feature, cells in (*features.items(), *rows)], dtype=object)
        frame.to_csv(self.folder / f"{name}.csv", index=False, header=["gene", *ids])
        self.assays.setdefault(name, {"path": f"{name}.csv"})

    def study(self, **analysis):
        sections = {"samples": self.samples, "assays": self.assays, "markers": self.markers}
        sections["records"] = self.records
        named = {"endpoints": {"e": self.endpoint}, "analyses": {"main": self.analysis | analysis}}
        return parse_study(sections | named, self.folder)

    def check(self, **analysis):
        return check_study(self.study(**analysis))

    def _built(self, analysis):
        """By way of files, as in a run."""
        study, stores = self.study(**analysis), {}
        for name in study.assays:
            ingest(study, name, self.folder / f"{name}.store", "stamp")
            stores[name] = open_store(self.folder / f"{name}.store", study.assays[name])
        for name, table in build_cohort(study, "main", stores).tables().items():
            write_table(table, self.folder / f"{name}.table", "stamp")
        cohort = Cohort(study, "main", lambda name: read_table(self.folder / f"{name}.table"))
        return cohort, Features(study, "main", cohort, stores)

    def cohort(self, **analysis):
        return self._built(analysis)[0]

    def features(self, **analysis):
        return self._built(analysis)[1]

    def block(self, **analysis):
        (block,) = self.features(**analysis).blocks()
        return block

    def reasons(self, **analysis):
        return self.cohort(**analysis).exclusions.set_index("id")["reason"].to_dict()

    def outcome(self, **analysis):
        samples = self.cohort(**analysis).tables()["samples"]
        return {row.sample: (pytest.approx(row.time), row.status) for row in samples.itertuples()}


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path)
