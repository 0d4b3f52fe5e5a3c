import pandas as pd
import pytest

from survcore.audit.conclusions import changed_findings
from survcore.audit.settings import changed_settings
from survcore.results.tables import write_table


def test_a_copy_has_not_changed(audited_run, audited, survcore):
    status, output = survcore("diff", audited_run.results, audited.results)
    assert status == 0 and [line.endswith(": no change.") for line in output.splitlines()] == [True] * 5


def test_inputs_settings_software_and_conclusions(audited_run, audited, survcore, reseal, tmp_path):
    samples = pd.read_csv(audited.folder / "samples.tsv", sep="\t")
    samples[:230].to_csv(audited.folder / "samples.tsv", sep="\t", index=False)
    audited.set({"analyses.main.features": ["fading", "death_driver"]})
    audited.run(shards=2)
    reseal(audited.results, lambda manifest: manifest["packages"].update(llvmlite="0.1"))
    _, output = survcore("diff", audited_run.results, audited.results, "--output", tmp_path / "changes.tsv")
    for words in ("samples.tsv: changed", 'main.features: ["relapse_driver", "death_driver"] -> ["fading"', '-> "0.1"'):
        assert words in output
    assert "samples analysed: 239 -> 229" in output and "relapse_driver: q " in output
    old, new = (
        {(f"{row.model}, {row.cause}", row.feature) for row in run.table("associations").query("q < 0.05").itertuples()}
        for run in (audited_run, audited)
    )
    changes = pd.read_csv(tmp_path / "changes.tsv", sep="\t").groupby("change")
    found = {change: set(zip(rows["context"], rows["subject"], strict=True)) for change, rows in changes}
    assert found == {"gained": new - old, "lost": old - new}
    assert "exists" in survcore("diff", audited.results, audited.results, "--output", tmp_path / "changes.tsv")[1]


def test_an_edited_table_is_not_taken_for_a_result(audited_run, audited, survcore):
    (audited.results / "main/associations.parquet").write_text("")
    status, output = survcore("diff", audited_run.results, audited.results)
    assert status == 1 and "associations.parquet is not as its run wrote it" in output


def test_coefficients_gain_lose_and_reverse(tmp_path):
    terms = {"model": "fine_gray", "cause": "relapse", "fit": "multivariable", "term": list("abcde")}
    old = pd.DataFrame(terms | {"hr": 2.0, "p_wald": [0.2, 0.01, 0.001, 0.01, 0.02]})
    new = pd.DataFrame(terms | {"hr": [2, 2, 0.5, 3, None], "p_wald": [0.04, 0.05, 0.01, 0.02, None]})
    write_table(old, tmp_path / "old", "")
    write_table(new[::-1], tmp_path / "new", "")
    found = changed_findings("main/coefficients.parquet", tmp_path / "old", tmp_path / "new", "p_wald", 0.05)
    assert found[["subject", "change"]].to_numpy().tolist() == [
        ["c", "reversed"],
        ["b", "lost"],
        ["e", "lost"],
        ["a", "gained"],
    ]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ({"a": {}}, {"a": {"b": {"c": 1}}}, "a.b: added"),
        ({"a": [{"b": 1}]}, {"a": [{"b": None}]}, "a.1.b: 1 -> null"),
        ({"a": list(range(999))}, {"a": list(range(1, 1000))}, 'a: gains ["999"], loses ["0"]'),
    ],
)
def test_settings_differ_key_by_key(old, new, line):
    assert changed_settings(old, new) == [line]


def test_a_key_that_is_new_and_unset_is_no_change():
    assert changed_settings({"a": 1}, {"a": 1, "b": None}) == []
    assert changed_settings({"a": 1}, {"a": 1, "b": 2}) == ["b: added 2"]
