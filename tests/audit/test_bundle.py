import hashlib
import io
import json
import re
import shutil
import tomllib
import zipfile
from datetime import date
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest

from survcore.audit.bundle import bundle_places, shareable
from survcore.audit.rerun import compare_runs
from survcore.audit.results import FinishedRun
from survcore.audit.wheel import own_wheel
from survcore.errors import InputError
from survcore.pipeline import ROOT
from survcore.pipeline.receipts import Receipts
from survcore.results.declaration import ResultTable
from survcore.study.load import load_study


@pytest.fixture
def bundle(audited, survcore, tmp_path):
    def unpacked(*flags):
        status, output = survcore("bundle", audited.results, "--output", tmp_path / "crate.zip", *flags)
        assert status == 0, output
        shutil.unpack_archive(tmp_path / "crate.zip", tmp_path / "stranger")
        return tmp_path / "stranger"

    return unpacked


def files_in(folder):
    return {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}


def readable(file):
    if file.suffix == ".parquet":
        return pd.read_parquet(file).to_csv().encode() + file.read_bytes()
    if file.suffix in (".xlsx", ".whl"):
        with zipfile.ZipFile(file) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return file.read_bytes()


def test_beside_its_inputs_a_bundle_reproduces_the_tables_on_other_cores(audited, bundle, survcore, tmp_path):
    folder = bundle()
    assert survcore("verify", folder)[0] == 1 and survcore("verify", folder, "--no-inputs")[0] == 0
    assay = load_study(audited.file).assays["rna"].path
    for file in (audited.folder / "samples.tsv", assay, tmp_path / "crate-filters.yaml"):
        shutil.copy(file, folder)
    status, output = survcore("verify", folder, "--rerun", "--cores", 2, "--keep", folder / "rerun")
    assert status == 0, output
    assert re.search(r"gave (\d+) of \1 tables identically", output)
    twins = audited.contents("*.tsv")
    assert {name: (folder / "rerun" / name).read_bytes() for name in twins} == twins
    assert json.loads((folder / "rerun/manifest.json").read_text())["shards"] == 2


def test_by_default_it_holds_no_sample_and_no_folder(audited, bundle, tmp_path_factory):
    files = files_in(bundle())
    assert b"P00007" in audited.contents()["main/exclusions.tsv"]
    folders = "|".join(re.escape(str(path)) for path in (tmp_path_factory.getbasetemp(), ROOT))
    private = re.compile(rf"\bP00\d\d\d\b|laboratory\d|{folders}/".encode())
    assert [name for name, file in files.items() if private.search(readable(file))] == []
    assert {"results/report.html", "results/main/associations.parquet", "results/main/incidence.tsv"} <= set(files)
    with pytest.raises(InputError, match="include"):  # it must never run as if it had no filter
        load_study(files["study.yaml"])


def test_no_hash_in_it_can_confirm_a_guess_at_who_was_excluded(audited, bundle):
    stranger = FinishedRun.open(bundle())
    own = FinishedRun.open(audited.results).manifest.outputs
    published = b"".join(map(readable, files_in(stranger.folder.parent).values()))
    assert not any(own[f"main/exclusions.{ending}"].encode() in published for ending in ("tsv", "parquet"))
    assert own["main/flow.tsv"].encode() in published
    # A stamp hashes what its job read, so each that covers the exclusions must cover the whole cohort too.
    readers = [job for job in audited.plan().jobs.values() if "main/exclusions.parquet" in job.files]
    assert readers and all(any("cohort/samples" in name for name in job.files) for job in readers)
    found = compare_runs(stranger, FinishedRun.open(audited.results))
    assert not found.problems and any("have no checksum in the bundle" in remark for remark in found.remarks)


def test_no_hash_in_it_can_confirm_a_guess_at_a_filter_or_a_withdrawal(audited, bundle, tmp_path):
    files = files_in(bundle())
    published = b"".join(file.read_bytes() for file in files.values())
    assert hashlib.sha256((tmp_path / "crate-filters.yaml").read_bytes()).hexdigest().encode() not in published
    receipts = Receipts(audited.plan(shards=2))
    shown = [job for job in receipts.plan.jobs.values() if receipts.stamp(job).encode() in published]
    assert {"report", "scan_merge"} <= {job.rule for job in shown}, "the search is blind"
    assert [job.id for job in shown if not any("cohort/samples" in name for name in job.files)] == []


def test_a_table_is_private_unless_declared_and_without_sample_columns(audited, reseal):
    (audited.results / "main/novel.tsv").write_text("")
    reseal(audited.results, lambda manifest: manifest["outputs"].update({"main/novel.tsv": ""}))
    shared = set(shareable(FinishedRun.open(audited.results)))
    assert "main/flow.tsv" in shared and shared.isdisjoint(
        {"main/novel.tsv", "main/exclusions.tsv", "main/notes.parquet"}
    )
    with pytest.raises(ValueError, match="cannot be shared"):
        ResultTable("exclusions", columns="id reason", shared=True)


def test_a_report_that_shows_samples_stays_out(audited, reseal):
    reseal(audited.results, lambda manifest: manifest["settings"]["study"].update(show_samples=True))
    assert {Path(name).parent.name for name in shareable(FinishedRun.open(audited.results))} == {"main"}


