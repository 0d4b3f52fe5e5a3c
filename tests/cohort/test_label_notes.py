from survcore.cohort.check import check_study
from survcore.study.load import parse_study
from tests.report.conftest import example_data


def test_check_names_each_label_that_would_do_nothing(tmp_path):
    for name, table in example_data().items():
        table.to_csv(tmp_path / f"{name}.csv")
    causes = {"relapse": ["relapse"], "death": ["death"]}
    names = ["AGE", "stage", "stgae", "rna:fading", "rna:fadnig"]
    settings = {
        "samples": {"path": "samples.csv", "id": "sample"},
        "assays": {"rna": {"path": "rna.csv"}},
        "endpoints": {"first": {"time": "time", "status": "status", "censored": ["censored"], "causes": causes}},
        "analyses": {"scan": {"kind": "scan", "endpoint": "first", "cause": "relapse", "assay": "rna"}},
        "labels": {"variables": {name: f"Words for {name}" for name in names}},
    }
    first, second = (line for line in check_study(parse_study(settings, tmp_path)).split("\n") if "labels." in line)
    assert "'stgae'" in first and "Did you mean 'stage'?" in first
    assert "'rna:fadnig'" in second and "Did you mean 'fading'?" in second
