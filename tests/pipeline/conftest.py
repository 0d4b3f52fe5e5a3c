import pytest

from tests.pipeline.projects import Project


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "study")


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    return Project.create(tmp_path_factory.mktemp("first")).run()


@pytest.fixture
def finished(first_run, tmp_path):
    """A study with its results. It was moved after the run, and has no .snakemake folder."""
    return first_run.copy(tmp_path / "moved")
