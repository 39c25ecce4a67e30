import pytest

from tests.harness import Target


@pytest.fixture(scope="module")
def target():
    with Target() as service:
        yield service
