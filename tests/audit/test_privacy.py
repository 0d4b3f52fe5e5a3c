"""Marked IDs, planted wherever a user can put one, must reach nothing that is shared."""

import io
import json
import re
import shutil
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest

from survcore.analyses.risk.predict import new_files, predict_files
from survcore.analyses.risk.predictor import load_model
from survcore.audit.bundle import write_bundle
from survcore.audit.results import FinishedRun
from survcore.cohort.check import check_study
from survcore.errors import InputError
from survcore.simulation import simulate
from survcore.study.load import load_study, parse_study
from survcore.study.sharing import is_plain
from survcore.study.yaml_file import read_yaml
from tests.pipeline.projects import SCAN, STUDY, Project

MARK = re.compile(rb"(?i)zqx|77310\d\d\d")
MODEL = {"kind": "model", "endpoint": "first", "cause": "relapse"}


def plant(folder):
    """Samples are zqxS…, hospital numbers 77310… and zqxH…, pairs zqxF…. ZQX alone stands for a person's name."""
    data = simulate(n_samples=160, n_features=4)
    ids = [f"zqxS{number:03}" for number in range(160)]
    renamed = dict(zip(data.samples.index, ids, strict=True))
    samples = data.samples.rename(index=renamed).assign(
        mrn=77310000 + np.arange(160),
        hospital=[f"zqxH{number}" for number in range(160)],
        pair=[f"zqxF{number // 2}" for number in range(160)],
        ward=["zqxS005 only"] * 4 + ["north", "south"] * 78,
        ZQX_remark="seen by ZQX",
    )
    samples.iloc[7, samples.columns.get_loc("status")] = "moved, see zqxH7"
    samples.iloc[8, samples.columns.get_loc("sex")] = "zqxH8"
    (folder / "ZQX folder").mkdir(parents=True)
    with pd.ExcelWriter(folder / "ZQX folder/clinic ZQX.xlsx") as book:
        samples.to_excel(book, sheet_name="ZQX sheet")
        samples[["age"]].to_excel(book, sheet_name="ZQX other")
    samples.to_csv(folder / "external.ZQX.csv")
    extra = pd.DataFrame({"size": np.arange(161) % 7}, pd.Index([*ids, "zqxS900"], name="sample"))
    extra.to_csv(folder / "zqxS001.tsv", sep="\t")

    features = data.features.round(3).rename(index=renamed)
    features.assign(ZQX_words="ZQX").to_csv(folder / "by_sample_ZQX.csv")
    matrix = features.T.rename_axis(index="gene", columns=None)
    matrix = matrix.assign(zqxS901=1.5, zqxS902=2.5, ZQX="AA", description=["first seen in ZQXS012", "a kinase"] * 2)
    matrix["Identification type zqxS003"] = "By matching"
    matrix.to_csv(folder / "rna_zqxS004.tsv.gz", sep="\t")
    names = pd.DataFrame({"tube": [f"zqxT{number}" for number in range(160)], "sample": ids})
    names.to_csv(folder / "ZQX tubes.csv", index=False)
    features.set_axis(names["tube"]).to_csv(folder / "tubes.csv")
    visits = data.visits.assign(sample=data.visits["sample"].map(renamed), ZQX_nurse="ZQX")
    visits.to_csv(folder / "ZQX labs.csv", index=False)
    marker = data.visits.columns[2]
    first, second = visits["sample"].unique()[[20, 21]]

    filters = {
        "by_id": "sample not in ['zqxS010']",
        "by_number": "mrn != 77310011 and age > 20",
        "by_range": "mrn > 77310002",
        "by_text": "hospital != 'zqxH12' and pair != 'zqxF30'",
        "by_stray_level": "ward != 'zqxS005 only'",
        "harmless": "age >= 40 and stage in ['I', 'II']",
    }
    one = {"features": ["fading"], "models": ["cause_specific"], "sensitivity": {"top": 0}}
    study = STUDY | {
        "samples": {
            "path": str(folder / "ZQX folder/clinic ZQX.xlsx"),
            "id": "sample",
            "missing": ["zqxH8", "-99"],
            "join": [{"path": "zqxS001.tsv", "id": "sample", "missing": ["zqxS900"]}],
            "factors": {
                "arm": {"column": "sample", "merge": {"early": ids[:80], "late": ids[80:]}},
                "stage": {"levels": ["I", "II", "III"]},
                "unused": {"column": "ward", "missing": ["zqxS005 only"]},
            },
        },
        "endpoints": {"first": STUDY["endpoints"]["first"] | {"unknown": ["moved, see zqxH7"]}},
        "assays": {
            "rna": {"path": "rna_zqxS004.tsv.gz", "ignore_columns": ["zqxS902"], "id_pattern": "^(zqxS.*)"},
            "wide": {"path": "by_sample_ZQX.csv", "missing": ["zqxH9 lost"]},
            "tubes": {"path": "tubes.csv", "id_map": {"path": "ZQX tubes.csv", "name": "tube", "id": "sample"}},
        },
        "markers": {"labs": {"path": "ZQX labs.csv", "id": "sample", "time": "time"}},
        "analyses": {
            "main": SCAN
            | {"adjust": ["age", "wide:fading", "tubes:death_driver"], "strata": ["ward"], "group_by": "arm"},
            "pairs": MODEL | {"terms": ["age", "sex"], "strata": ["pair"], "cluster": "pair"},
            "filtered": SCAN | one | {"grid": {"include": filters}},
            "prognosis": MODEL
            | {
                "kind": "risk",
                "terms": ["age", "stage", "arm", "rna:fading"],
                "strata": ["ward"],
                "folds": 2,
                "models": ["cause_specific"],
            },
            "validated": MODEL
            | {"kind": "risk", "terms": ["age"], "folds": 2, "external": {"other": {"samples": "external.ZQX.csv"}}},
            "course": MODEL
            | {
                "kind": "joint",
                "markers": "labs",
                "baseline": "weibull",
                "contrasts": {"two": {"numerator": {"sample": first}, "denominator": {"sample": second}}},
            },
        },
    }
    study["analyses"]["course"]["features"] = [marker]
    study["analyses"]["last_value"] = MODEL | {"kind": "scan", "markers": "labs", "sensitivity": {"top": 0}}
    project = Project(folder)
    project.file.write_text(json.dumps(study))
    return project


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    project = plant(tmp_path_factory.mktemp("ZQX") / "study").run()
    write_bundle(FinishedRun.open(project.results), project.folder / "shared.zip")
    return project


