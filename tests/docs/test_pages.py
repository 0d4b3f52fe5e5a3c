"""What every page shows must work. The tutorial's session has a file of its own."""

import re
import shlex
import tomllib

import pytest
import typer.main
import yaml
from matplotlib import pyplot

import survcore as sc
from survcore.cli import app
from survcore.errors import Problems
from survcore.library.models import Examined
from survcore.study.grids import expand_grids
from survcore.study.schema import Study
from survcore.study.yaml_file import read_yaml
from tests.docs.pages import DOCS, PAGES, ROOT, blocks, headed, links

LEAST_STUDY = {"samples": {"path": "samples.tsv", "id": "sample"}, "endpoints": {}, "analyses": {}}


def each_page(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: str(page.relative_to(ROOT)))


@each_page(page for page in PAGES if blocks(page, "python") and page.name != "tutorial.md")
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), namespace)
        pyplot.close("all")


@each_page(page for page in PAGES if blocks(page, "yaml"))
def test_the_yaml_fits_the_schema(page, tmp_path):
    """A block starts at a top-level section. It may name entries that it does not define."""
    for block in blocks(page, "yaml"):
        (file := tmp_path / "block.yaml").write_text(block.content, encoding="utf-8")
        given, problems = read_yaml(file), Problems()
        samples = LEAST_STUDY["samples"] | given.get("samples", {})
        study = Study.model_validate(expand_grids(LEAST_STUDY | given | {"samples": samples}, problems))
        named = (study.endpoints, study.assays, study.markers, study.analyses)
        entries = [study.samples, *(entry for section in named for entry in section.values())]
        assert [*problems.found, *(conflict for entry in entries for conflict in entry.conflicts())] == []


@each_page(page for page in PAGES if any("survcore " in block.content for block in blocks(page, "sh")))
def test_the_commands_and_their_options_exist(page):
    commands = typer.main.get_command(app).commands
    for block in blocks(page, "sh"):
        for line in re.findall(r"^survcore (.*)", block.content.replace("\\\n", " "), re.MULTILINE):
            name, *arguments = shlex.split(line, comments=True)
            commands[name].make_context(name, arguments)


@each_page(PAGES)
def test_the_links_lead_somewhere(page):
    broken = []
    for link in (link for link in links(page) if "://" not in link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in dict(headed(target))):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} <= set(links(ROOT / "README.md"))


def test_every_command_and_public_name_is_documented():
    running, library = ((DOCS / name).read_text(encoding="utf-8") for name in ("running.md", "library.md"))
    assert [name for name in typer.main.get_command(app).commands if f"`survcore {name}" not in running] == []
    assert [name for name in sc.__all__ if not re.search(rf"\bsc\.{name}\b", library)] == []
    assert [name for name in vars(Examined) if name[0] != "_" and f"`{name}(" not in library] == []


def test_the_citation_and_the_changelog_are_for_this_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert (citation["version"], citation["license"]) == (project["version"], project["license"])
    assert f"## {project['version']}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
