import json

import pytest
from typer.testing import CliRunner

from survcore.cli import app
from survcore.errors import InputError
from survcore.results.digests import sealed
from tests.pdfs import real_pdfs
from tests.pipeline.projects import Project


@pytest.fixture(scope="module", autouse=True)
def _with_pdfs():
    """They are searched for IDs, and compared with those of a rerun."""
    with real_pdfs():
        yield


@pytest.fixture(scope="session")
def audited_run(tmp_path_factory):
    """A study that names samples in its settings, and reads its assay from a folder of its own by an absolute path."""
    project = Project.create(tmp_path_factory.mktemp("audited"))
    assay = (project.folder / "rna.tsv").rename(tmp_path_factory.mktemp("laboratory") / "rna 100%.tsv")
    lines = assay.read_text().splitlines()
    project.set({"assays.rna.path": str(assay), "analyses.main.include": "sample not in ['P00007']"})
    assay.write_text("".join(f"{line}\t{'P00008 again' if not row else 1}\n" for row, line in enumerate(lines)))
    project.set({"assays.rna.ignore_columns": ["P00008 again"]})
    project.set({"analyses.main.features": ["relapse_driver", "death_driver"]})
    with real_pdfs():
        return project.run(shards=2)


@pytest.fixture
def audited(audited_run, tmp_path):
    return audited_run.copy(tmp_path / "study")


@pytest.fixture
def survcore():
    """Runs a command in this process, and gives its status and what it said."""

    def run(*arguments):
        try:
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        except InputError as error:
            return 1, str(error)
        return result.exit_code, result.output

    return run


@pytest.fixture
def reseal():
    """Changes a manifest as someone would who knows its checksum."""

    def change(results, edit):
        manifest = json.loads((results / "manifest.json").read_text())
        edit(manifest)
        (results / "manifest.json").write_text(sealed(manifest))

    return change