def texts(name, content):
    """A file's name and content, with whatever it packs or compresses."""
    yield name, name.encode() + content
    if name.endswith((".zip", ".xlsx")):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                yield from texts(f"{name}/{member}", archive.read(member))
    elif name.endswith(".parquet"):
        yield name, pd.read_parquet(io.BytesIO(content)).to_csv().encode()
    elif name.endswith(".pdf"):
        for stream in re.findall(rb"(?s)stream\r?\n(x\x9c.*?)endstream", content):
            yield name, zlib.decompressobj().decompress(stream)


def marks_in(name, content):
    """Compressed bytes hold any three letters by chance, and a number's digits any others."""
    found = []
    for place, text in texts(name, content):
        packed = place.endswith((".zip", ".xlsx", ".whl", ".parquet", ".pdf")) and b"\0" in text
        plain = re.sub(rb"\d*\.\d+|[0-9a-f]{64}|[\w+/=]{200,}|sha256-[\w+/=]+", b"", text)
        found += (
            []
            if packed
            else [(place, plain[max(0, hit.start() - 60) : hit.end() + 20]) for hit in MARK.finditer(plain)]
        )
    return found[:10]


def test_no_mark_is_shared(planted):
    private = planted.contents()
    for name in ("main/exclusions.tsv", "main/notes.tsv", "manifest.json"):
        assert marks_in(name, private[name]), f"the search is blind to {name}"
    for name in ("report.html", "results.xlsx", "methods.txt", "prognosis/model.json", "validated/model.json"):
        assert marks_in(name, private[name]) == []
    assert marks_in("shared.zip", (planted.folder / "shared.zip").read_bytes()) == []


def test_what_names_nobody_is_still_shown(planted):
    page = (planted.results / "report.html").read_text()
    for text in ("age &gt;= 40 and stage in", "I, II, III", "assays.rna", "subject A", "is text, so not a marker"):
        assert text in page
    assert planted.table("associations")["description"].dropna().unique().tolist() == ["a kinase"]
    with zipfile.ZipFile(planted.folder / "shared.zip") as archive:
        assert {"results/report.html", "results/main/associations.tsv"} <= set(archive.namelist())


def test_the_bundle_and_its_filters_give_back_the_whole_study(planted, tmp_path, survcore):
    shutil.unpack_archive(planted.folder / "shared.zip", tmp_path)
    with pytest.raises(InputError, match="a bundle withheld"):
        load_study(tmp_path / "study.yaml")
    original = FinishedRun.open(planted.results)
    for file in (*original.input_files().values(), planted.folder / "shared-filters.yaml"):
        shutil.copy(file, tmp_path)
    assert survcore("verify", tmp_path)[0] == 0
    bundle = FinishedRun.open(tmp_path)
    whole = bundle.study_at(bundle.input_files(), read_yaml(tmp_path / "shared-filters.yaml"))
    assert whole == original.study_at({name: tmp_path / name.rpartition("/")[2] for name in original.manifest.inputs})


def test_the_model_still_reads_new_samples(planted):
    predictor = load_model(planted.results / "validated/model.json")
    risks, _ = predict_files(predictor, new_files(predictor, planted.folder / "external.ZQX.csv", [], None), [])
    assert risks["risk"].notna().all() and predictor.samples.missing == ["-99"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"analyses": {"main": MODEL | {"terms": ["pair"]}}}, "'pair' has 80 level.* single people"),
        ({"analyses": {"main": MODEL | {"terms": ["age"], "group_by": "ward"}}}, "such as 'zqxS005 only'"),
        ({"analyses": {"without_ZQXS003": MODEL | {"terms": ["age"]}}}, "holds a sample's ID"),
        ({"study": {"title": "After zqxS003 withdrew"}}, "study.title: .* holds a sample's ID"),
        (
            {"analyses": {"main": MODEL | {"kind": "risk", "terms": ["age"], "profiles": {"zqxS003": {"age": 60}}}}},
            "profiles: 'zqxS003' holds",
        ),
    ],
)
def test_an_id_that_would_have_to_be_shown_is_refused(planted, change, message):
    study = json.loads(planted.file.read_text()) | {"analyses": {"main": MODEL | {"terms": ["age"]}}} | change
    with pytest.raises(InputError, match=message):
        check_study(parse_study(study, planted.folder))


def test_usual_codes_are_plain_and_serial_numbers_are_not():
    assert all(
        map(is_plain, ["1:DECEASED", "Died of Disease", "-9999", "999999", "n/a", "GX", "T1a", "[Not Available]"])
    )
    assert not any(map(is_plain, ["H1234", "1234567", "TCGA-A1-A0SB", "12-345", "see P0007"]))
