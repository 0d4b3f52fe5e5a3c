import json
import os
import shutil

import pytest


def named(output):
    words = ("edited", "missing", "stray", "changed input", "missing input")
    return [line for line in output.splitlines() if line.partition(":")[0] in words]


def test_untouched_results_verify_after_a_move(audited, survcore):
    shutil.rmtree(audited.results / ".survcore")
    status, output = survcore("verify", audited.results)
    assert (status, output.splitlines()[-1]) == (0, "Verified.")
    assert "All 2 inputs are unchanged" in output


def test_each_output_is_named_when_edited_and_when_missing(audited, survcore):
    files = {name: content for name, content in audited.contents().items() if not name.startswith((".", "logs/"))}
    assert {name.rpartition(".")[2] for name in files} >= {"parquet", "tsv", "html", "json"}
    del files["manifest.json"]
    for name, content in files.items():
        path = audited.results / name
        before = path.stat()
        path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        status, output = survcore("verify", audited.results)
        assert (status, named(output)) == (1, [f"edited: {name}"])
        path.write_bytes(content)
    for name in files:
        (audited.results / name).unlink()
    assert sorted(named(survcore("verify", audited.results)[1])) == [f"missing: {name}" for name in sorted(files)]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace('"efron"', '"breslow"'),
        lambda text: text + "\n",
        lambda text: text[:200],
        lambda text: "[" * 100_000,
        lambda text: json.dumps(json.loads(text) | {"outputs": {"../study.yaml": ""}}),
        lambda text: json.dumps(json.loads(text) | {"jobs": 3}),
    ],
)
def test_an_edited_manifest_is_named(audited, survcore, edit):
    path = audited.results / "manifest.json"
    path.write_text(edit(path.read_text()))
    status, output = survcore("verify", audited.results, "--rerun")
    assert status == 1
    assert "edited: manifest.json" in output or "manifest.json is damaged" in output


def test_strays_are_named_but_not_what_a_run_leaves(audited, survcore):
    strays = ["logs/table.tsv", "main/.hidden.tsv", "main/associations (1).tsv", "old/deep/table.parquet"]
    for name in (*strays, "logs/report.log", "_removed/old/table.tsv", "README.md", "main/.DS_Store"):
        (audited.results / name).parent.mkdir(parents=True, exist_ok=True)
        (audited.results / name).touch()
    (audited.results / "up").symlink_to("..")
    assert named(survcore("verify", audited.results)[1]) == [f"stray: {name}" for name in (*strays, "up")]


def test_changed_and_moved_inputs(audited, survcore, tmp_path):
    with (audited.folder / "samples.tsv").open("a") as file:
        file.write("\n")
    status, output = survcore("verify", audited.results, "--rerun")
    assert (status, named(output)) == (1, ["changed input: samples.tsv"])
    assert "Nothing was recomputed" in output
    (tmp_path / "data").mkdir()
    (tmp_path / "data/samples.tsv").write_bytes((audited.folder / "samples.tsv").read_bytes()[:-1])
    (audited.folder / "samples.tsv").unlink()
    assert survcore("verify", audited.results)[0] == 0  # they are still where the run found them
    shutil.rmtree(audited.results / ".survcore")
    assert named(survcore("verify", audited.results)[1])[0].startswith("missing input: samples.tsv")
    assert survcore("verify", audited.results, "--inputs", tmp_path / "data")[0] == 0
    assert survcore("verify", audited.results, "--no-inputs")[0] == 0


def test_a_study_file_that_has_moved_on_is_pointed_out(audited, survcore, reseal):
    reseal(audited.results, lambda manifest: manifest.update(study_file="study.yaml"))
    assert "has changed" not in survcore("verify", audited.results)[1]
    audited.set({"analyses.main.ties": "breslow"})
    status, output = survcore("verify", audited.results)
    assert status == 0 and 'analyses.main.ties: "efron" -> "breslow"' in output


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--no-inputs", "--rerun"], "cannot go with"),
        (["--cores", 1], "are for --rerun"),
        (["--rerun", "--keep", "."], "new"),
    ],
)
def test_no_option_is_ignored(audited, survcore, flags, message):
    status, output = survcore("verify", audited.results, *flags)
    assert status == 1 and message in output
