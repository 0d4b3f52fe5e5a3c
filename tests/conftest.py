import pytest

from tests.pdfs import stand_in_pdfs


@pytest.fixture(scope="session", autouse=True)
def _without_pdfs():
    with stand_in_pdfs():
        yield