def test_asked_for_everything_it_stands_alone(audited, bundle, survcore):
    folder = bundle("--with-samples", "--with-inputs")
    status, output = survcore("verify", folder)
    assert status == 0 and "left out" not in output and "has changed" not in output
    assert (folder / "results/main/exclusions.tsv").exists()
    assert load_study(folder / "study.yaml").analyses == load_study(audited.file).analyses
    assert "rna 100%.tsv: the same content, now at rna 100%.tsv" in survcore("diff", audited.results, folder)[1]


@pytest.mark.parametrize(
    "flags", [(), ("--with-inputs", "--author", "A. Name", "--licence", "https://spdx.org/licenses/CC0-1.0")]
)
def test_it_meets_what_ro_crate_requires(bundle, flags):
    files = files_in(bundle(*flags))
    crate = json.loads(files.pop("ro-crate-metadata.json").read_text())
    entities = {entity["@id"]: entity for entity in crate["@graph"]}
    assert crate["@context"][0] == "https://w3id.org/ro/crate/1.1/context" and len(entities) == len(crate["@graph"])
    descriptor = entities["ro-crate-metadata.json"]
    assert descriptor.pop("conformsTo") == {"@id": "https://w3id.org/ro/crate/1.1"}
    root = entities[descriptor["about"]["@id"]]
    assert (descriptor["@type"], root["@type"], root["@id"]) == ("CreativeWork", "Dataset", "./")
    assert root["name"] and root["description"] and root["license"] and date.fromisoformat(root["datePublished"])
    for name, entity in entities.items():
        assert entity["@type"] and re.fullmatch(r"([\w./:#~-]|%[0-9A-F]{2})+", name)
        values = [item for value in entity.values() for item in (value if isinstance(value, list) else [value])]
        assert all(list(item) == ["@id"] and item["@id"] in entities for item in values if isinstance(item, dict))
    software = entities["#survcore"]
    assert software["name"] and software["version"] and files[unquote(software["url"])].suffix == ".whl"
    parts = {unquote(part["@id"]): entities[part["@id"]] for part in root["hasPart"]}
    assert {name: (part["@type"], part["sha256"]) for name, part in parts.items()} == {
        name: ("File", hashlib.sha256(file.read_bytes()).hexdigest()) for name, file in files.items()
    }


def test_it_refuses_edited_results_and_replaces_nothing(audited, survcore, tmp_path):
    (tmp_path / "taken.zip").write_text("mine")
    assert "exists" in survcore("bundle", audited.results, "--output", tmp_path / "taken.zip")[1]
    assert "stray" in survcore("bundle", audited.results, "--output", audited.results / "in.zip")[1]
    (audited.results / "report.html").write_text("")
    assert "edited: report.html" in survcore("bundle", audited.results, "--output", tmp_path / "new.zip")[1]
    assert [file.name for file in tmp_path.glob("*.*")] == ["taken.zip"]


def test_inputs_keep_apart_from_each_other_and_from_the_bundles_files():
    assert bundle_places(["/a/g.bed", "/a/g.fam", "../b/g.fam", "data/x.tsv", "results/x.tsv", "x.tsv"]) == {
        "data/x.tsv": "data/x.tsv",
        "results/x.tsv": "inputs-2/x.tsv",
        "x.tsv": "x.tsv",
        "/a/g.bed": "g.bed",
        "/a/g.fam": "g.fam",
        "../b/g.fam": "inputs-5/g.fam",
    }


def test_its_wheel_holds_the_workflow_that_a_built_one_does():
    targets = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]
    expected = set()
    for source, place in targets["wheel"]["force-include"].items():
        expected |= {f"{place}/{name}" for name in files_in(ROOT / source)} or {place}
    with zipfile.ZipFile(io.BytesIO(own_wheel()[1])) as wheel:
        assert {name for name in wheel.namelist() if "/bundled/" in name} == expected
        assert "survcore/cli.py" in wheel.namelist()


def test_under_disclosure_only_masked_tables_leave_and_nothing_is_fitted_again(audited, bundle, survcore, tmp_path):
    audited.run(shards=2)  # since the copy lies elsewhere
    audited.set({"study.disclosure": {"min_count": 5}})
    audited.run(shards=2)
    assert {job.partition(".")[0] for job in audited.redone} == {"draw", "report", "manifest"}
    files = files_in(bundle() / "results")
    tables = [name for name in files if name.endswith((".tsv", ".parquet", ".rnk"))]
    assert "main/disclosed/associations.tsv" in tables
    assert all("/disclosed/" in name or "/figures/" in name for name in tables)
    assert survcore("verify", tmp_path / "stranger", "--no-inputs")[0] == 0
    assert survcore("verify", audited.results)[0] == 0

    # Guesses at a short table could be tested against its checksum.
    exact = hashlib.sha256((audited.results / "main/flow.tsv").read_bytes()).hexdigest().encode()
    assert not any(exact in file.read_bytes() for file in files_in(tmp_path / "stranger").values())
    found = compare_runs(FinishedRun.open(tmp_path / "stranger"), FinishedRun.open(audited.results))
    masked = sum(name.endswith(".parquet") for name in tables)
    assert not found.problems and f"The rerun gave {masked} of {masked} tables identically." in found.remarks

    audited.set({"study.disclosure": None})
    assert not audited.run(shards=2).contents("main/disclosed/*")
