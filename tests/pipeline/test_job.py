import hashlib
import json
import shutil
import threading
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from survcore.analyses.costs import Size
from survcore.analyses.steps import Shards
from survcore.errors import InputError
from survcore.pipeline.code import source_hash
from survcore.pipeline.job import run_job
from survcore.pipeline.plan import Plan
from survcore.results.digests import hash_of


def test_the_manifest_lists_every_input_and_result(finished):
    manifest = json.loads((finished.results / "manifest.json").read_text())
    files = {
        name: content
        for name, content in finished.contents().items()
        if not name.startswith((".", "logs/")) and name != "manifest.json"
    }
    assert manifest["outputs"] == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert manifest["inputs"] == {
        name: hashlib.sha256((finished.folder / name).read_bytes()).hexdigest() for name in ("rna.tsv", "samples.tsv")
    }
    assert manifest["settings"]["analyses"]["main"]["ties"] == "efron"
    assert {"survcore", "python", "numpy"} <= set(manifest["software"])
    assert {"llvmlite", "pydantic-core"} <= set(manifest["packages"]) and "ruff" not in manifest["packages"]
    assert (manifest["seed"], manifest["code"]["source_hash"]) == (1, source_hash())
    assert {name for job in manifest["jobs"] for name in job["outputs"]} >= set(manifest["outputs"])


def test_every_result_has_its_jobs_stamp_and_a_twin(finished):
    jobs = json.loads((finished.results / "manifest.json").read_text())["jobs"]
    tables = {name: job["settings_hash"] for job in jobs for name in job["outputs"] if name.endswith(".parquet")}
    assert set(tables) == set(finished.contents("*.parquet"))
    # The cleaning's own stamp would confirm a guess at a filter, so its tables' stamp covers the samples too.
    (clean,) = (job for job in jobs if job["rule"] == "clean")
    samples = hashlib.sha256((finished.results / ".survcore/analyses/main/cohort/samples.parquet").read_bytes())
    tables |= dict.fromkeys(clean["outputs"], hash_of([clean["settings_hash"], samples.hexdigest()]))
    for name in finished.contents("main/*.parquet"):
        metadata = pq.read_schema(finished.results / name).metadata
        assert metadata[b"survcore.settings_hash"].decode() == tables[name]
        assert metadata[b"survcore.format_version"] == b"1"
        assert (finished.results / name).with_suffix(".tsv").exists()


def frozen(project):
    plan = project.plan()
    plan.freeze()
    return plan


def test_a_frozen_plan_outlives_its_study_file(project):
    plan = frozen(project)
    project.file.unlink()
    thawed = Plan.frozen(project.results, plan.run)
    assert (thawed.study, list(thawed.jobs), thawed.jobs["report"]) == (
        plan.study,
        list(plan.jobs),
        plan.jobs["report"],
    )


def test_a_job_waits_for_a_plan_that_is_late_but_not_for_one_that_is_gone(project):
    plan = replace(project.plan(), run="2")
    threading.Timer(0.3, plan.freeze).start()
    assert Plan.frozen(project.results, "2", patience=30).run == "2"
    with pytest.raises(InputError, match="a run that has ended"):
        Plan.frozen(project.results, "1", patience=1e9)


def test_a_job_refuses_data_that_changed_after_the_launch(project):
    plan = frozen(project)
    with (project.folder / "rna.tsv").open("a") as file:
        file.write("\n")
    with pytest.raises(InputError, match=r"rna\.tsv changed after the run started"):
        run_job(plan, plan.jobs["ingest.rna"], 1)


def test_a_job_refuses_inputs_made_with_other_settings(finished):
    finished.set({"analyses.main.ties": "breslow"})
    plan = frozen(finished)
    with pytest.raises(InputError, match=r"fit\.main\.1-of-1 last ran with other settings"):
        run_job(plan, plan.jobs["scan_merge.main"], 1)


def test_the_report_refuses_a_table_that_was_swapped(finished):
    plan = frozen(finished)
    shutil.copy(finished.results / "main/incidence.parquet", finished.results / "main/summary.parquet")
    for job in ("draw.main", "manifest"):
        with pytest.raises(InputError, match=r"summary\.parquet changed after it was written"):
            run_job(plan, plan.jobs[job], 1)


@pytest.mark.parametrize(
    ("samples", "features", "shards"), [(12, 1, 1), (1903, 489, 1), (1000, 850_000, 26), (500_000, 3000, 11)]
)
def test_shards_follow_the_size_of_the_data(samples, features, shards):
    assert len(Shards()(Size(samples, features), None)) == shards


def test_figures_are_recorded_restored_and_never_left_over(finished):
    figures = set(finished.contents("*.svg"))
    assert figures < set(json.loads((finished.results / "manifest.json").read_text())["outputs"])
    dropped = next(name for name in figures if "fine-gray" in name)
    (finished.results / dropped).write_text("my version")
    assert finished.stale() == {"draw.main"}

    (finished.results / "main/figures/mine.svg").write_text("my own")
    finished.set({"analyses.main.models": ["cause_specific"], "analyses.main.features": ["fading"]})
    now = finished.run().contents("*.svg")
    assert [now[name] for name in now if "fine-gray" in name] == [b"my version"]
    assert now["main/figures/mine.svg"] == b"my own"


def test_the_manifest_names_every_machine_that_ran_a_job(finished):
    receipt = finished.results / ".survcore/receipts/scan_merge.main.json"
    content = json.loads(receipt.read_text())
    receipt.write_text(json.dumps(content | {"machine": content["machine"] | {"processor": "~other"}}))
    plan = frozen(finished)
    run_job(replace(plan, forced=["manifest"]), plan.jobs["manifest"], 1)
    platform = json.loads((finished.results / "manifest.json").read_text())["platform"]
    assert platform == content["machine"] | {"processor": f"{content['machine']['processor']} and ~other"}
