import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from survcore.study.editor import json_schema
from survcore.study.endpoints import Endpoint
from survcore.study.load import load_study
from survcore.study.reference import refreshed

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/study-file.md").read_text(encoding="utf-8")
EXAMPLES = sorted((ROOT / "config").rglob("*.yaml"))


def test_the_manual_is_current_and_explains_every_key():
    assert refreshed(PAGE) == PAGE, "run: python -m survcore.study.reference docs/study-file.md"
    assert not re.search(r"^\| `\w+` \|[^|]*\| +\|$", PAGE, re.MULTILINE)


def test_the_manual_lists_every_key_of_the_schema_and_shared_ones_once():
    listed = re.findall(r"^\| `([\w.]+)` \|", PAGE.partition("## Keys")[2], re.MULTILINE)
    keys = {key for section in json_schema()["$defs"].values() for key in section["properties"]}
    assert {key.removesuffix(".NAME").rpartition(".")[2] for key in listed} == keys - {"kind"}
    assert [listed.count(key) for key in ("path", "strata", "interactions", "id_pattern")] == [1] * 4


def test_the_manuals_examples_are_valid():
    kidney, dementia, *_ = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    assert kidney == (ROOT / "config/examples/kidney.yaml").read_text()
    assert len(kidney.splitlines()) < 30
    assert not list(Endpoint(**yaml.safe_load(dementia)["endpoints"]["dementia"]).conflicts())


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_editors_accept_the_examples_and_mark_a_misspelt_key(path):
    assert load_study(path).analyses
    validator, content = jsonschema.Draft202012Validator(json_schema()), yaml.safe_load(path.read_text())
    validator.validate(content)
    next(iter(content["analyses"].values()))["adjsut"] = []
    assert not validator.is_valid(content)


def test_editors_accept_the_manuals_fragments():
    validator = jsonschema.Draft202012Validator(json_schema())
    pages = [path.read_text(encoding="utf-8") for path in sorted((ROOT / "docs").glob("*.md"))]
    blocks = [block for page in pages for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)]
    faults = [fault for block in blocks for fault in validator.iter_errors(yaml.safe_load(block))]
    # A fragment leaves out the other sections, and YAML's own reader makes dates of what ours keeps as text.
    left = [fault for fault in faults if fault.path and "date(" not in repr(fault.instance)]
    assert len(blocks) > 15
    assert not validator.is_valid(yaml.safe_load(EXAMPLES[0].read_text()) | {"labels": {"variables": {"age": 3}}})
    assert [(fault.json_path, fault.instance) for fault in left] == []
