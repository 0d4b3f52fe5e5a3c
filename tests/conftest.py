import pytest

from tests.pdfs import empty_pdfs


@pytest.fixture(scope="session", autouse=True)
def _without_pdfs():
    with empty_pdfs():
        yield
